"""Mixtures of multivariate Student laws, each with a table for every categorical column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from skpolya._arrays import log_sum
from skpolya._multivariate.distances import Chart, Distances, chart_cells
from skpolya._records import stored
from skpolya._types import Array

NORMAL = 1e6  # The degrees of freedom that stand for a normal law.
_SHORT_ROW = 32  # NumPy reduces shorter rows slowly, so they are summed the other way round.
_BLOCK = 2**16  # Numbers in a temporary that should stay in cache.


def log_student(squares: Array, freedom: Array | float, n_columns: int) -> Array:
    """Return the standard Student log density at squared distances from its centre."""
    power = (freedom + n_columns) / 2
    constant = gammaln(power) - gammaln(freedom / 2) - n_columns / 2 * np.log(np.pi * freedom)
    return constant - power * np.log(squares * (1 / freedom) + 1)


class Section(NamedTuple):
    """The Student law of one column in each of k cells, given the rest of each of n rows.

    Attributes
    ----------
    logs : (n, k) log of the cell's weight times its density of the rest of the row.
    locations, scales : (n, k)
    freedom : (n,)
    """

    logs: Array
    locations: Array
    scales: Array
    freedom: Array


@stored("student mixture")
@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Σ_k w_k · t_ν(z; μ_k, Σ_k) · Π_j p_kj(class j), over k cells.

    Methods take rows as ``z`` (n, d), NaN where missing, and ``classes`` (n, c): for each
    categorical column a position in ``tables``, or −1 where missing.

    Attributes
    ----------
    weights : (k,)
    means : (k, d)
    whiteners : (k, d, d) triangular matrices A with AᵀA = Σ⁻¹.
    freedom : ν.
    tables : (k, n_classes) log p, with the categorical columns side by side; None without any.
    """

    weights: Array
    means: Array
    whiteners: Array
    freedom: float
    tables: Array | None = None

    def take(self, cells: Array) -> StudentMixture:
        """Keep some of the cells, with the weights that they have."""
        tables = None if self.tables is None else self.tables[cells]
        return StudentMixture(
            self.weights[cells], self.means[cells], self.whiteners[cells], self.freedom, tables
        )

    def select(self, columns: Array, classes: Array) -> StudentMixture:
        """Integrate out all but these numeric ``columns`` and these positions in the tables."""
        # With Σ = RᵀR for the chosen columns, R is found without squaring the condition number.
        roots = np.linalg.qr(np.linalg.inv(self.whiteners)[:, columns].mT, mode="r")
        roots *= np.sign(np.einsum("kii->ki", roots))[..., None]
        tables = self.tables[:, classes] if self.tables is not None and len(classes) else None
        whiteners = np.linalg.inv(roots).mT
        return replace(self, means=self.means[:, columns], whiteners=whiteners, tables=tables)

    def log_heights(self) -> Array:
        """Return log w_k − ½ log det Σ_k: (k,)."""
        return np.log(self.weights) + np.log(np.einsum("kii->ki", self.whiteners)).sum(axis=1)

    @cached_property
    def _charts(self) -> list[list[tuple[Chart, Array, Array | None]]]:
        """Each chart, with its cells' log heights and their tables, (n_classes + 1, k)."""
        heights = self.log_heights()
        tables = (
            None if self.tables is None else np.pad(self.tables.astype(float), [(0, 0), (0, 1)])
        )
        return [
            [
                (c, heights[c.cells], None if tables is None else tables[c.cells].T.copy())
                for c in group
            ]
            for group in chart_cells(self.weights, self.means, self.whiteners)
        ]

    def _blocks(self, z: Array, last: int | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield a few rows with equally many gaps, and those gaps; column ``last`` ends them."""
        missing = np.isnan(z)
        if last is not None:
            missing[:, last] = False
        n_missing, n_columns = missing.sum(axis=1), z.shape[1]
        width = len(self._charts[0][0][0].cells)
        for n_gaps in np.flatnonzero(np.bincount(n_missing)):
            rows = np.flatnonzero(n_missing == n_gaps)
            gaps = np.nonzero(missing[rows])[1].reshape(len(rows), n_gaps)
            if last is not None:
                gaps = np.column_stack([gaps, np.full(len(rows), last)])
            size = max(_BLOCK // max(width * (1 + n_gaps // 2), n_columns * min(width, 8)), 64)
            for start in range(0, len(rows), size):
                yield rows[start : start + size], gaps[start : start + size]

    def _terms(
        self, z: Array, classes: Array, gaps: Array
    ) -> Iterator[tuple[Array, Array, Distances]]:
        """Yield some cells, the log of their terms at a block of rows, and the distances."""
        n_seen = z.shape[1] - gaps.shape[1]
        constant = log_student(np.zeros(1), self.freedom, n_seen)
        power = (self.freedom + n_seen) / 2
        for group in self._charts:
            prepared = group[0][0].prepare(z)
            for chart, heights, tables in group:
                found = chart.distances(prepared, gaps)
                logs = found.squares * (1 / self.freedom)
                logs += 1
                np.log(logs, out=logs)
                logs *= -power
                logs += heights + constant
                if gaps.shape[1]:
                    logs -= found.log_pivots / 2
                if tables is not None:
                    for column in classes.T:
                        logs += tables[column]
                yield chart.cells, logs, found

    def logpdf(self, z: Array, classes: Array) -> Array:
        """Return the log density of what each row has."""
        result = np.empty(len(z))
        for rows, gaps in self._blocks(z):
            totals = []
            for _, logs, _ in self._terms(z[rows], classes[rows], gaps):
                if logs.shape[1] < _SHORT_ROW:
                    totals.append(log_sum(np.ascontiguousarray(logs.T)))
                    continue
                peak = logs.max(axis=1)
                logs -= peak[:, None]
                totals.append(peak + np.log(np.exp(logs, out=logs).sum(axis=1)))
            result[rows] = totals[0] if len(totals) == 1 else log_sum(np.array(totals))
        return result

    def weighted_logpdf(self, z: Array, classes: Array, factors: Array) -> Array:
        """Return `logpdf` with the weights times each column of ``factors`` (k, m): (n, m)."""
        result = np.full((len(z), factors.shape[1]), -np.inf)
        for rows, gaps in self._blocks(z):
            for cells, logs, _ in self._terms(z[rows], classes[rows], gaps):
                peak = logs.max(axis=1, keepdims=True)
                logs -= peak
                totals = np.exp(logs, out=logs) @ factors[cells]
                result[rows] = np.logaddexp(result[rows], peak + np.log(totals + 1e-300))
        return result

    def section(self, z: Array, classes: Array, column: int) -> Section:
        """Condition ``column`` on the rest of each row. The cells come in no set order."""
        z = z.copy()
        z[:, column] = np.nan
        freedom = self.freedom + (~np.isnan(z)).sum(axis=1)
        result = np.empty((3, len(z), len(self.weights)))
        for rows, gaps in self._blocks(z, column):
            start = 0
            for cells, logs, found in self._terms(z[rows], classes[rows], gaps):
                variances = (self.freedom + found.squares) / (freedom[rows[0]] * found.precision)
                for whole, part in zip(
                    result, (logs, found.location, np.sqrt(variances)), strict=True
                ):
                    whole[rows, start : start + len(cells)] = part
                start += len(cells)
        return Section(result[0], result[1], result[2], freedom)

    @cached_property
    def roots(self) -> Array:
        """The matrices L with LLᵀ = Σ: (k, d, d)."""
        return np.linalg.inv(self.whiteners)

    def sample(self, n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw the numeric part (n_samples, d) of some rows, grouped by cell, and their cells."""
        draws = rng.standard_normal((n_samples, self.means.shape[1]))
        draws *= np.sqrt(self.freedom / rng.chisquare(self.freedom, (n_samples, 1)))
        sizes = rng.multinomial(n_samples, self.weights / self.weights.sum())
        ends = sizes.cumsum()
        for k in np.flatnonzero(sizes):
            part = draws[ends[k] - sizes[k] : ends[k]]
            part[:] = part @ self.roots[k].T + self.means[k]
        return draws, np.arange(len(sizes)).repeat(sizes)


def join(mixtures: list[StudentMixture]) -> tuple[StudentMixture, ...]:
    """Merge the mixtures that have the same degrees of freedom."""
    joined = []
    for freedom in sorted({mixture.freedom for mixture in mixtures}):
        alike = [mixture for mixture in mixtures if mixture.freedom == freedom]
        tables = [mixture.tables for mixture in alike if mixture.tables is not None]
        joined.append(
            StudentMixture(
                np.concatenate([mixture.weights for mixture in alike]),
                np.concatenate([mixture.means for mixture in alike]),
                np.concatenate([mixture.whiteners for mixture in alike]),
                freedom,
                np.concatenate(tables) if tables else None,
            )
        )
    return tuple(joined)
