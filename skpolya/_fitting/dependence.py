"""Student mixtures of several sizes on mapped columns, with their held-out densities."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skpolya._densities.mapped import Map, Mapped, NormalScores, forward, log_density
from skpolya._densities.student import StudentMixture
from skpolya._fitting.correlations import Ridge, choose_ridge
from skpolya._fitting.settings import Settings
from skpolya._fitting.student_fit import fit_mixture, fit_single, improve
from skpolya._types import Array

_SIZES = (3, 8, 24, 64)
_N_FOLDS = 3


class View(NamedTuple):
    """One way of mapping the columns, and the mixtures fitted in it.

    Attributes
    ----------
    z : (d, n) the mapped rows, with outliers drawn in.
    ladders : for each fold, the mixtures fitted without it, by increasing size.
    held_out : (n_sizes, n) each row's log density under the mixtures that did not see it.
    """

    maps: tuple[Map, ...]
    z: Array
    ridge: Ridge
    ladders: list[list[StudentMixture]]
    held_out: Array


def _climb(
    z: Array,
    counts: Array,
    held: Array,
    ridge: Ridge,
    fold: int,
    quick: bool,
    seed: np.random.SeedSequence,
) -> list[StudentMixture]:
    """Fit ever larger mixtures to the rows that are not ``held``, until those that are object."""
    rng = np.random.default_rng(seed)
    train, test = z.compress(~held, axis=1), z.compress(held, axis=1)
    ladder = [fit_single(train, counts[~held], ridge)]
    values = [np.average(ladder[0].logpdf(test), weights=counts[held])]
    for k, size in enumerate(_SIZES[: 3 if quick else None]):
        if size * max(5, len(z) / 4) > counts[~held].sum() or size > train.shape[1]:
            break
        ladder.append(
            fit_mixture(train, counts[~held], ridge, size, ladder[0], (fold + k) % 2 == 0, rng)
        )
        values.append(np.average(ladder[-1].logpdf(test), weights=counts[held]))
        # Three components can miss structure that eight find, so one rung may fail by a little.
        if values[-1] < max(values[:-1]) - (0.02 * len(z) if k == 0 and len(z) < 32 else 0):
            break
    return ladder


def _seconds(z: Array) -> float:
    return z.size * (len(z) + 30) * 4e-7


def fit_views(
    mappings: list[tuple[Map, ...]], rows: Array, counts: Array, settings: Settings
) -> list[View]:
    """Cross-validate a ladder of mixtures under each mapping, a task for each fold."""
    folds = np.random.default_rng(settings.seed(100)).permutation(len(rows)) % _N_FOLDS
    mapped = [forward(maps, rows) for maps in mappings]
    prepared = []
    for maps, (z, _) in zip(mappings, mapped, strict=True):
        limits = np.array([[m.knee + 0.5 if isinstance(m, NormalScores) else 1e4] for m in maps])
        inside = z.clip(-limits, limits)
        prepared.append((inside, choose_ridge(inside, counts, folds)))
    tasks = [
        (z, counts, folds == fold, ridge, fold, settings.quick, settings.seed(101, k, fold))
        for k, (z, ridge) in enumerate(prepared)
        for fold in range(_N_FOLDS)
    ]
    results = settings.workers.worth(_seconds(rows.T)).map(_climb, tasks, "mixture")
    views = []
    for k, (maps, (z, log_slopes)) in enumerate(zip(mappings, mapped, strict=True)):
        ladders = results[k * _N_FOLDS : (k + 1) * _N_FOLDS]
        n_sizes = max(map(len, ladders))
        held_out = np.empty((n_sizes, len(rows)))
        for fold, ladder in enumerate(ladders):
            test = z.compress(folds == fold, axis=1)
            logs = [log_density(maps, mixture, test) for mixture in ladder]
            held_out[:, folds == fold] = logs + logs[-1:] * (n_sizes - len(ladder))
        views.append(View(maps, *prepared[k], ladders, held_out + log_slopes.sum(axis=0)))
    return views


def combine(view: View, counts: Array, settings: Settings, weights: Array) -> Mapped:
    """Average the folds' mixtures by their sizes' ``weights``, after a few steps on all rows."""
    chosen = []
    for ladder in view.ladders:
        own = np.bincount(np.minimum(np.arange(len(weights)), len(ladder) - 1), weights)
        chosen += [(w / weights.sum() / _N_FOLDS, m) for w, m in zip(own, ladder, strict=True) if w]
    tasks = [(mixture, view.z, counts, view.ridge, 3, False) for _, mixture in chosen]
    mixtures = settings.workers.worth(_seconds(view.z) / 2).map(improve, tasks, "refit")
    mixtures = [
        replace(m, weights=w * m.weights) for (w, _), m in zip(chosen, mixtures, strict=True)
    ]
    merged = []
    for freedom in sorted({mixture.freedom for mixture in mixtures}):
        alike = [(m.weights, m.means, m.whiteners) for m in mixtures if m.freedom == freedom]
        shares, means, whiteners = map(np.concatenate, zip(*alike, strict=True))
        merged.append(StudentMixture(shares, means, whiteners, freedom))
    return Mapped(view.maps, tuple(merged))
