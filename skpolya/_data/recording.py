"""How a column was recorded, so that new values can be written in the same way."""

from dataclasses import dataclass

import numpy as np

from skpolya._data.cells import Cells
from skpolya._data.spacing import MAX_DECIMALS
from skpolya._data.units import wrap
from skpolya._records import stored
from skpolya._types import Array


@stored("recording")
@dataclass(frozen=True, eq=False)
class Recording:
    """The values that a column repeats, and the grid of its others.

    Attributes
    ----------
    cells : the values that keep a flat cell in the density.
    levels, ranks : (n,) and (2, n) the repeated values, and the shares below and up to each.
    start : where a periodic column's ranks begin.
    unit : every value is a multiple of this decimal number; 0 if there is none.
    least : 0 if no value is negative, else minus infinity.
    resolution : the typical width that a value stands for.
    """

    cells: Cells
    levels: Array
    ranks: Array
    start: float
    unit: float
    least: float
    resolution: float

    @classmethod
    def exact(cls, bounds: Array, periodic: bool) -> "Recording":
        """Return the recording of a column that is taken as it is."""
        cells = Cells.none(bounds, periodic)
        return cls(cells, np.zeros(0), np.zeros((2, 0)), 0.0, 0.0, -np.inf, 0.0)

    def clip(self, x: Array) -> Array:
        """Keep expected values within a repeated extreme, such as a flag's two values or zero."""
        if self.cells.periodic or not len(self.levels):
            return np.maximum(x, self.least)
        low = self.levels[0] if self.ranks[0, 0] < 1e-12 else self.least
        return x.clip(low, self.levels[-1] if self.ranks[1, -1] > 1 - 1e-12 else np.inf)

    def record(self, x: Array, typical: Array) -> Array:
        """Write draws from the fitted density as the column's rows were written.

        ``typical`` are many more draws. A repeated value takes the draws whose rank among them is
        one that its rows had, so heaps that the fit smoothed away come back with their shares.
        """
        cells, (low, high) = self.cells, self.cells.bounds
        y = np.abs(x) if self.least == 0 and not self.unit else np.maximum(x, self.least)
        if self.unit:
            first, last = np.ceil(low / self.unit - 1e-9), np.floor(high / self.unit + 1e-9)
            y = np.round(y / self.unit).clip(first, last) * self.unit
            y = np.where(np.abs(y) < 1e6, y.round(MAX_DECIMALS), y) + 0.0
        y = _snapped(x, y, cells.values, np.array([cells.lows, cells.highs]))
        if cells.periodic:
            x, typical = (wrap(each, self.start, self.start + high - low) for each in (x, typical))
        ordered = np.concatenate([[-np.inf], np.sort(typical), [np.inf]])
        places = (self.ranks * (len(ordered) - 1)).round().astype(np.intp)
        y = _snapped(x, y, self.levels, ordered[places])
        return wrap(y, low, high) if cells.periodic else y.clip(low, high)


def _snapped(x: Array, otherwise: Array, values: Array, ranges: Array) -> Array:
    """Return the value whose range holds each of ``x``. The ``ranges`` (2, n) start in order."""
    if not len(values):
        return otherwise
    which = ranges[0].searchsorted(x, "right") - 1
    return np.where((which >= 0) & (x <= ranges[1, which]), values[which], otherwise)
