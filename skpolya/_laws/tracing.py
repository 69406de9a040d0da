"""Finding the `Outline` of any source of laws, from its log density."""

from collections.abc import Iterator

import numpy as np

from skpolya._laws.outline import Outline
from skpolya._laws.source import Source, draw, in_chunks
from skpolya._types import Array

_FLOOR = -800.0  # A log density that stands for zero.
_NODES_A_BLOCK = 2**16  # Few enough to stay in cache.
_TOLERANCE = 0.02  # On the log density mid-segment. Halving it takes 1.4 times the nodes.
_NEGLIGIBLE = 5e-5  # The error in mass, or in the share of the variance, that a segment may keep.
_LARGE = 0.05  # No segment keeps more mass: across an inflection, it can look straight.
_MAX_HALVINGS = 60
_N_DRAWS = (48, 768)  # The draws that locate a law's mass: at first, and if some was missed.
_MISSED = 3e-3  # The mass that counts as missed: just over the outline's own error.
_TAIL = np.geomspace(0.1, 1e10, 12)  # Where a search starts in a tail, in ranges of the draws.
_TAIL_RATIO, _TAIL_REACH = 1.17, 1e5  # Between the distances of nodes past the knots; the last.


def trace(source: Source, edges: Array) -> Iterator[tuple[Array, Outline]]:
    """Yield blocks of the source's rows, each with its outline, which has nodes at ``edges``."""
    n_laws, knots = int(np.prod(source.shape)), source.knots
    if knots is not None:
        knots = _nodes_of(knots, edges, source.support)
    size = max(1, _NODES_A_BLOCK // (200 + len(edges) if knots is None else len(knots)))
    for start in range(0, n_laws, size):
        rows = np.arange(start, min(start + size, n_laws))
        if knots is None:
            yield rows, _search(source, rows, edges)
        else:
            local, x = np.arange(len(rows)).repeat(len(knots)), np.tile(knots, len(rows))
            yield rows, Outline(local, x, log_density(source, x, rows[local]))


def log_density(source: Source, x: Array, rows: Array, exact: bool = False) -> Array:
    """Evaluate the source, with a finite result; at an end of the support, from the inside."""
    low, high = source.support
    inside = x.clip(np.nextafter(low, high), np.nextafter(high, low))
    logpdf = source.logpdf if exact else getattr(source, "rough_logpdf", source.logpdf)
    return np.maximum(in_chunks(source, logpdf, inside, rows), _FLOOR)


def _nodes_of(knots: Array, edges: Array, support: tuple[float, float]) -> Array:
    """Add to ``knots`` the ``edges``, a node before each jump, and nodes along both tails."""
    gaps = np.diff(knots)
    # A tail may fall on any scale from the finest gap up, however wide the range is.
    nearest = max(gaps[gaps > 0].min() / gaps.sum(), 1e-300) / 10
    n_steps = int((np.log(_TAIL_REACH) - np.log(nearest)) / np.log(_TAIL_RATIO))
    nodes = _with_tails(knots[None], support, np.geomspace(nearest, _TAIL_REACH, n_steps))
    return np.unique(np.concatenate([*nodes, np.nextafter(knots[1:][gaps == 0], -np.inf), edges]))


def _with_tails(x: Array, support: tuple[float, float], steps: Array) -> Array:
    """Extend sorted nodes (n, m) toward the ends of the support, and onto them if finite."""
    first, last = x[:, :1], x[:, -1:]
    with np.errstate(over="ignore"):
        distances = np.maximum(last - first, np.spacing(np.abs(last))) * steps
        left, right = first - distances[:, ::-1], last + distances
    for tail, column, end in ((left, 0, support[0]), (right, -1, support[1])):
        if np.isfinite(end):
            tail[:, column] = end
    largest = np.finfo(float).max / 2
    return np.hstack([left, x, right]).clip(*np.clip(support, -largest, largest))


def _search(source: Source, rows: Array, edges: Array) -> Outline:
    """Start from draws of each law, and refine. Laws that fall short of mass 1 get more draws."""
    rng = np.random.default_rng(0)
    pending, found = np.arange(len(rows)), []
    for n_draws in _N_DRAWS:
        draws = np.sort(draw(source, rows[pending, None].repeat(n_draws, axis=1), rng), axis=1)
        # Every other draw is enough where they crowd, but the outermost are kept.
        starts = np.hstack([draws[:, :-1:2], draws[:, -1:]])
        starts = _with_tails(starts, source.support, _TAIL)
        starts = np.sort(np.hstack([starts, np.tile(edges, (len(pending), 1))]), axis=1)
        outline = _refine(source, rows[pending], starts, draws)
        again = (outline.totals < 1 - _MISSED) & (n_draws < _N_DRAWS[-1])
        kept = ~again[outline.rows]
        found.append((pending[outline.rows[kept]], outline.x[kept], outline.logs[kept]))
        pending = pending[again]
        if not len(pending):
            break
    local, x, logs = map(np.concatenate, zip(*found, strict=True))
    order = local.argsort(kind="stable")
    return Outline(local[order], x[order], logs[order])


def _refine(source: Source, rows: Array, starts: Array, draws: Array) -> Outline:
    """Halve the segments between ``starts`` (n, m) until the log density is nearly linear."""
    centres = draws.mean(axis=1)
    spreads = np.abs(draws - centres[:, None]).mean(axis=1) + np.spacing(np.abs(centres))
    distinct = np.diff(starts, axis=1, prepend=-np.inf) > 0
    local, x = np.nonzero(distinct)[0], starts[distinct]
    logs = log_density(source, x, rows[local])
    nodes = [(local, x, logs)]
    joined = np.flatnonzero(local[:-1] == local[1:])
    local, ends, end_logs = local[joined], _pairs(x, joined), _pairs(logs, joined)

    def masses_and_squares(height: Array) -> tuple[Array, Array]:
        """Return each segment's mass at a log ``height``, and its part of the second moment."""
        masses = (ends[1] - ends[0]) * np.exp(height)
        distances = np.abs(ends.mean(axis=0) - centres[local]) / spreads[local]
        return masses, masses * distances.clip(0, 1e50) ** 2

    # Each law's second moment, in squared spreads. It grows as mass that no draw hit is found.
    moments = np.full(len(rows), 2.0)
    felt = np.add(*masses_and_squares(end_logs.max(axis=0))) > _NEGLIGIBLE
    local, ends, end_logs = local[felt], ends[:, felt], end_logs[:, felt]
    for _ in range(_MAX_HALVINGS):
        if not len(local):
            break
        x = ends[0] / 2 + ends[1] / 2
        logs = log_density(source, x, rows[local])
        nodes.append((local, x, logs))
        errors = np.minimum(np.abs(logs - end_logs.mean(axis=0)), 1)
        _, least = masses_and_squares(np.minimum(end_logs.min(axis=0), logs))
        moments = np.maximum(moments, np.bincount(local, least, len(rows)))
        masses, squares = masses_and_squares(np.maximum(end_logs.max(axis=0), logs))
        weights = masses + squares / moments[local]
        rough = (errors > _TOLERANCE) & (errors * weights > _NEGLIGIBLE) | (weights > _LARGE)
        rough &= (ends[0] < x) & (x < ends[1])
        local = local[rough].repeat(2)
        ends, end_logs = _halves(ends, x, rough), _halves(end_logs, logs, rough)
    local, x, logs = map(np.concatenate, zip(*nodes, strict=True))
    order = np.lexsort((x, local))
    return Outline(local[order], x[order], logs[order])


def _pairs(values: Array, lefts: Array) -> Array:
    return np.array([values[lefts], values[lefts + 1]])


def _halves(ends: Array, middles: Array, chosen: Array) -> Array:
    """Split the ``chosen`` of the pairs ``ends`` (2, m) at their ``middles``, keeping the order."""
    triples = np.column_stack([ends[0, chosen], middles[chosen], ends[1, chosen]])
    return np.array([triples[:, :2].ravel(), triples[:, 1:].ravel()])
