"""A column reduced to its cumulative count, which is all that fitting needs to know of it."""

from typing import NamedTuple

import numpy as np

from skpolya._densities.frame import Frame
from skpolya._types import Array


class Summary(NamedTuple):
    """The number of independent rows' worth of evidence below x, linear between knots.

    Attributes
    ----------
    knots : (n_knots,) increasing.
    below : (n_knots,) the count below each; a row on a knot counts one half.
    total : the effective number of rows.
    """

    knots: Array
    below: Array
    total: float

    def quantile(self, q: Array | list[float]) -> Array:
        return np.interp(np.multiply(q, self.total), self.below, self.knots)

    def frame(self) -> tuple[float, float]:
        """Return a robust centre and scale: the median and standard deviation, were it normal."""
        low, centre, high = self.quantile([0.16, 0.5, 0.84])
        return float(centre), float(high / 2 - low / 2 or self.knots[-1] / 2 - self.knots[0] / 2)

    def standardised(self, frame: Frame) -> "Summary":
        """Change units, ignoring how far beyond 1e50 scales an outlier lies."""
        with np.errstate(over="ignore"):
            knots = ((self.knots - frame.centre) / frame.scale).clip(-1e50, 1e50)
        knots, first = np.unique(knots, return_index=True)
        return Summary(knots, self.below[first], self.total)

    def thinned(self, size: int) -> "Summary":
        """Keep about ``size`` knots: evenly in rank, closer in the tails, and round every gap."""
        if len(self.knots) <= size:
            return self
        ranks = np.sin(np.linspace(0, np.pi / 2, 3 * size // 4)) ** 2 * self.total
        extremes = 2 ** np.arange(np.log2(ranks[1] + 1))
        ranks = np.concatenate([ranks, extremes, self.total - extremes])
        centre, scale = self.frame()
        reach = np.arcsinh((self.quantile([0.001, 0.999]) - centre) / scale)
        beside = self.knots.searchsorted(centre + scale * np.sinh(np.linspace(*reach, size // 6)))
        ends = [0, len(self.knots)]
        keep = np.concatenate([self.below.searchsorted(ranks), beside - 1, beside, ends])
        keep = np.unique(keep.clip(0, len(self.knots) - 1))
        return Summary(self.knots[keep], self.below[keep], self.total)

    def bins(self, bounds: Array) -> tuple[Array, Array]:
        """Return edges that run from bound to bound through the knots, and the counts between."""
        inside = (self.knots > bounds[0]) & (self.knots < bounds[1])
        edges = np.concatenate([bounds[:1], self.knots[inside], bounds[1:]])
        return edges, np.diff(np.concatenate([[0], self.below[inside], [self.total]]))
