"""Posterior draws of a fit to two columns."""

from dataclasses import dataclass

import numpy as np

from skpolya._laws.table import Table
from skpolya._records import stored
from skpolya._tree.chains import Recipe, draw_trees
from skpolya._tree.spline_basis import restrict
from skpolya._types import Array


@stored("plane posterior")
@dataclass(frozen=True, eq=False)
class PlanePosterior:
    """The tensor forests of two columns.

    Attributes
    ----------
    cells, counts : the occupied cells, in row-major order, of a grid of ``n_bins`` an axis.
    depths, weights : (n_depths,)
    """

    bases: tuple[Table, ...]
    periodic: tuple[bool, ...]
    cells: Array
    counts: Array
    n_bins: int
    depths: Array
    weights: Array
    recipe: Recipe

    def draw_ratios(self, X: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Return draws of the forests over their means, at the rows of ``X``: (n_draws, n)."""
        histogram = np.zeros((1, self.n_bins, self.n_bins), np.int64)
        histogram.flat[self.cells] = self.counts
        u = np.array([base.cdf(x) for base, x in zip(self.bases, X.T, strict=True)])
        ratios = np.empty((n_draws, len(X)))
        depths = rng.choice(self.depths, n_draws, p=self.weights)
        for depth in np.unique(depths).tolist():
            forest = self.recipe.forest(depth, histogram, self.periodic)
            n_bins = max(1024, 16 * 2**depth)
            bins = tuple(np.minimum(u * n_bins, n_bins - 1).astype(np.intp))
            bases = {shift: restrict(forest.bases(shift, n_bins), bins) for shift in forest.shifts}
            rows = np.flatnonzero(depths == depth)
            mean, n_trees = np.zeros(len(X)), max(len(rows), 16)
            for k, (shift, masses) in zip(range(n_trees), draw_trees(forest, rng), strict=False):
                piece, value, *_ = bases[shift]
                draw, expected = (
                    np.einsum("cnw,nw->cn", masses.take(piece, axis=1), value) + forest.floor
                )
                ratios[rows[k % len(rows)]] = draw
                mean += expected / n_trees
            ratios[rows] /= mean
        return ratios
