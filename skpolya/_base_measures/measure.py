"""Base measures: the laws G that carry a column to [0, 1), so that f(x) = g(x)·f_U(G(x))."""

from dataclasses import dataclass

import numpy as np

from skpolya._base_measures.families import FAMILIES, Pair, normal
from skpolya._records import stored
from skpolya._types import Array

_TURNS = np.arange(-2, 3)
_FAR = 1e100  # Standardised points are clipped here, so that their squares are finite.


@stored("base measure")
@dataclass(frozen=True, eq=False)
class Base:
    """A mixture of one member of a family and any number of normals, truncated to ``bounds``.

    Attributes
    ----------
    family : the name of the first component's family.
    shapes : (n_shapes,) its shape parameters.
    components : (3, n_components) locations, scales and weights. A negative scale mirrors.
    bounds : (2,) the support, possibly infinite.
    periodic : whether the mixture is wrapped round the bounds instead of being cut off at them.
    """

    family: str
    shapes: Array
    components: Array
    bounds: Array
    periodic: bool = False

    @classmethod
    def single(
        cls, family: str, shapes: list[float], location: float, scale: float, bounds: Array
    ) -> "Base":
        """Return a base of one component."""
        return cls(family, np.array(shapes), np.array([[location], [scale], [1.0]]), bounds)

    @property
    def n_parameters(self) -> int:
        return self.components.size - 1 + len(self.shapes)

    def _parts(self, x: Array) -> tuple[Array, Array, Array]:
        """Return each component's standardised points, cdf and pdf: (n_components, n) each."""
        if self.periodic:
            x = (x + _TURNS[:, None] * (self.bounds[1] - self.bounds[0])).ravel()
        y = ((x - self.components[0, :, None]) / self.components[1, :, None]).clip(-_FAR, _FAR)
        if self.family == "normal":
            return y, *normal(y)
        cdf, pdf = np.empty((2, *y.shape))
        cdf[0], pdf[0] = FAMILIES[self.family].evaluate(y[0], *self.shapes)
        if len(y) > 1:
            cdf[1:], pdf[1:] = normal(y[1:])
        return y, cdf, pdf

    def _wrapped(self, values: Array) -> Array:
        """Sum, over the turns round the circle, values computed from `_parts`."""
        if not self.periodic:
            return values
        return values.reshape(*values.shape[:-1], len(_TURNS), -1).sum(axis=-2)

    def evaluate(self, x: Array) -> Pair:
        """Return G and g at points within the bounds: shape (n,) each."""
        _, cdf, pdf = self._parts(np.concatenate([self.bounds, x]))
        _, scales, weights = self.components
        cdf = self._wrapped((weights * np.sign(scales)) @ cdf)
        pdf = self._wrapped((weights / np.abs(scales)) @ pdf)
        total = max(cdf[1] - cdf[0], 1e-100)
        return ((cdf[2:] - cdf[0]) / total).clip(0, 1), pdf[2:] / total

    def bin_masses(self, edges: Array) -> Pair:
        """Return the masses of bins that span the bounds, and their slopes along `moved`'s axes.

        The shapes are (n_bins,) and (n_parameters + 1, n_bins).
        """
        y, cdf, pdf = self._parts(edges)
        _, scales, weights = self.components
        signed = (weights * np.sign(scales))[:, None]
        rows = [-signed * pdf, -signed * pdf * y, signed * cdf]
        for step in 1e-6 * np.eye(len(self.shapes)):
            nudged, _ = FAMILIES[self.family].evaluate(y[0], *(self.shapes + step))
            rows.append(signed[:1] * (nudged - cdf[0]) * 1e6)
        cumulative = self._wrapped(np.concatenate(rows))
        slopes = cumulative[:, 1:] - cumulative[:, :-1]
        masses = slopes[2 * len(y) : 3 * len(y)].sum(axis=0)
        total = max(masses.sum(), 1e-3)  # With less inside the bounds, G would lose precision.
        masses = np.maximum(masses / total, 0.0)
        return masses, (slopes - slopes.sum(axis=1, keepdims=True) * masses) / total

    def moved(self, step: Array) -> "Base":
        """Step in location (in units of scale), log scale, log weight and shape."""
        size = self.components.size
        change = step[:size].reshape(3, -1)
        components = self.components.copy()
        components[0] += components[1] * change[0]
        components[1:] *= np.exp(change[1:])
        components[2] /= components[2].sum()
        if self.periodic:  # Keep the normals within reach of the turns that are summed.
            low, period, normals = self.bounds[0], np.ptp(self.bounds), int(self.family != "normal")
            components[0, normals:] = low + (components[0, normals:] - low) % period
            components[1, normals:] = components[1, normals:].clip(-period / 2, period / 2)
        limits = FAMILIES[self.family].shapes
        shapes = [
            min(max(shape, low), high)
            for shape, (_, low, high) in zip(self.shapes + step[size:], limits, strict=True)
        ]
        return Base(self.family, np.array(shapes), components, self.bounds, self.periodic)
