"""The Gibbs steps that move rows between related cells, and redraw their missing values."""

import numpy as np

from skpolya._multivariate.cell_shapes import Blocks, Rows, whiten
from skpolya._multivariate.student import StudentMixture, log_student
from skpolya._parallel import blocks_of
from skpolya._types import Array

_BLOCK = 2**17  # Numbers in a temporary that should stay in cache.


def _log_densities(
    white: Array, whiteners: Array, rivals: Array, gaps: Array, freedom: float
) -> Array:
    """Score rows against their ``rivals`` (n, k), over all but the columns ``gaps`` (n, m).

    ``white`` (n, k, d) holds the whitened residuals. A missing value can move these along one
    column of the whitener, so those directions are projected out.
    """
    log_lengths = 0.0
    found: list[Array] = []
    for gap in gaps.T:
        direction = whiteners[rivals, :, gap[:, None]]
        for earlier in found:
            direction -= earlier * np.einsum("nkd,nkd->nk", earlier, direction)[..., None]
        lengths = np.sqrt(np.einsum("nkd,nkd->nk", direction, direction))
        direction /= lengths[..., None]
        white -= direction * np.einsum("nkd,nkd->nk", direction, white)[..., None]
        log_lengths += np.log(lengths)
        found.append(direction)
    squares = np.einsum("nkd,nkd->nk", white, white)
    return log_student(squares, freedom, white.shape[2] - len(found)) - log_lengths


def reallocate(
    rows: Rows,
    missing: Array | None,
    cells: Array,
    bumps: StudentMixture,
    families: Array,
    rng: np.random.Generator,
) -> Array:
    """Let each row move to any cell of its family, across the borders of earlier splits.

    ``families`` (k,) numbers the cells' ancestors, in order. A complete row takes the likeliest
    cell. One with values ``missing`` draws a cell, by the values that it has.
    """
    (n_cells, d), n_members = bumps.means.shape, np.bincount(families)
    places = np.arange(n_members.max())
    members = (n_members.cumsum() - n_members)[:, None] + np.minimum(places, n_members[:, None] - 1)
    heights = np.where(places < n_members[:, None], bumps.log_heights()[members], -np.inf)
    affine = np.concatenate([bumps.whiteners, -bumps.whiteners @ bumps.means[..., None]], axis=2)
    points = np.column_stack([rows.z, np.ones(len(cells))])
    blocks = Blocks(np.bincount(families[cells]), d)
    best = np.empty(blocks.slots.shape, np.intp)
    for (some,) in blocks_of(len(best), 1 + _BLOCK // (len(places) * best.shape[1] * (d + 1))):
        slots, rivals = blocks.slots[some], members[blocks.cells[some]]
        white = affine[rivals].reshape(len(slots), -1, d + 1) @ points.take(slots, axis=0).mT
        white = white.reshape(*rivals.shape, d, slots.shape[1])
        logs = log_student(np.einsum("bkdw,bkdw->bkw", white, white), bumps.freedom, d)
        if missing is not None:
            n_gaps = missing[slots].sum(axis=2)
            for size in np.setdiff1d(n_gaps, [0]):
                block, slot = np.nonzero(n_gaps == size)
                gaps = np.nonzero(missing[slots[block, slot]])[1].reshape(-1, size)
                own = _log_densities(
                    white[block, :, :, slot], bumps.whiteners, rivals[block], gaps, bumps.freedom
                )
                logs[block, :, slot] = own + rng.gumbel(size=own.shape)
        logs += heights[blocks.cells[some], :, None]
        if bumps.tables is not None:
            tables = np.pad(bumps.tables[rivals], [(0, 0), (0, 0), (0, 1)]).mT
            for column in rows.classes.T:
                logs += tables[np.arange(len(slots))[:, None], column[slots]].mT
        best[some] = np.take_along_axis(rivals, logs.argmax(axis=1), axis=1)
    moved = best[blocks.filled]
    # The rows of a cell that would be left with no count stay where they are.
    while (is_empty := np.bincount(moved, rows.counts, n_cells) == 0).any():
        moved = np.where(is_empty[cells], cells, moved)
    return moved


def draw_gaps(
    z: Array,
    missing: Array,
    cells: Array,
    means: Array,
    whiteners: Array,
    rng: np.random.Generator,
) -> None:
    """Redraw the ``missing`` values of ``z`` in place, from the normal law of each row's cell."""
    n_missing, precisions = missing.sum(axis=1), whiteners.mT @ whiteners
    for n_gaps in np.flatnonzero(np.bincount(n_missing)[1:]) + 1:
        alike = np.flatnonzero(n_missing == n_gaps)
        for rows in np.array_split(alike, 1 + len(alike) * n_gaps * z.shape[1] // 2**20):
            gaps, own = np.nonzero(missing[rows])[1].reshape(-1, n_gaps), cells[rows, None]
            lines = precisions[own, gaps]
            roots = whiten(np.take_along_axis(lines, gaps[:, None], axis=2), np.zeros(n_gaps))
            residuals = np.where(missing[rows], 0, z[rows] - means[own[:, 0]])
            noise = rng.standard_normal((len(rows), n_gaps, 1))
            steps = roots.mT @ (noise - roots @ (lines @ residuals[..., None]))
            z[rows[:, None], gaps] = means[own, gaps] + steps[..., 0]
