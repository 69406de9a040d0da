"""Reading one raw column, of any length, a chunk at a time."""

from typing import NamedTuple

import numpy as np

from skpolya._data.bandwidth import Kernel
from skpolya._data.cells import Cells
from skpolya._data.column import Column, read_column
from skpolya._data.summary import Summary
from skpolya._data.tally import CHUNK, NO_WEIGHT, Tally, Weights, choose_turn, pool, tally, turned
from skpolya._data.units import wrap
from skpolya._parallel import Workers, blocks_of
from skpolya._types import Array

_MAX_DISTINCT = 2**20  # A tally of more values is read by itself, rather than merged with the next.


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

    def read_tally(self, part: Tally, turn: Array | None = None) -> Column:
        """Read a tally. A periodic column is cut open at ``turn``, by default opposite its rows."""
        if self.periodic:
            turn = choose_turn(part, self.bounds) if turn is None else turn
            part = turned(part, turn)
        turn = self.bounds if turn is None else turn
        if self.kernel is None:
            options = self.resolution, self.correlation
            return read_column(part, self.bounds, turn, self.periodic, *options)
        spread, is_wide = self.kernel.smooth(part, turn, self.periodic, self.correlation)
        return read_column(spread, self.bounds, turn, self.periodic)._replace(is_noiseless=is_wide)

    def read(self, x: Array, weights: Weights, workers: Workers) -> Column:
        """Read ``x`` in as few parts as memory allows: one, unless it has very many values."""
        turn, tasks = None, chunks(weights, len(x))
        if self.periodic and len(tasks) > 1:
            turn = choose_turn(self.tally(x, weights, *tasks[0]), self.bounds)

        def as_part(tallied: Tally) -> _Part:
            return _Part(tallied.counts.sum(), self.read_tally(tallied, turn))

        def shrunk(tallied: Tally) -> Tally | _Part:
            return tallied if len(tallied.values) <= _MAX_DISTINCT else as_part(tallied)

        held: Tally | None = None
        parts: list[_Part] = []
        for result in workers.scan(lambda rows: shrunk(self.tally(x, weights, rows)), tasks):
            if isinstance(result, Tally) and held is not None:
                result, held = shrunk(pool([held, result])), None
            if isinstance(result, Tally):
                held = result
            else:
                parts.append(result)
        if held is not None and len(held.values):
            if not parts:  # One tally holds every row, so nothing depends on their order.
                return self.read_tally(held)
            parts.append(as_part(held))
        while len(parts) > 1:  # A few at a time, since each is read off at the knots of all.
            groups = [tuple(parts[some]) for (some,) in blocks_of(len(parts), 8)]
            parts = list(workers.scan(_pooled, groups))
        return parts[0].column


class _Part(NamedTuple):
    """The count of some of a column's rows, and their reading."""

    weight: float
    column: Column


def chunks(weights: Weights, n_rows: int) -> list[tuple[slice]]:
    """Cut a column into equal pieces that fit in memory, leaving out any that have no weight."""
    pieces, raw = blocks_of(n_rows, -(-n_rows // -(-n_rows // CHUNK))), weights.raw
    return [each for each in pieces if raw is None or raw[each].max() > NO_WEIGHT * weights.largest]


def _pooled(*parts: _Part) -> _Part:
    """Pool the readings of parts of a column. The one with most in cells speaks for the ties."""
    total = sum(count for count, _ in parts)
    knots = np.unique(np.concatenate([column.summary.knots for _, column in parts]))
    below, smooth = np.zeros(len(knots)), 0.0
    for count, column in parts:
        own = column.summary
        below += count / column.size * np.interp(knots, own.knots, own.below, 0, own.total)
        smooth += count / column.size * own.total
    evidence = sum(column.summary.total for _, column in parts)
    summary = Summary(knots, below * (evidence / smooth), evidence).thinned(2**14)
    cells = Cells.pooled([column.cells for _, column in parts], [c / total for c, _ in parts])
    lead = max((column for _, column in parts), key=lambda column: column.cells.shares.sum())
    least = min(column.least for _, column in parts)
    return _Part(total, lead._replace(summary=summary, cells=cells, least=least))
