"""The trial of one view: every kind of member, cross-validated on a few thousand rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skpolya._multivariate.bumps import common_tables, fit_shared, pool_cells
from skpolya._multivariate.cell_shapes import Rows, tally_classes
from skpolya._multivariate.coordinates import N_FOLDS, Check, Sample, View
from skpolya._multivariate.maps import Standardised
from skpolya._multivariate.partition import Partition, n_parameters
from skpolya._multivariate.root_bump import Ridge, choose_ridge, fit_bump
from skpolya._multivariate.student import NORMAL, StudentMixture
from skpolya._multivariate.tree_tasks import (
    DEEPEST,
    Batch,
    Plan,
    count_axes,
    finish_batch,
    partition_rows,
)
from skpolya._types import Array

_PARAMETER_PRICE = 1.2  # Nats that a split must gain for each parameter to count as a cluster.


class Pooled(NamedTuple):
    """A member whose cells share one shape: depth 0, or clusters.

    Attributes
    ----------
    cells : (n_trees, n) the cell of each row of the trial sample.
    depths : (n_trees, n) the depth of that cell.
    ridge : how the shape is shrunk; None for independent columns, whose shape is fixed.
    bagged : the fit without each fold.
    scores : (n,) each row's log density under the one that left it out.
    """

    cells: Array
    depths: Array
    ridge: Ridge | None
    bagged: list[StudentMixture]
    scores: Array


def fit_pooled(view: View, rows: Rows, cells: Array, ridge: Ridge | None) -> StudentMixture:
    """Fit cells of one shape to ``rows``; with no ``ridge``, the product of the margins."""
    if ridge is None:
        d, tallies = len(view.floor), tally_classes(rows, np.zeros(len(cells), np.intp), 1)
        tables = common_tables(tallies, rows.owners)
        return StudentMixture(np.ones(1), np.zeros((1, d)), np.eye(d)[None], NORMAL, tables)
    if np.ptp(cells):
        return fit_shared(pool_cells(rows, cells), ridge, view.floor, rows.owners)
    tables = common_tables(tally_classes(rows, 0 * cells, 1), rows.owners)
    return replace(fit_bump(rows.z, rows.counts, ridge, view.floor), tables=tables)


def _cross_validate(
    view: View, rows: Rows, check: Check, cells: Array, depths: Array, ridge: Ridge | None
) -> Pooled:
    bagged, scores = [], np.empty(len(check.folds))
    for fold in range(N_FOLDS):
        seen, out = np.flatnonzero(check.folds != fold), np.flatnonzero(check.folds == fold)
        bagged.append(fit_pooled(view, rows.take(seen), cells[fold % len(cells), seen], ridge))
        scores[out] = check.score(bagged[-1], out)[0]
    return Pooled(cells, depths, ridge, bagged, scores)


def _clusters(view: View, partition: Partition, rows: Rows, check: Check) -> list[Pooled]:
    """Prune each tree to the splits that pay for themselves, and give its cells one shape."""
    price = _PARAMETER_PRICE * n_parameters(count_axes(rows), rows.owners)
    pruned = partition.pruned(partition.worthwhile(price))
    cells, depths = pruned.leaves, pruned.leaf_depths()
    if not depths.any():
        return []
    pool = pool_cells(rows, cells[depths.max(axis=1).argmax()])
    ridge = choose_ridge(pool.residuals, pool.counts)
    return [_cross_validate(view, rows, check, cells, depths, ridge)]


def run_trial(
    view: View,
    sample: Sample,
    plan: Plan,
    given: tuple[int, ...] | None,
    seed: np.random.SeedSequence,
) -> tuple[list[Pooled], list[Batch]]:
    """Fit every kind of member to a ``sample``, once without each fold. The root comes first.

    If the user has ``given`` depths, the members are those depths alone.
    """
    rng, check = np.random.default_rng(seed), Check(view, sample)
    rows, missing = view.rows(sample, rng)
    pooled, root = [], np.zeros((1, len(sample.X)), np.intp)
    if len(sample.X) < N_FOLDS:
        alone = [fit_pooled(view, rows, root[0], None)] * N_FOLDS
        return [Pooled(root, root, None, alone, np.zeros(len(sample.X)))], []
    if not given or 0 in given:
        ridges: list[Ridge | None] = [choose_ridge(rows.z, rows.counts)]
        if not any(isinstance(each, Standardised) for each in view.maps):
            ridges.append(None)
        pooled = [_cross_validate(view, rows, check, root, root, ridge) for ridge in ridges]
    if given == (0,) or len(view.maps) == 1:
        return pooled, []
    growth = plan if given else plan._replace(depths=np.array([DEEPEST]))
    partition = partition_rows(view, rows, missing, sample.bags(plan.folds), growth, rng)
    if not given and len(view.floor):
        pooled += _clusters(view, partition, rows, check)
    if not len(plan.depths):
        return pooled, []
    partition = partition.pruned(partition.divided[: plan.depths.max()])
    return pooled, [finish_batch(view, partition, rows, sample, plan, check)]
