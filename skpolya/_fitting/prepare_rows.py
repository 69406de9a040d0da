"""From raw rows of several columns to points without ties, and a `Column` for each margin."""

from typing import NamedTuple

import numpy as np

from skpolya._densities.domain import Domain
from skpolya._densities.frame import fold, wrap
from skpolya._fitting.prepare_column import prepare_column
from skpolya._fitting.tally import Tally, tally
from skpolya._fitting.tasks import Workers
from skpolya._fitting.ties import Column
from skpolya._types import Array

MAX_COPIES = 2**20


class Points(NamedTuple):
    """``rows`` (n, d) with ``counts`` (n,) that sum to their evidence, and their margins."""

    rows: Array
    counts: Array
    columns: list[Column]


def _margin(
    x: Array, counts: Array | None, n_rows: float, bounds: Array, periodic: bool
) -> tuple[int, Column]:
    """Return a column's number of distinct values, and its summary."""
    part = tally(x, counts, True)._replace(n_rows=n_rows)
    return len(part.values), prepare_column([part], bounds, periodic)


def _margins(rows: Tally, domain: Domain, workers: Workers) -> list[tuple[int, Column]]:
    counts = None if (rows.counts == 1).all() else rows.counts  # Plain values sort far faster.
    axes = zip(rows.values.T, domain.bounds, domain.periodic, strict=True)
    tasks = [(x, counts, rows.n_rows, *axis) for x, *axis in axes]
    return workers.worth(2e-8 * rows.values.size, threads=True).map(_margin, tasks, "summary")


def untie(rows: Tally, domain: Domain, workers: Workers, rng: np.random.Generator) -> Points:
    """Give each tied value a random rank among its ties, and the margin's value at that rank."""
    sizes, columns = zip(*_margins(rows, domain, workers), strict=True)
    n_distinct, total = len(rows.values), rows.counts.sum()
    evidence = total**2 / (rows.counts @ rows.counts)
    finest = columns[int(np.argmax(sizes))]
    if 1 < finest.n_levels < np.inf:  # On a grid, equal rows may well be independent.
        evidence = max(evidence, finest.summary.total / (1 - finest.atoms[2].sum()))
    points, counts = rows.values, rows.counts * (evidence / total)
    if finest.n_levels < np.inf and evidence > 1.2 * n_distinct:
        copies = np.round(counts * min(1, MAX_COPIES / evidence)).clip(1).astype(np.intp)
        points, counts = points.repeat(copies, axis=0), (counts / copies).repeat(copies)
    for x, size, column in zip(points.T, sizes, columns, strict=True):
        if size == len(points) > 1:
            continue
        if column.periodic:
            x[:] = wrap(x, *column.turn)
        order = x.argsort()
        level = np.append(0, (np.diff(x[order]) > 0).cumsum())
        level_of = np.empty(len(x), np.intp)
        level_of[order] = level
        shares = np.bincount(level_of, counts) / counts.sum()
        tied = np.flatnonzero(np.bincount(level)[level_of] > 1)
        at = level_of[tied]
        x[tied] = column.quantile(shares.cumsum()[at] - shares[at] * rng.random(len(tied)))
        if column.periodic:
            x[:] = wrap(x, *column.bounds)
    return Points(points, counts, list(columns))


def as_points(rows: Array, domain: Domain, workers: Workers) -> Points:
    """Fold spread ``rows`` into their bounds, and count each once."""
    for x, *axis in zip(rows.T, domain.bounds, domain.periodic, strict=True):
        x[:] = fold(x, *axis)
    counts = np.ones(len(rows))
    margins = _margins(Tally(rows, counts, len(rows)), domain, workers)
    return Points(rows, counts, [column for _, column in margins])
