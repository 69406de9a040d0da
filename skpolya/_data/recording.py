"""How a column was recorded, so that new values can be written in the same way."""

from dataclasses import dataclass

import numpy as np

from skpolya._data.cells import Cells
from skpolya._data.spacing import MAX_DECIMALS, decimal_unit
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
    levels, ranges : (n,) and (2, n) the repeated values, and the stretch of the fitted density that
        has the ranks of each one's rows. So heaps that the fit smoothed away can be put back.
    unit : every value is a multiple of this decimal number; 0 if there is none.
    extremes : (2,) the least and the greatest value.
    resolution : the typical width that a value stands for.
    """

    cells: Cells
    levels: Array
    ranges: Array
    unit: float
    extremes: Array
    resolution: float

    @classmethod
    def untied(cls, x: Array, bounds: Array, periodic: bool) -> Recording:
        """Return the recording of values ``x`` whose ties the fit did not read."""
        extremes = np.array([np.nanmin(x), np.nanmax(x)], dtype=float)
        unit = decimal_unit(np.asarray(x[:: len(x) // 4096 + 1], dtype=float))
        cells = Cells.none(bounds, periodic)
        return cls(cells, np.zeros(0), np.zeros((2, 0)), unit, extremes, 0.0)

    def clip(self, x: Array) -> Array:
        """Keep values within one range of the rows, and within a repeated extreme."""
        if self.cells.periodic:
            return x
        is_repeated = np.isin(self.extremes, self.levels)
        low, high = self.extremes + np.where(is_repeated, 0, np.ptp(self.extremes)) * [-1, 1]
        return x.clip(max(low, 0) if self.extremes[0] >= 0 else low, high)

    def record(self, x: Array) -> Array:
        """Write draws from the fitted density as the column's rows were written."""
        cells, (low, high) = self.cells, self.cells.bounds
        # Negative draws are clipped to zero only if it lies on a grid.
        is_mirrored = self.extremes[0] >= 0 and not (self.unit or cells.periodic)
        y = self.clip(np.abs(x) if is_mirrored else x)
        if self.unit:
            first, last = np.ceil(low / self.unit - 1e-9), np.floor(high / self.unit + 1e-9)
            y = np.round(y / self.unit).clip(first, last) * self.unit
            y = np.where(np.abs(y) < 1e6, y.clip(-1e6, 1e6).round(MAX_DECIMALS), y) + 0.0
        y = _snapped(x, y, cells.values, np.array([cells.lows, cells.highs]))
        if cells.periodic and len(self.levels):
            x = wrap(x, self.ranges[0, 0], self.ranges[0, 0] + high - low)
        y = _snapped(x, y, self.levels, self.ranges)
        return wrap(y, low, high) if cells.periodic else y.clip(low, high)


def _snapped(x: Array, otherwise: Array, values: Array, ranges: Array) -> Array:
    """Return the value whose range holds each of ``x``. The ``ranges`` (2, n) start in order."""
    if not len(values):
        return otherwise
    which = ranges[0].searchsorted(x, "right") - 1
    return np.where((which >= 0) & (x <= ranges[1, which]), values[which], otherwise)
