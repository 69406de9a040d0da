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
    levels, ranges : (n,) and (2, n) the repeated values, and the stretch that each one's rows fill.
    unit : every value is a multiple of this decimal number; 0 if there is none.
    least : 0 if no value is negative, else minus infinity.
    resolution : the typical width that a value stands for.
    """

    cells: Cells
    levels: Array
    ranges: Array
    unit: float
    least: float
    resolution: float

    @classmethod
    def exact(cls, bounds: Array, periodic: bool) -> "Recording":
        """Return the recording of a column that is taken as it is."""
        return cls(Cells.none(bounds, periodic), np.zeros(0), np.zeros((2, 0)), 0.0, -np.inf, 0.0)

    def record(self, x: Array) -> Array:
        """Write draws from the fitted density as the column's rows were written."""
        low, high = self.cells.bounds
        y = np.abs(x) if self.least == 0 and not self.unit else np.maximum(x, self.least)
        if self.unit:
            first, last = np.ceil(low / self.unit - 1e-9), np.floor(high / self.unit + 1e-9)
            y = np.round(y / self.unit).clip(first, last) * self.unit
        if len(self.levels):
            if self.cells.periodic:
                x = wrap(x, self.ranges[0, 0], self.ranges[0, 0] + high - low)
            which = self.ranges[0].searchsorted(x, "right") - 1
            y = np.where((which >= 0) & (x <= self.ranges[1, which]), self.levels[which], y)
        y = wrap(y, low, high) if self.cells.periodic else y.clip(low, high)
        return np.where(np.abs(y) < 1e6, y.round(MAX_DECIMALS), y) + 0.0 if self.unit else y
