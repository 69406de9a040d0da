"""The quantiles of one column, and posterior draws and bands for one or two."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skpolya._arrays import default_errstate
from skpolya._checks import check_flag, check_int, check_number, refuse
from skpolya._estimators.core import DensityCore
from skpolya._estimators.schema import check_table
from skpolya._laws.drawn_tables import DrawnTables
from skpolya._laws.law import Law
from skpolya._laws.table import Table
from skpolya._random import Seed, generator
from skpolya._types import Array


class UncertaintyMethods(DensityCore):
    """The methods that need a fit to one or two columns."""

    def _table(self, method: str) -> Table:
        check_is_fitted(self)
        if not isinstance(self._model.density, Table):
            raise ValueError(
                f"{method} needs a fit to one column of numbers. Fit that column alone, or use "
                "the law that marginal(column) or conditional(X, column) returns."
            )
        return self._model.density

    @default_errstate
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
            values = check_table(np.ma.reshape(np.ma.asarray(X), (-1, 1)), self)
        else:
            values = self._checked_table(X)
        return Law(table, False).cdf(self._schema.encode(values)[:, 0])

    @default_errstate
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
        self._check_posterior()
        if np.isnan(rows).any():
            raise ValueError("X contains NaN, but posterior draws and bands need every cell.")
        return rows

    def _check_posterior(self) -> None:
        if self._model.posterior is None:
            raise ValueError(
                "Posterior draws and bands need a fit to one or two columns of numbers; "
                "the marginal of a wider fit keeps no posterior. Fit those columns by themselves."
            )

    @default_errstate
    def sample_laws(self, n_draws: int, random_state: Seed = None) -> Law:
        """Draw laws from the posterior of a fit to one column.

        Any summary of the draws, such as their ``mean()`` or ``ppf(0.9)``, is a sample from that
        summary's posterior, and its quantiles are a credible interval.

        Parameters
        ----------
        n_draws : int
        random_state : int, RandomState, Generator or None, default=None

        Returns
        -------
        laws : Law
            Of shape (n_draws,).
        """
        table = self._table("sample_laws")
        model, rng = self._model, generator(random_state)
        self._check_posterior()
        n_draws = check_int("n_draws", n_draws, 1)
        source = DrawnTables.of(table, lambda x: model.draw(x[:, None], n_draws, rng), n_draws)
        return model.as_law(source, 0)

    @default_errstate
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

    @default_errstate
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
