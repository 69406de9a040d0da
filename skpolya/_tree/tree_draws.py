"""Posterior draws of a forest's trees."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from skpolya._tree.chains import design_of, iterate
from skpolya._tree.recipe import Forest
from skpolya._tree.sweep import (
    Block,
    Design,
    allocate,
    count_up,
    draw_masses,
    node_concentrations,
    update_trees,
)
from skpolya._types import Array

_N_CHAINS = 4  # For each shift. More lower the overhead of a draw, and lengthen the warm-up.
_CENSORED_BUDGET = 2**17  # Chains × intervals × pieces. Each chain shows one hidden shape.
_SHARES_A_REDRAW = 2**18  # Shares of a bin among pieces, whose allocation earns one more draw.
_MOST_REDRAWS = 7  # Draws of one allocation are alike: so many narrow a band a few percent.
_N_SWEEPS_A_DOUBLING = 2
_SHARPNESS = 4  # A split's ceiling rises as this power of the share of its rows that are hidden.


def _redraws(rng: np.random.Generator, design: Design, allocation: Array) -> Iterator[Array]:
    """Yield for ever results of `draw_masses`, for one ``allocation`` of the bins' rows and one
    draw of the concentrations."""
    counts = count_up(design, [allocation])
    a = node_concentrations(rng, design, counts)
    while True:
        yield draw_masses(rng, design, counts, a)


def draw_trees(forest: Forest, rng: np.random.Generator) -> Iterator[tuple[int, Array]]:
    """Yield for ever a shift and its tree's piece masses, (2, n_pieces): a draw and its
    conditional mean. The forest has one histogram.

    Allocating the rows costs far more than drawing the splits, and moves the density less. So the
    larger an allocation, the more draws it serves.
    """
    design = design_of([forest])
    n_more = min(design.blocks[0].piece.size // _SHARES_A_REDRAW, _MOST_REDRAWS)
    for (allocation,), first in iterate(rng, [forest], design):
        for masses in chain([first], islice(_redraws(rng, design, allocation), n_more)):
            trees = masses[:2].reshape(2, len(forest.shifts), -1).swapaxes(0, 1)
            yield from zip(forest.shifts, trees, strict=True)


def _hidden_shares(design: Design, lengths: Array) -> Array:
    """Return the share of each node's rows that lie in intervals longer than the node, and so say
    nothing of its split. ``lengths`` are those of the design's intervals."""

    def in_nodes(block: Block, allocation: Array) -> Array:
        leaves = design.leaf.take(block.piece).ravel()
        counts = np.bincount(leaves, allocation.ravel(), len(design.trees.leaves))
        return design.trees.sum_children(counts).reshape(-1, 2).sum(axis=1)

    (bins, intervals), (in_bins, in_intervals) = design.blocks, allocate(None, design, design.flat)
    hidden = [
        in_nodes(intervals, in_intervals * (lengths > 0.5**level))[nodes]
        for level, nodes in enumerate(design.trees.levels)
    ]
    totals = in_nodes(bins, in_bins) + in_nodes(intervals, in_intervals)
    return np.concatenate(hidden) / np.maximum(totals, 1)


def _annealed(rng: np.random.Generator, design: Design) -> Iterator[Array]:
    """Yield for ever draws of the piece masses, from chains that start on a few of the rows.

    Where rows are censored the data leave some splits free, and a sweep moves those by only about
    one over the root of the count. So the rows come in by doublings, and each chain settles on its
    own values of the free splits while they still move quickly.
    """
    n_rows = sum(block.counts.sum() for block in design.blocks) / design.trees.levels[0].stop
    masses = design.flat
    for halvings in range(max(int(np.log2(n_rows)) - 2, 0), -1, -1):
        blocks = [
            block._replace(counts=rng.binomial(block.counts, 0.5**halvings))
            for block in design.blocks
        ]
        some = design._replace(blocks=blocks)
        for _ in range(_N_SWEEPS_A_DOUBLING):
            masses = update_trees(rng, some, allocate(rng, some, masses))[0]
    while True:
        masses = update_trees(rng, design, allocate(rng, design, masses))[0]
        yield masses


def draw_densities(
    forest: Forest, n_draws: int, n_bins: int, hidden_concentration: float, rng: np.random.Generator
) -> Array:
    """Draw trees over the one histogram of ``forest``, as densities: (n_draws, n_bins).

    Rows that fit the base where they are seen would make every split rigid, hidden ones too. So a
    hidden split is held to a ``hidden_concentration``.
    """
    n_shifts, censored = len(forest.shifts), forest.censored
    n_chains = _N_CHAINS
    if censored:
        n_chains = max(_CENSORED_BUDGET // (len(censored.counts) * forest.n_pieces), 4 * _N_CHAINS)
    n_chains = min(n_chains, -(-n_draws // n_shifts))
    forest = forest._replace(
        histograms=forest.histograms.repeat(n_chains, axis=0),
        censored=censored and censored._replace(ends=censored.ends.repeat(n_chains, axis=0)),
    )
    design = design_of([forest])
    if censored:
        lengths = np.tile(censored.ends[0, 1] - censored.ends[0, 0], n_chains * n_shifts)
        ceilings = hidden_concentration / (_hidden_shares(design, lengths) ** _SHARPNESS + 1e-100)
        sweeps = _annealed(rng, design._replace(ceilings=ceilings))
    else:
        sweeps = (masses[0] for _, masses in iterate(rng, [forest], design))
    drawn = np.array(list(islice(sweeps, -(-n_draws // (n_chains * n_shifts)))))
    drawn = drawn.reshape(-1, n_shifts, forest.n_pieces)
    trees = [forest.density(drawn[:, k], shift, n_bins) for k, shift in enumerate(forest.shifts)]
    return np.stack(trees, axis=1).reshape(-1, n_bins)[
        rng.permutation(len(drawn) * n_shifts)[:n_draws]
    ]
