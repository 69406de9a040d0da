"""Recorded values that keep their mass in a flat cell of their own: point masses and flags."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skpolya._records import stored
from skpolya._types import Array

_EDGE_STEPS = np.array([-10, -6, -3, -1.5, 0, 1.5, 3, 6, 10])  # Knots, in units of softness.


def _ramp(t: Array) -> Array:
    """Return the integral of the normal distribution function up to ``t``."""
    return t * ndtr(t) + np.exp(-t * t / 2) / np.sqrt(2 * np.pi)


@stored("cells")
@dataclass(frozen=True, eq=False)
class Cells:
    """Flat densities from ``lows`` to ``highs``, whose edges are rounded by a normal.

    Attributes
    ----------
    values, lows, highs : (n_cells,) each recorded value, and the ends of its cell.
    softness : (n_cells,) the standard deviation of that normal.
    shares : (n_cells,) the share of all the rows that each cell keeps.
    bounds, periodic : the column's. A cell is cut off at the bounds, or wrapped round them.
    """

    values: Array
    lows: Array
    highs: Array
    softness: Array
    shares: Array
    bounds: Array
    periodic: bool

    @classmethod
    def none(cls, bounds: Array, periodic: bool) -> Cells:
        """Return the cells of a column that has none."""
        empty = np.zeros(0)
        return cls(empty, empty, empty, empty, empty, bounds, periodic)

    def _edges(self, x: Array) -> tuple[Array, Array]:
        """Return how far ``x`` lies past each cell's two ends, in its softness: (n_cells, n)."""
        with np.errstate(over="ignore"):
            ends = np.array([self.lows, self.highs])[..., None]
            past = (x - ends) / self.softness[:, None]
        return past[0].clip(-1e9, 1e9), past[1].clip(-1e9, 1e9)

    def _below(self, x: Array) -> Array:
        """Return the share of each cell, uncut and unwrapped, below ``x``: (n_cells, n)."""
        past_low, past_high = self._edges(x)
        lengths = ((self.highs - self.lows) / self.softness)[:, None]
        return np.where(past_high > 9, 1.0, (_ramp(past_low) - _ramp(past_high)) / lengths)

    def pdf(self, x: Array) -> Array:
        """Return each cell's density at points within the bounds: (n_cells, n)."""
        heights = np.zeros((len(self.values), len(x)))
        if not len(self.values):
            return heights
        for shift in np.ptp(self.bounds) * np.arange(-1, 2) if self.periodic else [0.0]:
            past_low, past_high = self._edges(x + shift)
            near = (past_low > -9) & (past_high < 9)
            heights[near] += ndtr(past_low[near]) - ndtr(past_high[near])
        inside = 1.0 if self.periodic else np.diff(self._below(self.bounds))
        return heights / ((self.highs - self.lows)[:, None] * inside)

    def knots(self) -> Array:
        """Return points that trace every edge."""
        steps = self.softness * _EDGE_STEPS[:, None]
        return np.concatenate([self.lows + steps, self.highs + steps], axis=None)
