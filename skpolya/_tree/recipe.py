"""The forests of the adaptive prior, and how the user's choices make one."""

from math import prod
from typing import NamedTuple

import numpy as np

from skpolya._records import stored
from skpolya._tree.shrinkage import Constants, Shrinkage, markov_shrinkage
from skpolya._tree.spline_basis import Axis, Basis, expand, shifted_basis
from skpolya._types import Array

_FEW_BINS = 64  # So few bins cost next to nothing, whatever the depth.


def coarsen(histograms: Array, n_bins: int) -> Array:
    """Merge the bins of (n_histograms, n[, n]) ``histograms`` down to ``n_bins`` an axis."""
    for axis in range(1, histograms.ndim):
        starts = np.arange(0, histograms.shape[axis], histograms.shape[axis] // n_bins)
        histograms = np.add.reduceat(histograms, starts, axis=axis)
    return histograms


def bins_for(depth: int, n_axes: int, n_rows: float) -> int:
    """Return the bins an axis on which a pair is fitted: four a leaf, or two on a large map."""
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
