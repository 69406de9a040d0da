"""The adaptive prior, from validated rows to a fit, at any width."""

from dataclasses import replace

import numpy as np

from skpolya._data import kernels, sphere
from skpolya._data.bandwidth import Kernel, reference_width
from skpolya._data.domain import Domain
from skpolya._data.reading import prepare_column
from skpolya._data.tally import Weights
from skpolya._model import Model
from skpolya._multivariate.blend import fit_joint
from skpolya._multivariate.points import spread, untie
from skpolya._tree.depths import Fit
from skpolya._tree.settings import Settings
from skpolya._types import Array
from skpolya._univariate.ensemble import fit_column


def sphere_domain(X: Array, weights: Weights) -> Domain:
    """Return equal-area coordinates centred on the mean direction of (latitude, longitude) rows."""
    direction = np.average(sphere.to_vectors(X), axis=0, weights=weights.of(slice(None)))
    # Rounding makes the centre, and so the fit, independent of the order of the sum.
    centre = sphere.to_angles(direction.round(9)[None])[0]
    return Domain(sphere.BOUNDS, np.array([False, True]), np.zeros(2, int), centre)


def fit_adaptive(
    X: Array, weights: Weights, domain: Domain, kernel: Kernel | None, settings: Settings
) -> Fit:
    """Fit rows (n, d) that lie in ``domain``, spread by ``kernel`` if there is one."""
    settings = replace(settings, has_kernel=kernel is not None)
    if X.shape[1] == 1:
        column = prepare_column(X[:, 0], weights, domain, kernel, settings.workers)
        return fit_column(column, replace(settings, is_noiseless=column.is_noiseless))
    if kernel is None:
        return fit_joint(untie(domain.enter(X), weights, domain, settings), settings)
    points, is_wide = spread(domain.enter(X), weights, domain, kernel, settings)
    return fit_joint(points, replace(settings, is_noiseless=is_wide))


def comparable_bandwidth(model: Model, n_rows: float, kernel: str) -> float:
    """Return Silverman's bandwidth for the round normal that has the fitted density's entropy."""
    n_columns = len(model.domain.bounds)
    rows = model.sample(256, np.random.default_rng(0))
    deviation = np.exp(-model.logpdf(rows).mean() / n_columns) / np.sqrt(2 * np.pi * np.e)
    return float(
        reference_width(deviation, n_rows, n_columns) / kernels.deviation(kernel, n_columns)
    )
