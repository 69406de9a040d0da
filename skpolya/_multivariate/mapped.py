"""Student mixtures on columns that have each been mapped to the real line."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from skpolya._arrays import choose, log_sum, map_chunks
from skpolya._laws.table import Table
from skpolya._multivariate.student import StudentMixture, blocks, log_student
from skpolya._records import stored
from skpolya._types import Array

_EASE = 3.0
_EDGE = 1e-7  # Dependence is held as it is beyond this quantile; the margin goes on falling.


@stored("standardised")
@dataclass(frozen=True, eq=False)
class Standardised:
    """z = (x − centre)/scale, which keeps linear relations exact."""

    centre: float
    scale: float

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return z and log dz/dx."""
        with np.errstate(over="ignore"):
            z = ((x - self.centre) / self.scale).clip(-1e140, 1e140)
        return z, np.full(x.shape, -np.log(self.scale))

    @property
    def knee(self) -> float:
        """Where `stretch` begins: nowhere."""
        return np.inf

    def backward(self, z: Array, freedom: float) -> Array:
        return self.centre + self.scale * z


@stored("normal scores")
@dataclass(frozen=True, eq=False)
class NormalScores:
    """z = Φ⁻¹(F(x)) for the column's own fit F, stretched beyond ±``knee``.

    The stretch turns a normal's tail into a Student's, so that a Student mixture in z gives x the
    tails of F, and a density of the right order at F's bounds: ν·log(ν + z²) grows as the squared
    score does, after a hyperbola that keeps the slope continuous at the knee.
    """

    margin: Table
    knee: float

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return the score before stretching, and the log of its derivative."""
        z = ndtri(self.margin.cdf(x).clip(_EDGE, 1 - _EDGE))
        return z, self.margin.logpdf(x) + (z * z + np.log(2 * np.pi)) / 2

    def backward(self, z: Array, freedom: float) -> Array:
        """Undo `stretch` and `forward`."""
        z, far = z.copy(), np.abs(z) > self.knee
        base, slope = freedom + self.knee**2, freedom / (freedom + self.knee**2)
        eased = _EASE + freedom * np.log((z[far] ** 2 + freedom) / base)
        excess = np.sqrt(eased**2 - (1 - slope**2) * _EASE**2) - slope * _EASE
        z[far] = np.sign(z[far]) * np.sqrt(self.knee**2 + excess)
        return self.margin.ppf(ndtr(z).clip(1e-15, 1 - 1e-15).ravel()).reshape(z.shape)


Map = Standardised | NormalScores


def forward(maps: tuple[Map, ...], X: Array) -> tuple[Array, Array]:
    """Map each column of ``X`` (n, d). Returns z and log dz/dx, (d, n) each."""
    z, log_slopes = np.empty((2, *X.T.shape))
    for k, (each, x) in enumerate(zip(maps, np.ascontiguousarray(X.T), strict=True)):
        z[k], log_slopes[k] = each.forward(x)
    return z, log_slopes


def knees_of(maps: tuple[Map, ...]) -> Array:
    """Return each map's knee: (d, 1)."""
    return np.array([[each.knee] for each in maps])


def stretch(z: Array, knees: Array | float, freedom: float) -> tuple[Array, Array]:
    """Stretch scores beyond their ``knees`` as `NormalScores` says; also give the log slopes."""
    far, log_slopes = (
        np.unravel_index(np.flatnonzero(np.abs(z) > knees), z.shape),
        np.zeros(z.shape),
    )
    if not len(far[0]):
        return z, log_slopes
    z, squared_knees = z.copy(), np.broadcast_to(knees, z.shape)[far] ** 2
    base, excess = freedom + squared_knees, z[far] ** 2 - squared_knees
    slope = freedom / base
    eased = np.sqrt(excess**2 + 2 * slope * _EASE * excess + _EASE**2)
    growth = np.exp((eased - _EASE) / freedom)
    size = np.sqrt(base * growth - freedom)
    log_slopes[far] = np.log(growth * (excess / slope + _EASE) / eased * np.abs(z[far]) / size)
    z[far] = np.sign(z[far]) * size
    return z, log_slopes


def log_density(knees: Array, mixture: StudentMixture, z: Array) -> Array:
    """Return the log density of the unstretched ``z`` (d, n) under a mixture."""
    z, log_slopes = stretch(z, knees, mixture.freedom)
    return mixture.logpdf(z) + log_slopes.sum(axis=0)


