"""Honest scores for the training rows: each by the members that were fitted without it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skpolya._multivariate.joint import Joint
from skpolya._types import Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio.


def row_hashes(X: Array) -> Array:
    """Return a number for each row that is the same for equal rows."""
    hashes = np.zeros(len(X), np.uint64)
    for column in X.T:
        values = np.where(np.isnan(column), np.nan, column.astype(float) + 0.0)
        hashes = (hashes ^ values.view(np.uint64)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    return hashes


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Answers as `Joint` does, except that a training row never vouches for itself.

    Other rows get the answers of the ``whole`` fit. This is no part of a stored model.

    Attributes
    ----------
    X : the training rows.
    places, folds : the positions in ``X`` of the rows that members saw, and their folds.
    without : from a fold to the density that was fitted without it.
    """

    whole: Joint
    X: Array
    places: Array
    folds: Array
    without: Callable[[int], Joint]

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        hashes, first = np.unique(row_hashes(self.X[self.places]), return_index=True)
        return hashes, self.folds[first]

    def _apply(self, method: Callable[[Joint, Array], Array], X: Array) -> Array:
        (known, known_folds), hashes = self._index, row_hashes(X)
        found = known[:-1].searchsorted(hashes)
        folds = np.where(known[found] == hashes, known_folds[found], -1)
        groups = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        answers = [
            method(self.whole if folds[rows[0]] < 0 else self.without(folds[rows[0]]), X[rows])
            for rows in groups
        ]
        return np.concatenate(answers)[np.concatenate(groups).argsort()]

    def logpdf(self, X: Array) -> Array:
        """Return the log density of each row of ``X``."""
        return self._apply(Joint.logpdf, X)

    def level_probabilities(self, column: int, X: Array) -> Array:
        """Return those of a categorical ``column``, given the rest of each row."""
        return self._apply(lambda joint, rows: joint.level_probabilities(column, rows), X)
