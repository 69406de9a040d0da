"""Units, outliers, tails, bounds and degenerate shapes, under default settings."""

import tracemalloc

import numpy as np
import pytest
from measures import column, correlated, l1, n_peaks
from scipy import stats
from sklearn.model_selection import cross_val_score

from benchmarks.truths import Truth
from skpolya import PolyaForestDensity


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1.7e9), (1e-200, 0), (1e200, 0)]
)
@pytest.mark.parametrize("d", [1, 2, 4])
def test_units_do_not_matter(rng, scale, shift, d):
    X = rng.gamma(3, size=(500, d)) + rng.normal(size=(500, 1))
    moved = X * scale + shift
    difference = PolyaForestDensity().fit(moved).score_samples(moved) + d * np.log(scale)
    difference -= PolyaForestDensity().fit(X).score_samples(X)
    assert np.abs(difference).mean() < 0.03


def test_columns_on_different_scales(rng):
    X, scales = correlated(rng, 2000, 2, 0.7), np.array([1e-3, 1e4])
    scaled = PolyaForestDensity().fit(X[:1000] * scales).score(X[1000:] * scales) / 1000 + np.log(
        10
    )
    assert scaled == pytest.approx(
        PolyaForestDensity().fit(X[:1000]).score(X[1000:]) / 1000, abs=0.01
    )


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("law", ["normal", "uniform", "lognormal"])
@pytest.mark.parametrize("side", [1, -1])
def test_far_scores_are_finite_and_fall(rng, d, law, side):
    X = getattr(rng, law)(size=(600, d))
    estimator = PolyaForestDensity().fit(X)
    far = np.tile(np.median(X, axis=0), (9, 1))
    far[:, 0] += side * X[:, 0].std() * np.array([3, 10, 100, 1e4, 1e8, 1e16, 1e30, 1e60, 1e100])
    scores = estimator.score_samples(np.vstack([far, X]))
    assert np.isfinite(scores).all()
    assert (np.diff(scores[:9]) < 0).all()
    np.testing.assert_allclose(scores[9:], estimator.score_samples(X), rtol=1e-12)
    assert np.isfinite(estimator.score_samples(np.full((1, d), side * 1.7e308))).all()


@pytest.mark.parametrize("order", [np.asarray, np.sort])
def test_cross_validation_on_heavy_tails(Estimator, rng, order):
    assert np.isfinite(cross_val_score(Estimator(), column(order(rng.standard_t(2, 600))))).all()


@pytest.mark.parametrize("n", [500, 5000, 100_000])
def test_normal_rows_give_one_smooth_peak(Estimator, rng, n):
    estimator = Estimator().fit(rng.normal(size=(n, 1)))
    assert n_peaks(estimator, -3, 3, prominence=0.001) == 1
    density = estimator.pdf(column(np.linspace(-3, 3, 6001)))
    assert np.abs(np.diff(density)).max() < 2 * 0.242e-3  # Twice the true density's steepest step.


@pytest.mark.parametrize("outliers", [[1e9], [-1e9, 1e9], [1e300], [9999] * 3, [30, 40, 55, 1e3]])
def test_outliers_leave_the_bulk_alone(Estimator, rng, outliers):
    assert l1(Estimator().fit(column(np.append(rng.normal(size=500), outliers))), stats.norm) < 0.15


@pytest.mark.parametrize(
    "truth",
    [
        stats.cauchy(),
        stats.pareto(1),
        stats.pareto(0.3),
        stats.lognorm(5),
        stats.gamma(0.2),
        stats.beta(0.3, 0.3),
    ],
    ids=["cauchy", "pareto", "wild", "lognormal", "one pole", "two poles"],
)
def test_heavy_tails(Estimator, rng, truth):
    assert l1(Estimator().fit(column(truth.rvs(1000, random_state=rng))), truth) < 0.15


@pytest.mark.parametrize("centres", [[0, 500], [0, 1e7], [0, 0, 0, 0, 300], [0, 100, 5000]])
def test_distant_clusters(Estimator, rng, centres):
    truth = Truth(*map(stats.norm, centres))
    estimator = Estimator().fit(column(truth.sample(1500, rng)))
    assert l1(estimator, truth) < 0.15
    assert (
        np.diff(estimator.cdf([10, max(c for c in centres if c <= sorted(set(centres))[1]) - 10]))[
            0
        ]
        < 0.005
    )


@pytest.mark.parametrize("d", [1, 2, 3])
def test_uniform_rows_within_bounds(Estimator, rng, d):
    estimator = Estimator(bounds=(0, 1)).fit(rng.random((3000, d)))
    points = np.full((4, d), 0.5)
    points[:, 0] = 0, 1, -1e-9, 1 + 1e-9
    np.testing.assert_allclose(estimator.pdf(points[:2]), 1, atol=0.25)
    assert (estimator.score_samples(points[2:]) == -np.inf).all()
    draws = estimator.sample(20_000, 0)
    assert draws.min() >= 0 and draws.max() <= 1


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("n_on_bound", [1, 100])
def test_rows_on_a_bound(Estimator, rng, d, n_on_bound):
    X = rng.exponential(size=(400, d))
    X[:n_on_bound, 0] = 0
    estimator = Estimator(bounds=(0, None)).fit(X)
    assert estimator.score_samples(X).min() > -25
    assert estimator.sample(5000, 0).min() >= 0


