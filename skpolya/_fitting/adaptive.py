"""The adaptive prior, from validated rows to a fit, at any width."""

from dataclasses import replace

import numpy as np

from skpolya._densities.domain import Domain
from skpolya._fitting.column import fit_column
from skpolya._fitting.forests import Fit
from skpolya._fitting.joint import fit_joint
from skpolya._fitting.prepare_column import prepare_column, tallies
from skpolya._fitting.prepare_rows import MAX_COPIES, as_points, untie
from skpolya._fitting.settings import Settings
from skpolya._fitting.smoothing import Kernel, resample
from skpolya._fitting.tally import Weights, tally_rows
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
        parts = tallies(X[:, 0], weights, domain)
        column = prepare_column(parts, domain.bounds[0], bool(domain.periodic[0]), kernel)
        return fit_column(column, replace(settings, blurred=column.blurred))
    rng = np.random.default_rng(settings.seed(103))
    rows = tally_rows(domain.enter(X), weights.of(slice(None)), weights.whole, settings.workers)
    if kernel is None:
        return fit_joint(untie(rows, domain, settings.workers, rng), settings)
    evidence, is_wide = kernel.assess(rows.values, rows.counts)
    n_points = min(evidence, max(MAX_COPIES, len(rows.values)))
    copies, steps = resample(rows, n_points), kernel.steps(n_points, X.shape[1], rng)
    if domain.centre is None:
        moved = copies + steps
    else:
        moved = domain.enter(sphere.travel(domain.leave(copies), steps))
    return fit_joint(as_points(moved, domain, settings.workers), replace(settings, blurred=is_wide))
