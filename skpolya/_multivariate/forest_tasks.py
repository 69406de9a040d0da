"""All that is fitted under one way of mapping the columns, with its out-of-bag densities."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skpolya._multivariate.bumps import Trees, common_tables, fit_shared, fit_trees, pool_cells
from skpolya._multivariate.cell_shapes import Rows, tally_classes
from skpolya._multivariate.maps import (
    Map,
    Standardised,
    class_owners,
    encode,
    stretch,
    stretch_starts,
)
from skpolya._multivariate.partition import Partition, grow, n_parameters
from skpolya._multivariate.student import NORMAL, StudentMixture
from skpolya._multivariate.trunk import Ridge, choose_ridge, first_draws, fit_bump
from skpolya._types import Array

N_FOLDS = 4  # Each tree leaves one out. More would leave fewer trees to score each row.
DEEPEST = 20
_THINNESS = 1e-5  # No cell is thinner, against the room that a column's rows take up.
_FARTHEST = 1e30  # Rows further out are drawn in, so that their fourth powers stay finite.
_MAX_AXES = 24  # Splits are chosen among so many principal axes; their cost grows as the cube.
_ROWS_AN_AXIS = 25  # With fewer, a Gibbs step would hold each row where it is.
_ROWS_A_SPLIT = 1.5  # A cell is split if it has this many rows for each axis, and for two more.
_FINEST_SHARE = 0.01  # Or if it has this share of all the rows, as a cluster in a small table may.
_PARAMETER_PRICE = 1.2  # Nats that a split must gain for each parameter to count as a cluster.


class Sample(NamedTuple):
    """Some rows (n, d) of the table, their counts, and the fold of each."""

    X: Array
    counts: Array
    folds: Array

    def take(self, rows: Array | slice) -> "Sample":
        return Sample(self.X[rows], self.counts[rows], self.folds[rows])


class View(NamedTuple):
    """One way to map the columns.

    Attributes
    ----------
    floor : the least variance of a cell along each numeric column.
    penalty : the nats by which the maps flatter held-out rows, since they have seen them.
    """

    maps: tuple[Map, ...]
    floor: Array
    penalty: float

    @classmethod
    def of(cls, maps: tuple[Map, ...], X: Array, penalty: float) -> "View":
        """Find the floor from the spacing of the rows ``X``, which ignores gaps and outliers."""
        rooms = []
        for z in encode(maps, X)[0].T:
            gaps = np.diff(np.unique(z[~np.isnan(z)]))
            rooms.append(min(np.median(gaps) * len(gaps), 2.0) if len(gaps) else 1.0)
        return cls(maps, np.maximum(_THINNESS * np.array(rooms), 1e-100) ** 2, penalty)

    def rows(self, sample: Sample, rng: np.random.Generator) -> tuple[Rows, Array | None]:
        """Map a sample, with a first draw in each gap; also return where those are."""
        z, classes, _ = encode(self.maps, sample.X)
        z, missing = np.ascontiguousarray(z.clip(-_FARTHEST, _FARTHEST)), np.isnan(z)
        rows = Rows(z, np.ascontiguousarray(classes), sample.counts, class_owners(self.maps))
        return first_draws(rows, self.floor, rng), missing if missing.any() else None


class Check:
    """Rows on which members are scored, mapped once."""

    def __init__(self, view: View, X: Array) -> None:
        self._z, self._classes, self._log_jacobian = encode(view.maps, X)
        self._starts = stretch_starts(view.maps)

    def score(self, mixture: StudentMixture, rows: Array, shares: Array | None = None) -> Array:
        """Return (m, n_rows) log densities, with cells weighted by each column of ``shares``."""
        z, more = stretch(self._z[rows], self._starts, mixture.freedom)
        shares = np.ones((len(mixture.weights), 1)) if shares is None else shares
        logs = mixture.weighted_logpdf(z, self._classes[rows], shares)
        return logs.T + self._log_jacobian[rows] + more


class Plan(NamedTuple):
    """What a task grows: a tree for each of ``folds``, to be cut at each of ``depths``.

    A cell is split only if it holds ``fewest`` rows. ``concentration`` is the user's, if any.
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


def _partition(
    view: View, rows: Rows, missing: Array | None, bags: Array, plan: Plan, rng: np.random.Generator
) -> tuple[Partition, int]:
    """Grow trees, on the principal axes if the columns are too many. Also return their number."""
    floor, d = view.floor, len(view.floor)
    n_axes = int(np.clip(min(rows.counts.sum(), len(rows.z)) / _ROWS_AN_AXIS, 4, _MAX_AXES))
    if n_axes < d:
        near = rows.z.clip(-10, 10)
        axes = np.linalg.eigh(np.cov(near.T, aweights=rows.counts, ddof=0))[1][:, -n_axes:]
        rows, missing, floor = rows._replace(z=rows.z @ axes), None, floor @ axes**2
    fewest = max(
        plan.fewest,
        min(_ROWS_A_SPLIT * (len(floor) + 2) + rows.classes.shape[1], _FINEST_SHARE * len(rows.z)),
        2,
    )
    return grow(rows, missing, bags, floor, plan.depths.max(), fewest, plan.patience, rng), len(
        floor
    )


