"""Fitting, scoring and sampling: what a density estimator needs to stand in for KernelDensity."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from skpolya._arrays import default_errstate
from skpolya._checks import check_int
from skpolya._data.autocorrelation import autocorrelation_time
from skpolya._estimators import parameters
from skpolya._estimators.fitting import (
    Reading,
    Result,
    comparable_bandwidth,
    fit_adaptive,
    fit_censored,
    fit_paper,
    sphere_domain,
)
from skpolya._estimators.inputs import (
    check_angles,
    check_bounds,
    check_values,
    read_ends,
    read_weights,
)
from skpolya._estimators.pickling import StoredEstimator
from skpolya._estimators.schema import Schema, check_table
from skpolya._multivariate.out_of_bag import OutOfBag
from skpolya._random import Seed, generator
from skpolya._types import Array

_STORED_SCORES = 2**18  # Out-of-bag scores that are worth computing only to store them.


class DensityCore(DensityMixin, StoredEstimator):
    """Checks the input and keeps the fit. The classes built on it add methods and parameters."""

    _out_of_bag: OutOfBag | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _parameters(self) -> dict[str, Any]:
        """Return every parameter, even those that a subclass's ``__init__`` leaves out."""
        ours = next(cls for cls in type(self).__mro__ if cls.__module__ == "skpolya")
        return {name: getattr(self, name, default) for name, default in vars(ours()).items()}

    @default_errstate
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the density. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows. Columns may be categorical, and cells may be missing.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeated rows. Other weights are relative.

        Returns
        -------
        self : object
        """
        table, params = check_table(X, self), self._parameters()
        n_rows, n_columns = table.shape
        parameters.check_width(params, table.shape)
        settings = parameters.read_settings(params, n_rows, n_columns)
        kernel, cutoff = parameters.read_kernel(params), parameters.read_cutoff(params)
        weights = read_weights(sample_weight, n_rows, settings.workers)
        schema = Schema.learn(table, params["categorical_features"], weights.raw)
        rows = schema.encode(table)
        extremes = check_values(rows, weights, schema.labels, settings.workers)
        parameters.check_categories(params, schema)
        if parameters.is_spherical(params, n_columns):
            check_angles(rows if weights.raw is None else rows[weights.raw > 0])
            domain = sphere_domain(rows, weights)
        else:
            domain = parameters.read_domain(params, schema.n_levels)
            check_bounds(extremes, domain, schema.labels)
        correlation = parameters.read_correlation(params) or autocorrelation_time(rows)
        reading = Reading(kernel, parameters.read_resolutions(params, n_columns), correlation)

        if params["prior"] == "paper":
            result = fit_paper(rows, weights, domain, reading, settings, cutoff)
        else:
            result = fit_adaptive(rows, weights, domain, reading, settings)
        return self._keep(table, schema, result, reading, weights.total)

    @default_errstate
    def fit_intervals(
        self, lower: ArrayLike, upper: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit one column whose rows are known only to lie in intervals.

        Parameters
        ----------
        lower, upper : array-like of shape (n_samples,)
            Each row lies above ``lower`` and at or below ``upper``. Equal ends are an exact value,
            and an infinite end is censoring.
        sample_weight : array-like of shape (n_samples,), default=None
            As in `fit`. For a histogram, pass the edges of its bins and their counts. Shares
            or percentages are worth 1,000 rows.

        Returns
        -------
        self : object
        """
        params = self._parameters()
        parameters.check_takes_intervals(params)
        domain = parameters.read_domain(params, np.zeros(1, int))
        lower, upper = read_ends(lower, upper, domain)
        settings = parameters.read_settings(params, len(lower), 1)
        weights = read_weights(sample_weight, len(lower), settings.workers)
        known = np.where(np.isfinite(upper), upper, lower)[:, None]
        correlation = parameters.read_correlation(params) or autocorrelation_time(known)
        reading = Reading(None, [None], correlation)
        result = fit_censored(lower, upper, weights, domain, reading, settings)
        return self._keep(known, Schema.learn(known, None, None), result, reading, weights.total)

    def _keep(
        self, table: Any, schema: Schema, result: Result, reading: Reading, n_rows: float
    ) -> Self:
        """Replace any earlier fit by this one."""
        model, fit, out_of_bag, evidence = result
        if reading.kernel is None:
            bandwidth = comparable_bandwidth(model, n_rows, self._parameters()["kernel"])
        else:
            bandwidth = reading.kernel.bandwidth
        if fit.diagnostics.problem:
            warnings.warn(fit.diagnostics.problem, ConvergenceWarning, stacklevel=4)
        validate_data(self, table, skip_check_array=True)
        for name in ("log_marginal_likelihood_", "oob_scores_"):
            self.__dict__.pop(name, None)
        if out_of_bag is not None and len(out_of_bag.X) <= _STORED_SCORES:
            out_of_bag = replace(out_of_bag, X=np.array(out_of_bag.X))  # The caller may change it.
        self._schema, self._model, self._out_of_bag = schema, model, out_of_bag
        self.bandwidth_, self.autocorrelation_time_ = bandwidth, reading.correlation
        self.depths_, self.depth_weights_ = fit.depths, fit.depth_weights
        self.ess_, self.r_hat_ = fit.diagnostics.ess, fit.diagnostics.r_hat
        if evidence is not None:
            self.log_marginal_likelihood_ = evidence
        return self

    def __getstate__(self) -> dict[str, Any]:
        if self._out_of_bag is not None and len(self._out_of_bag.X) <= _STORED_SCORES:
            _ = self.oob_scores_
        state = super().__getstate__()
        state["attributes"].pop("_out_of_bag", None)
        return state

    @cached_property
    @default_errstate
    def oob_scores_(self) -> Array:
        """The log density of each training row under the trees that did not see it."""
        if self._out_of_bag is None:
            raise AttributeError(
                "oob_scores_ needs a fit to several columns. Past "
                f"{_STORED_SCORES:,} rows, a stored model has them only if they were read first."
            )
        return self._out_of_bag.logpdf(self._out_of_bag.X)

    @property
    def categories_(self) -> list[Array | None]:
        """The levels of each categorical column, in order, and None for each numeric one."""
        return list(self._schema.categories)

    @property
    def resolution_(self) -> Array:
        """The typical width that a value of each column stood for; 0 if it has no ties."""
        return np.array([each.resolution if each else 0.0 for each in self._model.recordings])

    def _checked_table(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        table = check_table(X, self)
        return validate_data(self, table, reset=False, skip_check_array=True)

    def _encoded(self, table: Any) -> Array:
        rows = self._schema.encode(table)
        assert_all_finite(rows, allow_nan=True, input_name="X")
        if self._model.domain.centre is not None:
            check_angles(rows)
        return rows

    def _rows(self, X: ArrayLike) -> Array:
        """Check rows like the training ones, and return them as the model takes them."""
        return self._encoded(self._checked_table(X))

    @default_errstate
    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log of the posterior mean density.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Finite within ``bounds``, and ``-inf`` outside. Missing cells are integrated out, and a
            categorical cell contributes a probability.
        """
        rows = self._rows(X)
        return self._model.logpdf(rows)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the sum of `score_samples` over the rows of ``X``. ``y`` is ignored."""
        return float(self.score_samples(X).sum())

    @default_errstate
    def pdf(self, X: ArrayLike) -> Array:
        """Return the posterior mean density at the rows of ``X``: shape (n_samples,)."""
        scores = self.score_samples(X)
        return np.exp(scores, out=scores)

    @default_errstate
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
            Of floats, unless some labels are not numbers. `synthesize` gives a table instead.
        """
        check_is_fitted(self)
        rows = self._model.sample(check_int("n_samples", n_samples, 0), generator(random_state))
        return self._schema.to_array(rows)
