"""Two numeric columns: contours round their highest-density regions."""

from numbers import Integral
from typing import Any

import numpy as np
lazy from matplotlib.contour import ContourSet
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import PathPatch, Rectangle

from skpolya._checks import check_int, refuse
from skpolya._data.units import wrap
from skpolya._display.canvas import Pen, percent, sign
from skpolya._display.surface import Surface, refine_surface
from skpolya._display.views import View
from skpolya._model import Model
from skpolya._types import Array

_MAX_LINES = 20  # The cells of a column whose edges the mesh follows; those of the largest shares.
_MAX_POINTS = 20_000
_NOTED = 0.02  # The mass beyond the picture that is worth a note, as a code for "unknown" is.
_SHADE = 0.16  # The opacity of each region. They pile up toward the peaks.


def trace_contours(
    model: Model, views: list[View], size: int, n_draws: int, masses: Array, levels: Array | None
) -> tuple[tuple[Array, ...], Array, Surface]:
    """Return a grid, the density on it, and a surface that is fine along the contours.

    The contours enclose ``masses``, unless the densities ``levels`` are given.
    """
    draws = model.sample(n_draws, np.random.default_rng(0))
    heights = model.logpdf(draws)
    if model.domain.centre is not None:
        draws[:, 1] = wrap(draws[:, 1], *views[1].bounds)
    logs = np.sort(np.quantile(heights, 1 - masses) if levels is None else np.log(levels))
    enclosed = draws[heights >= logs[0]]
    views = [view.including(x) for view, x in zip(views, enclosed.T, strict=True)]
    grid = tuple(view.grid(size) for view in views)
    x, y = (np.union1d(axis, _cell_edges(view)) for axis, view in zip(grid, views, strict=True))
    surface = refine_surface(model.logpdf, x, y, draws, heights, logs)
    on_grid = surface.logs[: len(x) * len(y)].reshape(len(x), len(y))
    return grid, np.exp(on_grid[np.ix_(x.searchsorted(grid[0]), y.searchsorted(grid[1]))]), surface


def _cell_edges(view: View) -> Array:
    """Return points on either side of each edge of the view's largest cells."""
    if view.cells is None:
        return np.zeros(0)
    largest = np.argsort(-view.cells.shares)[:_MAX_LINES]
    lows, highs = view.cells.lows[largest], view.cells.highs[largest]
    margins = np.maximum(3 * view.cells.softness[largest], 1e-3 * (highs - lows))
    edges = np.concatenate([lows - margins, lows + margins, highs - margins, highs + margins])
    return edges[(edges > view.limits[0]) & (edges < view.limits[1])]


def read_levels(levels: Any, masses: Array) -> tuple[Array, Array | None]:
    """Read matplotlib's ``levels``: densities, or a number of evenly spaced masses."""
    if levels is None:
        return masses, None
    if isinstance(levels, Integral):
        return np.linspace(0, 1, check_int("levels", levels, 1, 99) + 2)[1:-1].round(2), None
    densities = np.unique(np.asarray(levels, dtype=float))
    if not (len(densities) and np.isfinite(densities).all() and densities[-1] > 0):
        raise refuse("levels", levels, "a number of contours, or their positive densities")
    return masses, densities[densities > 0]


def draw_points(ax: Any, pen: Pen, rows: Array) -> Any:
    """Scatter ``rows`` (n, 2), or an even part of very many."""
    limit = _MAX_POINTS // (5 if pen.is_small else 1)
    shown = rows[:: len(rows) // limit + 1]
    size = float(np.clip(2500 / max(len(shown), 1), 0.6, 9)) / (2 if pen.is_small else 1)
    style = {"alpha": 0.55, "linewidths": 0, "rasterized": len(shown) > 2000}
    return ax.scatter(*shown.T, s=size, color=pen.row_color, zorder=0.9, **style)


def draw_contours(ax: Any, pen: Pen, surface: Surface, contours: list[tuple[float, float]]) -> Any:
    """Draw ``contours``, pairs of a mass and a density from the outermost in; return the lines."""
    # A contour that holds nothing cannot be drawn, and equal densities are one contour.
    found = {level: (mass, _region(surface, level)) for mass, level in contours[::-1]}
    levels = sorted(level for level, (_, path) in found.items() if len(path.vertices))
    sign(ax, pen)
    if surface.unseen > _NOTED:
        text, place = f"{percent(surface.unseen)} out of view", (0.98, 0.02 + 0.06 * len(ax.texts))
        ax.text(*place, text, transform=ax.transAxes, ha="right", fontsize="small", color=pen.color)
    if not levels:
        return None
    masses, paths = zip(*(found[level] for level in levels), strict=True)
    is_shaded = not {"cmap", "colors"} & set(pen.style)
    widths = np.linspace(0.6, 1.2, len(levels)) if len(levels) > 1 else [1.0]
    style = {"linewidths": widths, **({"colors": [pen.color]} if is_shaded else {}), **pen.style}
    segments, kinds = [[path.vertices] for path in paths], [[path.codes] for path in paths]
    lines = ContourSet(ax, levels, segments, kinds, **style)
    if is_shaded:
        shade = min(_SHADE, 0.6 / len(levels))
        for path in paths:
            ax.add_artist(PathPatch(path, color=pen.color, alpha=shade, lw=0, zorder=0.8))
        key_regions(ax, pen, masses, shade)
    else:
        for mass, handle in zip(masses[::-1], lines.legend_elements()[0][::-1], strict=True):
            ax.add_line(handle).set(data=([], []), label=_key(mass))
    return lines


def key_regions(ax: Any, pen: Pen, masses: Any, shade: float = _SHADE) -> None:
    """Add a legend entry for each of the nested regions that hold ``masses``, largest first."""
    for depth, mass in list(enumerate(masses, 1))[::-1]:
        color, alpha = pen.color if pen.is_alone else "0.2", 1 - (1 - shade) ** depth
        key = Rectangle((np.nan, np.nan), 0, 0, color=color, alpha=alpha, lw=0, label=_key(mass))
        ax.add_artist(key).set_in_layout(False)


def _region(surface: Surface, level: float) -> Any:
    """Return the closed outline of where the surface is above the density ``level``."""
    limits = [surface.cut(level), max(surface.logs.max(), surface.cut(level)) + 1]
    scratch: Any = Figure().add_subplot()
    filled = scratch.tricontourf(*surface.nodes.T, surface.triangles, surface.logs, levels=limits)
    return filled.get_paths()[0]


def _key(mass: float) -> str:
    return f"{100 * mass:.4g}% of the mass"
