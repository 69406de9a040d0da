"""A categorical column, or one with few levels: a bar for the share of each level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.patches import Rectangle
lazy from matplotlib.ticker import MaxNLocator, ScalarFormatter

from skpolya._display.canvas import Pen, darker, fits_on, place, show_percents, sign, widen
from skpolya._display.curve import Band
from skpolya._display.views import Levels
from skpolya._types import Array

_COMMON = 0.1  # Levels with this part of the largest share set the bars' width. Strays do not.
_MAX_STEPS = 100  # Across the levels' range. Closer levels overlap, so that bars stay visible.


@dataclass
class _Parts:
    """One fit's bars, kept on their container so that later fits can move and rescale them."""

    places: Array
    step: float
    shares: Array
    band: Band | None
    seen: Array | None
    whiskers: Any = None
    dots: Any = None


def share_limits(levels: Levels, grid: Array, density: Array, band: Band) -> Band:
    """Return limits for the levels' shares, which are as uncertain as the density at each value."""
    ratios = np.array(band)[:, density > 0] / density[density > 0]
    lower, upper = (levels.shares * np.interp(levels.values, grid[density > 0], r) for r in ratios)
    return lower, np.minimum(upper, 1)


def draw_bars(
    ax: Any, pen: Pen, levels: Levels, band: Band | None, band_label: str | None, x: Array | None
) -> tuple[Any, Any, Any]:
    """Draw a bar for each level, with its interval and its share of the rows ``x``.

    Returns the artists of those three. `arrange_bars` puts them in their final places.
    """
    places = place(ax.xaxis, levels)
    step = 1.0 if levels.labels else _step(places, levels.shares)
    seen = None
    if x is not None and len(x):
        values, counts = np.unique(x, return_counts=True)
        seen = counts @ np.isclose(values[:, None], levels.values, 0, 1e-4 * step) / len(x)
    # The caller cannot know that a column will be bars, and may have styled a line.
    style = {key: value for key, value in pen.style.items() if hasattr(Rectangle, f"set_{key}")}
    bars = ax.bar(places, levels.shares, color=pen.color, **{"alpha": 0.6, **style})
    bars.skpolya_parts = parts = _Parts(places, step, levels.shares, band, seen)
    sign(ax, pen)
    if band is not None:
        parts.whiskers = ax.vlines(places, *band, color=darker(pen.color), lw=1.2)
        parts.whiskers.set_label(band_label if pen.is_alone else None)
    if seen is not None:
        look = {"color": "0.2", "ms": 1.5 if pen.is_small else 2.5}
        (parts.dots,) = ax.plot(places, seen, "o", label="rows" if pen.is_alone else None, **look)
    widen(ax, [places.min() - 0.7 * step, places.max() + 0.7 * step])
    return bars, parts.whiskers, parts.dots


def _step(places: Array, shares: Array) -> float:
    """Return the room that each level has along the axis."""
    common = places[shares >= _COMMON * shares.max()]
    gaps = np.diff(common if len(common) > 1 else places)
    if not len(gaps):
        return max(abs(places[0]) / 1e6, 1.0)
    return max(gaps.min(), np.ptp(places) / _MAX_STEPS)


def arrange_bars(ax: Any, pen: Pen) -> None:
    """Divide each level's width between the fits with bars on ``ax``, if any, and scale the axes.

    Beside another fit's curve, a bar shows its share over its step, which is a density.
    """
    fits = [each for each in ax.containers if hasattr(each, "skpolya_parts")]
    if not fits:
        return
    tops = [line.get_ydata().max() for line in fits_on(ax) if len(line.get_ydata())]
    has_curves, step = bool(tops), min(bars.skpolya_parts.step for bars in fits)
    width = 0.8 * step / len(fits)
    for k, bars in enumerate(fits):
        parts = bars.skpolya_parts
        centres = parts.places + (k - (len(fits) - 1) / 2) * width
        unit = parts.step if has_curves else 1.0
        for bar, centre, share in zip(bars, centres, parts.shares, strict=True):
            bar.set(x=centre - width / 2, width=width, height=share / unit)
        if parts.band is not None:
            ends = [np.column_stack([centres, limit / unit]) for limit in parts.band]
            parts.whiskers.set_segments(np.stack(ends, axis=1))
        if parts.seen is not None:
            parts.dots.set_data(centres, parts.seen / unit)
        tops.append((parts.shares if parts.band is None else parts.band[1]).max() / unit)
    ax.set_ylim(0, (1.08 if pen.is_small else 1.2) * max(tops))
    ax.set_ylabel("density" if has_curves else "share")
    if has_curves:
        ax.yaxis.set_major_formatter(ScalarFormatter())
    else:
        show_percents(ax.yaxis)
    if ax.xaxis.get_units() is None:
        places = np.unique(np.concatenate([bars.skpolya_parts.places for bars in fits]))
        _set_ticks(ax, places, step, 0 if has_curves else 5 if pen.is_small else 10)


def _set_ticks(ax: Any, places: Array, step: float, most: int) -> None:
    """Put a tick at each level, if there are at ``most`` so many, or else at round numbers."""
    if len(places) <= most and (np.diff(places) > 0.99 * step).all():
        ax.set_xticks(places)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=step >= 1))
