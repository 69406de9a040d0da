"""The samplers target the exact posteriors, and reach them from far apart."""

from functools import cache

import numpy as np
import paper_reference as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from paper_fits import bump, fit, pdf
from scipy.special import gammaln

from skpolya._paper import one_depth, sampler
from skpolya._paper.definitions import CPA, DPA, SPT, TPT
from skpolya._paper.evidence import log_evidence
from skpolya._paper.moves import Chart
from skpolya._paper.pooling import Rows
from skpolya._paper.targets import make_target

DOZEN = np.array([0.004, 0.02, 0.05, 0.11, 0.33, 0.41, 0.47, 0.72, 0.9, 0.96, 0.985, 0.997])
GRID = reference.midpoints(96)
CASES = {
    "dpa": (reference.forest, [1.0] * 3, {"degree": 2, "n_trees": 2, "cutoff": np.log(12)}),
    "cpa": (reference.forest, [1.0] * 3, {"degree": 3, "cutoff": 1.0}),
    "cpa-levels": (reference.forest, [3.0, 0.7], {"degree": 1, "cutoff": np.inf}),
    "dpa-periodic": (reference.forest, [1.0] * 3, {"degree": 2, "n_trees": 3, "periodic": True}),
    "spt": (reference.spt, [1.0] * 3, {"degree": 2, "floor": 12**-0.5}),
    "spt-cubic": (reference.spt, [1.0] * 3, {"degree": 3, "floor": 0.05}),
    "spt-deep": (reference.spt, [2.0, 1.0, 1.0, 1.5], {"degree": 1, "floor": 0.1}),
    "spt-periodic": (reference.spt, [1.0] * 2, {"degree": 1, "floor": 0.5, "periodic": True}),
}


def distance(first, second):
    """The L1 distance between functions on a grid of [0, 1]."""
    return np.abs(first - second).mean()


@cache
def literal_posterior(case):
    literal, levels, given = CASES[case]
    return reference.importance_sample(literal, DOZEN, GRID, levels, **given)


def errors(case, **changes):
    """Return the errors of a long run in the posterior mean, deviation and log evidence."""
    literal, levels, given = CASES[case]
    mean, deviation, evidence = literal_posterior(case)
    fitted = fit(
        DOZEN,
        spline=literal is reference.spt,
        depths=(len(levels),),
        concentration=np.array(levels),
        n_draws=600,
        **given | changes,
    )
    assert fitted.problem is None
    draws = fitted.posterior.draw(GRID, 2000, np.random.default_rng(0))
    return (
        distance(pdf(fitted, GRID), mean),
        distance(draws.std(axis=0), deviation),
        abs(fitted.log_marginal_likelihoods[0] - evidence),
    )


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_chains_match_importance_sampling_from_the_literal_prior(case):
    mean, deviation, evidence = errors(case)
    assert mean < 0.025
    assert deviation < 0.04
    assert evidence < 0.2


@pytest.mark.parametrize(
    ("case", "wrong"), [("cpa", {"cutoff": np.inf}), ("dpa", {"n_trees": 4}), ("spt", {"floor": 2})]
)
@pytest.mark.slow
def test_the_comparison_rejects_a_neighbouring_prior(case, wrong):
    assert errors(case, **wrong)[0] > 0.05


@pytest.mark.parametrize("floor", [0.0, 0.4])
def test_degree_zero_is_the_closed_form(floor):
    counts, levels, x = np.array([5, 0, 1, 3]), np.array([2.0, 0.5]), reference.midpoints(4)
    fitted = fit(
        x.repeat(counts), spline=floor > 0, floor=floor, depths=(2,), degree=0, concentration=levels
    )
    evidence = reference.histogram_log_evidence(counts, levels, floor)
    with_one_more = [
        reference.histogram_log_evidence(counts + row, levels, floor)
        for row in np.eye(4, dtype=int)
    ]
    mean = np.exp(np.array(with_one_more) - evidence)
    assert fitted.log_marginal_likelihoods[0] == pytest.approx(evidence, abs=1e-10)
    assert_allclose(pdf(fitted, x), mean, atol=0.03 if floor else 1e-10)
    draws = fitted.posterior.draw(x, 40_000, np.random.default_rng(0))
    assert np.all(np.abs(draws.mean(axis=0) - mean) < 4 * draws.std(axis=0) / 200)


@pytest.mark.parametrize("n", [1000, 100_000])
@pytest.mark.parametrize("spline", [False, True])
def test_chains_reproduce_degree_zero(n, spline, monkeypatch):
    rows = np.random.default_rng(0).beta(2, 8, n)
    exact = fit(rows, spline=spline, depths=(4,), degree=0)
    monkeypatch.setattr(one_depth, "is_tractable", lambda *_: False)
    sampled = fit(rows, spline=spline, depths=(4,), degree=0)
    assert exact.ess == np.inf > sampled.ess
    assert distance(pdf(exact, GRID), pdf(sampled, GRID)) < 0.2 / np.sqrt(n)
    assert_allclose(sampled.log_marginal_likelihoods, exact.log_marginal_likelihoods, 0, 0.2)


