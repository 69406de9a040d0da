"""Local shrinkage: each node's concentration a follows a Markov chain down the tree.

The idea is that of Ma's Markov adaptive Pólya tree. Given the counts under each node, the
concentrations can be summed out, or drawn exactly, in one pass up the tree and one down.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from skpolya._records import stored
from skpolya._types import Array

_RIGID = 1e13  # The last state: a split that stays at one half.
_N_TABULATED = 1024


@stored("prior constants")
class Constants(NamedTuple):
    """The tuned numbers of the default prior. A model stores them, since its bands depend on them.

    Attributes
    ----------
    least_concentration, concentration_ratio, max_states : the finite values that a may take.
    drift : how many states a child's a tends to lie above its parent's.
    step_odds, fall_odds : how the odds of a move shrink with each state, and in a steep fall.
    to_rigid, from_rigid, rigid_root : the odds of entering, leaving and starting at a = ∞.
    seam_concentration : of the split of a leaf between the two ends; the paper's is uniform.
    forest_degree, spline_degree : m, unless the user sets it. Pairs always take the first.
    n_shifts : the trees in a forest.
    """

    least_concentration: float = 0.5
    concentration_ratio: float = 4.0
    max_states: int = 10
    drift: float = 0.4
    step_odds: float = 0.45
    fall_odds: float = 0.03
    to_rigid: float = 0.1
    from_rigid: float = 0.01
    rigid_root: float = 0.2
    seam_concentration: float = 2.0
    forest_degree: int = 2
    spline_degree: int = 3
    n_shifts: int = 2


class Shrinkage(NamedTuple):
    """The Markov chain of concentrations.

    Attributes
    ----------
    concentrations : (n_states,) the values of a; the last is effectively infinite.
    root : (n_states,) the law of the root's state.
    transition : (n_states, n_states) the law of a child's state given its parent's.
    rising : (2, n_tabulated, n_states) the table of `_log_rising` at a and at 2a.
    """

    concentrations: Array
    root: Array
    transition: Array
    rising: Array


def _log_rising(a: Array, counts: Array) -> Array:
    """Return log a(a + 1)…(a + c − 1) − c·log a, which vanishes as a → ∞: (n_counts, n_states)."""
    counts = counts[:, None]
    return (gammaln(a + counts) - gammaln(a) - counts * np.log(a)) * (a < _RIGID)


def markov_shrinkage(constants: Constants, n_rows: float, n_axes: int = 1) -> Shrinkage:
    """Return the chain for ``n_rows`` rows.

    The states are a constant factor apart, up to about ``n_rows``, beyond which all are as good as
    rigid. Splits come closer to one half as cells shrink, so the chain drifts upward.
    """
    ratio = constants.concentration_ratio
    n_finite = int(np.clip(np.log(n_rows) / np.log(ratio) + 1, 3, constants.max_states))
    concentrations = np.append(constants.least_concentration * ratio ** np.arange(n_finite), _RIGID)
    jump = np.arange(n_finite + 1) - np.arange(n_finite + 1)[:, None] - constants.drift / n_axes
    transition = np.where(jump >= -1, constants.step_odds, constants.fall_odds) ** np.abs(jump)
    transition[:, -1] += constants.to_rigid / n_axes
    transition[-1, :-1] = constants.from_rigid
    transition /= transition.sum(axis=1, keepdims=True)
    root = np.append(np.full(n_finite, (1 - constants.rigid_root) / n_finite), constants.rigid_root)
    counts = np.arange(min(_N_TABULATED, int(n_rows) + 2))
    rising = np.stack([_log_rising(k * concentrations, counts) for k in (1, 2)])
    return Shrinkage(concentrations, root, transition, rising)


def _log_bayes_factors(prior: Shrinkage, left: Array, right: Array) -> Array:
    """Return the log evidence of each state against an even split: (..., n_nodes, n_states)."""

    def rising(double: int, counts: Array) -> Array:
        result = prior.rising[double].take(counts, axis=0, mode="clip")
        large = counts >= prior.rising.shape[1]
        if large.any():
            result[large] = _log_rising((1 + double) * prior.concentrations, counts[large])
        return result

    children = rising(0, np.array([left, right]))
    return children[0] + children[1] - rising(1, left + right)


def _filter_up(prior: Shrinkage, left: Array, right: Array) -> Array:
    """Sum out the states, given the counts (n_trees, n_nodes) under each node's children.

    Returns the likelihood of each node's subtree in each of its states, up to a constant of the
    node: (n_trees, n_nodes, n_states).
    """
    beliefs = _log_bayes_factors(prior, left, right)
    large = left + right > 200  # Elsewhere the factors are under 2^200, and need no rescaling.
    beliefs[large] -= beliefs[large].max(axis=-1, keepdims=True)
    np.exp(beliefs, out=beliefs)
    width = (beliefs.shape[1] + 1) // 2
    ones = np.ones((beliefs.shape[-1],) * 2)
    while width > 1:
        messages = beliefs[:, width - 1 : 2 * width - 1] @ prior.transition.T
        parents = beliefs[:, width // 2 - 1 : width - 1]
        parents *= messages[:, ::2]
        parents *= messages[:, 1::2]
        parents /= parents @ ones
        width //= 2
    return beliefs


def draw_concentrations(
    rng: np.random.Generator, prior: Shrinkage, left: Array, right: Array
) -> Array:
    """Draw every node's a from its exact conditional law: (n_trees, n_nodes)."""
    race = _filter_up(prior, left, right)
    race /= rng.standard_exponential(race.shape)  # The largest weight/Exp(1) is a draw.
    levels = [(race[:, :1] * prior.root).argmax(axis=-1)]
    while (width := 2 * levels[-1].shape[1]) < race.shape[1]:
        odds = prior.transition.take(levels[-1].repeat(2, axis=1), axis=0)
        odds *= race[:, width - 1 : 2 * width - 1]
        levels.append(odds.argmax(axis=-1))
    return prior.concentrations.take(np.concatenate(levels, axis=1))
