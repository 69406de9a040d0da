"""Placing the rows of a tied value within its interval."""

import numpy as np

from skpolya._arrays import GOLDEN, in_groups, make_locator
from skpolya._data.intervals import Intervals
from skpolya._data.spacing import TIED
from skpolya._data.tally import tally
from skpolya._types import Array

_N_POINTS = 2**14  # Points that stand for all the tied rows, as far as their number allows.


def _points(counts: Array, total: float) -> tuple[Array, Array, Array]:
    """Put even points in each span. Returns each one's span, its place in ±½, and its count."""
    least = np.clip(16 * _N_POINTS // len(counts), 1, 4)
    sizes = np.maximum(np.ceil(counts * min(1, _N_POINTS / total)), least).astype(np.intp)
    span, rank = in_groups(sizes)
    # The spans of single rows overlap, and their points must not line up.
    phase = np.where(counts > TIED, 0.5, np.arange(len(counts)) * GOLDEN % 1)[span]
    return span, (rank + phase) / sizes[span] - 0.5, (counts / sizes)[span]


def shapes(values: Array, counts: Array, at: Array, spans: Array) -> tuple[Array, Array]:
    """Return the slope and curvature of the log density across each span, in its own widths.

    They come from the rows in windows of the same width on either side. Beside an edge or a
    peak, the slope gives way, so that no new peak is made.
    """
    if not len(at):
        return np.zeros(0), np.zeros(0)
    edges = spans[0] + (spans[1] - spans[0]) * np.arange(-1, 3)[:, None]
    below = np.append(0, counts.cumsum())[values.searchsorted(edges)]
    windows = np.diff(below, axis=0) + 0.5
    rises = np.diff(np.log(windows), axis=0)
    gentler = 2 * np.abs(rises).min(axis=0) * (rises[0] * rises[1] > 0)
    slopes = rises.mean(axis=0).clip(-gentler, gentler)
    # A bend counts only where both windows hold many rows, and so is neither noise nor an edge.
    fewest = windows.min(axis=0)
    trust = fewest / (fewest + 100) * np.minimum(8 * fewest / windows[1], 1)
    return slopes.clip(-3, 3), trust * (rises[1] - rises[0]).clip(-1, 1)


def spread(values: Array, counts: Array, intervals: Intervals) -> tuple[Array, Array, Array]:
    """Return sorted points and counts for the rows outside flat cells, and each span's slope."""
    at, spans = intervals.at, intervals.spans
    if not len(at):
        return values, counts, np.zeros(0)
    rest = np.array(counts)
    rest[at] -= intervals.kept
    slopes, bends = shapes(values, rest, at, spans)
    span, place, parts = _points(rest[at], rest.sum())
    heights = np.exp(place * (slopes[span] + bends[span] * place / 2))
    parts *= heights * (np.bincount(span) / np.bincount(span, heights))[span]
    points = spans[0, span] + (place + 0.5) * (spans[1] - spans[0])[span]
    points, parts = np.append(np.delete(values, at), points), np.append(np.delete(rest, at), parts)
    points, parts, _ = tally(points, parts, False, in_runs=True)
    return points, parts, slopes


def scatter(x: Array, intervals: Intervals, slopes: Array, rng: np.random.Generator) -> Array:
    """Move each of ``x`` that stands for an interval to a random point of it, in place."""
    which = make_locator(intervals.values, len(x))(x) - 1
    # A twin by float error lies just above the value that it was merged into.
    rows = np.flatnonzero((which >= 0) & (x <= intervals.tops[which]))
    which, (kind, place) = which[rows], rng.random((2, len(rows)))
    in_cell = kind < (intervals.kept / intervals.counts)[which]
    which += len(slopes) * in_cell
    low, high = np.hstack([intervals.spans, intervals.cells])
    tilt = np.append(np.where(np.abs(slopes) < 1e-6, 1e-6, slopes), np.full(len(slopes), 1e-6))
    place = np.log1p(place * np.expm1(tilt)[which])
    x[rows] = low[which] + place * ((high - low) / tilt)[which]
    return x
