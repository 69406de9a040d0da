"""What an axis shows of one column: its range, its point masses, or its few levels."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skpolya._data.cells import Cells
from skpolya._data.units import wrap
from skpolya._estimators.density import BasePolyaDensity
from skpolya._types import Array

_N_QUANTILES = 10_000
_MAX_LEVELS = 20  # More bars than this read better as a curve, and more labels collide.
_MAX_FLAT_LEVELS = 60  # The same, for a fit that is mostly flat cells, and so has no curve.
_NEARLY_ALL = 0.99  # The share that so few levels must hold, for the column to be drawn as bars.
_SPILL = 0.005  # A lesser share, at a value that no row is known to have, gets no bar.
_MARGIN = 0.06  # Of the range that is shown: the room that is left on each side.
_EDGE_REACH = 8  # In units of its softness: how far a cell's rounded edge still shows.


class Levels(NamedTuple):
    """The recorded ``values`` or codes of a column, their ``shares``, and any ``labels``."""

    values: Array
    shares: Array
    labels: list[str] | None = None


class View(NamedTuple):
    """One column of a fit.

    Attributes
    ----------
    law : its marginal law; None on the sphere.
    bounds, limits : (2,) where it lives, and the range that is shown.
    cells : its values that have a flat cell of their own; None if it is categorical.
    levels : its levels, if it is categorical or has few.
    stems : otherwise its point masses, if it has any.
    """

    law: Any
    bounds: Array
    limits: Array
    cells: Cells | None = None
    levels: Levels | None = None
    stems: Levels | None = None

    @property
    def is_categorical(self) -> bool:
        return self.levels is not None and self.levels.labels is not None

    @property
    def points(self) -> Cells | None:
        """The cells that stand alone, unless the column is drawn as bars. Others are steps."""
        return None if self.cells is None or self.levels is not None else _alone(self.cells)

    def grid(self, size: int) -> Array:
        """Return ``size`` even points across the limits."""
        return np.linspace(self.limits[0], self.limits[1], size)

    def including(self, x: Array) -> View:
        """Widen the limits to show all but the extremes of ``x``, and of far point masses."""
        low, high = self.limits
        x = x[(x >= low) & (x <= high) | ~in_cells(self.points, x)]
        if not len(x):
            return self
        first, last = _padded(np.quantile(x, 0.001), np.quantile(x, 0.999), self.bounds)
        return self._replace(limits=np.array([min(low, first), max(high, last)]))


def _alone(cells: Cells) -> Cells:
    """Return the cells that touch no other."""
    widths = cells.highs - cells.lows
    touch = cells.lows[1:] - cells.highs[:-1] < np.minimum(widths[1:], widths[:-1]) / 2
    alone = ~(np.append(touch, False) | np.append(False, touch))[: len(widths)]
    fields = ("values", "lows", "highs", "softness", "shares")
    return replace(cells, **{name: getattr(cells, name)[alone] for name in fields})


def in_cells(cells: Cells | None, x: Array) -> Array:
    """Return whether each of ``x`` lies in a cell, or on its rounded edge."""
    if cells is None or not len(cells.values):
        return np.zeros(len(x), bool)
    lows, highs = reach(cells)
    period = np.ptp(cells.bounds) if cells.periodic else 0.0
    shifted = x + period * np.array([[-1], [0], [1]])
    opened = np.sort(lows).searchsorted(shifted, "right")
    closed = np.sort(highs).searchsorted(shifted)
    return (opened > closed).any(axis=0)


def reach(cells: Cells) -> tuple[Array, Array]:
    """Return the ends of the cells, past their rounded edges."""
    return cells.lows - _EDGE_REACH * cells.softness, cells.highs + _EDGE_REACH * cells.softness


def view_of(estimator: BasePolyaDensity, column: int, x: Array | None) -> View:
    """Look at a ``column`` of a fit. Its rows ``x``, if given, set the range."""
    model = estimator._model
    x = None if x is None else x[~np.isnan(x)]
    if x is not None and (not len(x) or np.ptp(x) == 0):
        x = None
    if model.domain.centre is not None:
        x = model.sample(4000, np.random.default_rng(0))[:, column] if x is None else x
        bounds = _longitudes(x) if column else np.array([-np.pi, np.pi]) / 2
        return View(None, bounds, _span(wrap(x, *bounds) if column else x, bounds))

    law: Any = estimator.marginal(column)
    bounds, recording = model.domain.bounds[column], model.recordings[column]
    if recording is None:
        codes = np.sort(np.argsort(-law.probabilities, kind="stable")[:_MAX_LEVELS])
        levels = Levels(codes, law.probabilities[codes], [str(each) for each in law.levels[codes]])
        return View(law, bounds, np.array([-0.5, len(codes) - 0.5]), levels=levels)

    cells, quantiles = recording.cells, law.ppf((np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES)
    # Bars show the fit, so its draws are only rounded, and not moved to match the rows' counts.
    rounding = replace(recording, levels=np.zeros(0), ranges=np.zeros((2, 0)))
    rounded, few = rounding.record(quantiles), None
    seen = recording.levels if x is None else np.union1d(recording.levels, x)
    if cells.shares.sum() > 0.5:
        few = _few_levels(rounded, seen, _MAX_FLAT_LEVELS)
    elif recording.resolution >= 0.5 and recording.unit >= 1:  # Counts, not rounded measurements.
        few = _few_levels(rounded, seen, _MAX_LEVELS)
    stems = None if few else _stems(_alone(cells), recording.record(quantiles))
    if model.domain.periodic[column]:
        return View(law, bounds, bounds, cells, few, stems)
    if few is not None:
        step = np.diff(few.values).min() if len(few.values) > 1 else 1.0
        return View(law, bounds, few.values[[0, -1]] + step * np.array([-0.7, 0.7]), cells, few)
    bulk = _smooth_part(quantiles, cells)
    low, high = _span(bulk if x is None else _smooth_part(x, cells), bounds)
    # The fit to a few rows reaches well beyond them.
    first, last = np.quantile(bulk, [0.02, 0.98]).clip(1.5 * low - high / 2, 1.5 * high - low / 2)
    low, high = min(low, first), max(high, last)
    # A point mass that lies far from the rest, as a code for "unknown" does, would crush the curve.
    near = cells.values[np.abs(cells.values - (low + high) / 2) < 2 * (high - low)]
    if len(near):
        margin = _MARGIN * (high - low)
        low, high = np.clip([min(low, near[0] - margin), max(high, near[-1] + margin)], *bounds)
    return View(law, bounds, np.array([low, high]), cells, stems=stems)


def _stems(points: Cells, recorded: Array) -> Levels | None:
    """Return the point masses, each with the share of the fit that is ``recorded`` as its value."""
    if not len(points.values):
        return None
    ordered = np.sort(recorded)
    counts = ordered.searchsorted(points.values, "right") - ordered.searchsorted(points.values)
    return Levels(points.values, np.maximum(points.shares, counts / len(recorded)))


def _smooth_part(x: Array, cells: Cells) -> Array:
    """Return ``x`` without its point masses, if that leaves it a range."""
    rest = x[~in_cells(_alone(cells), x)]
    return rest if len(rest) and np.ptp(rest) > 0 else x


def _longitudes(x: Array) -> Array:
    """Return the turn of longitude in which ``x`` is drawn: from 0, if it lies across ±π."""
    usual, pacific = np.array([-np.pi, np.pi]), np.array([0, 2 * np.pi])
    return pacific if wrap(x, *pacific).std() < wrap(x, *usual).std() / 2 else usual


def _few_levels(draws: Array, seen: Array, most: int) -> Levels | None:
    """Return the levels of rounded ``draws``, if at ``most`` so many hold nearly all of them."""
    values, counts = np.unique(draws, return_counts=True)
    shares = counts / len(draws)
    shown = np.sort(np.argsort(-shares, kind="stable")[:most])
    if shares[shown].sum() < _NEARLY_ALL:
        return None
    shown = shown[(shares[shown] >= _SPILL) | np.isin(values[shown], seen)]
    return Levels(values[shown], shares[shown])


def _span(x: Array, bounds: Array) -> Array:
    """Return an interval that shows nearly all of ``x``, but not its far outliers."""
    low, inner_low, inner_high, high = np.quantile(x, [0.0005, 0.02, 0.98, 0.9995])
    width = inner_high - inner_low or high - low
    return _padded(max(low, inner_low - width), min(high, inner_high + width), bounds)


def _padded(low: float, high: float, bounds: Array) -> Array:
    margin = _MARGIN * (high - low)
    return np.clip([low - margin, high + margin], *bounds)
