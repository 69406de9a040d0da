"""Choosing one split for every cell of a level: random cuts, each refined by Gibbs steps.

Everything here is in each cell's own whitened coordinates, so single precision is enough.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from skpolya._multivariate.cell_shapes import Blocks, Rows, by_column, shrink_tables, strength
from skpolya._multivariate.distances import features, pairs
from skpolya._types import Array

N_PROPOSALS = 10  # More give likelier splits, and trees that are more alike.
_ROUNDS = ((2, 3), (4, 1))  # So many steps, after which so many of the cuts are kept.
_SHIFT = 0.4  # The spread of the cuts about the cell's mean, in standard deviations.
_AXIS_SHARE = 0.5  # Cuts along a column find ties and bounds; the others find clusters.
_SHARPNESS = 2.5  # Odds are raised to this power, so that few stray rows widen a cell.
_WIDE_SHARE = 0.5  # Of those others, the share that favour the directions in which a cell is wide.
_JITTER = 1e-4  # Keeps single precision from finding a variance below zero.


class Splits(NamedTuple):
    """The log odds that a row y of each of k cells belongs to the second child.

    They are (y, 1)ᵀ·forms·(y, 1), with ``forms`` (k, d + 1, d + 1), plus the entry in ``tables``
    (k, n_classes + 1) for each of the row's classes. ``gains`` (k,) are the nats by which the two
    children fit the rows better than the cell did.
    """

    forms: Array
    tables: Array
    gains: Array


def second_share(odds: Array) -> Array:
    """Return the chance that a row goes to the second child, from its log ``odds``."""
    return (1 + np.tanh(odds * (_SHARPNESS / 2))) / 2


def _invert(matrices: Array) -> Array:
    """Replace positive definite ``matrices`` (d, d, ...) by their inverses; return the log dets."""
    log_dets = np.zeros(matrices.shape[2:], matrices.dtype)
    for i in range(len(matrices)):
        pivot = np.maximum(matrices[i, i], _JITTER / 2)
        column = matrices[:, i].copy()
        column[i] = matrices[:, i] = 0
        matrices[i, i] = 1
        matrices[i] /= pivot
        matrices -= column[:, None] * matrices[i]
        log_dets += np.log(pivot)
    return log_dets


@cache
def _positions(size: int) -> Array:
    """Return the place among `pairs` of each entry of a symmetric matrix."""
    i, j = pairs(size)
    places = np.empty((size, size), np.intp)
    places[i, j] = places[j, i] = np.arange(len(i))
    return places


def _fit_children(sums: Array, d: int) -> Array:
    """Fit a normal to both children, from the ``sums`` (n_features, 2, m) of their features.

    Returns the coefficients of the log of each one's share times its density, in the same shape.
    """
    k, diagonal = strength(d), np.arange(d)
    moments = sums[_positions(d + 1)]
    sizes = np.maximum(moments[d, d], 1e-3)
    means, matrices = moments[d, :d] / sizes, moments[:d, :d]
    matrices -= means[:, None] * moments[d, :d]
    pool = matrices[:, :, 0] + matrices[:, :, 1]
    pool[diagonal, diagonal] += k
    matrices += (pool * (k / (sizes[0] + sizes[1] + k)))[:, :, None]
    matrices /= sizes + k
    matrices[diagonal, diagonal] += _JITTER
    log_dets = _invert(matrices)
    slopes = np.einsum("ijcm,jcm->icm", matrices, means)
    moments[d, d] = log_dets + (slopes * means).sum(axis=0) - 2 * np.log(sizes)
    moments[:d, d] = -slopes
    i, j = pairs(d + 1)
    return moments[i, j] * np.where(i == j, -0.5, -1).astype(np.float32)[:, None, None]


def _propose(
    y: Array,
    roots: Array,
    tables: Array,
    members: sparse.csr_array | None,
    owners: Array,
    blocks: Blocks,
    rng: np.random.Generator,
) -> Array:
    """Cut each cell at random; ``y`` is (n_blocks, d, width). Returns (n_blocks, n_cuts, width)."""
    (n_cells, d, _), n_categorical = roots.shape, owners.max(initial=-1) + 1
    shape, cells = (n_cells, N_PROPOSALS), np.arange(n_cells)[:, None]
    columns = rng.integers(d + n_categorical, size=shape)
    on_axis = (rng.random(shape) < _AXIS_SHARE) | (d == 0)
    # A row of the root is a column's direction. Weighting by the variances finds clusters.
    directions = rng.standard_normal((*shape, d))
    if d:
        wide = np.where(rng.random((*shape, 1)) < _WIDE_SHARE, directions @ roots, directions)
        directions = np.where(on_axis[..., None], roots[cells, columns % d], wide)
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    shifts = _SHIFT * rng.standard_normal((*shape, 1), np.float32)
    sides = directions.astype(np.float32)[blocks.cells] @ y > shifts[blocks.cells]
    if members is None:
        return sides
    # A cut on a categorical column ranks its classes at random, and cuts at the cell's mean rank.
    ranks = rng.random((n_cells, len(owners), N_PROPOSALS))
    middles = by_column((ranks * tables[..., None]).mT, owners)[..., owners].mT
    signs = np.where(ranks > middles, 1, -1) * (owners[:, None] == (columns - d)[:, None])
    # A row that lacks the column is shared evenly.
    by_class = (members @ signs.reshape(-1, N_PROPOSALS).astype(np.float32) + 1) / 2
    by_class = by_class.reshape(*blocks.slots.shape, -1).mT
    return np.where((on_axis & (columns >= d))[blocks.cells, :, None], by_class, sides)


def _membership(rows: Rows, blocks: Blocks, n_cells: int) -> sparse.csr_array | None:
    """Return the matrix that marks, for each slot, its classes among those of its cell."""
    n_classes, classes = len(rows.owners), rows.classes[blocks.slots]
    if not n_classes:
        return None
    places = blocks.cells[:, None, None] * n_classes + classes.clip(0)
    return sparse.csr_array(
        (
            (classes >= 0).astype(np.float32).ravel(),
            places.ravel(),
            np.arange(0, places.size + 1, places.shape[2]),
        ),
        (blocks.slots.size, n_cells * n_classes),
    )


def choose_splits(
    rows: Rows, blocks: Blocks, y: Array, roots: Array, tables: Array, rng: np.random.Generator
) -> Splits:
    """Keep the likeliest of a few refined cuts in each cell.

    ``y`` (n_blocks, d + 1, width) holds the whitened ``rows`` with a last entry of 1, ``roots``
    (k, d, d) lead back from there, and ``tables`` are the cells' class probabilities.
    """
    (n_cells, d, _), owners = roots.shape, rows.owners
    weights = (rows.counts[blocks.slots] * blocks.filled).astype(np.float32)[:, None]
    products = features(y.transpose(1, 0, 2)).transpose(1, 0, 2)
    totals = blocks.total(weights @ products.mT)
    members = _membership(rows, blocks, n_cells)

    def tally(shares: Array) -> Array:
        if members is None:
            return np.zeros((n_cells, shares.shape[1], 0))
        tallies = members.T @ shares.mT.reshape(blocks.slots.size, -1)
        return tallies.reshape(n_cells, len(owners), -1).mT

    def refit(shares: Array) -> tuple[Array, Array, Array]:
        """Fit both children of each cut. Returns the fits, their log tables, and the rows' odds."""
        second = blocks.total(shares @ products.mT)
        sums = np.ascontiguousarray(np.array([totals - second, second]).transpose(3, 0, 1, 2))
        fits = _fit_children(sums.reshape(len(sums), 2, -1), d).reshape(sums.shape)
        gaps = np.ascontiguousarray((fits[:, 1] - fits[:, 0]).transpose(1, 2, 0))
        odds, second = gaps[blocks.cells] @ products, tally(shares)
        logs = np.array([(tallies - second).clip(0), second])
        if members is not None:
            logs = np.log(shrink_tables(logs, tables[:, None], owners))
            ratios = (logs[1] - logs[0]).mT.reshape(-1, shares.shape[1])
            odds += (members @ ratios).reshape(*blocks.slots.shape, -1).mT
        return fits, logs, odds

    tallies, cells = tally(weights), np.arange(n_cells)[:, None]
    sides = _propose(y[:, :-1], roots, tables, members, owners, blocks, rng)
    for n_steps, n_kept in _ROUNDS:
        for _ in range(n_steps - 1):
            sides = second_share(refit(weights * sides)[2])
        fits, logs, odds = refit(weights * sides)
        # log(first + second) is log(first), whose sum follows from the totals, plus a softplus.
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.minimum(np.abs(odds), 30)))
        values = blocks.total((softplus @ weights.mT)[..., 0]) + (logs[0] * tallies).sum(axis=2)
        values += np.einsum("fkp,kf->kp", fits[:, 0], totals[:, 0])
        second = blocks.total((odds > 0) @ weights.mT)[..., 0] / totals[:, :, -1]
        values[(second < 1e-6) | (second > 1 - 1e-6)] = -np.inf  # That would end the branch.
        best = np.argsort(-values, axis=1, kind="stable")[:, :n_kept]
        sides = second_share(odds[np.arange(len(odds))[:, None], best[blocks.cells]])

    sums = totals[:, 0, _positions(d + 1).diagonal()].astype(float)
    unsplit = xlogy(sums[:, -1], sums[:, -1]) - sums[:, :-1].sum(axis=1) / 2
    unsplit += (tallies[:, 0] * np.log(tables)).sum(axis=1)
    gaps = (fits[:, 1] - fits[:, 0])[:, cells, best][..., 0].T
    tables = np.pad((logs[1] - logs[0])[cells, best][:, 0], [(0, 0), (0, 1)])
    # Several cuts may end as one split, either way round. Rounding must not decide which way.
    signs = np.where(gaps[:, _positions(d + 1)[0, d], None] < 0, -1, 1).astype(np.float32)
    gaps *= signs
    return Splits(
        gaps[:, _positions(d + 1)] * (1 + np.eye(d + 1, dtype=np.float32)) / 2,
        tables * signs,
        values[cells, best][:, 0] - unsplit,
    )
