"""Posterior draws of one column's density, as tables that share their knots."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skpolya._laws.table import TAIL_INDEX, Table, cell_centres, cell_masses
from skpolya._types import Array

_MAX_VALUES = 2**26  # Draws times knots. Each takes about 50 bytes while the tables are built.
_LEAST_RATIO = 1e-12  # To the fitted density, so that every logarithm is finite.


@dataclass(frozen=True, eq=False)
class DrawnTables:
    """A batch of laws, each a `Table` on the knots and with the tail scales of ``fitted``.

    Attributes
    ----------
    log_values : (n_draws, n_knots)
    masses : (n_draws, n_knots + 1) of the left tail, of each cell, and of the right tail.
    """

    fitted: Table
    log_values: Array
    masses: Array

    @classmethod
    def of(cls, fitted: Table, draw: Callable[[Array], Array], n_draws: int) -> DrawnTables:
        """Tabulate the ``n_draws`` densities that ``draw`` evaluates at any points."""
        knots = fitted.knots
        if n_draws * len(knots) > _MAX_VALUES:
            raise ValueError(
                f"This density has {len(knots):,} knots, so at most {_MAX_VALUES // len(knots):,} "
                f"of its laws can be drawn at once; got n_draws={n_draws:,}."
            )
        # Each side of a jump is read from just within its own cell, as are the two ends.
        gaps = np.diff(knots)
        before, after = np.append(0, gaps), np.append(gaps, 0)
        densities = draw(knots + 1e-6 * (after * (before == 0) - before * (after == 0)))
        with np.errstate(divide="ignore"):
            logs = np.maximum(np.log(densities), fitted.log_values + np.log(_LEAST_RATIO))
        tails = np.exp(logs[:, [0, -1]]) * fitted.tail_scales / TAIL_INDEX
        masses = np.hstack([tails[:, :1], cell_masses(knots, logs), tails[:, 1:]])
        totals = masses.sum(axis=1, keepdims=True)
        return cls(fitted, logs - np.log(totals), masses / totals)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.masses.shape[:1]

    @property
    def support(self) -> tuple[float, float]:
        return self.fitted.support

    @property
    def knots(self) -> Array:
        return self.fitted.knots

    @cached_property
    def _below(self) -> Array:
        """The mass below each knot: (n_draws, n_knots)."""
        return np.minimum(self.masses[:, :-1].cumsum(axis=1), 1.0)

    def _rises(self, rows: Array, cell: Array) -> Array:
        """Return the rise of the log density from the knot ``cell`` to the next; never quite 0."""
        rises = self.log_values[rows, cell + 1] - self.log_values[rows, cell]
        return np.where(rises == 0, 1e-100, rises)

    def _place(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the knot before each point, the share of its cell that lies before the point,
        and the positions of the points beyond the knots."""
        knots, inside = self.knots, x.clip(self.knots[0], self.knots[-1])
        cell = np.minimum(knots.searchsorted(inside, "right"), len(knots) - 1) - 1
        shares = (inside - knots[cell]) / np.maximum(knots[cell + 1] - knots[cell], 5e-324)
        return cell, shares, np.flatnonzero(inside != x)

    def logpdf(self, x: Array, rows: Array) -> Array:
        cell, shares, beyond = self._place(x)
        result = self.log_values[rows, cell] + shares * self._rises(rows, cell)
        result[beyond] -= (TAIL_INDEX + 1) * self.fitted.log_stretch(x[beyond])[1]
        return result

    def cdf(self, x: Array, rows: Array) -> Array:
        cell, shares, beyond = self._place(x)
        rises = self._rises(rows, cell)
        within = self.masses[rows, cell + 1] * (np.expm1(rises * shares) / np.expm1(rises))
        result = self._below[rows, cell] + within
        side, stretch = self.fitted.log_stretch(x[beyond])
        tails = self.masses[rows[beyond], side] * np.exp(-TAIL_INDEX * stretch)
        result[beyond] = np.where(side == 0, tails, 1 - tails)
        return np.minimum(result, 1.0)

    def ppf(self, q: Array, rows: Array) -> Array:
        cell, n_cells = np.zeros(len(q), np.intp), len(self.knots) - 1
        for bit in reversed(range(n_cells.bit_length())):  # A binary search in each law's own row.
            further = np.minimum(cell + (1 << bit), n_cells - 1)
            cell = np.where(self._below[rows, further] <= q, further, cell)
        shares = (q - self._below[rows, cell]) / np.maximum(self.masses[rows, cell + 1], 1e-300)
        rises = self._rises(rows, cell)
        shares = np.log1p(np.maximum(shares.clip(0, 1) * np.expm1(rises), 1e-16 - 1)) / rises
        result = self.knots[cell] + shares * (self.knots[cell + 1] - self.knots[cell])
        is_left = q <= self.masses[rows, 0]
        beyond = np.flatnonzero(is_left | (q >= self._below[rows, -1]) | (q == 1))
        side = np.where(is_left[beyond], 0, -1)
        result[beyond] = self.fitted.tail_ppf(q[beyond], side, self.masses[rows[beyond], side])
        return result

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        return self.ppf(rng.random(len(rows)), rows)

    def mean(self) -> Array:
        centres = cell_centres(self.knots, self.log_values, self.fitted.tail_scales)
        return np.einsum("dk,dk->d", self.masses, centres)
