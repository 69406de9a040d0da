"""Growing random partitions of the rows: several trees at once, a level at a time."""

from typing import NamedTuple

import numpy as np

from skpolya._arrays import in_groups
from skpolya._multivariate.allocation import draw_gaps, reallocate
from skpolya._multivariate.cell_shapes import (
    FREEDOM,
    Blocks,
    Rows,
    Shapes,
    child_shapes,
    measure,
    root_shapes,
    scarcity,
    whiten,
)
from skpolya._multivariate.splits import choose_splits, second_share
from skpolya._multivariate.student import StudentMixture
from skpolya._types import Array

_ROWS_A_COLUMN = 64  # So many rows for each column are enough to choose a cell's split.
_GENERATIONS = 5  # Rows may move among cells with an ancestor this many levels up: 2⁵ rivals.
_CHANCE_GAIN = 1.0  # Nats for each parameter that the best of the cuts gains on normal rows.
_GAP_DRAWS = 4  # At each level. A cell that lacks most of a column forgets its parent slowly.
_FARTHEST = 1e4  # In standard deviations. Single precision must hold its square.


class Partition(NamedTuple):
    """Some trees. Cells are numbered level by level, and two siblings are neighbours.

    Attributes
    ----------
    divided : for each level, which of its cells are split.
    values : for each level, the log likelihood of each cell's rows under that cell alone.
    leaves : (n_trees, n) the cell in which each row ends.
    filled : (n_trees, n, d) the rows with their gaps drawn in those cells; None without gaps.
    """

    divided: list[Array]
    values: list[Array]
    leaves: Array
    filled: Array | None

    def leaf_depths(self) -> Array:
        return np.cumsum(list(map(len, self.divided))).searchsorted(self.leaves, "right")

    def worthwhile(self, price: float) -> list[Array]:
        """Tell for each level which splits, with the best below them, gain ``price`` each."""
        best, kept = np.zeros(0), []
        for is_split, own in zip(self.divided[::-1], self.values[::-1], strict=True):
            below = np.full(len(own), -np.inf)
            below[is_split] = best[::2] + best[1::2] - price
            kept.append(below > own)
            best = np.maximum(below, own)
        return kept[::-1]

    def pruned(self, kept: list[Array]) -> Partition:
        """Keep only the splits that are ``kept`` along with all those above them."""
        divided: list[Array] = []
        values, ends = [], []
        is_alive, above = np.ones(len(self.divided[0]), bool), np.zeros(len(self.divided[0]), int)
        for depth, is_split in enumerate(self.divided):
            # A cell that goes is replaced by its last ancestor that stays.
            ends.append(np.where(is_alive, sum(map(len, divided)) + is_alive.cumsum() - 1, above))
            stays = is_alive & is_split & (kept[depth] if depth < len(kept) else False)
            if is_alive.any():
                divided.append(stays[is_alive])
                values.append(self.values[depth][is_alive])
            is_alive, above = stays[is_split].repeat(2), ends[-1][is_split].repeat(2)
        return Partition(divided, values, np.concatenate(ends)[self.leaves], self.filled)


def n_parameters(n_columns: int, owners: Array) -> float:
    """Return about how many a cell has. It holds only some of the classes."""
    return 1 + n_columns * (n_columns + 3) / 2 + len(owners) / 2


def _whitened(z: Array, blocks: Blocks, means: Array, whiteners: Array) -> Array:
    """Whiten rows by their cells, and add a last entry of 1: (n_blocks, d + 1, width)."""
    residuals = z.take(blocks.slots, axis=0)
    residuals -= means[blocks.cells, None]
    y = np.ones((len(residuals), z.shape[1] + 1, residuals.shape[1]), np.float32)
    (whiteners[blocks.cells] @ residuals.mT).clip(-_FARTHEST, _FARTHEST, out=y[:, :-1])
    return y


