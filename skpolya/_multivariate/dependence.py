"""Student mixtures of several sizes on mapped columns, with their held-out densities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skpolya._multivariate.correlations import Ridge, choose_ridge
from skpolya._multivariate.em import fit_mixture, fit_single, improve
from skpolya._multivariate.mapped import Map, Mapped, forward, knees_of, log_density
from skpolya._multivariate.student import StudentMixture
from skpolya._parallel import Workers
from skpolya._tree.settings import Settings
from skpolya._types import Array

_SIZES = (1, 3, 8, 24, 64, 160, 400)


class View(NamedTuple):
    """Rows under one way of mapping the columns.

    Attributes
    ----------
    z : (d, n) the mapped rows.
    log_jacobian : (n,)
    """

    maps: tuple[Map, ...]
    z: Array
    log_jacobian: Array

    @classmethod
    def of(cls, maps: tuple[Map, ...], rows: Array) -> "View":
        """Map ``rows`` (n, d)."""
        z, log_slopes = forward(maps, rows)
        return cls(maps, z, log_slopes.sum(axis=0))


class _Fold(NamedTuple):
    """The rows that a fit sees, (d, n), and those that it does not, each with their counts."""

    seen: Array
    counts: Array
    ridge: Ridge
    unseen: Array
    unseen_counts: Array
    knees: Array


class _Scored(NamedTuple):
    """A fold's mixture, the shrinkage that it was fitted with, and the unseen rows' log density."""

    mixture: StudentMixture
    ridge: Ridge
    scores: Array


def _fit_fold(
    fold: _Fold, size: int, single: StudentMixture | None, seed: np.random.SeedSequence
) -> list[_Scored]:
    """Fit a mixture, after the ``single`` component if there is none yet."""

    def scored(mixture: StudentMixture, ridge: Ridge) -> _Scored:
        return _Scored(mixture, ridge, log_density(fold.knees, mixture, fold.unseen))

    results = []
    if single is None:
        single = fit_single(fold.seen, fold.counts, fold.ridge)
        results.append(scored(single, fold.ridge))
    if size > 1:
        rng = np.random.default_rng(seed)
        free = fit_mixture(fold.seen, fold.counts, fold.ridge, size, single, rng)
        tried = [scored(free, fold.ridge)]
        # Only unseen rows can tell whether small components differ in shape.
        if len(fold.seen) > 2 and fold.counts.sum() < 200 * size * len(fold.seen):
            ridge = fold.ridge._replace(shared=True)
            tried.append(scored(improve(free, fold.seen, fold.counts, ridge, 2), ridge))
        results.append(max(tried, key=lambda each: _typical(each.scores, fold.unseen_counts)))
    return results


def _typical(logs: Array, counts: Array) -> float:
    """Average log densities, so that an outlier decides nothing."""
    return float(np.average(logs.clip(np.quantile(logs, 0.002)), weights=counts))


def _refine(fits: list[_Scored], z: Array, counts: Array) -> list[StudentMixture]:
    return [improve(fit.mixture, z, counts, fit.ridge, 3, learn=False) for fit in fits]


class Ladder:
    """Ever larger mixtures, cross-validated in one view.

    Attributes
    ----------
    rungs : for each size, the mixtures fitted without each fold.
    held_out : for each size, each row's log density under the mixture that did not see it.
    values : for each size, the mean of those.
    """

    def __init__(self, view: View, counts: Array, folds: Array) -> None:
        self.view, self._counts, knees = view, counts, knees_of(view.maps)
        limits = np.minimum(knees + 0.5, 1e4)
        self._drawn_in = view.z.clip(-limits, limits)
        ridge = choose_ridge(self._drawn_in, counts, folds)
        self._unseen = [folds == fold for fold in range(folds.max() + 1)]
        self._folds = [
            _Fold(
                self._drawn_in.compress(~unseen, axis=1),
                counts[~unseen],
                ridge,
                view.z.compress(unseen, axis=1),
                counts[unseen],
                knees,
            )
            for unseen in self._unseen
        ]
        self.rungs: list[list[_Scored]] = []
        self.held_out: list[Array] = []
        self.values: list[float] = []

    def task(self, fold: int, size: int, seed: np.random.SeedSequence) -> tuple:
        """Return the arguments with which `_fit_fold` makes a fold's next mixture."""
        single = self.rungs[0][fold].mixture if self.rungs else None
        return self._folds[fold], size, single, seed

    def add(self, results: Sequence[_Scored]) -> None:
        """Add a rung, from each fold's result."""
        logs = self.view.log_jacobian.copy()
        for unseen, result in zip(self._unseen, results, strict=True):
            logs[unseen] += result.scores
        self.rungs.append(list(results))
        self.held_out.append(logs)
        self.values.append(_typical(logs, self._counts))

    def is_promising(self, rival: float = -np.inf) -> bool:
        """Whether the next size might pay. ``rival`` is the best value of any finished ladder."""
        *below, value = self.values
        if not below:
            return False
        gain, n_columns = value - max(below), len(self.view.maps)
        # Eight can find what three miss. In many columns, clusters show first as factors.
        if len(below) == 1 and (n_columns < 32 or self._folds[0].ridge.noise is not None):
            return gain > -0.02 * n_columns
        # The larger the next size, the more it costs to try.
        return value > rival and gain > _SIZES[len(below)] / 1000

    def combine(self, workers: Workers, weights: Array) -> Mapped:
        """Refine the folds' mixtures on all rows, and average them by their sizes' ``weights``."""
        chosen, n_folds = np.flatnonzero(weights), len(self._folds)
        tasks = [
            ([self.rungs[rung][fold] for rung in chosen], self._drawn_in, self._counts)
            for fold in range(n_folds)
        ]
        shares = weights[chosen] / weights.sum() / n_folds
        mixtures = [
            replace(mixture, weights=share * mixture.weights)
            for refined in workers.map(_refine, tasks, "refit")
            for share, mixture in zip(shares, refined, strict=True)
        ]
        merged = []
        for freedom in sorted({mixture.freedom for mixture in mixtures}):
            alike = [(m.weights, m.means, m.whiteners) for m in mixtures if m.freedom == freedom]
            masses, means, whiteners = map(np.concatenate, zip(*alike, strict=True))
            merged.append(StudentMixture(masses, means, whiteners, freedom))
        return Mapped(self.view.maps, tuple(merged))


