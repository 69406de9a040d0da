"""The spline bases of the adaptive prior, averaged over equal bins of [0, 1).

A density on [0, 1) is a mixture Σ p_j b_j of *pieces* b_j, each a density. Every piece belongs to
one leaf of the tree. A leaf whose B-spline crosses the seam between 1 and 0 is cut there into two
pieces, which is the edge step of DPA and CPA; every other leaf is one piece.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use, so that workers start sooner.

from skpolya._arrays import GOLDEN
from skpolya._tree.aggregation import aggregated_leaf_integral
from skpolya._types import Array

_LEAST_OVERLAP = 1e-6  # Of a bin.


class Axis(NamedTuple):
    """One axis of an ensemble: L, m, q, and ``edge``, one of "cut", "periodic" and "spline"."""

    depth: int
    degree: int
    n_trees: int | None
    edge: str


class Basis(NamedTuple):
    """A banded table of pieces.

    Attributes
    ----------
    piece, value : (n_bins, width) the pieces that meet each bin, and their mean density in it.
    leaf, share : (n_pieces,) each piece's leaf, and the share of it that a flat density gives.
    """

    piece: Array
    value: Array
    leaf: Array
    share: Array


def _aggregated(axis: Axis, offset: float, n_bins: int) -> Basis:
    """The aggregated leaves of a tree whose partition is shifted by ``offset`` of a leaf."""
    n_leaves, degree = 2**axis.depth, axis.degree
    edges = np.arange(n_bins + 1) * n_leaves / n_bins + offset
    piece = edges[:-1, None].astype(np.intp) + np.arange(degree + 1)
    ends = np.stack([edges[:-1], edges[1:]])[..., None] - (piece - degree)
    mass = np.diff(aggregated_leaf_integral(ends, degree, axis.n_trees), axis=0)[0].clip(0)
    n_pieces = n_leaves if axis.edge == "periodic" else n_leaves + degree + 1
    piece %= n_pieces
    share = np.bincount(piece.ravel(), mass.ravel(), n_pieces)
    value = n_bins * mass / np.maximum(share, 1e-300)[piece]
    return Basis(piece, value, np.arange(n_pieces) % n_leaves, share.round(14))


def _extrapolated(axis: Axis, n_bins: int) -> Basis:
    """SPT's splines, whose first and last m + 1 cells are one polynomial, in a positive basis.

    The clamped B-splines of that space are laid end to end by mass and cut into K equal parts.
    """
    n_leaves, degree = 2**axis.depth, axis.degree
    inner = np.arange(degree + 1, n_leaves - degree) / n_leaves
    knots = np.concatenate([np.zeros(degree + 1), inner, np.ones(degree + 1)])
    masses = (knots[degree + 1 :] - knots[: -degree - 1]) / (degree + 1)
    borders = np.append(0, masses.cumsum()).round(12)
    cuts = np.union1d(borders, (np.arange(n_leaves + 1) / n_leaves).round(12))
    middles = (cuts[1:] + cuts[:-1]) / 2
    spline, leaf = borders.searchsorted(middles) - 1, (middles * n_leaves).astype(np.intp)
    blend = scipy.sparse.csr_array((n_leaves * np.diff(cuts) / masses[spline], (spline, leaf)))
    nodes, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)
    design = scipy.interpolate.BSpline.design_matrix
    means = sum(
        weight / 2 * design((np.arange(n_bins) + (1 + node) / 2) / n_bins, knots, degree)
        for node, weight in zip(nodes, weights, strict=True)
    )
    table = scipy.sparse.csr_array(means @ blend)
    lengths = np.diff(table.indptr)
    used = np.arange(lengths.max()) < lengths[:, None]
    piece, value = np.zeros(used.shape, np.intp), np.zeros(used.shape)
    piece[used], value[used] = table.indices, table.data
    return Basis(piece, value, np.arange(n_leaves), np.ones(n_leaves))


@lru_cache(maxsize=256)
def shifted_basis(axis: Axis, shift: int, n_bins: int) -> Basis:
    """Return the basis of the ``shift``-th tree of a forest, on at least two bins a leaf.

    Trees differ by a rotation of the leaves round the circle, which moves every split, and by half
    a leaf, which moves the knots. SPT's knots stay where the paper puts them.
    """
    if axis.edge == "spline":
        basis = _extrapolated(axis, n_bins)
    else:
        basis = _aggregated(axis, shift % 2 / 2, n_bins)
    n_leaves = 2**axis.depth
    rotation = int(n_leaves * ((shift + 0.5) * GOLDEN % 1))
    return basis._replace(leaf=(basis.leaf + rotation) % n_leaves)


def _interleave(leaf: Array, depth: int) -> Array:
    """Spread the bits of ``leaf`` over the even positions."""
    bits = np.arange(depth)
    return ((leaf[:, None] >> bits & 1) << 2 * bits).sum(axis=1)


def restrict(bases: list[Basis], bins: tuple[Array, ...]) -> Basis:
    """Return the rows ``bins`` of one basis, or of the tensor product of two.

    The product's tree splits the two axes in turn.
    """
    first = bases[0]
    piece, value = first.piece[bins[0]], first.value[bins[0]]
    if len(bases) == 1:
        return Basis(piece, value, first.leaf, first.share)
    second, n_rows, depth = bases[1], len(piece), int(first.leaf.max()).bit_length()
    return Basis(
        (piece[:, :, None] * len(second.leaf) + second.piece[bins[1], None]).reshape(n_rows, -1),
        (value[:, :, None] * second.value[bins[1], None]).reshape(n_rows, -1),
        np.add.outer(2 * _interleave(first.leaf, depth), _interleave(second.leaf, depth)).ravel(),
        np.outer(first.share, second.share).ravel(),
    )


def interval_means(basis: Basis, ends: Array) -> Array:
    """Return each piece's mean density between ``ends`` (2, n) in [0, 1]: (n_pieces, n)."""
    n_bins = len(basis.piece)
    heights = np.zeros((n_bins, len(basis.leaf)))
    np.add.at(heights, (np.arange(n_bins)[:, None], basis.piece), basis.value)
    # An interval that the base gives no room still lies in some bin.
    low = np.minimum(ends[0] * n_bins, n_bins - _LEAST_OVERLAP)[:, None]
    high = np.maximum(ends[1, :, None] * n_bins, low + _LEAST_OVERLAP)
    overlaps = (high - np.arange(n_bins)).clip(0, 1) - (low - np.arange(n_bins)).clip(0, 1)
    return (overlaps @ heights / (high - low)).T


def expand(bases: list[Basis], masses: Array) -> Array:
    """Turn piece masses (..., n_pieces) into the density on each bin: (..., n_bins[, n_bins])."""
    grid = masses.reshape(*masses.shape[:-1], *(len(basis.leaf) for basis in bases))
    for basis in reversed(bases):
        columns = zip(basis.piece.T, basis.value.T, strict=True)
        total = sum(grid.take(piece, axis=-1) * value for piece, value in columns)
        grid = np.moveaxis(np.asarray(total), -1, -len(bases))
    return grid
