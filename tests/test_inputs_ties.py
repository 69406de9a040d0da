"""Rounding, duplicates, heaps, point masses and weights, under default settings."""

import numpy as np
import pytest
from measures import column, correlated, l1, n_peaks
from scipy import stats

from benchmarks import datasets
from benchmarks.truths import Truth
from skpolya import PolyaForestDensity


@pytest.mark.parametrize("n", [3000, 300_000])
@pytest.mark.parametrize("step", [0.5, 0.1, 0.01])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (2.54, 17.3)])
def test_rounded_rows(Estimator, rng, n, step, scale, shift):
    x = np.round(rng.normal(size=n) / step) * step * scale + shift
    estimator = Estimator().fit(column(x))
    assert l1(estimator, stats.norm(shift, scale)) < 0.08
    assert n_peaks(estimator, x.min(), x.max()) == 1


@pytest.mark.parametrize("mean", [0.7, 4, 30])
def test_counts(Estimator, rng, mean):
    estimator = Estimator().fit(rng.poisson(mean, (3000, 1)))
    k = np.arange(80)
    masses = estimator.cdf(k + 0.5) - estimator.cdf(k - 0.5)
    assert np.abs(masses - stats.poisson.pmf(k, mean)).sum() < 0.08
    assert n_peaks(estimator, -1, 80) == 1


@pytest.mark.parametrize("kind", ["inches as mm", "two digits", "logged", "float32", "differences"])
def test_uneven_grids(Estimator, rng, kind):
    truth = stats.lognorm(0.6, scale=10)
    x = truth.rvs(5000, random_state=rng)
    if kind == "logged":
        truth, x = stats.norm(np.log(10), 0.6), np.log(x.round().clip(1))
    else:
        x = {
            "inches as mm": ((x / 0.254).round() * 0.254).round(1),
            "two digits": np.where(x < 10, x.round(1), x.round()),
            "float32": (x.round().astype(np.float32) - np.float32(0.3)) / np.float32(7) * 7 + 0.3,
            "differences": (x.round() + (start := rng.uniform(0, 1000, 5000))) - start,
        }[kind]
    estimator = Estimator().fit(column(x))
    assert l1(estimator, truth) < 0.08
    assert n_peaks(estimator, x.min(), x.max(), 0.05) == 1


@pytest.mark.parametrize(
    "kind", ["repeats", "weights", "skewed weights", "rounded repeats", "bootstrap"]
)
def test_duplicates_are_not_fresh_evidence(Estimator, rng, kind):
    x = rng.normal(size=300)
    counts = {
        "weights": rng.integers(500, 5001, 300),
        "skewed weights": np.ceil(100 * rng.lognormal(0, 0.8, 300)),
        "bootstrap": rng.multinomial(300, np.full(300, 1 / 300)),
    }.get(kind, np.full(300, 50))
    estimator = Estimator().fit(
        column(x.round(2) if kind == "rounded repeats" else x), sample_weight=counts
    )
    assert l1(estimator, stats.norm) < 0.2
    assert n_peaks(estimator, -3, 3, 0.05) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_few_dozen_rows_with_large_whole_weights_fit_as_with_fractions(Estimator, seed):
    rng = np.random.default_rng(seed)
    X, people = rng.normal(size=(40, 1)), np.ceil(5000 * rng.lognormal(0, 0.3, 40))
    grid = column(np.linspace(-4, 4, 2000))
    whole, fractions = (
        Estimator().fit(X, sample_weight=weights).pdf(grid)
        for weights in (people, people / people.mean())
    )
    assert np.abs(whole - fractions).sum() < 0.1 * fractions.sum()


@pytest.mark.parametrize("d", [2, 4])
@pytest.mark.parametrize("kind", ["repeats", "rounded"])
def test_ties_in_several_columns(rng, d, kind):
    X, test = correlated(rng, 3000, d, 0.6), correlated(rng, 3000, d, 0.6)
    X = X[:300].repeat(50, axis=0) if kind == "repeats" else np.round(2 * X) / 2
    truth = stats.multivariate_normal(np.zeros(d), 0.6 + 0.4 * np.eye(d))
    assert (truth.logpdf(test) - PolyaForestDensity().fit(X).score_samples(test)).mean() < 0.02 * d


