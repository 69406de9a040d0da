"""The posterior at degree 0, which needs no Markov chain.

DPA and CPA are then the conjugate TPT. SPT's density is (KΘ_i + τ) / (1 + τ) on leaf i: it is
conjugate once the rows that came from the floor τ are set aside, and their number under each node
can be summed out from the leaves up, then drawn from the root down.
"""

import numpy as np
from scipy.special import gammaln, logsumexp

from skpolya._paper.definitions import TPT
from skpolya._tree.rising_factorial import log_rising
from skpolya._types import Array

MAX_FLOOR_ROWS = 5000  # The sums cost the square of the expected number of rows in the floor.


def is_tractable(n_rows: float, floor: float) -> bool:
    """Say whether `Histogram` is quick enough for so many rows."""
    return n_rows * floor / (1 + floor) <= MAX_FLOOR_ROWS


def _log_convolve(first: Array, second: Array) -> Array:
    """Convolve each pair of rows (n_nodes, width), in logarithms: (n_nodes, 2·width − 1)."""
    width = first.shape[1]
    result = np.full((len(first), 2 * width - 1), -np.inf)
    for shift in range(width):
        window = result[:, shift : shift + width]
        np.logaddexp(window, first[:, shift, None] + second, out=window)
    return result


def _draw_indices(log_weights: Array, rng: np.random.Generator) -> Array:
    return (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=-1)


class Histogram:
    """The posterior of ``tree`` with a ``floor``, given the ``counts`` of occupied ``leaves``."""

    def __init__(self, tree: TPT, floor: float, leaves: Array, counts: Array) -> None:
        self.tree, self.floor = tree, floor
        self.counts = np.bincount(leaves, counts, tree.n_leaves)
        if floor == 0:
            self.log_evidence = tree.log_evidence(self.counts)
            return
        # Widen the sums until what they leave out no longer matters.
        slack, self.log_evidence, previous = 1, self._sum_up(1), -np.inf
        while self.log_evidence > previous + 1e-6 + 1e-12 * abs(self.log_evidence):
            slack *= 2
            previous, self.log_evidence = self.log_evidence, self._sum_up(slack)

    def _sum_up(self, slack: int) -> float:
        """Weigh each number k of floor rows under each node, and return the log evidence."""
        tree, counts, n_rows = self.tree, self.counts, self.counts.sum()

        def floor_rows(counts: Array) -> Array:
            expected = n_rows * self.floor / (1 + self.floor) / len(counts)
            limit = expected + slack * (6 * np.sqrt(expected) + 8)
            return np.arange(min(limit, counts.max()) + 1)

        def rest(counts: Array, n_options: int) -> Array:
            return np.maximum(counts[:, None] - np.arange(n_options), 0)

        k = floor_rows(counts)
        weights = gammaln(1 + counts[:, None]) - gammaln(1 + rest(counts, len(k))) - gammaln(k + 1)
        weights += np.where(k <= counts[:, None], k * np.log(self.floor / tree.n_leaves), -np.inf)
        self._levels = []
        for concentration in tree.concentration[::-1]:
            weights += log_rising(concentration, rest(counts, weights.shape[1]))
            self._levels.append(weights)
            counts = counts[::2] + counts[1::2]
            weights = _log_convolve(weights[::2], weights[1::2])[:, : len(floor_rows(counts))]
            in_tree = rest(counts, weights.shape[1])
            weights -= log_rising(2 * concentration, in_tree) + in_tree * np.log(2)
        self._root = weights[0]
        return float(logsumexp(self._root) + n_rows * np.log(tree.n_leaves / (1 + self.floor)))

    def _draw_counts(self, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the number of rows in each leaf that are not the floor's: shape (n_draws, K)."""
        if self.floor == 0:
            return np.broadcast_to(self.counts, (n_draws, self.tree.n_leaves))
        totals = _draw_indices(np.tile(self._root, (n_draws, 1)), rng)[:, None]
        for weights in self._levels[::-1]:
            draws, nodes = totals.nonzero()
            rest = totals[draws, nodes, None] - np.arange(weights.shape[1])
            allowed = rest.clip(0, weights.shape[1] - 1)
            scores = weights[2 * nodes] + weights[2 * nodes[:, None] + 1, allowed]
            left = np.zeros_like(totals)
            left[draws, nodes] = _draw_indices(np.where(rest == allowed, scores, -np.inf), rng)
            totals = np.stack([left, totals - left], axis=-1).reshape(n_draws, -1)
        return self.counts - totals

    def _heights(self, masses: Array) -> Array:
        return (self.tree.n_leaves * masses + self.floor) / (1 + self.floor)

    def draw(self, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the density on each leaf: shape (n_draws, K)."""
        return self._heights(self.tree.draw(self._draw_counts(n_draws, rng), rng))

    def mean(self, rng: np.random.Generator) -> Array:
        """Return the mean density on each leaf (K,), averaging over draws of the floor's rows."""
        n_draws = np.clip(2**20 >> self.tree.depth, 16, 1000) if self.floor else 1
        return self._heights(self.tree.mean(self._draw_counts(n_draws, rng)).mean(axis=0))
