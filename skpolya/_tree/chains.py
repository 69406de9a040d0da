"""The loop round the adaptive prior's sweep: the chains of one depth, and what they yield."""

from collections.abc import Iterator
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np

from skpolya._tree.diagnostics import diagnose
from skpolya._tree.recipe import Forest
from skpolya._tree.spline_basis import interval_means, restrict
from skpolya._tree.sweep import Block, Design, allocate, join, update_trees
from skpolya._types import Array

_N_WARM_UP, _N_CENSORED_WARM_UP = 2, 8  # The fewest sweeps with expectations in place of draws.
_N_DISCARDED = 2  # Sweeps with draws after the warm-up, which has done most of their work.
_OVERSHOOT = 0.8  # Each warm-up sweep goes this much further, which nearly halves their number.
_N_PROBES = 8  # Bins of each tree at which mixing is judged.
_POOR_ESS, _POOR_R_HAT = 4, 1.3  # A chain with worse figures runs longer, if it has weight.
_DOUBLINGS = (1, 2, 4, 8, 16)  # Lengths added to a chain that mixes badly; only the first three
_FEW_PIECES = 600  # from this many pieces.


def design_of(forests: list[Forest]) -> Design:
    """Lay out a tree for each forest, histogram and shift, in that order.

    The forests come deepest first, and differ only in their depths and histograms.
    """
    bases, blocks, first = [], [], forests[0]
    for forest in forests:
        for k, histogram in enumerate(forest.histograms):
            bins = np.nonzero(histogram)
            for shift in forest.shifts:
                axes = forest.bases(shift, len(histogram))
                bases.append(basis := restrict(axes, bins))
                blocks.append([Block(basis.piece.T, basis.value.T, histogram[bins])])
                if forest.censored:
                    means = interval_means(axes[0], forest.censored.ends[k])
                    pieces = np.arange(len(means))[:, None]
                    blocks[-1].append(Block(pieces, means, forest.censored.counts))
    return join(bases, blocks, first.prior, first.floor, first.seam_concentration)


def _n_warm_up(forest: Forest) -> int:
    """Sweeps with expectations in place of draws make the start. They close a fixed share of the
    way from the flat density each time, so their number grows as the log of its misfit."""
    counts = forest.histograms.reshape(len(forest.histograms), -1)
    misfit = (counts.var(axis=1) / counts.mean(axis=1)).clip(1, counts[counts > 0].mean()).max()
    return (_N_CENSORED_WARM_UP if forest.censored else _N_WARM_UP) + int(np.log2(misfit))


def iterate(
    rng: np.random.Generator, forests: list[Forest], design: Design
) -> Iterator[tuple[list[Array], Array]]:
    """Warm up, then yield for ever the results of `allocate` and `update_trees`."""
    masses = design.flat
    for sweep in range(max(map(_n_warm_up, forests))):
        means = update_trees(rng, design, allocate(None, design, masses))[1]
        masses = means * (means / (masses + 1e-300)).clip(0.5, 2) ** (_OVERSHOOT if sweep else 0)
    masses = means
    for _ in range(_N_DISCARDED):
        masses = update_trees(rng, design, allocate(rng, design, masses))[0]
    while True:
        allocation = allocate(rng, design, masses)
        result = update_trees(rng, design, allocation)
        masses = result[0]
        yield allocation, result


class Run(NamedTuple):
    """What the chains of a forest found.

    Attributes
    ----------
    masses : (n_histograms, n_shifts, n_pieces) posterior means.
    held_out : like the histograms; a row's leave-one-out density over its fitted density.
    held_out_intervals : (n_histograms, n_intervals) the same for censored rows.
    mixing : (n_histograms, 2) the effective sample size and split R-hat of the density.
    """

    masses: Array
    held_out: Array
    held_out_intervals: Array
    mixing: Array


