"""The public prior draws and formulas, against the paper's definitions."""

from functools import partial
from math import factorial, log

import numpy as np
import paper_reference as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp

from skpolya import priors
from skpolya._paper.definitions import SPT, TPT, log_depth_prior

SAMPLERS = {
    "tpt": partial(priors.sample_tpt, depth=3),
    "dpa": partial(priors.sample_dpa, depth=3, degree=2, n_trees=2),
    "cpa": partial(priors.sample_cpa, depth=3, degree=2),
    "spt": partial(priors.sample_spt, depth=3, degree=2, floor=0.1),
}
X = np.array([0.01, 0.1, 0.2, 0.45, 0.8, 0.9, 0.99])
LEVELS = [2.0, 1.0, 0.5]


def least_p_value(name, settings, literal, literal_settings):
    rng = np.random.default_rng(0)
    expected = literal(X, reference.tpt(LEVELS, 5000, rng), rng, **literal_settings)
    drawn = SAMPLERS[name](X, concentration=LEVELS, n_draws=5000, random_state=1, **settings)
    return ks_2samp(drawn, expected, method="asymp").pvalue.min()


@pytest.mark.parametrize(
    ("name", "literal", "settings"),
    [
        ("dpa", reference.forest, {"degree": 2, "n_trees": 2, "cutoff": 1.5}),
        ("dpa", reference.forest, {"degree": 3, "n_trees": 1}),
        ("cpa", reference.forest, {"degree": 3, "cutoff": 1.0}),
        ("cpa", reference.forest, {"degree": 1}),
        ("spt", reference.spt, {"degree": 3, "floor": 0.1}),
    ],
)
def test_draws_have_the_law_of_the_literal_construction(name, literal, settings):
    assert least_p_value(name, settings, literal, settings) > 1e-3


def test_tpt_draws_have_the_literal_law():
    assert least_p_value("tpt", {}, reference.forest, {"degree": 0, "n_trees": 1}) > 1e-3


def test_the_comparison_notices_a_missing_cutoff():
    literal_settings = {"degree": 3, "cutoff": 1.0}
    assert least_p_value("cpa", {"degree": 3}, reference.forest, literal_settings) < 1e-6


@pytest.mark.parametrize("degree", range(4))
def test_spt_maps_a_tree_as_equations_4_to_6_do(degree):
    masses = reference.tpt(LEVELS, 20, np.random.default_rng(0))
    splines = SPT(TPT(np.ones(3)), degree, 0.1).splines
    drawn = splines.evaluate(*splines.normalise(masses, np.full(20, 0.1)), X)
    assert_allclose(drawn, reference.spt(X, masses, None, degree=degree, floor=0.1), rtol=1e-3)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    name=st.sampled_from(["dpa", "cpa", "spt"]),
    depth=st.integers(1, 5),
    degree=st.integers(0, 12),
    concentration=st.floats(1e-3, 1e3),
    seed=st.integers(0, 2**32),
)
def test_every_draw_is_a_density(name, depth, degree, concentration, seed):
    degree, x = min(degree, 2 ** (depth - 1) - 1), reference.midpoints(2**13)
    draws = SAMPLERS[name](
        x, depth=depth, degree=degree, concentration=concentration, n_draws=3, random_state=seed
    )
    assert draws.min() >= 0
    assert_allclose(draws.mean(axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("sample", SAMPLERS.values(), ids=SAMPLERS)
@pytest.mark.parametrize("state", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_fixes_the_functions_whatever_x(sample, state):
    wide = sample([-0.1, *X, 1.1], n_draws=2, random_state=state(3))
    assert_allclose(wide[:, 1:4], sample(X[:3], n_draws=2, random_state=state(3)))
    assert_array_equal(wide[:, [0, -1]], 0)
    assert sample([], n_draws=2).shape == (2, 0)
    assert not np.array_equal(sample(X), sample(X))


def test_omega():
    for degree in range(13):
        assert priors.omega(degree, 1) == pytest.approx(1 / factorial(degree + 1))
    assert_allclose(priors.omega(2, [0, 1, 2, 3]), [0, 1 / 6, 5 / 6, 1])


def test_xi():
    assert [priors.xi(depth, 1000) for depth in range(1, 10)] == [3, 1, 0, 0, 0, 0, 0, -1, -1]


@pytest.mark.parametrize("n", [100, 10**4, 10**8])
@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_optimal_depth_is_within_half_a_level_of_the_solution(n, alpha):
    ratio = 2 ** priors.optimal_depth(n, alpha) / (n / log(n)) ** (1 / (2 * alpha + 1))
    assert 2**-0.5 <= ratio <= 2**0.5


def test_depth_priors():
    assert log_depth_prior(4, spline=False) == pytest.approx(log(2.0**-64))
    assert log_depth_prior(4, spline=True) == pytest.approx(log(2.0**-128))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(SAMPLERS["tpt"], X, depth=0), "depth must be an int from 1 to 20"),
        (partial(SAMPLERS["tpt"], X, depth=2.0), "depth must be an int"),
        (partial(SAMPLERS["tpt"], X, concentration=[1, 2]), "or 3 of them"),
        (partial(SAMPLERS["tpt"], X, concentration=0), "positive number"),
        (partial(SAMPLERS["tpt"], X, n_draws=0), "n_draws"),
        (partial(SAMPLERS["tpt"], [[0.5]]), "one-dimensional"),
        (partial(SAMPLERS["tpt"], [np.nan]), "finite"),
        (partial(SAMPLERS["cpa"], X, degree=4), "degree at depth 3 must be an int from 0 to 3"),
        (partial(SAMPLERS["cpa"], X, cutoff=0.5), "cutoff must be at least 1"),
        (partial(SAMPLERS["dpa"], X, n_trees=0), "n_trees"),
        (partial(SAMPLERS["spt"], X, floor=0), "floor"),
        (partial(priors.aggregate, [1, 2, 3], X), "heights must have shape"),
        (partial(priors.omega, 13, 1), "degree"),
        (partial(priors.xi, 1, 1), "n must be"),
        (partial(priors.optimal_depth, 100, 0), "alpha"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
