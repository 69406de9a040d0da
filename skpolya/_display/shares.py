"""Values that hold a share of the rows: stems for point masses, and bars for levels."""

from typing import Any

import numpy as np

from skpolya._display.canvas import Pen, percent, place, sign, widen
from skpolya._display.curve import Band
from skpolya._display.views import Levels
from skpolya._types import Array

_SHARES = "skpolya-shares"  # Marks the axis of shares, which later fits on the same axes use too.
_MAX_LABELS, _LABEL_WIDTH = 8, 0.05  # The width is a share of the axis.


def draw_stems(ax: Any, pen: Pen, stems: Levels, limits: Array) -> Any:
    """Draw point masses against an axis of shares, and return the stems.

    Those beyond ``limits`` are named at the edge instead.
    """
    from matplotlib.patheffects import withStroke

    shown = (stems.values >= limits[0]) & (stems.values <= limits[1])
    for side, arrow, beyond in (
        (0, "←", stems.values < limits[0]),
        (1, "→", stems.values > limits[1]),
    ):
        if beyond.any():
            _name_at_edge(ax, pen, side, arrow, stems.values[beyond], stems.shares[beyond])
    x, shares = stems.values[shown], stems.shares[shown]
    if not len(x):
        return None
    heights, color = shares * _height_of_all(ax, pen, shares.max()), _darker(pen.color)
    lines = ax.vlines(x, 0, heights, color=color, lw=1.2, clip_on=False, zorder=3)
    ax.plot(x, heights, "o", color=color, ms=4, clip_on=False, zorder=3)
    margin = 0.025 * np.ptp(limits)  # A stem at a bound would hide under the frame.
    widen(ax, [x[0] - margin, x[-1] + margin], [0, 1.2 * heights.max()])
    labelled: list[float] = []
    room = _LABEL_WIDTH * np.ptp(limits) * (3 if pen.is_small else 1)
    for k in np.argsort(-shares)[:_MAX_LABELS]:
        if all(abs(x[k] - other) > room for other in labelled):
            labelled.append(x[k])
            is_right = x[k] > limits[1] - 2 * room
            ax.annotate(
                percent(shares[k]),
                (x[k], heights[k]),
                (-4 if is_right else 4, 1),
                textcoords="offset points",
                ha="right" if is_right else "left",
                fontsize="small",
                color=color,
                path_effects=[withStroke(linewidth=2, foreground=ax.get_facecolor())],
            )
    return lines


def _darker(color: Any) -> tuple[float, ...]:
    from matplotlib.colors import to_rgb

    return tuple(0.65 * channel for channel in to_rgb(color))


def _height_of_all(ax: Any, pen: Pen, largest: float) -> float:
    """Return the height on ``ax`` of a share of 1, and add the axis of shares if there is none."""
    for axis in ax.child_axes:
        if axis.get_gid() == _SHARES:
            return float(axis.height_of_all)
    # A small point mass gets a short stem, so that it does not look like the main feature.
    height = 0.85 * ax.get_ylim()[1] / max(largest, 0.1)
    axis = ax.secondary_yaxis("right", functions=(lambda y: y / height, lambda s: s * height))
    axis.set(gid=_SHARES, ylabel="share at a point", visible=not pen.is_small)
    axis.height_of_all = height
    _show_percents(axis.yaxis)
    return float(height)


def _name_at_edge(ax: Any, pen: Pen, side: int, arrow: str, values: Array, shares: Array) -> None:
    where = f"{values[0]:.8g}" if len(values) == 1 else f"{len(values)} values"
    text = f"{percent(shares.sum())} at {where}"
    earlier = sum(arrow in each.get_text() for each in ax.texts)
    ax.annotate(
        f"{text} {arrow}" if side else f"{arrow} {text}",
        (side, 0.6),
        (4 - 8 * side, -12 * earlier),
        xycoords="axes fraction",
        textcoords="offset points",
        ha=("left", "right")[side],
        fontsize="small",
        color=pen.color,
    )


def _show_percents(axis: Any) -> None:
    axis.set_major_formatter(_as_percent)


def _as_percent(share: float, _: int) -> str:
    return f"{100 * share:g}%"


def share_limits(levels: Levels, grid: Array, density: Array, band: Band) -> Band:
    """Return limits for the levels' shares, which are as uncertain as the density at each value."""
    ratios = np.array(band)[:, density > 0] / density[density > 0]
    lower, upper = (levels.shares * np.interp(levels.values, grid[density > 0], r) for r in ratios)
    return lower, np.minimum(upper, 1)


def draw_bars(
    ax: Any, pen: Pen, levels: Levels, band: Band | None, band_label: str | None, x: Array | None
) -> tuple[Any, Any, Any]:
    """Draw a bar for each level, with its interval and its share of the rows ``x``.

    Returns the artists of those three.
    """
    from matplotlib.patches import Rectangle
    from matplotlib.ticker import MaxNLocator

    places = place(ax.xaxis, levels)
    gaps = np.diff(np.sort(places))
    step = max(gaps.min(), gaps.sum() / 60) if len(gaps) else 1.0
    style = {key: value for key, value in pen.style.items() if hasattr(Rectangle, f"set_{key}")}
    bars = ax.bar(places, levels.shares, 0.8 * step, color=pen.color, **{"alpha": 0.6, **style})
    sign(ax, pen)
    whiskers = dots = None
    if band is not None:
        whiskers = ax.vlines(places, *band, color=_darker(pen.color), lw=1.2)
        whiskers.set_label(band_label if pen.is_alone else None)
    if x is not None and len(x):
        seen = np.isclose(x[:, None], levels.values, rtol=1e-6, atol=0).mean(axis=0)
        label = "rows" if pen.is_alone else None
        (dots,) = ax.plot(places, seen, "o", color="0.2", ms=2.5, label=label)
    bars.skpolya_parts = places, step, whiskers, dots
    _set_side_by_side(ax)
    if levels.labels is None:
        every = np.unique(np.concatenate([each.skpolya_parts[0] for each in _bars_on(ax)]))
        if len(every) <= (5 if pen.is_small else 10) and step <= gaps.min(initial=step):
            ax.set_xticks(every)
        else:
            ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=step >= 1))
    _show_percents(ax.yaxis)
    top = (levels.shares if band is None else band[1]).max()
    widen(
        ax,
        [places.min() - 0.7 * step, places.max() + 0.7 * step],
        [0, (1.08 if pen.is_small else 1.2) * top],
    )
    return bars, whiskers, dots


def _bars_on(ax: Any) -> list[Any]:
    return [each for each in ax.containers if hasattr(each, "skpolya_parts")]


def _set_side_by_side(ax: Any) -> None:
    """Divide each level's width between the fits on ``ax``."""
    fits = _bars_on(ax)
    width = 0.8 * min(bars.skpolya_parts[1] for bars in fits) / len(fits)
    for k, bars in enumerate(fits):
        places, _, whiskers, dots = bars.skpolya_parts
        centres = places + (k - (len(fits) - 1) / 2) * width
        for bar, centre in zip(bars, centres, strict=True):
            bar.set(x=centre - width / 2, width=width)
        if whiskers is not None:
            segments = np.array(whiskers.get_segments())
            segments[..., 0] = centres[:, None]
            whiskers.set_segments(segments)
        if dots is not None:
            dots.set_xdata(centres)
