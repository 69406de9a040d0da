"""The modes of a batch of laws."""

from collections.abc import Callable

import numpy as np
lazy from scipy import signal  # Slow to load; no fit needs it.

from skpolya._data.units import wrap
from skpolya._laws.outline import Outline
from skpolya._laws.plateaus import Plateaus
from skpolya._laws.source import Source
from skpolya._laws.tracing import log_density
from skpolya._types import Array

_DECIMALS = 9  # Log densities that agree this far are level: the rest is rounding.
_ZOOM, _N_ZOOMS = np.linspace(0, 1, 4), 6  # Each zoom narrows a peak's bracket threefold.


def find_modes(
    source: Source,
    rows: Array,
    outline: Outline,
    plateaus: Plateaus,
    periodic: bool,
    min_mass: float,
) -> list[Array]:
    """Return the modes, tallest first, of each of the source's ``rows``, given their outline."""
    low, high = source.support
    outline, cells = plateaus.level(outline)
    if periodic:
        outline, origins = _cut_at_lowest(outline, high - low)
        cells = cells[origins]
    else:  # A cell that a bound has halved is twice as tall as its neighbours of the same share.
        logs = outline.logs + np.log(np.append(plateaus.kept, 1.0))[cells]
        outline = Outline(outline.rows, outline.x, logs)

    def inside(x: Array) -> Array:
        return wrap(x, low, high) if periodic else x

    firsts, lasts = _tops(outline, min_mass)
    x, heights = outline.x[firsts] / 2 + outline.x[lasts] / 2, outline.logs[firsts]
    cells, laws = cells[(firsts + lasts) // 2], outline.rows[firsts]
    if source.knots is None:
        smooth = (cells < 0) & (lasts - firsts < 2)
        x[smooth] = _climb(
            outline, firsts[smooth], lambda x, laws: log_density(source, inside(x), rows[laws])
        )
        heights[smooth] = log_density(source, inside(x[smooth]), rows[laws[smooth]], exact=True)
    x[cells >= 0] = plateaus.values[cells[cells >= 0]]
    order = np.lexsort((-heights, laws))
    return np.split(inside(x)[order], laws.searchsorted(np.arange(1, len(rows))))


def _cut_at_lowest(outline: Outline, period: float) -> tuple[Outline, Array]:
    """Unroll periodic laws from their lowest points. Also returns where each node came from."""
    counts = outline.lasts - outline.firsts + 1
    is_lowest = outline.logs == np.minimum.reduceat(outline.logs, outline.firsts)[outline.rows]
    lowest = np.flatnonzero(is_lowest)
    offsets = lowest[lowest.searchsorted(outline.firsts)] - outline.firsts
    rows = np.arange(len(counts)).repeat(counts + 1)
    steps = np.arange(len(rows)) - (outline.firsts + np.arange(len(counts)) - offsets)[rows]
    turns, places = np.divmod(steps, counts[rows])
    origins = outline.firsts[rows] + places
    return Outline(rows, outline.x[origins] + turns * period, outline.logs[origins]), origins


def _tops(outline: Outline, min_mass: float) -> tuple[Array, Array]:
    """Return the first and last node of the top of each peak; they differ where it is flat.

    A peak is cut off at the height of the pass that leads to a taller one, and counts if at least
    ``min_mass`` lies above that height. Each law's tallest peak counts.
    """
    # All the laws go in one line. A trench at each end of a law lets that end be a peak, and a wall
    # between the trenches keeps each law's peaks from seeing the next law's.
    trench, wall = -1e4, 1e4
    places = np.arange(len(outline.x)) + 3 * outline.rows + 2
    line = np.full(places[-1] + 3, trench)
    line[places[outline.firsts] - 2] = line[-1] = wall
    line[places] = outline.logs.round(_DECIMALS)
    tops, shape = signal.find_peaks(line, height=(None, wall - 1), plateau_size=1)
    line[tops] += np.linspace(0.4, 0.1, len(tops)) / 10**_DECIMALS  # Of equal peaks, one is taller.
    prominences = signal.peak_prominences(line, tops)
    _, passes, lefts, rights = signal.peak_widths(line, tops, 1.0, prominences)

    lefts, rights = places.searchsorted(lefts), places.searchsorted(rights, "right") - 1
    below = np.append(0.0, outline.masses.cumsum())
    excess = below[rights] - below[lefts] - np.exp(passes) * (outline.x[rights] - outline.x[lefts])
    kept = (excess.clip(0) >= min_mass) | (passes < trench / 2)
    firsts, lasts = (places.searchsorted(shape[k][kept]) for k in ("left_edges", "right_edges"))
    return firsts, lasts


def _climb(outline: Outline, nodes: Array, logpdf: Callable[[Array, Array], Array]) -> Array:
    """Return the place of the top of ``logpdf(x, rows)`` near each of ``nodes``."""
    rows, each = outline.rows[nodes], np.arange(len(nodes))
    # Two nodes each way, since the nearest may all but coincide with the peak's own.
    left = outline.x[np.maximum(nodes - 2, outline.firsts[rows])]
    right = outline.x[np.minimum(nodes + 2, outline.lasts[rows])]
    best, heights = outline.x[nodes], outline.logs[nodes]
    for _ in range(_N_ZOOMS):
        x = np.hstack(
            [
                best[:, None] + (left - best)[:, None] * _ZOOM[:0:-1],
                best[:, None] + (right - best)[:, None] * _ZOOM,
            ]
        )
        fresh = np.array([1, 2, 4, 5])
        logs = np.full(x.shape, -np.inf)
        logs[:, 3] = heights
        logs[:, fresh] = logpdf(x[:, fresh].ravel(), rows.repeat(4)).reshape(-1, 4)
        top = np.where(logs.max(axis=1) > heights, logs.argmax(axis=1), 3)
        left, best, right = x[each, top - 1], x[each, top], x[each, top + 1]
        heights = logs[each, top]
    return best
