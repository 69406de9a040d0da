"""The integral of an unnormalised density, from draws of it, by bridge sampling."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit

from skpolya._types import Array


def bridge(at_draws: Array, at_proposals: Array) -> float:
    """Return the log integral, given log(density / proposal) at equally many draws of each."""
    at_draws, at_proposals = (
        np.where(np.isfinite(ratios), ratios, -1e300) for ratios in (at_draws, at_proposals)
    )

    def imbalance(log_integral: float) -> float:
        return expit(at_proposals - log_integral).sum() - expit(log_integral - at_draws).sum()

    low, high = np.median(at_draws) - 1e3, max(at_draws.max(), at_proposals.max()) + 50
    return float(brentq(imbalance, low, high, disp=False)) if imbalance(low) > 0 else float(low)


def _shrunk_covariance(centred: Array) -> Array:
    """Estimate the covariance of draws (n_chains, n_draws, n_dims), damping noisy correlations."""
    groups = centred.reshape(2, -1, centred.shape[-1])
    first, second = groups.mT @ groups / (2 * groups.shape[1])
    diagonal = np.diag((first + second).diagonal() + 1e-9)
    scales = np.sqrt(np.outer(diagonal.diagonal(), diagonal.diagonal()))
    noise, total = (np.sum(np.triu(m / scales, 1) ** 2) for m in (first - second, first + second))
    shrinkage = np.clip(noise / (total + 1e-300), 1e-6, 1)
    return (1 - shrinkage) * (first + second) + shrinkage * diagonal


def log_evidence(
    log_density: Callable[[Array], Array], draws: Array, root: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the log integral, and the gap between the even and the odd chains' estimates of it.

    ``draws`` has shape (n_chains, n_draws, n_dims). Each half of every chain is bridged to a
    Gaussian fitted to the other halves, whose covariance is shrunk towards a diagonal one in the
    coordinates that whiten ``root @ root.T``.
    """
    n_chains, n_draws, n_dims = draws.shape
    halves = draws[:, : n_draws // 2], draws[:, -(n_draws // 2) :]
    inverse_root, ratios = np.linalg.inv(root), []
    for fitted, held_out in (halves, halves[::-1]):
        centre = fitted.mean(axis=(0, 1))
        factor = np.linalg.cholesky(_shrunk_covariance((fitted - centre) @ inverse_root.T))
        log_volume = np.linalg.slogdet(root @ factor * np.sqrt(2 * np.pi))[1]

        points = held_out.reshape(-1, n_dims)
        residuals = solve_triangular(factor, inverse_root @ (points - centre).T, lower=True).T
        noise = rng.standard_normal(points.shape)
        pairs = (points, residuals), (centre + noise @ (root @ factor).T, noise)
        ratios.append([log_density(x) + np.vecdot(e, e) / 2 + log_volume for x, e in pairs])

    by_chain = np.reshape(ratios, (2, 2, n_chains, -1)).swapaxes(0, 1)
    even, odd = bridge(*by_chain[:, :, ::2]), bridge(*by_chain[:, :, 1::2])
    return bridge(*by_chain), abs(even - odd)
