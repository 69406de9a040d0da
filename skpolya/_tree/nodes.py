"""The complete binary tree of a truncated Pólya tree (TPT).

A tree of depth L has K = 2^L leaves and K − 1 nodes. Nodes are stored level by level from the
root, so level l is the slice ``2^l − 1 : 2^(l+1) − 1``. Leading axes hold independent trees.
"""

from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from skpolya._types import Array


@cache
def node_levels(depth: int) -> Array:
    """Return the level, from 0 at the root, of each node: shape (K − 1,)."""
    return np.repeat(np.arange(depth), 2 ** np.arange(depth))


@cache
def node_spans(depth: int) -> Array:
    """Return each node's first leaf, its right child's first leaf and its end: (3, K − 1)."""
    levels = node_levels(depth)
    width = 2 ** (depth - levels)
    start = (np.arange(len(levels)) + 1 - 2**levels) * width
    return np.stack([start, start + width // 2, start + width])


class Trees(NamedTuple):
    """Several trees, deepest first, laid out so that one operation serves a level of them all.

    Their leaves lie end to end. Their nodes lie level by level, and tree by tree within a level,
    so the children of a level's first nodes are the next level, in order. Node i has the children
    2i and 2i + 1 in any array of children.

    Attributes
    ----------
    levels : each level's slice of the nodes.
    spans : (2, 2 × n_nodes) each child's first leaf, and its end.
    leaves : (n_leaves,) the child that each leaf is.
    """

    levels: tuple[slice, ...]
    spans: Array
    leaves: Array

    def sum_children(self, leaves: Array) -> Array:
        """Sum ``leaves`` (..., n_leaves) under each child: (..., 2 × n_nodes)."""
        running = np.zeros((*leaves.shape[:-1], leaves.shape[-1] + 1), dtype=leaves.dtype)
        leaves.cumsum(axis=-1, out=running[..., 1:])
        return running.take(self.spans[1], axis=-1) - running.take(self.spans[0], axis=-1)

    def multiply_down(self, shares: Array) -> Array:
        """Return the leaves' masses, given each child's share of its parent (overwritten)."""
        for above, level in pairwise(self.levels):
            parents = shares[..., 2 * above.start : 2 * above.start + level.stop - level.start]
            shares[..., 2 * level.start : 2 * level.stop] *= parents.repeat(2, axis=-1)
        return shares.take(self.leaves, axis=-1)


@lru_cache(maxsize=64)
def lay_out(depths: tuple[int, ...]) -> Trees:
    """Return the layout of trees with these ``depths``, which are positive and never rise."""
    n_leaves = 2 ** np.array(depths)
    firsts, spans = n_leaves.cumsum() - n_leaves, []
    for level in range(depths[0]):
        n_trees = sum(depth > level for depth in depths)
        widths = n_leaves[:n_trees, None] >> level + 1
        starts = firsts[:n_trees, None] + widths * np.arange(2 << level)
        spans.append(np.reshape([starts, starts + widths], (2, -1)))
    ends = [0, *accumulate(each.shape[1] // 2 for each in spans)]
    joined = np.hstack(spans)
    leaves = np.flatnonzero(joined[1] - joined[0] == 1)
    levels = tuple(slice(*pair) for pair in pairwise(ends))
    return Trees(levels, joined, leaves[joined[0, leaves].argsort()])


def sum_children(leaves: Array) -> tuple[Array, Array]:
    """Sum ``leaves`` (..., K) under each node's left and right child: (..., K − 1) each."""
    if leaves.shape[-1] == 1:
        return leaves[..., :0], leaves[..., :0]
    sums = lay_out((leaves.shape[-1].bit_length() - 1,)).sum_children(leaves)
    return sums[..., ::2], sums[..., 1::2]


def multiply_down(left: Array, right: Array) -> Array:
    """Return the leaf masses Θ_i = ∏ Y along the path to leaf i: shape (..., K).

    ``left`` and ``right``, of shape (..., K − 1), are the shares Y_κ0 and Y_κ1 of each node.
    """
    if not left.shape[-1]:
        return np.ones((*left.shape[:-1], 1))
    shares = np.empty((*left.shape[:-1], 2 * left.shape[-1]))
    shares[..., ::2], shares[..., 1::2] = left, right
    return lay_out((left.shape[-1].bit_length(),)).multiply_down(shares)
