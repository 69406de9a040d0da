"""The adaptive prior's bases, against literal constructions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skpolya._tree.spline_basis import Axis, expand, restrict, shifted_basis


@st.composite
def axes(draw):
    depth = draw(st.integers(1, 5))
    degree = draw(st.integers(0, min(2 ** (depth - 1) - 1, 5)))
    edge = draw(st.sampled_from(["cut", "periodic", "spline"]))
    return Axis(depth, degree, draw(st.sampled_from([None, 1, 2, 7, 10**12])), edge)


@given(axes(), st.integers(0, 3))
def test_pieces_are_densities_and_equal_leaves_are_flat(axis, shift):
    n_leaves = 2**axis.depth
    basis = shifted_basis(axis, shift, 4 * n_leaves)
    pieces = expand([basis], np.eye(len(basis.leaf)))
    assert pieces.min() >= 0
    np.testing.assert_allclose(pieces.mean(axis=1)[basis.share > 0], 1, rtol=1e-8)
    np.testing.assert_allclose(np.bincount(basis.leaf, basis.share), 1, rtol=1e-8)
    np.testing.assert_allclose(basis.share @ pieces / n_leaves, 1, rtol=1e-8)


@pytest.mark.parametrize(("degree", "n_trees"), [(0, 1), (1, 2), (2, 3), (3, 4)])
@pytest.mark.parametrize("edge", ["periodic", "cut"])
@pytest.mark.parametrize("shift", [0, 1])
def test_the_basis_is_the_mean_of_shifted_trees(rng, degree, n_trees, edge, shift):
    heights, n_bins = rng.random(8), 8 * 24
    forest = heights.repeat(24)
    for _ in range(degree):
        forest = np.mean([np.roll(forest, k * 24 // n_trees) for k in range(n_trees)], axis=0)
    basis = shifted_basis(Axis(3, degree, n_trees, edge), shift, n_bins)
    ours = expand([basis], heights[basis.leaf] * basis.share / 8)
    turns = [np.roll(forest, 24 * k - 12 * shift) for k in range(8)]
    assert min(np.abs(ours - turn).max() for turn in turns) < 1e-10


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_spline_ends_are_one_polynomial(rng, degree):
    basis = shifted_basis(Axis(4, degree, None, "spline"), 0, 256)
    density = expand([basis], rng.dirichlet(np.ones(16)))
    size = 16 * (degree + 1)
    for end in (density, density[::-1]):
        assert np.abs(np.diff(end[:size], degree + 1)).max() < 1e-11
        assert np.abs(np.diff(end[: 2 * size], degree + 1)).max() > 1e-7


def test_the_tensor_product_splits_the_axes_in_turn(rng):
    first, second = (shifted_basis(Axis(3, 2, None, e), 1, 16) for e in ("cut", "periodic"))
    product = restrict([first, second], tuple(np.indices((16, 16)).reshape(2, -1)))
    masses = rng.random(len(product.leaf))
    pieces = [expand([basis], np.eye(len(basis.leaf))) for basis in (first, second)]
    literal = np.einsum("jk,ju,kv->uv", masses.reshape(len(first.leaf), -1), *pieces)
    np.testing.assert_allclose(expand([first, second], masses), literal)
    np.testing.assert_allclose((masses[product.piece] * product.value).sum(axis=1), literal.ravel())
    paths = [
        "".join(a + b for a, b in zip(f"{i:03b}", f"{j:03b}", strict=True))
        for i in first.leaf
        for j in second.leaf
    ]
    assert product.leaf.tolist() == [int(path, 2) for path in paths]
