"""One Gibbs sweep of the adaptive prior, for several trees at once.

Allocate each bin's count among its pieces, sum the counts up the tree, draw each node's
concentration and Beta split, and multiply down. The cost depends on the bins, not on the rows.
"""

from typing import NamedTuple

import numpy as np

from skpolya._tree.nodes import multiply_down, sum_children
from skpolya._tree.shrinkage import Shrinkage, draw_concentrations
from skpolya._tree.spline_basis import Basis
from skpolya._types import Array


class Design(NamedTuple):
    """The occupied bins and the pieces of several trees, laid end to end.

    Attributes
    ----------
    piece, value : (width, n_bins) as in `Basis`.
    counts : (n_bins,) whole numbers.
    leaf, share : (n_pieces,) as in `Basis`.
    seam : (n_seam,) the pieces that share their leaf.
    n_trees, n_leaves : the number of trees, and of leaves in each.
    floor : τ. The density is proportional to the spline plus τ.
    seam_concentration : of the Dirichlet law that splits a leaf at the seam.
    """

    piece: Array
    value: Array
    counts: Array
    leaf: Array
    share: Array
    seam: Array
    n_trees: int
    n_leaves: int
    floor: float
    seam_concentration: float


def join(
    bases: list[Basis], counts: list[Array], floor: float, seam_concentration: float
) -> Design:
    """Lay out one tree for each basis, which holds the bins that ``counts`` describes."""
    n_pieces, n_leaves = len(bases[0].leaf), int(bases[0].leaf.max()) + 1
    leaf = np.concatenate([b.leaf + k * n_leaves for k, b in enumerate(bases)])
    return Design(
        np.concatenate([b.piece + k * n_pieces for k, b in enumerate(bases)]).T.copy(),
        np.concatenate([basis.value for basis in bases]).T.copy(),
        np.concatenate(counts),
        leaf,
        np.concatenate([basis.share for basis in bases]),
        np.flatnonzero(np.bincount(leaf)[leaf] > 1),
        len(bases),
        n_leaves,
        floor,
        seam_concentration,
    )


def allocate(rng: np.random.Generator | None, design: Design, masses: Array) -> Array:
    """Share each bin's count among its pieces: (width, n_bins). No ``rng``: in expectation."""
    odds = masses.take(design.piece)
    odds *= design.value
    odds /= odds.sum(axis=0) + (design.floor + 1e-300)
    if rng is None:
        return odds * design.counts
    if design.floor:  # The last category takes what is left, and is dropped.
        return rng.multinomial(design.counts, np.vstack([odds, 0 * odds[:1]]).T).T[:-1]
    return rng.multinomial(design.counts, odds.T).T


def update_tree(
    rng: np.random.Generator, design: Design, prior: Shrinkage | Array, allocation: Array
) -> Array:
    """Draw the piece masses given an allocation. ``prior`` may fix each node's a instead.

    Returns (3, n_pieces): the draw; its conditional mean; and each piece's conditional mean if one
    of its own rows were removed.
    """
    n_leaves = design.n_trees * design.n_leaves
    in_piece = np.bincount(design.piece.ravel(), allocation.ravel(), len(design.leaf))
    in_leaf = np.bincount(design.leaf, in_piece, n_leaves)
    left, right = sum_children(in_leaf.reshape(design.n_trees, -1))
    if isinstance(prior, Shrinkage):
        whole = [(side + 0.5).astype(np.intp) for side in (left, right)]
        a = draw_concentrations(rng, prior, *whole)
    else:
        a = prior
    sides = np.array([left, right])
    shares = np.empty((3, *sides.shape))
    shares[1] = a + sides
    shares[0] = rng.standard_gamma(shares[1]) + 1e-300
    shares[2] = np.maximum(shares[1] - 1, a)
    totals = shares.sum(axis=1, keepdims=True)
    totals[2] = np.maximum(totals[1] - 1, 2 * a)
    shares /= totals
    masses = multiply_down(shares[:, 0], shares[:, 1]).reshape(3, -1).take(design.leaf, axis=1)
    if len(design.seam):
        masses[:, design.seam] *= _split_seam(rng, design, in_piece, in_leaf)
    return masses


def _split_seam(rng: np.random.Generator, design: Design, in_piece: Array, in_leaf: Array) -> Array:
    """Split the leaves that cross the seam by a Dirichlet law centred on the flat density."""
    leaf, prior = design.leaf[design.seam], design.seam_concentration * design.share[design.seam]
    alpha, total = prior + in_piece[design.seam], design.seam_concentration + in_leaf[leaf]
    draw = rng.standard_gamma(alpha)
    draw /= np.bincount(leaf, draw)[leaf]
    return np.array([draw, alpha / total, np.maximum(alpha - 1, prior) / (total - 1)])
