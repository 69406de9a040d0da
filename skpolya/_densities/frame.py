"""The change of units in which a column is fitted."""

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
