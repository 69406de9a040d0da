"""Student mixtures of several sizes on mapped columns, with their held-out densities."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skpolya._densities.mapped import Map, Mapped, NormalScores, forward, log_density
from skpolya._densities.student import StudentMixture
from skpolya._fitting.correlations import choose_ridge
from skpolya._fitting.settings import Settings
from skpolya._fitting.student_fit import fit_mixture, fit_single, improve
from skpolya._types import Array

_SIZES = (1, 3, 8, 24, 64, 160, 400)


class View:
    """One way of mapping the columns, and the ladder of mixtures fitted in it.

    Attributes
    ----------
    rungs : for each size, the mixtures fitted without each fold.
    held_out : for each size, each row's log density under the mixture that did not see it.
    values : for each size, the mean of those.
    """

    def __init__(self, maps: tuple[Map, ...], rows: Array, counts: Array, folds: Array) -> None:
        self.maps, self._counts, self._folds = maps, counts, folds
        self._z, log_slopes = forward(maps, rows)
        self._log_jacobian = log_slopes.sum(axis=0)
        limits = np.array([[m.knee + 0.5 if isinstance(m, NormalScores) else 1e4] for m in maps])
        self._drawn_in = self._z.clip(-limits, limits)
        self._ridge = choose_ridge(self._drawn_in, counts, folds)
        self.rungs: list[list[StudentMixture]] = []
        self.held_out: list[Array] = []
        self.values: list[float] = []

    def task(self, fold: int, seed: np.random.SeedSequence) -> tuple:
        """Return the arguments with which `_fit` makes a fold's next mixture."""
        seen, rung = self._folds != fold, len(self.rungs)
        data = self._drawn_in.compress(seen, axis=1), self._counts[seen], self._ridge
        if not rung:
            return fit_single, *data
        rng = np.random.default_rng(seed)
        return fit_mixture, *data, _SIZES[rung], self.rungs[0][fold], (fold + rung) % 2 == 1, rng

    def add(self, mixtures: list[StudentMixture]) -> None:
        """Add a rung, and score the rows that each of its mixtures did not see."""
        logs = self._log_jacobian.copy()
        for fold, mixture in enumerate(mixtures):
            unseen = self._folds == fold
            logs[unseen] += log_density(self.maps, mixture, self._z.compress(unseen, axis=1))
        self.rungs.append(mixtures)
        self.held_out.append(logs)
        # An outlier must not decide how far the ladder goes.
        self.values.append(np.average(logs.clip(np.quantile(logs, 0.002)), weights=self._counts))

    def is_promising(self, rival: float = -np.inf) -> bool:
        """Whether the next size might pay. ``rival`` is the best value of any finished ladder."""
        *below, value = self.values
        if not below:
            return True
        gain = value - max(below)
        if len(below) == 1 and len(self.maps) < 32:  # Eight can find what three miss.
            return gain > -0.02 * len(self.maps)
        # The larger the next size, the more it costs to try.
        return value > rival and gain > _SIZES[len(below)] / 1000

    def combine(self, settings: Settings, weights: Array) -> Mapped:
        """Refine the folds' mixtures on all rows, and average them by their sizes' ``weights``."""
        chosen = np.flatnonzero(weights)
        tasks = [
            (mixture, self._drawn_in, self._counts, self._ridge, 3, False)
            for rung in chosen
            for mixture in self.rungs[rung]
        ]
        seconds = _seconds(self._z, sum(_SIZES[rung] for rung in chosen)) / 5
        refitted = settings.workers.worth(seconds, threads=True).map(improve, tasks, "refit")
        n_folds = len(self.rungs[0])
        shares = np.repeat(weights[chosen] / weights.sum() / n_folds, n_folds)
        mixtures = [
            replace(m, weights=s * m.weights) for s, m in zip(shares, refitted, strict=True)
        ]
        merged = []
        for freedom in sorted({mixture.freedom for mixture in mixtures}):
            alike = [(m.weights, m.means, m.whiteners) for m in mixtures if m.freedom == freedom]
            masses, means, whiteners = map(np.concatenate, zip(*alike, strict=True))
            merged.append(StudentMixture(masses, means, whiteners, freedom))
        return Mapped(self.maps, tuple(merged))


def _seconds(z: Array, n_components: int) -> float:
    """Guess how long it takes to fit a rung."""
    return z.size * (len(z) + 60) * (n_components + 2) * 3e-9


def _fit(function: Callable[..., StudentMixture], *arguments: Any) -> StudentMixture:
    return function(*arguments)


def fit_views(
    mappings: list[tuple[Map, ...]], rows: Array, counts: Array, settings: Settings
) -> list[View]:
    """Cross-validate ever larger mixtures under each mapping, a task for each fold."""
    n_folds = 3 if len(rows) < 8000 else 2
    folds = np.random.default_rng(settings.seed(100)).permutation(len(rows)) % n_folds
    workers = settings.workers.worth(_seconds(rows.T, 1), threads=True)
    views = workers.map(View, [(maps, rows, counts, folds) for maps in mappings], "mapping")
    n_seen = min(counts.sum(), len(rows)) * (1 - 1 / n_folds)
    climbing = views
    for size in _SIZES[: 4 if settings.blurred else None]:
        if size > 1 and size * max(5, rows.shape[1] / 4) > n_seen:
            break
        tasks = [
            view.task(fold, settings.seed(101, size, fold, views.index(view)))
            for view in climbing
            for fold in range(n_folds)
        ]
        workers = settings.workers.worth(len(climbing) * _seconds(rows.T, size), threads=True)
        mixtures = workers.map(_fit, tasks, f"mixture of {size}")
        for k, view in enumerate(climbing):
            view.add(mixtures[k * n_folds : (k + 1) * n_folds])
        finished = [view for view in views if view not in climbing or not view.is_promising()]
        rival = max((max(view.values) for view in finished), default=-np.inf)
        climbing = [view for view in climbing if view.is_promising(rival)]
    return views
