"""From one raw column, of any length, to a `Column` that is ready to fit."""

from collections.abc import Iterable, Iterator

import numpy as np

from skpolya._densities.domain import Domain
from skpolya._fitting.smoothing import Kernel
from skpolya._fitting.summary import Summary
from skpolya._fitting.tally import CHUNK, Tally, Weights, choose_turn, pool, tally, turned
from skpolya._fitting.ties import Column, summarise
from skpolya._types import Array

_MAX_DISTINCT = 2**20


def tallies(x: Array, weights: Weights, domain: Domain) -> Iterator[Tally]:
    """Tally ``x`` in as few parts as memory allows: one, unless it has very many values."""
    held = None
    for start in range(0, len(x), CHUNK):
        rows = slice(start, start + CHUNK)
        counts = weights.of(rows)
        if counts is not None and not counts.any():
            continue
        part = tally(
            np.asarray(domain.enter(x[rows, None])[:, 0], dtype=float), counts, weights.whole
        )
        if len(part.values) > _MAX_DISTINCT:
            yield part
            continue
        held = part if held is None else pool([held, part])
        if len(held.values) > _MAX_DISTINCT:
            yield held
            held = None
    if held is not None:
        yield held


def _smoothed(part: Tally, kernel: Kernel, bounds: Array, turn: Array, periodic: bool) -> Column:
    evidence, is_wide = kernel.assess(part.values[:, None], part.counts)
    values, counts, n_points = kernel.smooth(part, turn, periodic, is_wide)
    spread = Tally(values, counts * (min(evidence, n_points) / counts.sum()), n_points)
    return summarise(spread, bounds, turn, periodic)._replace(blurred=is_wide)


def _pooled(parts: list[tuple[float, Column]]) -> Column:
    """Pool the summaries of parts of a column, each with the number of rows behind it."""
    n_rows, first = sum(size for size, _ in parts), parts[0][1]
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
    return first._replace(
        summary=summary, atoms=np.vstack([found[:2, firsts], np.bincount(which, found[2])])
    )


def prepare_column(
    parts: Iterable[Tally], bounds: Array, periodic: bool, kernel: Kernel | None = None
) -> Column:
    """Summarise the parts of a column: by ``kernel`` if there is one, else by treating its ties."""
    columns: list[tuple[float, Column]] = []
    turn = bounds
    for part in parts:
        if periodic:
            turn = turn if columns else choose_turn(part, bounds)
            part = turned(part, turn)
        if kernel is None:
            column = summarise(part, bounds, turn, periodic)
        else:
            column = _smoothed(part, kernel, bounds, turn, periodic)
        columns.append((float(part.counts.sum()), column))
    return columns[0][1] if len(columns) == 1 else _pooled(columns)
