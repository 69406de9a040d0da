"""From raw rows of several columns to points without ties, and a `Column` for each margin."""

from typing import NamedTuple

import numpy as np

from skpolya._data import sphere
from skpolya._data.bandwidth import Kernel, resample
from skpolya._data.column import Column
from skpolya._data.domain import Domain
from skpolya._data.reading import Reader
from skpolya._data.resampling import thin
from skpolya._data.tally import Weights, kish_size
from skpolya._data.units import fold
from skpolya._multivariate.distinct import find_distinct
from skpolya._multivariate.maps import MAX_CLASSES
from skpolya._parallel import Workers, blocks_of
from skpolya._tree.settings import Settings
from skpolya._types import Array

_MAX_SORTED = 2**20  # Up to this many rows are put in order, so that their own order is no matter.
_ENOUGH = 2**14  # Rows that show which column has the most values.
_FEW_ROWS = 25  # So few distinct rows may all be common by chance.
_RAREST_SHARE = 0.02  # Of the distinct rows. A few strays may be rarer than repetition would allow.
_ROWS_A_LEVEL = 200  # Enough to place a level that has one value. More would only cost time.
# A row that counts for less stays one point, and so in one fold: where no row is single, and where
# all the others are.
_FEWEST_COPIES = (2, 12)


class Points(NamedTuple):
    """Rows that are ready to fit. Missing cells and the codes of categories are as they came.

    Attributes
    ----------
    rows, counts : (n, d) and (n,). From three columns, a sample of 2²⁰ stands for any more.
    places : (n,) the position in X of the row that each came from, or of one equal to it.
    total : the effective number of all the rows.
    columns : the margins, of all the rows; None for a categorical one.
    """

    rows: Array
    counts: Array
    places: Array
    total: float
    columns: list[Column | None]


def _read_margins(
    X: Array, weights: Weights, readers: list[Reader | None], workers: Workers
) -> list[Column | None]:
    def read(reader: Reader | None, x: Array) -> Column | None:
        return reader and reader.read(x, weights, Workers())

    workers = Workers() if workers.is_small else workers
    return list(workers.scan(read, list(zip(readers, X.T, strict=True))))


def _chosen_rows(X: Array, weights: Weights, settings: Settings) -> tuple[Array, Array]:
    """Return the positions and counts of the distinct rows, or of a sample of very many."""
    given = weights.of(slice(None))
    n_rows = len(X) if given is None else np.count_nonzero(given)
    if n_rows <= _MAX_SORTED:
        return find_distinct(X, given)
    counts = np.ones(len(X)) if given is None else given
    size = len(X) if X.shape[1] == 2 else _MAX_SORTED
    return thin(counts, size, np.random.default_rng(settings.seed(104)))


def _rows_behind_labels(labels: Array, x: Array) -> float:
    """Return how many rows a categorical column vouches for, whatever ties ``x`` has.

    Where a level has only a value or two, as an item has its price, rows agree in ``x`` because
    they agree in the label. Those ties are no sign of repetition.
    """
    pairs = np.column_stack([labels, x])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if not len(pairs):
        return 0.0
    n_levels = min(len(np.unique(pairs[:, 0])), MAX_CLASSES)
    values_a_level = len(find_distinct(pairs, None)[0]) / n_levels
    return n_levels * _ROWS_A_LEVEL * np.exp(1 - values_a_level)


