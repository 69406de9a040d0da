"""The adaptive fit of several columns: margins, mixtures and, for two, the tensor forest."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skpolya._densities.joint import Joint
from skpolya._densities.mapped import Map, Mapped, NormalScores, Standardised
from skpolya._densities.plane import Plane
from skpolya._densities.student import StudentMixture
from skpolya._fitting.column import fit_column
from skpolya._fitting.dependence import combine, fit_views
from skpolya._fitting.forests import Diagnostics, Fit, check_chains
from skpolya._fitting.prepare_rows import Points
from skpolya._fitting.settings import Settings
from skpolya._fitting.stacking import stack
from skpolya._fitting.tasks import Workers
from skpolya._fitting.tensor import fit_tensor
from skpolya._fitting.ties import Column
from skpolya._types import Array

_MARGIN_CHARGE = 4.0  # Nats for each margin, which has seen the rows that are held out.
_LEAST_WEIGHT = 0.02
P = dict(d=0.2, mix=True)


def _fit_margin(column: Column, settings: Settings) -> Fit:
    return fit_column(column, settings)._replace(posterior=None)


def _fit_margins(columns: dict[int, Column], settings: Settings) -> dict[int, Fit]:
    inner = replace(settings, quick=True, workers=Workers(1))
    tasks = [(column, replace(inner, path=(k,))) for k, column in columns.items()]
    fits = settings.workers.worth(0.015 * len(tasks)).map(_fit_margin, tasks, "column")
    return dict(zip(columns, fits, strict=True))


def _standardised(column: Column) -> Standardised:
    low, centre, high = column.quantile(np.array([0.16, 0.5, 0.84]))
    return Standardised(centre, max(high / 2 - low / 2, column.summary.frame()[1] / 4))


def _subsample(points: Points, rng: np.random.Generator) -> tuple[Array, Array]:
    """Pick the rows that mixtures are fitted to and members are weighed on, with their counts."""
    n_rows, n_columns = points.rows.shape
    size = 15_000 if n_columns == 2 else int(np.clip(6e5 / n_columns, 20_000, 100_000))
    if n_rows <= size:
        return np.arange(n_rows), points.counts
    below = points.counts.cumsum()
    marks = (np.arange(size) + rng.random(size)) * below[-1] / size
    rows, counts = np.unique(below[:-1].searchsorted(marks), return_counts=True)
    return rows, counts * min(1, below[-1] / size)


def _independent(maps: tuple[Map, ...]) -> Mapped:
    """Return the product of the margins, for rows too few to show any dependence."""
    standard = StudentMixture(np.ones(1), np.zeros((1, len(maps))), np.eye(len(maps))[None], 1e6)
    return Mapped(maps, (standard,))


def _pool_depths(fits: list[Fit]) -> tuple[Array, Array]:
    depths, which = np.unique([d for fit in fits for d in fit.depths], return_inverse=True)
    weights = np.bincount(which, [w for fit in fits for w in fit.depth_weights]) / len(fits)
    return depths, weights


def fit_joint(points: Points, settings: Settings) -> Fit:
    """Stack every model that suits these columns. ``settings.quick`` keeps the cheapest one."""
    columns, n_rows = points.columns, points.counts.sum()
    bounds = np.array([column.bounds for column in columns])
    is_open, is_pair = np.isinf(bounds).all(axis=1), len(columns) == 2
    too_few = len(points.rows) < 4
    all_margins = is_pair or too_few or not settings.quick
    needed = {k: column for k, column in enumerate(columns) if all_margins or not is_open[k]}
    margins = _fit_margins(needed, replace(settings, depths=None) if is_pair else settings)
    knee = max(2.5, -ndtri(1 / max(n_rows, 2)))
    scores = {k: NormalScores(fit.density, knee) for k, fit in margins.items()}
    mappings: list[tuple[Map, ...]] = [tuple(scores.values())] if all_margins else []
    if is_open.any() or not mappings:
        mappings.append(
            tuple(_standardised(c) if is_open[k] else scores[k] for k, c in enumerate(columns))
        )

    watched, counts = _subsample(points, np.random.default_rng(settings.seed(102)))
    held_out, charges, views = [], [], []
    tensor = None
    if is_pair:
        tensor = fit_tensor(points, [fit.density for fit in margins.values()], watched, settings)
        held_out.append(tensor.held_out)
        charges.append(2 * _MARGIN_CHARGE + P["d"] * tensor.depths**2)
    only_tensor = tensor is not None and (any(tensor.periodic) or settings.quick or not P["mix"])
    if not only_tensor and not too_few:
        views = fit_views(mappings, points.rows[watched], counts, settings)
    for view in views:
        held_out.append(view.held_out)
        n_margins = sum(isinstance(each, NormalScores) for each in view.maps)
        charges.append(_MARGIN_CHARGE * n_margins + np.arange(len(view.held_out)))

    parts: list[Plane | Mapped] = []
    groups = []
    if held_out:
        weights = stack(
            np.concatenate(held_out), counts, np.concatenate(charges) * counts.sum() / n_rows
        )
        groups = np.split(weights, np.cumsum([len(each) for each in held_out])[:-1])
    posterior = None
    diagnostics = [fit.diagnostics for fit in margins.values()]
    depths, depth_weights = (
        _pool_depths(list(margins.values())) if margins else (np.zeros(1, int), np.ones(1))
    )
    if tensor is not None:
        depths, depth_weights = tensor.depths, groups[0] / groups[0].sum()
        diagnostics = [check_chains(tensor.traces, depth_weights)]
        posterior = tensor.posterior(depth_weights, settings.recipe)
    groups = [np.where(group >= min(_LEAST_WEIGHT, weights.max()), group, 0) for group in groups]
    shares = [group.sum() for group in groups if group.any()]
    if too_few and not only_tensor:
        parts, shares = [_independent(mappings[0])], [1.0]
    else:
        if tensor is not None and groups[0].any():
            parts.append(tensor.plane(groups[0]))
        for view, group in zip(views, groups[is_pair:], strict=True):
            if group.any():
                parts.append(combine(view, group, counts, settings))
    # The typical margin speaks for all: among a thousand, one is always unlucky.
    typical = (
        sorted(diagnostics, key=lambda each: each.ess)[len(diagnostics) // 2]
        if diagnostics
        else Diagnostics(np.inf, 1.0, None)
    )
    density = Joint(np.array(shares) / sum(shares), tuple(parts), bounds)
    return Fit(density, posterior, depths, depth_weights, typical)
