"""The density of two columns, compiled into a grid over their base measures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skpolya._arrays import make_locator, map_chunks
from skpolya._data.units import fold
from skpolya._laws.refinement import tabulate
from skpolya._laws.table import Table
from skpolya._multivariate.mapped import Mapped
from skpolya._multivariate.maps import LEAST_STRETCH_START, NormalScores
from skpolya._multivariate.student import NORMAL, StudentMixture
from skpolya._records import stored
from skpolya._tree.interpolation import interpolate, neighbours
from skpolya._types import Array

_UNIT = np.array([0.0, 1.0])
_NODES_A_BIN = 64  # Quantiles of the base that a mean is summed over.


def _scatter(bins: Array, n_bins: int, periodic: bool, rng: np.random.Generator) -> Array:
    """Draw from the tent that `interpolate` raises over each of ``bins``."""
    u = (bins - 0.5 + rng.random(len(bins)) + rng.random(len(bins))) / n_bins
    stray = np.flatnonzero((u < 0) | (u >= 1))
    u[stray] = fold(u[stray], _UNIT, periodic)
    return u.clip(1e-16, 1 - 1e-16)


@dataclass(frozen=True, eq=False)
class PlaneSlice:
    """For each of n rows, a blend of two lines of a grid.

    Attributes
    ----------
    log_mass : (n,) the log density of what the rows were conditioned on.
    lines : (n_lines, n_bins) heights, each line with mean 1.
    chosen, weights : (2, n) each row's two lines and their weights.
    """

    log_mass: Array
    lines: Array
    chosen: Array
    weights: Array
    base: Table
    periodic: bool

    def _at(self, table: Array, bins: Array, rows: Array) -> Array:
        return (self.weights[:, rows] * table[self.chosen[:, rows], bins]).sum(axis=0)

    def logpdf(self, x: Array, rows: Array) -> Array:
        lower, upper, share = neighbours(self.base.cdf(x), self.lines.shape[1], self.periodic)
        low, high = self._at(self.lines, lower, rows), self._at(self.lines, upper, rows)
        return np.log((1 - share) * low + share * high) + self.base.logpdf(x)

    rough_logpdf = logpdf

    def cdf(self, x: Array, rows: Array) -> Array:
        n_bins, u = self.lines.shape[1], self.base.cdf(x)
        lower, upper, share = neighbours(u, n_bins, self.periodic)
        low, high = self._at(self.lines, lower, rows), self._at(self.lines, upper, rows)
        below = self._at(self._running, (u * n_bins + 0.5).astype(np.intp), rows)
        area = below - low * (1 - share) ** 2 / 2 + high * share**2 / 2
        # The tents at the two ends trade an eighth of their mass across the seam, if there is one.
        first, last = (self._at(self.lines, np.full(len(u), k), rows) for k in (0, -1))
        return (area + self.periodic * (last - first) / 8) / n_bins

    @cached_property
    def _running(self) -> Array:
        """The sums of each line before each bin: (n_lines, n_bins + 1)."""
        return np.pad(self.lines.cumsum(axis=1), [(0, 0), (1, 0)])

    def bracket(self, q: Array, rows: Array) -> tuple[Array, Array]:
        peak = self.lines.max(axis=1)[self.chosen[:, rows]].max(axis=0)
        return self.base.ppf(q / peak), self.base.ppf(np.minimum(1 - (1 - q) / peak, 1 - 1e-16))

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        n_bins = self.lines.shape[1]
        line = self.chosen[(rng.random(len(rows)) < self.weights[1, rows]).astype(np.intp), rows]
        places = self.lines.cumsum().searchsorted((line + rng.random(len(rows))) * n_bins)
        bins = (places - line * n_bins).clip(0, n_bins - 1)
        return self.base.ppf(_scatter(bins, n_bins, self.periodic, rng))

    def landmarks(self) -> Array:
        """Return the base's knots and the middles of the grid's bins."""
        n_bins = self.lines.shape[1]
        return np.append(self.base.knots, self.base.ppf((np.arange(n_bins) + 0.5) / n_bins))

    def mean(self) -> Array:
        n_bins = self.lines.shape[1]
        u = (np.arange(_NODES_A_BIN * n_bins) + 0.5) / (_NODES_A_BIN * n_bins)
        lower, upper, share = neighbours(u, n_bins, self.periodic)
        x = self.base.ppf(u) / len(u)
        moments = np.bincount(lower, x * (1 - share), n_bins)
        moments += np.bincount(upper, x * share, n_bins)
        return (self.weights * (self.lines @ moments)[self.chosen]).sum(axis=0)


@stored("plane")
@dataclass(frozen=True, eq=False)
class Plane:
    """f(x, y) = g₀(x)·g₁(y)·f_U(G₀(x), G₁(y)), with f_U interpolated from ``heights``.

    ``heights`` has shape (n_bins, n_bins) and mean 1.
    """

    bases: tuple[Table, ...]
    periodic: tuple[bool, ...]
    heights: Array

    def logpdf(self, X: Array) -> Array:
        def evaluate(X: Array) -> Array:
            if np.isnan(X).any():
                return self._partial_logpdf(X)
            columns = list(zip(self.bases, np.ascontiguousarray(X.T), strict=True))
            heights = interpolate(self.heights, [base.cdf(x) for base, x in columns], self.periodic)
            return np.log(heights) + sum(base.logpdf(x) for base, x in columns)

        return map_chunks(evaluate, X, 2**17)

    def _partial_logpdf(self, X: Array) -> Array:
        missing, result = np.isnan(X), np.zeros(len(X))
        for column in (0, 1):
            rows = missing[:, column]
            result[rows] = self.slices(column, X[rows])[0].log_mass
        whole = ~missing.any(axis=1)
        result[whole] = self.logpdf(X[whole])
        return result

    def select(self, columns: list[int]) -> Plane | Mapped:
        """Return the density of these columns, in this order."""
        if len(columns) == 2:
            step = 1 - 2 * columns[0]
            return Plane(self.bases[::step], self.periodic[::step], self.heights.transpose(columns))
        (law,) = self.slices(columns[0], np.full((1, 2), np.nan))
        left, right = law.base.tail_scales
        margin = tabulate(
            lambda x: np.exp(law.logpdf(x, np.zeros(len(x), np.intp))),
            law.landmarks(),
            (left, right),
        )
        normal = StudentMixture(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)), NORMAL)
        return Mapped((NormalScores(margin, LEAST_STRETCH_START),), (normal,))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        ends = self.heights.cumsum(dtype=float)
        cells = make_locator(ends[:-1] / ends[-1], n_samples, squash=False)(rng.random(n_samples))
        axes = zip(self.bases, np.divmod(cells, len(self.heights)), self.periodic, strict=True)
        return np.column_stack(
            [base.ppf(_scatter(bins, len(self.heights), wraps, rng)) for base, bins, wraps in axes]
        )

    def slices(self, column: int, X: Array) -> list[PlaneSlice]:
        """Return the law of ``column`` given the rest of each row of ``X``."""
        lines = np.asarray(self.heights if column else self.heights.T, dtype=float)
        base, missing = self.bases[1 - column], np.isnan(X[:, 1 - column])
        x = np.where(missing, base.knots[0], X[:, 1 - column])
        log_mass = np.where(missing, 0, base.logpdf(x))
        lower, upper, share = neighbours(base.cdf(x), len(lines), self.periodic[1 - column])
        # Where the other column is missing, the line is the mean of them all.
        lower[missing] = upper[missing] = len(lines)
        lines = np.vstack([lines, lines.mean(axis=0)])
        chosen, means = np.array([lower, upper]), lines.mean(axis=1)
        weights = np.array([1 - share, share]) * means[chosen]
        total = weights.sum(axis=0)
        return [
            PlaneSlice(
                log_mass + np.log(total),
                lines / means[:, None],
                chosen,
                weights / total,
                self.bases[column],
                self.periodic[column],
            )
        ]
