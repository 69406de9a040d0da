"""Posterior draws of the adaptive fit.

A fit keeps no draws, only the counts and weights from which its chains can be run again. So it
stays small, and any number of fresh draws can be had.
"""

from dataclasses import dataclass

import numpy as np

from skpolya._base_measures.batch import Batch
from skpolya._base_measures.measure import FAR, Base
from skpolya._data.cells import Cells
from skpolya._data.units import Frame
from skpolya._parallel import blocks_of
from skpolya._records import stored
from skpolya._tree.interpolation import neighbours
from skpolya._tree.recipe import Recipe
from skpolya._tree.tree_draws import draw_densities
from skpolya._types import Array
from skpolya._univariate.members import fine_bins
from skpolya._univariate.observations import CensoredRows
from skpolya._univariate.open_ends import OpenEnd, draw_warped

_STEP = 0.02  # Of the narrowest component, for slopes in x. Less would show a cusp as a jump.
_MAX_FACTOR = 4.0  # The most by which a draw of a base may exceed the fitted one.
_MAX_CELLS = 2**21  # Parameters times points in one pass.


def _perturbed(base: Base, steps: Array, z: Array) -> tuple[Array, Array]:
    """Return G and g at ``z`` after each of ``steps``, to first order: (n_steps, n) each.

    A mixture's parameters lie along curved ridges, which full steps would leave.
    """
    cdf, pdf = base.evaluate(z)
    if not steps.any():
        return cdf[None], pdf[None]
    rises, slopes = np.empty((2, len(steps), len(z)))
    for (some,) in blocks_of(len(z), _MAX_CELLS // steps.shape[1]):
        stretch = 1.0 if base.warp is None else base.warp.convert(z[some])[1] + 1e-100
        half = np.maximum(
            _STEP * np.abs(base.components[1]).min() / stretch,
            1e-13 * np.abs(z[some].clip(-FAR, FAR)),
        )
        batch = Batch([base], np.concatenate([base.bounds, z[some] - half, z[some] + half]))
        below, derivatives = batch.cumulative(batch.start, [True])
        changes = steps @ derivatives / max(below[0, 1] - below[0, 0], 1e-100)
        before, after = np.split(changes[:, 2:], 2, axis=1)
        growth = changes[:, 1:2] - changes[:, :1]  # Of the mass within the bounds.
        rises[:, some] = (before + after) / 2 - changes[:, :1] - growth * cdf[some]
        slopes[:, some] = (after - before) / (2 * half) - growth * pdf[some]
    return (cdf + rises).clip(0, 1), (pdf + slopes).clip(0, _MAX_FACTOR * pdf)


@stored("column posterior")
@dataclass(frozen=True, eq=False)
class ColumnPosterior:
    """The members of a one-column ensemble.

    Attributes
    ----------
    bases : the flat bases, then the fitted ones, in the units of ``frame``.
    roots : for each base, a root of the covariance of its parameters, as in `FittedBase.root`.
    histograms : (n_planted, n_bins) the counts under the first few bases, which carry trees.
    members : (2, n_members) each member's base and depth.
    weights : (n_members,)
    tail, tail_share : the heavy-tailed component and its mass.
    cells, n_rows : the values that keep their own cells, and the evidence of the other rows.
    censored : the rows that are not in the histograms, in the units of ``frame``.
    open_ends : the tails that those rows hide.
    """

    frame: Frame
    bases: tuple[Base, ...]
    roots: tuple[Array, ...]
    histograms: Array
    members: Array
    weights: Array
    recipe: Recipe
    tail: Base
    tail_share: float
    cells: Cells
    n_rows: float
    censored: CensoredRows | None = None
    open_ends: tuple[OpenEnd, ...] = ()

    def _draw_member(self, member: int, z: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the base's parameters from their normal approximation, and its trees by Gibbs."""
        which, depth = (int(each) for each in self.members[:, member])
        base, root, periodic = self.bases[which], self.roots[which], self.frame.periodic
        noise = rng.standard_normal((n_draws, len(root)))
        u, pdf = _perturbed(base, noise @ root if root.ndim == 2 else noise * root, z)
        if not depth:
            return pdf
        censored = self.censored and self.censored.under([base])
        forest = self.recipe.forest(
            depth, self.histograms[which : which + 1], (periodic,), censored
        )
        heights = draw_densities(
            forest, n_draws, fine_bins(depth), self.recipe.constants.hidden_concentration, rng
        )
        lower, upper, share = neighbours(u, heights.shape[1], periodic)
        left, right = (np.take_along_axis(heights, side, axis=1) for side in (lower, upper))
        return pdf * (left + share * (right - left))

    def _draw_members(self, z: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Pick a member for each draw, by its weight."""
        draws = np.empty((n_draws, len(z)))
        members = rng.choice(len(self.weights), n_draws, p=self.weights)
        for member in np.unique(members).tolist():
            rows = np.flatnonzero(members == member)
            draws[rows] = self._draw_member(member, z, len(rows), rng)
        return draws

    def draw(self, x: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the density at ``x``: (n_draws, n). The functions drawn do not depend on ``x``."""
        z, slope = self.frame.standardise(x)
        draws = draw_warped(self.open_ends, lambda z: self._draw_members(z, n_draws, rng), z, rng)
        smooth = 1 - self.cells.shares.sum()
        shares = rng.dirichlet(np.append(smooth, self.cells.shares) * self.n_rows / smooth, n_draws)
        draws *= 1 - self.tail_share
        draws += self.tail_share * self.tail.pdf(z)
        draws *= shares[:, :1] * slope
        if self.cells.shares.size:
            draws += shares[:, 1:] @ self.cells.pdf(x)
        return draws
