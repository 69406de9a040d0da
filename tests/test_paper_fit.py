"""What `fit_paper` promises the estimators."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from paper_fits import bump, fit, pdf
from paper_reference import midpoints
from scipy.special import logsumexp, softmax

from skpolya._paper import one_depth
from skpolya._paper.definitions import log_depth_prior

GRID = midpoints(200)


def assert_same(first, second):
    assert_array_equal(first.density.log_values, second.density.log_values)
    assert_array_equal(first.log_marginal_likelihoods, second.log_marginal_likelihoods)


@pytest.mark.parametrize(("spline", "power"), [(False, 1), (True, 1.5)])
def test_automatic_settings_are_the_theorems(spline, power):
    rows = bump(1000)
    automatic = fit(rows, spline=spline)
    depths, evidences = automatic.depths, automatic.log_marginal_likelihoods
    weights = softmax(evidences - depths**power * 2.0**depths * np.log(2))
    assert_allclose(automatic.depth_weights, weights)
    constants = {"concentration": np.ones(1), "cutoff": np.log(1000), "floor": 1000**-0.5}
    for depth, degree in (2, 1), (3, 0):
        explicit = fit(rows, spline=spline, depths=(depth,), degree=degree, **constants)
        assert explicit.log_marginal_likelihoods == evidences[depths == depth]


@pytest.mark.parametrize("spline", [False, True])
@pytest.mark.parametrize(("n", "scale"), [(30, 0.1), (3000, 0.02), (20_000, 1e-3)])
@pytest.mark.slow
def test_the_depths_left_out_do_not_matter(spline, n, scale):
    rows = np.random.default_rng(0).normal(0.43, scale, n)
    automatic, every = fit(rows, spline=spline), fit(rows, spline=spline, depths=(*range(1, 13),))
    assert every.depth_weights[~np.isin(every.depths, automatic.depths)].sum() < 1e-6
    assert automatic.problem is None


@pytest.mark.parametrize("spline", [False, True])
def test_millions_of_peaked_rows_go_deep_in_a_small_fit(spline):
    values = midpoints(50_000) / 8
    counts = np.where(np.arange(50_000) == 15_000, 10**6, 20)
    fitted = fit(values, counts, spline=spline)
    best = int(fitted.depths[fitted.depth_weights.argmax()])
    near = fit(values, counts, spline=spline, depths=(best - 1, best, best + 1))
    assert best > 12
    assert fitted.problem is None
    assert near.depth_weights[1] > 0.999
    assert len(pickle.dumps(fitted)) < 1.5e6


def test_a_limit_that_stops_the_search_is_reported():
    rows = np.random.default_rng(0).normal(0.43, 1e-3, 5000)
    assert "concentration has 3 values" in fit(rows, concentration=np.ones(3)).problem
    jagged = fit(midpoints(50_000), np.where(np.arange(50_000) == 15_000, 10**6, 20))
    assert "Depth 15 may fit better" in jagged.problem
    assert len(pickle.dumps(jagged)) < 1.5e6


def test_the_mean_mixes_the_depths_by_their_weights():
    rows = np.random.default_rng(3).beta(2, 2, 40)
    both = fit(rows, depths=(1, 2), degree=5)
    parts = [fit(rows, depths=(1,), degree=0), fit(rows, depths=(2,), degree=1)]
    scores = [p.log_marginal_likelihoods[0] + log_depth_prior(p.depths[0], False) for p in parts]
    assert_allclose(both.depth_weights, softmax(scores))
    assert both.depth_weights.min() > 0.02
    assert_allclose(pdf(both, GRID), both.depth_weights @ [pdf(p, GRID) for p in parts], rtol=1e-4)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    rows=st.lists(st.floats(0, 1), min_size=3, max_size=20),
    spline=st.booleans(),
    periodic=st.booleans(),
    depth=st.integers(1, 4),
    degree=st.integers(0, 12),
    n_trees=st.sampled_from([None, 1, 3, 500, 10**12]),
    concentration=st.sampled_from([1e-3, 0.5, 1e6]),
)
def test_any_short_fit_gives_densities(rows, depth, concentration, **settings):
    fitted = fit(
        np.array(rows),
        depths=(depth,),
        concentration=np.array([concentration]),
        n_draws=4,
        **settings,
    )
    assert np.isfinite(fitted.density.log_values).all()
    assert np.isfinite(fitted.log_marginal_likelihoods).all()
    assert fitted.density.support == (0, 1)
    assert (fitted.problem is None) == (depth == 1 or settings["degree"] == 0)
    draws = fitted.posterior.draw(midpoints(6000), 3, np.random.default_rng(0))
    assert draws.min() >= 0
    assert_allclose(draws.mean(axis=1), 1, atol=0.01)


@pytest.mark.parametrize("settings", [{}, {"n_trees": 3}, {"spline": True}, {"degree": 0}])
def test_draws_average_to_the_density_and_do_not_depend_on_x(settings):
    settings = {"depths": (3,), "degree": 2, "bounds": (-3.0, 7.0)} | settings
    fitted = pickle.loads(pickle.dumps(fit(10 * bump(200) - 3, **settings)))
    x = 10 * GRID - 3
    draws = fitted.posterior.draw(x, 2000, np.random.default_rng(0))
    assert np.all(np.abs(draws.mean(axis=0) - pdf(fitted, x)) < 0.1 * draws.std(axis=0))
    others = fitted.posterior.draw(np.array([-3.1, x[17], 7.1]), 2000, np.random.default_rng(0))
    assert_allclose(others, draws[:, [17]] * [0, 1, 0])


def test_units_only_rescale():
    rows = np.round(bump(300) * 1024) / 1024
    unit, wide = fit(rows), fit(8 * rows - 2, bounds=(-2.0, 6.0))
    assert_allclose(8 * pdf(wide, 8 * GRID - 2), pdf(unit, GRID))
    assert_allclose(wide.log_marginal_likelihoods, unit.log_marginal_likelihoods - 300 * np.log(8))


def test_the_evidence_is_that_of_the_rows_and_not_of_their_bins():
    """With a tight second level, a periodic linear spline depends only on the root's split y."""
    rows = np.random.default_rng(0).triangular(0, 0.4, 1, 100_000)
    tight = {"concentration": np.array([1, 1e12]), "depths": (2,), "degree": 1, "periodic": True}
    left = np.interp(rows, [0, 0.25, 0.5, 0.75, 1], [0, 2, 2, 0, 0])
    splits = np.arange(0.7, 0.95, 0.0005)
    scores = [np.log(y * left + (1 - y) * (2 - left)).sum() for y in splits]
    expected = logsumexp(scores, b=0.0005)
    assert fit(rows, **tight).log_marginal_likelihoods[0] == pytest.approx(expected, abs=0.1)


