"""Rows in the coordinates that trees see, their moments by cell, and shrinkage down a tree."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpolya._types import Array

FREEDOM = 24.0  # Of each cell's bump. Heavier tails forgive a cell that is too thin.
_STRENGTH = 0.7  # Rows that the prior of a covariance is worth, for each column past two.
_LEAST_STRENGTH = 1.0  # What it is worth in up to three columns.
_TABLE_STRENGTH = 2.0  # Rows that a parent's table of levels is worth while a split is sought.
_LEAST_TABLE_STRENGTH = 0.3  # What it is worth where siblings plainly differ.
_RAREST = 1e-12  # No class is less likely in any cell.
_LEEWAY = 2.0  # How many times a large cell's own variance its prior may be.
_FLUKE = 4.0  # And e^(4/m) times more with m + 1 rows, which look that narrow once in ten or more.
_SCARCE_ROWS = 100  # A column with so many cells has half its say: fewer would be noise.
_LANES, _WIDEST = 8, 256  # A block's width is a multiple of the first. Wide ones waste slots.
_JITTER = 1e-11  # Added to correlation matrices, so that they can be factorised.


class Rows(NamedTuple):
    """Mapped rows.

    Attributes
    ----------
    z : (n, d) the numeric columns, NaN where missing.
    classes : (n, c) the categorical ones, as positions in a cell's tables; −1 where missing.
    counts : (n,)
    owners : (n_classes,) the categorical column that each position in the tables belongs to.
    """

    z: Array
    classes: Array
    counts: Array
    owners: Array

    def take(self, rows: Array) -> Rows:
        z, classes = self.z.take(rows, axis=0), self.classes.take(rows, axis=0)
        return Rows(z, classes, self.counts.take(rows), self.owners)


def scarcity(gaps: Array) -> Array:
    """Weigh the rows so that a column with many ``gaps`` (n, d) has as much say as a full one.

    A row that has only full columns weighs 1.
    """
    boosts = (len(gaps) + _SCARCE_ROWS) / (len(gaps) - gaps.sum(axis=0) + _SCARCE_ROWS)
    return np.broadcast_to(boosts, gaps.shape).max(axis=1, where=~gaps, initial=1.0)


class Blocks:
    """Rows that are sorted by cell, cut into blocks of one width so that products can be batched.

    Attributes
    ----------
    cells : (n_blocks,) the cell of each block.
    slots : (n_blocks, width) the row in each slot. Spare slots repeat the last row of their cell.
    filled : (n_blocks, width) whether a slot is not spare.
    """

    def __init__(self, sizes: Array, n_columns: int) -> None:
        width = int(max(np.clip(sizes.mean() / 2, _LANES, _WIDEST), n_columns)) // _LANES * _LANES
        n_blocks, ends = -(-sizes // width), sizes.cumsum()
        self.cells = np.arange(len(sizes)).repeat(n_blocks)
        firsts = np.append(0, n_blocks.cumsum())
        starts = (ends - sizes - width * firsts[:-1])[self.cells] + width * np.arange(firsts[-1])
        slots, last = starts[:, None] + np.arange(width), ends[self.cells, None] - 1
        self.slots, self.filled = np.minimum(slots, last), slots <= last
        self._adder = sparse.csr_array(
            (np.ones(firsts[-1], np.float32), np.arange(firsts[-1]), firsts),
            (len(sizes), firsts[-1]),
        )

    def total(self, values: Array) -> Array:
        """Add up ``values`` (n_blocks, ...) over the blocks of each cell."""
        totals = self._adder @ values.reshape(len(values), values[0].size)
        return totals.reshape(len(totals), *values.shape[1:])


class Moments(NamedTuple):
    """The count (k,), mean (k, d), scatter (k, d, d) and class counts (k, n_classes) of k cells."""

    sizes: Array
    means: Array
    scatters: Array
    tallies: Array

    def take(self, cells: Array | slice) -> Moments:
        return Moments(*(field[cells] for field in self))


def tally_classes(rows: Rows, cells: Array, n_cells: int) -> Array:
    """Count each class in each cell, given the ``cells`` (n,) of the rows."""
    n_classes = len(rows.owners)
    if not n_classes:
        return np.zeros((n_cells, 0))
    places = cells[:, None] * (n_classes + 1) + 1 + rows.classes
    counts = rows.counts.repeat(places.shape[1])
    tallies = np.bincount(places.ravel(), counts, n_cells * (n_classes + 1))
    return tallies.reshape(n_cells, -1)[:, 1:]


def measure(rows: Rows, sizes: Array) -> Moments:
    """Return the moments of complete ``rows``, sorted into cells of these ``sizes``."""
    blocks = Blocks(sizes, rows.z.shape[1])
    weights, residuals = rows.counts[blocks.slots] * blocks.filled, rows.z.take(blocks.slots, 0)
    totals = blocks.total(weights.sum(axis=1))
    means = blocks.total((weights[:, None] @ residuals)[:, 0]) / totals.clip(1e-300)[:, None]
    residuals -= means[blocks.cells, None]
    scatters = blocks.total((residuals * weights[..., None]).mT @ residuals)
    tallies = tally_classes(rows, np.arange(len(sizes)).repeat(sizes), len(sizes))
    return Moments(totals, means, scatters, tallies)


def merge(first: Moments, second: Moments) -> Moments:
    """Return the moments of the union of each cell of ``first`` with its match in ``second``."""
    sizes, gap = first.sizes + second.sizes, second.means - first.means
    share = second.sizes / sizes.clip(1e-300)
    between = (first.sizes * share)[:, None, None] * gap[:, :, None] * gap[:, None]
    return Moments(
        sizes,
        first.means + share[:, None] * gap,
        first.scatters + second.scatters + between,
        first.tallies + second.tallies,
    )


class Shapes(NamedTuple):
    """The covariances (k, d, d) and the tables of class probabilities (k, n_classes) of k cells."""

    covariances: Array
    tables: Array

    def take(self, cells: Array | slice) -> Shapes:
        return Shapes(self.covariances[cells], self.tables[cells])


def strength(n_columns: int) -> float:
    """Return how many rows the prior of a covariance is worth."""
    return max(_STRENGTH * (n_columns - 2), _LEAST_STRENGTH)


def by_column(values: Array, owners: Array) -> Array:
    """Sum the last axis over the classes of each categorical column."""
    return np.add.reduceat(values, np.flatnonzero(np.diff(owners, prepend=-1)), axis=-1)


def shrink_tables(
    tallies: Array, priors: Array, owners: Array, strengths: Array | float = _TABLE_STRENGTH
) -> Array:
    """Return the means of Dirichlet posteriors that are centred on ``priors``."""
    counts = tallies + strengths * priors
    return (counts / by_column(counts, owners)[..., owners]).clip(_RAREST)


def sibling_tables(tallies: Array, parents: Array, owners: Array) -> Array:
    """Shrink the ``tallies`` (k, m, n_classes) of m siblings toward their ``parents``' tables.

    The prior is strong in a column where the siblings differ no more than chance would make them,
    by Pearson's statistic, and weak where they plainly do.
    """
    sizes, pooled = by_column(tallies, owners), tallies.sum(axis=1, keepdims=True)
    totals, n_others = sizes.sum(axis=1, keepdims=True) + 1e-300, max(tallies.shape[1] - 1, 1)
    expected = (sizes / totals)[..., owners] * pooled
    pearson = by_column(((tallies - expected) ** 2 / (expected + 1e-300)), owners)
    freedom = n_others * (by_column(1.0 * (pooled > 0), owners) - 1).clip(1)
    excess = pearson.sum(axis=1, keepdims=True) / freedom
    typical = (totals - (sizes**2).sum(axis=1, keepdims=True) / totals) / n_others
    strengths = _LEAST_TABLE_STRENGTH + typical / (2 * excess + 1)
    return shrink_tables(tallies, parents[:, None], owners, strengths[..., owners])


def _narrowed(priors: Array, limits: Array) -> Array:
    """Bring each variance of ``priors`` (k, d, d) down to its limit in ``limits`` (k, d).

    Other columns give up the part of their variance that this one explains, so an exact relation
    between columns stays exact.
    """
    priors = priors.copy()
    variances = np.einsum("kii->ki", priors)
    for j in np.flatnonzero((variances > limits).any(axis=0)):
        cells = np.flatnonzero(variances[:, j] > limits[:, j])
        variances[cells] *= 1 + 1e-14  # Rounding must not make what is left negative.
        slopes = priors[cells, j] / variances[cells, j, None]
        explained = slopes[:, :, None] * slopes[:, None]
        rest = priors[cells] - variances[cells, j, None, None] * explained
        rest[:, j] = rest[:, :, j] = 0
        priors[cells] = rest + limits[cells, j, None, None] * explained
    return priors


def _shrink_covariances(scatters: Array, freedom: Array, priors: Array) -> Array:
    """Average scatters with ``priors``, after narrowing these where the rows plainly deny them.

    Without that, a tight cluster would inherit a trace of the vast spread of its ancestors.
    """
    k, spare = strength(scatters.shape[1]), freedom.clip(1e-9)[:, None]
    own = np.einsum("kii->ki", scatters) / spare + 1e-30 * np.einsum("kii->ki", priors)
    priors = _narrowed(priors, own * _LEEWAY * np.exp(np.minimum(_FLUKE / spare, 200)))
    return (scatters + k * priors) / (freedom[:, None, None] + k)


def root_shapes(roots: Moments, owners: Array) -> Shapes:
    """Return the shapes of cells that have no parent."""
    flat = 1 / np.bincount(owners)[owners]
    covariances = roots.scatters / roots.sizes.clip(1e-300)[:, None, None]
    return Shapes(covariances, shrink_tables(roots.tallies, flat, owners))


def child_shapes(children: Moments, parents: Shapes, owners: Array) -> Shapes:
    """Shrink each pair of ``children`` toward their pool, and that toward their parent."""
    freedom = (children.sizes - 1).clip(0)
    pairs = children.tallies.reshape(len(parents.tables), 2, len(owners))
    pools = _shrink_covariances(
        children.scatters[::2] + children.scatters[1::2],
        freedom[::2] + freedom[1::2],
        parents.covariances,
    )
    return Shapes(
        _shrink_covariances(children.scatters, freedom, pools.repeat(2, axis=0)),
        sibling_tables(pairs, parents.tables, owners).reshape(children.tallies.shape),
    )


def whiten(covariances: Array, floor: Array) -> Array:
    """Return lower triangular A with AᵀA = Σ⁻¹, after adding the variances ``floor`` (d,) to Σ."""
    covariances = covariances.copy()
    diagonals = np.einsum("kii->ki", covariances)
    diagonals += _JITTER * diagonals + floor
    roots = np.linalg.cholesky(covariances)
    if len(roots) < roots.shape[1]:
        return np.tril(np.linalg.inv(roots))
    whiteners = np.zeros_like(roots)  # Forward substitution, in all the cells at once.
    for i in range(roots.shape[1]):
        whiteners[:, i, i] = 1
        whiteners[:, i : i + 1, :i] = -roots[:, i : i + 1, :i] @ whiteners[:, :i, :i]
        whiteners[:, i, : i + 1] /= roots[:, i, i, None]
    return whiteners
