"""Point masses, as stems against an axis of shares."""

from functools import partial
from typing import Any

import numpy as np
lazy from matplotlib.patheffects import withStroke

from skpolya._display.canvas import Pen, darker, percent, show_percents, widen
from skpolya._display.views import Levels
from skpolya._types import Array

_SHARES = "skpolya-shares"  # Marks the axis of shares, which later fits on the same axes use too.
_MAX_LABELS, _LABEL_WIDTH = 8, 0.05  # The width is a share of the axis.


def draw_stems(ax: Any, pen: Pen, stems: Levels, limits: Array) -> Any:
    """Draw point masses against an axis of shares, and return the stems.

    Those beyond ``limits`` are named at the edge instead.
    """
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
    heights, color = shares * _height_of_all(ax, pen, shares.max()), darker(pen.color)
    lines = ax.vlines(x, 0, heights, color=color, lw=1.2, clip_on=False, zorder=3)
    ax.plot(x, heights, "o", color=color, ms=2.5 if pen.is_small else 4, clip_on=False, zorder=3)
    margin = 0.025 * np.ptp(limits)  # A stem at a bound would hide under the frame.
    widen(ax, [x[0] - margin, x[-1] + margin], [0, 1.2 * heights.max()])
    labelled: list[float] = []
    room = _LABEL_WIDTH * np.ptp(limits) * (3 if pen.is_small else 1)
    for k in np.argsort(-shares)[:_MAX_LABELS]:
        if shares[k] >= shares.max() / 10 and all(abs(x[k] - other) > room for other in labelled):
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


def _height_of_all(ax: Any, pen: Pen, largest: float) -> float:
    """Return the height on ``ax`` of a share of 1, and add the axis of shares if there is none."""
    for axis in ax.child_axes:
        if axis.get_gid() == _SHARES:
            return float(axis.height_of_all)
    # A small point mass gets a short stem, so that it does not look like the main feature.
    height = 0.75 * ax.get_ylim()[1] / max(largest, 0.1)
    to_share, to_height = partial(np.multiply, 1 / height), partial(np.multiply, height)
    axis = ax.secondary_yaxis("right", functions=(to_share, to_height))
    axis.set(gid=_SHARES, ylabel="share at a point", visible=not pen.is_small)
    axis.height_of_all = height
    show_percents(axis.yaxis)
    return float(height)


def _name_at_edge(ax: Any, pen: Pen, side: int, arrow: str, values: Array, shares: Array) -> None:
    """Note point masses beyond the left (``side`` 0) or the right edge, under any earlier note."""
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
