"""Fitting Student mixtures by EM, with covariances shrunk toward a common one."""

import numpy as np

from skpolya._data.resampling import thin
from skpolya._multivariate.correlations import Ridge, share_shape
from skpolya._multivariate.kmeans import cluster
from skpolya._multivariate.student import StudentMixture, blocks, log_student
from skpolya._types import Array

_FREEDOMS = (4.0, 8.0, 16.0, 40.0, 200.0)


def _maximise(z: Array, sizes: Array, pulls: Array, ridge: Ridge, freedom: float) -> StudentMixture:
    """Take the M step, given each component's count (k,) and its share of each point's count times
    the point's Student weight (k, n)."""
    n_columns = len(z)
    # A component on a row or two would make outliers look typical.
    alive = sizes >= min(3, sizes.max())
    if not alive.all():
        sizes, pulls = sizes[alive], pulls[alive]
    scatters = np.empty((len(sizes), n_columns, n_columns))
    for block in blocks(len(sizes), z.size):
        felt = np.flatnonzero(pulls[block].any(axis=0))  # In many columns, few points are.
        near = z.take(felt, axis=1)
        weighted = pulls[block, None].take(felt, axis=2) * near
        scatters[block] = (weighted.reshape(-1, len(felt)) @ near.T).reshape(
            -1, n_columns, n_columns
        )
    masses = pulls.sum(axis=1)
    means = pulls @ z.T / masses[:, None]
    scatters -= masses[:, None, None] * means[:, :, None] * means[:, None]
    # Dividing by the Student weights rather than by the sizes has the same fixed point, sooner.
    scatters *= (sizes / masses)[:, None, None]
    strength = 1 + 0.3 * n_columns
    # A component that straddles two clusters must not widen all the others.
    spreads = np.einsum("kii->k", scatters) / sizes + 1e-300
    votes = np.minimum(4 * np.sort(spreads)[len(sizes) // 2] / spreads, 1)
    common = (votes @ scatters.reshape(len(sizes), -1)).reshape(n_columns, n_columns)
    common /= votes @ np.maximum(sizes - 1, sizes / 2)
    covariances = (scatters + strength * common) / (sizes + strength - 1)[:, None, None]
    np.einsum("kii->ki", covariances)[:] += 1e-12 * (1 + means**2)
    if ridge.shared:
        covariances = share_shape(covariances, sizes, strength)
    whiteners = np.linalg.inv(np.linalg.cholesky(ridge.apply(covariances, sizes.sum())))
    return StudentMixture(sizes / sizes.sum(), means, whiteners, freedom)


def _expect(
    mixture: StudentMixture, z: Array, counts: Array, learn: bool
) -> tuple[float, Array, Array, float]:
    """Take the E step, a few points at a time; to ``learn``, choose ν on the first of them.

    Returns the mean log likelihood, the sizes and pulls for `_maximise`, and ν.
    """
    n_columns, n_components, freedom = len(z), len(mixture.weights), mixture.freedom
    value, sizes, pulls = 0.0, np.zeros(n_components), np.empty((n_components, len(counts)))
    step = max(1024, 2**17 // n_components)
    for start in range(0, len(counts), step):
        some, own = slice(start, start + step), counts[start : start + step]
        squares = mixture.squares(z[:, some])
        shares = mixture.log_joint(squares)
        if learn and not start:
            freedom = _best_freedom(
                squares[shares.argmax(axis=0), np.arange(len(own))], own, n_columns
            )
        peak = shares.max(axis=0)
        shares -= peak
        # Only the components near a point get a share of it, which spares most of the work.
        felt = np.flatnonzero(shares > -12)
        component, point = np.divmod(felt, len(own))
        odds = np.exp(shares.take(felt))
        total = np.bincount(point, odds, len(own))
        odds *= (own / total).take(point)
        value += own @ (peak + np.log(total))
        sizes += np.bincount(component, odds, n_components)
        shares[:] = 0
        shares.put(felt, odds * (freedom + n_columns) / (freedom + squares.take(felt)))
        pulls[:, some] = shares
    return value / counts.sum(), sizes, pulls, freedom


def improve(
    mixture: StudentMixture, z: Array, counts: Array, ridge: Ridge, n_steps: int, learn: bool = True
) -> StudentMixture:
    """Take up to ``n_steps`` EM steps on the points ``z`` (d, n), weighted by ``counts``."""
    previous = -np.inf
    for step in range(n_steps):
        value, sizes, pulls, freedom = _expect(mixture, z, counts, learn and step % 3 == 1)
        if value - previous < 1e-3 + 4e-4 * len(z) and step > 2:
            break
        previous, mixture = value, _maximise(z, sizes, pulls, ridge, freedom)
    return mixture


def _best_freedom(squares: Array, counts: Array, n_columns: int) -> float:
    """Choose ν for points at these squared distances from their components."""
    values = []
    for freedom in _FREEDOMS:
        scale = 1.0
        for _ in range(2):
            pulls = counts / (freedom + squares / scale)
            scale = max(pulls @ squares / pulls.sum() / n_columns, 1e-3)
        values.append(
            counts
            @ (log_student(squares / scale, freedom, n_columns) - n_columns / 2 * np.log(scale))
        )
    return _FREEDOMS[int(np.argmax(values))]


def fit_single(z: Array, counts: Array, ridge: Ridge) -> StudentMixture:
    """Fit one component to standardised points."""
    pulls = 1 / np.maximum(1, (z**2).mean(axis=0) / 4)
    return improve(
        _maximise(z, counts.sum(keepdims=True), (counts * pulls)[None], ridge, 8.0),
        z,
        counts,
        ridge,
        10,
    )


def _some(z: Array, counts: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return up to ``size`` of the points and their counts, in random order."""
    positions, counts = thin(counts, size, rng)
    order = rng.permutation(len(counts))
    return z.take(positions[order], axis=1), counts[order]


def fit_mixture(
    z: Array,
    counts: Array,
    ridge: Ridge,
    n_components: int,
    single: StudentMixture,
    rng: np.random.Generator,
) -> StudentMixture:
    """Fit from the likeliest of a few starts: k-means clusters, before and after ``single``'s
    whitening."""
    n_columns, n_means = len(z), n_components * len(z)
    # Twenty rows a parameter find the components; later steps on all the rows refine them.
    z, counts = _some(z, counts, max(3000, 10 * n_means * (n_columns + 3)), rng)
    # Fewer still tell a good start from a bad one, and small problems afford more starts.
    few, few_counts = _some(z, counts, min(max(20 * n_means, 1000), max(4 * n_means, 5000)), rng)
    pulls = (single.freedom + n_columns) / (single.freedom + single.squares(few))
    # With a shape each, components of a few rows would make a bad start look likely.
    starts, alike = [], ridge._replace(shared=n_columns > 2)
    for attempt in range(int(np.clip(4e4 / (z.size * n_components), 2, 4))):
        points = single.whiteners[0] @ (few - single.means.T) if attempt % 2 else few
        points = points / np.maximum(1, np.sqrt((points**2).mean(axis=0)) / 4)
        shares = cluster(points.T, few_counts, n_components, rng)
        start = _maximise(few, shares.sum(axis=1), shares * pulls, alike, single.freedom)
        starts.append(improve(start, few, few_counts, alike, 2))
    return improve(max(starts, key=lambda start: counts @ start.logpdf(z)), z, counts, ridge, 10)
