"""Convergence diagnostics (Gelman et al., *Bayesian Data Analysis*, 3rd edition, chapter 11)."""

import numpy as np

from skpolya._arrays import sum_over_lags
from skpolya._types import Array


def diagnose(draws: Array) -> tuple[Array, Array]:
    """Return the effective sample size and the split R-hat of each quantity.

    ``draws`` has shape (n_chains, n_draws, n_quantities), with at least four draws. Both results
    have shape (n_quantities,). A quantity that never moves has R-hat 1.
    """
    n_draws = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :n_draws], draws[:, -n_draws:]])
    means = halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(halves - means, 2 * n_draws, axis=1)) ** 2
    covariances = np.fft.irfft(power.mean(axis=0), axis=0)[:n_draws] / (n_draws - 1)
    rounding = (1e-12 * np.abs(means).max(axis=(0, 1))) ** 2 + np.finfo(float).tiny
    within = covariances[0] + rounding
    pooled = covariances[0] * (n_draws - 1) / n_draws + means[:, 0].var(axis=0, ddof=1) + rounding
    correlations = 1 - (covariances[0] - covariances) / pooled
    time = sum_over_lags(correlations)
    time = np.where(pooled > 2 * rounding, np.maximum(time, 1.0), 1.0)
    return len(halves) * n_draws / time, np.sqrt(pooled / within)
