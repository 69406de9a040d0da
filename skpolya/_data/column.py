"""A column as fitting sees it: a cumulative count, and the values that keep their own cells."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skpolya._data.cells import Cells
from skpolya._data.intervals import Intervals, read_intervals
from skpolya._data.recording import Recording
from skpolya._data.spacing import decimal_unit, last_place, without_float_error
from skpolya._data.spreading import scatter, spread
from skpolya._data.summary import Summary
from skpolya._data.tally import Tally
from skpolya._data.units import wrap
from skpolya._types import Array

_CONSTANT_WIDTH = 3e-3  # Of a constant column's value. Its middle 68% then spans ±0.1%.
_CONSTANT_ROWS = 400.0  # However many copies there are, they say the same.
N_KNOTS = 2**14  # The most that a summary keeps.
_N_OUTERMOST = 2**11  # Points at each end of a long column, of which it may keep any.
_EDGE_SOFTNESS = 0.004  # Of a cell's width: enough to keep the density continuous.
_MAX_LEVELS = 2**12  # Repeated values that a model stores; rarer ones are left to the grid.


class Column(NamedTuple):
    """A column, ready to fit.

    Attributes
    ----------
    summary : the rows outside flat cells.
    cells : the rows within them.
    window : (2,) the interval that holds the summary: the bounds, or any one period.
    intervals, slopes : the tied values, and the slope of the log density across each.
    unit, extremes : as in `Recording`.
    ranks : (2, n_intervals) the shares of the rows below each tied value, and up to it.
    is_noiseless : whether a wide kernel has spread the rows.
    """

    summary: Summary
    cells: Cells
    window: Array
    intervals: Intervals
    slopes: Array
    ranks: Array
    unit: float
    extremes: Array
    is_noiseless: bool = False

    @property
    def bounds(self) -> Array:
        return self.cells.bounds

    @property
    def periodic(self) -> bool:
        return self.cells.periodic

    @property
    def size(self) -> float:
        """The effective number of rows: how many independent ones hold as much evidence."""
        return self.summary.total / (1 - self.cells.shares.sum())

    @property
    def n_levels(self) -> float:
        """The number of tied values if they hold most of the rows, else infinity."""
        return len(self.slopes) if np.diff(self.ranks, axis=0).sum() > 0.5 else np.inf

    def quantile(self, q: Array) -> Array:
        """Return quantiles of the rows as spread here, those in cells included."""
        cells, summary = self.cells, self.summary
        if not len(cells.shares):
            return summary.quantile(q)
        shifts = wrap(cells.values, *self.window) - cells.values if self.periodic else 0
        lows, highs = cells.lows + shifts, cells.highs + shifts
        knots = np.union1d(summary.knots, [lows, highs])
        below = np.interp(knots, summary.knots, summary.below, 0, summary.total) / self.size
        with np.errstate(over="ignore"):
            inside = (knots[:, None] - lows) / (highs - lows)
        return np.interp(q, below + inside.clip(0, 1) @ cells.shares, knots)

    def untie(self, x: Array, rng: np.random.Generator) -> Array:
        """Move each tied value among ``x`` to a random point of its interval, in place."""
        if not len(self.slopes):
            return x
        if not self.periodic:
            return scatter(x, self.intervals, self.slopes, rng)
        return wrap(scatter(wrap(x, *self.window), self.intervals, self.slopes, rng), *self.bounds)

    def recording(self, cdf: Callable[[Array], Array], ppf: Callable[[Array], Array]) -> Recording:
        """Keep what is needed to write draws from this column's fitted law as it was written."""
        kept = np.sort(np.argsort(-self.intervals.counts, kind="stable")[:_MAX_LEVELS])
        levels, ranks = self.intervals.values[kept], self.ranks[:, kept].clip(0, 1)
        if self.periodic:  # The ranks begin where the circle was cut open.
            laps, ranks = np.divmod(ranks + cdf(wrap(self.window[:1], *self.bounds)), 1)
            ranges = ppf(ranks.ravel()).reshape(2, -1) + laps * np.ptp(self.bounds)
            levels = wrap(levels, *self.bounds).round(12)
        else:  # A repeated extreme is as far as the column goes.
            ranges = ppf(ranks.ravel()).reshape(2, -1)
            ranges[ranks < 1e-12], ranges[ranks > 1 - 1e-12] = -np.inf, np.inf
        return Recording(self.cells, levels, ranges, self.unit, self.extremes, self.intervals.step)


