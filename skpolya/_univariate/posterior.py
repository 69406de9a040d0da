"""Posterior draws of the adaptive fit.

A fit keeps no draws, only the counts and weights from which its chains can be run again. So it
stays small, and any number of fresh draws can be had.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skpolya._base_measures.measure import Base
from skpolya._data.cells import Cells
from skpolya._data.units import Frame
from skpolya._records import stored
from skpolya._tree.chains import Recipe, draw_trees
from skpolya._tree.interpolation import interpolate
from skpolya._types import Array

_NUDGE = 0.02


def _perturbed(base: Base, steps: Array, z: Array) -> Iterator[tuple[Array, Array]]:
    """Yield G and g at ``z`` after each of ``steps``, to first order.

    A mixture's parameters lie along curved ridges, which full steps would leave.
    """
    cdf, pdf = base.evaluate(z)
    for step in steps:
        new_cdf, new_pdf = base.moved(_NUDGE * step).evaluate(z)
        density = (pdf + (new_pdf - pdf) / _NUDGE).clip(0, 4 * np.maximum(pdf, new_pdf))
        yield (cdf + (new_cdf - cdf) / _NUDGE).clip(0, 1), density


@stored("column posterior")
@dataclass(frozen=True, eq=False)
class ColumnPosterior:
    """The members of a one-column ensemble.

    Attributes
    ----------
    bases : the flat base, then the fitted ones, in the units of ``frame``.
    roots : for each base, a root of the covariance of its parameters, along `Base.moved`'s axes.
    histograms : (2, n_bins) the counts under the first two bases, which carry trees.
    members : (2, n_members) each member's base and depth.
    weights : (n_members,)
    tail, tail_share : the heavy-tailed component and its mass.
    cells, n_rows : the values that keep their own cells, and the evidence of the other rows.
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

    def _draw_member(
        self, member: int, z: Array, n_draws: int, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Draw the base's parameters from their normal approximation, and its trees by Gibbs."""
        which, depth = (int(each) for each in self.members[:, member])
        root, periodic = self.roots[which], (self.frame.periodic,)
        noise = rng.standard_normal((n_draws, len(root)))
        steps = noise @ root if root.ndim == 2 else noise * root
        bases = _perturbed(self.bases[which], steps, z)
        if not depth:
            yield from (pdf for _, pdf in bases)
            return
        forest = self.recipe.forest(depth, self.histograms[which : which + 1], periodic)
        for (u, pdf), (shift, masses) in zip(bases, draw_trees(forest, rng), strict=False):
            heights = forest.density(masses[0], shift, max(256, 8 * 2**depth))
            yield pdf * interpolate(heights, [u], periodic)

    def draw(self, x: Array, n_draws: int, rng: np.random.Generator) -> Array:
        """Draw the density at ``x``: (n_draws, n). The functions drawn do not depend on ``x``."""
        (z, slope), draws = self.frame.standardise(x), np.empty((n_draws, len(x)))
        members = rng.choice(len(self.weights), n_draws, p=self.weights)
        for member in np.unique(members):
            rows = np.flatnonzero(members == member)
            for row, draw in zip(rows, self._draw_member(member, z, len(rows), rng), strict=True):
                draws[row] = draw
        smooth = 1 - self.cells.shares.sum()
        shares = rng.dirichlet(np.append(smooth, self.cells.shares) * self.n_rows / smooth, n_draws)
        draws *= 1 - self.tail_share
        draws += self.tail_share * self.tail.evaluate(z)[1]
        draws *= shares[:, :1] * slope
        if self.cells.shares.size:
            draws += shares[:, 1:] @ self.cells.pdf(x)
        return draws
