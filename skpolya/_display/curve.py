"""One numeric column: its curve, band and rows, with the point masses set apart."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skpolya._display.canvas import UNNAMED, Pen, sign, widen
from skpolya._display.views import Levels, View, in_cells, reach
from skpolya._types import Array

type Band = tuple[Array, Array]

_CROWDED = 0.02  # A step of the grid that holds more of the curve's mass gets further points,
_CROWDED_STEPS = 12  # if that is also this many times an even share.
_N_QUANTILES = 2000  # Those points are among so many quantiles.
_WIDE_CELL = 0.02  # Under a cell wider than this share of the view, the curve is not just bridged.
_RUG_ROWS = 300


def trace_curve(
    view: View, size: int, band_at: Callable[[Array], Band] | None
) -> tuple[Array, Array, Band | None]:
    """Return a grid, the density on it without the point masses, and its band."""
    law, cells, grid = view.law, view.points, view.grid(size)
    quantiles = law.ppf((np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES)
    quantiles = quantiles[~in_cells(cells, quantiles)]
    steps = grid.searchsorted(quantiles)
    crowded = np.bincount(steps)[steps] > len(quantiles) * max(_CROWDED, _CROWDED_STEPS / size)
    grid = np.union1d(grid, quantiles[crowded & (steps > 0) & (steps < size)])

    # The curve is read off between the cells, since within one it is a small difference of heights.
    points, covered = grid[~in_cells(cells, grid)], np.zeros(1)
    if cells is not None and len(cells.values):
        lows, highs = reach(cells)
        wide = cells.values[highs - lows > _WIDE_CELL * np.ptp(view.limits)]
        points = np.union1d(points, wide) if len(points) + len(wide) else cells.values
        covered = cells.shares @ cells.pdf(points)
    else:
        points = grid = grid if view.levels is None else np.union1d(grid, view.levels.values)

    def on_grid(heights: Array) -> Array:
        return np.interp(grid, points, (heights - covered).clip(0))

    if band_at is None:
        return grid, on_grid(law.pdf(points)), None
    lower, upper = band_at(points)
    return grid, on_grid(law.pdf(points)), (on_grid(lower), on_grid(upper))


def draw_curve(
    ax: Any, pen: Pen, x: Array, density: Array, band: Band | None, band_label: str | None
) -> tuple[Any, Any]:
    """Draw the curve and its band, and return their artists."""
    (line,) = ax.plot(x, density, color=pen.color, **pen.style)
    sign(ax, pen, line, UNNAMED)
    shade = None
    if band is not None:
        shade = ax.fill_between(x, *band, color=pen.color, alpha=0.25, lw=0)
        shade.set_label(band_label if pen.is_alone else None)
    # A density that is infinite at a bound must not flatten the rest.
    margin = (x[-1] - x[0]) / 200
    inner = (x >= x[0] + margin) & (x <= x[-1] - margin)
    heights = density if band is None else np.minimum(band[1], 2.5 * density.max())
    top = min(heights.max(), 2 * heights[inner].max()) if inner.any() else heights.max()
    widen(ax, x[[0, -1]], [0, (1.06 if pen.is_small else 1.18) * top or 1.0])
    return line, shade


def draw_rows(ax: Any, pen: Pen, x: Array, data: str, limits: Array, stems: Levels | None) -> Any:
    """Show the rows ``x`` as a rug or a histogram, and return the artist."""
    if data == "rug" or (data == "auto" and len(x) <= _RUG_ROWS):
        style = {"color": pen.row_color, "alpha": 0.5, "transform": ax.get_xaxis_transform()}
        return ax.plot(x, np.full(len(x), 0.015), "|", **style)[0]
    values, counts = np.unique(x, return_counts=True)
    shares = counts / max(len(x), 1)
    if stems is not None:
        _, here, there = np.intersect1d(values, stems.values, return_indices=True)
        shares[here] = (shares[here] - stems.shares[there]).clip(0)
    edges = _bin_edges(values, counts, *limits)
    heights = np.histogram(values, edges, weights=shares)[0] / np.diff(edges)
    widen(ax, y=[0, min(1.03 * heights.max(), 1.5 * ax.get_ylim()[1])])
    return ax.stairs(heights, edges, fill=True, color=pen.row_color, alpha=0.18, lw=0, zorder=0)


def _bin_edges(values: Array, counts: Array, low: float, high: float) -> Array:
    """Return histogram edges; for rounded rows, edges that fall on half-steps."""
    width = (high - low) / np.clip(2 * counts.sum() ** 0.4, 10, 100)
    if 1 < len(values) < counts.sum() / 2 and values[-1] >= low:
        step = np.median(np.diff(values))
        width = step * np.ceil(width / step)
        low = values[values >= low][0] - step / 2
    return low + width * np.arange(max(np.ceil((high - low) / width), 1) + 1)
