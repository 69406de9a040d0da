"""Reading one raw column, of any length, a chunk at a time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from skpolya._arrays import in_groups
from skpolya._data.bandwidth import Kernel
from skpolya._data.column import N_KNOTS, Column, read_column, summarise_points
from skpolya._data.spacing import TIED
from skpolya._data.summary import Summary
from skpolya._data.tally import (
    CHUNK,
    NO_WEIGHT,
    Tally,
    Weights,
    choose_window,
    into_window,
    pool,
    tally,
)
from skpolya._data.units import wrap
from skpolya._parallel import Workers, blocks_of
from skpolya._types import Array

_MAX_DISTINCT = 2**20  # Tallies are merged exactly up to this many values.
_N_POINTS = 2**17  # So that each has half the rows of the lightest interval.


class Reader(NamedTuple):
    """How to read a column.

    Attributes
    ----------
    bounds, periodic : where it lives.
    kernel : spreads every row, if the user gave a bandwidth.
    resolution : the width of every value, if the user gave one.
    correlation : how many consecutive rows are worth one.
    """

    bounds: Array
    periodic: bool
    kernel: Kernel | None = None
    resolution: float | None = None
    correlation: float = 1.0

    def tally(self, x: Array, weights: Weights, rows: slice) -> Tally:
        """Tally those of some ``rows`` that have a value."""
        x = wrap(np.asarray(x[rows], dtype=float), *self.bounds) if self.periodic else x[rows]
        return tally(x, weights.of(rows), weights.whole)

    def read_tally(self, part: Tally, duplication: float | None = None) -> Column:
        """Read a tally. A periodic column is first cut open opposite its rows."""
        window = choose_window(part, self.bounds) if self.periodic else self.bounds
        part = into_window(part, window) if self.periodic else part
        if self.kernel is None:
            options = self.resolution, self.correlation, duplication
            return read_column(part, self.bounds, window, self.periodic, *options)
        spread, is_wide = self.kernel.smooth(part, window, self.periodic, self.correlation)
        return read_column(spread, self.bounds, window, self.periodic)._replace(
            is_noiseless=is_wide
        )

    def read(self, x: Array, weights: Weights, workers: Workers) -> Column:
        """Tally ``x`` a chunk at a time, merge the tallies, and read the result.

        Once the values are too many to hold, the light ones are kept only as a cumulative count.
        """
        held, light, duplication = tally(x[:0], None, True), None, None
        for part in workers.scan(partial(self.tally, x, weights), chunks(weights, len(x))):
            held = pool([held, part]) if len(held.values) else part
            if len(held.values) > _MAX_DISTINCT and len(x) > CHUNK:
                duplication = duplication or self._duplication(held)
                held, more = _split(held)
                light = more if light is None else _added(light, more)
        return self.read_tally(pool([held, _as_tally(light)]) if light else held, duplication)

    def _duplication(self, part: Tally) -> float:
        if part.n_rows == len(part.values) or self.kernel:
            return self.correlation
        return self.read_tally(part).intervals.duplication


def _split(part: Tally) -> tuple[Tally, Summary]:
    """Return the tally of ties that would fill a summary's cell, and a summary of the rest."""
    values, counts, n_rows = part
    heavy = np.zeros(0, np.intp)
    if n_rows > len(values):
        heavy = np.flatnonzero(counts > max(TIED, counts.sum() / N_KNOTS))
    ties = Tally(values[heavy], counts[heavy], counts[heavy].sum())
    if len(heavy):
        values, counts = np.delete(values, heavy), np.delete(counts, heavy)
    return ties, summarise_points(values, counts)


def _added(first: Summary, second: Summary) -> Summary:
    """Add two cumulative counts."""
    knots = np.union1d(first.knots, second.knots)
    below = sum(np.interp(knots, each.knots, each.below, 0, each.total) for each in (first, second))
    return Summary(knots, np.asarray(below), first.total + second.total).thinned(2 * N_KNOTS)


def _as_tally(light: Summary) -> Tally:
    """Stand for a cumulative count by even points, each too light to be read as a tie."""
    masses = np.diff(light.below)
    sizes = np.ceil(masses / light.total * _N_POINTS).astype(np.intp).clip(1)
    cell, rank = in_groups(sizes)
    places = (rank + 0.5) / sizes[cell]
    inner = light.knots[cell] + places * np.diff(light.knots)[cell]
    points = np.concatenate([light.knots[:1], inner, light.knots[-1:]])
    counts = np.concatenate(
        [light.below[:1], (masses / sizes)[cell], [light.total - light.below[-1]]]
    )
    values, counts, _ = tally(points, counts, False, in_runs=True)
    return Tally(values, counts, len(values))


def chunks(weights: Weights, n_rows: int) -> list[tuple[slice]]:
    """Cut a column into pieces that fit in memory, leaving out any that have no weight."""
    pieces, raw = blocks_of(n_rows, CHUNK), weights.raw
    return [each for each in pieces if raw is None or raw[each].max() > NO_WEIGHT * weights.largest]