@dataclass(frozen=True, eq=False)
class StudentSlice:
    """For each of n rows, a mixture of k Student laws in one mapped column.

    Attributes
    ----------
    log_mass : (n,) the log density of what the rows were conditioned on.
    weights, locations, scales : (k, n).
    freedom, joint_freedom : the degrees of freedom of these laws, and of the joint one.
    """

    log_mass: Array
    weights: Array
    locations: Array
    scales: Array
    freedom: float
    joint_freedom: float
    map: Map

    def _standardise(self, x: Array, rows: Array) -> tuple[Array, Array]:
        z, log_slope = self.map.forward(x)
        z, log_stretch = stretch(z, self.map.knee, self.joint_freedom)
        return (z - self.locations[:, rows]) / self.scales[:, rows], log_slope + log_stretch

    def logpdf(self, x: Array, rows: Array) -> Array:
        t, log_slope = self._standardise(x, rows)
        heights = np.log(self.weights[:, rows] / self.scales[:, rows] + 1e-300)
        return log_sum(heights + log_student(t * t, self.freedom, 1)) + log_slope

    def cdf(self, x: Array, rows: Array) -> Array:
        t, _ = self._standardise(x, rows)
        weights = self.weights[:, rows]
        felt = weights > 1e-10
        weights[felt] *= stdtr(self.freedom, t[felt])
        return (weights * felt).sum(axis=0)

    def bracket(self, q: Array, rows: Array) -> tuple[Array, Array]:
        z = self.locations[:, rows] + self.scales[:, rows] * stdtrit(self.freedom, q)
        low, high = self.map.backward(np.array([z.min(axis=0), z.max(axis=0)]), self.joint_freedom)
        return low, high

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        k = choose(self.weights[:, rows], rng)
        z = self.locations[k, rows] + self.scales[k, rows] * rng.standard_t(self.freedom, len(rows))
        return self.map.backward(z, self.joint_freedom)

    def mean(self) -> Array:
        if isinstance(self.map, Standardised):
            return self.map.backward((self.weights * self.locations).sum(axis=0), self.freedom)
        # The trapezoid rule over the normal scores of each component's quantiles.
        scores = np.linspace(-4.8, 4.8, 49)
        masses, nodes = np.exp(-(scores**2) / 2), stdtrit(self.freedom, ndtr(scores))
        felt = self.weights > 1e-6
        locations, scales = self.locations[felt], self.scales[felt]
        means = np.empty(len(scales))
        for block in blocks(len(means), len(nodes) // 8):
            z = locations[block, None] + scales[block, None] * nodes
            means[block] = self.map.backward(z, self.joint_freedom) @ masses / masses.sum()
        rows, weights = np.nonzero(felt)[1], self.weights[felt]
        return np.bincount(rows, weights * means) / np.bincount(rows, weights)


@stored("mapped")
@dataclass(frozen=True, eq=False)
class Mapped:
    """Student mixtures, one for each ν, on mapped columns. Their weights sum to 1 together."""

    maps: tuple[Map, ...]
    mixtures: tuple[StudentMixture, ...]

    def logpdf(self, X: Array) -> Array:
        knees = knees_of(self.maps)

        def evaluate(X: Array) -> Array:
            z, log_slopes = forward(self.maps, X)
            logs = [log_density(knees, mixture, z) for mixture in self.mixtures]
            return log_sum(np.array(logs)) + log_slopes.sum(axis=0)

        return map_chunks(evaluate, X, max(2**11, 2**18 // X.shape[1]))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw (n_samples, d) rows, grouped by component."""
        masses = np.array([mixture.weights.sum() for mixture in self.mixtures])
        parts = []
        for mixture, size in zip(
            self.mixtures, rng.multinomial(n_samples, masses / masses.sum()), strict=True
        ):
            z = mixture.sample(size, rng)
            for each, column in zip(self.maps, z, strict=True):
                column[:] = each.backward(column, mixture.freedom)
            parts.append(z.T)
        return np.concatenate(parts)

    def slices(self, column: int, X: Array | None) -> list[StudentSlice]:
        """Return the law of ``column`` given the rest of each row of ``X``, or given nothing."""
        others = np.arange(len(self.maps)) != column
        if X is not None:
            z, log_slopes = forward(self.maps, X)
            z[column] = 0
        result = []
        for mixture in self.mixtures:
            if X is None:
                logs, *law = mixture.marginal(column)
            else:
                stretched, more = stretch(z, knees_of(self.maps), mixture.freedom)
                logs, *law = mixture.conditional(stretched, column)
                logs += (log_slopes + more)[others].sum(axis=0)
            freedom = mixture.freedom + (0 if X is None else others.sum())
            total = log_sum(logs)
            result.append(
                StudentSlice(
                    total,
                    np.exp(logs - total),
                    law[0],
                    law[1],
                    freedom,
                    mixture.freedom,
                    self.maps[column],
                )
            )
        return result
