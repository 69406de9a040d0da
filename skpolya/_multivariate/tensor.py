"""The tensor-product forest of two columns."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from skpolya._arrays import make_locator, whole_counts
from skpolya._laws.table import Table
from skpolya._multivariate.pair_draws import PlanePosterior, fit_tilt, widening_for
from skpolya._multivariate.plane import Plane
from skpolya._multivariate.points import Points
from skpolya._parallel import Workers, blocks_of
from skpolya._tree.depths import DEPTH_PENALTY, SHALLOWEST, Chains, Diagnostics, useful_depths
from skpolya._tree.interpolation import interpolate
from skpolya._tree.recipe import Recipe, bins_for, coarsen
from skpolya._tree.settings import Settings
from skpolya._tree.stacking import stack
from skpolya._types import Array

MAX_PAIR_DEPTH = 9
_FAINT_ROWS = 0.2  # A leaf that expects fewer rows than this fades out.
_N_SWEEPS = 16  # Of each depth's chains, unless they mix badly.
_LEAST_BINS = 128  # An axis. Fewer would show as facets on a shallow forest.
_STRETCH = 2**21  # Rows that repay a histogram of their own.


class Tensor(NamedTuple):
    """The forests of each depth over one pair of bases.

    Attributes
    ----------
    histogram : (n_bins, n_bins) the counts on the finest bins of the unit square.
    heights : for each depth, f_U on bins of its own.
    ratios : for each depth, what leaving one row out of a bin does to f_U there.
    held_out : (n_depths, n) the leave-one-out log density of some of the rows.
    penalties : (n_depths,) the nats that each pays for its complexity.
    weights : (n_depths,) among themselves, so that bands are right even if other members win.
    tilt : as in `PlanePosterior`.
    """

    bases: tuple[Table, ...]
    periodic: tuple[bool, ...]
    histogram: Array
    depths: Array
    heights: list[Array]
    ratios: list[Array]
    held_out: Array
    penalties: Array
    weights: Array
    diagnostics: Diagnostics
    tilt: Array

    def posterior(self, recipe: Recipe) -> PlanePosterior:
        """Keep what is needed to run the chains again."""
        cells = np.flatnonzero(self.histogram).astype(np.int32)
        counts, n_bins = self.histogram.flat[cells], len(self.histogram)
        return PlanePosterior(
            self.bases,
            self.periodic,
            cells,
            counts,
            n_bins,
            self.depths,
            self.weights,
            recipe,
            self.tilt,
            widening_for(float(counts.sum())),
        )

    def plane(self, weights: Array, held_out: bool = False) -> Plane:
        """Blend the depths; if ``held_out``, as each bin would be with one row fewer."""
        n_bins = max(len(self.heights[k]) for k in np.flatnonzero(weights))
        middles = (np.arange(n_bins) + 0.5) / n_bins
        total, mass = np.zeros((n_bins, n_bins)), 0.0
        for weight, heights, ratios in zip(weights, self.heights, self.ratios, strict=True):
            if weight:
                for wraps in self.periodic[::-1]:
                    heights = interpolate(heights, [middles], (wraps,)).T
                bins = (middles * len(ratios)).astype(np.intp)
                total += weight * heights * (ratios[np.ix_(bins, bins)] if held_out else 1)
                mass += weight * heights.mean()
        return Plane(self.bases, self.periodic, (total / mass).clip(1e-30).astype(np.float32))


def _base(margin: Table, n_rows: float, periodic: bool) -> Table:
    """Flatten a margin to its square root, which gives sparse regions their share of the cells.

    Beyond the rows it falls as the margin does.
    """
    ends = margin.ppf(np.array([1, n_rows + 1]) / (n_rows + 2))
    left, right = margin.tail_scales
    lift = margin.logpdf(margin.knots if periodic else margin.knots.clip(*ends)) / 2
    return Table.normalised(margin.knots, margin.log_values - lift, (left, right))


def _bin(
    bases: tuple[Table, ...], points: Points, checked: Array, n_bins: int, workers: Workers
) -> tuple[Array, Array]:
    """Count the complete rows on ``n_bins`` an axis, flattened; also find the ``checked`` rows."""
    rows, counts = points.rows, points.counts
    first, second = (
        make_locator(np.maximum.accumulate(base.ppf(np.arange(1, n_bins) / n_bins)), len(rows))
        for base in bases
    )

    def cells(some: Array) -> Array:
        return first(some[:, 0]) * n_bins + second(some[:, 1])

    def count(stretch: slice) -> Array:
        own = rows[stretch]
        weights = counts[stretch] * ~(np.isnan(own[:, 0]) | np.isnan(own[:, 1]))
        found = np.concatenate([cells(own[block]) for (block,) in blocks_of(len(own))])
        return np.bincount(found.clip(0, n_bins**2 - 1), weights, n_bins**2)

    tasks = blocks_of(len(rows), _STRETCH)
    totals = reduce(np.add, workers.scan(count, tasks))
    return totals, cells(checked)


def _faded(heights: Array, faint: float) -> Array:
    """Fade out the ``heights`` below ``faint``.

    There the forest shows only its prior, which is flat. That would swamp every conditional law
    where rows thin out, so those places are left to the other members.
    """
    return heights**3 / (heights**2 + faint**2 + 1e-300)


def _read_off(
    chains: Chains, corners: Array, u: list[Array], periodic: tuple[bool, ...], n_rows: float
) -> tuple[list[Array], Array]:
    """Return each depth's f_U, and its leave-one-out logarithm at the points ``u``.

    ``corners`` (2, n) are those of the cells in which the points were counted. Infinite ``n_rows``
    fade nothing.
    """
    heights, held_out = [], []
    for forest, run in zip(chains.forests, chains.runs, strict=True):
        size = forest.histograms.shape[1]
        mean = forest.mean_density(run.masses[0], max(size, _LEAST_BINS))
        ratios = run.held_out[0][tuple((corners * size).astype(np.intp))]
        faint = _FAINT_ROWS * 4 ** forest.axes[0].depth / n_rows
        heights.append(_faded(mean, faint) / (mass := _faded(mean, faint).mean()))
        left_out = _faded(interpolate(mean, u, periodic) * ratios, faint) / mass
        held_out.append(np.log(left_out + 1e-300))
    return heights, np.array(held_out)


def fit_tensor(
    points: Points, checked: Array, counts: Array, margins: list[Table], settings: Settings
) -> Tensor:
    """Bin the points once and run each depth's chains.

    The depths are judged on the rows ``checked``, which have these ``counts``.
    """
    columns = [column for column in points.columns if column is not None]
    periodic, whole = tuple(column.periodic for column in columns), ~np.isnan(checked).any(axis=1)
    n_rows = points.total
    bases = tuple(
        _base(margin, n_rows, wraps) for margin, wraps in zip(margins, periodic, strict=True)
    )
    # Cells finer than the grid of rounded columns would show the grid.
    n_levels = max(column.n_levels for column in columns)
    deepest = int(
        np.clip(min(np.log2(n_rows) / 3 + 3, np.log2(n_levels) + 1), SHALLOWEST, MAX_PAIR_DEPTH)
    )
    deepest = max(settings.deepest(deepest), 1)
    n_bins = bins_for(deepest, 2, n_rows)
    totals, cells = _bin(bases, points, checked[whole], n_bins, settings.workers)
    histogram = whole_counts(np.append(0, totals.cumsum()))
    histogram = histogram.reshape(1, n_bins, n_bins)
    if settings.depths:
        depths = np.unique(np.maximum(settings.depths, 1))
    else:
        depths = np.array(useful_depths(histogram[0], deepest, settings.is_noiseless))
    if settings.is_noiseless:
        histogram = coarsen(histogram, 2 << depths[-1])
    forests = [settings.recipe.forest(int(d), histogram, periodic) for d in depths]
    chains = Chains(forests, _N_SWEEPS, settings)

    corners = np.array(np.divmod(cells, n_bins)) / n_bins
    pairs = list(zip(bases, checked[whole].T, strict=True))
    u, log_base = [base.cdf(x) for base, x in pairs], sum(base.logpdf(x) for base, x in pairs)
    penalties = DEPTH_PENALTY * depths**2
    while True:
        heights, held_out = _read_off(
            chains, corners, u, periodic, np.inf if settings.has_kernel else n_rows
        )
        weights = stack(held_out, counts[whole], penalties * counts.sum() / n_rows)
        if not chains.lengthen(weights):
            break
    tensor = Tensor(
        bases,
        periodic,
        forests[-1].histograms[0],
        depths,
        heights,
        [run.held_out[0] for run in chains.runs],
        np.empty((len(depths), len(checked))),
        penalties,
        weights,
        chains.diagnose(weights),
        fit_tilt(np.array(u), counts[whole], n_rows, periodic),
    )
    tensor.held_out[:, whole] = held_out + log_base
    if not whole.all():
        planes = map(tensor.plane, np.eye(len(depths)))
        tensor.held_out[:, ~whole] = [plane.logpdf(checked[~whole]) for plane in planes]
    return tensor
