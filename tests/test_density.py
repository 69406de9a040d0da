"""A fit is one normalised density, whichever way it is asked."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from measures import column, correlated, l1, mesh, middles, ring
from scipy import stats

from benchmarks import densities
from skpolya import PolyaForestDensity, SplinePolyaTreeDensity


@pytest.mark.parametrize("name", ["normal", "claw", "exponential", "steps and triangle", "t(3)"])
def test_one_column(Estimator, name):
    estimator = Estimator().fit(column(densities.draw(name, 2000, 50)))
    assert l1(estimator, densities.DENSITIES[name]) < 0.13
    x = np.sinh(np.linspace(-9, 9, 400_001))
    density = estimator.pdf(column(x))
    below = np.append(0, (np.diff(x) * (density[1:] + density[:-1]) / 2).cumsum())
    assert below[-1] == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(estimator.cdf(column(x)), below, atol=1e-4)
    q = stats.norm.cdf(np.linspace(-4.76, 4.76, 999))
    np.testing.assert_allclose(estimator.cdf(estimator.ppf(q)), q, rtol=1e-8, atol=1e-13)
    assert stats.kstest(estimator.sample(100_000, 0)[:, 0], estimator.cdf).pvalue > 1e-3
    assert estimator.marginal(0).mean() == pytest.approx(np.trapezoid(x * density, x), abs=1e-3)
    assert estimator.depth_weights_.sum() == pytest.approx(1)


def _two_humps(rng):
    return column(rng.choice([-1.5, 1.5], 500) + 0.7 * rng.normal(size=500))


@pytest.mark.parametrize(
    ("params", "without"),
    [
        ({"depth": 0}, {}),
        ({"depth": 1}, {}),
        ({"depth": [2, 6]}, {"depth": 2}),
        ({"depth": 12}, {"depth": 6}),
        ({"degree": 0}, {}),
        ({"degree": 12, "depth": 5}, {"depth": 5}),
        ({"concentration": 1e-3}, {}),
        ({"concentration": [1, 4, 9, 16]}, {"concentration": 1}),
        ({"concentration": 1e9}, {}),
        ({"n_draws": 50}, {}),
        ({"random_state": 1}, {}),
    ],
    ids=str,
)
def test_every_setting_acts_and_gives_a_density(Estimator, rng, params, without):
    X, x = _two_humps(rng), column(middles(-30, 30, 100_000))
    estimator = Estimator(**params).fit(X)
    density = estimator.pdf(x)
    assert density.mean() * 60 == pytest.approx(1, abs=1e-3)
    assert np.abs(density - stats.norm.pdf(np.abs(x[:, 0]), 1.5, 0.7) / 2).mean() * 60 < 0.3
    assert np.abs(density - Estimator(**without).fit(X).pdf(x)).mean() * 60 > 1e-3
    assert np.isfinite(estimator.sample_densities([[0.0]], 5, 0)).all()
    if "depth" in params:
        assert estimator.depths_.tolist() == np.ravel(params["depth"]).tolist()


def _on_the_unit_interval(Estimator, **params):
    """Return a fit to uniform rows on a fine grid. All its roughness is the trees'."""
    X = np.random.default_rng(0).random((2000, 1))
    return Estimator(bounds=(0, 1), **params).fit(X).pdf(column(middles(0, 1, 1000)))


def test_a_larger_concentration_or_degree_is_smoother(Estimator):
    def roughness(**params):
        density = _on_the_unit_interval(Estimator, depth=6, **params)
        return np.abs(np.diff(density, 2)).sum()

    assert roughness(concentration=1e3) < roughness(concentration=1) / 3
    assert roughness(concentration=1, degree=5) < roughness(concentration=1, degree=0) / 3


@pytest.mark.parametrize(
    ("Estimator", "params"),
    [(PolyaForestDensity, {"n_trees": 1}), (SplinePolyaTreeDensity, {"floor": 5.0})],
)
def test_each_estimators_own_parameter_acts(Estimator, params):
    given, default = (
        _on_the_unit_interval(Estimator, depth=4, concentration=1, **each) for each in (params, {})
    )
    assert np.abs(given - default).mean() > 0.003


@given(
    st.lists(st.floats(-1e6, 1e6) | st.integers(-3, 3).map(float), min_size=1, max_size=60),
    st.sampled_from([PolyaForestDensity, SplinePolyaTreeDensity]),
)
def test_any_column_gives_a_distribution(values, Estimator):
    estimator = Estimator().fit(column(values))
    assert np.isfinite(estimator.score_samples(column(values))).all()
    quantiles = estimator.ppf(np.linspace(0.001, 0.999, 50))
    assert (np.diff(quantiles) >= 0).all()
    assert np.isfinite(estimator.score_samples(column(quantiles))).all()


