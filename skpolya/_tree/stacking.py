"""Weights for an ensemble, from its members' held-out densities."""

import numpy as np

from skpolya._types import Array

_BARRIER = 0.01  # A Dirichlet term that keeps Newton's method inside the simplex.
_MAX_STEPS = 100
_TO_BOUNDARY = 0.95  # The most of a weight that one step may take away.
_TOLERANCE = 1e-4  # Nats. A step that promises less is the last.


def stack(log_densities: Array, counts: Array, penalties: Array | float = 0.0) -> Array:
    """Maximise Σ_i c_i log Σ_k w_k f_k(x_i) over the simplex.

    ``log_densities`` has shape (n_members, n_rows) and ``counts`` (n_rows,). Member k is first
    handicapped by ``penalties[k]`` nats, spread evenly over the rows. Returns w, (n_members,).
    """
    n_members, total = len(log_densities), counts.sum()
    penalised = log_densities - np.reshape(penalties, (-1, 1)) / total
    densities = np.exp(penalised - penalised.max(axis=0))
    weights = np.full(n_members, 1 / n_members)
    barrier = max(total / 100, _BARRIER)  # It starts high, and falls each time the steps settle.
    for _ in range(_MAX_STEPS):
        shares = densities * weights[:, None]
        shares /= shares.sum(axis=0)
        # With this multiplier of the weights, the unconstrained maximum sums to 1.
        gradient = shares @ counts + barrier - (total + n_members * barrier) * weights
        curvature = (shares * counts) @ shares.T + barrier * np.eye(n_members)
        step = np.linalg.solve(curvature, gradient)
        weights *= 1 + step * min(1.0, _TO_BOUNDARY / max(-step.min(), 1e-12))
        if gradient @ step < n_members * barrier:
            if barrier == _BARRIER and gradient @ step < _TOLERANCE:
                break
            barrier = max(barrier / 10, _BARRIER)
    return weights / weights.sum()
