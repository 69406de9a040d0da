"""Ways of judging a fit through its public methods."""

import numpy as np
from scipy.signal import find_peaks


def column(x):
    return np.asarray(x).reshape(-1, 1)


def l1(estimator, truth):
    """The L1 distance from a one-column fit to a law with ``pdf`` and ``ppf``: 2 E(1 − g/f)₊."""
    x = truth.ppf((np.arange(4000) + 0.5) / 4000)
    return 2 * np.maximum(1 - estimator.pdf(column(x)) / truth.pdf(x), 0).mean()


def n_peaks(estimator, low, high, prominence=0.02):
    density = np.pad(estimator.pdf(column(np.linspace(low, high, 4000))), 1)
    return len(find_peaks(density, prominence=prominence * density.max())[0])


def mesh(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def middles(low, high, n):
    return low + (high - low) * (np.arange(n) + 0.5) / n


def correlated(rng, n, d, rho):
    return rng.multivariate_normal(np.zeros(d), rho + (1 - rho) * np.eye(d), n)


def ring(rng, n):
    angle = rng.uniform(0, 2 * np.pi, n)
    return rng.normal(2, 0.2, (n, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
