"""Finding the density estimator inside scikit-learn's meta-estimators."""

from copy import copy
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skpolya._checks import refuse
from skpolya._estimators.density import BasePolyaDensity


class Unwrapped(NamedTuple):
    """A fitted density estimator, the rows as it sees them, and the names of its columns.

    ``labels`` are the names as an axis shows them: marked, if a transformer kept a name.
    """

    estimator: BasePolyaDensity
    X: Any
    names: list[str]
    labels: list[str]


def unwrap(estimator: Any, X: Any) -> Unwrapped:
    """Open pipelines, searches and frozen estimators, and pass ``X`` through their transformers."""
    inner, names, originals = estimator, None, []
    while not isinstance(inner, BasePolyaDensity):
        if isinstance(inner, FrozenEstimator):
            inner = inner.estimator
        elif isinstance(inner, Pipeline):
            steps = [step for _, step in inner.steps[:-1] if step not in (None, "passthrough")]
            if steps:
                check_is_fitted(inner)
                names = _transformed_names(inner)
                originals += list(getattr(inner, "feature_names_in_", []))
            for step in steps if X is not None else []:
                X = step.transform(X)
            inner = inner[-1]
        elif hasattr(inner, "best_estimator_"):
            inner = inner.best_estimator_
        elif hasattr(inner, "refit"):
            check_is_fitted(inner)
            raise ValueError("A search must be fitted with refit=True, to hold a density to draw.")
        else:
            allowed = (
                "a PolyaForestDensity or SplinePolyaTreeDensity, "
                "or a Pipeline, search or FrozenEstimator that ends in one"
            )
            raise refuse("estimator", estimator, allowed)
    check_is_fitted(inner)
    if inner._model.domain.centre is not None:
        names = names or ["latitude", "longitude"]
    names = names or [f"x{k}" for k in range(inner.n_features_in_)]
    names = list(getattr(inner, "feature_names_in_", names))
    labels = [f"{name} (transformed)" if name in originals else name for name in names]
    # A copy, since a display may draw later, after the estimator has been fitted again.
    return Unwrapped(copy(inner), X, names, labels)


def _transformed_names(pipeline: Pipeline) -> list[str] | None:
    try:
        return list(pipeline[:-1].get_feature_names_out())
    except AttributeError:  # Not every transformer names its output.
        return None
