"""From rows and weights to distinct values and counts, whatever the order of the rows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skpolya._densities.frame import wrap
from skpolya._fitting.tasks import Workers
from skpolya._types import Array

CHUNK = 2**22  # A longer column is sorted a piece at a time.


class Weights(NamedTuple):
    """Sample weights as counts that sum to ``total``.

    ``whole`` weights count as they are. Others are divided by the ``largest``, and multiplied by
    the ``factor`` that makes their sum their Kish size.
    """

    raw: Array | None
    total: float
    whole: bool = True
    largest: float = 1.0
    factor: float = 1.0

    def of(self, rows: slice) -> Array | None:
        """Return the counts of ``rows``; None if each counts once."""
        if self.raw is None:
            return None
        weights = np.asarray(self.raw[rows], dtype=float)
        return weights if self.whole else self.factor * _relative(weights, self.largest)


def _relative(weights: Array, largest: float) -> Array:
    """Divide, and round to 32 bits, so that every multiple of the weights gives the same digits."""
    mantissas, exponents = np.frexp(weights / largest)
    return np.ldexp(np.rint(mantissas * 2**32), exponents - 32) * (exponents > -300)


def as_counts(weights: Array | None, n_rows: int) -> Weights:
    """Decide how checked ``weights`` count."""
    if weights is None:
        return Weights(None, n_rows)
    largest = float(weights.max())
    chunks = [weights[start : start + CHUNK] for start in range(0, n_rows, CHUNK)]
    if largest < 2**53 and all((chunk == np.floor(chunk)).all() for chunk in chunks):
        total = float(weights.sum(dtype=float))
        if total < 2**53:
            return Weights(weights, total)
    total = squares = 0.0
    for chunk in chunks:
        relative = _relative(np.asarray(chunk, dtype=float), largest)
        total, squares = total + relative.sum(), squares + (relative**2).sum()
    # The factor is rounded too, since the sums depend a little on the order of the rows.
    factor = float(_relative(np.array(total), squares))
    return Weights(weights, factor * total, False, largest, factor)


class Tally(NamedTuple):
    """Sorted distinct ``values`` (or rows), their ``counts``, and how many rows gave them."""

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


def _tally_band(X: Array, counts: Array | None, low: float, high: float) -> tuple[Array, Array]:
    """Tally the rows with weight whose first value lies in [low, high)."""
    chosen = (X[:, 0] >= low) & (X[:, 0] < high)
    if counts is not None:
        chosen &= counts > 0
        counts = counts[chosen]
    X = np.asarray(X.compress(chosen, axis=0), dtype=float)
    order = X[:, 0].argsort()
    repeats = np.diff(X[:, 0].take(order)) == 0
    for x in X.T[1:]:
        if not repeats.any():
            break
        # Order by this column within the runs of rows that are equal so far.
        levels, ranks = np.unique(x.take(order), return_inverse=True)
        key = np.append(0, (~repeats).cumsum()) * len(levels) + ranks
        within = key.argsort()
        order, repeats = order.take(within), np.diff(key.take(within)) == 0
    counts = np.ones(len(X)) if counts is None else counts.take(order)
    if repeats.any():
        starts = np.flatnonzero(np.append(True, ~repeats))
        order, counts = order.take(starts), np.add.reduceat(counts, starts)
    return X.take(order, axis=0), counts


def tally_rows(X: Array, counts: Array | None, whole: bool, workers: Workers) -> Tally:
    """Tally whole rows, in lexicographic order. Many rows are sorted in bands, a task each."""
    n_bands = min(len(X) // 2**18 * 2, 8)
    pivots = np.quantile(X[:: len(X) // 1000 + 1, 0].astype(float), np.arange(1, n_bands) / n_bands)
    edges = np.concatenate([[-np.inf], np.unique(pivots), [np.inf]])
    tasks = [(X, counts, low, high) for low, high in pairwise(edges)]
    bands = workers.worth(1e-7 * len(X), threads=True).map(_tally_band, tasks, "band")
    rows, totals = map(np.concatenate, zip(*bands, strict=True))
    n_rows = totals.sum() if counts is None or whole else np.count_nonzero(counts)
    return Tally(rows, totals, float(n_rows))
