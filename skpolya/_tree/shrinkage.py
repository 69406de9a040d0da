"""Local shrinkage: each node's concentration a follows a Markov chain down the tree.

The idea is that of Ma's Markov adaptive Pólya tree. Given the counts under each node, the
concentrations can be summed out, or drawn exactly, in one pass up the tree and one down.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skpolya._records import stored
from skpolya._tree.nodes import Trees
from skpolya._tree.rising_factorial import log_rising, stirling_rising
from skpolya._types import Array

_RIGID = 1e13  # The last state: a split that stays at one half.
_N_TABULATED = 1024
_NO_OVERFLOW = 200  # The evidence of so few rows is under 2^200, and needs no rescaling.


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
    bins_per_leaf : in one column, the rows are counted in this many bins for each leaf.
    hidden_concentration : the most that a may be, in draws, at a split that censoring hides.
    """

    least_concentration: float = 0.25
    concentration_ratio: float = 4.0
    max_states: int = 10
    drift: float = 0.2
    step_odds: float = 0.45
    fall_odds: float = 0.03
    to_rigid: float = 0.03
    from_rigid: float = 0.01
    rigid_root: float = 0.05
    seam_concentration: float = 0.5
    forest_degree: int = 2
    spline_degree: int = 3
    n_shifts: int = 2
    bins_per_leaf: int = 2
    hidden_concentration: float = 24.0


class Shrinkage(NamedTuple):
    """The Markov chain of concentrations.

    Attributes
    ----------
    concentrations : (n_states,) the values of a; the last is effectively infinite.
    root : (n_states,) the law of the root's state.
    transition : (n_states, n_states) the law of a child's state given its parent's.
    rising : (2, n_tabulated, n_states) the table of `log_rising` at a and at 2a.
    """

    concentrations: Array
    root: Array
    transition: Array
    rising: Array


def markov_shrinkage(constants: Constants, n_rows: float, n_axes: int = 1) -> Shrinkage:
    """Return the chain for ``n_rows`` rows.

    The states are a constant factor apart, up to about ``n_rows``, beyond which all are as good as
    rigid. Splits come closer to one half as cells shrink, so the chain drifts upward.
    """
    ratio = constants.concentration_ratio
    n_finite = int(np.clip(np.log(n_rows) / np.log(ratio) + 1, 3, constants.max_states))
    return _chain(constants, n_finite, n_axes)


@lru_cache(maxsize=32)
def _chain(constants: Constants, n_finite: int, n_axes: int) -> Shrinkage:
    ratio = constants.concentration_ratio
    concentrations = np.append(constants.least_concentration * ratio ** np.arange(n_finite), _RIGID)
    jump = np.arange(n_finite + 1) - np.arange(n_finite + 1)[:, None] - constants.drift / n_axes
    transition = np.where(jump >= -1, constants.step_odds, constants.fall_odds) ** np.abs(jump)
    transition[:, -1] += constants.to_rigid / n_axes
    transition[-1, :-1] = constants.from_rigid
    transition /= transition.sum(axis=1, keepdims=True)
    root = np.append(np.full(n_finite, (1 - constants.rigid_root) / n_finite), constants.rigid_root)
    counts = np.arange(_N_TABULATED)
    rising = np.stack([log_rising(k * concentrations, counts[:, None]) for k in (1, 2)])
    return Shrinkage(concentrations, root, transition, rising)


def _log_rising(table: Array, a: Array, counts: Array) -> Array:
    """Look up `log_rising`, or extend its ``table`` by Stirling's series: (n_counts, n_states)."""
    result, last = table.take(counts, axis=0, mode="clip"), len(table) - 1
    beyond = np.flatnonzero(counts > last)
    if len(beyond):
        series = stirling_rising(a[:, None], np.append(counts[beyond], float(last)))
        series += table[last, :, None] - series[:, -1:]
        result[beyond] = series[:, :-1].T
    return result


def _likelihoods(prior: Shrinkage, children: Array) -> Array:
    """Return the evidence of each state at each node, up to a constant: (n_nodes, n_states)."""
    totals = children[::2] + children[1::2]
    sides = _log_rising(prior.rising[0], prior.concentrations, children)
    logs = sides[::2] + sides[1::2]
    logs -= _log_rising(prior.rising[1], 2 * prior.concentrations, totals)
    large = np.flatnonzero(totals > _NO_OVERFLOW)
    logs[large] -= logs[large].max(axis=1, keepdims=True)
    return np.exp(logs, out=logs)


def draw_concentrations(
    rng: np.random.Generator, prior: Shrinkage, trees: Trees, children: Array
) -> Array:
    """Draw each node's a from its exact law, given whole counts under its children: (n_nodes,)."""
    # Going up, a node's row becomes the likelihood of its whole subtree in each of its states.
    beliefs = _likelihoods(prior, children)
    ones = np.ones(prior.transition.shape)
    for level, above in pairwise(trees.levels[::-1]):
        messages = beliefs[level].dot(prior.transition.T)
        parents = beliefs[above.start : above.start + len(messages) // 2]
        parents *= messages[::2]
        parents *= messages[1::2]
        parents /= parents.dot(ones)
    beliefs /= rng.standard_exponential(beliefs.shape)  # The largest weight/Exp(1) is a draw.
    states = [(beliefs[trees.levels[0]] * prior.root).argmax(axis=1)]
    for level in trees.levels[1:]:
        odds = prior.transition.take(states[-1].repeat(2)[: level.stop - level.start], axis=0)
        odds *= beliefs[level]
        states.append(odds.argmax(axis=1))
    return prior.concentrations.take(np.concatenate(states))
