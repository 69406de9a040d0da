"""The adaptive fit of a table: margins, the forest of partitions and, for two columns, the tensor
forest."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtri

from skpolya._data.column import Column
from skpolya._data.domain import Domain
from skpolya._data.units import wrap
from skpolya._laws.table import Table
from skpolya._multivariate.coordinates import N_FOLDS, View
from skpolya._multivariate.forest import Forest
from skpolya._multivariate.joint import Joint
from skpolya._multivariate.mapped import Mapped
from skpolya._multivariate.maps import (
    LEAST_STRETCH_START,
    Folded,
    Levels,
    Map,
    NormalScores,
    Standardised,
    Steps,
)
from skpolya._multivariate.out_of_bag import OutOfBag, find_lone_levels
from skpolya._multivariate.plane import Plane
from skpolya._multivariate.points import Points
from skpolya._multivariate.tensor import Tensor, fit_tensor
from skpolya._multivariate.tree_tasks import DEEPEST
from skpolya._multivariate.weighing import Members
from skpolya._parallel import Workers
from skpolya._tree.depths import Diagnostics, Fit
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.ensemble import fit_column

_BASE_PARAMETERS = 4.0  # About how many a margin has before its trees,
_FREE_SPLITS = 0.6  # and the share of their splits that shrinkage leaves free.
_MOSTLY_FLAT = 0.9  # The rest of a column of classes is taken to depend on nothing but its class.
_LEAST_SCALE = 0.25  # Of the spread of the rows outside flat cells, if one cell holds most.
_MAX_STEPS = 32  # More values than this keep their order instead.


def _fit_margin(column: Column, settings: Settings) -> Fit:
    return fit_column(column, settings)._replace(posterior=None)


def _fit_margins(columns: dict[int, Column], settings: Settings) -> dict[int, Fit]:
    inner = replace(settings, depths=None, is_margin=True, workers=Workers(1))
    tasks = [(column, replace(inner, path=(k,))) for k, column in columns.items()]
    fits = settings.workers.map(_fit_margin, tasks, "column")
    return dict(zip(columns, fits, strict=True))


def _linear(column: Column, may_fold: bool) -> Standardised | None:
    """Return the column's linear map, unless its bounds forbid one."""
    low, centre, high = column.quantile(np.array([0.16, 0.5, 0.84]))
    scale = max(high / 2 - low / 2, column.summary.frame()[1] * _LEAST_SCALE)
    if np.isinf(column.bounds).all():
        return Standardised(centre, scale)
    if column.periodic or (may_fold and np.isfinite(column.bounds).all()):
        return Folded(centre, scale, column.bounds, column.periodic)
    return None


def _steps(column: Column, margin: Table) -> Steps | None:
    """Return the column as classes, if nearly all its rows lie in a few flat cells."""
    cells = column.cells
    if cells.shares.sum() < _MOSTLY_FLAT or not 2 <= len(cells.shares) <= _MAX_STEPS:
        return None
    edges = np.sort(cells.highs[:-1] / 2 + cells.lows[1:] / 2)
    steps = Steps(margin, edges)
    return steps if np.diff(steps.ranks).min() > 0 and not column.periodic else None


def _cut_open(points: Points) -> Points:
    """Move each periodic column into the period that its reading chose, which ends where rows are
    few."""
    if not any(column and column.periodic for column in points.columns):
        return points
    axes = zip(points.rows.T, points.columns, strict=True)
    rows = [wrap(x, *column.window) if column and column.periodic else x for x, column in axes]
    return points._replace(rows=np.column_stack(rows))


def _view(maps: list[Map | None], margins: dict[int, Fit], trial: Array) -> View:
    fits = [margins[k] for k, each in enumerate(maps) if isinstance(each, NormalScores | Steps)]
    splits = sum(float(fit.depth_weights @ (2.0**fit.depths - 1)) for fit in fits)
    penalty = _BASE_PARAMETERS * len(fits) + _FREE_SPLITS * splits
    return View.of(tuple(each for each in maps if each), trial, penalty)


def _views(
    points: Points, domain: Domain, margins: dict[int, Fit], trial: Array, has_kernel: bool
) -> list[View]:
    """Return the ways to map the columns: to normal scores, and linearly where they may be."""
    start = max(LEAST_STRETCH_START, -ndtri(1 / max(points.total, 2)))
    scores: list[Map | None] = []
    linear: list[Map | None] = []
    for k, (column, x) in enumerate(zip(points.columns, points.rows.T, strict=True)):
        if column is None:
            scores.append(Levels.count(x, points.counts, domain.n_levels[k]))
            linear.append(None)
            continue
        own = NormalScores(margins[k].density, start) if k in margins else None
        steps = own and _steps(column, own.margin)
        linear.append(steps or _linear(column, len(points.columns) <= 2))
        # Classes forget their order, which two values do not need.
        is_flag = steps and steps.n_classes == 2
        scores.append(linear[k] if column.periodic or is_flag else own)
    mixed = [first or second for first, second in zip(linear, scores, strict=True)]
    is_tiny = len(trial) < N_FOLDS
    choices = [scores] if is_tiny or mixed == scores else [mixed] if has_kernel else [scores, mixed]
    return [_view(maps, margins, trial) for maps in choices]


