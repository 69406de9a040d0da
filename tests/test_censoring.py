"""Rows known only by intervals: detection limits, survival times, top coding and histograms."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from measures import column, l1, middles, n_peaks
from scipy import stats

from skpolya import PolyaForestDensity
from skpolya._univariate.open_ends import OpenEnd

INCOME = stats.fisk(2.5, scale=45)
BRACKETS = np.array([0, 10, 15, 25, 35, 50, 75, 100, 150, 200, np.inf])


@pytest.mark.parametrize("floor", [0, -np.inf])
def test_two_detection_limits(Estimator, rng, floor):
    x, limits = rng.lognormal(size=4000), rng.choice([0.55, 1.0], 4000)
    is_under = x < limits
    assert is_under.mean() == pytest.approx(0.39, abs=0.015)
    estimator = Estimator().fit_intervals(np.where(is_under, floor, x), np.maximum(x, limits))
    assert estimator.marginal(0).ppf(0.25) == pytest.approx(0.51, abs=0.05)
    assert l1(estimator, stats.lognorm(1)) < 0.1


def kaplan_meier(times, is_event, at):
    data = stats.CensoredData.right_censored(times, ~is_event)
    return stats.ecdf(data).cdf.evaluate(at)


@pytest.mark.parametrize("never", [np.inf, 1e9])
def test_survival_follows_kaplan_meier(Estimator, rng, never):
    lives = np.where(rng.random(2000) < 0.3, rng.exponential(1, 2000), 12 * rng.weibull(4, 2000))
    ends = rng.uniform(0, 20, 2000)
    times, is_event, at = np.minimum(lives, ends), lives < ends, np.linspace(0.2, 15, 50)
    estimator = Estimator().fit_intervals(times, np.where(is_event, times, never))
    np.testing.assert_allclose(
        estimator.cdf(column(at)), kaplan_meier(times, is_event, at), atol=0.02
    )


def test_survival_in_whole_years_follows_kaplan_meier(rng):
    lives, ends = np.ceil(2.5 * rng.weibull(1.5, 3000)), rng.integers(1, 6, 3000)
    times, is_event, at = np.minimum(lives, ends), lives <= ends, np.arange(1.5, 5)
    estimator = PolyaForestDensity().fit_intervals(times, np.where(is_event, times, np.inf))
    np.testing.assert_allclose(
        estimator.cdf(column(at)), kaplan_meier(times, is_event, at), atol=0.02
    )


@pytest.mark.parametrize("n", [1000, 50_000, 10**8])
def test_ten_income_brackets_give_one_peak_and_beat_their_histogram(Estimator, rng, n):
    counts = rng.multinomial(n, np.diff(INCOME.cdf(BRACKETS)))
    estimator = Estimator().fit_intervals(BRACKETS[:-1], BRACKETS[1:], counts)
    assert n_peaks(estimator, -20, 400) == 1
    x = INCOME.ppf(middles(0, INCOME.cdf(200), 2000))
    histogram = (counts / n / np.diff(BRACKETS))[BRACKETS.searchsorted(x) - 1]
    ours, theirs = (
        np.abs(f / INCOME.pdf(x) - 1).mean() for f in (estimator.pdf(column(x)), histogram)
    )
    assert ours < 0.6 * theirs


def test_bands_are_wide_only_where_rows_are_censored(rng):
    x = rng.normal(size=5000) + rng.choice([0, 3], 5000)
    exact = PolyaForestDensity().fit(column(x))
    coded = PolyaForestDensity().fit_intervals(x.clip(None, 3), np.where(x > 3, np.inf, x))
    points = column([*np.linspace(-1, 2, 20), *np.linspace(3.5, 5, 20)])
    ratios = np.diff(coded.credible_band(points), axis=0) / np.diff(
        exact.credible_band(points), axis=0
    )
    assert ratios[0, :20].mean() < 2
    assert ratios[0, 20:].mean() > 3
    stored = pickle.loads(pickle.dumps(coded))
    np.testing.assert_array_equal(stored.credible_band(points), coded.credible_band(points))


def test_exact_rows_give_the_ordinary_fit(rng):
    x = rng.gamma(2, size=300).round(1)
    np.testing.assert_allclose(
        PolyaForestDensity().fit_intervals(x, x).score_samples(column(x)),
        PolyaForestDensity().fit(column(x)).score_samples(column(x)),
    )


def test_thousands_of_overlapping_intervals(rng):
    x, widths = rng.normal(size=5000) + rng.choice([0, 4], 5000), rng.exponential(1, 5000)
    lower = x - widths * rng.random(5000)
    estimator = PolyaForestDensity().fit_intervals(lower, lower + widths)
    grid = np.linspace(-3, 7, 200)
    truth = (stats.norm.cdf(grid) + stats.norm.cdf(grid, 4)) / 2
    np.testing.assert_allclose(estimator.cdf(column(grid)), truth, atol=0.025)
    assert n_peaks(estimator, -3, 7, prominence=0.05) == 2


def test_a_histogram_round_a_circle(rng):
    truth, edges = stats.vonmises(2), np.linspace(-np.pi, np.pi, 9)
    counts = rng.multinomial(5000, np.diff(truth.cdf(edges)))
    estimator = PolyaForestDensity(bounds=(-np.pi, np.pi), periodic=True)
    estimator.fit_intervals(edges[:-1], edges[1:], counts)
    x = middles(-np.pi, np.pi, 4000)
    assert 2 * np.pi * np.abs(estimator.pdf(column(x)) - truth.pdf(x)).mean() < 0.06


ENDS = st.floats(-1e6, 1e6) | st.integers(-3, 3).map(float)
INTERVALS = st.one_of(
    st.tuples(ENDS, ENDS).map(sorted),
    ENDS.map(lambda x: [x, x]),
    ENDS.map(lambda x: [x, np.inf]),
    ENDS.map(lambda x: [-np.inf, x]),
)


@given(st.lists(INTERVALS, min_size=1, max_size=30), st.sampled_from([1, 1000]))
def test_any_intervals_give_a_distribution(intervals, count):
    lower, upper = np.transpose(intervals)
    estimator = PolyaForestDensity().fit_intervals(lower, upper, np.full(len(lower), count))
    quantiles = estimator.ppf(np.linspace(0.001, 0.999, 50))
    assert (np.diff(quantiles) >= 0).all()
    assert np.isfinite(estimator.score_samples(column(quantiles))).all()
    assert np.isfinite(estimator.sample_densities(column(quantiles), 4, 0)).all()


@pytest.mark.parametrize("truth", [stats.expon(), stats.lognorm(1)], ids=["expon", "lognormal"])
def test_a_study_that_ends_after_a_tenth_of_the_events(rng, truth):
    x, end = truth.rvs(2000, rng), truth.ppf(0.1)
    estimator = PolyaForestDensity().fit_intervals(x.clip(None, end), np.where(x > end, np.inf, x))
    at = np.linspace(0, end, 20)
    np.testing.assert_allclose(estimator.cdf(column(at)), (column(x) <= at).mean(axis=0), atol=0.01)
    low, high = np.quantile(estimator.sample_laws(200, 0).median(), [0.05, 0.95])
    assert low < truth.median() < high
    assert high > 2 * low


def test_two_distant_brackets_keep_their_rows(Estimator):
    law = Estimator().fit_intervals([0, 1000], [1, 1001], [300, 700]).marginal(0)
    np.testing.assert_allclose(law.cdf([1, 1001]) - law.cdf([0, 1000]), [0.3, 0.7], atol=0.02)


@given(st.integers(0, 2**32).map(np.random.default_rng), st.sampled_from([-0.3, 2.0]))
def test_a_warp_keeps_a_hidden_tails_mass_and_first_height(rng, onset):
    end = OpenEnd(1.0, onset)
    distances = np.abs(end.points() - 1)
    heights = stats.expon.pdf(distances, scale=5 * abs(onset))
    warped = end.warp(heights, rng)
    assert warped[0] == heights[0]
    assert np.trapezoid(warped, distances) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_draws_allow_a_long_tail_behind_a_top_code(Estimator, rng, sign):
    x = np.append(rng.normal(size=880), 3 + rng.exponential(2, 120))
    ends = np.sort([sign * x.clip(None, 1), sign * np.where(x > 1, np.inf, x)], axis=0)
    laws = Estimator().fit_intervals(*ends).sample_laws(300, 0)
    low, high = np.quantile(sign * laws.ppf(0.5 + 0.43 * sign), [0.05, 0.95])
    assert low < np.quantile(x, 0.93) < high
    hidden = 0.5 - sign * (laws.cdf(sign) - 0.5)  # The rows do fix how much is hidden.
    assert hidden.mean() == pytest.approx(np.mean(x > 1), abs=0.015) and hidden.std() < 0.025


def test_one_coded_row_of_a_skewed_column_leaves_the_median_as_sure(rng):
    x = rng.lognormal(0, 2, 5000)
    top = np.sort(x)[-2]
    coded = PolyaForestDensity().fit_intervals(x.clip(None, top), np.where(x > top, np.inf, x))
    exact = PolyaForestDensity().fit(column(x))
    assert coded.sample_laws(200, 0).median().std() < 2 * exact.sample_laws(200, 0).median().std()
