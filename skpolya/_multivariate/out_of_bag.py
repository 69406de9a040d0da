"""Honest scores for the training rows: each by the members that were fitted without it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skpolya._multivariate.coordinates import Sample
from skpolya._multivariate.joint import Joint
from skpolya._multivariate.points import Points
from skpolya._types import Array

_LEVELS = [0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.95]  # Where scores are matched; linear between.
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio.


def row_hashes(X: Array) -> Array:
    """Return a number for each row that is the same for equal rows."""
    hashes = np.zeros(len(X), np.uint64)
    for column in X.T:
        values = np.where(np.isnan(column), np.nan, column.astype(float) + 0.0)
        hashes = (hashes ^ values.view(np.uint64)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    return hashes


def find_lone_levels(points: Points, n_levels: Array) -> dict[int, Array]:
    """Return `OutOfBag.lone_levels`. Each array has a last entry, False, for the unseen code."""
    lone = {}
    for column in np.flatnonzero(n_levels):
        codes = points.rows[:, column]
        sizes = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=n_levels[column])
        lone[int(column)] = np.append(sizes[: n_levels[column]] == 1, False)
    return lone


def _gather(answer: Callable[[int, Array], Array], X: Array, folds: Array) -> Array:
    """Answer for the rows of each fold together, and put the answers in the rows' order."""
    answers = [answer(int(fold), X[folds == fold]) for fold in np.unique(folds)]
    return np.concatenate(answers)[folds.argsort(kind="stable").argsort()]


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Answers as `Joint` does, except that a training row never vouches for itself.

    Other rows get the answers of the ``whole`` fit. This is no part of a stored model.

    Attributes
    ----------
    X : the training rows.
    places, folds : the positions in ``X`` of the rows that members saw, and their folds.
    without : from a fold to the density that was fitted without it.
    common, common_scores : points that every tree left out, if any, and the whole forest's scores.
    lone_levels : for each categorical column, which codes belong to one point alone.
    """

    whole: Joint
    X: Array
    places: Array
    folds: Array
    without: Callable[[int], Joint]
    common: Sample
    common_scores: Array
    lone_levels: dict[int, Array]

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        hashes, first = np.unique(row_hashes(self.X[self.places]), return_index=True)
        return hashes, self.folds[first]

    @cached_property
    def _shortfall(self) -> tuple[Array, Array]:
        """Quantiles of the common points' scores by one fold, and how far they fall short.

        A fold has few trees, fitted to fewer rows, so it finds rows stranger than they are.
        """
        if not len(self.common_scores):
            return np.zeros(1), np.zeros(1)
        scores = _gather(
            lambda fold, X: self.without(fold).logpdf(X), self.common.X, self.common.folds
        )
        low, high = np.quantile([scores, self.common_scores], _LEVELS, axis=1).T
        return low, high - low

    def _folds(self, X: Array) -> Array:
        """Return the fold of each row, or −1 if no member has seen it."""
        (known, folds), hashes = self._index, row_hashes(X)
        found = known[:-1].searchsorted(hashes)
        return np.where(known[found] == hashes, folds[found], -1)

    def _as_fresh(self, rows: Array) -> Array:
        """Turn the levels that only these rows have into the code of an unseen level."""
        rows = np.array(rows, dtype=float)
        for column, is_lone in self.lone_levels.items():
            codes = np.nan_to_num(rows[:, column], nan=len(is_lone) - 1).astype(np.intp)
            rows[is_lone[codes], column] = len(is_lone) - 1
        return rows

    def logpdf(self, X: Array) -> Array:
        """Return the log density of each row of ``X``, on the scale of fresh rows' scores."""

        def score(fold: int, rows: Array) -> Array:
            if fold < 0:
                return self.whole.logpdf(rows)
            logs = self.without(fold).logpdf(self._as_fresh(rows))
            return logs + np.interp(logs, *self._shortfall)

        return _gather(score, X, self._folds(X))

    def level_probabilities(self, column: int, X: Array) -> Array:
        """Return those of a categorical ``column``, given the rest of each row."""

        def answer(fold: int, rows: Array) -> Array:
            if fold < 0:
                return self.whole.level_probabilities(column, rows)
            return self.without(fold).level_probabilities(column, self._as_fresh(rows))

        return _gather(answer, X, self._folds(X))
