"""Shrinking covariances that were estimated from few rows for their width."""

from typing import NamedTuple

import numpy as np

from skpolya._multivariate.student import log_student
from skpolya._types import Array

_ODDS = np.geomspace(1e-8, 100, 31)
_FLOOR = 1e-9  # No direction is thinner, so that collinear columns have a density.


def _edge(n_columns: int, n_rows: float) -> float:
    """Return a little more than the Marchenko–Pastur law's largest eigenvalue over its mean."""
    return 1.1 * (1 + np.sqrt(n_columns / n_rows)) ** 2


def _target(spectrum: Array, n_rows: float, factors: bool) -> Array:
    """Level an increasing ``spectrum``; with ``factors``, spare what stands out from the noise."""
    if not factors:
        return np.full(len(spectrum), spectrum.mean())
    means = spectrum.cumsum() / np.arange(1, len(spectrum) + 1)
    n_level = np.flatnonzero(spectrum <= _edge(len(spectrum), n_rows) * means)[-1] + 1
    return np.append(np.full(n_level, means[n_level - 1]), spectrum[n_level:])


class Ridge(NamedTuple):
    """Move a ``share`` of the way to no correlation, or to the factors that stand out.

    Factors are sought if there is ``noise`` (d,): the share of each column's deviation that they
    leave unexplained. Measured in those units, what they leave is the same in every direction.
    ``shared`` asks for `share_shape` first.
    """

    share: float
    noise: Array | None
    shared: bool = False

    def apply(self, covariances: Array, n_rows: float) -> Array:
        """Shrink the ``covariances`` (k, d, d) of the components that share ``n_rows``."""
        variances = np.einsum("kii->ki", covariances).copy()
        n_components, n_columns = variances.shape
        share = self.share
        if n_components > 1:  # Clusters may be correlated within even if the whole is not.
            share = min(share, n_columns / n_rows / (1 if self.noise is None else 10))
        elif self.noise is not None:
            scales = np.sqrt(np.outer(variances, variances)) * np.outer(self.noise, self.noise)
            spectrum, axes = np.linalg.eigh(covariances[0] / scales)
            spectrum = spectrum.clip(_FLOOR)
            spectrum += share * (_target(spectrum, n_rows, True) - spectrum)
            return (scales * (axes * spectrum @ axes.T))[None]
        shrunk = covariances * (1 - share)
        np.einsum("kii->ki", shrunk)[:] = variances
        return shrunk


def _spectrum(covariance: Array, noise: Array) -> tuple[Array, Array]:
    spectrum, axes = np.linalg.eigh(covariance / np.outer(noise, noise))
    return spectrum.clip(_FLOOR), axes


def _noise(covariance: Array, n_rows: float) -> Array:
    """Take two steps of factor analysis, on columns whose variances are near 1."""
    noise = np.ones(len(covariance))
    for _ in range(2):
        spectrum, axes = _spectrum(covariance, noise)
        level = _target(spectrum, n_rows, True)[0]
        noise *= np.sqrt(
            axes**2 @ np.where(spectrum > level * _edge(len(noise), n_rows), level, spectrum)
        )
        noise = noise.clip(0.03)
    return noise


def choose_ridge(z: Array, counts: Array, folds: Array) -> Ridge:
    """Choose by cross-validating one Student component on the points ``z`` (d, n)."""
    radii = (z**2).mean(axis=0)
    pulls = counts / np.maximum(1, radii / (4 * np.median(radii) + 1e-12))
    z = z - (z @ pulls / pulls.sum())[:, None]
    z /= np.sqrt(np.maximum(z**2 @ pulls / pulls.sum(), 1e-12))[:, None]
    shares = _ODDS / (1 + _ODDS)
    values, noises = np.zeros((2, len(shares))), []
    for fold in np.unique(folds):
        seen, n_rows = folds != fold, counts[folds != fold].sum()
        train, weights = z.compress(seen, axis=1), pulls[seen] / pulls[seen].sum()
        centre = (train @ weights)[:, None]
        train -= centre
        covariance, test = train * weights @ train.T, z.compress(~seen, axis=1) - centre
        noises.append(_noise(covariance, n_rows))
        for factors, noise in enumerate((np.ones(len(z)), noises[-1])):
            spectrum, axes = _spectrum(covariance, noise)
            spread = spectrum + shares[:, None] * (
                _target(spectrum, n_rows, bool(factors)) - spectrum
            )
            logs = log_student((1 / spread) @ (axes.T / noise @ test) ** 2, 8.0, len(z))
            logs -= np.log(spread).sum(axis=1, keepdims=True) / 2 + np.log(noise).sum()
            values[factors] += logs @ counts[~seen]
    # Factors cost an eigendecomposition at every step, so they must gain something.
    kind, best = np.unravel_index((values - [[0], [5]]).argmax(), values.shape)
    return Ridge(float(shares[best]), np.mean(noises, axis=0) if kind else None)


def _towards(noise: float, misfit: float) -> float:
    """Return the share of the way to a simpler model, given its misfit and what chance gives."""
    return min(1.2 * noise / max(misfit, 1e-12), 1.0) ** 3


def share_shape(covariances: Array, sizes: Array, strength: float) -> Array:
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
