"""Base measures: the laws G that carry a column to [0, 1), so that f(x) = g(x)·f_U(G(x))."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from skpolya._base_measures.families import FAMILIES, Pair, normal, normal_pdf
from skpolya._data.units import Frame
from skpolya._parallel import blocks_of
from skpolya._records import stored
from skpolya._types import Array

_COPIES = np.arange(-2, 3)  # On a circle, the periods over which a component is summed.
_MAX_CELLS = 2**17  # Components times points in one pass, so that it stays in cache.
FAR = 1e100  # Standardised points are clipped here, so that their squares are finite.


@stored("base measure")
@dataclass(frozen=True, eq=False)
class Base:
    """A mixture of one member of a family and any number of normals, truncated to ``bounds``.

    Attributes
    ----------
    family : the name of the first component's family.
    shapes : (n_shapes,) its shape parameters.
    components : (3, n_components) locations, scales and weights. A negative scale mirrors.
    bounds : (2,) the support, possibly infinite. It may be narrower than the column's.
    periodic : whether the mixture is wrapped round the bounds instead of being cut off at them.
    warp : a logarithmic scale on which the components lie, if they do not lie on the column's own.
    """

    family: str
    shapes: Array
    components: Array
    bounds: Array
    periodic: bool = False
    warp: Frame | None = None

    @classmethod
    def single(
        cls, family: str, shapes: list[float], location: float, scale: float, bounds: Array
    ) -> Base:
        """Return a base of one component."""
        return cls(family, np.array(shapes), np.array([[location], [scale], [1.0]]), bounds)

    @property
    def n_components(self) -> int:
        return int(self.components.shape[1])

    def place(self, x: Array) -> tuple[Array, Array | float]:
        """Return ``x`` on the components' scale, and the slope of that: 0 outside the bounds.

        On a circle, each point also has copies a few periods away.
        """
        low, high = self.bounds
        if self.periodic:
            return (x + _COPIES[:, None] * (high - low)).ravel(), 1.0
        inside = np.minimum(np.maximum(x, low), high)
        points, slope = (inside, 1.0) if self.warp is None else self.warp.convert(inside)
        return points, slope * (inside == x)

    def wrapped(self, values: Array) -> Array:
        """Sum ``values`` (..., n_copies × n) at the points of `place` over the copies."""
        if not self.periodic:
            return values
        return values.reshape(*values.shape[:-1], len(_COPIES), -1).sum(axis=-2)

    def _mix(self, x: Array, with_cdf: bool) -> Pair:
        """Return the mixture's density at ``x`` before truncation; and, if asked, its distribution
        function up to a constant."""
        locations, scales, weights = self.components
        size = _MAX_CELLS // len(weights)
        if len(x) > size:
            parts = [self._mix(x[some], with_cdf) for (some,) in blocks_of(len(x), size)]
            return np.concatenate([cdf for cdf, _ in parts]), np.concatenate([f for _, f in parts])
        points, slope = self.place(x)
        y = ((points - locations[:, None]) / scales[:, None]).clip(-FAR, FAR)
        if self.family == "normal":
            cdf, pdf = ndtr(y) if with_cdf else y[:, :0], normal_pdf(y)
        else:
            cdf, pdf = np.empty((2, *y.shape))
            cdf[0], pdf[0] = FAMILIES[self.family].evaluate(y[0], *self.shapes)
            if len(y) > 1:
                cdf[1:], pdf[1:] = normal(y[1:])
        cdf = self.wrapped((weights * np.sign(scales)) @ cdf) if with_cdf else x[:0]
        return cdf, self.wrapped((weights / np.abs(scales)) @ pdf) * slope

    @cached_property
    def _truncation(self) -> tuple[float, float]:
        """The mixture's distribution function at the lower bound, and its mass inside them."""
        low, high = self._mix(self.bounds, True)[0]
        return low, max(high - low, 1e-100)

    def evaluate(self, x: Array) -> Pair:
        """Return G and g at ``x``: shape (n,) each."""
        (cdf, pdf), (low, inside) = self._mix(x, True), self._truncation
        return ((cdf - low) / inside).clip(0, 1), pdf / inside

    def pdf(self, x: Array) -> Array:
        """Return g alone, which is several times faster."""
        return self._mix(x, False)[1] / self._truncation[1]

    def landmarks(self, steps: Array) -> Array:
        """Return the points that lie ``steps`` scales from each component's location, and on
        either side of the bounds."""
        locations, scales, _ = self.components
        points = (locations + scales * steps[:, None]).ravel()
        if self.warp is not None:
            at, softness = self.warp.poles[:, 0]
            points = at + softness * np.sinh(
                (self.warp.centre + self.warp.scale * points).clip(-200, 200)
            )
        return np.append(points, np.outer(self.bounds, [1 - 1e-9, 1 + 1e-9]))