def climb(views: list[View], counts: Array, settings: Settings) -> list[Ladder]:
    """Cross-validate ever larger mixtures in each view, a task for each fold."""
    n_columns, n_rows = views[0].z.shape
    n_folds = 3 if n_rows < 8000 else 2
    folds = np.random.default_rng(settings.seed(100)).permutation(n_rows) % n_folds
    n_seen = min(counts.sum(), n_rows) * (1 - 1 / n_folds)
    climbing = ladders = [Ladder(view, counts, folds) for view in views]
    sizes = _SIZES[1 : 4 if settings.is_noiseless else None]
    # The first round fits the single components too, which saves sending the rows twice.
    for size in [size for size in sizes if size * max(5, n_columns / 4) <= n_seen] or [1]:
        tasks = [
            ladder.task(fold, size, settings.seed(101, size, fold, ladders.index(ladder)))
            for ladder in climbing
            for fold in range(n_folds)
        ]
        results = settings.workers.map(_fit_fold, tasks, f"mixture of {size}")
        for k, ladder in enumerate(climbing):
            for rung in zip(*results[k * n_folds : (k + 1) * n_folds], strict=True):
                ladder.add(rung)
        finished = [each for each in ladders if each not in climbing or not each.is_promising()]
        rival = max((max(each.values) for each in finished), default=-np.inf)
        climbing = [each for each in climbing if each.is_promising(rival)]
        if not climbing:
            break
    return ladders
