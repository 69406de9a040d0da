"""Pictures of a fitted density. Matplotlib is imported only when one is drawn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skpolya._arrays import default_errstate
from skpolya._checks import check_choice, check_int, refuse
from skpolya._display import canvas, pairs
from skpolya._display.bars import arrange_bars, draw_bars, share_limits
from skpolya._display.contours import draw_contours, draw_points, read_levels
from skpolya._display.curve import draw_curve, draw_rows
from skpolya._display.scene import Options, Scene, choose_columns
from skpolya._display.stems import draw_stems
from skpolya._display.strips import Strips, Tiles
from skpolya._display.surface import Surface, grid_surface
from skpolya._display.unwrapping import unwrap
from skpolya._display.views import Levels
from skpolya._types import Array

_KINDS, _MASSES = ("density", "pairs", "depths"), (0.5, 0.8, 0.95)


class DensityDisplay:
    """A picture of a fitted density. Make one with `from_estimator`.

    Parameters
    ----------
    grid : tuple of ndarray
        The points along each of one or two numeric axes.
    density : ndarray of shape (n_0,) or (n_0, n_1)
        The density on the grid; for one column, without the point masses in ``stems``.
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
    name : str, default=None
        The fit's entry in the legend.

    Attributes
    ----------
    stems, bars : named tuple with ``values``, ``shares`` and ``labels``, or None
        One column's point masses; or its levels, if it is categorical or has few.
    panels : dict or None
        The display of each panel of a pair plot, by its (row, column).
    ax_, figure_
        The matplotlib axes and figure. For a pair plot, ``ax_`` is an array of shape (n, n) with
        None above the diagonal.
    line_, band_, data_, stems_, bars_, contours_, boxes_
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
        name: str | None = None,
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
        self.name = name
        self.stems: Levels | None = None
        self.bars: Levels | None = None
        self.panels: dict[tuple[int, int], DensityDisplay] | None = None
        self._surface: Surface | None = None
        self._strips: Strips | Tiles | None = None
        self._limits: list[Array] | None = None
        self._kind = "density"
        self._levels: Any = None
        self._pending: tuple[Any, ...] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        kind: str = "density",
        columns: int | str | list[int | str] | None = None,
        level: float | None = 0.9,
        simultaneous: bool = False,
        masses: ArrayLike = _MASSES,
        data: str | None = "auto",
        grid_resolution: int | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot a fitted estimator.

        One column is a curve, with a stem for each point mass; or bars, if it has few levels. Two
        columns are contours; or, if one is categorical, the other's regions at each level. More
        are a pair plot: each column on the diagonal, and each pair below it.

        Parameters
        ----------
        estimator : PolyaForestDensity or SplinePolyaTreeDensity
            Or a fitted ``Pipeline``, search or ``FrozenEstimator`` that ends in one. A pipeline is
            drawn in the columns that its last step sees.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show with the density.
        kind : {"density", "pairs", "depths"}, default="density"
            The picture that suits the columns; a pair plot even of two; or the weights over depths.
        columns : int, str or list of them, default=None
            The columns to show, at most 12, with the others integrated out. By default, all.
        level : float or None, default=0.9
            The level of the band, which a fit to one column has. None draws no band.
        simultaneous : bool, default=False
            Whether the band is simultaneous.
        masses : array-like, default=(0.5, 0.8, 0.95)
            The probabilities of the highest-density regions that the contours enclose.
        data : {"auto", "rug", "hist"} or None, default="auto"
            How to show one column of ``X``: ``"auto"`` is a rug up to 300 rows. None shows no rows.
        grid_resolution : int, default=None
            Points an axis: 600 for a curve, 100 for contours and 50 in a pair plot. More are added
            where the density is too sharp for them.
        name : str, default=None
            The fit's entry in the legend. Name each of several fits that share ``ax``.
        ax : matplotlib Axes, default=None
            Where to draw; by default, on a new figure. A pair plot divides the axes into panels,
            or takes an array of them, such as the ``ax_`` of another pair plot.
        **kwargs
            Passed to the call of ``plot``, ``contour`` or ``bar`` that draws the result; in a pair
            plot, to ``contour``. ``color`` is the colour of the whole fit. ``levels`` replaces
            ``masses``: the densities of the contours, or their number. Each is labelled with its
            mass.

        Returns
        -------
        display : DensityDisplay
        """
        fit, shares = unwrap(estimator, X), np.atleast_1d(masses).astype(float)
        if not (shares.size and ((shares > 0) & (shares < 1)).all()):
            raise refuse("masses", shares.tolist(), "probabilities between 0 and 1")
        if grid_resolution is not None:
            check_int("grid_resolution", grid_resolution, 2, 10**4)
        display = cls(grid=(), density=np.zeros(0), name=kwargs.pop("label", name))
        display.depths = fit.estimator.depths_
        display.depth_weights = fit.estimator.depth_weights_
        display._kind, display._levels = check_choice("kind", kind, _KINDS), kwargs.get("levels")
        options = Options(
            level, simultaneous, *read_levels(display._levels, shares), grid_resolution
        )
        display._pending = fit, columns, options
        return display.plot(ax, data=data, **kwargs)

    def _evaluate(self, as_pairs: bool) -> None:
        """Compute the density's picture, the first time that it is asked for."""
        if self._pending is None:
            if as_pairs and self.panels is None and len(self.names or []) == 2:
                raise ValueError('A pair plot of two columns needs from_estimator(kind="pairs").')
            return
        fit, columns, options = self._pending
        columns = choose_columns(fit.names, columns)
        scene = Scene(fit, columns, options)
        if len(columns) == 1:
            self._hold(scene.single(*columns))
        elif len(columns) == 2 and not as_pairs:
            self._hold(scene.pair(columns[0], columns[1]))
        else:
            self._hold(scene.describe(columns))
            self.panels = {
                place: DensityDisplay(grid=(), density=np.zeros(0))._hold(values)
                for place, values in scene.panels()
            }
        self._pending = None

    def _hold(self, values: dict[str, Any]) -> Self:
        self._surface, self._strips = values.pop("surface", None), values.pop("strips", None)
        self._limits = values.pop("limits", None)
        vars(self).update(values)
        return self

    @default_errstate
    def plot(
        self,
        ax: Any = None,
        *,
        kind: str | None = None,
        data: str | None = "auto",
        name: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the stored values again.

        The arguments are those of `from_estimator`; ``kind``, ``name`` and ``levels`` default to
        the ones given there.
        """
        kind = check_choice("kind", self._kind if kind is None else kind, _KINDS)
        if data is not None:
            check_choice("data", data, ("auto", "rug", "hist"))
        if kind != "depths":
            self._evaluate(kind == "pairs")
        name, levels = self.name if name is None else name, kwargs.pop("levels", self._levels)
        if kind != "depths" and self.panels is not None:
            axes = pairs.pair_axes(ax, len(self.names or []))
            self._start(axes, axes[0, 0].figure)
            pen = canvas.take_pen(axes[0, 0], name, kwargs)._replace(is_small=True)
            for (i, j), panel in self.panels.items():
                panel._draw(axes[i, j], pen._replace(style={}) if i == j else pen, data, levels)
            pairs.tidy(axes)
            return self
        if ax is None:
            _, ax = canvas.pyplot().subplots(layout="constrained")
        if kind == "depths":
            self._start(ax, ax.figure)
            self.bars_ = ax.bar(self.depths, self.depth_weights, **{"label": name, **kwargs})
            ax.set(xlabel="depth", ylabel="weight", xticks=self.depths)
        else:
            self._draw(ax, canvas.take_pen(ax, name, kwargs), data, levels)
        return self

    def _start(self, ax: Any, figure: Any) -> None:
        self.ax_, self.figure_ = ax, figure
        self.line_ = self.band_ = self.data_ = self.stems_ = self.bars_ = None
        self.contours_ = self.boxes_ = None

    def _draw(self, ax: Any, pen: canvas.Pen, data: str | None, levels: Any) -> None:
        self._start(ax, ax.figure)
        rows = None if data is None or self.rows is None else np.asarray(self.rows, dtype=float)
        rows = None if rows is None else rows[~np.isnan(rows).any(axis=1)]
        names = self.names or ["", ""]
        if self._strips is not None:
            self.boxes_, self.data_ = self._strips.draw(ax, pen, rows)
            ax.set_ylabel(names[1])
        elif len(self.grid) == 2:
            self._draw_contours(pen, rows, levels)
            ax.set_ylabel(names[1])
        else:
            self._draw_column(pen, None if rows is None else rows[:, 0], data or "auto")
            arrange_bars(ax, pen)
        ax.set_xlabel(names[0])
        canvas.add_legend(ax, pen)

    def _draw_column(self, pen: canvas.Pen, x: Array | None, data: str) -> None:
        ax, band = self.ax_, self.band
        ax.set_ylabel("density")
        if self.bars is not None:
            limits = (
                None if band is None else share_limits(self.bars, self.grid[0], self.density, band)
            )
            artists = draw_bars(ax, pen, self.bars, limits, self.band_label, x)
            self.bars_, self.band_, self.data_ = artists
            return
        (grid,) = self.grid
        self.line_, self.band_ = draw_curve(ax, pen, grid, self.density, band, self.band_label)
        if x is not None:
            self.data_ = draw_rows(ax, pen, x, data, grid[[0, -1]], self.stems)
        if self.stems is not None:
            self.stems_ = draw_stems(ax, pen, self.stems, grid[[0, -1]])

    def _draw_contours(self, pen: canvas.Pen, rows: Array | None, levels: Any) -> None:
        (x, y), ax = self.grid, self.ax_
        surface = self._surface or grid_surface(x, y, self.density)
        masses, densities = read_levels(levels, np.array(_MASSES))
        if densities is not None:
            contours = [(round(surface.mass(each), 2), each) for each in densities]
        elif levels is None and self.contours:
            contours = sorted(self.contours.items(), reverse=True)
        else:
            contours = [(mass, surface.level(mass)) for mass in masses[::-1]]
        canvas.widen(ax, *(self._limits or (x[[0, -1]], y[[0, -1]])))
        self.contours_ = draw_contours(ax, pen, surface, contours)
        if rows is not None:
            self.data_ = draw_points(ax, pen, rows)
