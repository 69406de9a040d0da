"""The forest of partitions: a small trial, then as many trees as its gain repays."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skpolya._arrays import log_sum
from skpolya._data.resampling import thin
from skpolya._multivariate.forest_tasks import (
    DEEPEST,
    N_FOLDS,
    Batch,
    Fixed,
    Plan,
    Sample,
    View,
    fit_fixed,
    grow_batch,
    run_trial,
)
from skpolya._multivariate.mapped import Mapped
from skpolya._multivariate.maps import class_owners
from skpolya._multivariate.points import Points
from skpolya._multivariate.student import StudentMixture, join
from skpolya._tree.settings import Settings
from skpolya._tree.stacking import stack
from skpolya._types import Array

_DEPTHS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, DEEPEST])
_TRIAL_ROWS = 3000  # Enough to tell which views and depths are worth growing.
_TRIAL_ROWS_A_COLUMN = 100
_COMMON_SHARE = 1 / 8  # The most rows that all of a long table's trees leave out, to judge them.
_TREE_ROWS = 2**18  # Past this many, each tree takes its own sample of the rows.
_TRUNK_CELLS = 600_000  # Values in the rows that depth 0 is fitted to, if that leaves 20,000 rows.
_TASK_VALUES = 2**17  # Small trees grow together, until their rows hold so many values.
_MODEL_BYTES = 15e6
_LEAVES = 6  # A tree has about this many leaves at most, times the root of the number of rows.
_CELLS = (
    50  # And the forest this many cells, at a gain of 0.1 nats a column. Scoring pays for each.
)
_TREES = 30  # Trees at that gain; their number grows as its root.
_MAX_TREES = 24
_TREE_VALUES = 5e6  # The most values that the rows of all the trees may hold together.
_N_ERRORS = 2.5
_WORST_ROW = 5.0
_PATIENCE = 2
_LEAST_WEIGHT = 0.02
_WORTH_GROWING = 0.15  # The share of the trial trees' weight that earns a view more trees.
_CELL_PRICE = 1e-6  # Nats a row and column that each cell must gain.


class Members(NamedTuple):
    """Densities that compete for weight.

    Attributes
    ----------
    scores : (m, n) log densities of rows that each did not see.
    penalties : (m,) nats that each pays for having more freedom than those rows can check.
    prices : (m,) nats a row that each must add to be kept.
    is_trees : (m,) which are trees of partitions.
    """

    scores: Array
    penalties: Array
    prices: Array
    is_trees: Array

    def take(self, chosen: Array) -> "Members":
        return Members(*(field[chosen] for field in self))

    def stacked(self, counts: Array, total: float) -> Array:
        """Return the rows' log density under the best mean of the members, less its penalty."""
        logs = self.scores - self.penalties[:, None] / total
        return log_sum(logs + np.log(stack(logs, counts))[:, None])


