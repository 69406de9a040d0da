"""Standing in for KernelDensity."""

import numpy as np
import pytest
from measures import column, correlated, l1, mesh, middles
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.truths import Truth
from skpolya import PolyaForestDensity
from skpolya._data import kernels

KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
CLAW = Truth(
    stats.norm(), *(stats.norm(m, 0.1) for m in (-1, -0.5, 0, 0.5, 1)), weights=[5, 1, 1, 1, 1, 1]
)


def distance(ours, X, kernel, bandwidth, points, cell):
    theirs = np.exp(
        KernelDensity(kernel=kernel, bandwidth=bandwidth, rtol=1e-4).fit(X).score_samples(points)
    )
    if kernel == "cosine" and X.shape[1] == 2:
        theirs /= 1 - 2 / np.pi  # What scikit-learn's cosine kernel integrates to in the plane.
    return 2 * np.maximum(theirs - ours.pdf(points), 0).sum() * cell


def test_every_parameter_is_accepted(Estimator, rng):
    assert set(KernelDensity().get_params()) <= set(Estimator().get_params())
    X = rng.normal(size=(100, 3))
    expected = Estimator(bandwidth=1.0).fit(X).score_samples(X)
    inert = {
        "algorithm": "ball_tree",
        "atol": 0.1,
        "rtol": 0.1,
        "leaf_size": 3,
        "breadth_first": False,
    }
    for params in (KernelDensity().get_params(), {"bandwidth": 1, "metric": "minkowski", **inert}):
        np.testing.assert_array_equal(Estimator(**params).fit(X).score_samples(X), expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("law", ["claw", "exponential"])
@pytest.mark.parametrize("width", [0.3, 2])
def test_one_column_matches(Estimator, rng, kernel, law, width):
    X = column(CLAW.sample(5000, rng) if law == "claw" else rng.exponential(size=5000))
    h = width * X.std()
    points = column(middles(X.min() - 5 * h, X.max() + 5 * h, 300))
    ours = Estimator(bandwidth=h, kernel=kernel).fit(X)
    assert distance(ours, X, kernel, h, points, np.ptp(points) / 299) < 0.08


@pytest.mark.parametrize("kernel", KERNELS)
def test_two_columns_match(rng, kernel):
    X = correlated(rng, 5000, 2, 0.8) / 2 + rng.choice([-1, 1], (5000, 1)) * [1, -0.7]
    X /= X.std(axis=0)
    axis = middles(-6, 6, 48)
    ours = PolyaForestDensity(bandwidth=0.6, kernel=kernel).fit(X)
    assert distance(ours, X, kernel, 0.6, mesh(axis, axis), 0.25**2) < 0.08


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rows", [[0.0], [-2.1, -1.3, -0.4, 1.9, 5.1, 6.2]])
def test_a_few_rows_show_the_kernel(Estimator, kernel, rows):
    X, points = column(rows), column(middles(-15, 15, 3000))
    assert distance(Estimator(bandwidth=1, kernel=kernel).fit(X), X, kernel, 1, points, 0.01) < 0.08


@pytest.mark.parametrize("truth", [Truth(stats.norm()), CLAW], ids=["normal", "claw"])
@pytest.mark.parametrize("bandwidth", [0.002, 0.01])
def test_small_bandwidths_are_closer_to_the_truth(rng, truth, bandwidth):
    X = column(truth.sample(5000, rng))
    theirs = KernelDensity(bandwidth=bandwidth).fit(X)
    theirs.pdf = lambda X: np.exp(theirs.score_samples(X))
    assert l1(PolyaForestDensity(bandwidth=bandwidth).fit(X), truth) < l1(theirs, truth)


@pytest.mark.parametrize(
    ("kernel", "variance"), [("gaussian", 1), ("tophat", 1 / 7), ("exponential", 6)]
)
def test_more_columns_gain_the_kernels_variance(Estimator, rng, kernel, variance):
    X = correlated(rng, 3000, 5, 0.7)
    draws = Estimator(bandwidth=1.5, kernel=kernel).fit(X).sample(50_000, 0)
    expected = np.cov(X.T) + 1.5**2 * variance * np.eye(5)
    np.testing.assert_allclose(np.cov(draws.T), expected, atol=0.12 * expected[0, 0])


def test_grid_search_over_bandwidth(Estimator, rng):
    search = GridSearchCV(Estimator(), {"bandwidth": [0.1, 1, 10]}, cv=3).fit(
        rng.normal(size=(300, 1))
    )
    assert search.best_params_ == {"bandwidth": 0.1}
    assert search.best_estimator_.bandwidth_ == 0.1


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_rules_mean_auto(Estimator, rng, rule):
    X = 100 * rng.normal(size=(1000, 1))
    estimator = Estimator(bandwidth=rule).fit(X)
    assert estimator.score(X) == Estimator().fit(X).score(X)
    assert estimator.bandwidth_ == pytest.approx(106 * 1000**-0.2, rel=0.15)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_bandwidth_respects_bounds(Estimator, rng, d):
    estimator = Estimator(bandwidth=0.5, bounds=(0, 1)).fit(rng.random((500, d)))
    draws = estimator.sample(2000, 0)
    assert draws.min() >= 0 and draws.max() <= 1
    assert np.abs(estimator.score_samples(draws)).mean() < 0.15


def test_a_bandwidth_under_the_paper_prior(Estimator):
    estimator = Estimator(prior="paper", depth=4, degree=0, bandwidth=0.25, kernel="tophat").fit(
        [[0.5]] * 2000
    )
    np.testing.assert_allclose(estimator.pdf([[0.1], [0.3], [0.7]]), [0, 2, 2], atol=0.06)


@pytest.mark.parametrize("d", [1, 2, 10])
def test_with_a_bandwidth_only_relative_weights_matter(rng, d):
    X = rng.random((400, d))
    weights = 1 + (10 * X.sum(axis=1)).astype(int)

    def scores(rows=X, sample_weight=None):
        estimator = PolyaForestDensity(bandwidth=0.2).fit(rows, sample_weight=sample_weight)
        return np.append(estimator.score_samples(X[:20]), estimator.sample(random_state=1234))

    np.testing.assert_allclose(scores(sample_weight=np.full(400, 3.0)), scores())
    np.testing.assert_allclose(scores(sample_weight=weights), scores(X.repeat(weights, axis=0)))
    np.testing.assert_allclose(scores(sample_weight=0.37 * weights), scores(sample_weight=weights))
    assert np.abs(scores(sample_weight=weights) - scores()).max() > 1e-3


@pytest.mark.parametrize("kernel", KERNELS)
def test_samples_stay_near_the_rows(Estimator, rng, kernel):
    X = rng.normal(size=(100, 3))
    draws = Estimator(bandwidth=0.2, kernel=kernel).fit(X).sample(100, 0)
    assert draws.shape == X.shape
    assert np.median(np.linalg.norm(draws[:, None] - X, axis=2).min(axis=1)) < 1


def test_a_pipeline_search_finds_a_bandwidth_below_the_clusters_spread():
    X, _ = make_blobs(cluster_std=0.1, random_state=1, centers=[[0, 1], [1, 0], [0, 0]])
    pipeline = Pipeline(
        [("scale", StandardScaler(with_mean=False, with_std=False)), ("kde", PolyaForestDensity())]
    )
    search = GridSearchCV(pipeline, {"kde__bandwidth": [0.01, 0.1, 1, 10]}).fit(X)
    assert search.best_params_["kde__bandwidth"] <= 0.1


@pytest.mark.parametrize("d", [1, 2, 30])
def test_kernel_variances(d):
    variances = {
        "gaussian": 1,
        "tophat": 1 / (d + 2),
        "epanechnikov": 1 / (d + 4),
        "exponential": d + 1,
    }
    for name, variance in variances.items():
        assert kernels.deviation(name, d) ** 2 == pytest.approx(variance, rel=1e-4)
