"""From raw rows of several columns to points without ties, and a `Column` for each margin."""

from typing import NamedTuple

import numpy as np

from skpolya._densities.frame import fold, wrap
from skpolya._fitting.prepare_column import prepare_column
from skpolya._fitting.tally import Tally, tally
from skpolya._fitting.ties import Column
from skpolya._types import Array

MAX_COPIES = 2**20


class Points(NamedTuple):
    """``rows`` (n, d) with ``counts`` (n,) that sum to their evidence, and their margins."""

    rows: Array
    counts: Array
    columns: list[Column]


def _columns(rows: Tally, bounds: Array, periodic: Array) -> tuple[list[Tally], list[Column]]:
    parts = [tally(x, rows.counts, True)._replace(n_rows=rows.n_rows) for x in rows.values.T]
    return parts, [
        prepare_column([part], *axis) for part, *axis in zip(parts, bounds, periodic, strict=True)
    ]


def untie(rows: Tally, bounds: Array, periodic: Array, rng: np.random.Generator) -> Points:
    """Give each tied value a random rank among its ties, and the margin's value at that rank."""
    parts, columns = _columns(rows, bounds, periodic)
    n_distinct, total = len(rows.values), rows.counts.sum()
    evidence = total**2 / (rows.counts @ rows.counts)
    finest = columns[int(np.argmax([len(part.values) for part in parts]))]
    if 1 < finest.n_levels < np.inf:  # On a grid, equal rows may well be independent.
        evidence = max(evidence, finest.summary.total / (1 - finest.atoms[2].sum()))
    points, counts = rows.values, rows.counts * (evidence / total)
    if finest.n_levels < np.inf and evidence > 1.2 * n_distinct:
        copies = np.round(counts * min(1, MAX_COPIES / evidence)).clip(1).astype(np.intp)
        points, counts = points.repeat(copies, axis=0), (counts / copies).repeat(copies)
    for x, part, column in zip(points.T, parts, columns, strict=True):
        if len(part.values) == len(points) > 1:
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
    return Points(points, counts, columns)


def as_points(rows: Array, bounds: Array, periodic: Array) -> Points:
    """Fold spread ``rows`` into their bounds, and count each once."""
    for x, *axis in zip(rows.T, bounds, periodic, strict=True):
        x[:] = fold(x, *axis)
    columns = [
        prepare_column([tally(x, None, True)], *axis)
        for x, *axis in zip(rows.T, bounds, periodic, strict=True)
    ]
    return Points(rows, np.ones(len(rows)), columns)
