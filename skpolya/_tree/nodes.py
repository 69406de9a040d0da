"""The complete binary tree of a truncated Pólya tree (TPT).

A tree of depth L has K = 2^L leaves and K − 1 nodes. Nodes are stored level by level from the
root, so level l is the slice ``2^l − 1 : 2^(l+1) − 1``. Leading axes hold independent trees.
"""

from functools import cache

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


def sum_children(leaves: Array) -> tuple[Array, Array]:
    """Sum ``leaves`` (..., K) under each node's left and right child: (..., K − 1) each."""
    n_leaves = leaves.shape[-1]
    running = np.zeros((*leaves.shape[:-1], n_leaves + 1), dtype=leaves.dtype)
    leaves.cumsum(axis=-1, out=running[..., 1:])
    ends = running.take(node_spans(n_leaves.bit_length() - 1), axis=-1)
    return ends[..., 1, :] - ends[..., 0, :], ends[..., 2, :] - ends[..., 1, :]


def multiply_down(left: Array, right: Array) -> Array:
    """Return the leaf masses Θ_i = ∏ Y along the path to leaf i: shape (..., K).

    ``left`` and ``right``, of shape (..., K − 1), are the shares Y_κ0 and Y_κ1 of each node.
    """
    batch, n_nodes = left.shape[:-1], left.shape[-1]
    shares = np.empty((*batch, n_nodes, 2))
    shares[..., 0], shares[..., 1] = left, right
    masses = np.ones((*batch, 1))
    while (width := masses.shape[-1]) <= n_nodes:
        children = shares[..., width - 1 : 2 * width - 1, :] * masses[..., None]
        masses = children.reshape(*batch, 2 * width)
    return masses
