"""The grid of axes of a pair plot."""

from typing import Any

import numpy as np
lazy from matplotlib.ticker import AutoLocator

from skpolya._display.canvas import legend_entries, pyplot
from skpolya._types import Array

_PANEL_INCHES = 2.0


def pair_axes(ax: Any, size: int) -> Array:
    """Return (size, size) axes, None above the diagonal.

    ``ax`` is such an array already, or axes whose room they take, or None for a new figure.
    """
    if ax is not None and np.ndim(ax):
        axes = np.asarray(ax, dtype=object)
        if axes.shape != (size, size):
            raise ValueError(
                f"ax must be one Axes, or an array of shape ({size}, {size}); got {axes.shape}."
            )
        for unused in axes[np.triu_indices(size, 1)]:
            if unused is not None and not unused.has_data():
                unused.set_axis_off()
        return axes
    if ax is None:
        side = max(_PANEL_INCHES * size, 6) * min(1, (6 / size) ** 0.5)
        figure = pyplot().figure(figsize=(side, side), layout="constrained")
        grid = figure.add_gridspec(size, size)
    elif hasattr(ax, "skpolya_panels"):
        return pair_axes(ax.skpolya_panels, size)
    elif ax.get_subplotspec() is None:
        raise ValueError("A pair plot divides ax into panels, so ax must be a subplot.")
    else:
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(size, size)
        ax.set_axis_off()
    axes = np.full((size, size), None)
    for i, j in zip(*np.tril_indices(size), strict=True):
        same_row = axes[i, 0] if j < i else None
        axes[i, j] = figure.add_subplot(grid[i, j], sharex=axes[j, j], sharey=same_row)
    if ax is not None:
        ax.skpolya_panels = axes
    return axes


def tidy(axes: Array) -> None:
    """Label only the outer axes, and put one legend in the empty corner."""
    size = len(axes)
    for i, j in zip(*np.tril_indices(size), strict=True):
        ax = axes[i, j]
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize="small", labelbottom=i == size - 1, labelleft=j == 0 and i > 0)
        for axis in (ax.xaxis, ax.yaxis):
            if isinstance(axis.get_major_locator(), AutoLocator):
                axis.get_major_locator().set_params(nbins=4)
            elif len(axis.get_majorticklocs()) > 10:
                axis.set_tick_params(labelsize="xx-small")
        ax.xaxis.offsetText.set(visible=i == size - 1, size="small")
        ax.yaxis.offsetText.set(visible=j == 0 and i > 0, size="small")
        ax.xaxis.label.set_visible(i == size - 1)
        ax.yaxis.label.set_visible(j == 0 and i > 0)
        if i == j:
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
    axes[0, 0].figure.align_labels([*axes[-1], *axes[1:-1, 0]])
    entries: dict[str, Any] = {}
    for ax in axes[np.tril_indices(size, -1)]:
        entries |= legend_entries(ax)
    if entries:
        place = {"loc": "upper left", "bbox_to_anchor": (1.05, 1), "frameon": False}
        legend = axes[0, 0].legend(entries.values(), entries, fontsize="small", **place)
        legend.set_in_layout(False)
