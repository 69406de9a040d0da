"""Quantiles, marginals and conditionals."""

import numpy as np
import pandas as pd
import pytest
from measures import correlated, middles, ring
from scipy import stats

from skpolya import PolyaForestDensity


@pytest.mark.parametrize("d", [2, 5])
def test_a_normal_pair(rng, d):
    X = np.hstack([correlated(rng, 8000, 2, 0.8), rng.normal(size=(8000, d - 2))])
    estimator = PolyaForestDensity().fit(X)
    law = estimator.conditional([[1.0] + [0.0] * (d - 2)], 1)
    assert law.mean()[0] == pytest.approx(0.8, abs=0.03)
    assert law.sample(50_000, 0).std() == pytest.approx(0.6, abs=0.03)
    np.testing.assert_allclose(estimator.marginal(0).ppf([0.1, 0.5]), [-1.28, 0], atol=0.04)


def _cases(rng):
    x = rng.gamma(2, size=(1500, 1))
    yield ring(rng, 4000), None
    yield np.hstack([x, np.log(x) + 0.3 * rng.normal(size=(1500, 1))]), [(0, None), None]
    yield np.hstack([x, np.sin(x) + 0.3 * rng.normal(size=(1500, 2))]), None
    yield stats.norm.cdf(correlated(rng, 800, 3, 0.6)), (0, 1)


@pytest.mark.parametrize("case", range(4))
def test_every_route_agrees_with_the_joint_density(rng, case):
    X, bounds = list(_cases(rng))[case]
    estimator = PolyaForestDensity(bounds=bounds).fit(X)
    law, t = estimator.conditional(X[:3, 1:], 0), middles(-5, 5, 40_000)
    x, widths = np.sinh(t), np.cosh(t) / 4000
    joint = np.column_stack(
        [estimator.pdf(np.column_stack([x, np.tile(row[1:], (len(x), 1))])) for row in X[:3]]
    )
    expected = joint / (widths @ joint)
    np.testing.assert_allclose(law.pdf(x[::40, None]), expected[::40], rtol=2e-3, atol=1e-9)
    below = (expected * widths[:, None]).cumsum(axis=0)
    np.testing.assert_allclose(law.cdf(x[::200, None]), below[::200], atol=2e-3)
    np.testing.assert_allclose(law.mean(), x * widths @ expected, atol=0.01)
    q = np.array([[1e-6], [0.1], [0.5], [0.99], [1 - 1e-6]])
    np.testing.assert_allclose(law.cdf(law.ppf(q)), q * np.ones(3), atol=1e-9)
    assert stats.kstest(law.cdf(law.sample(3000, 0)).ravel(), "uniform").pvalue > 1e-3

    draws = estimator.sample(50_000, 0)
    for k in (0, 1):
        marginal = estimator.marginal(k)
        assert stats.kstest(draws[:, k], marginal.cdf).pvalue > 1e-3
        assert marginal.mean() == pytest.approx(draws[:, k].mean(), abs=0.03)


def test_broadcasting_and_ends(Estimator, rng):
    estimator = Estimator(bounds=[(0, None), None]).fit(np.abs(correlated(rng, 300, 2, 0.5)))
    laws, marginal = estimator.conditional([[0.1], [1], [2]], 0), estimator.marginal(0)
    assert (laws.shape, marginal.shape) == ((3,), ())
    assert laws.pdf(1.0).shape == laws.mean().shape == laws.sample().shape == (3,)
    assert laws.ppf([[0.1], [0.9]]).shape == laws.sample(2).shape == (2, 3)
    assert np.ndim(marginal.cdf(1.0)) == np.ndim(marginal.sample()) == 0
    assert marginal.logpdf(np.ones((2, 4))).shape == marginal.sample((2, 4)).shape == (2, 4)
    for law in (laws, marginal):
        assert np.all(law.pdf(-1.0) == 0) and np.all(law.pdf(np.inf) == 0)
        assert np.all(law.cdf(-1.0) == 0) and np.all(law.cdf(np.inf) == 1)
        assert np.all(law.ppf(0) == 0) and np.all(law.ppf(1) == np.inf)
        assert np.isnan(law.ppf(1.5)).all() and np.isnan(law.pdf(np.nan)).all()
    assert np.isfinite(estimator.conditional([[1e100]], 0).ppf(0.5)).all()


def test_columns_by_name(Estimator, rng):
    X = pd.DataFrame(correlated(rng, 200, 3, 0.5), columns=["a", "b", "c"])
    estimator = Estimator().fit(X)
    assert estimator.marginal("c").mean() == estimator.marginal(-1).mean()
    by_name = estimator.conditional(X[["a", "c"]], "b").mean()
    np.testing.assert_array_equal(by_name, estimator.conditional(X.to_numpy()[:, ::2], 1).mean())
    with pytest.raises(ValueError, match="must have the columns"):
        estimator.conditional(X[["c", "a"]], "b")


def test_misuse_is_explained(Estimator, rng):
    one, two = (Estimator(bounds=(0, 1)).fit(rng.random((50, d))) for d in (1, 2))
    for call, message in [
        (lambda: two.cdf([[0.5, 0.5]]), "one column"),
        (lambda: one.ppf([0.5, 1.2]), "q must be a probability"),
        (lambda: one.conditional([[0.5]], 0), "two or more columns"),
        (lambda: two.conditional([[0.5, 0.5]], 0), "other than 0"),
        (lambda: two.conditional([[1.5]], 0), "outside bounds"),
        (lambda: two.marginal(2), "column must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