def summarise_points(points: Array, counts: Array, duplication: float = 1.0) -> Summary:
    """Summarise sorted distinct points, counting ``duplication`` rows as one."""
    runs = counts
    if len(points) > 16 * N_KNOTS:
        # Few knots will be kept, so first keep the ends, any heavy point, and every so many others.
        is_kept = counts > counts.sum() / (4 * N_KNOTS)
        is_kept[:: len(points) // (4 * N_KNOTS)] = True
        is_kept[:_N_OUTERMOST] = is_kept[-_N_OUTERMOST:] = True
        kept = np.flatnonzero(is_kept)
        points, counts, runs = points[kept], counts[kept], np.add.reduceat(counts, kept)
    below = runs.cumsum()
    duplication = min(duplication, max(below[-1] / 2, 1))
    total = below[-1] / duplication
    summary = Summary(points, (below - runs + counts / 2) / duplication, total)
    return summary.thinned(int(np.clip(32 * np.sqrt(total), 1024, N_KNOTS)))


def _constant(value: float, count: float, window: Array, width: float | None) -> Intervals:
    """One value shows no step, so it gets a small share of its size, or its last decimal place."""
    values, counts = np.array([value]), np.array([count])
    size = min(max(abs(value), 1), np.ptp(window)) if np.isfinite(window).all() else abs(value) or 1
    width = width or min(_CONSTANT_WIDTH * size, last_place(values) or np.inf)
    ends = (value + max(width, 512 * np.spacing(abs(value))) * np.array([[-0.5], [0.5]])).clip(
        *window
    )
    return Intervals(
        np.zeros(1, np.intp), values, values, counts, ends, 0.99 * counts, ends, width, 1.0
    )


def _cells(intervals: Intervals, total: float, bounds: Array, periodic: bool) -> Cells:
    """Collect the flat cells, in the order of their values within the bounds."""
    values = wrap(intervals.values, *bounds) if periodic else intervals.values
    own = np.flatnonzero(intervals.kept)
    own = own[values[own].argsort()]
    lows, highs = (intervals.cells + (values - intervals.values))[:, own]
    softness, shares = _EDGE_SOFTNESS * (highs - lows), intervals.kept[own] / total
    return Cells(values[own], lows, highs, softness, shares, bounds, periodic)


def read_column(
    part: Tally,
    bounds: Array,
    window: Array,
    periodic: bool,
    resolution: float | None = None,
    correlation: float = 1.0,
    duplication: float | None = None,
) -> Column:
    """Read a tallied column that lies within ``window``. See `read_intervals` for the options.

    The tally of a very long column no longer shows its ``duplication``, so that is given.
    """
    values, counts, n_rows = part
    intervals = Intervals.none()._replace(duplication=correlation)
    if n_rows > len(values) or resolution or len(values) < 8:
        values, tops, counts = without_float_error(values, counts)
        if len(values) == 1:
            counts = np.array([_CONSTANT_ROWS])
            intervals = _constant(values[0], counts[0], window, resolution)
        elif n_rows > len(values) or resolution:
            intervals = read_intervals(values, counts, window, periodic, resolution, correlation)
        intervals = intervals._replace(tops=tops[intervals.at])
    if duplication:
        intervals = intervals._replace(duplication=duplication)
    points, rest, slopes = spread(values, counts, intervals)
    total = counts.sum()
    ends = counts.cumsum()[intervals.at] if len(slopes) else np.zeros(0)

    return Column(
        summarise_points(points, rest, intervals.duplication),
        _cells(intervals, total, bounds, periodic),
        window,
        intervals,
        slopes,
        np.array([ends - intervals.counts, ends]) / total,
        decimal_unit(values),
        values[[0, -1]],
    )
