"""The rule that reads a column: each tied value stands for an interval.

The interval reaches half-way to the next value that is about as common. That is one step on a grid,
and the distance between heaps for a heap. The smooth density shapes the rows within it, except for
those that no smooth density would give: the excess of a value that towers over its neighbours, and
the rows of a few rough levels. They stay in a flat cell round their value. Every share and width
changes gradually with the counts.
"""

from typing import NamedTuple

import numpy as np

from skpolya._data.roughness import measure_roughness
from skpolya._data.spacing import TIED, Ranked, last_place, middle_mean, probes, ramp
from skpolya._types import Array

_LIGHTEST = 2.0**-16  # Of the rows. A lighter tie is finer than any summary, and stays a point.
_POINT_MASS_WIDTH = 0.04  # Of the column's spread: the narrowest cell among values off any grid.
_NEAR = 2  # Spreads within which a point mass must tower over the rest, or else be one of heaps.
_SEVERAL_ROWS = (2.5, 4)  # Between these numbers of independent rows, a value can be a point mass.
_PRECISION = 1e-10  # Of its distance from the middle: the narrowest span that a fit can resolve.
_TIED_SHARE = (0.35, 0.55)  # Of the values: between these, chance ties turn into a grid.
_SOME_VALUES = (3, 7)  # Between these numbers of values, a column begins to have a spread.
_BOUND_SHARE = 0.2  # A cell on a bound keeps this much of its reach: more would move the mean.
_MAX_CELLS = 500  # Each level leaves this fraction of the rows to the smooth density.


class Intervals(NamedTuple):
    """The values that stand for intervals. Each array has one entry for each, along its last axis.

    Attributes
    ----------
    at : their positions in the tally.
    values, tops, counts : as in the tally, and the greatest twin that was merged into each.
    spans : (2, n) the ends of the interval that the smooth density shapes.
    kept, cells : the part of the count that stays in a flat cell, and that cell's ends, (2, n).
    step : the typical width of a value.
    duplication : how many rows are worth one independent row.
    """

    at: Array
    values: Array
    tops: Array
    counts: Array
    spans: Array
    kept: Array
    cells: Array
    step: float
    duplication: float

    @classmethod
    def none(cls) -> Intervals:
        """Return the intervals of a column without ties."""
        empty, ends = np.zeros(0), np.zeros((2, 0))
        return cls(np.zeros(0, np.intp), empty, empty, empty, ends, empty, ends, 0.0, 1.0)


def _scales(column: Ranked) -> tuple[float, float]:
    """Return the typical step between values, and their typical distance from the middle.

    A value weighs the square root of its count, and the commonest at most twice what the next
    does, so that a point mass decides neither.
    """
    roots, commonest = np.sqrt(column.counts), column.counts.argmax()
    roots[commonest] = 0
    roots[commonest] = min(np.sqrt(column.counts[commonest]), 2 * roots.max())
    at, weights = probes(roots)
    gap = float(np.exp(middle_mean(np.log(column.steps(at).min(axis=0)), weights)))
    digit = min(last_place(column.values), gap)
    # Gaps are steps only as far as the other values are tied too. Otherwise the commonest value is
    # a point mass among single rows, and has only its last decimal place.
    others = np.where(at == commonest, 1e-12, weights)
    tied = np.average(column.counts[at] > TIED, weights=others)
    step = float(np.interp(tied, _TIED_SHARE, [digit, gap]))

    x = column.values[at]
    distances = np.abs(x - np.quantile(x, 0.5, weights=weights, method="inverted_cdf"))
    off, spread = distances > 0, gap
    if off.any():
        spread = np.exp(middle_mean(np.log(distances[off]), weights[off] / weights[off].sum()))
    # One or two other values may be wild outliers, and their distance no measure of anything.
    cautious = min(spread, digit / _POINT_MASS_WIDTH or spread)
    return step, float(cautious * (spread / cautious) ** ramp(len(column.values), *_SOME_VALUES))


