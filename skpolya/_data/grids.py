"""Rounded columns: recognising the grid, measuring its noise, and spreading its counts.

Every function takes sorted distinct values and their counts, of shape (n_values,) each.
"""

import numpy as np
import scipy  # Its subpackages load on first use, so that workers start sooner.

from skpolya._types import Array

FEW_VALUES = 8  # Fewer show no pattern in their gaps or counts.
_MAX_POINTS = 2**16


def kish(counts: Array) -> float:
    """Return the number of rows that count as one if all ties are duplicates."""
    return max(float(np.einsum("i,i", counts, counts) / counts.sum()), 1.0)


def _log_gaps(values: Array) -> Array:
    """Return the log gaps, less the trend that a geometric grid has."""
    logs = np.log(np.diff(values))
    return logs - np.median(np.diff(logs)) * np.arange(len(logs))


def is_grid(values: Array, counts: Array) -> bool:
    """Whether neighbouring gaps are alike far more often than between random points."""
    if len(values) < FEW_VALUES:
        return True
    change = np.abs(np.diff(_log_gaps(values)))
    weights = np.sqrt(counts[1:-1])
    weights /= weights.sum()
    alike = change < 0.02
    # Random gaps change by 1.1 on average, and one of them is the median that was taken out.
    return bool(
        weights @ np.minimum(change, 2) < 0.65 or (weights @ alike > 0.15 and alike.sum() > 2)
    )


def without_float_error(values: Array, counts: Array) -> tuple[Array, Array]:
    """Merge values, such as 0.3 and 0.1 + 0.2, that are far closer than the usual ones are."""
    low, high = values[counts[:-1].cumsum().searchsorted(counts.sum() * np.array([0.1, 0.9]))]
    noise = 32 * np.spacing(abs(low))
    tolerance = noise if high - low <= noise else 1e-11 * (high - low)
    starts = np.flatnonzero(np.append(True, np.diff(values) > tolerance))
    return values[starts], np.add.reduceat(counts, starts)


def without_strays(values: Array, counts: Array) -> tuple[Array, Array]:
    """Share the few rows that lie between a grid's points among the points on either side."""
    heavy = np.flatnonzero(counts >= 4)
    if len(heavy) >= 3:
        beside = np.lib.stride_tricks.sliding_window_view(np.pad(counts[heavy], 2), 2).max(axis=1)
        heavy = heavy[counts[heavy] > np.minimum(beside[:-3], beside[3:]) / 8]
    if not 3 <= len(heavy) < len(values) or counts[heavy].sum() < 0.7 * counts.sum():
        return values, counts
    if not is_grid(values[heavy], counts[heavy]):
        return values, counts
    gaps = np.diff(values[heavy])
    is_step = gaps < 1.7 * scipy.ndimage.minimum_filter1d(gaps, 3)
    within = np.diff(counts.cumsum()[heavy]) - counts[heavy[1:]]
    is_step &= within <= np.minimum(counts[heavy[1:]], counts[heavy[:-1]]) / 2
    between = np.setdiff1d(np.arange(heavy[0], heavy[-1]), heavy, assume_unique=True)
    strays = between[is_step[heavy.searchsorted(between) - 1]]
    step = heavy.searchsorted(strays) - 1
    share = (values[strays] - values[heavy[step]]) / gaps[step]
    counts = counts.copy()
    np.add.at(counts, heavy[step], counts[strays] * (1 - share))
    np.add.at(counts, heavy[step + 1], counts[strays] * share)
    return np.delete(values, strays), np.delete(counts, strays)


def grid_inflation(values: Array, counts: Array) -> float:
    """Return how much noisier than Poisson counts the counts on a grid are.

    Fourth differences cancel a smooth trend. Counts of independent rows give 1, however large.
    """
    if len(values) < FEW_VALUES:
        return 1.0
    logs = _log_gaps(values)
    steps = np.exp(np.minimum(logs - scipy.ndimage.minimum_filter1d(logs, 7), 1.6)) + 0.3
    places = np.append(0, steps.astype(np.intp)).cumsum(dtype=np.intp)
    filled = np.bincount(places, counts)
    kernel = np.array([1, -4, 6, -4, 1])
    at = places[2:-2] - 2
    variance = np.convolve(filled, kernel**2, "valid")[at]
    squares = np.convolve(filled, kernel, "valid")[at] ** 2 / variance
    # Without its top fifth, a χ² of one degree of freedom averages 0.44.
    inflation = np.sort(squares)[: -(len(squares) // 5) or None].mean() / 0.44
    return min(inflation, kish(counts)) if inflation > 1.5 + 8 / np.sqrt(len(squares)) else 1.0


def spread_grid(values: Array, counts: Array, turn: Array, periodic: bool) -> tuple[Array, Array]:
    """Interpolate the cumulative count between half-steps, and return it as sorted points."""
    gaps = np.diff(values)
    # A gap much wider than the steps on both sides of it is empty, not a step.
    pairs = np.pad(np.minimum(gaps[1:], gaps[:-1]), 2, constant_values=gaps.min())
    before, after = pairs[:-3], pairs[3:]
    is_step = gaps <= 4 * np.maximum(before, after)
    highs = values + np.append(np.where(is_step, gaps, before), gaps[-2:].min()) / 2
    lows = values - np.append(gaps[:2].min(), after) / 2
    lows[1:] = np.where(is_step, highs[:-1], lows[1:])
    lows, highs = lows.clip(*turn), highs.clip(*turn)

    below, origin, step = counts.cumsum(), values[len(values) // 2], gaps.min()

    def in_steps(x: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((x - origin) / step).clip(-1e60, 1e60)

    edges = in_steps(np.column_stack([lows, highs]))
    levels = np.column_stack([below - counts, below])
    if periodic:  # With a turn on each side, the slopes at the two ends agree.
        turns = np.array([-1, 0, 1])[:, None, None]
        edges, levels = (edges + turns * np.ptp(turn) / step).round(6), levels + turns * below[-1]
    edges, first = np.unique(edges, return_index=True)
    fine = np.linspace(lows, highs, 1 + max(2, 2048 // len(values)), axis=1)
    rising = scipy.interpolate.PchipInterpolator(edges, levels.ravel()[first])(in_steps(fine))
    rising[:, 0], rising[:, -1] = below - counts, below  # Even where a cell is too thin to hold.
    rising = np.maximum.accumulate(rising.clip(rising[:, :1], rising[:, -1:]).ravel())
    n_points = int(np.clip(below[-1], 2 * len(values), _MAX_POINTS))
    ranks = (np.arange(n_points) + 0.5) * below[-1] / n_points
    return np.interp(ranks, rising, fine.ravel()), np.full(n_points, below[-1] / n_points)
