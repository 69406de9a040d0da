"""The loop round the adaptive prior's sweep: the chains of one depth, and what they yield."""

from collections.abc import Iterator
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np

from skpolya._records import stored
from skpolya._tree.diagnostics import diagnose
from skpolya._tree.shrinkage import Constants, Shrinkage, markov_shrinkage
from skpolya._tree.spline_basis import Axis, Basis, expand, interval_means, restrict, shifted_basis
from skpolya._tree.sweep import Block, Design, allocate, join, update_trees
from skpolya._types import Array

_N_WARM_UP, _N_CENSORED_WARM_UP = 2, 8  # The fewest sweeps with expectations in place of draws.
_N_DISCARDED = 2  # Sweeps with draws after the warm-up, which has done most of their work.
_OVERSHOOT = 0.8  # Each warm-up sweep goes this much further, which nearly halves their number.
_N_PROBES = 8  # Bins of each tree at which mixing is judged.
_N_CHAINS, _N_CENSORED_CHAINS = 4, 16  # The most for each shift, when trees are drawn.
_DOUBLINGS = (1, 2, 4, 8, 16)  # Lengths added to a chain that mixes badly; only the first three
_FEW_PIECES = 600  # from this many pieces.
_SHARPNESS = 4  # A split's ceiling rises as this power of the share of its rows that are hidden.
_FEW_BINS = 64  # So few bins cost next to nothing, whatever the depth.


def coarsen(histograms: Array, n_bins: int) -> Array:
    """Merge the bins of (n_histograms, n[, n]) ``histograms`` down to ``n_bins`` an axis."""
    for axis in range(1, histograms.ndim):
        starts = np.arange(0, histograms.shape[axis], histograms.shape[axis] // n_bins)
        histograms = np.add.reduceat(histograms, starts, axis=axis)
    return histograms


def bins_for(depth: int, n_axes: int, n_rows: float) -> int:
    """Return the bins an axis on which a depth is fitted: four a leaf, or two on a large map."""
    return int(2**depth * (2 if n_axes == 2 and depth > 4 and n_rows > 50_000 else 4))


class Censored(NamedTuple):
    """Rows known only to lie in intervals.

    Attributes
    ----------
    ends : (n_histograms, 2, n_intervals) in [0, 1], under each histogram's base.
    counts : (n_intervals,) whole numbers.
    """

    ends: Array
    counts: Array


class Forest(NamedTuple):
    """Shifted trees of one depth over one or more histograms, with a chain for each.

    Attributes
    ----------
    axes : one or two, of equal depth.
    histograms : (n_histograms, n_bins[, n_bins]) whole counts on equal bins of the unit cube.
    prior : the law of the concentrations, or a for each level of the tree.
    floor : τ.
    shifts : which trees of `shifted_basis` grow over each histogram.
    seam_concentration : as in `Constants`.
    censored : rows of one column that are not in the histograms.
    """

    axes: tuple[Axis, ...]
    histograms: Array
    prior: Shrinkage | Array
    floor: float
    shifts: tuple[int, ...]
    seam_concentration: float
    censored: Censored | None

    @property
    def n_pieces(self) -> int:
        return prod(len(basis.leaf) for basis in self.bases(0, self.histograms.shape[1]))

    def bases(self, shift: int, n_bins: int) -> list[Basis]:
        return [shifted_basis(axis, shift + 2 * k, n_bins) for k, axis in enumerate(self.axes)]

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

    def n_bins(self, depth: int) -> int:
        """Return the number of bins on which one column is fitted at this depth."""
        return max(self.constants.bins_per_leaf << depth, min(4 << depth, _FEW_BINS))

    def forest(
        self,
        depth: int,
        histograms: Array,
        periodic: tuple[bool, ...],
        censored: Censored | None = None,
    ) -> Forest:
        """Return the forest of this depth over ``histograms``, which may be too fine for it."""
        n_rows = max(float(histograms[0].sum() + (censored.counts.sum() if censored else 0)), 1.0)
        constants = self.constants
        n_bins = self.n_bins(depth) if len(periodic) == 1 else bins_for(depth, 2, n_rows)
        histograms = coarsen(histograms, min(n_bins, histograms.shape[1]))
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
            else np.resize(self.concentration, depth).repeat(len(axes))
        )
        shifts = tuple(range(constants.n_shifts))
        return Forest(
            axes, histograms, prior, floor, shifts, constants.seam_concentration, censored
        )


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
    return (mixing[:, 0] <= 4 * n_shifts) | (mixing[:, 1] >= 1.3)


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


def draw_trees(forest: Forest, rng: np.random.Generator) -> Iterator[tuple[int, Array]]:
    """Yield for ever a shift and its tree's piece masses, (2, n_pieces): a draw and its
    conditional mean. The forest has one histogram."""
    for _, masses in iterate(rng, [forest], design_of([forest])):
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
        for _ in range(_N_DISCARDED):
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
    n_chains = min(-(-n_draws // n_shifts), _N_CENSORED_CHAINS if censored else _N_CHAINS)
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
