"""From rows and weights to distinct values and counts, whatever the order of the rows."""

from typing import NamedTuple

import numpy as np

from skpolya._densities.frame import wrap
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