def _reach(column: Ranked, at: Array, widest: float) -> Array:
    """Return how far each value's interval extends to the left and to the right: (2, len(at))."""
    counts = column.counts[at]
    # A bump of c rows is lost in the noise of c² others, so it need go no further.
    hiding = np.minimum(counts**2 / 2, (column.total - counts + 1) / 2)
    limit = np.minimum(2 * column.distances(at, hiding).min(axis=0), widest)
    reach = np.zeros((2, len(at)))
    if (is_tied := counts > TIED).any():
        reach[:, is_tied] = np.minimum(column.like_gaps(at[is_tied]), limit[is_tied]) / 2
    return reach


def _excess(column: Ranked, at: Array, distance: float, correlation: float) -> Array:
    """Return the rows by which each value towers over all others within ``distance`` of it."""
    excess, least = np.zeros(len(at)), 3 * correlation + np.sqrt(column.total * correlation) / 4
    tall = np.flatnonzero(column.counts[at] > least)
    places = at[tall]
    first, last = column.values.searchsorted(column.values[places] + [[-distance], [distance]])
    for k, place, start, stop in zip(tall, places, first, last, strict=True):
        beside = column.counts[start:place], column.counts[place + 1 : stop]
        level = max(side.max(initial=1.0) for side in beside)
        above, chance = column.counts[place] - level, least + level
        excess[k] = above * ramp(above / chance, 1, 1.5)
    return excess


def _less(column: Ranked, at: Array, kept: Array) -> Ranked:
    """Return the column without the ``kept`` rows of the values ``at``."""
    if not kept.any():
        return column
    return Ranked.of(column.values, column.counts - np.bincount(at, kept, len(column.values)))


def _cells(values: Array, widths: Array, bounds: Array) -> Array:
    """Centre a cell on each value, so that means are kept, as far as the bounds let it."""
    room = np.minimum(values - bounds[0], bounds[1] - values)
    half = np.minimum(widths / 2, np.maximum(room, _BOUND_SHARE * widths / 2))
    half = np.maximum(half, 256 * np.spacing(np.abs(values)))
    return (values + half * [[-1], [1]]).clip(*bounds)


def read_intervals(
    values: Array,
    counts: Array,
    bounds: Array,
    periodic: bool,
    resolution: float | None = None,
    correlation: float = 1.0,
) -> Intervals:
    """Read two or more sorted distinct ``values`` that lie within ``bounds``.

    A given ``resolution`` is the width of every value. ``correlation`` consecutive rows are worth
    one.
    """
    column = Ranked.of(values, counts)
    step, spread = _scales(column)
    widest = max(2 * step, spread)
    at = np.flatnonzero(counts > (0 if resolution else max(TIED, _LIGHTEST * column.total)))
    kept = _excess(column, at, _NEAR * widest, correlation)
    flatness, duplication = measure_roughness(_less(column, at, kept), bounds if periodic else None)
    if kept.any():  # Where even rare values are duplicated, a lone row has a large count too.
        kept *= ramp(kept / min(duplication, max(np.quantile(counts, 0.1), 1)), *_SEVERAL_ROWS)
    rest = _less(column, at, kept)
    kept += flatness * np.maximum(rest.counts[at] - max(2, rest.total / _MAX_CELLS), 0)

    if resolution is None:
        reach = _reach(rest, at, widest)
        # No interval goes more than half a step past the ends, so that a sharp edge stays sharp.
        outer = rest.steps(np.array([0, len(values) - 1])).min(axis=0).clip(0, widest)
        hull = (values[[0, -1]] + outer * [-0.5, 0.5]).clip(*bounds)
    else:
        reach, step, hull = np.full((2, len(at)), resolution / 2), resolution, bounds
    spans = (values[at] + reach * [[-1], [1]]).clip(*hull)
    finest = _PRECISION * np.abs(values[at] - values[len(values) // 2])
    widths = np.full(len(at), step)
    if not resolution:
        widths = column.steps(at).min(axis=0).clip(0, max(step, _POINT_MASS_WIDTH * spread))
    return Intervals(
        at,
        values[at],
        values[at],
        counts[at],
        (spans + finest * [[-1], [1]]).clip(*bounds),
        kept,
        _cells(values[at], widths, bounds),
        step,
        max(duplication, correlation),
    )
