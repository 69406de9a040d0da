"""A batch of densities as broken lines in the log, and their moments in closed form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from skpolya._types import Array


@dataclass(frozen=True, eq=False)
class Outline:
    """Densities whose logarithms are linear between nodes, and which vanish beyond them.

    Each law has its own nodes, so they lie end to end in flat arrays. Segment i joins nodes i and
    i + 1, and has no width where they belong to different laws.

    Attributes
    ----------
    rows : (m,) the law of each node, rising from 0 without a gap.
    x : (m,) the nodes, sorted within each law.
    logs : (m,) the log density there, finite.
    """

    rows: Array
    x: Array
    logs: Array

    @cached_property
    def firsts(self) -> Array:
        """The position of each law's first node: (n,)."""
        return self.rows.searchsorted(np.arange(self.rows[-1] + 1))

    @cached_property
    def lasts(self) -> Array:
        """The position of each law's last node: (n,)."""
        return np.append(self.firsts[1:], len(self.x)) - 1

    @cached_property
    def widths(self) -> Array:
        """The width of each segment: (m − 1,)."""
        widths = np.diff(self.x)
        widths[self.lasts[:-1]] = 0
        return widths

    @cached_property
    def masses(self) -> Array:
        """The mass of each segment: (m − 1,)."""
        top = np.maximum(self.logs[:-1], self.logs[1:])
        return self.widths * np.exp(top) * exprel(-np.abs(np.diff(self.logs)))

    @cached_property
    def totals(self) -> Array:
        """The mass of each law, which is 1 but for the error of the outline: (n,)."""
        return np.add.reduceat(self.masses, self.firsts)

    def _expect(self, means: Array) -> Array:
        """Average over each law a quantity whose mean on each segment is given."""
        return np.add.reduceat(self.masses * means, self.firsts) / self.totals

    def _within_segments(self) -> tuple[Array, Array]:
        """Return the mean and variance of the share of a segment's width that lies before x."""
        rises = np.diff(self.logs)
        gentle = np.abs(rises) < 1e-2  # Below this the formulas cancel, and their series do not.
        steep = np.where(gentle, 1.0, rises).clip(-700, 700)
        ratio = -1 / np.expm1(-steep)
        return (
            np.where(gentle, 0.5 + rises / 12, ratio - 1 / steep),
            np.where(gentle, 1 / 12 - rises**2 / 240, 1 / steep**2 - ratio * (ratio - 1)),
        )

    def std(self) -> Array:
        """Return each law's standard deviation."""
        share, spread = self._within_segments()
        centres = self.x[:-1] + share * self.widths
        gaps = centres - self._expect(centres)[self.rows[:-1]]
        units = self._expect(np.abs(gaps) + self.widths)  # So that no square overflows.
        gaps, widths = (each / units[self.rows[:-1]] for each in (gaps, self.widths))
        return units * np.sqrt(self._expect(gaps**2 + spread * widths**2))

    def entropy(self) -> Array:
        """Return each law's differential entropy."""
        share, _ = self._within_segments()
        return np.log(self.totals) - self._expect(self.logs[:-1] + share * np.diff(self.logs))

    def resultant(self, low: float, high: float) -> Array:
        """Return each law's E exp(iθ), for the angle θ that makes one turn from low to high."""
        frequency, rises = 2 * np.pi / (high - low), np.diff(self.logs)
        # Each segment is integrated down from its higher end.
        start = np.where(rises > 0, self.x[1:], self.x[:-1])
        drops = np.maximum(np.abs(rises), 1e-100)
        exponents = -drops + 1j * frequency * np.where(rises > 0, -self.widths, self.widths)
        means = np.expm1(exponents) / exponents / exprel(-drops)
        return self._expect(means * np.exp(1j * frequency * (start - low)))
