"""From a fitted estimator to the values that a `DensityDisplay` holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skpolya._checks import as_list, check_int, refuse
from skpolya._data.units import wrap
from skpolya._display.contours import trace_contours
from skpolya._display.curve import Band, trace_curve
from skpolya._display.strips import trace_categories
from skpolya._display.unwrapping import Unwrapped
from skpolya._display.views import View, in_cells, view_of
from skpolya._types import Array

MAX_COLUMNS = 12  # Past 66 panels a pair plot is slow to make and too small to read.
_CURVE_POINTS = 600
# Points an axis, and draws, for contours alone and in a pair plot. The draws set their mass to
# about 0.005 and 0.007.
_FINE, _COARSE = (100, 18_000), (50, 9000)


class Options(NamedTuple):
    """The arguments of `DensityDisplay.from_estimator` that decide what is computed."""

    level: float | None
    simultaneous: bool
    masses: Array
    levels: Array | None
    resolution: int | None


def choose_columns(names: list[str], columns: Any) -> list[int]:
    """Return the positions of ``columns``; by default, all."""
    n_columns, also = len(names), "a column's name or "
    chosen = [
        names.index(each)
        if isinstance(each, str) and each in names
        else check_int("columns", each, -n_columns, n_columns - 1, also) % n_columns
        for each in (range(n_columns) if columns is None else as_list(columns))
    ]
    if not chosen or len(set(chosen)) < len(chosen):
        raise refuse("columns", columns, "one or more distinct columns")
    if len(chosen) > MAX_COLUMNS:
        raise ValueError(
            f"A pair plot shows at most {MAX_COLUMNS} columns, not {len(chosen)}. "
            "Choose some with columns=[...]."
        )
    return chosen


class Scene:
    """Some ``columns`` of a fit. Its methods return arguments of `DensityDisplay`."""

    def __init__(self, fit: Unwrapped, columns: list[int], options: Options) -> None:
        self.estimator, self.labels, self.options = fit.estimator, fit.labels, options
        self.columns, self.rows, domain = columns, None, fit.estimator._model.domain
        if domain.centre is not None and columns != [0, 1]:
            raise ValueError('A fit with metric="haversine" is drawn only whole, in both columns.')
        if fit.X is not None:
            self.rows = domain.leave(domain.enter(fit.estimator._rows(fit.X).astype(float)))
        self.views = {
            k: view_of(fit.estimator, k, None if self.rows is None else self.rows[:, k])
            for k in columns
        }
        if domain.centre is not None and self.rows is not None:
            self.rows[:, 1] = wrap(self.rows[:, 1], *self.views[1].bounds)

    def describe(self, columns: list[int]) -> dict[str, Any]:
        """Return the names and rows of ``columns``."""
        rows = None if self.rows is None else self.rows[:, columns]
        return {"rows": rows, "names": [self.labels[k] for k in columns]}

    def panels(self) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
        """Yield the place and the values of each panel of a pair plot."""
        for i, y in enumerate(self.columns):
            yield (i, i), self.single(y)
            for j, x in enumerate(self.columns[:i]):
                yield (i, j), self.pair(x, y, _COARSE)

    def single(self, column: int) -> dict[str, Any]:
        """Return the curve and stems of one column, or its bars."""
        view, (level, simultaneous, *_) = self.views[column], self.options
        values = self.describe([column]) | {"bars": view.levels}
        if view.is_categorical:
            return values | {"grid": (), "density": np.zeros(0)}

        def band_at(x: Array) -> Band:
            assert level is not None
            return self.estimator._band(x[:, None], level, simultaneous)

        has_draws = (
            self.estimator.n_features_in_ == 1 and self.estimator._model.posterior is not None
        )
        has_band = level is not None and has_draws
        size = self.options.resolution or _CURVE_POINTS
        grid, density, band = trace_curve(view, size, band_at if has_band else None)
        values |= {"grid": (grid,), "density": density, "band": band, "stems": view.stems}
        if level is not None and has_band:
            kind = "simultaneous" if simultaneous else "pointwise"
            values["band_label"] = f"{100 * level:g}% {kind} band"
        return values

    def pair(self, x: int, y: int, effort: tuple[int, int] = _FINE) -> dict[str, Any]:
        """Return the contours of two columns, or their strips if one is categorical."""
        model = self.estimator._model.select([x, y])
        views, values = [self.views[x], self.views[y]], self.describe([x, y])
        _, _, masses, levels, resolution = self.options
        if any(view.is_categorical for view in views):
            strips = trace_categories(model, views, masses)
            return values | {"grid": (), "density": np.zeros(0), "strips": strips}
        size, n_draws = resolution or effort[0], effort[1]
        grid, density, surface = trace_contours(model, views, size, n_draws, masses, levels)
        contours = {float(mass): surface.level(mass) for mass in np.unique(masses)[::-1]}
        values |= {"grid": grid, "density": density, "contours": contours, "surface": surface}
        return values | {
            "limits": [_clear_of_frame(*each) for each in zip(views, grid, strict=True)]
        }


def _clear_of_frame(view: View, axis: Array) -> Array:
    """Return the ends of ``axis``, moved out a little where a point mass lies on one."""
    ends = axis[[0, -1]]
    return ends + 0.025 * np.ptp(ends) * np.array([-1, 1]) * in_cells(view.points, ends)
