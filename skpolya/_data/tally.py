"""From rows and weights to distinct values and counts, whatever the order of the rows."""

from typing import NamedTuple

import numpy as np

from skpolya._arrays import map_chunks
from skpolya._data.units import wrap
from skpolya._parallel import Workers, blocks_of
from skpolya._types import Array

CHUNK = 2**21  # A longer column is sorted a piece at a time.
NO_WEIGHT = 2.0**-300  # Of the largest. Less is none, so that no square underflows.
_BLOCK = 2**17  # Weights per pass, so that temporaries stay in cache.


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
        if self.whole:
            return np.asarray(self.raw[rows], dtype=float)
        return map_chunks(
            lambda raw: self.factor * _relative(raw, self.largest), self.raw[rows], _BLOCK
        )

    def every(self, step: int, n_rows: int, rng: np.random.Generator) -> Weights:
        """Keep one in ``step`` of the rows that have weight, and give the others none."""
        raw = np.ones(n_rows) if self.raw is None else self.raw
        places, sparse = np.flatnonzero(raw), np.zeros(n_rows)
        # At random within each block, or interleaved groups of rows would be lost.
        starts = np.arange(0, len(places), step)
        kept = places[starts + rng.integers(np.minimum(step, len(places) - starts))]
        sparse[kept] = raw[kept]
        return as_counts(sparse, sparse.max(), Workers())


def _relative(weights: Array, largest: float) -> Array:
    """Divide, and round to 32 bits, so that every multiple of the weights gives the same digits."""
    ratios = np.divide(weights, largest, dtype=float)
    spread = ratios * (2**21 + 1)  # Veltkamp's splitting drops the last 21 of 53 bits.
    return (spread - (spread - ratios)) * (ratios > NO_WEIGHT)


def _sums(weights: Array, largest: float) -> tuple[float, float]:
    """Return the sum of the `_relative` weights, and of their squares."""
    relative = _relative(weights, largest)
    return relative.sum(), np.einsum("i,i", relative, relative)


def as_counts(weights: Array, largest: float, workers: Workers) -> Weights:
    """Decide how checked ``weights`` count."""
    blocks = [(weights[rows], largest) for (rows,) in blocks_of(len(weights))]
    if largest < 2**53 and all((block == np.floor(block)).all() for block, _ in blocks):
        total = float(weights.sum(dtype=float))
        if total < 2**53:
            return Weights(weights, total)
    total, squares = np.sum([*workers.scan(_sums, blocks)], axis=0)
    # The factor is rounded too, since the sums depend a little on the order of the rows.
    factor = float(_relative(np.array(total), squares))
    return Weights(weights, factor * total, False, largest, factor)


def kish_size(counts: Array) -> float:
    """Return how many rows ``counts`` are worth if each is one row, repeated or weighted."""
    return float(counts.sum() ** 2 / np.einsum("i,i", counts, counts))


class Tally(NamedTuple):
    """Sorted distinct ``values``, their ``counts``, and how many rows gave them."""

    values: Array
    counts: Array
    n_rows: float


def tally(x: Array, counts: Array | None, whole: bool, in_runs: bool = False) -> Tally:
    """Tally one column, leaving out NaN. Say if it comes ``in_runs`` that are sorted already."""
    x = x if x.dtype == np.float32 else np.asarray(x, dtype=float)  # float32 sorts twice as fast.
    if counts is None:
        x = np.sort(x)
    else:
        if not counts.all():
            x, counts = x[counts > 0], counts[counts > 0]
        order = x.argsort(kind="stable" if in_runs else None)
        x, counts = x.take(order), counts.take(order)
    if len(x) and np.isnan(x[-1]):
        known = slice(x.searchsorted(np.nan))
        x, counts = x[known], None if counts is None else counts[known]
    n_rows = counts.sum() if counts is not None and whole else len(x)
    repeats = x[1:] == x[:-1]
    if repeats.any():
        cuts = np.flatnonzero(np.concatenate([[True], ~repeats, [True]]))
        x = x.take(cuts[:-1])
        if counts is None:
            counts = np.subtract(cuts[1:], cuts[:-1], dtype=float)
        else:
            counts = np.add.reduceat(counts, cuts[:-1])
    counts = np.broadcast_to(1.0, len(x)) if counts is None else counts
    return Tally(np.asarray(x, dtype=float), counts, n_rows)


def pool(parts: list[Tally]) -> Tally:
    """Merge tallies of one column."""
    if len(parts) == 1:
        return parts[0]
    values, counts, sizes = zip(*parts, strict=True)
    merged = tally(np.concatenate(values), np.concatenate(counts), True, in_runs=True)
    return merged._replace(n_rows=sum(sizes))


def choose_window(column: Tally, bounds: Array) -> Array:
    """Return the period that starts half-way across the gap opposite the rows' circular mean."""
    low, period = bounds[0], bounds[1] - bounds[0]
    angle = np.angle(column.counts @ np.exp(2j * np.pi * (column.values - low) / period))
    opposite = low + (angle / (2 * np.pi) + 0.5 + 1e-6) % 1 * period
    ring = np.concatenate([column.values[-1:] - period, column.values, column.values[:1] + period])
    after = np.clip(ring.searchsorted(opposite), 1, len(ring) - 1)
    start = (ring[after - 1] + ring[after]) / 2
    start = (start + 4 * period) - 4 * period  # Drop the digits that adding the period would lose.
    return np.array([start, start + period])


def into_window(column: Tally, window: Array) -> Tally:
    """Move a periodic column's tally into ``window``."""
    values, counts, _ = tally(wrap(column.values, *window), column.counts, True, in_runs=True)
    return Tally(values, counts, column.n_rows)
