"""What a `Law` needs from the density behind it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skpolya._checks import as_list, check_int
from skpolya._laws.table import Table
from skpolya._types import Array

_POINTS_A_CALL = 4096  # Bounds the temporaries of a source with many components for each point.


class Source(Protocol):
    """One law, or a batch of n. ``rows`` picks the law for each point; all arrays are flat.

    A source whose ``logpdf`` is dear may also have a ``rough_logpdf``, right to about a thousandth
    where the mass is. Regions, modes and moments then use that.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """``()`` or ``(n,)``."""

    @property
    def support(self) -> tuple[float, float]:
        """The ends that all the laws share; one period, on a periodic column."""

    @property
    def knots(self) -> Array | None:
        """Sorted points between which every log density is nearly linear, if any are known.

        A repeated knot is a jump.
        """

    def logpdf(self, x: Array, rows: Array) -> Array: ...
    def cdf(self, x: Array, rows: Array) -> Array: ...
    def ppf(self, q: Array, rows: Array) -> Array: ...
    def sample(self, rows: Array, rng: np.random.Generator) -> Array: ...
    def mean(self) -> Array | float: ...


class FlatCells(Protocol):
    """Recorded ``values`` that each stand for their own interval, in order."""

    @property
    def values(self) -> Array: ...
    @property
    def lows(self) -> Array: ...
    @property
    def highs(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class TableSource:
    """The `Source` of the one law in a ``table``."""

    table: Table
    shape = ()

    @property
    def support(self) -> tuple[float, float]:
        return self.table.support

    @property
    def knots(self) -> Array:
        # With a knot at the median, the regions of a flat law are centred.
        knots, median = self.table.knots, self.table.ppf(np.array([0.5]))
        return np.sort(np.append(knots, np.setdiff1d(median, knots)))

    def logpdf(self, x: Array, rows: Array) -> Array:
        return self.table.logpdf(x)

    def cdf(self, x: Array, rows: Array) -> Array:
        return self.table.cdf(x)

    def ppf(self, q: Array, rows: Array) -> Array:
        return self.table.ppf(q)

    def sample(self, rows: Array, rng: np.random.Generator) -> Array:
        return self.table.sample(len(rows), rng)

    def mean(self) -> float:
        return self.table.mean()


def in_chunks(source: Source, method: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a ``method`` of ``source`` to flat ``arrays``, as many points at a time as suits it."""
    n_points = len(arrays[0])
    if not source.shape:
        return method(*arrays)
    result = np.empty(n_points)
    for start in range(0, n_points, _POINTS_A_CALL):
        chunk = slice(start, start + _POINTS_A_CALL)
        result[chunk] = method(*(each[chunk] for each in arrays))
    return result


def draw(source: Source, rows: Array, rng: np.random.Generator) -> Array:
    """Draw one value from the law of each of ``rows``, of any shape."""
    draws = in_chunks(source, lambda rows: source.sample(rows, rng), rows.reshape(-1))
    return draws.reshape(rows.shape)


def sample_shape(n_samples: int | tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of ``n_samples`` draws from each law of a batch of ``shape``."""
    return (*(check_int("n_samples", size, 0) for size in as_list(n_samples)), *shape)
