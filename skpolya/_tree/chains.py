"""The loop round the adaptive prior's sweep: the chains of one depth, and what they yield."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from skpolya._records import stored
from skpolya._tree.diagnostics import diagnose
from skpolya._tree.nodes import node_levels
from skpolya._tree.shrinkage import Constants, Shrinkage, markov_shrinkage
from skpolya._tree.spline_basis import Axis, Basis, expand, restrict, shifted_basis
from skpolya._tree.sweep import Design, allocate, join, update_tree
from skpolya._types import Array

_N_DISCARDED = 3
_N_WATCHED = 16


def coarsen(histograms: Array, n_bins: int) -> Array:
    """Merge the bins of (n_histograms, n[, n]) ``histograms`` down to ``n_bins`` an axis."""
    for axis in range(1, histograms.ndim):
        starts = np.arange(0, histograms.shape[axis], histograms.shape[axis] // n_bins)
        histograms = np.add.reduceat(histograms, starts, axis=axis)
    return histograms


def bins_for(depth: int, n_axes: int, n_rows: float) -> int:
    """Return the bins an axis on which a depth is fitted: four a leaf, or two on a large map."""
    return int(2**depth * (2 if n_axes == 2 and depth > 4 and n_rows > 50_000 else 4))


class Forest(NamedTuple):
    """Shifted trees of one depth over one or more histograms, with a chain for each.

    Attributes
    ----------
    axes : one or two, of equal depth.
    histograms : (n_histograms, n_bins[, n_bins]) whole counts on equal bins of the unit cube.
    prior : the law of the concentrations, or a_l for each level.
    floor : τ.
    shifts : which trees of `shifted_basis` grow over each histogram.
    seam_concentration : as in `Constants`.
    """

    axes: tuple[Axis, ...]
    histograms: Array
    prior: Shrinkage | Array
    floor: float
    shifts: tuple[int, ...]
    seam_concentration: float

    def bases(self, shift: int, n_bins: int) -> list[Basis]:
        return [shifted_basis(axis, shift + 2 * k, n_bins) for k, axis in enumerate(self.axes)]

    def design(self) -> Design:
        bases, counts = [], []
        for histogram in self.histograms:
            bins = np.nonzero(histogram)
            for shift in self.shifts:
                bases.append(restrict(self.bases(shift, len(histogram)), bins))
                counts.append(histogram[bins])
        return join(bases, counts, self.floor, self.seam_concentration)

    def density(self, masses: Array, shift: int, n_bins: int) -> Array:
        """Turn one tree's piece masses (..., n_pieces) into its density on ``n_bins`` an axis."""
        return (expand(self.bases(shift, n_bins), masses) + self.floor) / (1 + self.floor)

    def mean_density(self, masses: Array, n_bins: int) -> Array:
        """Average `density` over the shifts of ``masses`` (..., n_shifts, n_pieces)."""
        trees = (self.density(masses[..., k, :], s, n_bins) for k, s in enumerate(self.shifts))
        return np.asarray(sum(trees)) / len(self.shifts)


@stored("recipe")
class Recipe(NamedTuple):
    """The user's choices for the trees; None stands for "auto".

    Attributes
    ----------
    spline : whether the ends are SPT's rather than those of DPA and CPA.
    degree, n_trees, floor : m, q and τ.
    concentration : a_l, of shape (1,) or one for each level.
    constants : the rest of the prior, which users do not choose.
    """

    spline: bool = False
    degree: int | None = None
    n_trees: int | None = None
    floor: float | None = None
    concentration: Array | None = None
    constants: Constants = Constants()

    def forest(self, depth: int, histograms: Array, periodic: tuple[bool, ...]) -> Forest:
        """Return the forest of this depth over ``histograms``, which may be too fine for it."""
        n_rows = max(float(histograms[0].sum()), 1.0)
        n_bins = min(bins_for(depth, len(periodic), n_rows), histograms.shape[1])
        histograms = coarsen(histograms, n_bins)
        constants = self.constants
        is_cubic = self.spline and len(periodic) == 1
        usual = constants.spline_degree if is_cubic else constants.forest_degree
        degree = usual if self.degree is None else self.degree
        degree = min(degree, 2 ** (depth - 1) - 1)
        edge = "spline" if self.spline else "cut"
        axes = tuple(
            Axis(depth, degree, self.n_trees, "periodic" if wraps else edge) for wraps in periodic
        )
        floor = self.spline / n_rows if self.floor is None else self.floor
        prior = (
            markov_shrinkage(constants, n_rows, len(axes))
            if self.concentration is None
            else np.resize(self.concentration, depth)
        )
        shifts = tuple(range(constants.n_shifts))
        return Forest(axes, histograms, prior, floor, shifts, constants.seam_concentration)


