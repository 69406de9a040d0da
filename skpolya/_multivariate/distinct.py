"""The distinct rows of several columns, in an order that does not depend on how they came."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skpolya._parallel import Workers
from skpolya._types import Array


class Distinct(NamedTuple):
    """The ``places`` of the distinct rows, in lexicographic order, and their ``counts``."""

    places: Array
    counts: Array


def _band(X: Array, first: Array, counts: Array | None, low: float, high: float) -> Distinct:
    """Sort the rows with weight whose ``first`` value lies in [low, high)."""
    chosen = (first >= low) & (first < high)
    if counts is not None:
        chosen &= counts > 0
    places = np.flatnonzero(chosen)
    x = first.take(places)
    order = x.argsort()
    places, x = places.take(order), x.take(order)
    repeats = x[1:] == x[:-1]
    for column in X.T[1:]:
        if not repeats.any():
            break
        # Order by this column within the runs of rows that are equal so far.
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        levels, ranks = np.unique(column[places[tied]].astype(float), return_inverse=True)
        key = np.append(0, (~repeats[tied[:-1]]).cumsum()) * len(levels) + ranks
        order = key.argsort()
        places[tied], repeats[tied[:-1]] = places[tied[order]], np.diff(key[order]) == 0
    totals = np.broadcast_to(1.0, len(places)) if counts is None else counts.take(places)
    if not repeats.any():
        return Distinct(places, totals)
    starts = np.flatnonzero(np.append(True, ~repeats))
    return Distinct(places.take(starts), np.add.reduceat(totals, starts))


def find_distinct(X: Array, counts: Array | None, workers: Workers) -> Distinct:
    """Sort and count the rows of ``X`` that have weight. Many are sorted in bands, a task each."""
    first, n_bands = np.ascontiguousarray(X[:, 0], dtype=float), min(len(X) // 2**18 * 2, 8)
    pivots = np.quantile(first[:: len(X) // 4000 + 1], np.arange(1, n_bands) / n_bands)
    edges = np.concatenate([[-np.inf], np.unique(pivots), [np.inf]])
    tasks = [(X, first, counts, low, high) for low, high in pairwise(edges)]
    bands = list(workers.scan(_band, tasks))
    places = np.concatenate([band.places for band in bands])
    if counts is None and len(places) == len(X):
        return Distinct(places, np.broadcast_to(1.0, len(X)))
    return Distinct(places, np.concatenate([band.counts for band in bands]))
