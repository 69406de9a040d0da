"""Outlier detection by a density, with thresholds from rows that it did not see."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from skpolya._arrays import default_errstate
from skpolya._checks import check_number, refuse
from skpolya._estimators.held_out import held_out_scores
from skpolya._estimators.pickling import public
from skpolya._estimators.wrapper import DensityWrapper
from skpolya._multivariate.out_of_bag import row_hashes
from skpolya._parallel import blocks_of
from skpolya._random import Seed
from skpolya._types import Array

_N_TYPICAL = 128  # Draws that show what typical rows score. Each pattern of gaps scores them all.
_PATTERNS_AT_ONCE = 256
_LEAST_SPREAD = 0.1  # Nats. Rows with next to no cells all score alike.


@public
class PolyaOutlierDetector(OutlierMixin, DensityWrapper):
    """Flag the rows of lowest density, at a known rate of false alarms.

    The density is a `PolyaForestDensity`, so columns may be categorical and cells may be missing.
    A training row is always scored by trees that did not see it. So it cannot vouch for itself,
    and the threshold holds for fresh rows.

    Parameters
    ----------
    contamination : float, default=0.05
        The share of rows like the training ones to flag: above 0 and at most 0.5.
    categorical_features, bounds, periodic, n_jobs, random_state
        As in `PolyaForestDensity`.

    Attributes
    ----------
    density_ : PolyaForestDensity
    offset_ : float
        The score below which a row is an outlier.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> import numpy as np
    >>> from skpolya import PolyaOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> PolyaOutlierDetector().fit(X).predict([[0, 0, 0], [0, 6, 0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        contamination: float = 0.05,
        *,
        categorical_features: Any = "from_dtype",
        bounds: Any = None,
        periodic: bool | Sequence[bool] = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.contamination = contamination
        self.categorical_features = categorical_features
        self.bounds = bounds
        self.periodic = periodic
        self.n_jobs = n_jobs
        self.random_state = random_state

    @default_errstate
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the density and the threshold.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        y : None
            Ignored.

        Returns
        -------
        self : object
        """
        if check_number("contamination", self.contamination) > 0.5:
            raise refuse("contamination", self.contamination, "above 0 and at most 0.5")
        density = self._new_density(bounds=self.bounds, periodic=self.periodic).fit(X)
        rows = density._rows(X)
        scores = held_out_scores(density, rows)
        self._keep(X, density)
        self._typical = density._model.sample(_N_TYPICAL, np.random.default_rng(0))
        self._hashes, first, which = np.unique(
            row_hashes(rows), return_index=True, return_inverse=True
        )
        self._scores = self._as_if_complete(scores[first], np.isnan(rows[first]))
        self._reference = np.sort(self._scores[which])
        # A new row falls below the k-th of n with the chance k/(n + 1), which is Weibull's rule.
        self.offset_ = float(np.quantile(self._reference, self.contamination, method="weibull"))
        return self

    def _typical_scores(self, patterns: Array) -> Array:
        """Score the typical rows without the cells that each pattern marks: (n_patterns, n)."""
        scores = []
        for (block,) in blocks_of(len(patterns), _PATTERNS_AT_ONCE):
            rows = np.where(patterns[block, None], np.nan, self._typical)
            scores.append(self.density_._model.logpdf(rows.reshape(-1, rows.shape[2])))
        return np.concatenate(scores).reshape(len(patterns), -1)

    def _as_if_complete(self, scores: Array, gaps: Array) -> Array:
        """Put the log densities of rows with ``gaps`` on the scale of complete rows.

        They are moved and stretched as those of typical rows with the same gaps must be.
        """
        rows = np.flatnonzero(gaps.any(axis=1))
        if len(rows):
            patterns, which = np.unique(gaps[rows], axis=0, return_inverse=True)
            typical = self._typical_scores(np.vstack([patterns, np.zeros_like(gaps[:1])]))
            centres = typical.mean(axis=1)
            spreads = np.abs(typical - centres[:, None]).mean(axis=1) + _LEAST_SPREAD
            which = which.ravel()
            scores[rows] = (
                centres[-1] + (scores[rows] - centres[which]) * spreads[-1] / spreads[which]
            )
        return scores

    @default_errstate
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's log density, on one scale whatever its gaps. Lower is more unusual.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        rows = self._rows(X)
        hashes = row_hashes(rows)
        places = self._hashes[:-1].searchsorted(hashes)
        scores, is_fresh = self._scores[places], self._hashes[places] != hashes
        if is_fresh.any():
            fresh = rows[is_fresh]
            scores[is_fresh] = self._as_if_complete(
                self.density_._model.logpdf(fresh), np.isnan(fresh)
            )
        return scores

    def decision_function(self, X: ArrayLike) -> Array:
        """Return `score_samples` less ``offset_``: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Return −1 for each outlier among the rows of ``X``, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def p_values(self, X: ArrayLike) -> Array:
        """Return the chance that a row like the training ones scores as low as each row of ``X``.

        The least possible value is one over the number of training rows plus one.
        """
        check_is_fitted(self)
        n_as_low = self._reference.searchsorted(self.score_samples(X), "right")
        return (n_as_low + 1) / (len(self._reference) + 1)

    @default_errstate
    def explain(self, X: ArrayLike) -> Array:
        """Return how surprising each cell is, given the rest of its row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        surprise : ndarray of shape (n_samples, n_features)
            By how many nats the cell's conditional log density falls short of a typical cell's
            in its column. Near 0 is ordinary, and 5 is about 150 times less likely than that. A
            missing cell gets 0, and one outside ``bounds`` infinity.
        """
        rows, model = np.array(self._rows(X), dtype=float), self.density_._model
        is_outside = model.domain.is_outside(model.domain.enter(rows))
        gaps = np.isnan(rows)
        rows = np.vstack([np.where(is_outside, np.nan, rows), self._typical])
        whole, surprise = model.logpdf(rows), np.empty(rows.shape)
        for k in range(rows.shape[1]):
            surprise[:, k] = model.logpdf(np.where(np.arange(rows.shape[1]) == k, np.nan, rows))
        surprise -= whole[:, None]
        surprise = surprise[: len(gaps)] - surprise[len(gaps) :].mean(axis=0)
        return np.where(is_outside, np.inf, np.where(gaps, 0.0, surprise))
