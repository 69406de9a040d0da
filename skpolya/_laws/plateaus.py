"""The flat cells of recorded values, which regions and modes treat as wholes."""

from typing import NamedTuple

import numpy as np

from skpolya._laws.outline import Outline
from skpolya._laws.source import FlatCells
from skpolya._types import Array


class Plateaus(NamedTuple):
    """The cells within a column's support. One that crosses the seam of a period is in two pieces.

    Attributes
    ----------
    lows, highs : (k,) the ends of the pieces, in order.
    margins : (k,) a distance that is negligible for each piece, but more than its ends' rounding.
    cells : (k,) the cell of each piece.
    values : (n_cells,) the recorded value of each cell.
    kept : (n_cells,) the share of its width that a bound leaves to a cell beside another cell.
    """

    lows: Array
    highs: Array
    margins: Array
    cells: Array
    values: Array
    kept: Array

    @classmethod
    def of(cls, cells: FlatCells | None, support: tuple[float, float], periodic: bool) -> Plateaus:
        """Place ``cells`` on a ``support``."""
        values, lows, highs = (
            np.zeros((3, 0)) if cells is None else np.array([cells.values, cells.lows, cells.highs])
        )
        shifts = (support[1] - support[0]) * np.array([[-1], [0], [1]]) if periodic else 0.0
        starts, stops = (np.ravel(ends + shifts).clip(*support) for ends in (lows, highs))
        pieces = np.flatnonzero(starts < stops)
        pieces = pieces[starts[pieces].argsort()]
        starts, stops = starts[pieces], stops[pieces]
        rounding = np.spacing(np.maximum(np.abs(starts), np.abs(stops)))
        margins = np.maximum(1e-10 * (stops - starts), 4 * rounding)
        kept = np.ones(len(values))
        if not periodic:
            touch = lows[1:] - highs[:-1] < (highs - lows)[1:] / 2
            cut = ((lows <= support[0]) | (highs >= support[1])) & (lows < highs)
            cut &= (np.append(touch, False) | np.append(False, touch))[: len(cut)]
            halves = np.array([values - lows.clip(*support), highs.clip(*support) - values])[:, cut]
            kept[cut] = halves.mean(axis=0) / halves.max(axis=0)
        return cls(starts, stops, margins, pieces % max(len(values), 1), values, kept)

    def edges(self, support: tuple[float, float]) -> Array:
        """Return points just on either side of each end of each piece."""
        ends = np.array([self.lows, self.highs])
        return np.unique(np.clip([ends - self.margins, ends + self.margins], *support))

    def level(self, outline: Outline) -> tuple[Outline, Array]:
        """Give each cell its mean height. Also returns each node's cell, or −1."""
        if not len(self.lows):
            return outline, np.full(len(outline.x), -1)
        piece = (self.lows - self.margins / 2).searchsorted(outline.x, "right") - 1
        within = (piece >= 0) & (outline.x <= (self.highs + self.margins / 2)[piece])
        cells = np.where(within, self.cells[piece], -1)
        keys = outline.rows * len(self.values) + cells
        inner = within[:-1] & within[1:] & (piece[:-1] == piece[1:])
        masses, widths = (
            np.bincount(keys[:-1][inner], each[inner], keys.max() + 1)[keys[within]]
            for each in (outline.masses, outline.widths)
        )
        logs, sound = outline.logs.copy(), masses > 0
        logs[np.flatnonzero(within)[sound]] = np.log(masses[sound]) - np.log(widths[sound])
        return Outline(outline.rows, outline.x, logs), cells