class _Level:
    """The rows in the deepest cells of some trees, and what the first few say of each cell.

    Attributes
    ----------
    copies : (m,) positions in the rows of all the trees, sorted by cell and then by position.
    cells : (m,) their cells, numbered within the level.
    rows : those rows.
    sample, sizes : the first rows with a count in each cell, and how many each cell has.
    means, shapes, whiteners : estimated from that sample.
    """

    def __init__(
        self, every: Rows, copies: Array, cells: Array, parents: Shapes | None, floor: Array
    ) -> None:
        keys = np.sort(cells << 32 | copies)
        self.copies, self.cells = keys & (2**32 - 1), keys >> 32
        self.rows, d = every.take(self.copies), every.z.shape[1]
        self.counts, self._n_copies = np.bincount(self.cells, self.rows.counts), len(every.z)
        bagged = np.flatnonzero(self.rows.counts)
        sizes = np.bincount(self.cells[bagged])
        ranks = in_groups(sizes)[1]
        self._limit = limit = _ROWS_A_COLUMN * (d + every.classes.shape[1] + 2)
        self.sample, self.sizes = self.rows.take(bagged[ranks < limit]), np.minimum(sizes, limit)
        moments = measure(self.sample, self.sizes)
        if parents is None:
            self.shapes = root_shapes(moments, every.owners)
        else:
            self.shapes = child_shapes(moments, parents, every.owners)
        self.means, self.whiteners = moments.means, whiten(self.shapes.covariances, floor)

    def bumps(self) -> StudentMixture:
        tables = np.log(self.shapes.tables) if self.shapes.tables.size else None
        return StudentMixture(self.counts, self.means, self.whiteners, FREEDOM, tables)

    def values(self) -> Array:
        """Return each cell's log likelihood, up to a constant for each row."""
        entropy = -(self.shapes.tables * np.log(self.shapes.tables)).sum(axis=1)
        return self.counts * (self.bumps().log_heights() - entropy)

    def split(self, is_split: Array, floor: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Split some cells. Returns each of their rows' sides, and which splits show nothing."""
        sample = self.sample.take(np.flatnonzero(is_split.repeat(self.sizes)))
        means, whiteners = self.means[is_split], self.whiteners[is_split]
        covariances, tables = self.shapes.take(is_split)
        blocks = Blocks(self.sizes[is_split], len(floor))
        y = _whitened(sample.z, blocks, means, whiteners)
        roots = (covariances + np.diag(floor)) @ whiteners.mT
        splits = choose_splits(sample, blocks, y, roots, tables, rng)

        kept = np.flatnonzero(is_split[self.cells])
        rows, cells = self.rows.take(kept), (is_split.cumsum() - 1)[self.cells[kept]]
        blocks = Blocks(np.bincount(cells), len(floor))
        y = _whitened(rows.z, blocks, means, whiteners)
        odds = np.einsum("bdw,bdw->bw", splits.forms[blocks.cells] @ y, y)[blocks.filled]
        for column in rows.classes.T:
            odds += splits.tables[cells, column]
        # A sample of a large cell can miss what all its rows would show.
        is_idle = splits.gains < _CHANCE_GAIN * n_parameters(len(floor), sample.owners)
        is_idle &= self.sizes[is_split] < self._limit
        # Each row has its own random number, so that one row changing sides upsets no others.
        chances = rng.random(self._n_copies, np.float32)[self.copies[kept]]
        return second_share(odds) > chances, is_idle


def _orders(rows: Rows, missing: Array | None, n_trees: int, rng: np.random.Generator) -> Array:
    """Return a random order of the rows for each tree.

    The first rows of a cell choose its split, so those that hold a scarce column tend to be early.
    """
    gaps = rows.classes < 0 if missing is None else np.hstack([rows.classes < 0, missing])
    if not gaps.any():
        return np.array([rng.permutation(len(gaps)) for _ in range(n_trees)])
    return (rng.standard_exponential((n_trees, len(gaps))) / scarcity(gaps)).argsort(axis=1)


def grow(
    rows: Rows,
    missing: Array | None,
    bags: Array,
    floor: Array,
    depth: int,
    fewest: float,
    patience: float,
    rng: np.random.Generator,
) -> Partition:
    """Split the cells that hold ``fewest`` rows or more, down to ``depth``.

    A branch ends after ``patience`` splits in a row that gain no more than chance would.

    ``bags`` (n_trees, n) are the counts that each tree sees. Rows that it does not see choose
    nothing, but are allocated too. ``rows.z`` holds a first draw wherever it is ``missing``, and
    ``floor`` (d,) is the least variance of each column.
    """
    # Each tree has its own copy of the rows, in its own random order.
    orders, n_trees = _orders(rows, missing, len(bags), rng), len(bags)
    counts, copies = np.take_along_axis(bags, orders, axis=1), np.arange(orders.size)
    every = rows.take(orders.ravel())._replace(counts=counts.ravel())
    cells, leaves = copies // len(rows.z), np.empty(orders.size, np.intp)
    parents, ancestors, n_idle = None, [np.arange(n_trees)], np.zeros(n_trees, int)
    divided: list[Array] = []
    values = []
    while True:
        level = _Level(every, copies, cells, parents, floor)
        if parents is not None:
            gaps = None if missing is None else missing[orders.ravel()[level.copies]]
            families = np.unique(ancestors[0], return_inverse=True)[1]
            cells = reallocate(level.rows, gaps, level.cells, level.bumps(), families, rng)
            for _ in range(1 if missing is None else _GAP_DRAWS):
                if missing is not None:
                    gaps = missing[orders.ravel()[level.copies]]
                    draw_gaps(level.rows.z, gaps, cells, level.means, level.whiteners, rng)
                    every.z[level.copies] = level.rows.z
                level = _Level(every, level.copies, cells, parents, floor)
                cells = level.cells
        leaves[level.copies] = level.cells + sum(map(len, divided))
        is_split = (np.minimum(level.counts, level.sizes) >= fewest) & (len(divided) < depth)
        is_split &= n_idle < patience
        divided.append(is_split)
        values.append(level.values())
        if not is_split.any():
            break
        sides = np.zeros(len(copies), np.intp)
        sides[is_split[level.cells]], is_idle = level.split(is_split, floor, rng)
        n_idle[is_split] = (n_idle[is_split] + 1) * is_idle
        # A split that leaves one side with no count is undone.
        counts = np.bincount(2 * level.cells + sides, level.rows.counts, 2 * len(is_split))
        is_split &= (counts[::2] > 0) & (counts[1::2] > 0)
        if not is_split.any():
            break
        kept = is_split[level.cells]
        copies, cells = level.copies[kept], (2 * is_split.cumsum()[level.cells] - 2 + sides)[kept]
        parents, n_idle = level.shapes.take(is_split), n_idle[is_split].repeat(2)
        ancestors.append(np.arange(len(is_split)))
        ancestors = [each[is_split].repeat(2) for each in ancestors[-_GENERATIONS:]]
    back = orders.argsort(axis=1) + len(rows.z) * np.arange(n_trees)[:, None]
    return Partition(divided, values, leaves[back], None if missing is None else every.z[back])