def _mixing(traces: Array, n_shifts: int) -> Array:
    """Diagnose draws (n_draws, n_trees × n_probes) of the density in a few bins of each tree.

    Shifted trees have different posteriors, so each chain is split against itself. The figures are
    medians over a histogram's bins, and effective sizes add up over its shifts.
    """
    figures = np.sort(np.reshape(diagnose(traces[None]), (2, -1, n_shifts * _N_PROBES)))
    return figures[..., figures.shape[-1] // 2].T * [n_shifts, 1]


def mixes_badly(mixing: Array, n_shifts: int) -> Array:
    """Whether each histogram's chains, with figures (n_histograms, 2), should run longer."""
    return (mixing[:, 0] <= _POOR_ESS * n_shifts) | (mixing[:, 1] >= _POOR_R_HAT)


def _probes(block: Block, first_pieces: Array) -> tuple[Array, Array]:
    """Return the pieces and values of a few bins or intervals of each tree, even in rank."""
    tree = first_pieces.searchsorted(block.piece.max(axis=0), "right") - 1
    totals = np.bincount(tree, block.counts)[:, None]
    ranks = totals.cumsum(axis=0) - totals * (np.arange(_N_PROBES) + 0.5) / _N_PROBES
    chosen = block.counts.cumsum().searchsorted(ranks.ravel())
    return block.piece[:, chosen], block.value[:, chosen]


def _split(forests: list[Forest], means: Array, ratios: list[Array], mixing: Array) -> list[Run]:
    """Cut results that lie end to end, as in `design_of`, into those of each forest."""
    runs, n_shifts, in_bins, in_intervals = [], len(forests[0].shifts), ratios[0], ratios[-1]
    for forest in forests:
        held_out, n_histograms = np.ones(forest.histograms.shape), len(forest.histograms)
        for part, histogram in zip(held_out, forest.histograms, strict=True):
            size = n_shifts * int(np.count_nonzero(histogram))
            part[histogram > 0] = in_bins[:size].reshape(n_shifts, -1).mean(axis=0)
            in_bins = in_bins[size:]
        shape = n_histograms, n_shifts, len(forest.censored.counts) if forest.censored else 0
        censored = in_intervals[: prod(shape)].reshape(shape).mean(axis=1)
        masses = means[: n_histograms * n_shifts * forest.n_pieces].reshape(*shape[:2], -1)
        runs.append(Run(masses, held_out, censored, mixing[:n_histograms]))
        in_intervals, means = in_intervals[prod(shape) :], means[masses.size :]
        mixing = mixing[n_histograms:]
    return runs


def run_chains(
    forests: list[Forest], n_draws: int, needed: Array, seed: np.random.SeedSequence
) -> list[Run]:
    """Run ``n_draws`` kept sweeps of some forests, deepest first, and double them a few times while
    the chains mix badly over any histogram that is ``needed`` (n_histograms of all the forests,).

    Conditional means are averaged, rather than draws. If a row sits in piece z, then
    1/f(x | other rows) = E[h_z/(b_z(x)·p_z)] for any probabilities h. With h the mean
    responsibilities, and 1/p_z averaged given the counts, little noise is left in that.
    """
    design, n_shifts = design_of(forests), len(forests[0].shifts)
    sizes = np.array([f.n_pieces for f in forests]).repeat(
        [len(f.histograms) * n_shifts for f in forests]
    )
    # The rows do not fix a density inside an interval, so only the intervals' masses are judged.
    piece, value = _probes(design.blocks[-1], sizes.cumsum() - sizes)
    means = np.zeros(len(design.leaf))
    sums = [np.zeros((2, *block.piece.shape)) for block in design.blocks]
    traces: list[Array] = []
    sweeps = iterate(np.random.default_rng(seed), forests, design)
    doublings = _DOUBLINGS if len(design.leaf) < _FEW_PIECES else _DOUBLINGS[:3]
    for n_more in n_draws * np.array([1, *doublings]):
        for allocations, masses in islice(sweeps, n_more):
            means += masses[1]
            inverses = 1 / (masses[2] + 1e-200)
            for block, allocation, total in zip(design.blocks, allocations, sums, strict=True):
                total[0] += allocation
                total[1] += allocation * inverses.take(block.piece)
            traces.append(masses[0].take(piece))
        mixing = _mixing((np.array(traces) * value).sum(axis=1), n_shifts)
        if not (needed & mixes_badly(mixing, n_shifts)).any():
            break
    means /= len(traces)
    ratios = []
    for block, (allocated, inverse) in zip(design.blocks, sums, strict=True):
        excess = (inverse * means.take(block.piece) - allocated).sum(axis=0)
        ratios.append(1 / (1 + excess / (len(traces) * np.maximum(block.counts, 1))))
    return _split(forests, means, ratios, mixing)
