"""Turning tied values into the evidence that they hold about a smooth density.

Ties have four causes, which one column may mix:

- *point masses* are set aside, and keep their mass in a narrow bump;
- *heaps* (round prices, favourite answers) are spread over the distance to the next such heap;
- *rounding to a grid* fixes the cumulative count at the half-steps, which is interpolated;
- *duplicates* are not fresh evidence, so they lower the effective number of rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import minimum_filter1d
from scipy.special import ndtr, ndtri

from skpolya._densities.frame import fold
from skpolya._fitting.summary import Summary
from skpolya._fitting.tally import Tally
from skpolya._types import Array

DEGENERATE_WIDTH = 1e-3  # Of a constant column: times its value, or times one if that is zero.
_N_POINTS = 2**14
_N_EXAMINED = 2**12


class Column(NamedTuple):
    """A column, ready to fit.

    Attributes
    ----------
    summary : the rows outside point masses.
    atoms : (3, n_atoms) the location, standard deviation and mass of each point mass.
    bounds : (2,) as the user gave them.
    turn : (2,) the interval that holds the summary: the bounds, or any one period.
    periodic : whether the column wraps.
    n_levels : the number of distinct values if the column is rounded, else infinity.
    """

    summary: Summary
    atoms: Array
    bounds: Array
    turn: Array
    periodic: bool
    n_levels: float

    def quantile(self, q: Array) -> Array:
        """Return quantiles of the rows as spread here, point masses included."""
        location, width, share = self.atoms
        near = (location + width * np.linspace(-3, 3, 25)[:, None]).ravel()
        knots = np.union1d(self.summary.knots, near.clip(*self.turn))
        smooth = np.interp(knots, self.summary.knots, self.summary.below, 0, self.summary.total)
        below = (1 - share.sum()) * smooth / self.summary.total
        return np.interp(q, below + ndtr((knots[:, None] - location) / width) @ share, knots)


def _from_points(values: Array, counts: Array, inflation: float = 1.0) -> Summary:
    """Summarise sorted points, counting ``inflation`` rows as one."""
    total = counts.sum() / inflation
    if len(values) > 16 * _N_POINTS:
        # Few knots will be kept, so first keep the ends and every so many of the rest.
        inner = np.arange(_N_POINTS, len(values) - _N_POINTS, len(values) // (8 * _N_POINTS))
        keep = np.concatenate([np.arange(_N_POINTS), inner, np.arange(-_N_POINTS, 0) + len(values)])
        runs = np.add.reduceat(counts, keep)
        values, counts = values[keep], counts[keep]
        below = runs.cumsum() - runs + counts
    else:
        below = counts.cumsum()
    summary = Summary(values, (below - counts / 2) / inflation, total)
    return summary.thinned(int(np.clip(32 * np.sqrt(total), 1024, _N_POINTS)))


def _middle(counts: Array) -> slice:
    """Return a run of values round the median that is long enough to judge the column by."""
    if len(counts) <= _N_EXAMINED:
        return slice(None)
    below = counts.cumsum()
    start = np.clip(
        below.searchsorted(below[-1] / 2) - _N_EXAMINED // 2, 0, len(counts) - _N_EXAMINED
    )
    return slice(start, start + _N_EXAMINED)


def is_grid(values: Array, counts: Array) -> bool:
    """Whether neighbouring gaps are alike far more often than between random points."""
    if len(values) < 8:
        return True
    change = np.abs(np.diff(np.log(np.diff(values))))
    weights = np.sqrt(counts[1:-1])
    weights /= weights.sum()
    return bool(weights @ np.minimum(change, 2) < 0.65 or weights @ (change < 0.02) > 0.15)


def _kish(counts: Array) -> float:
    return max(float(counts @ (counts / counts.sum())), 1.0)


def _grid_inflation(values: Array, counts: Array) -> float:
    """Return how much noisier than Poisson counts the counts on a grid are.

    Fourth differences cancel a smooth trend. Counts of independent rows give 1, however large.
    """
    if len(values) < 8:
        return 1.0
    gaps = np.diff(values)
    steps = np.minimum(gaps / minimum_filter1d(gaps, 7) + 0.3, 5) // 1
    places = np.append(0, steps).cumsum().astype(np.intp)
    filled = np.zeros(places[-1] + 1)
    filled[places] = counts
    kernel = np.array([1, -4, 6, -4, 1])
    at = places[2:-2] - 2
    variance = np.convolve(filled, kernel**2, "valid")[at]
    squares = np.convolve(filled, kernel, "valid")[at] ** 2 / variance
    # Without its top fifth, a χ² of one degree of freedom averages 0.44.
    inflation = np.sort(squares)[: -(len(squares) // 5) or None].mean() / 0.44
    return min(inflation, _kish(counts)) if inflation > 2 else 1.0


def _find_peaks(values: Array, counts: Array) -> tuple[Array, Array]:
    """Return the values that hold far more rows than their neighbours, and the excess of each."""
    tall = np.flatnonzero(counts >= 5)
    if len(values) < 8 or not len(tall):
        return tall[:0], np.zeros(0)
    neighbours = np.pad(counts, 3, "reflect")[tall[:, None] + [0, 1, 2, 4, 5, 6]]
    level = np.median(neighbours, axis=1)
    unit = np.quantile(counts[:: len(counts) // _N_EXAMINED + 1], 0.1)
    peaks = counts[tall] > 2 * level + 3 * np.sqrt(unit * level)
    return tall[peaks], counts[tall[peaks]] - level[peaks]


def _are_atoms(counts: Array, peaks: Array, excess: Array) -> Array:
    """Tell point masses from heaps, which come in numbers and do not sit at the ends."""
    heights = counts[peaks]
    beside = np.pad(counts, 1)
    towering = heights > 4 * np.maximum(beside[peaks], beside[peaks + 2])
    ordered = np.sort(excess)
    n_like = len(ordered) - ordered.searchsorted(excess / 5)
    others = np.delete(counts, peaks[n_like <= 4])
    significant = excess > np.maximum(8 * _kish(others), 1e-3 * counts.sum())
    at_end = (peaks == 0) | (peaks == len(counts) - 1)
    return towering & significant & (at_end | (n_like <= 4))


def _spread_heaps(values: Array, peaks: Array, excess: Array, unit: float) -> tuple[Array, Array]:
    """Spread each heap as a triangle that reaches to the nearest heaps of like size."""
    at = values[peaks]
    reach = np.empty((2, len(at)))
    classes = np.floor(2 * np.log2(excess))
    for size in np.unique(classes):
        own, like = classes == size, np.concatenate([[-np.inf], at[classes >= size - 3], [np.inf]])
        place = like.searchsorted(at[own])
        reach[:, own] = at[own] - like[place - 1], like[place + 1] - at[own]
    reach = np.minimum(reach, 2 * reach[::-1])
    n_points = np.ceil(excess / unit).astype(np.intp)
    heap = np.repeat(np.arange(len(at)), n_points)
    rank = (np.arange(len(heap)) - (n_points.cumsum() - n_points)[heap] + 0.5) / n_points[heap]
    left, right = np.minimum(reach, np.ptp(values) / 8)[:, heap]
    split = left / (left + right)
    offsets = np.where(
        rank < split,
        left * (np.sqrt(rank / split) - 1),
        right * (1 - np.sqrt((1 - rank) / (1 - split))),
    )
    return at[heap] + offsets, (excess / n_points)[heap]


def _spread_grid(values: Array, counts: Array, turn: Array) -> tuple[Array, Array]:
    """Interpolate the cumulative count between half-steps, and return it as sorted points."""
    gaps = np.diff(values)
    # A gap much wider than the steps on both sides of it is empty, not a step.
    pairs = np.pad(np.minimum(gaps[1:], gaps[:-1]), 2, constant_values=gaps.min())
    reach = np.minimum(gaps / 2, 1.5 * np.maximum(pairs[:-3], pairs[3:]))
    lows = (values - np.append(min(reach[0], gaps[:2].min() / 2), reach)).clip(*turn)
    highs = (values + np.append(reach, min(reach[-1], gaps[-2:].min() / 2))).clip(*turn)
    lows[1:] = np.where(reach == gaps / 2, highs[:-1], lows[1:])
    below = counts.cumsum()
    origin, step = values[len(values) // 2], np.median(gaps)
    edges, first = np.unique((np.column_stack([lows, highs]) - origin) / step, return_index=True)
    cumulative = PchipInterpolator(edges, np.column_stack([below - counts, below]).ravel()[first])
    fine = lows[:, None] + (highs - lows)[:, None] * np.linspace(
        0, 1, 1 + max(2, 2048 // len(values))
    )
    fine_below = np.maximum.accumulate(
        cumulative(np.clip((fine.ravel() - origin) / step, *edges[[0, -1]]))
    )
    # Equal points, as rows are, but never more of them than a summary keeps.
    n_points = int(np.clip(below[-1], 2 * len(values), 4 * _N_POINTS))
    ranks = (np.arange(n_points) + 0.5) * below[-1] / n_points
    return np.interp(ranks, fine_below, fine.ravel()), np.full(n_points, below[-1] / n_points)


def _merged(points: Array, weights: Array) -> tuple[Array, Array]:
    values, inverse = np.unique(points, return_inverse=True)
    return values, np.bincount(inverse, weights)


def _without_float_error(values: Array, counts: Array) -> tuple[Array, Array]:
    """Merge values, such as 0.3 and 0.1 + 0.2, that are far closer than the usual ones are."""
    below = counts[:-1].cumsum()
    low, high = values[below.searchsorted(counts.sum() * np.array([0.1, 0.9]))]
    starts = np.flatnonzero(np.append(True, np.diff(values) > 1e-11 * (high - low)))
    return values[starts], np.add.reduceat(counts, starts)


def summarise(column: Tally, bounds: Array, turn: Array, periodic: bool) -> Column:
    """Summarise a tallied column that lies within ``turn``."""
    values, counts, n_rows = column
    no_atoms = np.zeros((3, 0))
    if len(values) == 1:
        size = min(abs(values[0]) or 1.0, np.ptp(bounds))
        points = values + DEGENERATE_WIDTH * size * ndtri((np.arange(200) + 0.5) / 200)
        summary = _from_points(*_merged(fold(points, turn, periodic), np.ones(200)))
        return Column(summary, no_atoms, bounds, turn, periodic, 1)
    if n_rows - len(values) < min(4, n_rows / 10):
        return Column(_from_points(values, counts), no_atoms, bounds, turn, periodic, np.inf)

    if n_rows > 1.1 * len(values):
        values, counts = _without_float_error(values, counts)
    total = counts.sum()
    peaks, excess = _find_peaks(values, counts)
    is_atom = _are_atoms(counts, peaks, excess)
    if len(peaks) - is_atom.sum() < 4:  # Heaping shows itself at many values.
        peaks, excess, is_atom = peaks[is_atom], excess[is_atom], is_atom[is_atom]
    rest = counts.astype(float) if len(peaks) else counts
    rest[peaks] -= excess.astype(rest.dtype)
    middle = _middle(rest)
    on_grid = is_grid(values[middle], rest[middle])
    inflation = _grid_inflation(values[middle], rest[middle]) if on_grid else _kish(rest)

    atoms = no_atoms
    if is_atom.any():
        at = peaks[is_atom]
        gaps = np.pad(np.diff(values), 1, constant_values=np.inf)
        widths = np.minimum(gaps[at], gaps[at + 1]) / 4
        if not on_grid:
            widths = widths.clip(*_from_points(values, rest).frame()[1] * np.array([0.005, 0.02]))
        atoms = np.array([values[at], widths, excess[is_atom] / total])
        if not on_grid:  # An atom far from the rest must not leave a stray row behind.
            rest[at] = 1e-3

    points, weights = values, rest
    if on_grid and len(values) <= _N_POINTS:
        points, weights = _spread_grid(values, rest, turn)
    peaks, excess = peaks[~is_atom], excess[~is_atom]
    if len(peaks):
        tallest = np.sort(np.argsort(-excess, kind="stable")[:30])
        regular = on_grid or is_grid(values[peaks[tallest]], excess[tallest])
        share = excess.sum() / (excess.sum() + rest.sum())
        # Spreading restores most of what heaps at round values hide; other heaps are duplicates.
        inflation = (1 - share) * inflation + share * _kish(excess) * (0.1 if regular else 1)
        inflation = max(inflation, 1.0)
        spread, parts = _spread_heaps(values, peaks, excess, max(1.0, total / _N_POINTS))
        ends = turn if periodic else points[[0, -1]]
        points, weights = _merged(
            np.append(points, fold(spread, ends, periodic)), np.append(weights, parts)
        )
    n_levels = len(values) if on_grid or len(peaks) else np.inf
    return Column(_from_points(points, weights, inflation), atoms, bounds, turn, periodic, n_levels)
