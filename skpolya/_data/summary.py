"""A column reduced to its cumulative count, which is all that fitting needs to know of it."""

from typing import NamedTuple

import numpy as np

from skpolya._data.units import Frame
from skpolya._types import Array

_MAX_GAPS = 1000
_GAP_ROWS = 0.001  # A gap is judged against this share of the rows on each side, or three of them,
_GAP_RATIO = 4.0  # and is this much wider: twice that against under six, which bunch by chance.
_UNEVEN, _UNEVEN_ROWS = 0.3, 4.0  # A share of a stretch's rows, and some more for chance.
_MAX_REFINEMENTS = 4
_POLE_RANGE = 1e4  # Milder piles than this are left to the base measures, which need no threshold.
_POLE_ROWS = 50  # Fewer cannot show a pile.
_POLE_SHARES = np.array([0.015, 0.06, 0.24])  # Of the rows: the three scales of a pile.
_POLE_EXCESS = 0.2  # The room must grow as at least this much higher a power than the rows,
_END_ERRORS = 3.0  # and by so many standard errors at an end,
_INNER_ERRORS = 5.0  # or more at a spot that was sought, which chance favours.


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

    def counts(self) -> Array:
        """Return the count that is nearer in rank to each knot than to its neighbours."""
        return np.diff((self.below[1:] + self.below[:-1]) / 2, prepend=0, append=self.total)

    def frame(self) -> tuple[float, float]:
        """Return a robust centre and scale: the median and standard deviation, were it normal."""
        low, centre, high = self.quantile([0.16, 0.5, 0.84])
        return float(centre), float(max(high / 2 - low / 2, np.spacing(abs(centre))))

    def poles(self) -> Array:
        """Find the points at which rows pile up as a power of the distance: (2, n_poles).

        An end, or the tightest spot between them, is a pole if at each of three scales the room
        round it grows significantly faster than the number of rows in that room.
        """
        if min(self.total, len(self.knots)) < _POLE_ROWS:
            return np.zeros((2, 0))
        spots = [(self.knots[0], _END_ERRORS), (self.knots[-1], _END_ERRORS)]
        levels = np.linspace(0, 1, 51)
        tightest = np.diff(self.quantile(levels)).argmin()
        if 3 <= tightest < 47:  # Away from the ends, look more closely round that fiftieth.
            closer = self.quantile(levels[tightest] + np.linspace(-0.02, 0.04, 31))
            spots.append((closer[np.diff(closer).argmin()], _INNER_ERRORS))
        sizes = np.append(3, np.maximum(self.total * _POLE_SHARES, 2))
        growth = sizes[1:] / sizes[:-1]
        poles, counts = [], np.gradient(self.below)
        for at, n_errors in spots:
            distances = np.abs(self.knots - at)
            order = distances.argsort()
            radii = np.interp(sizes, counts[order].cumsum(), distances[order])
            margins = np.append(0, n_errors / np.sqrt(sizes[1:3]))
            needed = growth * np.maximum(growth**_POLE_EXCESS, np.exp(margins))
            is_extreme = radii[-1] >= _POLE_RANGE * growth.prod() * radii[0]
            if is_extreme and (radii[1:] >= needed * radii[:-1]).all():
                poles.append([at, max(radii[0], 1e-100 * radii[-1], 4 * np.spacing(abs(at)))])
        return np.reshape(poles, (-1, 2)).T

    def gaps(self) -> Array:
        """Return the knots that are followed by a gap far wider than the few rows beside it."""
        widths = np.diff(self.knots)
        at = np.sort(np.argpartition(-widths, min(_MAX_GAPS, len(widths)) - 1)[:_MAX_GAPS])
        few = max(3, _GAP_ROWS * self.total)
        before = self.knots[at] - np.interp(self.below[at] - few, self.below, self.knots)
        after = np.interp(self.below[at + 1] + few, self.below, self.knots) - self.knots[at + 1]
        is_empty = self.below[at + 1] - self.below[at] < few
        return at[
            is_empty & (widths[at] > _GAP_RATIO * (1 + (few < 6)) * np.maximum(before, after))
        ]

    def standardised(
        self, window: Array, periodic: bool, poles: Array | None = None
    ) -> tuple[Frame, Summary]:
        """Choose units and change to them, about the given ``poles`` or any that are found."""
        if poles is None:
            poles = np.zeros((2, 0)) if periodic else self.poles()
        frame = Frame(0.0, 1.0, window, periodic, poles)
        centre, scale = self._replace(
            knots=frame.convert(self.knots)[0].clip(-1e305, 1e305)
        ).frame()
        frame = frame._replace(centre=centre, scale=scale)
        return frame, self.converted(frame)

    def converted(self, frame: Frame) -> Summary:
        """Change to the units of ``frame``, ignoring how far beyond 1e50 an outlier lies."""
        knots, first = np.unique(frame.convert(self.knots)[0].clip(-1e50, 1e50), return_index=True)
        return Summary(knots, self.below[first], self.total)

    def _corners(self, keep: Array) -> Array:
        """Return a knot for each stretch between the knots ``keep`` whose rows are far from even:
        the one at which a straight line most misplaces the count."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = np.abs(self.below - np.interp(self.knots, self.knots[keep], self.below[keep]))
        worst = np.maximum.reduceat(errors, keep[:-1])
        uneven = np.flatnonzero(worst > _UNEVEN * np.diff(self.below[keep]) + _UNEVEN_ROWS)
        return np.array([keep[k] + errors[keep[k] : keep[k + 1]].argmax() for k in uneven], np.intp)

    def thinned(self, size: int) -> Summary:
        """Keep about ``size`` knots: evenly in rank, closer in the tails, at gaps and spikes."""
        if len(self.knots) <= size:
            return self
        ranks = np.sin(np.linspace(0, np.pi / 2, 3 * size // 4)) ** 2 * self.total
        extremes = 2 ** np.arange(np.log2(ranks[1] + 1))
        ranks = np.concatenate([ranks, extremes, self.total - extremes])
        centre, scale = self.frame()
        low, high = np.arcsinh((self.quantile([0.001, 0.999]) - centre) / scale)
        beside = self.knots.searchsorted(
            centre + scale * np.sinh(np.linspace(low, high, size // 6)[1:-1])
        )
        gaps, ends = self.gaps(), [0, len(self.knots)]
        is_kept = np.zeros(len(self.knots), bool)
        for some in (self.below.searchsorted(ranks), beside - 1, beside, gaps, gaps + 1, ends):
            is_kept.put(some, True, mode="clip")
        for _ in range(_MAX_REFINEMENTS):
            if not len(corners := self._corners(np.flatnonzero(is_kept))):
                break
            is_kept[corners] = True
        keep = np.flatnonzero(is_kept)
        return Summary(self.knots[keep], self.below[keep], self.total)

    def bins(self, bounds: Array) -> tuple[Array, Array]:
        """Return edges that run from bound to bound through the knots, and the counts between."""
        inside = (self.knots > bounds[0]) & (self.knots < bounds[1])
        edges = np.concatenate([bounds[:1], self.knots[inside], bounds[1:]])
        return edges, np.diff(np.concatenate([[0], self.below[inside], [self.total]]))
