"""The Student mixtures that carry dependence: their steps, and data whose true model is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.datasets import make_blobs
from sklearn.decomposition import FactorAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from skpolya import PolyaForestDensity
from skpolya._multivariate.em import _expect
from skpolya._multivariate.kmeans import cluster
from skpolya._multivariate.student import StudentMixture

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds, st.sampled_from([1, 3, 130]), st.integers(2, 4))
@settings(max_examples=8)
def test_the_e_step_matches_its_formula(rng, k, d):
    weights, means = rng.dirichlet(np.full(k, 5)), 4 * rng.normal(size=(k, d))
    roots = np.tril(0.3 * rng.normal(size=(k, d, d)), -1) + np.eye(d)
    X, counts = 4 * rng.normal(size=(2500, d)), rng.integers(1, 4, 2500) * 1.0
    mixture = StudentMixture(weights, means, np.linalg.inv(roots), 8.0)
    value, sizes, pulls, _ = _expect(mixture, X.T, counts, learn=False)

    logs, squares = np.empty((2, k, len(X)))
    for j, (weight, mean, root) in enumerate(zip(weights, means, roots, strict=True)):
        logs[j] = np.log(weight) + stats.multivariate_t(mean, root @ root.T, 8).logpdf(X)
        squares[j] = (np.linalg.solve(root, (X - mean).T) ** 2).sum(axis=0)
    shares = special.softmax(logs, axis=0) * counts
    dropped = k * np.exp(-12)  # The most that the negligible shares of a point can add up to.
    assert value == pytest.approx(
        np.average(special.logsumexp(logs, 0), weights=counts), abs=dropped
    )
    np.testing.assert_allclose(sizes, shares.sum(axis=1), atol=dropped * counts.sum() / k)
    np.testing.assert_allclose(pulls, shares * (8 + d) / (8 + squares), atol=5 * dropped)


@given(seeds, st.integers(2, 6), st.integers(2, 20))
def test_kmeans_finds_distant_clusters(rng, k, d):
    labels, counts = rng.permutation(300) % k, rng.uniform(0.5, 2, 300)
    points = 100 * labels[:, None] * rng.choice([-1, 1], d) + rng.normal(size=(300, d))
    shares = cluster(points, counts, k, rng)
    np.testing.assert_array_equal(shares.sum(axis=0), counts)
    assert adjusted_rand_score(labels, shares.argmax(axis=0)) == 1


@pytest.mark.parametrize(
    ("n", "d", "k"), [(200, 10, 3), (300, 40, 4), (400, 100, 4), (1000, 15, 10)]
)
def test_round_clusters_cost_little_more_than_under_their_true_model(n, d, k):
    train, test = np.split(make_blobs(n + 1000, d, centers=k, random_state=d)[0], [n])
    oracle = GaussianMixture(k, covariance_type="spherical", n_init=5, random_state=0).fit(train)
    ours = PolyaForestDensity().fit(train).score_samples(test).mean()
    assert ours > oracle.score(test) - 0.01 * d


@pytest.mark.parametrize("seed", range(3))
def test_long_parallel_clusters_are_found(seed):
    rng = np.random.default_rng(seed)
    centres, mixing = 2 * rng.normal(size=(3, 12)), rng.normal(size=(12, 12)) / 4
    X = centres[rng.integers(3, size=4000)] + rng.normal(size=(4000, 12)) @ mixing
    laws = [stats.multivariate_normal(centre, mixing.T @ mixing) for centre in centres]
    truth = special.logsumexp([law.logpdf(X[3000:]) for law in laws], axis=0) - np.log(3)
    assert (truth - PolyaForestDensity().fit(X[:3000]).score_samples(X[3000:])).mean() < 0.08


def test_factors_under_uneven_noise_match_factor_analysis(rng):
    X = rng.normal(size=(1100, 3)) @ rng.normal(size=(3, 50))
    X += rng.normal(size=X.shape) * rng.lognormal(sigma=0.5, size=50)
    ours = PolyaForestDensity().fit(X[:100]).score_samples(X[100:]).mean()
    assert ours > FactorAnalysis(3).fit(X[:100]).score(X[100:]) - 0.02 * 50


def test_very_uneven_weights_keep_the_clusters(rng):
    centres = 5 * rng.normal(size=(12, 3))
    X = centres[rng.integers(12, size=32_000)] + rng.normal(0, 0.5, (32_000, 3))
    truth = np.log(stats.norm.pdf(X[30_000:, None], centres, 0.5).prod(axis=2).mean(axis=1))
    model = PolyaForestDensity().fit(X[:30_000], sample_weight=rng.lognormal(0, 2, 30_000))
    assert (truth - model.score_samples(X[30_000:])).mean() < 0.2


def test_small_components_on_a_curved_surface_keep_their_own_shapes(monkeypatch, rng):
    X = np.sin(rng.normal(size=(1500, 2)) @ rng.normal(size=(2, 20)))
    train, test = np.split(X + rng.normal(0, 0.05, X.shape), [1000])
    ours = PolyaForestDensity().fit(train).score_samples(test).mean()
    monkeypatch.setattr("skpolya._multivariate.em.share_shape", lambda each, *_: each)
    assert ours > PolyaForestDensity().fit(train).score_samples(test).mean() - 0.2