def _batch(
    view: View,
    partition: Partition,
    rows: Rows,
    bags: Array,
    plan: Plan,
    check: Check,
    check_folds: Array,
    is_common: Array,
) -> Batch:
    bagged, whole = (
        fit_trees(partition, rows, counts, view.floor, plan.concentration)
        for counts in (bags, np.broadcast_to(rows.counts, bags.shape))
    )
    judged = bagged
    if (check_folds < 0).all():  # No tree has seen these rows, so the cells may see all the others.
        counts = np.broadcast_to(rows.counts * ~is_common, bags.shape)
        judged = fit_trees(partition, rows, counts, view.floor, plan.concentration)
    shares = judged.shares(plan.depths)
    scores = np.full((len(plan.depths), len(check_folds)), -np.inf)
    n_scoring = np.zeros(len(check_folds))
    for fold in np.unique(plan.folds):
        cells = np.flatnonzero((plan.folds[bagged.trees] == fold) & shares.any(axis=1))
        out = np.flatnonzero((check_folds == fold) | (check_folds < 0))
        logs = check.score(judged.bumps.take(cells), out, shares[cells])
        scores[:, out] = np.logaddexp(scores[:, out], logs)
        n_scoring[out] += np.sum(plan.folds == fold)
    return Batch(plan, bagged, whole, scores, n_scoring)


def _bags(sample: Sample, folds: Array) -> Array:
    """Return the counts that a tree of each of ``folds`` sees. Fold −1 is in no tree's bag."""
    return sample.counts * ((sample.folds != folds[:, None]) & (sample.folds >= 0))


def grow_batch(
    view: View, sample: Sample, checked: Sample, plan: Plan, seed: np.random.SeedSequence
) -> Batch:
    """Grow a few trees on ``sample``, and score the ``checked`` rows that each has not seen."""
    rng, bags = np.random.default_rng(seed), _bags(sample, plan.folds)
    rows, missing = view.rows(sample, rng)
    partition = _partition(view, rows, missing, bags, plan, rng)[0]
    return _batch(
        view, partition, rows, bags, plan, Check(view, checked.X), checked.folds, sample.folds < 0
    )


class Fixed(NamedTuple):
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


def fit_fixed(view: View, rows: Rows, cells: Array, ridge: Ridge | None) -> StudentMixture:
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
    view: View,
    rows: Rows,
    folds: Array,
    check: Check,
    cells: Array,
    depths: Array,
    ridge: Ridge | None,
) -> Fixed:
    bagged, scores = [], np.empty(len(folds))
    for fold in range(N_FOLDS):
        seen, out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        bagged.append(fit_fixed(view, rows.take(seen), cells[fold % len(cells), seen], ridge))
        scores[out] = check.score(bagged[-1], out)[0]
    return Fixed(cells, depths, ridge, bagged, scores)


def _clusters(
    view: View, partition: Partition, n_axes: int, rows: Rows, sample: Sample, check: Check
) -> list[Fixed]:
    """Prune each tree to the splits that pay for themselves, and give its cells one shape."""
    pruned = partition.pruned(
        partition.worthwhile(_PARAMETER_PRICE * n_parameters(n_axes, rows.owners))
    )
    cells, depths = pruned.leaves[:N_FOLDS], pruned.leaf_depths()[:N_FOLDS]
    if not depths.any():
        return []
    pool = pool_cells(rows, cells[depths.max(axis=1).argmax()])
    ridge = choose_ridge(pool.residuals, pool.counts, np.arange(len(pool.counts)) % 3)
    return [_cross_validate(view, rows, sample.folds, check, cells, depths, ridge)]


def run_trial(
    view: View,
    sample: Sample,
    plan: Plan,
    given: tuple[int, ...] | None,
    seed: np.random.SeedSequence,
) -> tuple[list[Fixed], list[Batch]]:
    """Fit every kind of member to a ``sample``, once without each fold.

    If the user has ``given`` depths, the members are those depths alone.
    """
    rng, check = np.random.default_rng(seed), Check(view, sample.X)
    (rows, missing), bags = view.rows(sample, rng), _bags(sample, plan.folds)
    fixed, root = [], np.zeros((1, len(sample.X)), np.intp)
    if len(sample.X) < N_FOLDS:
        alone = [fit_fixed(view, rows, root[0], None)] * N_FOLDS
        return [Fixed(root, root, None, alone, np.zeros(len(sample.X)))], []
    if not given or 0 in given:
        ridges: list[Ridge | None] = [choose_ridge(rows.z, rows.counts, np.arange(len(rows.z)) % 3)]
        if not any(isinstance(each, Standardised) for each in view.maps):
            ridges.append(None)
        fixed = [_cross_validate(view, rows, sample.folds, check, root, root, r) for r in ridges]
    if given == (0,) or len(view.maps) == 1:
        return fixed, []
    growth = plan if given else plan._replace(depths=np.array([DEEPEST]))
    partition, n_axes = _partition(view, rows, missing, bags, growth, rng)
    if not given and len(view.floor):
        fixed += _clusters(view, partition, n_axes, rows, sample, check)
    if not len(plan.depths):
        return fixed, []
    partition = partition.pruned(partition.divided[: plan.depths.max()])
    return fixed, [_batch(view, partition, rows, bags, plan, check, sample.folds, sample.folds < 0)]