def _diagnostics(tensor: Tensor | None, margins: dict[int, Fit], joint: Joint) -> Diagnostics:
    """Return those of the chains in use. The median margin speaks for all, since among a thousand
    chains one is always unlucky."""
    if tensor:
        return tensor.diagnostics
    used = {
        k
        for part in joint.parts
        if isinstance(part, Mapped)
        for k, each in enumerate(part.maps)
        if isinstance(each, NormalScores | Steps)
    }
    figures = sorted((margins[k].diagnostics for k in used), key=lambda each: each.ess)
    return figures[len(figures) // 2] if figures else Diagnostics(np.inf, 1.0, None)


def _tensor_members(tensor: Tensor | None, n_rows: int, settings: Settings) -> Members:
    if tensor is None or settings.depths == (0,):
        return Members(np.zeros((0, n_rows)), np.zeros(0), np.zeros(0), np.zeros(0))
    free = np.zeros(len(tensor.depths))
    return Members(tensor.held_out, 2 * _BASE_PARAMETERS + tensor.penalties, free, free)


@dataclass(frozen=True, eq=False)
class _Blend:
    """The forest and the tensor forest, with the ``weights`` of each view and of the ``rival``."""

    forest: Forest
    tensor: Tensor | None
    weights: list[Array]
    rival: Array
    total: float
    bounds: Array

    def joint(self, fold: int | None = None) -> Joint:
        """Return the density as fitted without a ``fold``, or else to all the rows."""
        parts: list[Plane | Mapped] = [
            own.part(weights, self.forest.refit, 1 / (self.total + 2), fold)
            for own, weights in zip(self.forest.candidates, self.weights, strict=True)
            if weights.any()
        ]
        if self.tensor and self.rival.any():
            parts.append(self.tensor.plane(self.rival, held_out=fold is not None))
        shares = np.array([each.sum() for each in [*self.weights, self.rival] if each.any()])
        return Joint(shares / shares.sum(), tuple(parts), self.bounds)

    def depth_weights(self) -> Array:
        """Return the share of the density at each depth, from 0."""
        totals = np.zeros(DEEPEST + 1)
        for own, weights in zip(self.forest.candidates, self.weights, strict=True):
            totals += own.depth_weights(weights, self.forest.trial.counts)
        if self.tensor and self.rival.any():
            totals[self.tensor.depths] += self.rival
        return totals / totals.sum()


def fit_joint(
    X: Array, points: Points, domain: Domain, settings: Settings
) -> tuple[Fit, dict[int, Fit], OutOfBag]:
    """Stack the models that suit the ``points``, which came from the rows ``X``.

    Also returns the numeric columns' own fits.
    """
    numeric = {k: column for k, column in enumerate(points.columns) if column is not None}
    is_pair = len(numeric) == len(points.columns) == 2
    forest = Forest(_cut_open(points), settings, is_pair)
    trial = forest.trial
    if settings.has_kernel and not is_pair and len(trial.X) >= N_FOLDS:
        numeric = {k: column for k, column in numeric.items() if np.isfinite(column.bounds).any()}
    margins, tensor = _fit_margins(numeric, settings), None
    if is_pair and round(trial.counts[~np.isnan(trial.X).any(axis=1)].sum()):
        tables = [fit.density for fit in margins.values()]
        tensor = fit_tensor(points, points.rows[forest.checked], trial.counts, tables, settings)
    if not (tensor and settings.is_noiseless and settings.depths != (0,)):
        forest.try_views(_views(points, domain, margins, trial.X, settings.has_kernel))
    *weights, rival = forest.grow(_tensor_members(tensor, len(trial.X), settings))

    blend = _Blend(forest, tensor, weights, rival, points.total, domain.bounds)
    joint, shares = blend.joint(), blend.depth_weights()
    depths = np.union1d(np.flatnonzero(shares), settings.depths or ()).astype(int)
    posterior = tensor.posterior(settings.recipe) if tensor else None
    fit = Fit(joint, posterior, depths, shares[depths], _diagnostics(tensor, margins, joint))
    seen, scores = np.unique(np.concatenate(forest.seen)), forest.common_scores
    places, folds, common = points.places[seen], forest.folds[seen], trial.take(slice(len(scores)))
    lone = find_lone_levels(points, domain.n_levels)
    return fit, margins, OutOfBag(joint, X, places, folds, cache(blend.joint), common, scores, lone)
