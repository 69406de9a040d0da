"""The laws of one numeric column that `marginal`, `conditional` and `sample_laws` return."""

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skpolya._arrays import default_errstate
from skpolya._checks import check_number, refuse
from skpolya._data.units import wrap
from skpolya._laws.outline import Outline
from skpolya._laws.peaks import find_modes
from skpolya._laws.plateaus import Plateaus
from skpolya._laws.regions import highest_density
from skpolya._laws.source import FlatCells, Source, TableSource, draw, in_chunks, sample_shape
from skpolya._laws.table import Table
from skpolya._laws.tracing import trace
from skpolya._random import Seed, generator
from skpolya._types import Array

_MAX_KEPT = 5000  # So many conditional laws keep their outlines for later summaries: 12 kB each.


class Law:
    """The law of one numeric column, or a batch of such laws.

    An estimator's ``marginal`` returns one law, ``conditional`` one for each row, and
    ``sample_laws`` one for each posterior draw.

    Arguments broadcast against `shape`, as they do against the parameters of SciPy's
    distributions: for n laws, ``law.ppf([[0.05], [0.95]])`` has shape (2, n).

    Attributes
    ----------
    shape : tuple
        ``()`` for one law, and ``(n,)`` for a batch of n.

    Notes
    -----
    The summaries of a conditional law are found numerically, typically to a thousandth of its
    standard deviation or of its mass.

    Examples
    --------
    >>> import numpy as np
    >>> from skpolya import PolyaForestDensity
    >>> rng = np.random.default_rng(0)
    >>> x = np.append(rng.normal(0, 0.5, 1200), rng.normal(5, 0.5, 2800))
    >>> law = PolyaForestDensity(random_state=0).fit(x[:, None]).marginal(0)
    >>> law.hdi(0.9).round().astype(int).tolist()
    [[-1, 1], [4, 6]]
    >>> law.modes().round().astype(int).tolist()
    [5, 0]
    """

    def __init__(
        self, source: Table | Source, periodic: bool, cells: FlatCells | None = None
    ) -> None:
        self._source: Source = TableSource(source) if isinstance(source, Table) else source
        self._periodic, self._cells = periodic, cells
        self._blocks: list[tuple[Array, Outline]] = []
        self.shape = tuple(self._source.shape)

    def __repr__(self) -> str:
        low, high = self._source.support
        kind = "period" if self._periodic else "support"
        return f"Law(shape={self.shape}, {kind}=({low:g}, {high:g}))"

    def _rows(self) -> Array:
        return np.arange(int(np.prod(self.shape))).reshape(self.shape)

    def _apply(self, method: str, values: ArrayLike, valid: Callable[[Array], Array]) -> Any:
        points, rows = np.broadcast_arrays(np.asarray(values, dtype=float), self._rows())
        function, good = getattr(self._source, method), valid(points)
        if good.all():
            result = in_chunks(self._source, function, points.reshape(-1), rows.reshape(-1))
            return result.reshape(points.shape)[()]
        result = np.full(points.shape, np.nan)
        result[good] = in_chunks(self._source, function, points[good], rows[good])
        return result[()]

    @default_errstate
    def logpdf(self, x: ArrayLike) -> Any:
        """Return the log density.

        Parameters
        ----------
        x : float or array-like
            Points, broadcast against `shape`. On a periodic column, in any period.

        Returns
        -------
        log_density : float or ndarray
        """
        if self._periodic:
            x = wrap(np.asarray(x, dtype=float), *self._source.support)
        return self._apply("logpdf", x, lambda x: ~np.isnan(x))

    @default_errstate
    def pdf(self, x: ArrayLike) -> Any:
        """Return the density.

        Parameters
        ----------
        x : float or array-like
            Points, broadcast against `shape`. On a periodic column, in any period.

        Returns
        -------
        density : float or ndarray
        """
        return np.exp(self.logpdf(x))

    @default_errstate
    def cdf(self, x: ArrayLike) -> Any:
        """Return the probability of a value of at most ``x``.

        Parameters
        ----------
        x : float or array-like
            Points, broadcast against `shape`. A periodic column is counted from its lower bound.

        Returns
        -------
        probabilities : float or ndarray
        """
        return self._apply("cdf", x, lambda x: ~np.isnan(x))

    @default_errstate
    def ppf(self, q: ArrayLike) -> Any:
        """Return quantiles: the inverse of `cdf`.

        Parameters
        ----------
        q : float or array-like
            Probabilities, broadcast against `shape`.

        Returns
        -------
        quantiles : float or ndarray
            NaN where ``q`` is outside [0, 1], as in SciPy.
        """
        return self._apply("ppf", q, lambda q: (q >= 0) & (q <= 1))

    @default_errstate
    def sample(self, n_samples: int | tuple[int, ...] = (), random_state: Seed = None) -> Any:
        """Draw values from each law.

        Parameters
        ----------
        n_samples : int or tuple of int, default=()
            How many to draw from each. By default one, with no axis for it.
        random_state : int, RandomState, Generator or None, default=None

        Returns
        -------
        values : float or ndarray of shape (n_samples, *shape)
        """
        rows = np.broadcast_to(self._rows(), sample_shape(n_samples, self.shape))
        return draw(self._source, rows, generator(random_state))[()]

    @cached_property
    def _plateaus(self) -> Plateaus:
        return Plateaus.of(self._cells, self._source.support, self._periodic)

    def _summarise(self, summary: Callable[[Array, Outline], Any]) -> list[Any]:
        """Return one item for each law, from a ``summary`` of a block of rows and its outline."""
        blocks = self._blocks or trace(self._source, self._plateaus.edges(self._source.support))
        if self._source.knots is None and self._rows().size <= _MAX_KEPT:
            blocks = self._blocks = list(blocks)
        return [item for rows, outline in blocks for item in summary(rows, outline)]

    def _numbers(self, summary: Callable[[Outline], Array]) -> Any:
        return np.reshape(self._summarise(lambda _, outline: summary(outline)), self.shape)[()]

    @cached_property
    def _resultant(self) -> Any:
        return self._numbers(lambda outline: outline.resultant(*self._source.support))

    @default_errstate
    def mean(self) -> Any:
        """Return the expectation.

        On a periodic column it is the circular mean, as in `scipy.stats.circmean`: the direction of
        the average point on the circle. The mean of times around midnight is midnight.

        Returns
        -------
        mean : float or ndarray of shape `shape`
        """
        if not self._periodic:
            return self._source.mean()
        low, high = self._source.support
        turns = np.angle(self._resultant) / (2 * np.pi)
        return wrap(np.asarray(low + (high - low) * turns), low, high)[()]

    @default_errstate
    def std(self) -> Any:
        """Return the standard deviation.

        On a periodic column it is the circular one, as in `scipy.stats.circstd`, in the column's
        units. It is near the usual one for a narrow law, and grows without limit for a flat one.

        Returns
        -------
        std : float or ndarray of shape `shape`
        """
        if not self._periodic:
            return self._numbers(Outline.std)
        low, high = self._source.support
        length = np.clip(np.abs(self._resultant), 1e-300, 1)
        return np.sqrt(2 * np.log(1 / length)) * (high - low) / (2 * np.pi)

    @default_errstate
    def var(self) -> Any:
        """Return the variance: the square of `std`, on a periodic column too.

        Returns
        -------
        variance : float or ndarray of shape `shape`
        """
        return self.std() ** 2

    @default_errstate
    def entropy(self) -> Any:
        """Return the differential entropy, −E log f, in nats.

        Returns
        -------
        entropy : float or ndarray of shape `shape`
        """
        return self._numbers(Outline.entropy)

    def _central_ppf(self, q: Array | float) -> Any:
        """Return quantiles; on a periodic column, counted from the point opposite the mean."""
        if not self._periodic:
            return self.ppf(q)
        low, high = self._source.support
        opposite = wrap(np.asarray(self.mean() + (high - low) / 2), low, high)
        return self.ppf((self.cdf(opposite) + q) % 1)

    @default_errstate
    def median(self) -> Any:
        """Return the value with half of the mass on each side.

        On a periodic column, the two sides meet opposite the circular `mean`.

        Returns
        -------
        median : float or ndarray of shape `shape`
        """
        return self._central_ppf(0.5)

    @default_errstate
    def interval(self, confidence: ArrayLike = 0.9) -> tuple[Any, Any]:
        """Return the interval about the `median` that leaves equal mass on each side.

        It may span an empty gap between peaks, which `hdi` does not.

        Parameters
        ----------
        confidence : float or array-like, default=0.9
            The mass inside, from 0 to 1; broadcast against `shape`.

        Returns
        -------
        lower, upper : float or ndarray
            On a periodic column, ``lower > upper`` if the interval crosses the bounds: from 22 to 2
            o'clock.
        """
        masses = np.asarray(confidence, dtype=float)
        if not ((masses >= 0) & (masses <= 1)).all():
            raise refuse("confidence", confidence, "a probability from 0 to 1")
        return self._central_ppf((1 - masses) / 2), self._central_ppf((1 + masses) / 2)

    @default_errstate
    def hdi(self, level: float = 0.9) -> Any:
        """Return the highest-density region: the smallest set that holds ``level`` of the mass.

        Parameters
        ----------
        level : float, default=0.9
            The mass inside, between 0 and 1. A point mass, or a level of a column with few levels,
            is in or out as a whole, so a region that ends at one holds more.

        Returns
        -------
        intervals : ndarray of shape (n_intervals, 2), or a list of them for a batch
            The ends of each interval, from left to right. A region across the bounds of a periodic
            column is in two pieces, the first and the last: ``[[0, 2], [22, 24]]``.
        """
        if not (isinstance(level, Real) and 0 < level < 1):
            raise refuse("level", level, "a number between 0 and 1")
        regions = self._summarise(
            lambda _, outline: highest_density(*self._plateaus.level(outline), float(level))
        )
        return regions if self.shape else regions[0]

    @default_errstate
    def modes(self, min_mass: float = 0.001) -> Any:
        """Return the places of the density's peaks, tallest first.

        A bound is a peak if the density rises toward it. The peak of a point mass, or of a level of
        a column with few levels, is the recorded value.

        Parameters
        ----------
        min_mass : float, default=0.001
            Leaves out ripples. A lesser peak counts if this much mass lies above the dip that parts
            it from a taller one. 0 gives every local maximum.

        Returns
        -------
        modes : ndarray of shape (n_modes,), or a list of them for a batch
        """
        least = check_number("min_mass", min_mass, zero=True)
        modes = self._summarise(
            lambda rows, outline: find_modes(
                self._source, rows, outline, self._plateaus, self._periodic, least
            )
        )
        return modes if self.shape else modes[0]
