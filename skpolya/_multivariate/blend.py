"""The adaptive fit of several columns: margins, mixtures and, for two, the tensor forest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skpolya._data.column import Column
from skpolya._multivariate.dependence import View, climb
from skpolya._multivariate.joint import Joint
from skpolya._multivariate.mapped import Mapped, NormalScores, Standardised, knees_of, log_density
from skpolya._multivariate.plane import Plane
from skpolya._multivariate.points import Points
from skpolya._multivariate.student import StudentMixture
from skpolya._multivariate.tensor import fit_tensor
from skpolya._parallel import Workers
from skpolya._tree.depths import Diagnostics, Fit
from skpolya._tree.settings import Settings
from skpolya._tree.stacking import stack
from skpolya._types import Array
from skpolya._univariate.ensemble import fit_column

_MARGIN_CHARGE = 4.0  # Nats for each margin, which has seen the rows that are held out.
_LEAST_WEIGHT = 0.02
_FEWEST_ROWS = 4  # With fewer, nothing can be held out.


class _Group(NamedTuple):
    """Members that make one part of the density.

    Attributes
    ----------
    held_out : (n_members, n) log densities of rows that each did not see.
    charges : (n_members,)
    build : from the members' weights to the part.
    """

    held_out: Array
    charges: Array
    build: Callable[[Array], Plane | Mapped]


def _fit_margin(column: Column, settings: Settings) -> Fit:
    return fit_column(column, settings)._replace(posterior=None)


def _fit_margins(columns: dict[int, Column], settings: Settings) -> dict[int, Fit]:
    inner = replace(settings, is_margin=True, workers=Workers(1))
    tasks = [(column, replace(inner, path=(k,))) for k, column in columns.items()]
    fits = settings.workers.map(_fit_margin, tasks, "column")
    return dict(zip(columns, fits, strict=True))


def _standardised(column: Column) -> Standardised:
    low, centre, high = column.quantile(np.array([0.16, 0.5, 0.84]))
    return Standardised(centre, max(high / 2 - low / 2, column.summary.frame()[1] / 4))


def _independence(scores: View) -> _Group:
    """Return the product of the margins, which wins where the rows show no dependence."""
    n_columns = len(scores.maps)
    normal = StudentMixture(np.ones(1), np.zeros((1, n_columns)), np.eye(n_columns)[None], 1e6)
    logs = log_density(knees_of(scores.maps), normal, scores.z) + scores.log_jacobian
    charges = np.array([_MARGIN_CHARGE * n_columns - 1])
    return _Group(logs[None], charges, lambda _: Mapped(scores.maps, (normal,)))


def _mixtures(
    columns: list[Column],
    scores: dict[int, NormalScores],
    rows: Array,
    counts: Array,
    settings: Settings,
) -> list[_Group]:
    """Fit mixtures to the normal ``scores``, and to standardised columns wherever bounds allow."""
    is_open = [np.isinf(column.bounds).all() for column in columns]
    views, groups = [], []
    if len(scores) == len(columns):
        view = View.of(tuple(scores.values()), rows)
        groups.append(_independence(view))
        if not (settings.has_kernel and any(is_open)):
            views.append(view)
    if len(rows) < _FEWEST_ROWS:
        return groups
    if any(is_open):
        maps = (_standardised(c) if is_open[k] else scores[k] for k, c in enumerate(columns))
        views.append(View.of(tuple(maps), rows))
    for ladder in climb(views, counts, settings):
        n_margins = sum(isinstance(each, NormalScores) for each in ladder.view.maps)
        charges = _MARGIN_CHARGE * n_margins + np.arange(len(ladder.held_out))
        build = partial(ladder.combine, settings.workers)
        groups.append(_Group(np.array(ladder.held_out), charges, build))
    return groups


def _summarise_margins(fits: list[Fit]) -> Fit:
    """Average the margins' depth weights. The median one's diagnostics speak for all, since among
    a thousand chains one is always unlucky."""
    if not fits:
        return Fit(None, None, np.zeros(1, int), np.ones(1), Diagnostics(np.inf, 1.0, None))
    depths, which = np.unique(np.concatenate([fit.depths for fit in fits]), return_inverse=True)
    weights = np.bincount(which, np.concatenate([fit.depth_weights for fit in fits])) / len(fits)
    typical = sorted(fits, key=lambda fit: fit.diagnostics.ess)[len(fits) // 2]
    return Fit(None, None, depths, weights, typical.diagnostics)


def fit_joint(points: Points, settings: Settings) -> Fit:
    """Stack the models that suit these columns; with ``settings.has_kernel``, the cheaper ones."""
    columns, n_rows = points.columns, points.total
    is_pair = len(columns) == 2
    all_margins = is_pair or len(points.rows) < _FEWEST_ROWS or not settings.has_kernel
    needed = {k: c for k, c in enumerate(columns) if all_margins or np.isfinite(c.bounds).any()}
    margins = _fit_margins(needed, replace(settings, depths=None) if is_pair else settings)
    rows, counts = points.rows[points.watched], points.watched_counts

    groups = []
    if is_pair:
        tensor = fit_tensor(points, [fit.density for fit in margins.values()], settings)
        charges = 2 * _MARGIN_CHARGE + tensor.charges
        groups.append(_Group(tensor.held_out, charges, tensor.plane))
    if not (is_pair and (settings.is_noiseless or any(tensor.periodic))):
        knee = max(2.5, -ndtri(1 / max(n_rows, 2)))
        scores = {k: NormalScores(fit.density, knee) for k, fit in margins.items()}
        groups += _mixtures(columns, scores, rows, counts, settings)

    charges = np.concatenate([group.charges for group in groups]) * points.watched_share
    weights = stack(np.concatenate([group.held_out for group in groups]), counts, charges)
    starts = np.cumsum([len(group.charges) for group in groups])[:-1]
    kept = np.split(np.where(weights >= _LEAST_WEIGHT, weights, 0), starts)
    shares = np.array([each.sum() for each in kept if each.any()])
    parts = tuple(group.build(each) for group, each in zip(groups, kept, strict=True) if each.any())
    density = Joint(shares / shares.sum(), parts, np.array([column.bounds for column in columns]))
    if not is_pair:
        return _summarise_margins(list(margins.values()))._replace(density=density)
    posterior = tensor.posterior(settings.recipe)
    return Fit(density, posterior, tensor.depths, tensor.weights, tensor.diagnostics)
