"""The posterior under one of the paper's priors, as a fitted model keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skpolya._laws.table import Table
from skpolya._paper.definitions import TPT
from skpolya._paper.histogram import Histogram
from skpolya._paper.leaf_functions import BELOW_ONE, Splines
from skpolya._records import stored
from skpolya._types import Array


def to_unit(x: Array, bounds: tuple[float, float]) -> Array:
    """Map the closed interval ``bounds`` to [0, 1)."""
    low, high = bounds
    return ((x.clip(low, high) / 2 - low / 2) / (high / 2 - low / 2)).clip(0, BELOW_ONE)


@stored("histogram posterior")
@dataclass(frozen=True, eq=False)
class HistogramPosterior:
    """One depth at degree 0: the arguments of `Histogram`, from which every draw is fresh."""

    concentration: Array
    floor: float
    leaves: Array
    counts: Array

    def solve(self) -> Histogram:
        """Compute the posterior."""
        return Histogram(TPT(self.concentration), self.floor, self.leaves, self.counts)

    def draw(self, x: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the density at ``x`` in [0, 1): shape (n_draws, len(x))."""
        histogram = self.solve()
        n_leaves = histogram.tree.n_leaves
        leaves, block = (x * n_leaves).astype(int), min(1 + 2**20 // n_leaves, 512)
        sizes = [min(block, n_draws - start) for start in range(0, n_draws, block)]
        return np.concatenate([histogram.draw(size, rng)[:, leaves] for size in sizes])


@stored("spline posterior")
@dataclass(frozen=True, eq=False)
class SplinePosterior:
    """One depth's stored draws: ``coefficients`` (n_stored, size) and ``floors`` (n_stored,)."""

    splines: Splines
    coefficients: Array
    floors: Array

    def draw(self, x: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Evaluate stored draws at ``x`` in [0, 1), repeating none until all have been used."""
        chosen = np.resize(rng.permutation(len(self.floors)), n_draws)
        return self.splines.evaluate(self.coefficients[chosen], self.floors[chosen], x)


@stored("paper posterior")
@dataclass(frozen=True, eq=False)
class PaperPosterior:
    """A mixture of ``parts``, one for each depth, with ``weights`` (n_parts,), on ``bounds``."""

    bounds: tuple[float, float]
    weights: Array
    parts: tuple[HistogramPosterior | SplinePosterior, ...]

    def draw(self, x: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the density at ``x``: shape (n_draws, len(x)). The functions do not depend on x."""
        low, high = self.bounds
        unit, result = to_unit(x, self.bounds), np.empty((n_draws, len(x)))
        chosen = rng.choice(len(self.parts), n_draws, p=self.weights)
        for index, count in zip(*np.unique(chosen, return_counts=True), strict=True):
            result[chosen == index] = self.parts[index].draw(unit, int(count), rng)
        return result * (((low <= x) & (x <= high)) / (high - low))


@dataclass(frozen=True, eq=False)
class Curve:
    """A function on [0, 1] that is linear on cells and may jump between them.

    ``edges`` has shape (n_cells + 1,), and ``values`` (n_cells, 2) holds its limits at each cell's
    two ends.
    """

    edges: Array
    values: Array

    @classmethod
    def steps(cls, heights: Array) -> Curve:
        """Build the step function with these ``heights`` on equal cells, merging level runs."""
        starts = np.flatnonzero(np.diff(heights, prepend=np.nan))
        edges = np.append(starts, len(heights)) / len(heights)
        return cls(edges, heights[starts, None].repeat(2, axis=1))

    @classmethod
    def through(cls, heights: Array) -> Curve:
        """Build the continuous function with these ``heights`` at equally spaced points."""
        edges = np.arange(len(heights)) / (len(heights) - 1)
        return cls(edges, np.stack([heights[:-1], heights[1:]], axis=1))

    def refined(self, edges: Array) -> Array:
        """Return ``values`` for finer cells, whose ``edges`` include this curve's."""
        cell = self.edges.searchsorted(edges[:-1], side="right") - 1
        ends = np.stack([edges[:-1], edges[1:]], axis=1)
        share = (ends - self.edges[cell, None]) / np.diff(self.edges)[cell, None]
        return (1 - share) * self.values[cell, :1] + share * self.values[cell, 1:]


def compile_mixture(curves: Sequence[Curve], weights: Array, bounds: tuple[float, float]) -> Table:
    """Return the weighted mean of densities on [0, 1], stretched to ``bounds``."""
    edges = np.unique(np.concatenate([curve.edges for curve in curves]))
    values = np.tensordot(weights, [curve.refined(edges) for curve in curves], 1).ravel()
    log_values, unit = np.log(np.maximum(values, 1e-300)), edges.repeat(2)[1:-1]
    kept = np.append(True, (np.diff(unit) > 0) | (np.abs(np.diff(log_values)) > 1e-9))
    low, high = bounds
    knots = np.where(unit == 1, high, np.minimum(low + unit * (high - low), high))
    return Table.normalised(knots[kept], log_values[kept])
