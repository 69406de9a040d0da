"""From rows and weights to distinct values and counts, whatever the order of the rows."""

from typing import NamedTuple

import numpy as np

from skpolya._densities.frame import wrap
from skpolya._types import Array

CHUNK = 2**22  # A longer column is sorted a piece at a time.


class Weights(NamedTuple):
    """Sample weights as counts: row i counts ``raw[i]/unit``. ``whole`` weights are repeats."""

    raw: Array | None
    unit: float = 1.0
    whole: bool = True
    total: float = 0.0

    def of(self, rows: slice) -> Array | None:
        """Return the counts of ``rows``; None if each counts once."""
        return None if self.raw is None else np.asarray(self.raw[rows], dtype=float) / self.unit


def as_counts(weights: Array | None, n_rows: int) -> Weights:
    """Keep whole weights as they are, and rescale others so that they sum to their Kish size."""
    if weights is None:
        return Weights(None, total=n_rows)
    largest = float(weights.max())
    total, squares, whole = 0.0, 0.0, True
    for start in range(0, len(weights), CHUNK):
        chunk = np.asarray(weights[start : start + CHUNK], dtype=float)
        whole = whole and bool((chunk == np.floor(chunk)).all())
        chunk = chunk / largest
        total, squares = total + float(chunk.sum()), squares + float(chunk @ chunk)
    if whole and total * largest < 2**53:
        return Weights(weights, total=round(total * largest))
    return Weights(weights, largest * (squares / total), False, total**2 / squares)


class Tally(NamedTuple):
    """Sorted distinct ``values`` (or rows), their ``counts``, and the number of rows behind them."""

    values: Array
    counts: Array
    n_rows: float


def tally(x: Array, counts: Array | None, whole: bool) -> Tally:
    """Tally one column."""
    if counts is None:
        x = np.sort(x)
    else:
        order = np.flatnonzero(counts)
        order = order[x[order].argsort()]
        x, counts = x[order], counts[order]
    n_rows = counts.sum() if counts is not None and whole else len(x)
    repeats = x[1:] == x[:-1]
    if not repeats.any():
        return Tally(x, np.broadcast_to(1.0, len(x)) if counts is None else counts, n_rows)
    starts = np.flatnonzero(np.append(True, ~repeats))
    if counts is None:
        return Tally(x[starts], np.diff(starts, append=len(x)).astype(float), n_rows)
    return Tally(x[starts], np.add.reduceat(counts, starts), n_rows)


def pool(parts: list[Tally]) -> Tally:
    """Merge tallies of one column."""
    if len(parts) == 1:
        return parts[0]
    values, counts, sizes = zip(*parts, strict=True)
    return tally(np.concatenate(values), np.concatenate(counts), True)._replace(n_rows=sum(sizes))


def choose_turn(column: Tally, bounds: Array) -> Array:
    """Return the period that starts half-way across the gap opposite the rows' circular mean."""
    low, period = bounds[0], bounds[1] - bounds[0]
    angle = np.angle(column.counts @ np.exp(2j * np.pi * (column.values - low) / period))
    opposite = low + (angle / (2 * np.pi) + 0.5 + 1e-6) % 1 * period
    ring = np.concatenate([column.values[-1:] - period, column.values, column.values[:1] + period])
    after = np.clip(ring.searchsorted(opposite), 1, len(ring) - 1)
    start = (ring[after - 1] + ring[after]) / 2
    return np.array([start, start + period])


def turned(column: Tally, turn: Array) -> Tally:
    """Move a periodic column's tally into ``turn``."""
    values, counts, _ = tally(wrap(column.values, *turn), column.counts, True)
    return Tally(values, counts, column.n_rows)


def tally_rows(X: Array, counts: Array | None, whole: bool) -> Tally:
    """Tally whole rows, in lexicographic order."""
    if counts is not None:
        X, counts = X[counts > 0], counts[counts > 0]
    n_rows = counts.sum() if counts is not None and whole else len(X)
    key = np.zeros(len(X), np.int64)
    for k, x in enumerate(X.T):
        levels, ranks = np.unique(x, return_inverse=True)
        if k and len(levels) > 1:
            levels, ranks = np.unique(key * len(levels) + ranks, return_inverse=True)
        elif k:
            continue
        key = ranks
        if len(levels) == len(X):
            break
    examples = np.empty(key.max() + 1, np.intp)
    examples[key] = np.arange(len(X))
    rows = np.asarray(X.take(examples, axis=0), dtype=float)
    return Tally(rows, np.bincount(key, counts).astype(float), n_rows)
