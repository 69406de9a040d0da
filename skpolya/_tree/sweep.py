"""One Gibbs sweep of the adaptive prior, for several trees at once.

Allocate each bin's count among its pieces, sum the counts up the tree, draw each node's
concentration and Beta split, and multiply down. The cost depends on the bins, not on the rows.
"""

from typing import NamedTuple

import numpy as np

from skpolya._tree.nodes import Trees, lay_out
from skpolya._tree.shrinkage import Shrinkage, draw_concentrations
from skpolya._tree.spline_basis import Basis
from skpolya._types import Array


class Design(NamedTuple):
    """The occupied bins and the pieces of several trees, laid end to end.

    Attributes
    ----------
    piece, value : (width, n_bins) as in `Basis`.
    counts : (n_bins,) whole numbers.
    leaf : (n_pieces,) as in `Basis`.
    flat : (n_pieces,) the masses that make each tree's density flat.
    seam : (n_seam,) the pieces that share their leaf.
    seam_prior : (2, n_seam) the Dirichlet parameter of each such piece, and the sum for its leaf.
    trees : the layout of the nodes.
    prior : the law of the concentrations, or each node's own.
    floor : τ. The density is proportional to the spline plus τ.
    """

    piece: Array
    value: Array
    counts: Array
    leaf: Array
    flat: Array
    seam: Array
    seam_prior: Array
    trees: Trees
    prior: Shrinkage | Array
    floor: float


def join(
    bases: list[Basis],
    counts: list[Array],
    prior: Shrinkage | Array,
    n_axes: int,
    floor: float,
    seam_concentration: float,
) -> Design:
    """Lay out one tree for each basis, which holds the bins that ``counts`` describes.

    ``prior`` may fix the concentration of each level, which spans a split of each of ``n_axes``.
    """
    shape = max(basis.piece.shape[1] for basis in bases), sum(map(len, counts))
    piece, value = np.zeros(shape, np.intp), np.zeros(shape)
    leaves, flat, depths = [], [], []
    first_bin = first_piece = first_leaf = 0
    for basis in bases:
        (n_bins, width), n_leaves = basis.piece.shape, int(basis.leaf.max()) + 1
        # Padding comes first, since a multinomial draw gives its rounding error to the last.
        piece[-width:, first_bin : first_bin + n_bins] = basis.piece.T + first_piece
        value[-width:, first_bin : first_bin + n_bins] = basis.value.T
        leaves.append(basis.leaf + first_leaf)
        flat.append(basis.share / n_leaves)
        depths.append(n_leaves.bit_length() - 1)
        first_bin += n_bins
        first_piece += len(basis.leaf)
        first_leaf += n_leaves
    leaf, trees = np.concatenate(leaves), lay_out(tuple(depths))
    seam = np.flatnonzero(np.bincount(leaf)[leaf] > 1)
    shares = np.concatenate([basis.share for basis in bases])[seam]
    if not isinstance(prior, Shrinkage):
        prior = prior.repeat(n_axes).repeat([level.stop - level.start for level in trees.levels])
    seam_prior = seam_concentration * np.array([shares, np.ones(len(seam))])
    return Design(
        piece,
        value,
        np.concatenate(counts),
        leaf,
        np.concatenate(flat),
        seam,
        seam_prior,
        trees,
        prior,
        floor,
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


def update_trees(rng: np.random.Generator, design: Design, allocation: Array) -> Array:
    """Draw the piece masses given an allocation.

    Returns (3, n_pieces): the draw; its conditional mean; and each piece's conditional mean if one
    of its own rows were removed.
    """
    trees, a = design.trees, design.prior
    in_piece = np.bincount(design.piece.ravel(), allocation.ravel(), len(design.leaf))
    in_leaf = np.bincount(design.leaf, in_piece)
    children = np.maximum(trees.sum_children(in_leaf), 0.0)
    if isinstance(a, Shrinkage):
        a = draw_concentrations(rng, a, trees, (children + 0.5).astype(np.intp))
    own = a.repeat(2)
    shares = np.empty((3, len(own)))
    np.add(own, children, out=shares[1])
    np.maximum(rng.standard_gamma(shares[1]), 1e-300, out=shares[0])
    np.maximum(shares[1] - 1, own, out=shares[2])
    totals = shares[:, ::2] + shares[:, 1::2]
    np.maximum(totals[1] - 1, 2 * a, out=totals[2])
    shares /= totals.repeat(2, axis=1)
    masses = trees.multiply_down(shares).take(design.leaf, axis=1)
    if len(design.seam):
        masses[:, design.seam] *= _split_seam(rng, design, in_piece, in_leaf)
    return masses


def _split_seam(rng: np.random.Generator, design: Design, in_piece: Array, in_leaf: Array) -> Array:
    """Split the leaves that cross the seam by a Dirichlet law centred on the flat density."""
    leaf, (own, whole) = design.leaf[design.seam], design.seam_prior
    alpha, total = own + in_piece[design.seam], whole + in_leaf[leaf]
    draw = rng.standard_gamma(alpha) + 1e-300
    draw /= np.bincount(leaf, draw)[leaf]
    held_out = np.maximum(alpha - 1, own) / np.maximum(total - 1, whole)
    return np.array([draw, alpha / total, held_out])