def iterate(
    rng: np.random.Generator, forest: Forest, design: Design
) -> Iterator[tuple[Array, Array]]:
    """Warm up, then yield for ever the results of `allocate` and `update_tree`."""
    prior = forest.prior
    if not isinstance(prior, Shrinkage):
        n_axes = len(forest.axes)
        prior = prior[node_levels(n_axes * forest.axes[0].depth) // n_axes]
    # Sweeps with expectations in place of draws make the start. They close a fixed share of the
    # way from the flat density each time, so their number grows as the log of its misfit.
    counts = forest.histograms.reshape(len(forest.histograms), -1)
    misfit = (counts.var(axis=1) / counts.mean(axis=1)).clip(1, design.counts.mean()).max()
    masses = design.share / design.n_leaves
    for _ in range(3 + int(2 * np.log2(misfit))):
        masses = update_tree(rng, design, prior, allocate(None, design, masses))[1]
    for _ in range(_N_DISCARDED):
        masses = update_tree(rng, design, prior, allocate(rng, design, masses))[0]
    while True:
        allocation = allocate(rng, design, masses)
        result = update_tree(rng, design, prior, allocation)
        masses = result[0]
        yield allocation, result


class Run(NamedTuple):
    """What the chains of a forest found.

    Attributes
    ----------
    masses : (n_histograms, n_shifts, n_pieces) posterior means.
    held_out : like the histograms; a row's leave-one-out density over its fitted density.
    mixing : (n_histograms, 2) the effective sample size and split R-hat of the density.
    """

    masses: Array
    held_out: Array
    mixing: Array


def _mixing(traces: Array, n_histograms: int) -> Array:
    """Diagnose draws (n_draws, n_trees × 16) of the density in a few bins of each tree.

    Shifted trees have different posteriors, so each chain is split against itself. The figures are
    medians over a histogram's bins, and effective sizes add up over its shifts.
    """
    figures = np.sort(np.reshape(diagnose(traces[None]), (2, n_histograms, -1)))
    return figures[..., figures.shape[-1] // 2].T * [figures.shape[-1] // _N_WATCHED, 1]


def mixes_badly(mixing: Array, n_shifts: int) -> Array:
    """Whether each histogram's chains, with figures (n_histograms, 2), should run longer."""
    return (mixing[:, 0] <= 4 * n_shifts) | (mixing[:, 1] >= 1.3)


def run_chains(forest: Forest, n_draws: int, needed: Array, seed: np.random.SeedSequence) -> Run:
    """Run ``n_draws`` kept sweeps, and double them a few times while the chains mix badly over any
    histogram that is ``needed`` (n_histograms,).

    Conditional means are averaged, rather than draws. If a row sits in piece z, then
    1/f(x | other rows) = E[h_z/(b_z(x)·p_z)] for any probabilities h. With h the mean
    responsibilities, and 1/p_z averaged given the counts, little noise is left in that.
    """
    design = forest.design()
    n_histograms, n_shifts = len(forest.histograms), len(forest.shifts)
    before, n_watched = design.counts.cumsum(), design.n_trees * _N_WATCHED
    watched = before.searchsorted((np.arange(n_watched) + 0.5) * before[-1] / n_watched)
    piece, value = design.piece[:, watched], design.value[:, watched]

    mean, (inverse, allocated) = np.zeros(len(design.leaf)), np.zeros((2, *design.piece.shape))
    traces: list[Array] = []
    sweeps = iterate(np.random.default_rng(seed), forest, design)
    doublings = [1, 2, 4, 8, 16][: 5 if len(design.leaf) < 600 else 3]
    for n_more in n_draws * np.array([1, *doublings]):
        for allocation, masses in islice(sweeps, n_more):
            mean += masses[1]
            allocated += allocation
            inverse += allocation * (1 / (masses[2] + 1e-200)).take(design.piece)
            traces.append(masses[0].take(piece))
        mixing = _mixing((np.array(traces) * value).sum(axis=1), n_histograms)
        if not (needed & mixes_badly(mixing, n_shifts)).any():
            break
    mean /= len(traces)
    excess = (inverse * mean.take(design.piece) - allocated).sum(axis=0)
    ratios = 1 / (1 + excess / (len(traces) * design.counts))

    held_out = np.ones(forest.histograms.shape)
    sizes = [n_shifts * np.count_nonzero(histogram) for histogram in forest.histograms]
    for k, part in enumerate(np.split(ratios, np.cumsum(sizes)[:-1])):
        held_out[k][forest.histograms[k] > 0] = part.reshape(n_shifts, -1).mean(axis=0)
    return Run(mean.reshape(n_histograms, n_shifts, -1), held_out, mixing)


def draw_trees(forest: Forest, rng: np.random.Generator) -> Iterator[tuple[int, Array]]:
    """Yield for ever a shift and its tree's piece masses, (2, n_pieces): a draw and its
    conditional mean. The forest has one histogram."""
    for _, masses in iterate(rng, forest, forest.design()):
        trees = masses[:2].reshape(2, len(forest.shifts), -1).swapaxes(0, 1)
        yield from zip(forest.shifts, trees, strict=True)