@pytest.mark.parametrize(
    ("n", "depth", "degree", "settings"),
    [
        (1000, 4, 3, {}),
        (1000, 4, 2, {"n_trees": 2}),
        (1000, 4, 2, {"spline": True}),
        (100_000, 6, 3, {}),
        (100_000, 4, 2, {"spline": True}),
    ],
)
@pytest.mark.slow
def test_runs_from_far_apart_starts_agree(n, depth, degree, settings):
    runs = [fit(bump(n), seed=seed, depths=(depth,), degree=degree, **settings) for seed in (0, 1)]
    assert [run.problem for run in runs] == [None, None]
    spread = runs[0].posterior.draw(GRID, 500, np.random.default_rng(0)).std(axis=0).mean()
    assert distance(*(pdf(run, GRID) for run in runs)) < 0.1 * spread
    assert_allclose(*(run.log_marginal_likelihoods for run in runs), rtol=0, atol=0.3)


def test_chains_that_cannot_leave_their_modes_are_reported(monkeypatch):
    monkeypatch.setattr(sampler, "ridge_step", lambda target, states, *_: states)
    monkeypatch.setattr(sampler, "jump_step", lambda chart, points, *_: points)
    stuck = fit(bump(100_000), spline=True, depths=(4,), degree=2, n_draws=200)
    assert "do not agree" in stuck.problem


def idle_mass_is_large(target, states):
    return target.expand(states)[0][:, target.n_active :].sum(axis=1) > 1


@pytest.mark.slow
def test_spt_weighs_its_two_modes_as_separate_integrals_do():
    """The second mode has nearly all the tree's mass in the last m leaves."""
    prior = SPT(TPT(np.ones(4)), 2, 1000**-0.5)
    target = make_target(prior, Rows(np.sort(bump(1000)), np.ones(1000, int)), 16)
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        tuning, draws = sampler.run_chains(target, 600, rng)
    states, chart = draws.reshape(-1, draws.shape[-1]), tuning.chart
    second = idle_mass_is_large(target, states)
    assert np.ptp(second.reshape(len(draws), -1).astype(int), axis=1).all()  # Every chain crosses.

    def integral(mode):
        def log_density(points):
            inside = idle_mass_is_large(target, chart.to_states(points)) == mode
            return np.where(inside, chart.evaluate(points)[0], -np.inf)

        points = chart.to_points(states[second == mode])
        points = points[: len(points) // 2 * 2].reshape(2, -1, points.shape[1])
        return log_evidence(log_density, points, tuning.root, rng)[0]

    log_odds = np.log(second.mean() / (1 - second.mean()))
    assert log_odds == pytest.approx(integral(True) - integral(False), abs=0.25)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    kind=st.sampled_from(["dpa", "cpa", "spt"]),
    degree=st.integers(0, 3),
    periodic=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_gradients_match_finite_differences(kind, degree, periodic, seed):
    rng = np.random.default_rng(seed)
    tree = TPT(rng.uniform(1, 3, 3))
    prior = {
        "dpa": DPA(tree, degree, 3, 1.2, periodic),
        "cpa": CPA(tree, degree, 1.2, periodic),
        "spt": SPT(tree, degree, 0.2, periodic),
    }[kind]
    target = make_target(prior, Rows(DOZEN, np.arange(1, 13)), 16)
    states = target.draw_prior(1, rng)
    chart = Chart(target, 0.7, rng.uniform(0.1, 1, states.shape[1]))
    points, nudges = chart.to_points(states), 1e-6 * np.eye(states.shape[1])
    assert_allclose(chart.to_states(points), states)
    slopes = (chart.evaluate(points + nudges)[0] - chart.evaluate(points - nudges)[0]) / 2e-6
    assert_allclose(chart.evaluate(points)[1][0], slopes, atol=1e-5)


def test_bridge_sampling_integrates_a_skewed_density_and_notices_stray_chains():
    rng, shapes = np.random.default_rng(0), np.linspace(1, 5, 20)

    def log_density(points):
        return points @ shapes - np.exp(points).sum(axis=1)

    draws = np.log(rng.gamma(shapes, size=(8, 500, 20)))
    estimate, gap = log_evidence(log_density, draws, np.eye(20), rng)
    assert estimate == pytest.approx(gammaln(shapes).sum(), abs=0.05)
    assert gap < 0.1
    draws[::2] -= 3
    assert log_evidence(log_density, draws, np.eye(20), rng)[1] > 1
