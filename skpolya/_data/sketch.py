"""Tallying a long column without sorting most of it.

The rows are counted in buckets. A bucket that differs from its neighbours by no more than chance
stands for its rows, and only the others are sorted: in the tails, at edges and in spikes. Every
choice depends on the values and their counts, never on their order.
"""

import numpy as np

from skpolya._data.tally import Tally, tally
from skpolya._parallel import blocks_of
from skpolya._types import Array

_LONG = 2**19
_N_BUCKETS = 2**14
_N_SAMPLED = 2**12
_TOLERANCE = 0.08  # Of the buckets' variance; about four times what chance does to it.


def lottery(x: Array, rate: float) -> Array:
    """Return the positions that hold about a share ``rate`` of the values, drawn by their bits."""
    limit, drawn = np.uint64(min(int(rate * 2**64), 2**64 - 1)), []
    for (some,) in blocks_of(len(x)):
        bits = np.asarray(x[some], dtype=float).view(np.uint64)
        drawn.append(some.start + np.flatnonzero(bits * np.uint64(0x9E3779B97F4A7C15) <= limit))
    return np.concatenate(drawn)


def _count(x: Array, counts: Array | None, centre: float, scale: float) -> tuple[Array, Array]:
    """Return each row's bucket, by a monotone map of the whole line, and each bucket's count."""
    buckets, sizes = np.empty(len(x), np.uint16), np.zeros(_N_BUCKETS + 1)
    for (some,) in blocks_of(len(x)):
        z = np.subtract(x[some], centre, dtype=float)
        spread = np.abs(z)
        spread += scale
        z /= spread
        z += 1
        z *= _N_BUCKETS / 2
        buckets[some] = own = z.astype(np.intp)
        sizes += np.bincount(own, None if counts is None else counts[some], len(sizes))
    return buckets, sizes


def _smooth(sizes: Array) -> tuple[Array, float]:
    """Find the buckets that may stand for their rows, and the summed variance of their counts."""
    squares, pairs = np.diff(sizes) ** 2, sizes[1:] + sizes[:-1]
    is_smooth = np.pad((squares < 16 * pairs) & (np.minimum(sizes[1:], sizes[:-1]) >= 8), 1)
    is_smooth = is_smooth[1:] & is_smooth[:-1] & (sizes < sizes.sum() / 1000)
    return is_smooth, float(np.convolve(squares, [0.25, 0.25])[is_smooth].sum())


def sketch(x: Array, counts: Array | None, whole: bool) -> Tally | None:
    """Tally a long column, with the middles of smooth buckets in place of their rows.

    The result has no ties to treat. It is None if the column is short, or may have such ties.
    """
    total = len(x) if counts is None else counts.sum()
    n_rows = total if counts is None or whole else np.count_nonzero(counts)
    if n_rows < _LONG:
        return None

    def tally_at(places: Array) -> Tally:
        return tally(x[places], None if counts is None else counts[places], whole)

    sample = tally_at(lottery(x, _N_SAMPLED / n_rows))
    if len(sample.values) < _N_SAMPLED / 4:
        return None
    low, centre, high = np.quantile(sample.values, [0.25, 0.5, 0.75])
    buckets, sizes = _count(x, counts, centre, high - low)
    is_smooth, variance = _smooth(sizes)
    rest = tally_at(np.flatnonzero((~is_smooth)[buckets]))

    # Independent rows give each count a variance equal to itself. Duplicates and heaps add to it.
    excess = (variance + (rest.counts**2).sum()) / total - 1
    if excess > _TOLERANCE or (excess < -_TOLERANCE and sample.n_rows > len(sample.values)):
        return None
    if rest.n_rows > len(rest.values) and (rest.counts[rest.counts >= 5] ** 2).sum() > total / 100:
        return None
    z = (np.flatnonzero(is_smooth) + 0.5) / (_N_BUCKETS / 2) - 1
    middles = centre + (high - low) * z / (1 - np.abs(z))
    values, sizes, _ = tally(
        np.append(rest.values, middles), np.append(rest.counts, sizes[is_smooth]), True, True
    )
    return Tally(values, sizes, len(values))
