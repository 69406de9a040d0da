"""Marginals, conditionals, imputation and synthetic rows: the rest of a density estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from skpolya._arrays import default_errstate
from skpolya._checks import as_list, check_flag, check_int, refuse
from skpolya._estimators import parameters
from skpolya._estimators.containers import labels_of
from skpolya._estimators.schema import check_table
from skpolya._estimators.uncertainty import UncertaintyMethods
from skpolya._laws.categorical import CategoricalLaw
from skpolya._laws.law import Law
from skpolya._random import Seed, generator
from skpolya._types import Array


class BasePolyaDensity(UncertaintyMethods):
    """Every method of the two density estimators, which add only their parameters."""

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

    def _law(self, column: int, rows: Array | None) -> Law | CategoricalLaw:
        levels = self._schema.categories[column]
        if levels is None:
            return self._model.law(column, rows)
        return CategoricalLaw(levels, self._model.level_probabilities(column, rows))

    @default_errstate
    def marginal(self, column: int | str | Sequence[int | str]) -> Any:
        """Return the law of one column, or the density of several, with the others integrated out.

        Parameters
        ----------
        column : int, str or list of those
            A position, or a name if the fit had names.

        Returns
        -------
        marginal : Law, CategoricalLaw or estimator
            For a list, a fitted estimator of those columns, in that order. Nothing is refitted.
        """
        positions = [self._column(each) for each in as_list(column)]
        if isinstance(column, str) or not np.iterable(column):
            return self._law(positions[0], None)
        if not 0 < len(set(positions)) == len(positions):
            raise refuse("column", column, "a column, or a list of distinct columns")
        schema, part = self._schema.select(positions), clone(self)
        part.__dict__ |= {name: value for name, value in vars(self).items() if name.endswith("_")}
        part.__dict__.pop("oob_scores_", None)
        part.__dict__ |= parameters.of_columns(self._parameters(), self._model.domain, positions)
        part._schema, part._model = schema, self._model.select(positions)
        part.n_features_in_ = len(positions)
        if hasattr(self, "feature_names_in_"):
            part.feature_names_in_ = self.feature_names_in_[positions]
        return part

    @default_errstate
    def conditional(self, X: ArrayLike, column: int | str) -> Law | CategoricalLaw:
        """Return the law of one column given the others, for each row of ``X``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features - 1)
            The other columns, in order. Missing cells are integrated out.
        column : int or str
            Its position, or its name if the fit had names.

        Returns
        -------
        laws : Law or CategoricalLaw
            Of shape (n_samples,).
        """
        position = self._column(column)
        others = [k for k in range(self.n_features_in_) if k != position]
        if not others:
            raise ValueError("conditional needs a fit to two or more columns. Use marginal(0).")
        table = check_table(X, self)
        if table.shape[1] != len(others):
            raise ValueError(
                f"X must hold the {len(others)} column(s) other than {column!r}, "
                f"but has {table.shape[1]}."
            )
        if (labels := labels_of(table)) is not None and hasattr(self, "feature_names_in_"):
            expected = list(self.feature_names_in_[others])
            if list(labels) != expected:
                raise ValueError(f"X must have the columns {expected}, but has {list(labels)}.")
        rows = np.asarray(self._schema.select(others).encode(table), dtype=float)
        assert_all_finite(rows, allow_nan=True, input_name="X")
        return self._law(position, np.insert(rows, position, np.nan, axis=1))

    @default_errstate
    def impute(self, X: ArrayLike, sample: bool = False, random_state: Seed = None) -> Any:
        """Fill the missing cells of each row, given its other cells.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        sample : bool, default=False
            By default a gap gets its conditional mean, or its likeliest level. If True, the gaps
            of a row get one joint draw, written as `synthesize` writes values.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the draws.

        Returns
        -------
        X : like the input
            A copy. A column of integers that receives a fraction becomes one of floats.
        """
        table = self._checked_table(X)
        rows = np.array(self._encoded(table), dtype=float)
        rng = generator(random_state) if check_flag("sample", sample) else None
        gaps = np.isnan(rows)
        return self._schema.fill(table, gaps, self._model.fill(rows, rng))

    @default_errstate
    def synthesize(self, n_samples: int, random_state: Seed = None) -> Any:
        """Draw new rows, written as the training table was.

        They come in its container, with its types and labels. Values lie on their column's grid,
        point masses are exact, and a column with no negative value gets none. No value lies further
        outside its column's range than that range is wide, and no cell is missing. This is no
        guarantee of privacy.

        Parameters
        ----------
        n_samples : int
        random_state : int, RandomState, Generator or None, default=None
            None gives fresh rows at each call.

        Returns
        -------
        X : ndarray or data frame of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        rows = self._model.sample(check_int("n_samples", n_samples, 0), generator(random_state))
        return self._schema.to_table(self._model.record(rows))
