"""From raw rows of several columns to points without ties, and a `Column` for each margin."""

from typing import NamedTuple

import numpy as np

from skpolya._arrays import make_locator
from skpolya._data import sphere
from skpolya._data.bandwidth import Kernel, resample
from skpolya._data.domain import Domain
from skpolya._data.reading import summarise_tally
from skpolya._data.resampling import thin
from skpolya._data.sketch import lottery, sketch
from skpolya._data.tally import Weights, tally, turned
from skpolya._data.ties import Column
from skpolya._data.units import fold, wrap
from skpolya._multivariate.distinct import Distinct, find_distinct
from skpolya._parallel import Workers, blocks_of
from skpolya._tree.settings import Settings
from skpolya._types import Array

_MAX_COPIES = 2**20
_MAX_LEVELS = 2**18  # Among more values, ties that hold under 2⁻¹⁸ of the rows are left alone.


class Points(NamedTuple):
    """Rows that are ready to fit.

    Attributes
    ----------
    rows, counts : (n, d) and (n,). From three columns, those not ``watched`` may be left out.
    total : the evidence of all the rows.
    watched, watched_counts : the positions and counts of the rows that mixtures are fitted to
        and members are weighed on.
    columns : the margins, of all the rows.
    """

    rows: Array
    counts: Array
    total: float
    watched: Array
    watched_counts: Array
    columns: list[Column]

    @property
    def watched_share(self) -> float:
        """The share of the evidence that the watched rows hold."""
        return float(self.watched_counts.sum() / self.total)


class _Margin(NamedTuple):
    """A column, its number of distinct values, and the values that may be tied.

    Each of those ``levels`` holds the ``shares`` of the rows that end at the quantiles ``ends``.
    A sketched column has no such values, and an infinite size.
    """

    column: Column
    size: float
    levels: Array
    shares: Array
    ends: Array

    def untied(self, x: Array, own: Array, rng: np.random.Generator) -> Array:
        """Move each value that others share to a random rank among them. ``own`` is its share."""
        if not len(self.levels):
            return x
        periodic = self.column.periodic
        y = wrap(x, *self.column.turn) if periodic else x
        at = make_locator(self.levels, len(x))(y) - 1
        tied = np.flatnonzero((self.levels[at] == y) & (self.shares[at] > own * (1 + 1e-9)))
        at = at[tied]
        moved = self.column.quantile(self.ends[at] - self.shares[at] * rng.random(len(tied)))
        x[tied] = wrap(moved, *self.column.bounds) if periodic else moved
        return x


def _margin(x: Array, counts: Array | None, whole: bool, bounds: Array, periodic: bool) -> _Margin:
    if sketched := sketch(x, counts, whole):
        return _Margin(summarise_tally(sketched, bounds, periodic), np.inf, *np.zeros((3, 0)))
    part = tally(x, counts, whole)
    column = summarise_tally(part, bounds, periodic)
    values, sizes, _ = turned(part, column.turn) if periodic else part
    total = part.n_rows if whole else sizes.sum()
    least = total / _MAX_LEVELS if len(values) > _MAX_LEVELS else 0
    kept = np.flatnonzero(sizes > least)
    ends = sizes.cumsum()[kept] if len(kept) else np.zeros(0)
    return _Margin(column, len(values), values[kept], sizes[kept] / total, ends / total)


def _margins(
    X: Array, counts: Array | None, whole: bool, domain: Domain, workers: Workers
) -> list[_Margin]:
    axes = zip(X.T, domain.bounds, domain.periodic, strict=True)
    tasks = [(x, counts, whole, *axis) for x, *axis in axes]
    return list(workers.scan(_margin, tasks))


def _n_watched(n_columns: int) -> int:
    """Return how many rows mixtures can afford."""
    return 15_000 if n_columns == 2 else int(np.clip(6e5 / n_columns, 20_000, 100_000))


def _subsample(counts: Array, n_columns: int, settings: Settings) -> tuple[Array, Array]:
    """Pick the rows to watch. Returns their positions and their counts."""
    return thin(counts, _n_watched(n_columns), np.random.default_rng(settings.seed(102)))


def _kish_size(counts: Array) -> float:
    return counts.sum() ** 2 / np.einsum("i,i", counts, counts)


