"""Changes of units, and ways of keeping points inside an interval."""

from typing import NamedTuple

import numpy as np

from skpolya._records import stored
from skpolya._types import Array


def wrap(x: Array, low: float, high: float) -> Array:
    """Move ``x`` by whole periods into [low, high); points already there keep every digit."""
    outside = (x < low) | (x >= high)
    if not outside.any():
        return x
    moved = x - (high - low) * np.floor((x - low) / (high - low))
    return np.where(outside, np.where((low <= moved) & (moved < high), moved, low), x)


def fold(x: Array, window: Array, periodic: bool) -> Array:
    """Bring points that were spread past the ends back inside: round the circle, or by mirror."""
    low, high = window
    if periodic:
        return wrap(x, low, high)
    if np.isfinite(window).all():
        mirrored = high - np.abs((x - low) % (2 * (high - low)) - (high - low))
        return np.where((x >= low) & (x <= high), x, mirrored.clip(low, high))
    nearest = x.clip(low, high)
    return nearest + (nearest - x)


@stored("frame")
class Frame(NamedTuple):
    """The units z = (T(x) − centre)/scale in which a column is fitted.

    T is the identity, unless rows pile up at some points over many orders of magnitude, as p-values
    do at zero. Then T(x) = Σ asinh((x − a)/ε), a logarithmic scale about each such pole.

    Attributes
    ----------
    window : (2,) the interval that is fitted: the bounds, or any one period.
    poles : (2, n_poles) each pole's a and ε.
    """

    centre: float
    scale: float
    window: Array
    periodic: bool
    poles: Array

    @property
    def bounds(self) -> Array:
        """The window in units of z."""
        return self.convert(self.window)[0]

    def convert(self, x: Array) -> tuple[Array, Array | float]:
        """Return z and dz/dx."""
        with np.errstate(over="ignore"):
            if not self.poles.size:
                return (x - self.centre) / self.scale, 1 / self.scale
            distances, softness = x - self.poles[0, :, None], self.poles[1, :, None]
            stretched = np.arcsinh(distances / softness).sum(axis=0)
            slope = (1 / np.hypot(distances, softness)).sum(axis=0)
        return (stretched - self.centre) / self.scale, slope / self.scale

    def standardise(self, x: Array) -> tuple[Array, Array | float]:
        """Bring ``x`` into the window, and `convert` it."""
        return self.convert(wrap(x, *self.window) if self.periodic else x.clip(*self.window))
