"""The members of a one-column ensemble: base measures, alone or under a forest."""

from typing import NamedTuple

import numpy as np

from skpolya._base_measures.scoring import Bins
from skpolya._tree.depths import SHALLOWEST, Chains, useful_depths
from skpolya._tree.recipe import Censored
from skpolya._tree.settings import MAX_DEPTH, Settings
from skpolya._types import Array

_N_SWEEPS = 16  # Kept sweeps of each chain. Four times as many lower the error by 1%.
_N_DEPTHS = 3  # For each flat base. A fourth gains nothing.
_N_BRIEF_SWEEPS, _N_BRIEF_DEPTHS = 8, 2  # For margins.
_MAX_NOISELESS_DEPTH = 8
MAX_CENSORED_DEPTH = 6  # An interval meets every piece within it, so deeper trees are slow.


class Member(NamedTuple):
    """A base, alone (depth 0) or under a forest.

    Attributes
    ----------
    base : its position in the list of bases.
    heights : (n_fine,) f_U on equal bins of [0, 1).
    masses : (n_bins,) of the bins on which members are judged; under a forest, with one of the
        bin's own rows left out.
    penalty : the nats that its base pays for its parameters.
    """

    base: int
    depth: int
    heights: Array
    masses: Array
    penalty: float


def fine_bins(depth: int) -> int:
    """Return the number of bins on which a forest's density is read."""
    return max(512, 8 << depth)


def deepest_depth(n_rows: float, settings: Settings) -> int:
    """Return the depth beyond which so many rows can show nothing."""
    limit = _MAX_NOISELESS_DEPTH if settings.is_noiseless else MAX_DEPTH
    return settings.deepest(int(min(max(np.log2(n_rows) / 2 + 2.5, SHALLOWEST), limit)))


def depth_ranges(
    histograms: Array, deepest: int, n_flat: int, settings: Settings
) -> list[list[int]]:
    """Return the depths of the forests over each histogram.

    The first ``n_flat`` are under flat bases. A fitted base gets forests only where the rows show
    detail that it misses.
    """
    if settings.depths:
        return [[depth for depth in settings.depths if depth]] * len(histograms)
    ranges = [list(useful_depths(each, deepest, settings.is_noiseless)) for each in histograms]
    ranges = [each[-(_N_BRIEF_DEPTHS if settings.is_margin else _N_DEPTHS) :] for each in ranges]
    return ranges[:n_flat] + [
        each[-1:] if each[-1] > SHALLOWEST + 1 else [] for each in ranges[n_flat:]
    ]


def censored_depths(
    histograms: Array, deepest: int, bins: Bins, settings: Settings
) -> list[list[int]]:
    """As `depth_ranges`, where the histograms lack the censored rows and so cannot show detail.

    Leaves much finer than the ``bins`` would only copy the steps between their counts.
    """
    last = min(deepest, MAX_CENSORED_DEPTH, max(bins.n_telling().bit_length(), SHALLOWEST + 1))
    depths = settings.depths or range(min(SHALLOWEST, last), last + 1)
    return [[depth for depth in depths if depth]] * len(histograms)


def grow_forests(
    histograms: Array,
    censored: Censored | None,
    ranges: list[list[int]],
    periodic: bool,
    settings: Settings,
) -> tuple[Chains, list[list[int]]]:
    """Run trees over each base's histogram. Also returns the bases under each forest."""
    depths = sorted({depth for each in ranges for depth in each})
    owners = [[k for k, each in enumerate(ranges) if depth in each] for depth in depths]
    forests = []
    for depth, bases in zip(depths, owners, strict=True):
        own = censored and censored._replace(ends=censored.ends[bases])
        forests.append(settings.recipe.forest(depth, histograms[bases], (periodic,), own))
    return Chains(forests, _N_BRIEF_SWEEPS if settings.is_margin else _N_SWEEPS, settings), owners


def forest_members(
    chains: Chains, owners: list[list[int]], bins: Bins, u: list[Array], penalties: list[float]
) -> list[Member]:
    """Read off the members. ``u`` holds each base's G at the edges of the ``bins``."""
    members = []
    for bases, forest, run in zip(owners, chains.forests, chains.runs, strict=True):
        depth, n_bins = forest.axes[0].depth, forest.histograms.shape[1]
        heights = forest.mean_density(run.masses, fine_bins(depth))
        grid = np.arange(heights.shape[1] + 1) / heights.shape[1]
        for k, base in enumerate(bases):
            below = np.interp(u[base], grid, np.append(0, heights[k].cumsum()) * grid[1])
            # Exact rows sit on the edges, so a bin takes the mean of its two edges' corrections.
            at_edges = run.held_out[k][np.minimum(u[base] * n_bins, n_bins - 1).astype(np.intp)]
            ratios = np.sqrt(np.multiply(*bins.at_ends(at_edges)))
            ratios[len(ratios) - run.held_out_intervals.shape[1] :] = run.held_out_intervals[k]
            masses = np.maximum(bins.across(below), 0) * ratios
            members.append(Member(base, depth, heights[k], masses, penalties[base]))
    return members
