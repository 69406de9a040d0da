"""The forest of partitions: a small trial, then as many trees as its gain repays."""

import numpy as np

from skpolya._arrays import log_sum
from skpolya._data.resampling import thin
from skpolya._multivariate.cell_shapes import scarcity
from skpolya._multivariate.coordinates import COMMON, N_FOLDS, Sample, View
from skpolya._multivariate.points import Points
from skpolya._multivariate.student import StudentMixture
from skpolya._multivariate.tree_tasks import DEEPEST, Plan, grow_batch
from skpolya._multivariate.trial import Pooled, fit_pooled, run_trial
from skpolya._multivariate.view_members import Candidates
from skpolya._multivariate.weighing import Members, choose_weights, gain_of_trees, plainly_better
from skpolya._parallel import blocks_of
from skpolya._tree.settings import Settings
from skpolya._types import Array

_DEPTHS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, DEEPEST])
_PATIENCE = 2  # Idle splits that end a branch. One is too few: clusters may show only at the next.

# How many rows each stage sees.
_TRIAL_ROWS = 3000  # Enough to tell which views and depths are worth growing,
_TRIAL_ROWS_A_COLUMN = 100  # unless the table is wide.
_PLENTY = 20_000  # Rows that are enough for one bump, however wide.
_COMMON_SHARE = 1 / 8  # The most rows that all of a long table's trees leave out, to judge them.
_TREE_ROWS = 2**18  # Past this many, each tree takes its own sample of the rows.
_ROOT_VALUES = 600_000  # In the rows that depth 0 is fitted to, if that leaves plenty.
_TASK_VALUES = 2**17  # Small trees grow together, until their rows hold so many values.

# How large the forest grows. Each trades accuracy for the time to fit and to score.
_USUAL_GAIN = 0.1  # Nats a row and column, over depth 0.
_TREES = 30  # Trees at that gain; their number grows as its root.
_MAX_TREES = 24
_MOST_EFFORT = 4.0  # Times the usual gain. More earns no more cells.
_TREE_VALUES = 5e6  # The most values that the rows of all the trees may hold together.
_LEAVES = 6  # A tree has about this many leaves at most, times the root of the number of rows,
_CELLS = 50  # and the forest this many at the usual gain.
_MODEL_BYTES = 14e6
_CLUSTER_LEAVES = 32  # However wide the table, the trial's trees may find this many clusters.
_CLUSTER_ROWS = 4  # Rows a column that it takes to shape one of them.
_SPLIT_SIZE = 1.5  # The least cell that is split, over the mean leaf that results.
_LEVELS_A_DOUBLING = 1.5  # Of the rows. Lopsided splits make it more than one.
_WORTH_GROWING = 0.15  # The share of the trial trees' weight that earns a view more trees.
_DEEPENING = 0.75  # The share that `_deepen` passes on. All of it overfits a hundred rows.
_LUCK = 3.0  # Nats that the best of many depths may gain by chance on a long table's few judges.
_SCARCE_POWER = 0.5  # At 1, the few rows with a scarce column would set the weights for all.
_CELL_PRICE = 1e-6  # Nats a row and column that each cell must gain.


def _most_leaves(view: View, n_rows: int, share: float = 1.0) -> float:
    """Limit a tree by the time to score it, and by its ``share`` of the model's memory.

    A wide table may pass the memory by a few cells, if it has the rows to shape them.
    """
    affordable = share * _MODEL_BYTES / N_FOLDS / view.cell_bytes
    few = min(n_rows / _CLUSTER_ROWS / max(len(view.floor), 1), _CLUSTER_LEAVES / 2)
    return min(_LEAVES * np.sqrt(n_rows), max(affordable, few))


def _fewest(evidence: float, n_leaves: float) -> float:
    """Return the size below which cells stay whole, if a tree is to have about ``n_leaves``."""
    return _SPLIT_SIZE * evidence * (1 - 1 / N_FOLDS) / max(n_leaves, _CLUSTER_LEAVES)


def _deepen(weights: Array) -> None:
    """Pass some of each depth's weight on to the next, in place.

    The depths were judged on a quarter of the trees and three quarters of the rows. More of each
    bear deeper cuts.
    """
    passed = _DEEPENING * weights[:-1]
    weights[:-1] -= passed
    weights[1:] += passed


