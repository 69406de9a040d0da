"""Rows pooled into bins, so that a sweep costs nothing per row."""

from dataclasses import dataclass

import numpy as np

from skpolya._paper.leaf_functions import Splines
from skpolya._types import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Sorted ``positions`` in [0, 1) and the whole number of rows at each: (n_positions,) each."""

    positions: Array
    counts: Array

    def bins(self, n_bins: int) -> tuple[Array, Array]:
        """Return the occupied bins, of ``n_bins`` equal ones, and where their positions start."""
        if n_bins < len(self.positions):
            starts = self.positions.searchsorted(np.arange(n_bins + 1) / n_bins)
            occupied = np.flatnonzero(np.diff(starts))
            return occupied, starts[occupied]
        return np.unique((self.positions * n_bins).astype(int), return_index=True)

    def average(self, values: Array, starts: Array) -> tuple[Array, Array]:
        """Return the mean of ``values`` (..., n_positions) over each bin's rows, and its count."""
        counts = np.add.reduceat(self.counts, starts)
        return np.add.reduceat(values * self.counts, starts, axis=-1) / counts, counts

    def pooled(self, n_bins: int) -> Rows:
        """Move the rows of each of ``n_bins`` equal bins to their mean."""
        _, starts = self.bins(n_bins)
        means, counts = self.average(self.positions, starts)
        last = self.positions[np.append(starts[1:], 0) - 1]
        return Rows(means.clip(self.positions[starts], last), counts)

    def leaf_counts(self, depth: int) -> tuple[Array, Array]:
        """Return the occupied leaves at ``depth`` and their counts."""
        leaves, starts = self.bins(1 << depth)
        return leaves, np.add.reduceat(self.counts, starts)

    def design(self, splines: Splines, per_leaf: int) -> tuple[Array, Array, Array]:
        """Average `Splines.local` over the rows in each of ``per_leaf`` bins of every leaf.

        Returns the indices and values, (n_bins, m + 1) each, and the counts (n_bins,).
        """
        indices, values = splines.local(self.positions)
        _, starts = self.bins(splines.n_leaves * per_leaf)
        means, counts = self.average(values.T, starts)
        return indices[starts], means.T, counts
