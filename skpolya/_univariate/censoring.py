"""Fitting a column whose rows are known only to lie in intervals."""

from dataclasses import replace

import numpy as np
import scipy  # Its subpackages load on first use.

from skpolya._data.column import read_column, summarise_points
from skpolya._data.domain import Domain
from skpolya._data.reading import Reader
from skpolya._data.summary import Summary
from skpolya._data.tally import Tally, tally
from skpolya._data.units import Frame
from skpolya._tree.depths import Fit
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.ensemble import fit_column
from skpolya._univariate.observations import CensoredRows, Observations

_MAX_INTERVALS = 200  # Distinct ones that the sampler sees. Its time is in proportion.
_NARROW = 1 / 8  # When there are more, those with less of the mass are spread by the first guess.
_N_EDGES = 64  # Of the first guess, between the outermost finite ends. More would follow noise.
_N_SMOOTH_EDGES = 20
_OPEN_STEPS = np.array([0.1, 0.25, 0.5, 1.0])  # Edges beyond those, in ranges of the ends.
_REMOTE = 30.0  # An end this many ranges from the others is as good as open.
_N_GUESS_STEPS = 40
_LEAST_MASS = 1e-6
_MAX_EVIDENCE = 1e6  # Rows. More would ask for a closer fit than these shallow trees can give.
_GUESSED_ROWS = 2.0  # Rows' worth of that guess taken as exact, to settle what is left free.
_OPEN_TRUST = 0.05  # Of that, in an open interval, where the guess is arbitrary.
_N_POINTS = 2**12  # That stand for the first guess.


def _distinct(ends: Array, counts: Array) -> tuple[Array, Array]:
    """Merge equal intervals."""
    order = np.lexsort(ends)
    ends = ends[:, order]
    firsts = np.flatnonzero(np.append(True, (ends[:, 1:] != ends[:, :-1]).any(axis=0)))
    return ends[:, firsts], np.add.reduceat(counts[order], firsts)


def _some(values: Array, size: int) -> Array:
    """Return at most ``size`` distinct ``values``, even in rank, with the two extremes."""
    distinct = np.unique(values)
    if len(distinct) <= size:
        return distinct
    return np.unique(np.quantile(values, np.linspace(0, 1, size), method="nearest"))


def _guess_edges(ends: Array, counts: Array) -> Array:
    """Return finite edges that run through the ``ends``, and on where those are open or remote."""
    edges = _some(ends[np.isfinite(ends)], _N_EDGES)
    trimmed = (len(edges) + 6) // 10
    low, high = edges[[trimmed, -1 - trimmed]]
    reach = high - low or abs(low) or 1.0
    edges = edges[(edges >= low - _REMOTE * reach) & (edges <= high + _REMOTE * reach)]
    # If most rows lie beyond an end, they need that much more room at the density of the rest.
    beyond = np.array([ends[0] < edges[0], ends[1] > edges[-1]]) @ counts
    odds = beyond / np.maximum(counts.sum() - beyond, _LEAST_MASS * beyond + 1e-300)
    left, right = reach * np.where(beyond < counts.sum(), np.maximum(2 * odds, 1), 1)
    before, after = edges[0] - left * _OPEN_STEPS, edges[-1] + right * _OPEN_STEPS
    # An exact value is counted in the cell that ends at it, so the least needs one.
    first = np.nextafter(edges[:1], -np.inf)
    return np.unique(np.r_[first, before[before > ends.min()], edges, after[after < ends.max()]])


def _first_guess(ends: Array, counts: Array) -> tuple[Array, Array]:
    """Return points and a rough distribution function there, by Turnbull's self-consistency."""
    edges = _guess_edges(ends, counts)
    n_cells = len(edges) - 1
    stop = edges.searchsorted(ends[1]).clip(1, n_cells)
    first = (edges.searchsorted(ends[0], "right") - 1).clip(0, stop - 1)
    spans, totals = _distinct(np.array([first, stop]), counts)
    masses = np.where(edges[1:] > np.nextafter(edges[:-1], np.inf), 1, _LEAST_MASS) / n_cells
    for _ in range(_N_GUESS_STEPS):
        below = np.append(0, masses.cumsum())
        rates = totals / np.maximum(below[spans[1]] - below[spans[0]], _LEAST_MASS**2)
        opened, closed = (np.bincount(side, rates, n_cells + 1) for side in spans)
        masses = masses * (opened - closed).cumsum()[:-1].clip(0) / totals.sum()
    return edges, np.append(0, masses.cumsum())


def _smoothed(guess: tuple[Array, Array]) -> tuple[Array, Array]:
    """Pass a monotone curve through a few points of the ``guess``, which leaves out its noise."""
    edges, below = guess
    kept = np.unique(np.linspace(0, len(edges) - 1, _N_SMOOTH_EDGES).round().astype(np.intp))
    points = np.unique(
        np.interp(np.linspace(0, len(edges) - 1, _N_POINTS), range(len(edges)), edges)
    )
    return points, scipy.interpolate.PchipInterpolator(edges[kept], below[kept])(points)


def _chances(ends: Array, guess: tuple[Array, Array]) -> Array:
    """Return the mass that the ``guess`` gives each interval."""
    low, high = np.interp(ends, *guess)
    return np.maximum(high - low, _LEAST_MASS)