def _as_evidence(rows: Distinct, finest: Column) -> tuple[Distinct, float]:
    """Scale the counts to the evidence that they hold, and return its total.

    Equal rows that may well be independent, as on a grid, become separate copies.
    """
    places, counts = rows
    total, evidence = counts.sum(), _kish_size(counts)
    if 1 < finest.n_levels < np.inf:
        evidence = max(evidence, finest.summary.total / (1 - finest.atoms[2].sum()))
    if evidence != total:
        counts = counts * (evidence / total)
    if finest.n_levels < np.inf and evidence > 1.2 * len(counts):
        copies = np.round(counts * min(1, _MAX_COPIES / evidence)).clip(1).astype(np.intp)
        places, counts = places.repeat(copies), (counts / copies).repeat(copies)
    return Distinct(places, counts), evidence


def _some_distinct(X: Array, key: int, given: Array | None, total: float) -> Distinct:
    """Draw enough rows to watch, by a ``key`` column without ties, and sort only those."""
    drawn = lottery(X[:, key], 2 * _n_watched(X.shape[1]) / total)
    places, counts = find_distinct(X[drawn], None if given is None else given[drawn], Workers(1))
    return Distinct(drawn[places], counts)


def untie(X: Array, weights: Weights, domain: Domain, settings: Settings) -> Points:
    """Give each tied value a random rank among its ties, and the margin's value at that rank."""
    workers, n_columns, given = settings.workers, X.shape[1], weights.of(slice(None))
    margins = _margins(X, given, weights.whole, domain, workers)
    columns = [margin.column for margin in margins]
    finest = int(np.argmax([margin.size for margin in margins]))
    # A pair is fitted on all its rows, whose random ranks need them in one order.
    needs_order = n_columns == 2 and any(len(margin.levels) for margin in margins)
    is_drawn = margins[finest].size == np.inf and not needs_order
    if is_drawn:
        (places, counts), total = _some_distinct(X, finest, given, weights.total), weights.total
    else:
        (places, counts), total = _as_evidence(find_distinct(X, given, workers), columns[finest])
    has_ties = [margin.size != len(places) for margin in margins]
    watched, watched_counts = _subsample(counts, n_columns, settings)
    if n_columns == 2 and is_drawn:
        counts = np.broadcast_to(1.0, len(X)) if given is None else given
        X = np.asarray(X, dtype=float)
        return Points(X, counts, total, places[watched], watched_counts, columns)
    if n_columns > 2:
        places, counts, watched = places[watched], counts[watched], np.arange(len(watched))
    rows = np.empty((n_columns, len(places)))

    def fill(block: slice) -> None:
        rng = np.random.default_rng(settings.seed(103, block.start))
        for k, margin in enumerate(margins):
            x = np.asarray(X[:, k][places[block]], dtype=float)
            rows[k, block] = margin.untied(x, counts[block] / total, rng) if has_ties[k] else x

    list(workers.scan(fill, blocks_of(len(places))))
    return Points(rows.T, counts, total, watched, watched_counts, columns)


def spread(
    X: Array, weights: Weights, domain: Domain, kernel: Kernel, settings: Settings
) -> tuple[Points, bool]:
    """Spread the rows by ``kernel``, within their bounds. Also say whether the kernel is wide."""
    places, counts = find_distinct(X, weights.of(slice(None)), settings.workers)
    rows = np.asarray(X.take(places, axis=0), dtype=float)
    evidence, is_wide = kernel.assess(rows, counts)
    n_points = min(evidence, max(_MAX_COPIES, len(rows)))
    rows = resample(rows, counts, n_points)
    steps = kernel.steps(n_points, X.shape[1], np.random.default_rng(settings.seed(103)))
    if domain.centre is None:
        rows += steps
    else:
        rows = domain.enter(sphere.travel(domain.leave(rows), steps))
    for x, *axis in zip(rows.T, domain.bounds, domain.periodic, strict=True):
        if np.isfinite(axis[0]).any():
            x[:] = fold(x, *axis)
    columns = [margin.column for margin in _margins(rows, None, True, domain, settings.workers)]
    counts = np.ones(n_points)
    return Points(
        rows, counts, n_points, *_subsample(counts, X.shape[1], settings), columns
    ), is_wide