class Grove:
    """The members under one view: first those of one shape, then the trees cut at each depth."""

    def __init__(self, view: View, fixed: list[Fixed], batches: list[Batch], depths: Array) -> None:
        self.view, self.fixed, self.batches, self.depths = view, fixed, batches, depths

    def _tree_cells(self) -> Array:
        return np.sum([(b.whole.shares(self.depths) > 0).sum(axis=0) for b in self.batches], 0)

    @property
    def n_trees(self) -> int:
        return sum(len(batch.plan.folds) for batch in self.batches)

    def members(self, n_rows: int, cell_price: float) -> Members:
        """Return the members, as judged on the first ``n_rows`` of the trial."""
        scores = [each.scores[:n_rows] for each in self.fixed]
        penalties = [-1 if each.ridge is None else each.depths.any() for each in self.fixed]
        n_cells = [0] * len(self.fixed)
        if self.batches:
            totals = np.logaddexp.reduce(
                [b.scores[: len(self.depths), :n_rows] for b in self.batches]
            )
            scores += list(totals - np.log(sum(b.n_scoring[:n_rows] for b in self.batches)))
            penalties += list(self.depths)
            n_cells += list(self._tree_cells())
        penalty = self.view.penalty + np.array(penalties, float)
        sizes = np.array(n_cells)
        return Members(np.reshape(scores, (-1, n_rows)), penalty, cell_price * sizes, sizes > 0)

    def depth_weights(self, weights: Array, counts: Array) -> Array:
        """Turn the members' ``weights`` into one for each depth; ``counts`` are the trial's."""
        totals = np.zeros(DEEPEST + 1)
        for weight, each in zip(weights, self.fixed, strict=False):
            shares = np.resize(counts, each.depths.size) / counts.sum() / len(each.depths)
            totals += weight * np.bincount(each.depths.ravel(), shares, len(totals))
        if self.batches:
            totals[self.depths] += weights[len(self.fixed) :]
        return totals

    def part(
        self, weights: Array, fit: Callable[[Fixed], list[StudentMixture]], fold: int | None = None
    ) -> Mapped:
        """Average the members: as fitted to all the rows, or without a ``fold``."""
        weights, mixtures = weights / weights.sum(), []
        for weight, each in zip(weights, self.fixed, strict=False):
            fits = fit(each) if weight else []
            mixtures += [replace(m, weights=m.weights * weight / len(fits)) for m in fits]
        n_trees = sum(np.sum(b.plan.folds == fold) for b in self.batches) or self.n_trees
        for batch in self.batches:
            trees = batch.whole if fold is None else batch.bagged
            masses = trees.shares(self.depths) @ weights[len(self.fixed) :] / n_trees
            masses *= fold is None or batch.plan.folds[trees.trees] == fold
            if masses.any():
                mixtures.append(replace(trees.bumps, weights=masses).take(np.flatnonzero(masses)))
        return Mapped(self.view.maps, join(mixtures))


def _value(densities: Array, weights: Array, shares: Array) -> float:
    return float(np.log(weights @ densities + 1e-300) @ shares)


def choose_weights(members: Members, counts: Array, total: float) -> Array:
    """Stack the members, then drop one by one those that gain less than their price."""
    logs, shares = members.scores - members.penalties[:, None] / total, counts / counts.sum()
    weights, densities = stack(logs, counts), np.exp(logs - logs.max(axis=0))
    # A member of little weight stays if a few rows depend on it.
    needs = (densities * weights[:, None] / (weights @ densities)).max(axis=1)
    weights[(weights < _LEAST_WEIGHT) & ((needs < 0.5) | (members.prices > 0))] = 0
    while True:
        weights /= weights.sum()
        kept = np.flatnonzero(weights)
        if len(kept) == 1:
            return weights
        own, value = densities[kept] + 1e-100, _value(densities, weights, shares)
        rivals = weights[kept] * (1 - np.eye(len(kept)))  # Each row lacks one member.
        for _ in range(6):
            rivals *= shares / (rivals @ own) @ own.T
        surplus = value - np.log(rivals @ own) @ shares - members.prices[kept]
        surplus -= 1 / counts.sum()
        if surplus.min() >= 0:
            return weights
        weights[kept] = rivals[surplus.argmin()]


def plainly_better(members: Members, groups: list[Array], counts: Array, total: float) -> Array:
    """Admit the first group of members, then each that alone beats those before it beyond doubt."""
    first, *others = (group for group in groups if group.any())
    allowed = first.copy()
    for group in others:
        new, old = (members.take(each).stacked(counts, total) for each in (group, allowed))
        gains = (new - old).clip(-_WORST_ROW, _WORST_ROW)
        mean = np.average(gains, weights=counts)
        error = np.linalg.norm(counts * (gains - mean)) / counts.sum()
        allowed |= group & (mean > _N_ERRORS * error)
    return allowed


def _gain(members: Members, counts: Array, total: float) -> float:
    """Return the nats a row that the trees add to the other members."""
    if members.is_trees.all():
        return np.inf
    others = members.take(~members.is_trees).stacked(counts, total)
    return float(np.average(members.stacked(counts, total) - others, weights=counts))