class Forest:
    """The members under some views of a table, weighed with those of a rival.

    In a pair of columns, which is looked at as a map, the last view is preferred: the others and
    the rival draw streaks along the axes, so each is used only if it is plainly better.

    Attributes
    ----------
    folds : (n,) the fold of each point.
    checked, trial : the positions of the trial's points, in random order, and those points.
    seen : the positions of the points that members were grown on, in parts.
    candidates : one for each view.
    common_scores : the final log density of the first points of the trial, if no tree saw them.
    """

    def __init__(self, points: Points, settings: Settings, is_pair: bool) -> None:
        self._points, self._settings, self._is_pair = points, settings, is_pair
        rng, (n_points, self._width) = np.random.default_rng(settings.seed(100)), points.rows.shape
        size = int(np.clip(_TRIAL_ROWS_A_COLUMN * self._width, _TRIAL_ROWS, _PLENTY))
        self._is_long = n_points > 2 * size
        positions, counts = thin(points.counts, size if self._is_long else n_points, rng)
        order = rng.permutation(len(positions))
        self.checked, self.seen = positions[order], [positions]
        self.folds = rng.integers(N_FOLDS, size=(n_points,), dtype=np.int8)
        self.folds[self.checked] = np.arange(len(order)) % N_FOLDS
        self.trial = Sample(points.rows[self.checked], counts[order], self.folds[self.checked])
        # What each row counts for when the members are weighed.
        boosts = scarcity(np.isnan(self.trial.X)) ** _SCARCE_POWER
        self._say = self.trial.counts * boosts / boosts.mean()
        self.candidates: list[Candidates] = []
        self.common_scores = np.zeros(0)

    def _sample(self, size: int, *key: int) -> tuple[Array, Sample]:
        points, rng = self._points, np.random.default_rng(self._settings.seed(*key))
        positions, counts = thin(points.counts, size, rng)
        return positions, Sample(points.rows[positions], counts, self.folds[positions])

    def try_views(self, views: list[View]) -> None:
        """Fit every kind of member under each view to the trial's rows: a task for each."""
        settings, tasks = self._settings, []
        for k, view in enumerate(views):
            n_leaves = _most_leaves(view, len(self.trial.X))
            depths = _DEPTHS if n_leaves >= _CLUSTER_LEAVES else _DEPTHS[n_leaves >= 2.0**_DEPTHS]
            plan = Plan(
                np.arange(N_FOLDS),
                np.setdiff1d(settings.depths, [0]) if settings.depths else depths,
                _fewest(self.trial.counts.sum(), n_leaves),
                np.inf if settings.depths else _PATIENCE,
                settings.recipe.concentration,
            )
            tasks.append((view, self.trial, plan, settings.depths, settings.seed(101, k)))
        results = settings.workers.map(run_trial, tasks, "trial")
        for view, (pooled, batches) in zip(views, results, strict=True):
            depths = batches[0].plan.depths if batches else _DEPTHS[:0]
            self.candidates.append(Candidates(view, pooled, batches, depths))

    def _weigh(self, rival: Members, n_rows: int, luck: float = 0.0) -> tuple[Members, list[Array]]:
        """Return all the members and their weights, judged on the trial's first ``n_rows``.

        Trees must gain ``luck`` nats on top of their price.
        """
        price = 0 if self._settings.depths else _CELL_PRICE * self._width
        groups = [each.members(n_rows, price) for each in self.candidates]
        groups.append(rival._replace(scores=rival.scores[:, :n_rows]))
        counts, total = self._say[:n_rows], self._points.total
        owners = np.arange(len(groups)).repeat([len(group.prices) for group in groups])
        members = Members(*map(np.concatenate, zip(*groups, strict=True)))
        members.prices[members.n_bytes > 0] += luck / counts.sum()
        allowed = np.ones(len(owners), bool)
        if self._is_pair:
            order = [*range(len(self.candidates))[::-1], len(self.candidates)]
            allowed = plainly_better(members, [owners == k for k in order], counts, total)
        weights = np.zeros(len(owners))
        weights[allowed] = choose_weights(members.take(allowed), counts, total)
        return members, [weights[owners == k] for k in range(len(groups))]

    def _plan(self, own: Candidates, last: int, share: float, gain: float) -> tuple[Plan, int]:
        """Plan a view's trees, and say how many it should have.

        In the trial its ``last`` depth with weight, counted from 0, was enough. It had this
        ``share`` of the weight of all the trees, which had this ``gain`` a row and column.
        """
        n_rows = min(len(self.folds), _TREE_ROWS)
        effort = np.clip(gain / _USUAL_GAIN, 0, _MOST_EFFORT)
        plan, growth = own.batches[0].plan, n_rows / len(self.trial.X)
        n_leaves = _most_leaves(own.view, n_rows, share)
        n_cells = min(own.n_cells()[last] / N_FOLDS * growth, n_leaves)
        budget = min(_CELLS * np.sqrt(n_rows) * effort**0.25, _MODEL_BYTES / own.view.cell_bytes)
        affordable = min(budget / n_cells, _TREE_VALUES / (n_rows * self._width), _MAX_TREES)
        n_trees = share * min(_TREES * np.sqrt(effort), affordable)
        if self._is_long:
            evidence = self._points.total * n_rows / len(self.folds)
            plan = plan._replace(fewest=_fewest(evidence, n_leaves))
        if plan.depths[-1] == DEEPEST:
            deepest = own.depths[last] + 1 + _LEVELS_A_DOUBLING * np.log2(growth)
            plan = plan._replace(depths=_DEPTHS[: _DEPTHS.searchsorted(deepest) + 1])
        return plan, N_FOLDS * max(round(n_trees / N_FOLDS), 1)

    def _tasks(self, k: int, plan: Plan, n_trees: int, checked: Sample) -> list[tuple]:
        """Return the arguments of `grow_batch` that bring view ``k`` up to ``n_trees``."""
        own, tasks = self.candidates[k], []
        folds = np.arange(own.n_trees, n_trees) % N_FOLDS
        for (trees,) in blocks_of(len(folds), max(1, _TASK_VALUES // self._points.rows.size)):
            positions, sample = self._sample(_TREE_ROWS, 102, k, trees.start)
            self.seen.append(positions)
            seed = self._settings.seed(105, k, trees.start)
            tasks.append((own.view, sample, checked, plan._replace(folds=folds[trees]), seed))
        return tasks

    def grow(self, rival: Members) -> list[Array]:
        """Add trees where they gain. Returns the weights of each view's members, then the rival's.

        A long table's trial trees are replaced. The new ones all leave out some common rows, which
        then judge the whole forest.
        """
        members, weights = self._weigh(rival, len(self.trial.X))
        by_depth = [w[len(own.pooled) :] for own, w in zip(self.candidates, weights, strict=False)]
        total = sum(each.sum() for each in by_depth)
        if not total:
            return weights
        gain = gain_of_trees(members, self._say, self._points.total) / self._width
        checked = self.trial
        if self._is_long:
            checked = checked.take(slice(int(_COMMON_SHARE * len(self.folds))))
            checked = checked._replace(folds=np.full(len(checked.X), COMMON))
            self.folds[self.checked[: len(checked.X)]] = COMMON
        tasks: list[tuple] = []
        owners: list[Candidates] = []
        for k, (own, each) in enumerate(zip(self.candidates, by_depth, strict=True)):
            if each.sum() > _WORTH_GROWING * total:
                last = int(np.flatnonzero(each)[-1])
                plan, n_trees = self._plan(own, last, each.sum() / total, gain)
                own.batches, own.depths = [] if self._is_long else own.batches, plan.depths
                tasks += self._tasks(k, plan, n_trees, checked)
                owners += [own] * (len(tasks) - len(owners))
            elif self._is_long:
                own.batches, own.depths = [], _DEPTHS[:0]
        batches = self._settings.workers.map(grow_batch, tasks, "tree")
        for own, batch in zip(owners, batches, strict=True):
            own.batches.append(batch)
        self.folds[self.checked] = self.trial.folds
        members, weights = self._weigh(rival, len(checked.X), _LUCK * self._is_long)
        if self._is_long:
            final = np.concatenate(weights)
            self.common_scores = log_sum(members.scores[final > 0] + np.log(final[final > 0, None]))
        elif not self._settings.depths:
            for own, each in zip(self.candidates, weights, strict=False):
                _deepen(each[len(own.pooled) :])
        return weights

    def refit(self, view: View, member: Pooled) -> list[StudentMixture]:
        """Fit a member of one shape to all the rows; clusters only to those of the trial."""
        rng = np.random.default_rng(self._settings.seed(106))
        if member.depths.any():
            rows = view.rows(self.trial, rng)[0]
            n_bytes = view.cell_bytes * len(member.bagged[0].weights)
            trees = member.cells[: 1 + int(_MODEL_BYTES / N_FOLDS / n_bytes)]
            return [fit_pooled(view, rows, cells, member.ridge) for cells in trees]
        sample = self._sample(max(_ROOT_VALUES // self._width, _PLENTY), 107)[1]
        root = np.zeros(len(sample.X), np.intp)
        return [fit_pooled(view, view.rows(sample, rng)[0], root, member.ridge)]
