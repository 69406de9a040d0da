"""Mixtures of multivariate Student laws. Points are columns here: arrays have shape (d, n)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from skpolya._arrays import log_sum, map_chunks
from skpolya._records import stored
from skpolya._types import Array

_BLOCK = 2**16  # Numbers in a temporary that should stay in cache.


def log_student(squares: Array, freedom: float, n_columns: int) -> Array:
    """Return the standard Student log density at squared distances from its centre."""
    power = (freedom + n_columns) / 2
    constant = gammaln(power) - gammaln(freedom / 2) - n_columns / 2 * np.log(np.pi * freedom)
    logs = np.log(squares * (1 / freedom) + 1)
    logs *= -power
    logs += constant
    return logs


def blocks(n_components: int, size: int) -> list[slice]:
    """Split the components so that each block's temporaries, of ``size`` a component, are small."""
    step = max(1, _BLOCK // max(size, 1))
    return [slice(start, start + step) for start in range(0, n_components, step)]


@stored("student mixture")
@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Σ_k w_k t_ν(μ_k, Σ_k).

    Attributes
    ----------
    weights : (k,)
    means : (k, d)
    whiteners : (k, d, d) triangular matrices A with AᵀA = Σ⁻¹.
    freedom : ν.
    """

    weights: Array
    means: Array
    whiteners: Array
    freedom: float

    def squares(self, z: Array) -> Array:
        """Return each point's squared Mahalanobis distance to each component: (k, n)."""
        maps = np.concatenate([self.whiteners, -self.whiteners @ self.means[..., None]], axis=2)
        points = np.vstack([z, np.ones(z.shape[1])])
        result = np.empty((len(maps), z.shape[1]))
        for block in blocks(len(maps), z.size):
            white = maps[block].reshape(-1, len(points)) @ points
            white = white.reshape(-1, *z.shape)
            np.einsum("kdn,kdn->kn", white, white, out=result[block])
        return result

    def log_heights(self) -> Array:
        """Return log w_k − ½ log det Σ_k: (k,)."""
        return np.log(self.weights) + np.log(np.einsum("kii->ki", self.whiteners)).sum(axis=1)

    def log_joint(self, squares: Array) -> Array:
        """Return log w_k t_k from `squares`: (k, n)."""
        return self.log_heights()[:, None] + log_student(squares, self.freedom, self.means.shape[1])

    def logpdf(self, z: Array) -> Array:
        size = max(512, 2 * _BLOCK // len(self.weights))
        return map_chunks(lambda rows: log_sum(self.log_joint(self.squares(rows.T))), z.T, size)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw (d, n_samples) points, grouped by component."""
        draws = rng.standard_normal((n_samples, self.means.shape[1]))
        draws *= np.sqrt(self.freedom / rng.chisquare(self.freedom, (n_samples, 1)))
        sizes = rng.multinomial(n_samples, self.weights / self.weights.sum())
        for k, part in enumerate(np.split(draws, sizes.cumsum()[:-1])):
            if len(part):
                part[:] = part @ np.linalg.inv(self.whiteners[k]).T + self.means[k]
        return draws.T

    def marginal(self, column: int) -> tuple[Array, Array, Array]:
        """Return the log weights, locations and scales of one column's Student mixture: (k, 1)."""
        scales = np.linalg.norm(np.linalg.inv(self.whiteners)[:, column], axis=1)
        return np.log(self.weights)[:, None], self.means[:, column, None], scales[:, None]

    def conditional(self, z: Array, column: int) -> tuple[Array, Array, Array]:
        """Condition on all of ``z`` but ``column``, which gives ν + d − 1 degrees of freedom.

        Returns w_k times the density of the other columns (its log), locations and scales: (k, n).
        """
        n_others = len(z) - 1
        row = np.einsum("kd,kde->ke", self.whiteners[:, :, column], self.whiteners)
        precision = row[:, column, None]
        pull = (row @ z - (row * self.means).sum(axis=1, keepdims=True)) / precision
        squares = (self.squares(z) - precision * pull**2).clip(0)
        log_weights = self.log_heights()[:, None] - np.log(precision) / 2
        scales = np.sqrt((self.freedom + squares) / (self.freedom + n_others) / precision)
        return log_weights + log_student(squares, self.freedom, n_others), z[column] - pull, scales
