"""Reading a forest's density between the middles of its bins."""

import numpy as np

from skpolya._types import Array


def neighbours(u: Array, n_bins: int, periodic: bool) -> tuple[Array, Array, Array]:
    """Return the bins of [0, 1) whose middles flank ``u``, and the upper one's weight."""
    place = u * n_bins + 0.5
    upper = place.astype(np.intp)
    if periodic:
        return (upper - 1) % n_bins, upper % n_bins, place - upper
    return np.maximum(upper - 1, 0), np.minimum(upper, n_bins - 1), place - upper


def interpolate(heights: Array, u: list[Array], periodic: tuple[bool, ...]) -> Array:
    """Interpolate ``heights`` (..., n_bins[, n_bins]) linearly between the middles of the bins.

    The result, (..., n), integrates over the unit cube to the mean of the heights.
    """
    n_bins = heights.shape[-1]
    flat = heights.reshape(*heights.shape[: -len(u)], -1)
    corners: list[tuple[Array | int, Array | float]] = [(0, 1.0)]
    for points, wraps in zip(u, periodic, strict=True):
        lower, upper, share = neighbours(points, n_bins, wraps)
        corners = [
            (index * n_bins + side, weight * part)
            for index, weight in corners
            for side, part in ((lower, 1 - share), (upper, share))
        ]
    return np.asarray(sum(flat.take(index, axis=-1) * weight for index, weight in corners))
