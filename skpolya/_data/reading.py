"""From one raw column, of any length, to a `Column` that is ready to fit."""

from typing import NamedTuple

import numpy as np

from skpolya._data.bandwidth import Kernel
from skpolya._data.domain import Domain
from skpolya._data.sketch import sketch
from skpolya._data.summary import Summary
from skpolya._data.tally import (
    CHUNK,
    NO_WEIGHT,
    Tally,
    Weights,
    choose_turn,
    pool,
    tally,
    turned,
)
from skpolya._data.ties import Column, summarise
from skpolya._data.units import wrap
from skpolya._parallel import Workers, blocks_of
from skpolya._types import Array

_MAX_DISTINCT = 2**20


class _Part(NamedTuple):
    """The summary of some of a column's rows, and their count."""

    size: float
    column: Column


def chunks(weights: Weights, n_rows: int) -> list[slice]:
    """Cut a column into pieces that fit in memory, leaving out any that have no weight."""
    pieces = [rows for (rows,) in blocks_of(n_rows, CHUNK)]
    raw = weights.raw
    return [rows for rows in pieces if raw is None or raw[rows].max() > NO_WEIGHT * weights.largest]


def chunk_of(
    x: Array, weights: Weights, domain: Domain, rows: slice
) -> tuple[Array, Array | None, bool]:
    """Return the arguments with which to tally some ``rows`` of a column."""
    return domain.enter(x[rows, None])[:, 0], weights.of(rows), weights.whole


def _smoothed(part: Tally, kernel: Kernel, bounds: Array, turn: Array, periodic: bool) -> Column:
    evidence, is_wide = kernel.assess(part.values[:, None], part.counts)
    values, counts, n_points = kernel.smooth(part, turn, periodic, is_wide)
    spread = Tally(values, counts * (min(evidence, n_points) / counts.sum()), n_points)
    return summarise(spread, bounds, turn, periodic)._replace(is_noiseless=is_wide)


def _pooled(*parts: _Part) -> _Part:
    """Pool the summaries of parts of a column."""
    n_rows, first = sum(size for size, _ in parts), parts[0].column
    knots = np.unique(np.concatenate([part.summary.knots for _, part in parts]))
    below, smooth, evidence, atoms = np.zeros(len(knots)), 0.0, 0.0, []
    for size, part in parts:
        summary, mass = part.summary, size * (1 - part.atoms[2].sum())
        below += (
            mass / summary.total * np.interp(knots, summary.knots, summary.below, 0, summary.total)
        )
        smooth, evidence = smooth + mass, evidence + summary.total
        atoms.append(part.atoms * np.array([[1], [1], [size / n_rows]]))
    found = np.hstack(atoms)
    _, firsts, which = np.unique(found[0], return_index=True, return_inverse=True)
    summary = Summary(knots, below * (evidence / smooth), evidence).thinned(2**14)
    merged = np.vstack([found[:2, firsts], np.bincount(which, found[2])])
    return _Part(n_rows, first._replace(summary=summary, atoms=merged))


def summarise_tally(
    part: Tally,
    bounds: Array,
    periodic: bool,
    kernel: Kernel | None = None,
    turn: Array | None = None,
) -> Column:
    """Summarise a tally: by ``kernel`` if there is one, else by treating its ties.

    A periodic column is cut open at ``turn``, by default opposite its rows.
    """
    if periodic:
        turn = choose_turn(part, bounds) if turn is None else turn
        part = turned(part, turn)
    turn = bounds if turn is None else turn
    if kernel is None:
        return summarise(part, bounds, turn, periodic)
    return _smoothed(part, kernel, bounds, turn, periodic)


def _shared_turn(x: Array, weights: Weights, rows: slice, bounds: Array) -> Array:
    """Choose where to cut open a periodic column from those of its ``rows`` with weight."""
    x = x[rows] if weights.raw is None else x[rows][weights.raw[rows] > 0]
    some = wrap(x[:: len(x) // 2**16 + 1].astype(float), *bounds)
    return choose_turn(tally(some, None, True), bounds)


def prepare_column(
    x: Array, weights: Weights, domain: Domain, kernel: Kernel | None, workers: Workers
) -> Column:
    """Summarise ``x`` in as few parts as memory allows: one, unless it has very many values."""
    bounds, periodic = domain.bounds[0], bool(domain.periodic[0])
    tasks = [(rows,) for rows in chunks(weights, len(x))]
    turn = _shared_turn(x, weights, tasks[0][0], bounds) if periodic and len(tasks) > 1 else None

    def as_part(tallied: Tally) -> _Part:
        return _Part(tallied.counts.sum(), summarise_tally(tallied, bounds, periodic, kernel, turn))

    def shrunk(tallied: Tally) -> Tally | _Part:
        """Keep a tally while it is small enough to be merged with others."""
        return tallied if len(tallied.values) <= _MAX_DISTINCT else as_part(tallied)

    def read(rows: slice) -> Tally | _Part:
        chunk = chunk_of(x, weights, domain, rows)
        sketched = sketch(*chunk) if kernel is None else None
        return shrunk(tally(*chunk)) if sketched is None else as_part(sketched)

    held: Tally | None = None
    parts: list[_Part] = []
    for result in workers.scan(read, tasks):
        if isinstance(result, Tally) and held is not None:
            result, held = shrunk(pool([held, result])), None
        if isinstance(result, Tally):
            held = result
        else:
            parts.append(result)
    if held is not None:
        if not parts:  # One tally holds every row, so nothing depends on their order.
            return summarise_tally(held, bounds, periodic, kernel)
        parts.append(as_part(held))
    while len(parts) > 1:  # A few at a time, since each is read off at the knots of all.
        groups = [tuple(parts[some]) for (some,) in blocks_of(len(parts), 8)]
        parts = list(workers.scan(_pooled, groups))
    return parts[0].column
