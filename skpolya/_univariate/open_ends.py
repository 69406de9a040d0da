"""Past the last value that any row names, the rows cannot tell where the rest of the mass lies.

Moving that mass about, in order, changes no row's likelihood. So each posterior draw gets a random
warp there, which can draw its tail in, stretch it out, or gather it into further peaks.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skpolya._base_measures.measure import Base
from skpolya._records import stored
from skpolya._types import Array

_REMOTE = 100.0  # An end this many times further out than all the rows is as good as open.
_ONSET = 0.25  # Of the median distance of the mass past an end: less lets a warp act sooner.
_GRID = np.linspace(0, 12, 512)  # Of log(1 + distance/onset), on which a tail is read.


@stored("open end")
class OpenEnd(NamedTuple):
    """A hidden tail, in standard units, and the law of its warps.

    The log of a warp's slope is normal at randomly shifted knots, and linear between them in
    log(1 + distance/onset). It fades in from 0, so that the density stays continuous.

    Attributes
    ----------
    start, onset : where the tail begins, and its unit of distance: negative on the left.
    spacing, fade : the lengths, on that scale, between knots and of the fading in.
    own, shared : the deviation at each knot, and that of a level common to them all. More gives
        wider bands.
    level : the mean of that level. Less stretches the tails further.
    """

    start: float
    onset: float
    spacing: float = 0.5
    fade: float = 1.2
    own: float = 1.3
    shared: float = 0.5
    level: float = -0.4

    def points(self) -> Array:
        """Return the points at which `warp` needs the density."""
        return self.start + self.onset * np.expm1(_GRID)

    def warp(self, heights: Array, rng: np.random.Generator) -> Array:
        """Return the density at the `points` after a random warp, given its ``heights`` before."""
        knots = np.arange(-self.spacing, _GRID[-1] + self.spacing, self.spacing)
        level = rng.normal(self.level, self.shared)
        logs = rng.normal(level, self.own, len(knots))
        logs = np.interp(_GRID - self.spacing * rng.random(), knots, logs)
        slopes = np.exp(np.tanh(_GRID / self.fade) * logs)
        origins = np.append(0, np.cumsum((slopes[1:] + slopes[:-1]) / 2 * np.diff(np.expm1(_GRID))))
        return slopes * np.interp(np.log1p(origins), _GRID, heights, right=0)


def find_open_ends(exact: Array, intervals: Array, base: Base) -> tuple[OpenEnd, ...]:
    """Return a hidden tail for each side on which some of the ``intervals`` (2, n) are open.

    ``exact`` holds the outermost exact values, and ``base`` is a fit to the rows.
    """
    found = []
    for sign, outer, inner in zip([-1, 1], intervals, intervals[::-1], strict=True):
        furthest = np.max(sign * np.append(exact, inner))
        unit = max(abs(furthest), 1)
        is_open = sign * outer >= _REMOTE * unit
        if is_open.any() and np.isfinite(furthest) and not base.periodic:
            start = sign * np.max(sign * outer[~is_open], initial=furthest)
            distances = unit * np.geomspace(1e-6, _REMOTE, 200)
            below = base.evaluate(start + sign * distances)[0]
            masses = np.abs(below - below[0])
            median = distances[masses.searchsorted(masses[-1] / 2)]
            found.append(OpenEnd(float(start), float(sign * _ONSET * median)))
    return tuple(found)


def draw_warped(
    ends: tuple[OpenEnd, ...], draw: Callable[[Array], Array], z: Array, rng: np.random.Generator
) -> Array:
    """Return densities from ``draw`` at ``z``, (n_draws, n), each warped past each of ``ends``."""
    drawn = draw(np.concatenate([z, *(end.points() for end in ends)]))
    draws, *tails = np.split(drawn, len(z) + len(_GRID) * np.arange(len(ends)), axis=1)
    for end, tail in zip(ends, tails, strict=True):
        past = np.flatnonzero(np.sign(z - end.start) == np.sign(end.onset))
        places = np.log1p(np.abs(z[past] - end.start).clip(0, 1e100) / abs(end.onset))
        for row, heights in zip(draws, tail, strict=True):
            row[past] = np.interp(places, _GRID, end.warp(heights, rng), right=0)
    return draws
