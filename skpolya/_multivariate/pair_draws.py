"""Posterior draws of a fit to two columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from skpolya._laws.table import Table
from skpolya._records import stored
from skpolya._tree.recipe import Recipe
from skpolya._tree.spline_basis import restrict
from skpolya._tree.tree_draws import draw_trees
from skpolya._types import Array

# Stored models' bands rely on the first two of these.
_SCORE_RANGE = 0.995  # Of the ranks, which bounds the scores.
_MOST_TILT = 1.0  # In the log density, so that a handful of rows still gives finite draws.
_TILT = 1.4  # Widens that approximation, which takes the family as known.
_LEAST_BINS, _BINS_A_LEAF = 1024, 16  # Along an axis, on which draws are read.
_LEAST_TREES = 16  # That a depth's mean is taken over, however few draws it has.
_DOUBTFUL_ROWS = 25  # More would widen the bands of small samples further.


def shape_terms(u: Array, periodic: tuple[bool, ...]) -> Array:
    """Return five functions (5, n) of points ``u`` (2, n) of the unit square.

    They are the statistics of a normal law of the scores, or of a von Mises law on a circle.
    """
    scores = ndtri(0.5 + (u - 0.5) * _SCORE_RANGE)
    first, second = (
        (np.sin(2 * np.pi * v), np.cos(2 * np.pi * v)) if wraps else (z, z * z)
        for v, z, wraps in zip(u, scores, periodic, strict=True)
    )
    return np.array([*first, *second, first[0] * second[0]])


def fit_tilt(u: Array, counts: Array, n_rows: float, periodic: tuple[bool, ...]) -> Array:
    """Scale the `shape_terms` by Laplace's approximation: each coefficient has variance 1/n."""
    terms = shape_terms(u, periodic)
    mean = terms @ counts / counts.sum()
    covariance = (terms.T - mean).T * counts @ (terms.T - mean) / counts.sum()
    root = np.linalg.inv(np.linalg.cholesky(n_rows * covariance + np.eye(len(mean)))).T
    return _TILT * np.vstack([root, -mean @ root])


def widening_for(n_rows: float) -> float:
    """Return `PlanePosterior.widening`: a few dozen rows leave more doubt than their trees show."""
    return 1 + _DOUBTFUL_ROWS / (n_rows + _DOUBTFUL_ROWS / 2)


@stored("plane posterior")
@dataclass(frozen=True, eq=False)
class PlanePosterior:
    """The tensor forests of two columns.

    Attributes
    ----------
    cells, counts : the occupied cells, in row-major order, of a grid of ``n_bins`` an axis.
    depths, weights : (n_depths,)
    tilt : (6, 5) from `shape_terms` and a 1, to five functions whose coefficients in the log
        density are standard normal. They stand for the doubt in the margins' places and spreads and
        in the correlation, which the trees take as given. None leaves it out.
    widening : the power to which the draws' ratios to their mean are raised.
    """

    bases: tuple[Table, ...]
    periodic: tuple[bool, ...]
    cells: Array
    counts: Array
    n_bins: int
    depths: Array
    weights: Array
    recipe: Recipe
    tilt: Array | None
    widening: float

    def draw_ratios(self, X: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Return draws of the forests over their means, at the rows of ``X``: (n_draws, n)."""
        histogram = np.zeros((1, self.n_bins, self.n_bins), np.int64)
        histogram.flat[self.cells] = self.counts
        u = np.array([base.cdf(x) for base, x in zip(self.bases, X.T, strict=True)])
        ratios = np.empty((n_draws, len(X)))
        depths = rng.choice(self.depths, n_draws, p=self.weights)
        noise = None if self.tilt is None else rng.standard_normal((n_draws, self.tilt.shape[1]))
        for depth in np.unique(depths).tolist():
            forest = self.recipe.forest(depth, histogram, self.periodic)
            n_bins = max(_LEAST_BINS, _BINS_A_LEAF * 2**depth)
            bins = tuple(np.minimum(u * n_bins, n_bins - 1).astype(np.intp))
            bases = {shift: restrict(forest.bases(shift, n_bins), bins) for shift in forest.shifts}
            rows = np.flatnonzero(depths == depth)
            mean, n_trees = np.zeros(len(X)), max(len(rows), _LEAST_TREES)
            for k, (shift, masses) in zip(range(n_trees), draw_trees(forest, rng), strict=False):
                piece, value, *_ = bases[shift]
                draw, expected = (
                    np.einsum("cnw,nw->cn", masses.take(piece, axis=1), value) + forest.floor
                )
                ratios[rows[k % len(rows)]] = draw
                mean += expected / n_trees
            ratios[rows] = (ratios[rows] / mean) ** self.widening
        if self.tilt is not None:
            terms = np.vstack([shape_terms(u, self.periodic), np.ones(len(X))])
            ratios *= np.exp(noise @ (self.tilt.T @ terms).clip(-_MOST_TILT, _MOST_TILT))
        return ratios
