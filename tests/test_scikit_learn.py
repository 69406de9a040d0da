"""The estimators among scikit-learn's checks and tools."""

import joblib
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

from skpolya import PolyaForestDensity, SplinePolyaTreeDensity


@parametrize_with_checks([PolyaForestDensity(), SplinePolyaTreeDensity()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_name_check(Estimator):
    check_dataframe_column_names_consistency(Estimator.__name__, Estimator())


@pytest.mark.parametrize(("d", "prior"), [(1, "adaptive"), (2, "adaptive"), (1, "paper")])
def test_grid_search_over_the_prior(Estimator, rng, d, prior):
    grid = {"depth": [1, 3], "degree": [0, 2], "concentration": [0.5, 50]}
    search = GridSearchCV(Estimator(prior=prior), grid, cv=2, error_score="raise").fit(
        rng.beta(2, 5, (120, d))
    )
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


@pytest.mark.parametrize(("d", "params"), [(1, {}), (1, {"prior": "paper"}), (2, {}), (4, {})])
def test_results_do_not_depend_on_workers(Estimator, rng, d, params):
    X = rng.beta(2, 4, (300, d))
    expected = Estimator(**params).fit(X).score_samples(X)
    np.testing.assert_array_equal(Estimator(n_jobs=2, **params).fit(X).score_samples(X), expected)
    with joblib.parallel_config("loky", n_jobs=2):  # This sends out even the shortest tasks.
        np.testing.assert_allclose(
            Estimator(**params).fit(X).score_samples(X), expected, rtol=1e-10
        )


def test_chains_run_on_a_local_dask_cluster(rng):
    from distributed import Client, LocalCluster, get_task_stream

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        for d, params in [(1, {}), (1, {"prior": "paper"}), (2, {}), (3, {})]:
            X = rng.beta(2, 4, (300, d))
            with joblib.parallel_config(backend="dask"), get_task_stream() as stream:
                scores = PolyaForestDensity(**params).fit(X).score_samples(X)
            assert stream.data
            np.testing.assert_allclose(
                scores, PolyaForestDensity(**params).fit(X).score_samples(X), rtol=1e-10
            )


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
