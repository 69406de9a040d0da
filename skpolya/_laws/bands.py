"""Credible bands from posterior draws of a density."""

from collections.abc import Callable

import numpy as np

from skpolya._types import Array

_CHUNK = 2**25  # Drawn values held at once.


def credible_band(
    draw: Callable[[slice], Array], n_draws: int, pdf: Array, level: float, simultaneous: bool
) -> Array:
    """Return the lower and upper limits, (2, n), of a band that always holds ``pdf`` (n,).

    ``draw`` evaluates the same ``n_draws`` functions at a slice of the points. A pointwise band
    takes their quantiles. A simultaneous one widens that band about the median, on the square-root
    scale, until ``level`` of the draws lie within it at every point.
    """
    size = max(1, _CHUNK // n_draws)
    limits, worst = np.empty((3, len(pdf))), np.zeros(n_draws)
    place = (np.array([1 - level, 1, 1 + level]) / 2 * (n_draws + 1) - 1).clip(0, n_draws - 1)
    for start in range(0, len(pdf), size):
        points = slice(start, start + size)
        roots = np.sqrt(draw(points).T, order="C")
        ordered = np.sort(roots, axis=1)
        below, above = ordered[:, place.astype(np.intp)], ordered[:, np.ceil(place).astype(np.intp)]
        limits[:, points] = (below + (above - below) * (place % 1)).T
        if simultaneous:
            limits[:, points] = _floored(limits[:, points], pdf.max())
            lower, middle, upper = limits[:, points, None]
            excess = np.maximum(
                (roots - middle) / (upper - middle), (middle - roots) / (middle - lower)
            )
            worst = np.maximum(worst, excess.max(axis=0))
    lower, middle, upper = limits
    if simultaneous:
        factor = max(np.quantile(worst, level), 1.0)
        lower, upper = (
            (middle - factor * (middle - lower)).clip(0),
            middle + factor * (upper - middle),
        )
    return np.array([np.minimum(lower**2, pdf), np.maximum(upper**2, pdf)])


def _floored(limits: Array, peak: float) -> Array:
    """Keep the band open where nearly all draws vanish, or that point would set its width."""
    lower, middle, upper = limits
    least = 0.25 * np.median(upper - lower) + 1e-9 * np.sqrt(peak) + 1e-300
    return np.array([np.minimum(lower, middle - least), middle, np.maximum(upper, middle + least)])
