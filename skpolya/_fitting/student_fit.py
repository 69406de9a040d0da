"""Fitting Student mixtures by EM, with covariances shrunk toward a common one."""

import numpy as np

from skpolya._densities.student import StudentMixture, blocks, log_student
from skpolya._fitting.correlations import Ridge
from skpolya._fitting.kmeans import cluster
from skpolya._types import Array

_FREEDOMS = (4.0, 8.0, 16.0, 40.0, 200.0)


def _towards(noise: float, misfit: float) -> float:
    """Return the share of the way to a simpler model, given its misfit and what chance gives."""
    return min(1.2 * noise / max(misfit, 1e-12), 1.0) ** 3


def _share_shape(covariances: Array, sizes: Array, strength: float) -> Array:
    """Move ``covariances`` (k, d, d) to multiples of one, if they differ by little more than noise.

    That one loses its correlations on the same terms. Misfits are twice the Kullback–Leibler
    divergence, which chance makes about 1/n a parameter.
    """
    n_columns, logs = covariances.shape[1], np.linalg.slogdet(covariances)[1]
    shape = np.tensordot(sizes * np.exp((logs.mean() - logs) / n_columns), covariances, 1)
    scales = np.einsum("kij,ij->k", covariances, np.linalg.inv(shape)).clip(1e-300) / n_columns
    log_det, n_pairs = np.linalg.slogdet(shape)[1], n_columns * (n_columns - 1) / 2
    noise = (n_pairs + n_columns - 1) * sizes / (sizes + strength) ** 2 @ (1 - sizes / sizes.sum())
    share = _towards(noise, (n_columns * np.log(scales) + log_det - logs).sum())
    lost = _towards(n_pairs / sizes.sum(), np.log(shape.diagonal()).sum() - log_det)
    shape += lost * (np.diag(shape.diagonal()) - shape)
    return covariances + share * (scales[:, None, None] * shape - covariances)


def _maximise(
    z: Array, shares: Array, pulls: Array, ridge: Ridge, freedom: float
) -> StudentMixture:
    """Take the M step, from each component's share of each point and its Student weight: (k, n)."""
    n_columns = len(z)
    sizes = shares.sum(axis=1)
    # A component on a row or two would make outliers look typical.
    alive = sizes >= min(3, sizes.max())
    sizes, pulls = sizes[alive], (shares * pulls * (shares > 1e-5 * shares.sum(axis=0)))[alive]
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
    if len(sizes) > 1 and n_columns > 2:
        covariances = _share_shape(covariances, sizes, strength)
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


def _some(z: Array, counts: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return up to ``size`` of the points and their counts, in random order."""
    some = rng.choice(len(counts), min(size, len(counts)), replace=False)
    return z.take(some, axis=1), counts[some]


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
    n_columns = len(z)
    # Twenty rows a parameter find the components; later steps on all the rows refine them.
    z, counts = _some(z, counts, max(3000, 10 * n_components * n_columns * (n_columns + 3)), rng)
    few, few_counts = _some(z, counts, max(1000, 20 * n_components * n_columns), rng)
    pulls = (single.freedom + n_columns) / (single.freedom + single.squares(few))
    starts = []
    for attempt in range(int(np.clip(4e4 / (z.size * n_components), 2, 4))):
        points = single.whiteners[0] @ (few - single.means.T) if attempt % 2 else few
        points = points / np.maximum(1, np.sqrt((points**2).mean(axis=0)) / 4)
        shares = cluster(points.T, few_counts, n_components, rng)
        start = _maximise(few, shares, pulls, ridge, single.freedom)
        starts.append(improve(start, few, few_counts, ridge, 2))
    return improve(max(starts, key=lambda start: counts @ start.logpdf(z)), z, counts, ridge, 10)
