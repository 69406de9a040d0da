"""Systematic sampling of rows in proportion to their counts."""

import numpy as np

from skpolya._types import Array


def pick(counts: Array, size: int, offsets: Array | float) -> Array:
    """Lay the counts end to end, cut them in ``size`` equal stretches, and pick a row from each.

    ``offsets``, in [0, 1), say where in each stretch. Returns the rows' positions, in order.
    """
    below = counts.cumsum()
    return below[:-1].searchsorted((np.arange(size) + offsets) * below[-1] / size)


def thin(counts: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the positions of at most ``size`` rows, and counts for the evidence that they hold."""
    if len(counts) <= size:
        return np.arange(len(counts)), counts
    positions, times = np.unique(pick(counts, size, rng.random(size)), return_counts=True)
    return positions, times * min(1.0, counts.sum() / size)
