"""From a partition to densities: Beta splits give each cell its mass, and its rows its bump."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skpolya._multivariate.cell_shapes import (
    FREEDOM,
    Moments,
    Rows,
    Shapes,
    child_shapes,
    measure,
    merge,
    root_shapes,
    shrink_tables,
    sibling_tables,
    tally_classes,
    whiten,
)
from skpolya._multivariate.partition import Partition
from skpolya._multivariate.root_bump import Ridge, fit_bump
from skpolya._multivariate.student import StudentMixture
from skpolya._types import Array

_CONCENTRATION = 0.1  # Of the Beta splits, unless the user sets it. Every cell holds a row.
_RESOLUTION = 1e-14  # Of a cell's place. Floats could not trace a thinner bump.
_FEWEST_ROWS = 1.5  # A bump on one row would make an outlier look typical.


class Trees(NamedTuple):
    """Every cell of some trees, at every level.

    Attributes
    ----------
    bumps : the cells, each with a weight of 1.
    masses : (k,) each one's mass in its own tree.
    trees, depths, is_leaf : (k,)
    """

    bumps: StudentMixture
    masses: Array
    trees: Array
    depths: Array
    is_leaf: Array

    def shares(self, depths: Array) -> Array:
        """Return each cell's share of its tree, when that is cut at each of ``depths``: (k, m)."""
        own = self.depths[:, None]
        masses = self.masses[:, None] * ((own == depths) | (self.is_leaf[:, None] & (own < depths)))
        totals = np.array([np.bincount(self.trees, each) for each in masses.T]).T
        return masses / totals[self.trees]


def _level_moments(partition: Partition, rows: Rows, counts: Array) -> list[Moments]:
    """Measure the leaves and add them up the trees. Returns the moments of each level."""
    starts = np.cumsum([0, *map(len, partition.divided)])
    used = np.flatnonzero(counts)
    leaves = partition.leaves.take(used)
    used = used[leaves.astype(np.min_scalar_type(starts[-1])).argsort(kind="stable")]
    copies = rows.take(used % len(rows.z))._replace(counts=counts.take(used))
    if partition.filled is not None:
        copies = copies._replace(z=partition.filled.reshape(counts.size, -1).take(used, axis=0))
    every = measure(copies, np.bincount(leaves, minlength=starts[-1]))
    levels = [every.take(slice(*ends)) for ends in pairwise(starts)]
    for depth in range(len(levels) - 1, 0, -1):
        merged = merge(levels[depth].take(slice(0, None, 2)), levels[depth].take(slice(1, None, 2)))
        for field, sums in zip(levels[depth - 1], merged, strict=True):
            field[partition.divided[depth - 1]] = sums
    return levels


def fit_trees(
    partition: Partition, rows: Rows, counts: Array, floor: Array, concentration: Array | None
) -> Trees:
    """Give each cell a mass and its own shape. ``counts`` (n_trees, n) are what each tree sees."""
    levels = _level_moments(partition, rows, counts)
    shapes = [root_shapes(levels[0], rows.owners)]
    masses, trees = [np.ones(len(counts))], [np.arange(len(counts))]
    listed = [_CONCENTRATION] if concentration is None else concentration
    for depth, (is_split, children) in enumerate(zip(partition.divided, levels[1:], strict=False)):
        shapes.append(child_shapes(children, shapes[-1].take(is_split), rows.owners))
        beta = children.sizes.reshape(-1, 2) + listed[min(depth, len(listed) - 1)]
        masses.append((masses[-1][is_split, None] * beta / beta.sum(axis=1)[:, None]).ravel())
        trees.append(trees[-1][is_split].repeat(2))
    covariances, tables = Shapes(*map(np.concatenate, zip(*shapes, strict=True)))
    sizes = np.concatenate([level.sizes for level in levels])
    means = np.concatenate([level.means for level in levels])
    is_leaf, tree = ~np.concatenate(partition.divided), np.concatenate(trees)
    fullest = np.zeros(len(counts))
    np.maximum.at(fullest, tree[is_leaf], sizes[is_leaf])
    # A bump has its cell's covariance, and more where few rows leave its place in doubt.
    widths = 1 - 2 / FREEDOM + 2 / (sizes + 1)
    bumps = StudentMixture(
        np.ones(len(sizes)),
        means,
        whiten(covariances * widths[:, None, None], floor + (_RESOLUTION * means) ** 2),
        FREEDOM,
        np.log(tables).astype(np.float32) if len(rows.owners) else None,
    )
    return Trees(
        bumps,
        np.concatenate(masses) * (sizes >= np.minimum(_FEWEST_ROWS, fullest[tree])),
        tree,
        np.arange(len(levels)).repeat([len(level) for level in partition.divided]),
        is_leaf,
    )


class Pool(NamedTuple):
    """The counts (k,), means (k, d) and class counts of some cells, and their rows' residuals."""

    sizes: Array
    means: Array
    tallies: Array
    residuals: Array
    counts: Array


def pool_cells(rows: Rows, cells: Array) -> Pool:
    """Centre each row on its cell. Residuals are widened by what centring takes from them."""
    cells = np.unique(cells, return_inverse=True)[1]
    sizes, means = np.bincount(cells, rows.counts), np.zeros((cells.max() + 1, rows.z.shape[1]))
    np.add.at(means, cells, rows.z * (rows.counts / sizes[cells])[:, None])
    is_full = sizes >= min(_FEWEST_ROWS, sizes.max())
    kept, widths = is_full[cells], 1 / np.sqrt(np.maximum(1 - 1 / sizes, 0.25))
    residuals = (rows.z - means[cells]) * widths[cells, None]
    tallies = tally_classes(rows, cells, len(sizes))
    return Pool(
        sizes[is_full], means[is_full], tallies[is_full], residuals[kept], rows.counts[kept]
    )


def common_tables(tallies: Array, owners: Array) -> Array | None:
    """Return the log tables of cells that all hang from one root; None without categories."""
    if not len(owners):
        return None
    root = shrink_tables(tallies.sum(axis=0), 1 / np.bincount(owners)[owners], owners)
    return np.log(sibling_tables(tallies[None], root[None], owners)[0]).astype(np.float32)


def fit_shared(pool: Pool, ridge: Ridge, floor: Array, owners: Array) -> StudentMixture:
    """Give all the cells one shape, for clusters with too few rows to show their own."""
    bump = fit_bump(pool.residuals, pool.counts, ridge, floor)
    blur = _RESOLUTION * np.abs(pool.means) @ np.linalg.norm(bump.whiteners[0], axis=0)
    return replace(
        bump,
        weights=pool.sizes / pool.sizes.sum(),
        means=pool.means,
        whiteners=bump.whiteners / np.sqrt(1 + 1 / pool.sizes.clip(1) + blur**2)[:, None, None],
        tables=common_tables(pool.tallies, owners),
    )
