"""Conditional laws, as mixtures of slices through the parts of a joint density."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from scipy.optimize.elementwise import find_root  # Slow to load; no fit needs it.

from skpolya._arrays import choose, log_sum
from skpolya._types import Array


class Slice(Protocol):
    """Part of a joint density along one column: a law for each of n rows, picked by ``rows``."""

    @property
    def log_mass(self) -> Array: ...
    def logpdf(self, x: Array, rows: Array) -> Array: ...
    def rough_logpdf(self, x: Array, rows: Array) -> Array: ...
    def cdf(self, x: Array, rows: Array) -> Array: ...
    def bracket(self, q: Array, rows: Array) -> tuple[Array, Array]: ...
    def sample(self, rows: Array, rng: np.random.Generator) -> Array: ...
    def mean(self) -> Array: ...
    def landmarks(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class SliceMixture:
    """A mixture of slices, with ``log_weights`` (n_slices, n) for each row, on ``support``."""

    slices: tuple[Slice, ...]
    log_weights: Array
    support: tuple[float, float]
    knots = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.log_weights.shape[1:]

    def logpdf(self, x: Array, rows: Array) -> Array:
        logs = np.array([each.logpdf(x, rows) for each in self.slices])
        return log_sum(logs + self.log_weights[:, rows])

    def rough_logpdf(self, x: Array, rows: Array) -> Array:
        """Return `logpdf` to about a thousandth in the bulk, several times sooner."""
        logs = np.array([each.rough_logpdf(x, rows) for each in self.slices])
        return log_sum(logs + self.log_weights[:, rows])

    def cdf(self, x: Array, rows: Array) -> Array:
        parts = np.array([each.cdf(x, rows) for each in self.slices])
        total = (parts * np.exp(self.log_weights[:, rows])).sum(axis=0).clip(0, 1)
        return np.where(x <= self.support[0], 0.0, np.where(x >= self.support[1], 1.0, total))

    def ppf(self, q: Array, rows: Array) -> Array:
        inner = q.clip(1e-15, 1 - 1e-15)
        ends = np.concatenate([each.bracket(inner, rows) for each in self.slices])
        low, high = ends.min(axis=0), ends.max(axis=0)
        found = find_root(
            lambda x, q, rows: self.cdf(x, rows.astype(np.intp)) - q,
            (low, high),
            args=(inner, rows),
            tolerances={"fatol": 1e-13},
        )
        # Rounding can put the root on an end of its bracket.
        x = np.where(found.status == -1, np.where(found.f_bracket[0] > 0, low, high), found.x)
        return np.where(q == 0, self.support[0], np.where(q == 1, self.support[1], x))

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        chosen, draws = choose(np.exp(self.log_weights[:, rows]), rng), np.empty(len(rows))
        for k, each in enumerate(self.slices):
            draws[chosen == k] = each.sample(rows[chosen == k], rng)
        return draws

    def mean(self) -> Array:
        return (np.exp(self.log_weights) * [each.mean() for each in self.slices]).sum(axis=0)
