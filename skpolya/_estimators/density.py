"""The methods that the two estimators share."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skpolya._checks import check_flag, check_int, check_number, refuse
from skpolya._data.autocorrelation import autocorrelation_time
from skpolya._estimators import parameters
from skpolya._estimators.fitting import (
    Reading,
    comparable_bandwidth,
    fit_adaptive,
    fit_paper,
    sphere_domain,
)
from skpolya._estimators.inputs import DTYPES, check_finite, check_rows, read_weights
from skpolya._estimators.pickling import StoredEstimator
from skpolya._laws.law import Law
from skpolya._laws.table import Table
from skpolya._random import Seed, generator
from skpolya._types import Array


class BasePolyaDensity(DensityMixin, StoredEstimator):
    """Validation and delegation; subclasses add only their parameters."""

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the density. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeated rows. Other weights are relative.

        Returns
        -------
        self : object
        """
        rows = check_array(X, dtype=DTYPES, ensure_all_finite=False, estimator=self, input_name="X")
        params, (n_rows, n_columns) = self.get_params(deep=False), rows.shape
        parameters.check_width(params, rows.shape)
        settings = parameters.read_settings(params, n_rows, n_columns)
        kernel, cutoff = parameters.read_kernel(params), parameters.read_cutoff(params)
        span = check_finite(rows, "X", type(self).__name__, settings.workers)
        weights = read_weights(sample_weight, n_rows, settings.workers)
        if parameters.is_spherical(params, n_columns):
            domain = sphere_domain(rows, weights)
        else:
            domain = parameters.read_domain(params, n_columns)
        check_rows(rows, span, weights, domain, getattr(X, "columns", None))

        correlation = parameters.read_correlation(params) or autocorrelation_time(rows)
        reading = Reading(kernel, parameters.read_resolutions(params, n_columns), correlation)

        evidence = None
        if params["prior"] == "paper":
            model, fit, evidence = fit_paper(rows, weights, domain, reading, settings, cutoff)
        else:
            model, fit = fit_adaptive(rows, weights, domain, reading, settings)
        if kernel is None:
            bandwidth = comparable_bandwidth(model, weights.total, params["kernel"])
        else:
            bandwidth = kernel.bandwidth
        if fit.diagnostics.problem:
            warnings.warn(fit.diagnostics.problem, ConvergenceWarning, stacklevel=2)

        validate_data(self, X, skip_check_array=True)
        self._model, self.bandwidth_ = model, bandwidth
        self.resolution_ = np.array([each.resolution if each else 0.0 for each in model.recordings])
        self.autocorrelation_time_ = correlation
        self.depths_, self.depth_weights_ = fit.depths, fit.depth_weights
        self.ess_, self.r_hat_ = fit.diagnostics.ess, fit.diagnostics.r_hat
        if evidence is None:
            self.__dict__.pop("log_marginal_likelihood_", None)
        else:
            self.log_marginal_likelihood_ = evidence
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=DTYPES)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log of the posterior mean density.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Finite within ``bounds``, and ``-inf`` outside.
        """
        rows = self._rows(X)
        return self._model.logpdf(rows)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the sum of `score_samples` over the rows of ``X``. ``y`` is ignored."""
        return float(self.score_samples(X).sum())

    def pdf(self, X: ArrayLike) -> Array:
        """Return the posterior mean density at the rows of ``X``: shape (n_samples,)."""
        scores = self.score_samples(X)
        return np.exp(scores, out=scores)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Draw rows from exactly the density that `score_samples` scores.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None
            None gives fresh draws at each call.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        return self._model.sample(check_int("n_samples", n_samples, 0), generator(random_state))

    def _table(self, method: str) -> Table:
        check_is_fitted(self)
        if not isinstance(self._model.density, Table):
            raise ValueError(
                f"{method} needs a fit to one column, not {self.n_features_in_}. "
                f"Use marginal(column).{method} or conditional(X, column).{method}."
            )
        return self._model.density

    def cdf(self, X: ArrayLike) -> Array:
        """Return the distribution function of a one-column fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, 1) or (n_samples,)

        Returns
        -------
        probabilities : ndarray of shape (n_samples,)
        """
        table = self._table("cdf")
        if np.ndim(X) < 2:
            return table.cdf(
                check_array(np.atleast_1d(X), dtype=DTYPES, ensure_2d=False, input_name="X")
            )
        return table.cdf(self._rows(X)[:, 0])

    def ppf(self, q: ArrayLike) -> Array:
        """Return the quantiles of a one-column fit: the inverse of `cdf`.

        Parameters
        ----------
        q : float or array-like
            Probabilities from 0 to 1.

        Returns
        -------
        quantiles : float or ndarray, shaped like ``q``
        """
        table, levels = self._table("ppf"), np.asarray(q, dtype=float)
        invalid = levels[~((levels >= 0) & (levels <= 1))]
        if len(invalid):
            raise refuse("q", float(invalid[0]), "a probability from 0 to 1")
        return table.ppf(levels.ravel()).reshape(levels.shape)[()]

    def _posterior_rows(self, X: ArrayLike) -> Array:
        rows = self._rows(X)
        if self._model.posterior is None:
            raise ValueError(
                f"Posterior draws and bands need a fit to one or two columns, not {rows.shape[1]}. "
                "Fit the columns of interest by themselves."
            )
        return rows

    def sample_densities(
        self, X: ArrayLike, n_draws: int = 100, random_state: Seed = None
    ) -> Array:
        """Draw densities from the posterior of a fit to one or two columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Where to evaluate the draws.
        n_draws : int, default=100
        random_state : int, RandomState, Generator or None, default=None
            An int gives the same densities whatever ``X``.

        Returns
        -------
        densities : ndarray of shape (n_draws, n_samples)
        """
        rows = self._posterior_rows(X)
        return self._model.draw(rows, check_int("n_draws", n_draws, 0), generator(random_state))

    def credible_band(
        self, X: ArrayLike, level: float = 0.9, simultaneous: bool = False
    ) -> tuple[Array, Array]:
        """Return a credible band for the density of one or two columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        level : float, default=0.9
            The posterior probability, between 0 and 1, that the density lies within the band.
        simultaneous : bool, default=False
            Whether that holds at all the rows of ``X`` at once, rather than at each.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples,)
            On the density scale.
        """
        return self._band(self._posterior_rows(X), level, simultaneous)

    def _band(self, rows: Array, level: float, simultaneous: bool) -> tuple[Array, Array]:
        if check_number("level", level) >= 1:
            raise refuse("level", level, "between 0 and 1")
        lower, upper = self._model.band(rows, level, check_flag("simultaneous", simultaneous))
        return lower, upper

    def _column(self, column: int | str) -> int:
        check_is_fitted(self)
        if self._model.domain.centre is not None:
            raise ValueError(
                'A fit with metric="haversine" has no marginal or conditional laws. '
                "Fit with bounds and a periodic longitude instead."
            )
        names, n_columns = list(getattr(self, "feature_names_in_", [])), self.n_features_in_
        if isinstance(column, str) and column in names:
            return names.index(column)
        also = "a name in feature_names_in_ or " if names else ""
        return check_int("column", column, -n_columns, n_columns - 1, also) % n_columns

    def marginal(self, column: int | str) -> Law:
        """Return the law of one column, with the others integrated out.

        Parameters
        ----------
        column : int or str
            Its position, or its name if the fit had names.

        Returns
        -------
        law : Law
        """
        position = self._column(column)
        return self._model.marginal(position)

    def conditional(self, X: ArrayLike, column: int | str) -> Law:
        """Return the law of one column given the others, for each row of ``X``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features - 1)
            The other columns, in order.
        column : int or str
            Its position, or its name if the fit had names.

        Returns
        -------
        laws : Law
            Of shape (n_samples,).
        """
        position, n_others = self._column(column), self.n_features_in_ - 1
        if not n_others:
            raise ValueError("conditional needs a fit to two or more columns. Use marginal(0).")
        others = check_array(X, dtype=DTYPES, estimator=self, input_name="X")
        if others.shape[1] != n_others:
            raise ValueError(
                f"X must hold the {n_others} column(s) other than {column!r}, "
                f"but has {others.shape[1]}."
            )
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            expected = list(np.delete(self.feature_names_in_, position))
            if list(X.columns) != expected:
                raise ValueError(f"X must have the columns {expected}, but has {list(X.columns)}.")
        return self._model.conditional(others, position)
