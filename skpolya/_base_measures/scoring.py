"""Fitting one base measure to a binned column, by Fisher scoring."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from skpolya._base_measures.measure import Base
from skpolya._types import Array

_TOLERANCE = 0.03  # nats
_DIRICHLET = 1.5
_SCALE_SPREAD = 0.125  # νs² of the Student law, with ν = 2, of log scales about their mean.


class Bins(NamedTuple):
    """Edges (n_bins + 1,), counts (n_bins,), and the mass that the tail component gives each bin.

    With that mass under it, an outlier costs every base the same and moves none.
    """

    edges: Array
    counts: Array
    background: Array


class FittedBase(NamedTuple):
    """A base with its binned log likelihood plus log prior, their curvature, and its bin masses."""

    base: Base
    objective: float
    information: Array
    masses: Array

    def charge(self) -> float:
        """Return the nats that the base pays for its parameters.

        Part of the prior and of Laplace's Occam factor, which in full would suit a search for the
        true model rather than for small error; and a price for each choice that the search made.
        """
        scales = np.abs(self.base.components[1])
        _, log_det = np.linalg.slogdet(self.information + np.eye(len(self.information)))
        occam = log_det / 2 + np.log(scales.max() / scales).sum()
        choices = 1.5 * (len(scales) - 1)
        if self.base.family != "normal":
            choices += 1 if len(scales) == 1 else 3.5
        return float(0.4 * (occam - _log_prior(self.base)[0]) + choices)

    def root(self) -> Array:
        """Return R such that RᵀR is the parameters' covariance, by Laplace's approximation."""
        spectrum, axes = np.linalg.eigh(self.information)
        return (axes / np.sqrt(spectrum.clip(0) + 1)).T

    def merit(self) -> float:
        """Return the log likelihood less the charge."""
        return self.objective - _log_prior(self.base)[0] - self.charge()


def _log_prior(base: Base) -> tuple[float, Array, Array]:
    """Favour components of like scale and weight. Returns the value, gradient and curvature."""
    _, scales, weights = base.components
    k, size = len(weights), base.n_parameters + 1
    gradient, curvature = np.zeros(size), np.zeros((size, size))
    if k == 1:
        return 0.0, gradient, curvature
    logs = np.log(np.abs(scales))
    centring = np.eye(k) - 1 / k
    spread = centring @ logs
    student = _SCALE_SPREAD + spread**2
    precision = 3 / student
    value = (
        _DIRICHLET * np.log(k * weights + 1e-300).sum()
        - 1.5 * np.log(student / _SCALE_SPREAD).sum()
    )
    gradient[k : 2 * k] = -centring @ (precision * spread)
    gradient[2 * k : 3 * k] = _DIRICHLET * (1 - k * weights)
    curvature[k : 2 * k, k : 2 * k] = centring * precision @ centring
    curvature[2 * k : 3 * k, 2 * k : 3 * k] = _DIRICHLET * centring
    return value, gradient, curvature


def fit_base(base: Base, bins: Bins, target: float = -np.inf, n_steps: int = 25) -> FittedBase:
    """Climb from ``base`` by damped scoring steps; give up if ``target`` is out of reach."""
    counts, total = bins.counts, bins.counts.sum()
    identity = np.eye(base.n_parameters + 1)
    best, damping = None, 0.003 * total
    for remaining in range(n_steps, 0, -1):
        masses, slopes = base.bin_masses(bins.edges)
        masses += bins.background
        log_prior, pull, stiffness = _log_prior(base)
        value = counts @ np.log(masses) + log_prior
        if best is None or value > best.objective:
            gain = np.inf if best is None else value - best.objective
            scores = slopes / masses
            gradient = scores @ counts + pull
            # Between the expected and the observed outer product: safe in full and empty bins.
            information = (scores * (total * masses + counts)) @ scores.T / 2 + stiffness
            best, damping = FittedBase(base, value, information, masses), damping / 4
            if gain < _TOLERANCE or value + gain * remaining < target:
                break
        else:
            damping = max(8 * damping, 0.003 * total)
        matrix = information + identity * (damping + 0.1 + 1e-10 * information.diagonal())
        step = dposv(matrix, gradient)[1]
        if not step @ gradient > _TOLERANCE / 3:
            break
        base = best.base.moved(step / max(1.0, np.abs(step).max()))
    assert best is not None
    return best
