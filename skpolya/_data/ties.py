"""Turning tied values into the evidence that they hold about a smooth density.

Ties have four causes, which one column may mix:

- *point masses* are set aside, and keep their mass in a narrow bump;
- *heaps* (round prices, favourite answers) are spread over the distance to the next such heap;
- *rounding to a grid* fixes the cumulative count at the half-steps, which is interpolated;
- *duplicates* are not fresh evidence, so they lower the effective number of rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from skpolya._data.cells import Cells
from skpolya._data.grids import (
    FEW_VALUES,
    grid_inflation,
    is_grid,
    kish,
    spread_grid,
    without_float_error,
    without_strays,
)
from skpolya._data.heaps import find_peaks, spread_heaps
from skpolya._data.summary import Summary
from skpolya._data.tally import Tally
from skpolya._data.units import fold
from skpolya._types import Array

_CONSTANT_WIDTH = 1e-3
_NO_ATOMS = np.zeros((3, 0))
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
    is_noiseless : whether a wide kernel has spread the rows.
    """

    summary: Summary
    atoms: Array
    bounds: Array
    turn: Array
    periodic: bool
    n_levels: float
    is_noiseless: bool = False

    @property
    def cells(self) -> Cells:
        at, deviations, shares = self.atoms
        half = np.maximum(1e-3 * deviations, np.spacing(np.abs(at)))
        return Cells(at, at - half, at + half, deviations, shares, self.bounds, self.periodic)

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
    below = counts.cumsum()
    if len(values) > 16 * _N_POINTS:
        # Few knots will be kept, so first keep the ends and every so many rows of the rest.
        inner = np.unique(below.searchsorted(np.linspace(0, below[-1], 8 * _N_POINTS)))
        inner = inner[(inner >= _N_POINTS) & (inner < len(values) - _N_POINTS)]
        keep = np.concatenate([np.arange(_N_POINTS), inner, np.arange(-_N_POINTS, 0) + len(values)])
        values, counts, below = values[keep], counts[keep], below[keep]
    summary = Summary(values, (below - counts / 2) / inflation, total)
    return summary.thinned(int(np.clip(32 * np.sqrt(total), 1024, _N_POINTS)))


def _middle(counts: Array) -> slice:
    """Return a run of values round the median that is long enough to judge the column by."""
    if len(counts) <= _N_EXAMINED:
        return slice(None)
    step = len(counts) // 2**16 + 1
    below = np.add.reduceat(counts, np.arange(0, len(counts), step)).cumsum()
    median = step * below.searchsorted(below[-1] / 2)
    start = np.clip(median - _N_EXAMINED // 2, 0, len(counts) - _N_EXAMINED)
    return slice(start, start + _N_EXAMINED)


def _merged(points: Array, weights: Array) -> tuple[Array, Array]:
    values, inverse = np.unique(points, return_inverse=True)
    return values, np.bincount(inverse, weights)


def _constant(value: float, bounds: Array, turn: Array, periodic: bool) -> Summary:
    """Stand a narrow normal in for a column that holds one value."""
    size = min(max(abs(value), 1), np.ptp(bounds)) if np.isfinite(bounds).all() else abs(value) or 1
    points = value + _CONSTANT_WIDTH * size * ndtri((np.arange(200) + 0.5) / 200)
    return _from_points(*_merged(fold(points, turn, periodic), np.ones(200)))


def _atom_widths(values: Array, counts: Array, rest: Array, at: Array, on_grid: bool) -> Array:
    """Return the standard deviations of the point masses at the places ``at``."""
    gaps = np.pad(np.diff(values), 1, constant_values=np.inf)
    nearest = np.minimum(gaps[at], gaps[at + 1])
    if len(values) < FEW_VALUES:  # The rarer the other values, the less their distance says.
        return nearest * ((1 - counts.max() / counts.sum()) ** 2).clip(1e-9)
    if on_grid:
        return nearest / 4
    return (nearest / 4).clip(*_from_points(values, rest).frame()[1] * np.array([0.005, 0.02]))


def _untied(
    values: Array, counts: Array, turn: Array, periodic: bool
) -> tuple[Summary, Array, float]:
    """Return the summary, the point masses and the number of levels of a column with ties."""
    total = counts.sum()
    peaks, excess, is_atom = find_peaks(values, counts)
    rest = counts.copy()
    rest[peaks] -= excess
    middle = _middle(rest)
    on_grid = is_grid(values[middle], rest[middle])
    inflation = grid_inflation(values[middle], rest[middle]) if on_grid else kish(rest)

    atoms, at = _NO_ATOMS, peaks[is_atom]
    if len(at):
        widths = _atom_widths(values, counts, rest, at, on_grid)
        widths = np.maximum(widths, 16 * np.spacing(np.abs(values[at])))
        atoms = np.array([values[at], widths, excess[is_atom] / total])
        if not on_grid:  # An atom far from the rest must not leave a stray row behind.
            rest[at] = 1e-3

    points, weights = values, rest
    if on_grid and len(values) <= _N_POINTS and not (len(at) and len(values) < FEW_VALUES):
        points, weights = spread_grid(values, rest, turn, periodic)
    peaks, excess = peaks[~is_atom], excess[~is_atom]
    if len(peaks):
        tallest = np.sort(np.argsort(-excess, kind="stable")[:30])
        regular = on_grid or is_grid(values[peaks[tallest]], excess[tallest])
        share = excess.sum() / (excess.sum() + rest.sum())
        # Spreading restores most of what heaps at round values hide; other heaps are duplicates.
        inflation = max((1 - share) * inflation + share * kish(excess) * (0.1 if regular else 1), 1)
        spread, parts = spread_heaps(values, peaks, excess, max(1.0, total / _N_POINTS))
        spread = fold(spread, turn if periodic else points[[0, -1]], periodic)
        points, weights = _merged(np.append(points, spread), np.append(weights, parts))
    n_levels = len(values) if on_grid or len(peaks) else np.inf
    return _from_points(points, weights, inflation), atoms, n_levels


def summarise(column: Tally, bounds: Array, turn: Array, periodic: bool) -> Column:
    """Summarise a tallied column that lies within ``turn``."""
    values, counts, n_rows = column
    if n_rows > 1.1 * len(values) or len(values) < FEW_VALUES:
        values, counts = without_strays(*without_float_error(values, counts))
    if len(values) == 1:
        summary, atoms, n_levels = _constant(values[0], bounds, turn, periodic), _NO_ATOMS, 1.0
    elif n_rows - len(values) < min(4, n_rows / 10):
        summary, atoms, n_levels = _from_points(values, counts), _NO_ATOMS, np.inf
    else:
        summary, atoms, n_levels = _untied(values, counts, turn, periodic)
    return Column(summary, atoms, bounds, turn, periodic, n_levels)
