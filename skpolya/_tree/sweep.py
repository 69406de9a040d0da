"""One Gibbs sweep of the adaptive prior, for several trees at once.

Allocate the count of each bin or interval among its pieces, sum the counts up the tree, draw each
node's concentration and Beta split, and multiply down. The cost does not depend on the rows.
"""

from typing import NamedTuple

import numpy as np

from skpolya._tree.nodes import Trees, lay_out
from skpolya._tree.shrinkage import Shrinkage, draw_concentrations
from skpolya._tree.spline_basis import Basis
from skpolya._types import Array


class Block(NamedTuple):
    """Counts to be shared among pieces: those of bins, or of intervals that span many bins.

    Attributes
    ----------
    piece, value : (width, n) the pieces that meet each, and their mean density in it.
    counts : (n,) whole numbers.
    """

    piece: Array
    value: Array
    counts: Array


class Design(NamedTuple):
    """The counts and the pieces of several trees, laid end to end.

    Attributes
    ----------
    blocks : the occupied bins; then the intervals, if some rows are censored.
    leaf : (n_pieces,) as in `Basis`.
    flat : (n_pieces,) the masses that make each tree's density flat.
    seam : (n_seam,) the pieces that share their leaf.
    seam_prior : (2, n_seam) the Dirichlet parameter of each such piece, and the sum for its leaf.
    trees : the layout of the nodes.
    prior : the law of the concentrations, or each node's own.
    floor : τ. The density is proportional to the spline plus τ.
    ceilings : the most that each node's learnt concentration may be.
    """

    blocks: list[Block]
    leaf: Array
    flat: Array
    seam: Array
    seam_prior: Array
    trees: Trees
    prior: Shrinkage | Array
    floor: float
    ceilings: Array | float = np.inf


def _joined_block(blocks: list[Block], first_pieces: Array) -> Block:
    """Lay the blocks of several trees end to end."""
    counts = np.concatenate([block.counts for block in blocks])
    shape = max(len(block.piece) for block in blocks), len(counts)
    piece, value, start = np.zeros(shape, np.intp), np.zeros(shape), 0
    for block, first in zip(blocks, first_pieces, strict=True):
        # Padding comes first, since a multinomial draw gives its rounding error to the last.
        own = np.s_[-len(block.piece) :, start : start + len(block.counts)]
        piece[own], value[own] = block.piece + first, block.value
        start += len(block.counts)
    return Block(piece, value, counts)


def join(
    bases: list[Basis],
    blocks: list[list[Block]],
    prior: Shrinkage | Array,
    floor: float,
    seam_concentration: float,
) -> Design:
    """Lay out a tree for each of ``bases``, with its ``blocks``. ``prior`` may fix a by level."""
    n_leaves, n_pieces = np.array([(basis.leaf.max() + 1, len(basis.leaf)) for basis in bases]).T
    leaf = np.concatenate([basis.leaf for basis in bases])
    leaf += (n_leaves.cumsum() - n_leaves).repeat(n_pieces)
    share = np.concatenate([basis.share for basis in bases])
    seam = np.flatnonzero(np.bincount(leaf)[leaf] > 1)
    trees = lay_out(tuple(size.bit_length() - 1 for size in n_leaves.tolist()))
    if not isinstance(prior, Shrinkage):
        prior = prior.repeat([level.stop - level.start for level in trees.levels])
    first_pieces = n_pieces.cumsum() - n_pieces
    return Design(
        [_joined_block(list(kind), first_pieces) for kind in zip(*blocks, strict=True)],
        leaf,
        share / n_leaves.repeat(n_pieces),
        seam,
        seam_concentration * np.array([share[seam], np.ones(len(seam))]),
        trees,
        prior,
        floor,
    )


def allocate(rng: np.random.Generator | None, design: Design, masses: Array) -> list[Array]:
    """Share each count among its pieces: (width, n) for each block. No ``rng``: in expectation."""
    allocations = []
    for piece, value, counts in design.blocks:
        odds = masses.take(piece)
        odds *= value
        odds /= odds.sum(axis=0) + (design.floor + 1e-300)
        if rng is None:
            allocations.append(odds * counts)
        elif design.floor:  # The last category takes what is left, and is dropped.
            allocations.append(rng.multinomial(counts, np.vstack([odds, 0 * odds[:1]]).T).T[:-1])
        else:
            allocations.append(rng.multinomial(counts, odds.T).T)
    return allocations


class Counts(NamedTuple):
    """The rows allocated to each piece, to each leaf, and under each child of each node."""

    in_piece: Array
    in_leaf: Array
    children: Array


def count_up(design: Design, allocations: list[Array]) -> Counts:
    """Sum the ``allocations`` up the trees."""
    in_piece = np.zeros(len(design.leaf))
    for block, allocation in zip(design.blocks, allocations, strict=True):
        in_piece += np.bincount(block.piece.ravel(), allocation.ravel(), len(design.leaf))
    in_leaf = np.bincount(design.leaf, in_piece)
    return Counts(in_piece, in_leaf, np.maximum(design.trees.sum_children(in_leaf), 0.0))


def node_concentrations(rng: np.random.Generator, design: Design, counts: Counts) -> Array:
    """Return each node's a: a draw given the ``counts``, unless the prior fixes it."""
    if not isinstance(design.prior, Shrinkage):
        return design.prior
    whole = (counts.children + 0.5).astype(np.intp)
    return np.minimum(draw_concentrations(rng, design.prior, design.trees, whole), design.ceilings)


def update_trees(rng: np.random.Generator, design: Design, allocations: list[Array]) -> Array:
    """Draw the concentrations, and then `draw_masses`, given the allocations."""
    counts = count_up(design, allocations)
    return draw_masses(rng, design, counts, node_concentrations(rng, design, counts))


def draw_masses(rng: np.random.Generator, design: Design, counts: Counts, a: Array) -> Array:
    """Draw the piece masses given the ``counts`` and each node's concentration ``a``.

    Returns (3, n_pieces): the draw; its conditional mean; and each piece's conditional mean if one
    of its own rows were removed.
    """
    trees, (in_piece, in_leaf, children) = design.trees, counts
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