@pytest.mark.parametrize("name", ["cps_wage", "ames_price", "rain_england"])
def test_real_heaps(Estimator, name):
    X = datasets.load(name)
    estimator = Estimator().fit(X)
    assert n_peaks(estimator, X.min(), np.quantile(X, 0.999), 0.05) <= 3
    largest = np.unique(X, return_counts=True)[1].max() / len(X)
    assert stats.kstest(X[:, 0], estimator.cdf).statistic < largest + 0.025


@pytest.mark.parametrize("n", [2000, 200_000])
@pytest.mark.parametrize("finest", [1e-9, 1])
def test_mixed_rounding(Estimator, rng, n, finest):
    truth = Truth(stats.gamma(9, scale=5), stats.norm(120, 14), weights=[2, 1])
    steps = rng.choice([finest, 5, 10], n)
    estimator = Estimator().fit(column(np.round(truth.sample(n, rng) / steps) * steps))
    assert l1(estimator, truth) < 0.12
    assert n_peaks(estimator, 0, 200, 0.05) == 2


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_zero_inflation(Estimator, rng, bounds):
    positive = stats.gamma(5)
    estimator = Estimator(bounds=bounds).fit(
        column(np.append(np.zeros(850), positive.rvs(150, random_state=rng)))
    )
    assert np.diff(estimator.cdf([-0.2, 0.2]))[0] == pytest.approx(0.85, abs=0.01)
    x = np.linspace(0.5, 20, 2000)
    assert np.abs(estimator.pdf(column(x)) / 0.15 - positive.pdf(x)).mean() * 19.5 < 0.25


def test_censoring_at_both_ends(Estimator, rng):
    x = rng.normal(size=2000).clip(-1, 1.5)
    estimator = Estimator().fit(column(x))
    masses = np.diff(estimator.cdf([-1.05, -0.95, 1.45, 1.55]))
    np.testing.assert_allclose(masses[::2], [np.mean(x < -0.95), np.mean(x > 1.45)], atol=0.01)
    assert estimator.pdf([[0.0]])[0] == pytest.approx(0.4, abs=0.05)


def test_a_missing_value_code_keeps_its_mass(Estimator, rng):
    estimator = Estimator().fit(column(np.append(rng.normal(size=900), [-999] * 100)))
    assert np.diff(estimator.cdf([-999.5, -998.5]))[0] == pytest.approx(0.1, abs=0.005)
    assert estimator.pdf([[0.0]])[0] == pytest.approx(0.36, abs=0.04)


CASES = [
    (1, {}),
    (2, {}),
    (4, {}),
    (1, {"bandwidth": 0.3}),
    (2, {"bandwidth": 0.3}),
    (1, {"periodic": True, "bounds": (-2, 2)}),
]


@pytest.mark.parametrize(("d", "params"), CASES)
def test_whole_weights_are_repeats_in_any_order(Estimator, rng, d, params):
    X, counts = rng.normal(size=(200, d)), rng.integers(0, 4, 200)
    X[0], counts[0] = 1e6, 0
    weighted = Estimator(**params).fit(X, sample_weight=counts)
    repeated = Estimator(**params).fit(rng.permutation(X.repeat(counts, axis=0)))
    np.testing.assert_array_equal(weighted.score_samples(X), repeated.score_samples(X))
    assert weighted.bandwidth_ == repeated.bandwidth_


