"""The aggregated leaves of one tree, as a basis of functions on [0, 1)."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its subpackages load on first use, so that workers start sooner.
from scipy.sparse import csr_array

from skpolya._records import stored
from skpolya._tree.aggregation import aggregated_leaf, aggregated_leaf_integral
from skpolya._types import Array

BELOW_ONE = 1 - 2.0**-53
FINE = 256  # Cells in a leaf for the clipped mass, which errs only where the spline changes sign.


@stored("splines")
@dataclass(frozen=True)
class Splines:
    """The functions K·B(Kx − j), where B is a leaf after m aggregation steps of q trees.

    ``ends`` says what happens at 0 and 1:

    - ``"periodic"``: j runs modulo K.
    - ``"free"``: j runs modulo K + m, so the two ends have their own coefficients (DPA, CPA).
    - ``"extended"``: the polynomial pieces next to m/K and 1 − m/K continue to the ends, where
      they may be negative, and the last m of the K functions are zero (SPT).
    """

    depth: int
    degree: int
    n_trees: int | None
    ends: str

    @property
    def n_leaves(self) -> int:
        return 1 << self.depth

    @property
    def size(self) -> int:
        """The number of functions."""
        return self.n_leaves + (self.degree if self.ends == "free" else 0)

    @property
    def n_extended(self) -> int:
        """The number of leaves at each end in which the functions are extrapolated."""
        return self.degree if self.ends == "extended" else 0

    @property
    def steps_per_leaf(self) -> float:
        """The number of cells in a leaf on which the functions are constant; may be infinite."""
        return 1 if self.degree == 0 else self.n_trees or np.inf

    def local(self, x: Array) -> tuple[Array, Array]:
        """Return the indices and values of the functions that reach ``x``: (len(x), m + 1) each."""
        n_leaves, degree = self.n_leaves, self.degree
        position = np.minimum(x, BELOW_ONE) * n_leaves
        if self.n_extended and len(x):
            knots = np.arange(n_leaves + 1.0)
            design = scipy.interpolate.BSpline.design_matrix(
                position, knots, degree, extrapolate=True
            )
            return design.indices.reshape(len(x), -1), n_leaves * design.data.reshape(len(x), -1)
        leaf, lags = position.astype(int), np.arange(degree + 1)
        within = np.minimum(position - leaf, 1 - 2.0**-48)  # Adding a lag must not round it to 1.
        values = aggregated_leaf(within[:, None] + lags, degree, self.n_trees)
        return (leaf[:, None] - lags) % self.size, n_leaves * values

    def matrix(self, x: Array) -> csr_array:
        """Evaluate every function at ``x``: shape (len(x), size)."""
        return self.scatter(*self.local(x))

    def scatter(self, indices: Array, values: Array) -> csr_array:
        """Arrange the result of `local` as a matrix of shape (len(x), size)."""
        starts = np.arange(len(values) + 1) * (self.degree + 1)
        return csr_array((values.ravel(), indices.ravel(), starts), (len(values), self.size))

    def integrals(self) -> Array:
        """Integrate every function over [0, 1): shape (size,)."""
        if self.n_extended:
            return self._masses(np.arange(self.n_leaves), self.n_leaves).sum(axis=0)
        first = np.arange(-self.degree, self.n_leaves)
        limits = np.stack([-first, self.n_leaves - first]).astype(float)
        below, above = aggregated_leaf_integral(limits, self.degree, self.n_trees)
        return np.bincount(first % self.size, above - below)

    def end_masses(self, per_leaf: int) -> csr_array:
        """Integrate every function over each of ``per_leaf`` cells of the extrapolated leaves.

        The shape is (2·n_extended·per_leaf, size).
        """
        n_cells, first = self.n_leaves * per_leaf, np.arange(self.n_extended * per_leaf)
        return self._masses(np.append(first, n_cells - 1 - first), n_cells)

    def _masses(self, cells: Array, n_cells: int) -> csr_array:
        """Integrate over ``cells``, of ``n_cells`` equal ones. Gauss's rule is exact in a leaf."""
        nodes, weights = np.polynomial.legendre.leggauss(self.degree // 2 + 1)
        parts = [self.local((cells + (node + 1) / 2) / n_cells) for node in nodes]
        values = np.tensordot(weights / (2 * n_cells), [part[1] for part in parts], 1)
        return self.scatter(parts[0][0], values)

    def normalise(self, coefficients: Array, floors: Array) -> tuple[Array, Array]:
        """Scale ``coefficients`` (n_draws, size) and ``floors`` (n_draws,) to give densities."""
        totals = coefficients @ self.integrals() + floors
        if self.n_extended:
            masses = self.end_masses(FINE)
            for start in range(0, len(totals), 256):
                block = slice(start, start + 256)
                totals[block] -= np.minimum(masses @ coefficients[block].T, 0).sum(axis=0)
        return coefficients / totals[:, None], floors / totals

    def evaluate(self, coefficients: Array, floors: Array, x: Array) -> Array:
        """Return the positive part of each spline, plus its floor: shape (n_draws, len(x))."""
        return np.maximum(self.matrix(x) @ coefficients.T, 0).T + floors[:, None]