class Forest:
    """Groves under some views of a table, weighed with a rival's members.

    Attributes
    ----------
    folds : (n,) the fold of each point.
    checked, trial : the positions of the trial's points, in random order, and those points.
    seen : the positions of the points that trees were grown on.
    """

    def __init__(self, points: Points, settings: Settings, is_pair: bool) -> None:
        self._points, self._settings, self._is_pair = points, settings, is_pair
        rng, n_points = np.random.default_rng(settings.seed(100)), len(points.counts)
        size = int(np.clip(_TRIAL_ROWS_A_COLUMN * points.rows.shape[1], _TRIAL_ROWS, 20_000))
        self.is_long = n_points > 2 * size
        positions, counts = thin(points.counts, size if self.is_long else n_points, rng)
        order = rng.permutation(len(positions))
        self.checked, self.seen = positions[order], [positions]
        self.folds = rng.integers(N_FOLDS, size=n_points, dtype=np.int8)
        self.folds[self.checked] = np.arange(len(order)) % N_FOLDS
        self.trial = Sample(points.rows[self.checked], counts[order], self.folds[self.checked])
        self.groves: list[Grove] = []
        self.common_scores = np.zeros(0)

    def _sample(self, size: int, *key: int) -> tuple[Array, Sample]:
        points, rng = self._points, np.random.default_rng(self._settings.seed(*key))
        positions, counts = thin(points.counts, size, rng)
        return positions, Sample(points.rows[positions], counts, self.folds[positions])

    def _cell_bytes(self, view: View) -> int:
        d = len(view.floor)
        return 8 * (d * d + d + 1) + 4 * len(class_owners(view.maps))

    def _most_leaves(self, view: View, n_rows: int) -> float:
        """Limit a tree by the time to score it, and in many columns by its memory."""
        affordable = _MODEL_BYTES / N_FOLDS / self._cell_bytes(view)
        return min(
            _LEAVES * np.sqrt(n_rows),
            max(affordable, min(n_rows / 4 / max(len(view.floor), 1), 16)),
        )

    def try_views(self, views: list[View]) -> None:
        """Fit every kind of member under each view to the trial's rows: a task for each."""
        settings, n_rows, tasks = self._settings, len(self.trial.X), []
        for k, view in enumerate(views):
            n_leaves = self._most_leaves(view, n_rows)
            depths = _DEPTHS if n_leaves >= 32 else _DEPTHS[n_leaves >= 2.0**_DEPTHS]
            if settings.depths:
                depths = np.setdiff1d(settings.depths, [0])
            fewest = 1.5 * self.trial.counts.sum() * (1 - 1 / N_FOLDS) / max(n_leaves, 32)
            plan = Plan(
                np.arange(N_FOLDS),
                depths,
                fewest,
                np.inf if settings.depths else _PATIENCE,
                settings.recipe.concentration,
            )
            tasks.append((view, self.trial, plan, settings.depths, settings.seed(101, k)))
        for view, (fixed, batches) in zip(
            views, settings.workers.map(run_trial, tasks, "trial"), strict=True
        ):
            depths = batches[0].plan.depths if batches else _DEPTHS[:0]
            self.groves.append(Grove(view, fixed, batches, depths))

    def _weigh(self, rival: Members, n_rows: int) -> tuple[Members, list[Array]]:
        price = _CELL_PRICE * self.trial.X.shape[1] * (not self._settings.depths)
        groups = [grove.members(n_rows, price) for grove in self.groves]
        groups.append(rival._replace(scores=rival.scores[:, :n_rows]))
        counts, total = self.trial.counts[:n_rows], self._points.total
        owners = np.arange(len(groups)).repeat([len(group.prices) for group in groups])
        members = Members(*map(np.concatenate, zip(*groups, strict=True)))
        allowed = np.ones(len(owners), bool)
        if self._is_pair:
            order = [*range(len(self.groves))[::-1], len(self.groves)]
            allowed = plainly_better(members, [owners == k for k in order], counts, total)
        weights = np.zeros(len(owners))
        weights[allowed] = choose_weights(members.take(allowed), counts, total)
        return members, [weights[owners == k] for k in range(len(groups))]

    def _plan(self, grove: Grove, weights: Array, share: float, gain: float) -> tuple[Plan, int]:
        """Plan a grove's trees from the trial's ``weights`` of its depths, and say how many.

        It has this ``share`` of all the trees' weight, which ``gain`` so many nats a column.
        """
        n_rows, n_trial = min(len(self.folds), _TREE_ROWS), len(self.trial.X)
        plan, growth = grove.batches[0].plan, n_rows / n_trial
        n_leaves = self._most_leaves(grove.view, n_rows)
        used, effort = np.flatnonzero(weights), min(gain / 0.1, 4.0)
        n_cells = min(grove._tree_cells()[used[-1]] / N_FOLDS * growth, n_leaves)
        budget = min(
            _CELLS * np.sqrt(n_rows) * effort**0.25, _MODEL_BYTES / self._cell_bytes(grove.view)
        )
        affordable = min(budget / n_cells, _TREE_VALUES / (n_rows * self.trial.X.shape[1]))
        n_trees = share * min(_TREES * np.sqrt(effort), _MAX_TREES, affordable)
        if self.is_long:
            evidence = self._points.total * n_rows / len(self.folds)
            plan = plan._replace(fewest=1.5 * evidence * (1 - 1 / N_FOLDS) / max(n_leaves, 32))
        if not self._settings.depths and n_leaves >= 32:
            deepest = grove.depths[used[-1]] + 1 + 1.5 * np.log2(growth)
            plan = plan._replace(depths=_DEPTHS[: _DEPTHS.searchsorted(deepest) + 1])
        return plan, N_FOLDS * max(round(n_trees / N_FOLDS), 1)

    def grow(self, rival: Members) -> list[Array]:
        """Add trees where they gain. Returns the weights of each grove's members, then the rival's.

        A long table's trial trees are replaced. The new ones all leave out some common rows, which
        then judge the whole forest.
        """
        settings, n_checked = self._settings, len(self.trial.X)
        members, weights = self._weigh(rival, n_checked)
        own = [w[len(grove.fixed) :] for grove, w in zip(self.groves, weights, strict=False)]
        total = sum(each.sum() for each in own)
        if not total:
            return weights
        gain = _gain(members, self.trial.counts, self._points.total) / self.trial.X.shape[1]
        checked = self.trial
        if self.is_long:
            n_checked = min(n_checked, int(_COMMON_SHARE * len(self.folds)))
            self.folds[self.checked[:n_checked]] = -1
            checked = self.trial.take(slice(n_checked))._replace(folds=np.full(n_checked, -1))
        tasks, owners = [], []
        for k, (grove, each) in enumerate(zip(self.groves, own, strict=True)):
            if each.sum() <= _WORTH_GROWING * total:
                if self.is_long:
                    grove.batches, grove.depths = [], _DEPTHS[:0]
                continue
            plan, n_trees = self._plan(grove, each, each.sum() / total, max(gain, 0))
            grove.batches, grove.depths = [] if self.is_long else grove.batches, plan.depths
            size = len(self.folds) * self.trial.X.shape[1]
            folds = np.arange(grove.n_trees, n_trees) % N_FOLDS
            for start in range(0, len(folds), step := max(1, _TASK_VALUES // size)):
                positions, sample = self._sample(_TREE_ROWS, 102, k, start)
                self.seen.append(positions)
                own_plan = plan._replace(folds=folds[start : start + step])
                tasks.append((grove.view, sample, checked, own_plan, settings.seed(105, k, start)))
                owners.append(grove)
        for grove, batch in zip(
            owners, settings.workers.map(grow_batch, tasks, "tree"), strict=True
        ):
            grove.batches.append(batch)
        self.folds[self.checked] = self.trial.folds
        if not tasks:
            return self._weigh(rival, len(self.trial.X))[1]
        members, weights = self._weigh(rival, n_checked)
        if self.is_long:
            with np.errstate(divide="ignore"):
                logs = members.scores + np.log(np.concatenate(weights))[:, None]
            self.common_scores = log_sum(logs)
        return weights

    def refit(self, view: View, member: Fixed) -> list[StudentMixture]:
        """Fit a member of one shape to all the rows; clusters only to those of the trial."""
        rng = np.random.default_rng(self._settings.seed(106))
        if member.depths.any():
            rows, n_bytes = view.rows(self.trial, rng)[0], self._cell_bytes(view)
            n_trees = 1 + int(_MODEL_BYTES / 4 / n_bytes / len(member.bagged[0].weights))
            return [fit_fixed(view, rows, cells, member.ridge) for cells in member.cells[:n_trees]]
        sample = self._sample(max(_TRUNK_CELLS // self.trial.X.shape[1], 20_000), 107)[1]
        return [
            fit_fixed(
                view, view.rows(sample, rng)[0], np.zeros(len(sample.X), np.intp), member.ridge
            )
        ]