def test_a_huge_forest_is_the_infinite_one():
    huge, infinite = (fit(bump(1000), depths=(3,), degree=2, n_trees=q) for q in (10**12, None))
    assert np.abs(pdf(huge, GRID) - pdf(infinite, GRID)).mean() < 0.005
    assert_allclose(huge.log_marginal_likelihoods, infinite.log_marginal_likelihoods, atol=0.1)


def test_a_small_forest_is_a_histogram_and_a_periodic_one_joins_its_ends():
    small = fit(bump(300), depths=(2,), degree=1, n_trees=3)
    assert_allclose(small.density.knots, (np.arange(13) / 12).repeat(2)[1:-1])
    assert_array_equal(small.density.log_values[::2], small.density.log_values[1::2])
    ends = pdf(fit(bump(300) ** 2, depths=(3,), degree=2, periodic=True), np.array([0.0, 1.0]))
    assert ends[0] == pytest.approx(ends[1])


def test_fractional_counts_are_rounded_cumulatively():
    kept = GRID[np.resize([False, True, False, True, False], 200)]
    assert_same(fit(GRID, np.full(200, 0.4), degree=0), fit(kept, degree=0))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_the_result(backend):
    settings = {"depths": (2, 3), "degree": 1, "n_draws": 20}
    with parallel_config(backend):
        assert_same(fit(bump(100), n_jobs=2, **settings), fit(bump(100), n_jobs=1, **settings))


def test_short_chains_say_what_to_change():
    fitted = fit(bump(1000), n_draws=4)
    assert "density (R-hat" in fitted.problem
    assert "Raise n_draws above 4" in fitted.problem
    assert fitted.ess < 100


@pytest.mark.slow
def test_chains_that_differ_in_evidence_are_lengthened_then_reported(monkeypatch):
    lengths = []

    def far_apart(log_density, draws, root, rng):
        lengths.append(draws.shape[1])
        return 0.0, 3.0

    monkeypatch.setattr(one_depth, "log_evidence", far_apart)
    assert "log marginal likelihood (by 3.0)" in fit(bump(30), depths=(2,), degree=1).problem
    assert lengths == [200, 800, 3200]


@pytest.mark.parametrize(
    ("n", "settings", "message"),
    [
        (2, {}, "at least 3 rows"),
        (50, {"depths": (3,), "concentration": np.ones(2)}, "depth 3 needs one for each level"),
        (50, {"depths": (3,), "degree": 1, "cutoff": 0.9}, "cutoff must be at least 1"),
        (50, {"depths": (11,), "degree": 1}, "depth must be at most 10"),
        (50, {"depths": (5,), "degree": 8, "spline": True}, "degree must be at most 7"),
        (50, {"floor": 0.0, "spline": True}, "floor must be positive"),
    ],
)
def test_refusals_state_the_limit(n, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(bump(n), **settings)