def _independent_rows(
    rows: Array, counts: Array, columns: list[Column | None], n_rows: float
) -> float:
    """Return how many of ``n_rows`` are independent, from distinct ``rows`` and their counts.

    The numeric column with the most values is best placed to tell repeated rows from rows that
    agree by chance. A label may account for its ties, but not if the next such column bears them
    out. And chance would leave some rows single, unless they were few or filled their grid; so the
    count of the rarest rows is taken for repetition.
    """
    if not any(columns):  # Labels agree by nature, so equal rows say nothing of repetition.
        return n_rows
    n_values = np.array([len(np.unique(x[~np.isnan(x)])) for x in rows.T]).clip(1)
    order = np.argsort(-n_values, kind="stable")
    witnesses = [(k, own.size) for k in order if (own := columns[k]) and n_values[k] > 1]
    size = n_rows
    if witnesses:
        (finest, size), *others = witnesses
        labels = (x for x, column in zip(rows.T, columns, strict=True) if column is None)
        vouched = max((_rows_behind_labels(x, rows[:, finest]) for x in labels), default=0.0)
        size = max(size, min(vouched, others[0][1]) if others else vouched)
    empty = max(1 - np.exp(np.log(len(rows)) - np.log(n_values).sum()), 0)
    many = -np.expm1(-((len(rows) / _FEW_ROWS) ** 2))
    rarest = np.quantile(counts, _RAREST_SHARE, method="lower")
    # Repetition gives most rows one and the same count; chance scatters the counts.
    repetition = rarest ** (empty * many * np.mean(counts <= rarest))
    return min(size, n_rows / repetition)


def untie(
    X: Array, weights: Weights, readers: list[Reader | None], correlation: float, settings: Settings
) -> Points:
    """Read each column, and move each tied value to a random point of its interval.

    The rows are worth as many as are independent. Equal rows that are so, as on a grid, become
    separate copies.
    """
    columns = _read_margins(X, weights, readers, settings.workers)
    places, counts = _chosen_rows(X, weights, settings)
    total = max(kish_size(counts), 1.0) / correlation
    if weights.whole:
        some = slice(None, None, 1 + len(places) // _ENOUGH)
        size = _independent_rows(X.take(places[some], axis=0), counts[some], columns, weights.total)
        total = max(total, min(size, weights.total / correlation))
    counts = counts * (total / counts.sum())
    if weights.whole and len(counts) < _MAX_SORTED:
        copies = np.round(counts * min(1, _MAX_SORTED / total)).astype(np.intp)
        single_share = np.sum(copies <= 1) / max(copies.sum(), 1)
        copies[copies < np.interp(single_share, [0, 1], _FEWEST_COPIES)] = 1
        places, counts = places.repeat(copies), (counts / copies).repeat(copies)
    rows = np.empty((X.shape[1], len(places)))

    def fill(block: slice) -> None:
        rng = np.random.default_rng(settings.seed(103, block.start))
        rows[:, block] = X.take(places[block], axis=0).T
        for x, column in zip(rows[:, block], columns, strict=True):
            x[:] = x if column is None else column.untie(x, rng)

    list(settings.workers.scan(fill, blocks_of(len(places))))
    return Points(rows.T, counts, places, total, columns)


def spread(
    X: Array,
    weights: Weights,
    domain: Domain,
    kernel: Kernel,
    correlation: float,
    settings: Settings,
) -> tuple[Points, bool]:
    """Spread the numeric columns by ``kernel``, within their bounds. Also say if it is wide."""
    places, counts = _chosen_rows(X, weights, settings)
    rows, numeric = np.asarray(X.take(places, axis=0), dtype=float), domain.n_levels == 0
    evidence, is_wide = kernel.assess(rows[:, numeric], counts, correlation)
    n_points = min(evidence, max(_MAX_SORTED, len(rows)))
    chosen = resample(np.arange(len(rows)), counts, n_points)
    rows = rows.take(chosen, axis=0)
    steps = kernel.steps(n_points, int(numeric.sum()), np.random.default_rng(settings.seed(103)))
    if domain.centre is None:
        rows[:, numeric] += steps
    else:
        rows = domain.enter(sphere.travel(domain.leave(rows), steps))
    readers: list[Reader | None] = []
    for x, bounds, periodic, n_levels in zip(
        rows.T, domain.bounds, domain.periodic, domain.n_levels, strict=True
    ):
        readers.append(None if n_levels else Reader(bounds, bool(periodic)))
        if np.isfinite(bounds).any():
            x[:] = fold(x, bounds, periodic)
    columns = _read_margins(rows, Weights(None, n_points), readers, settings.workers)
    counts = np.ones(n_points)
    return Points(rows, counts, places[chosen], n_points, columns), is_wide
