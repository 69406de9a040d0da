"""The density of a table: a weighted blend of planes and mapped Student mixtures.

Rows are floats. NaN is a missing value, and a categorical column holds the codes of its levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skpolya._arrays import choose, in_groups, log_sum
from skpolya._laws.refinement import tabulate
from skpolya._laws.slices import Slice, SliceMixture
from skpolya._laws.table import TAIL_INDEX, Table
from skpolya._multivariate.mapped import Mapped
from skpolya._multivariate.maps import Levels
from skpolya._multivariate.plane import Plane
from skpolya._parallel import blocks_of
from skpolya._records import stored
from skpolya._types import Array

_ROWS_A_FILL = 2048  # Conditional laws that are held at once.
_LEVELS_A_FILL = 2**21  # And probabilities of levels.
_GRADE = 256.0  # A ratio of neighbouring cells that `tabulate` can bridge by itself.
_CIRCLE_POINTS = 128  # For the mean direction of a periodic column.


def _graded(knots: Array) -> Array:
    """Add knots in geometric steps, wherever a cell is vastly wider than its neighbour.

    Otherwise the tail of a narrow peak would be drawn as a straight line across the wide cell.
    """
    widths, added = np.diff(knots), [knots]
    for ends, own, beside in [
        (knots[1:-1], widths[1:], widths[:-1]),
        (knots[1:-1], -widths[:-1], widths[1:]),
    ]:
        n_steps = (np.log(np.abs(own)) - np.log(beside)) // np.log(_GRADE)
        cells, steps = in_groups(n_steps.clip(0).astype(np.intp))
        added.append(ends[cells] + own[cells] * _GRADE ** -(steps + 1.0))
    return np.unique(np.concatenate(added))


@stored("joint")
@dataclass(frozen=True, eq=False)
class Joint:
    """Σ weights·parts, on ``bounds`` (d, 2)."""

    weights: Array
    parts: tuple[Plane | Mapped, ...]
    bounds: Array

    def logpdf(self, X: Array) -> Array:
        """Evaluate the log density of what each row of ``X`` (n, d) has."""
        logs = np.array([part.logpdf(X) for part in self.parts])
        result = log_sum(logs + np.log(self.weights)[:, None])
        lacking = np.flatnonzero(np.isnan(X[:, 0]))
        result[lacking[np.isnan(X[lacking]).all(axis=1)]] = 0
        return result

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw (n_samples, d) rows."""
        sizes = rng.multinomial(n_samples, self.weights)
        rows = [part.sample(size, rng) for part, size in zip(self.parts, sizes, strict=True)]
        return np.concatenate(rows).take(rng.permutation(n_samples), axis=0)

    def select(self, columns: Sequence[int]) -> Joint:
        """Return the density of these columns, in this order."""
        parts = tuple(part.select(list(columns)) for part in self.parts)
        return Joint(self.weights, parts, self.bounds[list(columns)])

    def _rows(self, X: Array | None) -> Array:
        return np.full((1, len(self.bounds)), np.nan) if X is None else X

    def conditional(self, column: int, X: Array | None) -> SliceMixture:
        """Return the laws of a numeric ``column`` given the rest of each row of ``X``, if any."""
        slices: list[Slice] = []
        logs = []
        for weight, part in zip(self.weights, self.parts, strict=True):
            for each in part.slices(column, self._rows(X)):
                slices.append(each)
                logs.append(np.log(weight) + each.log_mass)
        low, high = self.bounds[column]
        return SliceMixture(tuple(slices), np.array(logs) - log_sum(np.array(logs)), (low, high))

    def level_probabilities(self, column: int, X: Array | None) -> Array:
        """Return those of a categorical ``column``, given the rest of each row: (n, n_levels)."""
        levels = self._levels(column)
        assert levels is not None
        logs = [
            np.log(weight) + part.class_logs(column, self._rows(X))
            for weight, part in zip(self.weights, self.parts, strict=True)
            if isinstance(part, Mapped)
        ]
        # Levels may far outnumber their classes, so only the result holds them all.
        probabilities = softmax(log_sum(np.array(logs)), axis=1).take(levels.classes, axis=1)
        probabilities *= levels.shares
        return probabilities

    def marginal(self, column: int) -> Table:
        """Integrate out the other columns, and tabulate the result."""
        law, bounds = self.conditional(column, None), self.bounds[column]
        knots = np.concatenate([each.landmarks() for each in law.slices])
        knots = _graded(np.union1d(knots.clip(*bounds), bounds[np.abs(bounds) < 1e300]))

        def logpdf(x: Array) -> Array:
            return law.logpdf(x, np.zeros(len(x), np.intp))

        # Each tail of the table gets the mass that lies beyond its last knot.
        ends, peak = knots[[0, -1]], logpdf(knots).max()
        beyond = np.abs(law.cdf(ends, np.zeros(2, np.intp)) - [0, 1]).clip(1e-15)
        log_scales = np.minimum(np.log(TAIL_INDEX * beyond) - logpdf(ends), np.log(np.ptp(ends)))
        left, right = np.exp(log_scales) * (ends != bounds)
        return tabulate(lambda x: np.exp(logpdf(x) - peak), knots, (left, right))

    def _levels(self, column: int) -> Levels | None:
        """Return the levels of a categorical ``column``, which all the parts share."""
        part = self.parts[0]
        own = part.maps[column] if isinstance(part, Mapped) else None
        return own if isinstance(own, Levels) else None

    def _guess(
        self, column: int, X: Array, periodic: bool, rng: np.random.Generator | None
    ) -> Array:
        """Draw ``column`` given the rest of each row; without ``rng``, give its centre."""
        if self._levels(column):
            probabilities = self.level_probabilities(column, X)
            return probabilities.argmax(axis=1) if rng is None else choose(probabilities.T, rng)
        law, rows = self.conditional(column, X), np.arange(len(X))
        if rng is not None:
            return law.sample(rows, rng)
        if not periodic:
            return law.mean()
        low, period = self.bounds[column, 0], np.ptp(self.bounds[column])
        draws = law.sample(rows.repeat(_CIRCLE_POINTS), np.random.default_rng(0))
        arrows = np.exp(2j * np.pi * (draws - low) / period).reshape(len(X), -1)
        return low + period * (np.angle(arrows.sum(axis=1)) / (2 * np.pi) % 1)

    def fill(
        self, X: Array, rng: np.random.Generator | None, periodic: Array | bool = False
    ) -> Array:
        """Return a copy of ``X`` with a joint draw in the gaps of each row.

        Without ``rng``, each gap gets its likeliest level or its conditional mean, which is a
        mean direction in the ``periodic`` columns.
        """
        filled = np.array(X, dtype=float)
        # Each draw is conditioned on those before it, but a mean only on what was there.
        given = filled.copy() if rng is None else filled
        for column, wraps in enumerate(np.broadcast_to(periodic, len(self.bounds))):
            gaps = np.flatnonzero(np.isnan(filled[:, column]))
            levels = self._levels(column)
            size = min(_ROWS_A_FILL, 1 + _LEVELS_A_FILL // (len(levels.classes) if levels else 1))
            for (block,) in blocks_of(len(gaps), size):
                filled[gaps[block], column] = self._guess(column, given[gaps[block]], wraps, rng)
        return filled
