"""The weights of a one-column ensemble's members."""

import numpy as np
from scipy.special import expit, softmax

from skpolya._base_measures.scoring import Bins
from skpolya._types import Array
from skpolya._univariate.members import Member

# Likelihoods are tempered by these. Hotter averages more, which costs accuracy on simple shapes.
_BASE_TEMPERATURE = 3.0
_FOREST_TEMPERATURE = 4.0
_DEPTH_PENALTY = 0.1  # Depth L pays this times L² nats: deep members draw false peaks cheaply.
_OPTIMISM = 0.7  # The share of a base's penalty by which it fits its own rows better than new ones.
_EVEN_ROWS = 4.0  # Rows' worth of prior, on each side, for an even split of bases and forests.
_SHARES = np.sin(np.pi / 2 * (np.arange(32) + 0.5) / 32) ** 2  # The forests' shares that are tried.
# The odds that the bases are not the whole truth rise by e for each _DOUBT_SCALE nats of evidence:
# what the forests gain over them, plus _COMPLEXITY times their penalty, less _DOUBT_THRESHOLD.
_COMPLEXITY, _DOUBT_THRESHOLD, _DOUBT_SCALE = 1.5, 6.0, 3.0
# Where censoring hides the shape, a base is untested and a flat one implausible. Each loses this
# many nats times the hidden share.
HIDDEN_NATS = 1000.0


def _forest_share(
    bases: Array, forests: Array, penalty: float, counts: Array, hidden: float
) -> float:
    """Return the weight of the forests' mean against the bases', given each one's bin masses.

    It is the posterior mean of the share that predicts held-out rows best, times the chance that
    the forests are needed at all. A simple base that they cannot beat is left nearly alone.
    """
    discounted = bases * np.exp(-_OPTIMISM * penalty / counts.sum())
    blends = discounted + _SHARES[:, None] * (forests - discounted)
    log_posterior = np.log(blends + 1e-300) @ counts + _EVEN_ROWS * np.log(_SHARES * (1 - _SHARES))
    evidence = np.log(forests / bases) @ counts + _COMPLEXITY * penalty - _DOUBT_THRESHOLD
    evidence += HIDDEN_NATS * hidden
    return float(softmax(log_posterior) @ _SHARES * expit(evidence / _DOUBT_SCALE))


def weigh(members: list[Member], bins: Bins, hidden: float) -> Array:
    """Average the bare bases, and the forests, by tempered likelihood; then blend the two means.

    ``hidden`` is the share of the density's shape that censoring hides.
    """
    masses = np.array([member.masses for member in members]) + bins.background
    depths, penalties = np.array([(member.depth, member.penalty) for member in members]).T
    merits = np.log(masses) @ bins.counts - penalties - _DEPTH_PENALTY * depths**2
    is_forest = depths > 0
    weights = np.zeros((2, len(members)))
    for row, kind, temperature in zip(
        weights, (~is_forest, is_forest), (_BASE_TEMPERATURE, _FOREST_TEMPERATURE), strict=True
    ):
        if kind.any():
            row[kind] = softmax(merits[kind] / temperature)
    if is_forest.all() or not is_forest.any():
        return weights.sum(axis=0)
    # A forest over a fitted base shares that base's optimism.
    held_out = masses * np.exp(-_OPTIMISM * is_forest * penalties / bins.counts.sum())[:, None]
    bases, forests = weights @ held_out + 1e-300
    share = _forest_share(bases, forests, weights[0] @ penalties, bins.counts, hidden)
    return np.array([1 - share, share]) @ weights
