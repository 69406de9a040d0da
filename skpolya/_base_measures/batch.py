"""Several base measures laid end to end, so that one array operation serves them all."""

from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from skpolya._base_measures.families import FAMILIES, normal
from skpolya._base_measures.measure import FAR, Base
from skpolya._types import Array

_SHAPE_STEP = 1e-6  # For derivatives in the shapes, by finite differences.
_NUDGES = [_SHAPE_STEP * np.eye(n + 1)[1:, :, None] for n in range(3)]
_DIRICHLET = 1.5  # Rows' worth of prior for each weight: more drops small components sooner.
_SCALE_SPREAD = 0.125  # νs² of the Student law, with ν = 2, of log scales about their mean.


class Batch:
    """The layout of some bases, to be evaluated at the points ``x``.

    Their parameters are one vector, θ. Each base has a stretch of it: its locations, scales,
    weights and shapes.

    Attributes
    ----------
    start : (n_parameters,) θ for the given ``bases``.
    stretches : each base's slice of θ.
    owner : (n_parameters,) the base of each parameter.
    """

    def __init__(self, bases: list[Base], x: Array) -> None:
        self.bases = bases
        vectors = [np.append(base.components, base.shapes) for base in bases]
        ends = [0, *accumulate(map(len, vectors))]
        self.start = np.concatenate(vectors)
        self.stretches = [slice(*pair) for pair in pairwise(ends)]
        self.owner = np.repeat(np.arange(len(bases)), np.diff(ends))
        self._sizes = np.array([base.components.shape[1] for base in bases])
        self._firsts = self._sizes.cumsum() - self._sizes
        # The places in θ of the components' locations, scales and weights: (3, n_components).
        self._places = np.hstack(
            [at + np.arange(3 * k).reshape(3, k) for at, k in zip(ends, self._sizes, strict=False)]
        )
        self._base_of = self.owner[self._places[0]]
        points = [base.place(x)[0] for base in bases]
        self._points = np.clip(points, -FAR, FAR)[self._base_of]
        self._limits = np.full((2, len(self.start)), [[-np.inf], [np.inf]])
        self._families = []
        for k, base in enumerate(bases):
            if base.family != "normal":
                family, shapes = (
                    FAMILIES[base.family],
                    slice(ends[k] + base.components.size, ends[k + 1]),
                )
                self._families.append((k, self._firsts[k], family.evaluate, shapes))
                self._limits[:, shapes] = np.reshape(family.shapes, (-1, 3)).T[1:]

    def _sum(self, values: Array) -> Array:
        """Sum ``values`` (n_components, ...) over the components of each base."""
        return np.add.reduceat(values, self._firsts)

    def base(self, theta: Array, k: int) -> Base:
        """Return the ``k``-th base at ``theta``."""
        own, size = theta[self.stretches[k]].copy(), 3 * self._sizes[k]
        return replace(self.bases[k], components=own[:size].reshape(3, -1), shapes=own[size:])

    def cumulative(self, theta: Array, wanted: list[bool]) -> tuple[Array, Array]:
        """Return each base's distribution function at the points, before it is truncated and up to
        a constant, and the derivatives of that: (n_bases, n) and (n_parameters, n).

        The rows of bases that are not ``wanted`` hold arbitrary numbers.
        """
        first = self.bases[0]
        location, scale, weight = theta[self._places][..., None]
        y = (self._points - location) / scale
        cdf, pdf = normal(y)
        signed = weight * np.sign(scale)
        slopes = np.zeros((len(theta), y.shape[1]))
        for k, lead, evaluate, shapes in self._families:
            if wanted[k]:
                nudged = theta[shapes, None, None] + _NUDGES[shapes.stop - shapes.start]
                cdfs, pdfs = evaluate(y[lead, None], *nudged)
                cdf[lead], pdf[lead] = cdfs[0], pdfs[0]
                slopes[shapes] = (cdfs[1:] - cdfs[0]) * (signed[lead] / _SHAPE_STEP)
        cdf *= signed
        pdf *= -signed
        slopes[self._places[0]], slopes[self._places[1]], slopes[self._places[2]] = (
            pdf,
            pdf * y,
            cdf,
        )
        return first.wrapped(self._sum(cdf)), first.wrapped(slopes)

    def log_prior(self, theta: Array) -> tuple[Array, Array, Array]:
        """Favour components of like scale and weight.

        Returns each base's log prior, and its gradient and diagonal curvature: (n_parameters,).
        """
        _, scale_at, weight_at = self._places
        sizes = self._sizes[self._base_of]
        logs, shares = np.log(np.abs(theta[scale_at])), sizes * theta[weight_at]
        spread = logs - self._sum(logs)[self._base_of] / sizes
        student = 1 + spread * spread / _SCALE_SPREAD
        precision = 3 / _SCALE_SPREAD / student
        force = precision * spread
        gradient, curvature = np.zeros((2, len(theta)))
        gradient[scale_at] = self._sum(force)[self._base_of] / sizes - force
        gradient[weight_at] = _DIRICHLET * (1 - shares)
        curvature[scale_at] = precision * (1 - 1 / sizes)
        curvature[weight_at] = _DIRICHLET
        value = _DIRICHLET * np.log(shares + 1e-300) - 1.5 * np.log(student)
        return self._sum(value), gradient, curvature

    def moved(self, theta: Array, step: Array) -> Array:
        """Return θ after a step in location (in scales), log scale, log weight and shape."""
        components, change = theta[self._places], step[self._places]
        components[0] += components[1] * change[0]
        components[1:] *= np.exp(change[1:])
        components[2] /= self._sum(components[2])[self._base_of]
        if self.bases[0].periodic:  # Keep the normals within reach of the copies that are summed.
            low, period = self.bases[0].bounds[0], np.ptp(self.bases[0].bounds)
            normals = np.ones(components.shape[1], bool)
            normals[[lead for _, lead, _, _ in self._families]] = False
            components[0, normals] = low + (components[0, normals] - low) % period
            components[1, normals] = components[1, normals].clip(-period / 2, period / 2)
        result = (theta + step).clip(*self._limits)
        result[self._places] = components
        return result