def _spread(ends: Array, counts: Array, guess: tuple[Array, Array]) -> tuple[Array, Array]:
    """Stand for intervals by about `_N_POINTS` points, spread within each as in the ``guess``."""
    sizes = np.ceil(counts / counts.sum() * _N_POINTS).astype(np.intp)
    owner = np.arange(len(counts)).repeat(sizes)
    # Irrational offsets keep the points of like intervals apart.
    offsets = (np.arange(1, len(counts) + 1) * np.sqrt(0.5) % 1 - sizes.cumsum() + sizes)[owner]
    low, high = np.interp(ends, *guess)[:, owner]
    levels = low + (high - low) * (np.arange(len(owner)) + offsets) / sizes[owner]
    return np.interp(levels, *guess[::-1]).clip(*ends[:, owner]), (counts / sizes)[owner]


def _points(summary: Summary, total: float) -> tuple[Array, Array]:
    """Return a summary's knots, with counts that sum to ``total``."""
    return summary.knots, summary.counts() * (total / summary.total)


def _pooled(*parts: tuple[Array, Array]) -> Tally:
    """Tally some points with counts, which are not to be read as ties."""
    points, weights = map(np.concatenate, zip(*parts, strict=True))
    values, counts, _ = tally(points, weights, False)
    return Tally(values, counts, len(values))


def _merged(ends: Array, counts: Array) -> tuple[Array, Array]:
    """Replace intervals whose ends are near each other by their mean, until few are left."""
    is_finite, size = np.isfinite(ends), _MAX_INTERVALS
    while True:
        places = np.where(is_finite, _some(ends[is_finite], size).searchsorted(ends) + 1, 0)
        keys, groups = np.unique(places[0] * (size + 2) + places[1], return_inverse=True)
        if len(keys) <= _MAX_INTERVALS:
            break
        size = size * 3 // 4
    totals = np.bincount(groups, counts)
    return np.array(
        [np.bincount(groups, side * (counts / totals[groups])) for side in ends]
    ), totals


def _share_with_cells(
    values: Array, kept: Array, ends: Array, counts: Array, chances: Array, total: float
) -> tuple[Array, Array]:
    """Give point masses their part of the intervals that hold them, by self-consistency.

    ``kept`` rows lie exactly at each of ``values``, and ``chances`` are the intervals' masses.
    Returns the counts of the point masses and what is left of the intervals'.
    """
    rates = ((ends[0, :, None] < values) & (values <= ends[1, :, None])) / (
        total * chances[:, None]
    )
    masses = kept / np.maximum(1 - counts @ rates, kept / total)
    taken = rates * masses
    taken /= np.maximum(taken.sum(axis=1, keepdims=True), 1)
    return kept + counts @ taken, counts * np.maximum(1 - taken.sum(axis=1), _LEAST_MASS)


def fit_intervals(
    lower: Array, upper: Array, counts: Array, domain: Domain, settings: Settings
) -> Fit:
    """Fit rows that lie above ``lower`` and at or below ``upper``, or exactly at equal ends."""
    bounds, periodic = domain.bounds[0], bool(domain.periodic[0])
    ends = np.clip([lower, upper], *bounds)
    is_exact = ends[0] == ends[1]
    exact = tally(ends[0, is_exact], counts[is_exact], bool((counts % 1 == 0).all()))
    if is_exact.all():
        return fit_column(Reader(bounds, periodic).read_tally(exact), settings)
    if np.isinf(ends).all():
        raise ValueError("Every interval is the whole line, which says nothing of the density.")
    guess, total = _first_guess(ends, counts), counts.sum()

    # Tied exact values are read as in any column, which may count several rows as one.
    has_ties = exact.n_rows > len(exact.values)
    points, cells, kept, evidence = exact[:2], np.zeros(0), np.zeros(0), total
    if has_ties:
        column, n_exact = read_column(exact, bounds, bounds, periodic), exact.counts.sum()
        cells, kept = column.cells.values, n_exact * column.cells.shares
        points = _points(column.summary, n_exact - kept.sum())
        evidence -= max(n_exact - column.size, 0)

    ends, counts = _distinct(ends[:, ~is_exact], counts[~is_exact])
    known = [points]
    if len(counts) > _MAX_INTERVALS:
        is_narrow = (_chances(ends, guess) < _NARROW) & np.isfinite(ends).all(axis=0)
        is_narrow[_chances(ends, guess).argmax()] = False
        known.append(_spread(ends[:, is_narrow], counts[is_narrow], _smoothed(guess)))
        ends, counts = _merged(ends[:, ~is_narrow], counts[~is_narrow])
    kept, counts = _share_with_cells(cells, kept, ends, counts, _chances(ends, guess), total)

    scale = min(evidence, _MAX_EVIDENCE) / total
    trust = _GUESSED_ROWS / (_GUESSED_ROWS + scale * counts.sum() + 1)
    trust *= np.where(np.isfinite(ends).all(axis=0), 1, _OPEN_TRUST)
    seen = _pooled(*known, _spread(ends, trust * counts, guess))
    guessed = _pooled(*known, _spread(ends, counts, guess))
    guessed = guessed._replace(counts=scale * guessed.counts)
    if has_ties:
        summary = summarise_points(*guessed[:2])
        column = column._replace(summary=summary, cells=replace(column.cells, shares=kept / total))
    else:
        column = read_column(guessed, bounds, bounds, periodic)

    def observe(frame: Frame) -> Observations:
        censored = CensoredRows(
            frame.convert(ends.ravel())[0].reshape(2, -1), scale * (1 - trust) * counts
        )
        summary = summarise_points(seen.values, scale * seen.counts).converted(frame)
        extremes = np.append(exact.values[:1], exact.values[-1:])
        return Observations(summary, censored, frame.convert(extremes)[0])

    return fit_column(column, settings, observe)
