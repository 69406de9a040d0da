"""Pictures of a fitted density. Matplotlib is imported only when one is drawn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skpolya._checks import check_choice, check_int, refuse
from skpolya._estimators.density import BasePolyaDensity
from skpolya._types import Array


def _span(rows: Array, bounds: Array) -> tuple[float, float]:
    """Return an interval that shows nearly all of ``rows``, but not their far outliers."""
    low, inner_low, inner_high, high = np.quantile(rows, [0.0005, 0.02, 0.98, 0.9995])
    width = inner_high - inner_low
    low, high = max(low, inner_low - width), min(high, inner_high + width)
    margin = 0.06 * (high - low)
    return max(low - margin, bounds[0]), min(high + margin, bounds[1])


class DensityDisplay:
    """A picture of a fitted density. Make one with `from_estimator`.

    Parameters
    ----------
    grid : tuple of ndarray
        The points along each of one or two axes.
    density : ndarray of shape (n_0,) or (n_0, n_1)
        The density on the grid.
    band : pair of ndarray, default=None
        The lower and upper limits of a band, for one column.
    contours : dict, default=None
        For two columns, the density on the edge of each highest-density region, by its mass.
    rows : ndarray of shape (n_samples, n_features), default=None
        Data to show.
    depths, depth_weights : ndarray of shape (n_depths,), default=None
        What ``kind="depths"`` shows.
    names : list of str, default=None
        The labels of the columns.
    band_label : str, default=None
        The band's entry in the legend.

    Attributes
    ----------
    ax_, figure_
        The matplotlib axes and figure.
    line_, band_, data_, contours_, bars_
        The artists, or None for those not drawn.
    """

    def __init__(
        self,
        *,
        grid: tuple[Array, ...],
        density: Array,
        band: tuple[Array, Array] | None = None,
        contours: dict[float, float] | None = None,
        rows: Array | None = None,
        depths: Array | None = None,
        depth_weights: Array | None = None,
        names: list[str] | None = None,
        band_label: str | None = None,
    ) -> None:
        self.grid = grid
        self.density = density
        self.band = band
        self.contours = contours
        self.rows = rows
        self.depths = depths
        self.depth_weights = depth_weights
        self.names = names
        self.band_label = band_label

    @classmethod
    def from_estimator(
        cls,
        estimator: BasePolyaDensity,
        X: ArrayLike | None = None,
        *,
        kind: str = "density",
        level: float | None = 0.9,
        simultaneous: bool = False,
        masses: ArrayLike = (0.5, 0.8, 0.95),
        data: str | None = "auto",
        grid_resolution: int | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot a fitted estimator.

        Parameters
        ----------
        estimator : PolyaForestDensity or SplinePolyaTreeDensity
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show with the density.
        kind : {"density", "depths"}, default="density"
            A curve for one column or contours for two; or the weights over depths, at any width.
        level : float or None, default=0.9
            The level of the band round a curve. None draws no band.
        simultaneous : bool, default=False
            Whether the band is simultaneous.
        masses : array-like, default=(0.5, 0.8, 0.95)
            The probabilities of the highest-density regions that the contours enclose.
        data : {"auto", "rug", "hist"} or None, default="auto"
            How to show one column of ``X``: ``"auto"`` is a rug up to 300 rows. None shows no rows.
        grid_resolution : int, default=None
            Points an axis: 600 for a curve and 250 for contours.
        ax : matplotlib Axes, default=None
            Where to draw; by default, on a new figure.
        **kwargs
            Passed to the call of ``plot``, ``contour`` or ``bar`` that draws the result.

        Returns
        -------
        display : DensityDisplay
        """
        if not isinstance(estimator, BasePolyaDensity):
            raise refuse("estimator", estimator, "a PolyaForestDensity or SplinePolyaTreeDensity")
        check_is_fitted(estimator)
        display = cls(
            grid=(),
            density=np.zeros(0),
            depths=estimator.depths_,
            depth_weights=estimator.depth_weights_,
        )
        if check_choice("kind", kind, ("density", "depths")) == "density":
            display._evaluate(estimator, X, grid_resolution)
            if len(display.grid) == 2:
                display._find_contours(estimator, np.atleast_1d(masses).astype(float))
            elif level is not None:
                display._find_band(estimator, level, simultaneous)
        return display.plot(ax, kind=kind, data=data, **kwargs)

    def _evaluate(
        self, estimator: BasePolyaDensity, X: ArrayLike | None, resolution: int | None
    ) -> None:
        model, n_columns = estimator._model, estimator.n_features_in_
        if n_columns > 2:
            raise ValueError(
                f"A density can be drawn in one or two columns, not {n_columns}. "
                'Plot marginal(column).pdf, or pass kind="depths".'
            )
        size = check_int("grid_resolution", resolution or (600, 250)[n_columns - 1], 2, 10**4)
        self.rows = (
            None
            if X is None
            else model.domain.leave(model.domain.enter(estimator._rows(X).astype(float)))
        )
        shown = (
            model.sample(4000, np.random.default_rng(0))
            if self.rows is None or np.ptp(self.rows, axis=0).min() == 0
            else self.rows
        )
        on_sphere = model.domain.centre is not None
        bounds = np.pi * np.array([[-0.5, 0.5], [-1, 1]]) if on_sphere else model.domain.bounds
        spans = [
            ends if wraps and not on_sphere else _span(x, ends)
            for x, ends, wraps in zip(shown.T, bounds, model.domain.periodic, strict=True)
        ]
        self.grid = tuple(np.linspace(low, high, size) for low, high in spans)
        points = np.stack(np.meshgrid(*self.grid, indexing="ij"), axis=-1)
        self.density = np.exp(model.logpdf(points.reshape(-1, n_columns))).reshape(
            points.shape[:-1]
        )
        default = ["latitude", "longitude"] if on_sphere else ["x0", "x1"][:n_columns]
        self.names = list(getattr(estimator, "feature_names_in_", default))

    def _find_band(self, estimator: BasePolyaDensity, level: float, simultaneous: bool) -> None:
        self.band = estimator._band(self.grid[0][:, None], level, simultaneous)
        self.band_label = f"{100 * level:g}% {'simultaneous' if simultaneous else 'pointwise'} band"

    def _find_contours(self, estimator: BasePolyaDensity, masses: Array) -> None:
        if not (masses.size and ((masses > 0) & (masses < 1)).all()):
            raise refuse("masses", masses.tolist(), "probabilities between 0 and 1")
        model = estimator._model
        heights = np.exp(model.logpdf(model.sample(20_000, np.random.default_rng(0))))
        self.contours = {mass: np.quantile(heights, 1 - mass) for mass in np.unique(masses)[::-1]}

    def plot(
        self, ax: Any = None, *, kind: str = "density", data: str | None = "auto", **kwargs: Any
    ) -> Self:
        """Draw the stored values. The arguments are those of `from_estimator`."""
        check_choice("kind", kind, ("density", "depths"))
        if data is not None:
            check_choice("data", data, ("auto", "rug", "hist"))
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError(
                    "DensityDisplay needs matplotlib: install the plot extra."
                ) from error
            _, ax = pyplot.subplots(layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        self.line_ = self.band_ = self.data_ = self.contours_ = self.bars_ = None
        rows = None if data is None else self.rows
        if kind == "depths":
            self.bars_ = ax.bar(self.depths, self.depth_weights, **kwargs)
            ax.set(xlabel="depth", ylabel="weight", xticks=self.depths)
        elif len(self.grid) == 1:
            self._plot_curve(rows, data, kwargs)
        else:
            self._plot_contours(rows, kwargs)
        return self

    def _plot_curve(self, rows: Array | None, data: str | None, style: dict[str, Any]) -> None:
        ax, (x,) = self.ax_, self.grid
        (self.line_,) = ax.plot(x, self.density, **{"label": "posterior mean", **style})
        if self.band is not None:
            colour = self.line_.get_color()
            self.band_ = ax.fill_between(
                x, *self.band, color=colour, alpha=0.25, lw=0, label=self.band_label
            )
            ax.legend()
        if rows is not None and (data == "rug" or (data == "auto" and len(rows) <= 300)):
            rug = {"color": "0.3", "alpha": 0.5, "transform": ax.get_xaxis_transform()}
            (self.data_,) = ax.plot(rows[:, 0], np.full(len(rows), 0.015), "|", **rug)
        elif rows is not None:
            edges = _bin_edges(rows[:, 0], x[0], x[-1])
            heights = np.histogram(rows, edges)[0] / len(rows) / np.diff(edges)
            self.data_ = ax.stairs(heights, edges, fill=True, color="0.87", zorder=0)
        ax.set(xlabel=(self.names or [""])[0], ylabel="density", xlim=(x[0], x[-1]), ylim=(0, None))

    def _plot_contours(self, rows: Array | None, style: dict[str, Any]) -> None:
        ax, (x, y) = self.ax_, self.grid
        if rows is not None:
            shown = rows[:: len(rows) // 20_000 + 1]
            size = float(np.clip(3000 / len(shown), 0.5, 10))
            self.data_ = ax.scatter(*shown.T, s=size, color="0.6", linewidths=0)
        labels = {height: f"{100 * mass:g}%" for mass, height in (self.contours or {}).items()}
        colours = (
            {} if {"cmap", "colors"} & set(style) else {"colors": [f"C{k}" for k in range(10)]}
        )
        self.contours_ = ax.contour(
            x,
            y,
            self.density.T,
            levels=list(labels) or None,
            **{"linewidths": 1.2, **colours, **style},
        )
        if labels:
            ax.legend(self.contours_.legend_elements()[0], labels.values(), title="mass inside")
        xlabel, ylabel = self.names or (None, None)
        ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))


def _bin_edges(x: Array, low: float, high: float) -> Array:
    """Return histogram edges; for rounded rows, edges that fall on half-steps."""
    width, levels = (high - low) / np.clip(2 * len(x) ** 0.4, 10, 100), np.unique(x)
    if 1 < len(levels) < len(x) / 2:
        step = np.median(np.diff(levels))
        width = step * np.ceil(width / step)
        low = levels[levels >= low][0] - step / 2
    return np.arange(low, high + width, width)
