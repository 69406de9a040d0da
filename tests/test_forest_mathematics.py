"""The forest's parts against slow, literal references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from skpolya._laws.table import Table
from skpolya._multivariate.allocation import draw_gaps, reallocate
from skpolya._multivariate.bumps import fit_trees
from skpolya._multivariate.cell_shapes import Rows, _narrowed, whiten
from skpolya._multivariate.distinct import find_distinct
from skpolya._multivariate.maps import Levels, NormalScores, stretch
from skpolya._multivariate.partition import grow
from skpolya._multivariate.splits import _invert
from skpolya._multivariate.student import StudentMixture
from skpolya._multivariate.weighing import Members, choose_weights

seeds = st.integers(0, 2**32).map(np.random.default_rng)
FREEDOM = 5.0


def covariances(rng, k, d):
    roots = rng.normal(size=(k, d, d))
    return roots @ roots.mT + np.eye(d)


def mixture_of(rng, k, d, spread=1.0):
    """Return cells with one categorical column of three classes, and their covariances."""
    shapes, tables = covariances(rng, k, d), np.log(rng.dirichlet([2] * 3, k))
    weights, means = rng.dirichlet([3] * k), spread * rng.normal(size=(k, d))
    return StudentMixture(weights, means, whiten(shapes, np.zeros(d)), FREEDOM, tables), shapes


def literal_terms(mixture, shapes, z, label):
    seen, logs = ~np.isnan(z), np.log(mixture.weights)
    if seen.any():
        laws = zip(mixture.means[:, seen], shapes[:, seen][:, :, seen], strict=True)
        logs = logs + [stats.multivariate_t(*law, df=FREEDOM).logpdf(z[seen]) for law in laws]
    return logs + (mixture.tables[:, label] if label >= 0 else 0)


def rows_near(mixture, rng, n):
    z = mixture.means[rng.integers(len(mixture.weights), size=n)]
    z = z + 2 * rng.normal(size=z.shape)
    return np.where(rng.random(z.shape) < 0.3, np.nan, z), rng.integers(-1, 3, (n, 1))


@given(seeds, st.sampled_from([1, 3, 40]), st.integers(1, 5), st.sampled_from([1, 1e3, 1e8]))
@settings(max_examples=15)
def test_gaps_are_integrated_out_however_far_apart_the_cells(rng, k, d, spread):
    mixture, shapes = mixture_of(rng, k, d, spread)
    z, classes = rows_near(mixture, rng, 8)
    rows = zip(z, classes[:, 0], strict=True)
    terms = np.array([literal_terms(mixture, shapes, *row) for row in rows])
    assert_allclose(mixture.logpdf(z, classes), special.logsumexp(terms, axis=1), atol=1e-5)
    factors = rng.random((k, 2))
    expected = special.logsumexp(terms[..., None] + np.log(factors), axis=1)
    assert_allclose(mixture.weighted_logpdf(z, classes, factors), expected, atol=1e-5)


@given(seeds, st.sampled_from([2, 600]), st.integers(2, 5))
@settings(max_examples=10)
def test_sections_and_selections_multiply_back_to_the_joint(rng, k, d):
    mixture, _ = mixture_of(rng, k, d)
    z, classes = rows_near(mixture, rng, 20)
    z[:, 1] = rng.normal(size=20)
    logs, locations, scales, freedom = mixture.section(z, classes, 1)
    last = stats.t.logpdf(z[:, 1:2], freedom[:, None], locations, scales)
    assert_allclose(special.logsumexp(logs + last, axis=1), mixture.logpdf(z, classes), atol=1e-9)
    others = np.delete(np.arange(d), 1)[::-1]
    part = mixture.select(others, np.arange(3)).logpdf(z[:, others], classes)
    assert_allclose(special.logsumexp(logs, axis=1), part, atol=1e-9)


@given(seeds, st.integers(1, 6), st.sampled_from([2, 30]))
def test_batched_linear_algebra(rng, d, k):
    shapes = covariances(rng, k, d)
    whiteners = whiten(shapes, np.zeros(d))
    assert_allclose(whiteners.mT @ whiteners, np.linalg.inv(shapes), atol=1e-9)
    inverses = shapes.transpose(1, 2, 0).copy()
    assert_allclose(_invert(inverses), np.linalg.slogdet(shapes)[1], atol=1e-9)
    assert_allclose(inverses.transpose(2, 0, 1), np.linalg.inv(shapes), atol=1e-9)


@given(seeds)
def test_narrowing_a_prior_keeps_exact_relations(rng):
    total = np.array([[1.0, 0], [0, 1], [1, 1]])
    priors = total @ covariances(rng, 5, 2) @ total.T
    limits = np.einsum("kii->ki", priors) * 10 ** rng.uniform(-3, 1, (5, 3))
    narrowed = _narrowed(priors, limits)
    assert (np.einsum("kii->ki", narrowed) <= limits * (1 + 1e-9)).all()
    assert np.linalg.eigvalsh(priors - narrowed).min() > -1e-9
    assert_allclose(narrowed @ [1, 1, -1], 0, atol=1e-9)


def test_gaps_are_drawn_from_the_conditional_normal(rng):
    (shape,), mean, n = covariances(rng, 1, 3), rng.normal(size=3), 40_000
    z, missing = np.ones((n, 3)), np.tile([True, False, True], (n, 1))
    draw_gaps(z, missing, np.zeros(n, int), mean[None], whiten(shape[None], np.zeros(3)), rng)
    slopes = shape[1] / shape[1, 1]
    assert_allclose(z.mean(axis=0), mean + slopes * (1 - mean[1]), atol=0.04)
    assert_allclose(np.cov(z.T), shape - np.outer(slopes, shape[1]), atol=0.12)


def test_rows_move_to_their_likeliest_cell_or_draw_one(rng):
    (mixture, shapes), n = mixture_of(rng, 3, 3), 9000
    z, cells = np.tile([0.3, 50, -0.2], (n, 1)), np.arange(n) // 3000
    z[:300] = 3 * rng.normal(size=(300, 3))
    missing = (np.arange(n) >= 300)[:, None] & [False, True, False]
    rows = Rows(z, np.ones((n, 1), int), np.ones(n), np.zeros(3, int))
    moved = reallocate(rows, missing, cells, mixture, np.zeros(3, int), rng)
    likeliest = [literal_terms(mixture, shapes, row, 1).argmax() for row in z[:40]]
    assert_array_equal(moved[:40], likeliest)
    odds = special.softmax(literal_terms(mixture, shapes, np.array([0.3, np.nan, -0.2]), 1))
    assert_allclose(np.bincount(moved[300:]) / (n - 300), odds, atol=0.02)


@given(seeds, st.sampled_from([0.1, 30.0]))
@settings(max_examples=6)
def test_cells_have_their_rows_means_and_beta_masses(rng, concentration):
    z, counts = rng.lognormal(size=(400, 2)), rng.integers(2, 4, 400) * 1.0
    rows, bags = Rows(z, np.zeros((400, 0), int), counts, np.zeros(0, int)), counts[None]
    partition = grow(rows, None, bags, np.full(2, 1e-9), 4, 10, np.inf, rng)
    trees = fit_trees(partition, rows, bags, np.full(2, 1e-9), np.array([concentration]))
    assert trees.depths.max() == 4
    assert_allclose(trees.shares(np.arange(5)).sum(axis=0), 1)
    for leaf in np.flatnonzero(trees.is_leaf):
        own = partition.leaves[0] == leaf
        assert_allclose(trees.bumps.means[leaf], np.average(z[own], 0, counts[own]))
    halves = partition.pruned(partition.divided[:1]).leaves[0]
    sizes = np.bincount(halves, counts)[1:] + concentration
    assert_allclose(trees.masses[1:3], stats.beta(sizes, sizes[::-1]).mean())


def test_weights_are_found_and_a_member_must_earn_its_price(rng):
    x = rng.normal(np.where(rng.random(4000) < 0.3, 0, 4))
    scores = stats.norm.logpdf(x, [[0], [4], [4.05], [30]])
    members = Members(scores, np.zeros(4), np.array([0, 0, 0.01, 0]), np.zeros(4))
    assert_allclose(choose_weights(members, np.ones(4000), 4000), [0.3, 0.7, 0, 0], atol=0.02)


@pytest.mark.parametrize("freedom", [4, 200, 1e6])
def test_normal_scores_have_the_slope_and_inverse_they_claim(freedom):
    knots, x = np.linspace(-9, 9, 500), np.linspace(-5, 5, 41)
    scores = NormalScores(Table.normalised(knots, -(knots**2) / 2), 2.6)

    def mapped(x):
        z, log_slope = scores.forward(x)
        z, more = stretch(z[:, None], scores.stretch_start, freedom)
        return z[:, 0], np.exp(log_slope + more)

    slopes = (mapped(x + 1e-4)[0] - mapped(x - 1e-4)[0]) / 2e-4
    assert_allclose(slopes, mapped(x)[1], rtol=1e-4)
    assert_allclose(scores.backward(mapped(x)[0], freedom), x, atol=1e-7)


def test_rare_levels_share_a_class(rng):
    codes = np.array([0] * 5 + [1, 2, 2, np.nan] + [3] * 9)
    levels = Levels.count(codes, np.ones(len(codes)), 4)
    assert_array_equal(levels.classes, [1, 2, 2, 0])
    assert_allclose(levels.shares, [1, 1 / 3, 2 / 3, 1])
    draws = levels.draw(np.repeat([0, 2], 9000), rng)
    assert_allclose(np.bincount(draws) / 9000, [0, 1 / 3, 2 / 3, 1], atol=0.02)


@given(seeds, st.sampled_from([5, 300]), st.integers(2, 4), st.sampled_from([3, 200]))
def test_distinct_rows_match_unique(rng, n, d, n_levels):
    X = rng.integers(0, [n_levels, 40, 2, 5][:d], (n, d))
    counts = rng.integers(1, 3, n) * (np.arange(n) > 0)
    rows, which = np.unique(X[1:], axis=0, return_inverse=True)
    places, totals = find_distinct(X, counts * 1.0)
    assert_array_equal(X[places], rows)
    assert_array_equal(totals, np.bincount(which.ravel(), counts[1:]))
