"""Changes of units, and ways of keeping points inside an interval."""

from typing import NamedTuple

import numpy as np

from skpolya._types import Array


def wrap(x: Array, low: float, high: float) -> Array:
    """Move ``x`` by whole periods into [low, high); points already there keep every digit."""
    outside = (x < low) | (x >= high)
    if not outside.any():
        return x
    moved = low + (x - low) % (high - low)
    return np.where(outside, np.where(moved < high, moved, low), x)


def fold(x: Array, turn: Array, periodic: bool) -> Array:
    """Bring points that were spread past the ends back inside: round the circle, or by mirror."""
    low, high = turn
    if periodic:
        return wrap(x, low, high)
    if np.isfinite(turn).all():
        inside = (x >= low) & (x <= high)
        return np.where(inside, x, high - np.abs((x - low) % (2 * (high - low)) - (high - low)))
    return np.where(x < low, low + np.abs(x - low), np.where(x > high, high - np.abs(x - high), x))


class Frame(NamedTuple):
    """z = (x − centre)/scale. ``bounds`` (2,) are in units of z.

    A periodic column is fitted on the turn that starts where its rows are scarce.
    """

    centre: float
    scale: float
    bounds: Array
    periodic: bool

    def standardise(self, x: Array) -> Array:
        z = (x - self.centre) / self.scale
        return wrap(z, *self.bounds) if self.periodic else z.clip(*self.bounds)
