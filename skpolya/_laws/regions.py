"""Highest-density regions of a batch of laws."""

import numpy as np

from skpolya._laws.outline import Outline
from skpolya._types import Array

_TILT = 1e-7  # On the log density: enough to order a flat stretch, too little to move the rest.
_N_BISECTIONS = 56


def highest_density(outline: Outline, cells: Array, level: float) -> list[Array]:
    """Return each law's smallest set of mass ``level``, as intervals (k, 2).

    ``cells`` numbers the flat cell of each node, or is −1. A cell is in or out as a whole.
    """
    heights = _tilted(outline, cells)
    cuts = _cut_heights(outline, heights, level)[outline.rows]
    above, x = heights > cuts, outline.x
    is_first, is_last = np.zeros((2, len(x)), bool)
    is_first[outline.firsts] = is_last[outline.lasts] = True

    def crossings(is_end: Array, step: int) -> tuple[Array, Array]:
        """Find the runs of nodes above the cut, and go one ``step`` on, as far as the cut."""
        nodes = np.flatnonzero(above & (is_end | ~np.roll(above, -step)))
        ends, inner = x[nodes], ~is_end[nodes]
        here, there = nodes[inner], nodes[inner] + step
        shares = (heights[here] - cuts[here]) / (heights[here] - heights[there])
        ends[inner] += shares * (x[there] - x[here])
        return nodes, ends

    (nodes, lefts), (_, rights) = crossings(is_first, -1), crossings(is_last, 1)
    return np.split(np.column_stack([lefts, rights]), nodes.searchsorted(outline.firsts[1:]))


def _tilted(outline: Outline, cells: Array) -> Array:
    """Return the log density with its ties broken in favour of the median, but not in a cell."""
    below = np.append(0.0, (outline.masses / outline.totals[outline.rows[:-1]]).cumsum())
    heights = outline.logs - _TILT * np.abs(below - outline.rows - 0.5)
    return np.where(cells < 0, heights, outline.logs)


def _cut_heights(outline: Outline, heights: Array, level: float) -> Array:
    """Bisect for the greatest height above which each law has at least ``level`` of its mass."""
    n_laws = len(outline.firsts)
    ranges = outline.x[outline.lasts] - outline.x[outline.firsts]
    low = np.log((1 - level) / 2) - np.log(ranges)  # Below this lies under 1 − level of the mass.
    high = np.maximum.reduceat(heights, outline.firsts)
    rows, masses = outline.rows[:-1], outline.masses
    tops, bottoms = np.maximum(heights[:-1], heights[1:]), np.minimum(heights[:-1], heights[1:])
    needed = level * outline.totals
    for _ in range(_N_BISECTIONS):
        # Only the segments that reach into the bracket need be looked at again.
        whole = bottoms > high[rows]
        needed -= np.bincount(rows[whole], masses[whole], n_laws)
        open_ = np.flatnonzero(~whole & (tops > low[rows]) & (masses > 0))
        rows, masses, tops, bottoms = rows[open_], masses[open_], tops[open_], bottoms[open_]
        middle, drops = (low + high) / 2, np.maximum(tops - bottoms, 1e-100)
        shares = np.expm1(-(tops - middle[rows]).clip(0, drops)) / np.expm1(-drops)
        enough = np.bincount(rows, masses * shares, n_laws) >= needed
        low, high = np.where(enough, middle, low), np.where(enough, high, middle)
    return low
