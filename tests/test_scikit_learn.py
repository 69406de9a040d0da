"""The estimators among scikit-learn's checks and tools."""

import numpy as np
import pytest
import sklearn
from measures import correlated
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skpolya import (
    PolyaClassifier,
    PolyaForestDensity,
    PolyaOutlierDetector,
    SplinePolyaTreeDensity,
)


@parametrize_with_checks(
    [PolyaForestDensity(), SplinePolyaTreeDensity(), PolyaOutlierDetector(), PolyaClassifier()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cls", [PolyaForestDensity, PolyaOutlierDetector, PolyaClassifier])
def test_column_name_check(cls):
    check_dataframe_column_names_consistency(cls.__name__, cls())


@pytest.mark.parametrize(("d", "prior"), [(1, "adaptive"), (2, "adaptive"), (1, "paper")])
def test_grid_search_over_the_prior(Estimator, rng, d, prior):
    grid = {"depth": [1, 3], "degree": [0, 2], "concentration": [0.5, 50]}
    halves = [np.split(np.arange(120), 2)]
    search = GridSearchCV(Estimator(prior=prior), grid, cv=halves, error_score="raise")
    search.fit(rng.beta(2, 5, (120, d)))
    scores = search.cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()
    assert len(np.unique(scores)) >= 4
    assert search.best_estimator_.depths_.tolist() == [search.best_params_["depth"]]


def test_pipeline_and_cross_validation(Estimator, rng):
    X = correlated(rng, 200, 6, 0.5) * np.arange(1, 7)
    pipeline = make_pipeline(StandardScaler(), PCA(3), Estimator())
    assert np.isfinite(cross_val_score(pipeline, X, cv=3)).all()
    reduced = pipeline.fit(X)[:-1].transform(X)
    np.testing.assert_array_equal(pipeline.score_samples(X), pipeline[-1].score_samples(reduced))
    assert pipeline.score(X) == pytest.approx(pipeline.score_samples(X).sum())


@pytest.mark.parametrize("d", [1, 2, 3])
def test_clones_and_refits_agree(Estimator, rng, d):
    X = rng.normal(size=(100, d))
    estimator = Estimator(bounds=[(-9, None)] * d, depth=[3, 4]).fit(X)
    scores = estimator.score_samples(X)
    np.testing.assert_array_equal(clone(estimator).fit(X).score_samples(X), scores)
    np.testing.assert_array_equal(estimator.fit(X).score_samples(X), scores)
    assert (clone(estimator).set_params(random_state=1).fit(X).score_samples(X) != scores).any()


def test_weights_are_routed(Estimator, rng):
    X, weights = rng.normal(size=(200, 1)), rng.random(200)
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, Estimator().set_fit_request(sample_weight=True))
        scores = pipeline.fit(X, sample_weight=weights).score_samples(X)
        search = GridSearchCV(pipeline[-1], {"degree": [1, 2]}, cv=2).fit(X, sample_weight=weights)
    Z = scaler.transform(X)
    np.testing.assert_array_equal(
        scores, Estimator().fit(Z, sample_weight=weights).score_samples(Z)
    )
    direct = Estimator(**search.best_params_).fit(X, sample_weight=weights)
    assert search.score(X) == direct.score(X)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"prior": "flat"}, "prior must be one of"),
        ({"depth": 2.5}, "depth must be"),
        ({"depth": []}, "at least one depth"),
        ({"depth": 0, "prior": "paper"}, "from 1 to 12"),
        ({"degree": -1}, "degree must be"),
        ({"concentration": 0}, "concentration must be"),
        ({"concentration": [1, 2], "depth": 4}, "each of 4 levels"),
        ({"bounds": (1, 0)}, "low < high"),
        ({"bounds": [(0, 1), (0, 1)]}, "each of the 1 columns"),
        ({"bounds": 3}, "bounds must be"),
        ({"bounds": (0, None), "prior": "paper"}, "finite under"),
        ({"periodic": True}, "finite for a periodic column"),
        ({"periodic": "yes"}, "True or False"),
        ({"bandwidth": 0}, "bandwidth must be"),
        ({"bandwidth": "wide"}, "bandwidth must be"),
        ({"kernel": "box"}, "kernel must be one of"),
        ({"algorithm": "brute"}, "algorithm must be one of"),
        ({"metric": "manhattan"}, "must be Euclidean"),
        ({"metric": "minkowski", "metric_params": {"p": 3}}, "must be Euclidean"),
        ({"metric": "haversine"}, "needs two columns"),
        ({"resolution": -1}, "resolution must be"),
        ({"resolution": [1, 1]}, "each of the 1 columns"),
        ({"resolution": 0.1, "bandwidth": 1}, "resolution cannot be set"),
        ({"autocorrelation_time": 0.5}, "at least 1"),
        ({"categorical_features": [3]}, "categorical_features must be"),
        ({"categorical_features": [0], "prior": "paper"}, "column 0 is categorical"),
        ({"n_draws": 1}, "n_draws must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": "seed"}, "random_state must be"),
    ],
)
def test_bad_parameters_fail_at_fit(Estimator, params, message):
    estimator = Estimator(**params)
    with pytest.raises(ValueError, match=message):
        estimator.fit([[0.1], [0.5], [0.7]])


def test_the_paper_prior_needs_one_column_and_three_rows(Estimator):
    with pytest.raises(ValueError, match="one column"):
        Estimator(prior="paper").fit(np.full((9, 2), 0.5))
    with pytest.raises(ValueError, match="3 rows"):
        Estimator(prior="paper").fit([[0.2], [0.4]])


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("sample", ()), ("ppf", (0.5,)), ("marginal", (0,)), ("conditional", ([[0]], 0))]
    + [
        (name, ([[0]],))
        for name in ("score_samples", "pdf", "cdf", "sample_densities", "credible_band")
    ],
)
def test_methods_need_a_fit(Estimator, method, arguments):
    with pytest.raises(NotFittedError):
        getattr(Estimator(), method)(*arguments)
