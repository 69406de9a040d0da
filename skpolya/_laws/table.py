"""The density of one column, compiled into a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from skpolya._arrays import make_locator, map_chunks
from skpolya._records import stored
from skpolya._types import Array

TAIL_INDEX = 3  # The tails' survival function falls as distance^−3, so the variance is finite.


def cell_masses(knots: Array, log_values: Array) -> Array:
    """Integrate densities, with ``log_values`` (..., n_knots), from each knot to the next."""
    larger = np.maximum(log_values[..., :-1], log_values[..., 1:])
    return np.diff(knots) * np.exp(larger) * exprel(-np.abs(np.diff(log_values)))


def cell_centres(knots: Array, log_values: Array, tail_scales: Array) -> Array:
    """Return the mean of the left tail, of each cell, and of the right tail: (..., n_knots + 1)."""
    rises = np.diff(log_values)
    flat = np.abs(rises) < 1e-4
    steep = np.where(flat, 1.0, rises)
    share = np.where(flat, 0.5 + rises / 12, -1 / np.expm1(-steep) - 1 / steep)
    centres = np.empty((*rises.shape[:-1], len(knots) + 1))
    centres[..., 1:-1] = knots[:-1] + share * np.diff(knots)
    centres[..., [0, -1]] = knots[[0, -1]] + tail_scales * [-1, 1] / (TAIL_INDEX - 1)
    return centres


@stored("table")
@dataclass(frozen=True, eq=False)
class Table:
    """A density whose logarithm is linear between knots, with power tails beyond them.

    At a distance δ past an end knot, f = f(end)·(1 + δ/s)^−4. Every method is exact for this one
    function, and takes and returns arrays of shape (n,).

    Attributes
    ----------
    knots : (n_knots,) non-decreasing. A repeated knot is a jump.
    log_values : (n_knots,) the log density at the knots.
    masses : (n_knots + 1,) the mass of the left tail, of each cell, and of the right tail.
    tail_scales : (2,) s on each side; 0 where the support ends at the knot.
    """

    knots: Array
    log_values: Array
    masses: Array
    tail_scales: Array

    @classmethod
    def normalised(
        cls, knots: Array, log_values: Array, tail_scales: tuple[float, float] = (0.0, 0.0)
    ) -> Table:
        """Build a table from a finite log density that is known up to a constant."""
        # No cell may span more than exp can: a density e^−600 below the peak is as good as any.
        log_values = np.maximum(log_values - log_values.max(), -600.0)
        scales = np.array(tail_scales, dtype=float)
        tails = np.exp(log_values[[0, -1]]) * scales / TAIL_INDEX
        masses = np.concatenate([tails[:1], cell_masses(knots, log_values), tails[1:]])
        total = masses.sum()
        return cls(knots, log_values - np.log(total), masses / total, scales)

    @property
    def support(self) -> tuple[float, float]:
        """The ends of the support, infinite where there is a tail."""
        low, high = np.where(self.tail_scales > 0, [-np.inf, np.inf], self.knots[[0, -1]])
        return float(low), float(high)

    def log_stretch(self, x: Array) -> tuple[Array, Array]:
        """For points beyond the knots, return the side (0 or −1) and log(1 + δ/s)."""
        side = np.where(x < self.knots[0], 0, -1)
        half_distance, scale = np.abs(x / 2 - self.knots[side] / 2), self.tail_scales[side]
        with np.errstate(divide="ignore", invalid="ignore"):
            stretch = np.log(half_distance + scale / 2) - np.log(scale / 2)
        return side, np.where(half_distance == 0, 0.0, stretch)

    @cached_property
    def _cells(self) -> Array:
        """The left end and width of each cell, and the log density there and its rise across it:
        (4, n_knots + 1). The first and last stand for the tails, and are flat."""
        widths, rises = np.diff(self.knots), np.diff(self.log_values)
        starts = np.append(self.log_values[0], self.log_values)
        lefts = np.concatenate([[0], self.knots[:-1], [0]])
        return np.array([lefts, np.pad(widths, 1, constant_values=1), starts, np.pad(rises, 1)])

    def _place(self, x: Array, cell: Array) -> tuple[Array, Array, Array, Array]:
        """Return the log density at the start of each cell, its rise across it, the share of the
        cell's width that lies before x, and the positions of the points beyond the knots."""
        beyond = np.flatnonzero((cell == 0) | (cell == len(self.knots)))
        left, width, start, rise = (each.take(cell) for each in self._cells)
        share = np.subtract(x, left, out=left)
        share /= width
        share[beyond] = 0.0
        return start, rise, share, beyond

    def logpdf(self, x: Array) -> Array:
        """Evaluate the log density."""
        locate = make_locator(self.knots, len(x))

        def evaluate(x: Array) -> Array:
            result, rise, share, beyond = self._place(x, locate(x))
            rise *= share
            result += rise
            if len(beyond):
                result[beyond] -= (TAIL_INDEX + 1) * self.log_stretch(x[beyond])[1]
            return result

        return map_chunks(evaluate, x)

    def cdf(self, x: Array) -> Array:
        """Evaluate the distribution function."""
        locate = make_locator(self.knots, len(x))
        below = np.append(0.0, self.masses.cumsum())

        def evaluate(x: Array) -> Array:
            cell = locate(x)
            _, rise, share, beyond = self._place(x, cell)
            rise[rise == 0] = 1e-100
            result = below[cell] + self.masses[cell] * (np.expm1(rise * share) / np.expm1(rise))
            if len(beyond):
                side, stretch = self.log_stretch(x[beyond])
                tail = self.masses[side] * np.exp(-TAIL_INDEX * stretch)
                result[beyond] = np.where(side == 0, tail, 1 - tail)
            return np.minimum(result, 1.0)

        return map_chunks(evaluate, x)

    def ppf(self, q: Array) -> Array:
        """Invert `cdf` at probabilities in [0, 1]."""
        ends = np.minimum(self.masses[:-1].cumsum(), 1.0)
        locate = make_locator(ends, len(q), squash=False)
        rises, widths = np.diff(self.log_values), np.diff(self.knots)
        rises[np.abs(rises) < 1e-30] = 1e-30
        growth = np.expm1(rises) / np.maximum(np.diff(ends), 1e-40)
        reach = 1 / rises

        def evaluate(q: Array) -> Array:
            cell = locate(q)
            cell -= 1
            result = q - ends.take(cell, mode="clip")
            result *= growth.take(cell, mode="clip")
            np.log1p(np.maximum(result, 1e-16 - 1, out=result), out=result)
            result *= reach.take(cell, mode="clip")
            with np.errstate(over="ignore"):  # Only in a tail, which is done apart.
                result *= widths.take(cell, mode="clip")
            result += self.knots.take(cell, mode="clip")
            result.clip(self.knots[0], self.knots[-1], out=result)
            beyond = np.flatnonzero((cell < 0) | (cell == len(widths)) | (q == 0) | (q == 1))
            if len(beyond):
                side = np.where(q[beyond] <= self.masses[0], 0, -1)
                result[beyond] = self.tail_ppf(q[beyond], side, self.masses[side])
            return result

        return map_chunks(evaluate, q)

    def tail_ppf(self, q: Array, side: Array, masses: Array) -> Array:
        """Return quantiles that lie in tails of these ``masses``, on each ``side`` (0 or −1)."""
        tail, scale = np.where(side == 0, q, 1 - q), self.tail_scales[side]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            distance = scale * np.fmax((masses / tail) ** (1 / TAIL_INDEX) - 1, 0)
        return self.knots[side] + np.where(scale > 0, distance, 0) * np.where(side == 0, -1, 1)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw ``n_samples`` values."""
        return self.ppf(rng.random(n_samples))

    def mean(self) -> float:
        """Return the expectation."""
        return float(self.masses @ cell_centres(self.knots, self.log_values, self.tail_scales))
