"""How far apart the values of a tallied column lie, as seen from each of them."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skpolya._data.resampling import pick
from skpolya._types import Array

TIED = 1.5  # A count above this is a tie. Weights make counts fractional.
MAX_DECIMALS = 9
_N_PROBES = 512  # Values that speak for a column. More would only cost time.
_LIKE_OCTAVES = 3  # A value is about as common as another if it has at least 2^-3 of its count.
_EMPTY = (2.5, 5)  # Gaps, over their neighbours, between which a step turns into empty space.
_FLOAT_ERROR = 2.0**-21  # A few roundings in single precision.
_TWIN_REACH = 32  # So many gaps on each side of a twin reach past its other twins.
_MAX_MERGED = 2**17  # Among more values than this, twins are too light to matter.


def ramp(x: Array | float, start: Array | float, stop: Array | float) -> Array:
    """Rise linearly from 0 at ``start`` to 1 at ``stop``."""
    return np.clip((np.asarray(x) - start) / (stop - start), 0, 1)


class Ranked(NamedTuple):
    """Sorted distinct ``values``, their ``counts``, and the running sum of those, ``ends``."""

    values: Array
    counts: Array
    ends: Array

    @classmethod
    def of(cls, values: Array, counts: Array) -> Ranked:
        return cls(values, counts, counts.cumsum())

    @property
    def total(self) -> float:
        return float(self.ends[-1])

    def distances(self, at: Array, n_rows: Array) -> Array:
        """Return how far to the left and right ``n_rows`` other rows reach: (2, len(at)).

        That is a geometric mean over nearby ranks, so that it does not jump. It is infinite on a
        side that has too few rows.
        """
        ranks = np.linspace(0.75, 1 - 1e-9, 4)[:, None] * n_rows
        before, after = self.ends[at] - self.counts[at] - ranks, self.ends[at] + ranks
        found = np.array([self.ends.searchsorted(before, "right"), self.ends.searchsorted(after)])
        found = np.array([np.minimum(found[0], at - 1), np.maximum(found[1], at + 1)])
        gaps = np.abs(self.values.take(found, mode="clip") - self.values[at])
        gaps[np.array([(before < 0) | (at == 0), found[1] >= len(self.values)])] = np.inf
        return np.exp(np.log(gaps).mean(axis=1))

    def steps(self, at: Array) -> Array:
        """Return the distances to each value's neighbours, past a few stray rows: (2, len(at))."""
        others = self.total - self.counts[at]
        few = np.maximum(self.total / 100, 1.5 * np.sqrt(others))
        n_rows = np.minimum(np.minimum(self.counts[at] / 4, few), (others + 1) / 2)
        return np.minimum(_balanced(self.distances(at, n_rows)), np.ptp(self.values[[0, -1]]))

    def like_gaps(self, at: Array) -> Array:
        """Return the distances to the next values that are about as common: (2, len(at)).

        The values above each power of two form a grid. A value takes the harmonic mean of its gaps
        in the grids a little below its own count.
        """
        octaves = np.log2(self.counts[at] / TIED)
        nearness, weights = np.zeros((2, len(at))), np.zeros(len(at))
        lowest = max(int(octaves.min()) - _LIKE_OCTAVES + 1, 0)
        grid = np.arange(len(self.values))
        for octave in range(lowest, int(np.ceil(octaves.max()))):
            grid = grid[self.counts[grid] > TIED * 2.0**octave]
            weight = np.minimum(octaves - octave, _LIKE_OCTAVES - octaves + octave)
            own = np.flatnonzero(weight > 1e-9)
            gaps = _grid_steps(self.values[grid])[:, grid.searchsorted(at[own])]
            nearness[:, own] += weight[own] / gaps
            weights[own] += weight[own]
        return np.divide(weights, nearness, out=np.full(nearness.shape, np.inf), where=nearness > 0)