def test_rows_outside_bounds_are_named(Estimator):
    with pytest.raises(ValueError, match=r"value -0\.25 in column 1"):
        Estimator(bounds=[(None, None), (0, 1)]).fit([[5, 0.5], [-3, -0.25], [1, 0.1]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "X",
    [
        [[3]],
        [[0]],
        [[1], [2]],
        [[1], [2], [2.1]],
        [[7]] * 50,
        [[3]] * 8 + [[4]],
        [[1, 2]],
        [[1, 2, 0]],
        [[1, 2], [3, 5]],
        [[1, 2, 3], [3, 5, 1]],
        [[0, 0, 0]] * 20,
        [[k, 1.7e9, 0] for k in range(30)],
    ],
    ids=lambda X: f"{len(X)}x{len(X[0])}",
)
def test_degenerate_rows(X, dtype):
    X = np.array(X, dtype)
    estimator = PolyaForestDensity().fit(X)
    assert np.isfinite(estimator.score_samples(X)).all()
    assert np.isfinite(estimator.score_samples(X + 1)).all()
    draws = estimator.sample(500, 0)
    assert np.isfinite(draws).all()
    reach = np.ptp(X, axis=0) + 0.01 * np.maximum(np.abs(X).max(axis=0), 1)
    assert (np.abs(np.median(draws, axis=0) - np.median(X, axis=0)) < reach).all()


@pytest.mark.parametrize(("value", "width"), [(50.0, 0.05), (0.0, 0.001)])
def test_a_constant_has_the_documented_width(Estimator, value, width):
    low, high = Estimator().fit([[value]] * 3).ppf(stats.norm.cdf([-1, 1]))
    assert (high - low) / 2 == pytest.approx(width, rel=0.05)


@pytest.mark.parametrize("case", ["multiple", "multiple of three", "0.99", "5x30", "400x200"])
def test_thin_and_wide_rows(rng, case):
    x = rng.normal(size=(400, 1))
    X = {
        "multiple": x * [1, 3],
        "multiple of three": np.hstack([x, 2 * x, rng.normal(size=(400, 1))]),
        "0.99": correlated(rng, 400, 2, 0.99),
        "5x30": correlated(rng, 5, 30, 0.5),
        "400x200": correlated(rng, 400, 200, 0.5),
    }[case]
    estimator = PolyaForestDensity().fit(X)
    off = X + X.std(axis=0) * np.resize([1.5, -1.5], X.shape[1])
    tracemalloc.start()
    on_scores, off_scores = estimator.score_samples(X), estimator.score_samples(off)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(off_scores).all()
    assert np.mean(off_scores < on_scores) > 0.95
    assert peak < 50e6


@pytest.mark.parametrize(
    ("params", "shape", "limit"),
    [
        ({"depth": 40}, (50, 1), "12"),
        ({"depth": 10}, (50, 2), "9"),
        ({"degree": 500}, (50, 1), "12"),
        ({}, (1, 100_000), "2,000 columns"),
    ],
)
def test_limits_are_refused_before_any_large_allocation(Estimator, params, shape, limit):
    X = np.ones(shape)
    tracemalloc.start()
    with pytest.raises(ValueError, match=limit):
        Estimator(**params).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


@pytest.mark.parametrize(("n_clusters", "d"), [(30, 1), (10, 2), (30, 3)])
@pytest.mark.parametrize("bandwidth", ["auto", 0.5])
def test_many_clusters(rng, n_clusters, d, bandwidth):
    centres = rng.uniform(0, 3000, (n_clusters, d))
    X = centres[rng.integers(n_clusters, size=4000)] + rng.normal(size=(4000, d))
    truth = np.log(stats.norm.pdf(X[3000:, None], centres).prod(axis=2).mean(axis=1))
    scores = PolyaForestDensity(bandwidth=bandwidth).fit(X[:3000]).score_samples(X[3000:])
    assert (truth - scores).mean() < 0.06 * d


def test_fine_detail_in_a_long_column(Estimator, rng):
    x = rng.random(400_000)
    x = x[2 * rng.random(len(x)) < 1 + np.sin(600 * np.pi * x)]
    grid = rng.random(10_000)
    assert (
        np.abs(Estimator().fit(column(x)).pdf(column(grid)) - 1 - np.sin(600 * np.pi * grid)).mean()
        < 0.1
    )


@pytest.mark.parametrize("far", [1e4, 1e12, 1e100, 1e290])
@pytest.mark.parametrize("d", [1, 2])
def test_distant_bounds_change_little(rng, far, d):
    X = rng.normal(size=(300, d))
    estimator = PolyaForestDensity(bounds=(-far, far)).fit(X)
    assert estimator.score(X) == pytest.approx(PolyaForestDensity().fit(X).score(X), rel=0.01)
    assert np.isfinite(
        estimator.score_samples(np.array([[far], [2 * far]]) * np.ones(d))
    ).tolist() == [True, False]


def test_the_largest_float_is_an_open_side(Estimator, rng):
    X = rng.gamma(3, size=(100, 1))
    huge, open_ = (Estimator(bounds=(0, high)).fit(X) for high in (np.finfo(float).max, None))
    assert huge.score(X) == open_.score(X)
