"""The tree and the aggregation steps, against the literal average of shifted trees."""

import numpy as np
import paper_reference as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import irwinhall

from skpolya._paper.leaf_functions import Splines
from skpolya._tree.aggregation import MAX_DEGREE, aggregated_leaf, aggregated_leaf_integral
from skpolya._tree.nodes import multiply_down, node_levels, node_spans, sum_children
from skpolya.priors import aggregate

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
seeds = st.integers(0, 2**32)


def unit_box(t):
    return ((t >= 0) & (t < 1)).astype(float)


@quick
@given(depth=st.integers(1, 6), seed=seeds)
def test_tree_sums_and_products_follow_each_leafs_path(depth, seed):
    rng = np.random.default_rng(seed)
    counts, shares = rng.integers(9, size=2**depth), rng.random(2**depth - 1)
    sums, masses = np.zeros((2, 2**depth - 1)), np.ones(2**depth)
    for leaf in range(2**depth):
        node = 0
        for level, digit in enumerate(map(int, format(leaf, f"0{depth}b"))):
            assert node_levels(depth)[node] == level
            assert node_spans(depth)[digit, node] <= leaf < node_spans(depth)[digit + 1, node]
            sums[digit, node] += counts[leaf]
            masses[leaf] *= 1 - shares[node] if digit else shares[node]
            node = 2 * node + 1 + digit
    assert_allclose(sum_children(counts), sums)
    assert_allclose(multiply_down(shares, 1 - shares), masses)


@pytest.mark.parametrize(("degree", "n_trees"), [(0, 3), (1, 1), (1, 7), (2, 2), (3, 5), (12, 2)])
def test_discrete_leaf_and_its_integral_are_the_average_of_shifted_boxes(degree, n_trees):
    edges = np.arange(-2 * n_trees, 2 * n_trees * (degree + 2) + 1) / (2 * n_trees)
    t = (edges[1:] + edges[:-1]) / 2
    literal = reference.finite_steps(unit_box, degree, n_trees, 1)(t)
    assert_allclose(aggregated_leaf(t, degree, n_trees), literal, atol=1e-11)
    integral = aggregated_leaf_integral(edges[1:], degree, n_trees)
    assert_allclose(integral, literal.cumsum() / (2 * n_trees), atol=1e-11)


@pytest.mark.parametrize("degree", range(MAX_DEGREE + 1))
@pytest.mark.parametrize("n_trees", [None, 10**12])
def test_a_huge_forest_gives_the_law_of_a_sum_of_uniforms(degree, n_trees):
    t, law = np.linspace(-0.7, degree + 1.6, 40), irwinhall(degree + 1)
    assert_allclose(aggregated_leaf(t, degree, n_trees), law.pdf(t), atol=1e-10)
    assert_allclose(aggregated_leaf_integral(t, degree, n_trees), law.cdf(t), atol=1e-10)


@quick
@given(depth=st.integers(0, 4), degree=st.integers(0, 3), n_trees=st.integers(1, 5), seed=seeds)
def test_aggregate_is_the_average_of_shifted_periodic_trees(depth, degree, n_trees, seed):
    rng = np.random.default_rng(seed)
    heights, x = rng.normal(size=(2, 2**depth)), rng.uniform(-2, 2, 30)
    tree = reference.histogram(heights / 2**depth, 2**depth)
    literal = reference.finite_steps(tree, degree, n_trees, 2.0**-depth)(x)
    assert_allclose(aggregate(heights, x, degree=degree, n_trees=n_trees), literal, atol=1e-12)


def test_the_continuous_step_is_the_limit_of_finite_ones():
    heights, x = np.random.default_rng(0).random(8), reference.midpoints(37)
    literal = reference.finite_steps(reference.histogram(heights / 8, 8), 1, 2000, 1 / 8)(x)
    assert_allclose(aggregate(heights, x), literal, atol=1 / 2000)
    assert np.abs(aggregate(heights, x, n_trees=3) - literal).max() > 0.05


@pytest.mark.parametrize(("degree", "n_trees"), [(1, 2), (2, 2), (3, 3)])
def test_free_ends_aggregate_a_sequence_of_period_k_plus_m(degree, n_trees):
    splines, x = Splines(3, degree, n_trees, "free"), reference.midpoints(8 * n_trees)
    tree = reference.histogram(np.eye(8 + degree), 8)
    literal = reference.finite_steps(tree, degree, n_trees, 1 / 8)(x)
    assert_allclose(splines.matrix(x).toarray(), literal.T, atol=1e-12)
    assert_allclose(splines.integrals(), literal.mean(axis=1), atol=1e-12)


@pytest.mark.parametrize("degree", [3, 5, 7])
def test_a_steeply_clipped_end_leaves_no_error_in_the_normaliser(degree):
    """Leaf 1's function is far below zero near 0, so that part must cancel exactly."""
    splines, x = Splines(4, degree, None, "extended"), reference.midpoints(2**16)
    functions = splines.normalise(np.eye(16)[[1]], np.zeros(1))
    assert splines.evaluate(*functions, x).mean() == pytest.approx(1, abs=1e-5)
