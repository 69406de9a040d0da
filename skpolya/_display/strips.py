"""A categorical column against another column."""

from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.collections import PolyCollection

from skpolya._display.canvas import Pen, fits_on, place, sign, widen
from skpolya._display.contours import draw_points, key_regions
from skpolya._display.mesh import lattice
from skpolya._display.views import Levels, View
from skpolya._model import Model
from skpolya._types import Array

_SHADE = 0.25


class Strips(NamedTuple):
    """For each level of a categorical column, the highest-density regions of a numeric one.

    Attributes
    ----------
    axis : 0 if the levels lie along x, and 1 if along y.
    limits : (2,) the numeric range that is shown.
    regions : for each mass, largest first, the intervals (k, 2) of each level.
    """

    axis: int
    levels: Levels
    limits: Array
    regions: dict[float, list[Array]]

    def draw(self, ax: Any, pen: Pen, rows: Array | None) -> tuple[Any, Any]:
        """Draw the regions as boxes, and return their artists and that of the ``rows``."""
        order, earlier = [self.axis, 1 - self.axis], len(fits_on(ax))
        places = place((ax.xaxis, ax.yaxis)[self.axis], self.levels)
        extent = [places.min() - 0.5, places.max() + 0.5]
        # Several fits take turns across each level's width.
        half = 0.3 if pen.is_alone else 0.1
        places = places + (0 if pen.is_alone else (-0.11, 0.11, 0.33, -0.33)[earlier % 4])
        boxes = []
        for intervals in self.regions.values():
            corners = [
                lattice(np.array([at - half, at + half]), ends)[[0, 1, 3, 2]][:, order]
                for at, region in zip(places, intervals, strict=True)
                for ends in region
            ]
            style = {"color": pen.color, "alpha": _SHADE, "lw": 0.5, "zorder": 0.8}
            boxes.append(ax.add_collection(PolyCollection(corners, **style), autolim=False))
        sign(ax, pen)
        key_regions(ax, pen, list(self.regions), _SHADE)
        points = None
        if rows is not None:
            rows = rows[np.isin(rows[:, self.axis], self.levels.values)]
            spread = np.random.default_rng(0).uniform(-half, half, len(rows)) * 0.8
            across = places[self.levels.values.searchsorted(rows[:, self.axis])] + spread
            points = draw_points(ax, pen, np.column_stack([across, rows[:, order[1]]])[:, order])
        widen(ax, *np.array([extent, self.limits])[order])
        return boxes, points


class Tiles(NamedTuple):
    """The ``shares`` (n_x, n_y) of each pair of levels of two categorical columns."""

    x: Levels
    y: Levels
    shares: Array

    def draw(self, ax: Any, pen: Pen, rows: Array | None) -> tuple[Any, Any]:
        """Draw a square for each pair, of an area in proportion to its share. No rows are shown."""
        x, y = place(ax.xaxis, self.x), place(ax.yaxis, self.y)
        halves = 0.45 * np.sqrt(self.shares / self.shares.max()).reshape(-1, 1, 1)
        corners = lattice(x, y)[:, None] + halves * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        squares = PolyCollection(list(corners), color=pen.color, alpha=0.5, lw=0)
        ax.add_collection(squares, autolim=False)
        sign(ax, pen)
        widen(ax, [x.min() - 0.5, x.max() + 0.5], [y.min() - 0.5, y.max() + 0.5])
        return [squares], None


def trace_categories(model: Model, views: list[View], masses: Array) -> Strips | Tiles:
    """Summarise a model of two columns, one or both of which are categorical."""
    x, y = (view.levels if view.is_categorical else None for view in views)
    if x is not None and y is not None:
        logs = model.logpdf(lattice(x.values, y.values).astype(float))
        return Tiles(x, y, np.exp(logs).reshape(len(x.values), -1))
    axis, levels = int(x is None), x or y
    assert levels is not None
    given = np.full((len(levels.values), 2), np.nan)
    given[:, axis] = levels.values
    laws = model.law(1 - axis, given)
    regions = {float(mass): laws.hdi(mass) for mass in np.sort(masses)[::-1]}
    return Strips(axis, levels, views[1 - axis].limits, regions)
