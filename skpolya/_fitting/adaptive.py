"""The adaptive prior, from validated rows to a fit, at any width."""

from dataclasses import replace

import numpy as np

from skpolya._densities.domain import Domain
from skpolya._fitting.column import fit_column
from skpolya._fitting.forests import Fit
from skpolya._fitting.joint import fit_joint
from skpolya._fitting.prepare_column import prepare_column
from skpolya._fitting.prepare_rows import spread, untie
from skpolya._fitting.settings import Settings
from skpolya._fitting.smoothing import Kernel
from skpolya._fitting.tally import Weights
from skpolya._math import sphere
from skpolya._types import Array


def sphere_domain(X: Array, weights: Weights) -> Domain:
    """Return equal-area coordinates centred on the mean direction of (latitude, longitude) rows."""
    direction = np.average(sphere.to_vectors(X), axis=0, weights=weights.of(slice(None)))
    # Rounding makes the centre, and so the fit, independent of the order of the sum.
    centre = sphere.to_angles(direction.round(9)[None])[0]
    return Domain(sphere.BOUNDS, np.array([False, True]), centre)


def fit_adaptive(
    X: Array, weights: Weights, domain: Domain, kernel: Kernel | None, settings: Settings
) -> Fit:
    """Fit rows (n, d) that lie in ``domain``, spread by ``kernel`` if there is one."""
    settings = replace(settings, quick=kernel is not None)
    if X.shape[1] == 1:
        column = prepare_column(X[:, 0], weights, domain, kernel, settings.workers)
        return fit_column(column, replace(settings, blurred=column.blurred))
    if kernel is None:
        return fit_joint(untie(domain.enter(X), weights, domain, settings), settings)
    points, is_wide = spread(domain.enter(X), weights, domain, kernel, settings)
    return fit_joint(points, replace(settings, blurred=is_wide))
