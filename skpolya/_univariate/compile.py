"""Compiling a one-column ensemble, with its point masses, into a table in the user's units."""

from collections.abc import Callable

import numpy as np

from skpolya._base_measures.measure import Base
from skpolya._data.column import Column
from skpolya._data.units import Frame, wrap
from skpolya._laws.refinement import TOLERANCE, tabulate
from skpolya._laws.table import Table
from skpolya._types import Array

# On an open side, the table's own power tail takes over this far from the centre. Further out, a
# heavy-tailed base would set the variance by extrapolation alone.
_REACH_IN_SCALES, _REACH_IN_RANGES = 4.0, 1.25
_HIDDEN_REACH = 1e5  # Censored rows may lie anywhere in a base's tail, so the table must hold it.
# Knots round each component, in its scales. The outermost keep a needle's tail out of a vast cell.
_LANDMARKS = np.array([-30.0, -4, -1, 1, 4, 30])
_NOISE_SHARE = 0.03  # The table's error in the log density is at most this over √n.


def _first_knots(
    column: Column, frame: Frame, bases: list[Base], depth: int, hidden: float
) -> Array:
    """Return knots on the rows, on every component, and out into open tails."""
    centre, scale = column.summary.frame()
    # The table runs to the bounds, or some way past the rows, but never over 1e50 scales.
    ends = column.summary.knots[[0, -1]]
    reach = np.where(
        np.isinf(column.bounds),
        (_REACH_IN_SCALES * scale + _REACH_IN_RANGES * np.abs(ends - centre))
        * (1 + _HIDDEN_REACH * hidden**2),
        np.abs(column.bounds - centre),
    )
    reach = np.minimum(reach, 1e50 * min(scale, 1e253))
    low, high = centre - reach[0], centre + reach[1]
    near = np.abs(column.bounds - centre) <= reach
    knots = [
        column.summary.thinned(max(160, 2 << depth)).knots.clip(low, high),
        column.bounds[near],
    ]
    for at, step in [(centre, scale), *frame.poles.T]:
        left, right = np.arcsinh(reach / step)
        knots.append(at + step * np.sinh(np.linspace(-left, right, 64)))
    if not frame.poles.size:
        landmarks = np.concatenate([base.landmarks(_LANDMARKS) for base in bases])
        with np.errstate(over="ignore"):
            knots.append((frame.centre + frame.scale * landmarks).clip(low, high))
    x = np.concatenate([*knots, column.cells.knots()])
    if column.periodic:
        return np.append(wrap(x, *column.bounds), column.bounds)
    return x.clip(*column.bounds)


def compile_column(
    column: Column,
    frame: Frame,
    smooth_pdf: Callable[[Array], Array],
    bases: list[Base],
    depth: int,
    hidden: float,
) -> Table:
    """Tabulate ``smooth_pdf``, a density in ``frame`` of trees to ``depth`` on ``bases``.

    ``hidden`` is the share of its shape that censoring hides.
    """
    shares = column.cells.shares

    def pdf(x: Array) -> Array:
        z, slope = frame.standardise(x)
        smooth = (1 - shares.sum()) * slope * smooth_pdf(z)
        return smooth + shares @ column.cells.pdf(x)

    knots = _first_knots(column, frame, bases, depth, hidden)
    distances = np.abs([knots.min(), knots.max()] - column.summary.quantile([0.5]))
    left, right = distances * (column.bounds != [knots.min(), knots.max()])
    tolerance = max(_NOISE_SHARE / np.sqrt(max(column.summary.total, 100)), TOLERANCE)
    return tabulate(pdf, knots, (left, right), tolerance)
