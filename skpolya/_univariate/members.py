"""The members of a one-column ensemble, and their weights."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skpolya._base_measures.measure import Base
from skpolya._data.summary import Summary
from skpolya._tree.chains import bins_for
from skpolya._tree.depths import DEPTH_CHARGE, Chains, useful_depths
from skpolya._tree.settings import Settings
from skpolya._tree.stacking import stack
from skpolya._types import Array


class Member(NamedTuple):
    """A base, alone (depth 0) or under a forest.

    Attributes
    ----------
    base : its position in the list of bases.
    heights : (n_fine,) f_U on equal bins of [0, 1).
    held_out : (n_bins,) the mass of each bin of the summary, with one of its rows left out.
    charge : the nats that it pays for its complexity.
    """

    base: int
    depth: int
    heights: Array
    held_out: Array
    charge: float


def histogram(summary: Summary, base: Base, depth: int) -> Array:
    """Count the rows that ``base`` reaches in the equal bins of G(x) that ``depth`` needs."""
    n_bins = bins_for(depth, 1, summary.total)
    u, pdf = base.evaluate(summary.knots)
    first, last = np.flatnonzero(pdf)[[0, -1]] if pdf.any() else (0, len(u) - 1)
    halves = np.concatenate([[0], (summary.below[1:] + summary.below[:-1]) / 2, [summary.total]])
    ends, kept = halves[[first, last + 1]], slice(first, last + 1)
    below = np.interp(np.arange(1, n_bins) / n_bins, u[kept], summary.below[kept], *ends)
    counts = np.diff(np.round(np.concatenate([ends[:1], below, ends[1:]]))).astype(np.int64)
    counts[n_bins // 2] += not counts.any()  # A chain needs a row, however light the rows are.
    return counts


def plant(histograms: Array, periodic: bool, settings: Settings) -> tuple[Chains, list[list[int]]]:
    """Run trees over each base's histogram. Also returns the bases that carry each forest."""
    deepest = histograms.shape[1].bit_length() - 3
    ranges = [
        settings.depths or useful_depths(counts, deepest, settings.is_noiseless)
        for counts in histograms
    ]
    if histograms[1].sum() > 1e5 and ranges[1][-1] <= 4:
        # Even this many rows show nothing that the best base misses: spare the deep trees.
        ranges[0] = ranges[1]
    depths = sorted({depth for each in ranges for depth in each if depth})
    carriers = [[k for k, each in enumerate(ranges) if depth in each] for depth in depths]
    forests = [
        settings.recipe.forest(depth, histograms[bases], (periodic,))
        for depth, bases in zip(depths, carriers, strict=True)
    ]
    return Chains(
        forests, 16 if settings.is_margin or settings.has_kernel else 24, settings
    ), carriers


def forest_members(
    chains: Chains, carriers: list[list[int]], u: Array, charges: Array
) -> list[Member]:
    """Read off the members. ``u`` (n_bases, n_bins + 1) is G at the summary's bin edges."""
    members = []
    for bases, forest, run in zip(carriers, chains.forests, chains.runs, strict=True):
        depth = forest.axes[0].depth
        n_bins = forest.histograms.shape[1]
        heights = forest.mean_density(run.masses, max(512, 4 * n_bins))
        grid = np.linspace(0, 1, heights.shape[1] + 1)
        for k, base in enumerate(bases):
            below = np.interp(u[base], grid, np.append(0, heights[k].cumsum()) * grid[1])
            # The rows sit on the edges, so a bin takes the mean of its two edges' corrections.
            ratios = run.held_out[k][np.minimum(u[base] * n_bins, n_bins - 1).astype(np.intp)]
            held_out = np.diff(below).clip(0) * np.sqrt(ratios[1:] * ratios[:-1])
            charge = charges[base] + DEPTH_CHARGE * depth**2
            members.append(Member(base, depth, heights[k], held_out, charge))
    return members


def weigh(members: list[Member], counts: Array, background: Array) -> Array:
    """Stack the forests, then weigh their stack and the bare bases by tempered likelihood.

    Stacking bare bases too would leave a little weight on every spurious bump.
    """
    masses = np.array([member.held_out for member in members]) + background
    charges = np.array([member.charge for member in members])
    is_forest = np.array([member.depth > 0 for member in members])
    blends = np.eye(len(members))[~is_forest]
    if is_forest.any():
        blends = np.vstack([blends, np.zeros(len(members))])
        blends[-1, is_forest] = stack(np.log(masses[is_forest]), counts, charges[is_forest])
    merits = np.log(blends @ masses) @ counts - blends @ charges
    temperature = 1.6 + 0.15 * np.log(max(counts.sum() / 200, 1))
    return softmax(merits / temperature) @ blends