@pytest.mark.parametrize(("d", "params"), CASES)
def test_fractional_weights_are_relative(rng, d, params):
    X, weights = rng.normal(size=(300, d)), rng.random(300)
    expected = PolyaForestDensity(**params).fit(X, sample_weight=weights).score_samples(X)
    for factor in (1 / weights.sum(), 1e200, 1e-200):
        scores = (
            PolyaForestDensity(**params).fit(X, sample_weight=factor * weights).score_samples(X)
        )
        np.testing.assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_importance_weights_move_the_density(rng, d):
    X = rng.normal(size=(4000, d))
    draws = PolyaForestDensity().fit(X, sample_weight=np.exp(0.7 * X[:, 0])).sample(20_000, 0)
    np.testing.assert_allclose(draws.mean(axis=0), 0.7 * np.eye(d)[0], atol=0.08)
    np.testing.assert_allclose(draws.std(axis=0), 1, atol=0.08)


def test_a_histogram_as_weights(Estimator, rng):
    truth = Truth(stats.norm(-1, 0.5), stats.norm(1, 0.7))
    counts, edges = np.histogram(truth.sample(10**6, rng), 100)
    assert (
        l1(Estimator().fit(column(edges[1:] + edges[:-1]) / 2, sample_weight=counts), truth) < 0.01
    )


@pytest.mark.parametrize("kind", ["shuffled", "sorted", "rounded", "zero-inflated"])
def test_columns_longer_than_a_chunk(monkeypatch, Estimator, rng, kind):
    monkeypatch.setattr("skpolya._data.reading.CHUNK", 7000)
    monkeypatch.setattr("skpolya._data.reading._MAX_DISTINCT", 2000)
    x = rng.normal(size=30_000)
    x = {"sorted": np.sort(x), "rounded": np.sort(x).round(1), "zero-inflated": x.clip(0)}.get(
        kind, x
    )
    estimator = Estimator().fit(column(x))
    points = np.array([0.25, 0.55, 1.05, 2.05])
    np.testing.assert_allclose(estimator.cdf(points), stats.norm.cdf(points), atol=0.01)


@pytest.mark.parametrize(("n", "n_strays"), [(1000, 10), (50_000, 1)])
def test_a_few_rows_off_the_grid(Estimator, rng, n, n_strays):
    truth = Truth(*(stats.norm(mean, 2) for mean in (0, 8, 16, 30)))
    x = truth.sample(n, rng)
    mixed = np.append(x[:n_strays], x[n_strays:].round())
    assert l1(Estimator().fit(column(mixed)), truth) < l1(Estimator().fit(column(x)), truth) + 0.02


def test_levels_that_double(Estimator, rng):
    X = rng.choice(2.0 ** np.arange(11), (2000, 1))
    low, high = Estimator().fit(X).ppf([0.01, 0.99])
    assert low > 0 and high < 2048


@pytest.mark.parametrize("others", [[1e6], [6.01], [20, 7.5, 400]])
def test_a_nearly_constant_column(Estimator, rng, others):
    x = np.append(np.full(1000, 5.0), others)
    # The value's cell is centred on it, and is narrow beside the other rows.
    low, middle, high = Estimator().fit(column(x)).ppf([0.05, 0.5, 0.95])
    assert middle == pytest.approx(5, abs=1e-2 * (high - low))
    assert high - low < 0.01 * np.ptp(x)
    X = np.column_stack([x, rng.normal(size=(len(x), 3))])
    assert Estimator().fit(X).score_samples(X).argsort()[: len(others)].min() >= 1000


def test_a_column_that_is_constant_but_for_float_error(Estimator, rng):
    X = np.column_stack([rng.dirichlet(np.ones(5), 500).sum(axis=1), rng.normal(size=500)])
    exact = np.column_stack([np.ones(500), X[:, 1]])
    assert Estimator().fit(X).score(X) == pytest.approx(Estimator().fit(exact).score(X), rel=0.02)


def test_a_binary_column_with_a_far_outlier(Estimator, rng):
    estimator = Estimator().fit(column(np.append(rng.integers(2, size=200), -1e30)))
    np.testing.assert_allclose(estimator.cdf([-1, 0.5, 2]), [0, 0.5, 1], atol=0.07)
