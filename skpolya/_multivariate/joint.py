"""The density of several columns: a weighted blend of planes and mapped Student mixtures."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skpolya._arrays import log_sum
from skpolya._laws.refinement import tabulate
from skpolya._laws.slices import Slice, SliceMixture
from skpolya._laws.table import Table
from skpolya._multivariate.mapped import Mapped
from skpolya._multivariate.plane import Plane
from skpolya._records import stored
from skpolya._types import Array


@stored("joint")
@dataclass(frozen=True, eq=False)
class Joint:
    """Σ weights·parts, on ``bounds`` (d, 2)."""

    weights: Array
    parts: tuple[Plane | Mapped, ...]
    bounds: Array

    def logpdf(self, X: Array) -> Array:
        """Evaluate the log density at the rows of ``X`` (n, d)."""
        logs = np.array([part.logpdf(X) for part in self.parts])
        return log_sum(logs + np.log(self.weights)[:, None])

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw (n_samples, d) rows."""
        sizes = rng.multinomial(n_samples, self.weights)
        rows = [part.sample(size, rng) for part, size in zip(self.parts, sizes, strict=True)]
        return np.concatenate(rows).take(rng.permutation(n_samples), axis=0)

    def conditional(self, column: int, X: Array | None) -> SliceMixture:
        """Return the laws of ``column`` given the rest of each row of ``X`` (n, d), if any."""
        slices: list[Slice] = []
        logs = []
        for weight, part in zip(self.weights, self.parts, strict=True):
            for each in part.slices(column, X):
                slices.append(each)
                logs.append(np.log(weight) + each.log_mass)
        low, high = self.bounds[column]
        return SliceMixture(tuple(slices), np.array(logs) - log_sum(np.array(logs)), (low, high))

    def marginal(self, column: int) -> Table:
        """Integrate out the other columns, and tabulate the result."""
        law, bounds = self.conditional(column, None), self.bounds[column]
        levels = ndtr(np.linspace(-5.5, 5.5, 221))
        quantiles = law.ppf(levels, np.zeros(len(levels), np.intp))
        knots = np.append(quantiles, bounds[np.isfinite(bounds)])
        left, right = np.abs(quantiles[[0, -1]] - np.median(quantiles)) * np.isinf(bounds)
        return tabulate(
            lambda x: np.exp(law.logpdf(x, np.zeros(len(x), np.intp))), knots, (left, right)
        )