def _skewed_pair(rng, n):
    x = rng.gamma(2, size=n)
    return np.column_stack([x, np.sqrt(x) + 0.3 * rng.normal(size=n)]) - 2


@pytest.mark.parametrize("make", [ring, _skewed_pair])
def test_two_columns_integrate_to_one_and_sample_agrees(Estimator, rng, make):
    estimator = Estimator().fit(make(rng, 3000))
    t = middles(-4, 4, 320)
    widths = np.cosh(t) / 40
    masses = estimator.pdf(mesh(np.sinh(t), np.sinh(t))).reshape(320, 320) * np.outer(
        widths, widths
    )
    assert masses.sum() == pytest.approx(1, abs=2e-3)
    edges = np.sinh(np.linspace(-4, 4, 41))
    seen = np.histogram2d(*estimator.sample(200_000, 0).T, [edges, edges])[0]
    expected = 200_000 * masses.reshape(40, 8, 40, 8).sum(axis=(1, 3))
    full = expected > 20
    assert ((seen - expected)[full] ** 2 / expected[full]).mean() < 1.4


@pytest.mark.parametrize("bounds", [None, [(0, None)] + [None] * 5])
def test_six_columns_by_importance_sampling(rng, bounds):
    X = correlated(rng, 1500, 6, 0.4) + rng.choice([-1, 1], (1500, 1))
    X[:, 0] = np.exp(X[:, 0] / 3)
    estimator = PolyaForestDensity(bounds=bounds).fit(X)
    proposal = stats.multivariate_t(X.mean(axis=0), np.cov(X.T), df=4)
    points = proposal.rvs(200_000, random_state=rng)
    weights = np.exp(estimator.score_samples(points) - proposal.logpdf(points))
    assert weights.mean() == pytest.approx(1, abs=0.015)
    draws = estimator.sample(100_000, 0)
    for statistic in (np.tanh, lambda Z: np.tanh(Z * Z[:, ::-1]), lambda Z: np.abs(Z) > 3):
        expected = np.average(statistic(points), axis=0, weights=weights)
        np.testing.assert_allclose(statistic(draws).mean(axis=0), expected, atol=0.015)


@pytest.mark.parametrize("d", [2, 3, 10])
def test_dependence_is_modelled(rng, d):
    train, test = correlated(rng, 2000, d, 0.8), correlated(rng, 2000, d, 0.8)
    truth = stats.multivariate_normal(np.zeros(d), 0.8 + 0.2 * np.eye(d))
    assert (
        truth.logpdf(test) - PolyaForestDensity().fit(train).score_samples(test)
    ).mean() < 0.006 * d


@pytest.mark.parametrize("d", [1, 2, 5, 20])
@pytest.mark.parametrize("distance", [8, 1e3, 1e9])
def test_training_outliers_rank_last(rng, d, distance):
    X = rng.normal(size=(500, d))
    X[:3] = distance * np.array([[1], [-1.3], [2]]) * rng.choice([-1, 1], (3, d))
    assert set(PolyaForestDensity().fit(X).score_samples(X).argsort()[:3]) == {0, 1, 2}


@pytest.mark.slow
def test_a_large_map_keeps_fine_detail(rng):
    towns = rng.random((150, 2))
    X = towns[rng.integers(150, size=100_000)] + 0.008 * rng.normal(size=(100_000, 2))
    test = X[:2000]
    truth = stats.norm.pdf(test[:, None] - towns, scale=0.008).prod(axis=2).mean(axis=1)
    assert (np.log(truth) - PolyaForestDensity().fit(X[2000:]).score_samples(test)).mean() < 0.08


@pytest.mark.slow
def test_a_thousand_columns(rng):
    X = rng.normal(size=(60, 1)) + 0.5 * rng.normal(size=(60, 1000))
    estimator = PolyaForestDensity(bandwidth=0.05).fit(X)
    assert np.isfinite(estimator.score(X))
    assert np.corrcoef(estimator.sample(500, 0)[:, :30].T).mean() > 0.4


def test_a_one_column_model_stays_small():
    X = column(densities.draw("steps and triangle", 10**6, 0))
    assert len(pickle.dumps(PolyaForestDensity().fit(X))) < 2e6
