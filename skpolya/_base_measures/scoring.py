"""Fitting base measures to a binned column, all at once, by Fisher scoring."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from skpolya._base_measures.batch import Batch
from skpolya._base_measures.families import FAMILIES
from skpolya._base_measures.measure import Base
from skpolya._types import Array

_TOLERANCE = 0.05  # A step that gains fewer nats is the last.
_DAMPING = 0.003  # The first step's ridge, for each row: more is safer and slower.
_HOPELESS = 25.0  # A base that cannot come within this many nats of the best is left.
OCCAM_SHARE = 0.4  # All of it would suit a search for the true model, rather than for small error.
_COMPONENT_PRICE = 2.0  # Nats for each added normal: less finds more peaks, true and false.
_EXTREME_PRICE = 5.0  # Nats for a cliff or a very heavy tail, which a few rows can always suggest.
_NARROW_PRICE = 2.0  # Times the log of how narrow a component is: a few rows may bunch by chance.
_FAMILY_PRICE = 1.0  # Nats for any family but the normal.


class Bins(NamedTuple):
    """Counts of rows between edges.

    Attributes
    ----------
    edges : (n_edges,) increasing, from bound to bound.
    counts : (n_bins,)
    background : (n_bins,) the mass that the tail component gives each bin. With that mass under
        it, an outlier costs every base the same and moves none.
    spans : (2, n_bins) the first and last edge of each bin, if bins overlap. None if they lie
        between consecutive edges.
    """

    edges: Array
    counts: Array
    background: Array
    spans: Array | None = None

    def at_ends(self, values: Array) -> tuple[Array, Array]:
        """Turn values at the edges, (..., n_edges), into those at the bins' two ends."""
        if self.spans is None:
            return values[..., :-1], values[..., 1:]
        return values.take(self.spans[0], axis=-1), values.take(self.spans[1], axis=-1)

    def across(self, cumulative: Array) -> Array:
        """Turn values at the edges into their rises across the bins."""
        low, high = self.at_ends(cumulative)
        return high - low

    def n_telling(self) -> int:
        """Return how many of the edges end a bin that holds at least about half a row."""
        return len(np.unique(np.array(self.at_ends(self.edges))[:, self.counts > 0.4]))


class FittedBase(NamedTuple):
    """A base at the mode of its posterior.

    Attributes
    ----------
    information : (n_parameters, n_parameters) the curvature there, along `Batch.moved`'s axes; or
        only its diagonal.
    penalty : the nats that it pays for its parameters.
    """

    base: Base
    information: Array
    penalty: float

    @classmethod
    def penalised(cls, base: Base, information: Array, log_prior: float, n_cuts: int) -> FittedBase:
        """Add the penalty: part of the prior and of Laplace's Occam factor, and a price for each
        choice that the search made, such as cutting off ``n_cuts`` of the ends."""
        half_log_det = np.linalg.slogdet(information + np.eye(len(information)))[1] / 2
        scales = np.abs(base.components[1])
        occam = half_log_det + np.log(scales.max() / scales).sum() - log_prior
        choices = _COMPONENT_PRICE * (len(scales) - 1) + _FAMILY_PRICE * (base.family != "normal")
        choices += _EXTREME_PRICE * min(max(FAMILIES[base.family].extremity(*base.shapes), 0), 2)
        choices += _EXTREME_PRICE * n_cuts
        choices += _NARROW_PRICE * np.log(np.sort(scales)[len(scales) // 2] / scales.min())
        return cls(base, information, float(OCCAM_SHARE * occam + choices))

    def root(self) -> Array:
        """Return R such that RᵀR is the parameters' covariance, by Laplace's approximation; or
        only its diagonal."""
        if self.information.ndim == 1:
            return 1 / np.sqrt(self.information + 1)
        spectrum, axes = np.linalg.eigh(self.information)
        return (axes / np.sqrt(spectrum.clip(0) + 1)).T


class Climb(NamedTuple):
    """Where a base's climb ended: its log likelihood less its penalty, and the bins' masses."""

    fit: FittedBase
    merit: float
    masses: Array


def bin_masses(batch: Batch, theta: Array, bins: Bins, wanted: list[bool]) -> tuple[Array, Array]:
    """Return the masses that truncated bases give the bins, and their derivatives in θ."""
    below, slopes = batch.cumulative(theta, wanted)
    # With less than this inside the bounds, G would lose precision.
    inside = np.maximum(below[:, -1:] - below[:, :1], 1e-3)
    masses = np.maximum(bins.across(below) / inside, 0.0)
    derivatives = bins.across(slopes)
    derivatives -= (slopes[:, -1:] - slopes[:, :1]) * masses[batch.owner]
    derivatives /= inside[batch.owner]
    return masses, derivatives


def fit_bases(starts: list[Base], bins: Bins, n_steps: int) -> list[Climb]:
    """Climb from each start by damped scoring steps, until it gains little or falls far behind."""
    batch, counts, total = Batch(starts, bins.edges), bins.counts, bins.counts.sum()
    n_bases, theta, best_theta = len(starts), batch.start, batch.start.copy()
    objectives, dampings = [-np.inf] * n_bases, [4 * _DAMPING * total] * n_bases
    is_active, modes = [True] * n_bases, {}
    for remaining in range(n_steps, 0, -1):
        masses, scores = bin_masses(batch, theta, bins, is_active)
        masses += bins.background
        log_priors, gradients, curvatures = batch.log_prior(theta)
        values = (np.log(masses) @ counts + log_priors).tolist()
        # Between the expected and the observed outer product: safe in full and empty bins.
        expected = total * masses if bins.spans is None else np.broadcast_to(counts, masses.shape)
        roots = np.sqrt((expected + counts) / 2)
        scores /= masses[batch.owner]
        gradients += scores @ counts
        scores *= roots[batch.owner]
        target, steps = max(objectives) - _HOPELESS, np.zeros(len(theta))
        for k, own in enumerate(batch.stretches):
            if not is_active[k]:
                continue
            gain = values[k] - objectives[k]
            if gain > 0:
                information = scores[own] @ scores[own].T
                information.ravel()[:: len(information) + 1] += curvatures[own]
                modes[k] = log_priors[k], information, masses[k], gradients[own]
                objectives[k], dampings[k], best_theta[own] = values[k], dampings[k] / 4, theta[own]
                is_active[k] = gain > _TOLERANCE and values[k] + gain * remaining > target
            else:
                dampings[k] = max(8 * dampings[k], _DAMPING * total)
            if is_active[k]:
                _, information, _, gradient = modes[k]
                matrix = information.copy()
                matrix.ravel()[:: len(matrix) + 1] += dampings[k] + 0.1 + 1e-9 * total
                _, step, failed = dposv(matrix, gradient)
                is_active[k] = not failed and step @ gradient > _TOLERANCE
                if is_active[k]:
                    steps[own] = step / max(1.0, np.abs(step).max())
        if not any(is_active):
            break
        theta = batch.moved(best_theta, steps)
    climbs = []
    for k, (log_prior, information, masses, _) in modes.items():
        base = batch.base(best_theta, k)
        n_cuts = int((base.bounds != bins.edges[[0, -1]]).sum())
        fit = FittedBase.penalised(base, information, log_prior, n_cuts)
        climbs.append(Climb(fit, objectives[k] - log_prior - fit.penalty, masses))
    return climbs
