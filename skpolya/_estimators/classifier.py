"""Classification by Bayes' rule, from one density of the columns and the label together."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skpolya._arrays import default_errstate
from skpolya._data.resampling import thin
from skpolya._estimators.inputs import check_values, read_weights
from skpolya._estimators.pickling import public
from skpolya._estimators.schema import Schema, check_table
from skpolya._estimators.wrapper import DensityWrapper
from skpolya._laws.categorical import CategoricalLaw
from skpolya._multivariate.distinct import find_distinct
from skpolya._parallel import Workers
from skpolya._random import Seed
from skpolya._types import Array

_CALIBRATION_ROWS = 20_000  # Ample for three weights.
_SCALES = np.array([1.0, 4.0, 16.0])  # Nats of evidence at which its weight may change.


def _evidence(probabilities: Array, prior: Array) -> Array:
    """Return the log odds that the rows give each class, levelled off at each scale: (n, k, 3)."""
    logs = np.log(probabilities / prior + 1e-300)
    return _SCALES * np.arcsinh((logs - logs.max(axis=1, keepdims=True))[..., None] / _SCALES)


def _calibrate(evidence: Array, prior: Array, labels: Array, counts: Array) -> Array:
    """Return the weight of each scale of ``evidence`` that best suits the true ``labels``."""
    start, truth = np.eye(len(_SCALES))[-1], np.eye(len(prior))[labels] * counts[:, None]

    def loss(gains: Array) -> tuple[float, Array]:
        logs, moved = log_softmax(evidence @ gains + np.log(prior), axis=1), gains - start
        gradient = np.tensordot(np.exp(logs) * counts[:, None] - truth, evidence, 2)
        return moved @ moved / 2 - np.vdot(truth, logs), gradient + moved

    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x


@public
class PolyaClassifier(ClassifierMixin, DensityWrapper):
    """Predict a class by its conditional probability under one density of the whole table.

    The label is one more categorical column of a `PolyaForestDensity`, so all classes share one
    reading of the columns, which may be categorical or have missing cells. The probabilities are
    then calibrated on the training rows, each judged by trees that did not see it.

    Parameters
    ----------
    categorical_features, n_jobs, random_state
        As in `PolyaForestDensity`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    density_ : PolyaForestDensity
        Of the columns, with each level replaced by its position, and then the label's position.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skpolya import PolyaClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> PolyaClassifier().fit(X, y).predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    @default_errstate
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the density of the rows with their labels, and calibrate it.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeated rows. Other weights are relative.

        Returns
        -------
        self : object
        """
        if y is None:
            raise ValueError("PolyaClassifier requires y to be passed, but the target y is None.")
        table, y = check_table(X, self), column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        check_consistent_length(table, y)
        weights = read_weights(sample_weight, table.shape[0], Workers())
        schema = Schema.learn(table, self.categorical_features, weights.raw)
        classes, labels = np.unique(y, return_inverse=True)
        rows = np.column_stack([schema.encode(table), labels]).astype(float)
        check_values(rows[:, :-1], weights, schema.labels, Workers())
        density = self._new_density(categorical_features=[*(schema.n_levels > 0), True])
        density.fit(rows, sample_weight=sample_weight)

        places, counts = find_distinct(rows, weights.of(slice(None)))
        chosen, counts = thin(counts, _CALIBRATION_ROWS, np.random.default_rng(0))
        rows = density._rows(rows[places[chosen]])
        assert density._out_of_bag is not None
        held_out = density._out_of_bag.level_probabilities(rows.shape[1] - 1, rows)
        self._keep(table, density)
        self.classes_, self._schema = classes, schema
        self._prior = prior = density.marginal(-1).probabilities
        self._gains = _calibrate(_evidence(held_out, prior), prior, rows[:, -1].astype(int), counts)
        return self

    @default_errstate
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        table = self._table(X)
        law = self.density_.conditional(self._schema.encode(table), -1)
        assert isinstance(law, CategoricalLaw)
        result = np.zeros((len(law.probabilities), len(self.classes_)))
        logs = _evidence(law.probabilities, self._prior) @ self._gains + np.log(self._prior)
        result[:, law.levels.astype(int)] = softmax(logs, axis=1)
        return result

    def predict(self, X: ArrayLike) -> Array:
        """Return the likeliest class of each row of ``X``."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
