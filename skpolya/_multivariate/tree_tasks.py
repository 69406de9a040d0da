"""One task of the forest: grow a few trees, fit their cells, and score the rows they left out."""

from typing import NamedTuple

import numpy as np

from skpolya._multivariate.bumps import Trees, fit_trees
from skpolya._multivariate.cell_shapes import Rows
from skpolya._multivariate.coordinates import COMMON, Check, Sample, View
from skpolya._multivariate.partition import Partition, grow
from skpolya._types import Array

DEEPEST = 20  # Lopsided splits need more levels than the rows' logarithm.
_MAX_AXES = 24  # Splits are chosen among so many principal axes; their cost grows as the cube.
_LEAST_AXES = 4  # However few the rows.
_FARTHEST = 10.0  # Rows are drawn in to this, so that an outlier earns no principal axis.
_ROWS_AN_AXIS = 25  # With fewer, a Gibbs step would hold each row where it is.
_ROWS_A_SPLIT = 1.5  # A cell is split if it has this many rows for each axis, and for two more.
_FINEST_SHARE = 0.01  # Or if it has this share of all the rows, as a cluster in a small table may.


class Plan(NamedTuple):
    """What a task grows: a tree for each of ``folds``, to be cut at each of ``depths``.

    ``fewest`` and ``patience`` are as in `grow`. ``concentration`` is the user's, if any.
    """

    folds: Array
    depths: Array
    fewest: float
    patience: float
    concentration: Array | None


class Batch(NamedTuple):
    """The trees of one task.

    Attributes
    ----------
    plan : what they were grown by.
    bagged, whole : their cells, fitted to the rows in each tree's bag and to all the rows.
    scores : (n_depths, n) the log of the sum of the densities of the trees that left each row out.
    n_scoring : (n,) the number of those trees.
    """

    plan: Plan
    bagged: Trees
    whole: Trees
    scores: Array
    n_scoring: Array


def count_axes(rows: Rows) -> int:
    """Return the number of directions among which splits are sought."""
    affordable = min(rows.counts.sum(), len(rows.z)) / _ROWS_AN_AXIS
    return min(int(np.clip(affordable, _LEAST_AXES, _MAX_AXES)), rows.z.shape[1])


def partition_rows(
    view: View, rows: Rows, missing: Array | None, bags: Array, plan: Plan, rng: np.random.Generator
) -> Partition:
    """Grow trees, on the principal axes if the columns are too many."""
    floor, n_axes = view.floor, count_axes(rows)
    if n_axes < len(floor):
        covariance = np.cov(rows.z.clip(-_FARTHEST, _FARTHEST).T, aweights=rows.counts, ddof=0)
        axes = np.linalg.eigh(covariance)[1][:, -n_axes:]
        rows, missing, floor = rows._replace(z=rows.z @ axes), None, floor @ axes**2
    enough = _ROWS_A_SPLIT * (n_axes + 2) + rows.classes.shape[1]
    fewest = max(plan.fewest, min(enough, _FINEST_SHARE * len(rows.z)), 2)
    return grow(rows, missing, bags, floor, plan.depths.max(), fewest, plan.patience, rng)


def finish_batch(
    view: View, partition: Partition, rows: Rows, sample: Sample, plan: Plan, check: Check
) -> Batch:
    """Fit the cells of a ``partition`` of a ``sample``'s ``rows``, and score the checked rows."""

    def fit(counts: Array) -> Trees:
        counts = np.broadcast_to(counts, partition.leaves.shape)
        return fit_trees(partition, rows, counts, view.floor, plan.concentration)

    bagged, is_common = fit(sample.bags(plan.folds)), check.folds == COMMON
    # Common rows can judge cells that have seen all the others, as the final ones will have.
    judged = fit(rows.counts * (sample.folds != COMMON)) if is_common.all() else bagged
    shares = judged.shares(plan.depths)
    scores = np.full((len(plan.depths), len(check.folds)), -np.inf)
    n_scoring = np.zeros(len(check.folds))
    for fold in np.unique(plan.folds):
        cells = np.flatnonzero((plan.folds[judged.trees] == fold) & shares.any(axis=1))
        out = np.flatnonzero((check.folds == fold) | is_common)
        logs = check.score(judged.bumps.take(cells), out, shares[cells])
        scores[:, out] = np.logaddexp(scores[:, out], logs)
        n_scoring[out] += np.sum(plan.folds == fold)
    return Batch(plan, bagged, fit(rows.counts), scores, n_scoring)


def grow_batch(
    view: View, sample: Sample, checked: Sample, plan: Plan, seed: np.random.SeedSequence
) -> Batch:
    """Grow a few trees on ``sample``, and score the ``checked`` rows that each has not seen."""
    rng = np.random.default_rng(seed)
    rows, missing = view.rows(sample, rng)
    partition = partition_rows(view, rows, missing, sample.bags(plan.folds), plan, rng)
    return finish_batch(view, partition, rows, sample, plan, Check(view, checked))
