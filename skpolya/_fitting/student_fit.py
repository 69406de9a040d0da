"""Fitting Student mixtures by EM, with covariances shrunk toward a common one."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from skpolya._densities.student import StudentMixture, blocks, log_student
from skpolya._fitting.correlations import Ridge
from skpolya._types import Array

_FREEDOMS = (4.0, 8.0, 16.0, 40.0, 200.0)


def _maximise(
    z: Array, shares: Array, pulls: Array, ridge: Ridge, freedom: float
) -> StudentMixture:
    """Take the M step, from each component's share of each point and its Student weight: (k, n)."""
    n_columns = len(z)
    sizes = shares.sum(axis=1)
    # A component on a row or two would make outliers look typical.
    alive = sizes >= min(3, sizes.max())
    sizes, pulls = sizes[alive], (shares * pulls)[alive]
    scatters = np.empty((len(sizes), n_columns, n_columns))
    for block in blocks(len(sizes), z.size):
        weighted = pulls[block, None] * z
        scatters[block] = (weighted.reshape(-1, z.shape[1]) @ z.T).reshape(-1, n_columns, n_columns)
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
    whiteners = np.linalg.inv(np.linalg.cholesky(ridge.apply(covariances, sizes.sum())))
    return StudentMixture(sizes / sizes.sum(), means, whiteners, freedom)


def improve(
    mixture: StudentMixture, z: Array, counts: Array, ridge: Ridge, n_steps: int, learn: bool = True
) -> StudentMixture:
    """Take up to ``n_steps`` EM steps on the points ``z`` (d, n), weighted by ``counts``."""
    n_columns, previous = len(z), -np.inf
    for step in range(n_steps):
        squares = mixture.squares(z)
        shares = mixture.log_joint(squares)
        peak = shares.max(axis=0)
        shares = np.exp(shares - peak)
        total = shares.sum(axis=0)
        shares *= counts / total
        value = counts @ (peak + np.log(total)) / counts.sum()
        if value - previous < 1e-3 + 4e-4 * n_columns and step > 2:
            break
        previous, freedom = value, mixture.freedom
        if learn and step % 3 == 1:
            freedom = _best_freedom(
                squares[shares.argmax(axis=0), np.arange(len(counts))], counts, n_columns
            )
        pulls = (freedom + n_columns) / (freedom + squares)
        mixture = _maximise(z, shares, pulls, ridge, freedom)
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
    return improve(_maximise(z, counts[None], pulls[None], ridge, 8.0), z, counts, ridge, 10)


def fit_mixture(
    z: Array,
    counts: Array,
    ridge: Ridge,
    n_components: int,
    single: StudentMixture,
    whiten: bool,
    rng: np.random.Generator,
) -> StudentMixture:
    """Fit from k-means clusters, found after ``single``'s whitening or before it.

    Small problems afford several starts, of both kinds; the likeliest wins.
    """
    # Twenty rows a parameter find the components; later steps on all the rows refine them.
    enough = max(3000, 10 * n_components * len(z) * (len(z) + 3))
    if len(counts) > enough:
        some = rng.choice(len(counts), enough, replace=False)
        z, counts = z.take(some, axis=1), counts[some]
    pulls = (single.freedom + len(z)) / (single.freedom + single.squares(z))
    fits = []
    for attempt in range(int(np.clip(2e4 / (z.size * n_components), 1, 4))):
        points = single.whiteners[0] @ (z - single.means.T) if (whiten + attempt) % 2 else z
        points = points / np.maximum(1, np.sqrt((points**2).mean(axis=0)) / 4)
        some = rng.choice(len(counts), min(len(counts), 500 + 10 * n_components), replace=False)
        centres, _ = kmeans_plusplus(
            points.T[some],
            n_components,
            sample_weight=counts[some],
            random_state=rng.integers(2**31),
            n_local_trials=2,
        )
        for _ in range(3):
            nearest = (points.T @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            shares = (nearest == np.arange(n_components)[:, None]) * counts
            centres = shares @ points.T / (shares.sum(axis=1, keepdims=True) + 1e-9)
        fits.append(
            improve(_maximise(z, shares, pulls, ridge, single.freedom), z, counts, ridge, 12)
        )
    return fits[0] if len(fits) == 1 else max(fits, key=lambda fit: counts @ fit.logpdf(z))