def _balanced(gaps: Array) -> Array:
    """Take a gap far wider than the one on the other side for empty space, and mirror that one."""
    nearer = gaps.min(axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        ratios = np.fmax(gaps / nearer, 1)
    return nearer * np.maximum(np.minimum(ratios, 4 / ratios), 1)


def _grid_steps(values: Array) -> Array:
    """Return the gap on each side of each value: (2, n). A lone value's are infinite.

    A gap far wider than both of its neighbours is empty space, as is all beyond the ends. There a
    value mirrors its other gap.
    """
    if len(values) == 1:
        return np.full((2, 1), np.inf)
    gaps = np.pad(np.diff(values), 2, "reflect")
    inner = np.pad(gaps[2:-2], 1, "edge")
    emptiness = ramp(inner / np.maximum(gaps[:-2], gaps[2:]), *_EMPTY)
    sides, emptiness = np.array([inner[:-1], inner[1:]]), np.array([emptiness[:-1], emptiness[1:]])
    return sides * (sides.min(axis=0) / sides) ** emptiness


def probes(weights: Array) -> tuple[Array, Array]:
    """Return the positions and weights, which sum to 1, of values that speak for all."""
    if len(weights) <= _N_PROBES:
        return np.arange(len(weights)), weights / weights.sum()
    at, times = np.unique(pick(weights, _N_PROBES, 0.5), return_counts=True)
    return at, times / _N_PROBES


def middle_mean(x: Array, weights: Array) -> float:
    """Return the mean of the middle half of ``x``: as robust as a quartile, but it never jumps."""
    order = x.argsort()
    inside = np.diff(weights[order].cumsum().clip(0.25, 0.75), prepend=0.25)
    return float(2 * inside @ x[order])


def _in_decimals(values: Array) -> tuple[Array, Array]:
    """Return some ``values`` in units of each decimal place, and whether they are whole there."""
    some = values[:: len(values) // 256 + 1]
    some = some[np.abs(some) < 2**53]  # A huge code for "missing" has no digits to speak of.
    scaled = some * 10.0 ** np.arange(MAX_DECIMALS + 1)[:, None]
    # Single precision may blur the last digit, but never by a hundredth of it.
    is_whole = np.abs(scaled - scaled.round()) <= np.minimum(_FLOAT_ERROR * np.abs(scaled), 0.01)
    return scaled, is_whole & (np.abs(scaled) < 2**53)


def last_place(values: Array) -> float:
    """Return the last decimal place of most of the ``values``; 0 if they are not short decimals."""
    is_whole = _in_decimals(values)[1]
    enough = np.flatnonzero(2 * is_whole.sum(axis=1) > is_whole.shape[1])
    return float(10.0 ** -enough[0]) if len(enough) else 0.0


def decimal_unit(values: Array) -> float:
    """Return the largest short decimal number that divides all the ``values``, or 0."""
    scaled, is_whole = _in_decimals(values)
    for decimals in np.flatnonzero(is_whole.all(axis=1))[:1]:
        return float(np.gcd.reduce(scaled[decimals].round().astype(np.int64)) / 10.0**decimals)
    return 0.0


def without_float_error(values: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Merge twins, such as 0.3 and 0.1 + 0.2, that are far closer than the values round them.

    Returns the least and the greatest of each group, and its count.
    """
    if values[-1] - values[0] <= 32 * np.spacing(abs(values[0])):
        return values[:1], values[-1:], counts.sum(keepdims=True)
    if not 2 < len(values) <= _MAX_MERGED:
        return values, values, counts
    gaps, sizes = np.diff(values), np.abs(values[1:])
    is_twin = gaps < _FLOAT_ERROR * np.maximum(
        sizes, _FLOAT_ERROR * np.sort(sizes)[len(gaps) // 2 - 1]
    )
    is_twin &= (values[1:] % 1 != 0) | (values[:-1] % 1 != 0)  # Whole numbers are exact.
    if is_twin.any():
        around = sliding_window_view(np.pad(gaps, _TWIN_REACH, "reflect"), _TWIN_REACH + 1)
        at = np.flatnonzero(is_twin)
        widest = np.minimum(around[at].max(axis=1), around[at + _TWIN_REACH].max(axis=1))
        is_twin[at] = gaps[at] < 1e-3 * widest
    starts = np.flatnonzero(np.append(True, ~is_twin))
    return values[starts], values[np.append(starts[1:] - 1, -1)], np.add.reduceat(counts, starts)
