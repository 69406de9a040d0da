"""Shrinking a correlation matrix that was estimated from few rows for its width."""

from typing import NamedTuple

import numpy as np

from skpolya._densities.student import log_student
from skpolya._types import Array

_ODDS = np.geomspace(1e-8, 100, 31)
_FLOOR = 1e-9  # No direction is thinner, so that collinear columns have a density.


def _target(spectrum: Array, n_rows: float, factors: bool) -> Array:
    """Level an increasing ``spectrum``; with ``factors``, spare what stands out from the noise."""
    if not factors:
        return np.full(len(spectrum), spectrum.mean())
    means = spectrum.cumsum() / np.arange(1, len(spectrum) + 1)
    edge = (1 + np.sqrt(len(spectrum) / n_rows)) ** 2  # Of the Marchenko–Pastur law.
    n_level = np.flatnonzero(spectrum <= 1.1 * edge * means)[-1] + 1
    return np.append(np.full(n_level, means[n_level - 1]), spectrum[n_level:])


class Ridge(NamedTuple):
    """Move a ``share`` of the way to no correlation, or to the ``factors`` that stand out."""

    share: float
    factors: bool

    def apply(self, covariances: Array, n_rows: float) -> Array:
        """Shrink the ``covariances`` (k, d, d) of the components that share ``n_rows``."""
        variances = np.einsum("kii->ki", covariances).copy()
        n_components, n_columns = variances.shape
        share = self.share
        if n_components > 1:  # Clusters may be correlated within even if the whole is not.
            share = min(share, n_columns / n_rows / (10 if self.factors else 1))
        elif self.factors:
            scales = np.sqrt(np.outer(variances, variances))
            spectrum, axes = np.linalg.eigh(covariances[0] / scales)
            spectrum = spectrum.clip(_FLOOR)
            spectrum += share * (_target(spectrum, n_rows, True) - spectrum)
            return (scales * (axes * spectrum @ axes.T))[None]
        shrunk = covariances * (1 - share)
        np.einsum("kii->ki", shrunk)[:] = variances
        return shrunk


def choose_ridge(z: Array, counts: Array, folds: Array) -> Ridge:
    """Choose by cross-validating one Student component on the points ``z`` (d, n)."""
    radii = (z**2).mean(axis=0)
    pulls = counts / np.maximum(1, radii / (4 * np.median(radii) + 1e-12))
    z = z - (z @ pulls / pulls.sum())[:, None]
    z /= np.sqrt(np.maximum(z**2 @ pulls / pulls.sum(), 1e-12))[:, None]
    shares = _ODDS / (1 + _ODDS)
    values = np.zeros((2, len(shares)))
    for fold in np.unique(folds):
        seen = folds != fold
        train = z[:, seen] - (centre := z[:, seen] @ pulls[seen] / pulls[seen].sum())[:, None]
        spectrum, axes = np.linalg.eigh(train * pulls[seen] @ train.T / pulls[seen].sum())
        spectrum = spectrum.clip(_FLOOR)
        squares = (axes.T @ (z[:, ~seen] - centre[:, None])) ** 2
        for factors in (False, True):
            target = _target(spectrum, counts[seen].sum(), factors)
            spread = spectrum + shares[:, None] * (target - spectrum)
            logs = log_student((1 / spread) @ squares, 8.0, len(z))
            logs -= np.log(spread).sum(axis=1, keepdims=True) / 2
            values[int(factors)] += logs @ counts[~seen]
    # Factors cost an eigendecomposition at every step, so they must gain something.
    kind, best = np.unravel_index((values - [[0], [5]]).argmax(), values.shape)
    return Ridge(float(shares[best]), bool(kind))
