"""The laws of one column that `marginal` and `conditional` return."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from skpolya._arrays import choose, log_sum
from skpolya._data.units import wrap
from skpolya._laws.table import Table
from skpolya._random import Seed, generator
from skpolya._types import Array


class Slice(Protocol):
    """Part of a joint density along one column: a law for each of n rows, picked by ``rows``."""

    @property
    def log_mass(self) -> Array: ...
    def logpdf(self, x: Array, rows: Array) -> Array: ...
    def cdf(self, x: Array, rows: Array) -> Array: ...
    def bracket(self, q: Array, rows: Array) -> tuple[Array, Array]: ...
    def sample(self, rows: Array, rng: np.random.Generator) -> Array: ...
    def mean(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class SliceMixture:
    """A mixture of slices, with ``log_weights`` (n_slices, n) for each row, on ``support``."""

    slices: tuple[Slice, ...]
    log_weights: Array
    support: tuple[float, float]

    def logpdf(self, x: Array, rows: Array) -> Array:
        logs = np.array([each.logpdf(x, rows) for each in self.slices])
        return log_sum(logs + self.log_weights[:, rows])

    def cdf(self, x: Array, rows: Array) -> Array:
        parts = np.array([each.cdf(x, rows) for each in self.slices])
        total = (parts * np.exp(self.log_weights[:, rows])).sum(axis=0).clip(0, 1)
        return np.where(x <= self.support[0], 0.0, np.where(x >= self.support[1], 1.0, total))

    def ppf(self, q: Array, rows: Array) -> Array:
        inner = q.clip(1e-15, 1 - 1e-15)
        ends = np.concatenate([each.bracket(inner, rows) for each in self.slices])
        low, high = ends.min(axis=0), ends.max(axis=0)
        from scipy.optimize.elementwise import find_root  # Slow to load; no fit needs it.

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


class Law:
    """The law of one column, or one such law for each of several rows.

    Arguments broadcast against `shape`, as they do against the parameters of SciPy's
    distributions: for n conditional laws, ``law.ppf([[0.05], [0.95]])`` has shape (2, n).

    Attributes
    ----------
    shape : tuple
        ``()`` for a marginal law, and ``(n,)`` for the conditional laws of n rows.
    """

    def __init__(self, source: Table | SliceMixture, periodic: bool) -> None:
        self._source, self._periodic = source, periodic
        self.shape = () if isinstance(source, Table) else source.log_weights.shape[1:]

    def _apply(self, method: str, values: ArrayLike, valid: Callable[[Array], Array]) -> Any:
        points = np.asarray(values, dtype=float)
        points, rows = np.broadcast_arrays(points, self._rows())
        function, good = getattr(self._source, method), valid(points)
        if good.all():
            return self._in_chunks(function, points.ravel(), rows).reshape(points.shape)[()]
        result = np.full(points.shape, np.nan)
        result[good] = self._in_chunks(function, points[good], rows[good])
        return result[()]

    def _rows(self) -> Array:
        return np.arange(int(np.prod(self.shape))).reshape(self.shape)

    def _in_chunks(self, method: Callable[..., Array], points: Array, rows: Array) -> Array:
        if isinstance(self._source, Table):
            return method(points)
        rows = rows.ravel()
        chunks = (slice(k, k + 4096) for k in range(0, len(rows), 4096))
        return np.concatenate([points[:0], *(method(points[k], rows[k]) for k in chunks)])

    def logpdf(self, x: ArrayLike) -> Any:
        """Evaluate the log density at ``x``."""
        if self._periodic:
            x = wrap(np.asarray(x, dtype=float), *self._source.support)
        return self._apply("logpdf", x, lambda x: ~np.isnan(x))

    def pdf(self, x: ArrayLike) -> Any:
        """Evaluate the density at ``x``."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        """Evaluate the distribution function at ``x``."""
        return self._apply("cdf", x, lambda x: ~np.isnan(x))

    def ppf(self, q: ArrayLike) -> Any:
        """Return the quantiles at probabilities ``q``; NaN outside [0, 1], as in SciPy."""
        return self._apply("ppf", q, lambda q: (q >= 0) & (q <= 1))

    def mean(self) -> Any:
        """Return the expectation, of shape `shape`."""
        return self._source.mean()

    def sample(self, n_samples: int | tuple[int, ...] = (), random_state: Seed = None) -> Any:
        """Draw ``n_samples`` values from each law: shape ``(n_samples, *shape)``.

        With no ``n_samples``, one value from each: shape `shape`.
        """
        rng, source = generator(random_state), self._source
        rows = np.broadcast_to(self._rows(), (*np.atleast_1d(n_samples).astype(int), *self.shape))
        if isinstance(source, Table):
            return source.sample(rows.size, rng).reshape(rows.shape)[()]
        flat = rows.ravel()
        return self._in_chunks(
            lambda _, k: source.sample(k, rng), np.empty(len(flat)), flat
        ).reshape(rows.shape)
