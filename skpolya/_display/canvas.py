"""Sharing matplotlib axes between several fits: limits, colours and the legend."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.colors import to_rgb

from skpolya._display.views import Levels
from skpolya._types import Array

_FIT = "skpolya-fit"  # Marks the one artist that stands for each fit on its axes.
UNNAMED = "posterior mean"
_LETTER_PIXELS = 10.7  # Labels that leave less of an axis for each letter are slanted,
_MAX_SLANTED = 6  # or upright if there are more than this.


class Pen(NamedTuple):
    """How one fit is drawn.

    Attributes
    ----------
    name : its entry in the legend, if it has one.
    color : its colour.
    style : further arguments for matplotlib.
    is_alone : whether it is the first on its axes, and unnamed.
    is_small : whether the axes are a panel of a pair plot, with no room for a legend.
    """

    name: str | None
    color: Any
    style: dict[str, Any]
    is_alone: bool
    is_small: bool = False

    @property
    def row_color(self) -> Any:
        """The colour of the rows: grey, unless they must be told from another fit's."""
        return "0.35" if self.is_alone else self.color


def pyplot() -> Any:
    """Import matplotlib's pyplot, or say how to get it."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("DensityDisplay needs matplotlib: install the plot extra.") from error
    return pyplot


def take_pen(ax: Any, name: str | None, style: dict[str, Any]) -> Pen:
    """Give a new fit on ``ax`` its name and the next colour, unless ``style`` sets them."""
    style = dict(style)
    name, color = style.pop("label", name), style.pop("color", style.pop("c", None))
    if color is None:
        (line,) = ax.plot([], [])
        color = line.get_color()
        line.remove()
    return Pen(name, color, style, name is None and not fits_on(ax))


def fits_on(ax: Any) -> list[Any]:
    """Return the artists that stand for the fits on ``ax``."""
    return [artist for artist in ax.get_children() if artist.get_gid() == _FIT]


def sign(ax: Any, pen: Pen, artist: Any = None, label: str = "_") -> None:
    """Let ``artist``, or an empty line, stand for a fit. Unnamed fits are numbered if several."""
    if artist is None:
        (artist,) = ax.plot([], [], color=pen.color)
    artist.set(gid=_FIT, label=label if pen.name is None else str(pen.name))
    fits = fits_on(ax)
    for number, each in enumerate(fits if len(fits) > 1 else [], 1):
        if each.get_label() in ("_", UNNAMED):
            each.set_label(f"fit {number}")


def legend_entries(ax: Any) -> dict[str, Any]:
    """Return a handle for each distinct label on ``ax``; the fits come first."""
    fits, pairs = fits_on(ax), zip(*ax.get_legend_handles_labels(), strict=True)
    entries: dict[str, Any] = {}
    for handle, label in sorted(pairs, key=lambda pair: pair[0] not in fits):
        entries.setdefault(label, handle)
    return entries


def add_legend(ax: Any, pen: Pen) -> None:
    """Draw the legend anew, unless it would only say that a lone curve is the estimate."""
    entries = legend_entries(ax)
    if not pen.is_small and set(entries) - {UNNAMED}:
        style = {"framealpha": 0.8, "edgecolor": "none", "fontsize": "small"}
        ax.legend(entries.values(), entries, **style)


def widen(ax: Any, x: ArrayLike | None = None, y: ArrayLike | None = None) -> None:
    """Show the ranges ``x`` and ``y``, and whatever range was set before."""
    for name, limits in (("x", x), ("y", y)):
        if limits is not None:
            before = getattr(ax, f"get_{name}lim")()
            is_set = not getattr(ax, f"get_autoscale{name}_on")()
            ends = np.append(limits, before if is_set else [])
            step = -1 if before[0] > before[1] else 1
            getattr(ax, f"set_{name}lim")((ends.min(), ends.max())[::step])


def place(axis: Any, levels: Levels) -> Array:
    """Return where ``levels`` lie on an axis. Labels that are there already keep their places."""
    if levels.labels is None:
        return levels.values
    labels = [_keep_dollars(label) for label in levels.labels]
    axis.update_units(labels)
    if axis.axis_name == "x" and _LETTER_PIXELS * sum(map(len, labels)) > axis.axes.bbox.width:
        axis.set_tick_params(labelrotation=90 if len(labels) > _MAX_SLANTED else 30)
    return np.asarray(axis.convert_units(labels), dtype=float)


def _keep_dollars(label: str) -> str:
    """Escape a label such as "$10-$20" or "$$", which matplotlib would read as a formula."""
    is_money = re.search(r"\$\s?\d[^$]*$|^\$+$", label)
    return re.sub(r"(?<!\\)\$", r"\\$", label) if is_money and label.count("$") > 1 else label


def percent(share: float) -> str:
    """Write a share with two digits, or more where it would round to all."""
    return f"{100 * share:.{2 if share < 0.995 else 4}g}%"


def darker(color: Any) -> tuple[float, ...]:
    """Return a shade of ``color`` that stands out against it."""
    return tuple(0.65 * channel for channel in to_rgb(color))


def show_percents(axis: Any) -> None:
    """Write the ticks of an axis of shares as percentages."""
    axis.set_major_formatter(_as_percent)


def _as_percent(share: float, _: int) -> str:
    return f"{100 * share:g}%"
