"""Maps from a column's values to the coordinates in which cells are fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from skpolya._data.units import fold
from skpolya._laws.table import Table
from skpolya._records import stored
from skpolya._types import Array

_EASE = 3.0  # Part of the definition of `NormalScores`, as is the next; stored models rely on both.
_EDGE = 1e-7  # Dependence is held as it is beyond this quantile; the margin goes on falling.
MAX_CLASSES = 256  # Every cell stores a probability for each class.
LEAST_STRETCH_START = 2.5  # Scores within it are left normal, however few the rows.
_RARE = 3.0  # A level with fewer rows says too little of the other columns to have its own class.


@stored("standardised")
@dataclass(frozen=True, eq=False)
class Standardised:
    """z = (x − centre)/scale, which keeps linear relations exact."""

    centre: float
    scale: float
    stretch_start = np.inf

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return z and log dz/dx."""
        with np.errstate(over="ignore"):
            z = ((x - self.centre) / self.scale).clip(-1e140, 1e140)
        return z, np.full(x.shape, -np.log(self.scale))

    def backward(self, z: Array, freedom: float) -> Array:
        return self.centre + self.scale * z


@stored("folded")
@dataclass(frozen=True, eq=False)
class Folded(Standardised):
    """Standardised, with whatever spills past the ``bounds`` wrapped round or mirrored back.

    The density at x is then a sum over its images on the whole line.
    """

    bounds: Array
    periodic: bool

    def image(self, x: Array, number: int) -> Array:
        """Return the point, ``number`` lengths of the interval away, that folds onto ``x``."""
        is_mirrored = number % 2 and not self.periodic
        return (self.bounds.sum() - x if is_mirrored else x) + number * np.ptp(self.bounds)

    def backward(self, z: Array, freedom: float) -> Array:
        return fold(super().backward(z, freedom), self.bounds, self.periodic)


@stored("normal scores")
@dataclass(frozen=True, eq=False)
class NormalScores:
    """z = Φ⁻¹(F(x)) for the column's own fit F, stretched past ±``stretch_start``.

    The stretch turns a normal's tail into a Student's, so that a Student mixture in z gives x the
    tails of F, and a density of the right order at F's bounds: ν·log(ν + z²) grows as the squared
    score does, after a hyperbola that keeps the slope continuous where the stretch begins.
    """

    margin: Table
    stretch_start: float

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return the score before stretching, and the log of its derivative."""
        z = ndtri(self.margin.cdf(x).clip(_EDGE, 1 - _EDGE))
        return z, self.margin.logpdf(x) + (z * z + np.log(2 * np.pi)) / 2

    def backward(self, z: Array, freedom: float) -> Array:
        """Undo `stretch` and `forward`."""
        z, far = z.copy(), np.abs(z) > self.stretch_start
        base, slope = freedom + self.stretch_start**2, freedom / (freedom + self.stretch_start**2)
        eased = _EASE + freedom * np.log((z[far] ** 2 + freedom) / base)
        excess = np.sqrt(eased**2 - (1 - slope**2) * _EASE**2) - slope * _EASE
        z[far] = np.sign(z[far]) * np.sqrt(self.stretch_start**2 + excess)
        return self.margin.ppf(ndtr(z).clip(1e-15, 1 - 1e-15).ravel()).reshape(z.shape)


@stored("levels")
@dataclass(frozen=True, eq=False)
class Levels:
    """A categorical column's levels, in classes: one for each common level, and one for the rest.

    Attributes
    ----------
    classes : (n_levels,) the class of each level.
    shares : (n_levels,) its share of that class.
    unseen : the probability given to a level that fit never saw, whatever the rest of its row.
    """

    classes: Array
    shares: Array
    unseen: float

    @classmethod
    def count(cls, codes: Array, counts: Array, n_levels: int) -> Levels:
        """Form the classes from a column of ``codes``, NaN where missing."""
        there = codes < n_levels
        sizes = np.bincount(codes[there].astype(np.intp), counts[there], n_levels)
        ranks = np.argsort(-sizes, kind="stable").argsort()
        classes = np.minimum(ranks, min(int(np.sum(sizes >= _RARE)), MAX_CLASSES - 1))
        sizes = np.where(sizes > 0, sizes, sizes[sizes > 0].min(initial=1) / 2)
        shares = sizes / np.bincount(classes, sizes)[classes]
        return cls(classes.astype(np.int32), shares, 1 / (counts.sum() + 2))

    @property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    def forward(self, codes: Array) -> tuple[Array, Array]:
        """Return each code's class, −1 for an unseen level, and the log of its share."""
        codes = codes.astype(np.intp)
        logs = np.log(np.append(self.shares, self.unseen)[codes])
        return np.append(self.classes, np.int64(-1))[codes], logs

    def draw(self, classes: Array, rng: np.random.Generator) -> Array:
        """Draw a level from each of ``classes``."""
        order = self.classes.argsort(kind="stable")
        ends = self.shares[order].cumsum()
        return order[ends[:-1].searchsorted(classes + rng.random(len(classes)), "right")]


@stored("steps")
@dataclass(frozen=True, eq=False)
class Steps:
    """A numeric column of a few values, such as a flag, taken as classes.

    The line is cut at ``edges``, and within each piece the density is the column's own ``margin``.
    No bump could follow the sharp edge between two such values.
    """

    margin: Table
    edges: Array

    @property
    def n_classes(self) -> int:
        return len(self.edges) + 1

    @cached_property
    def ranks(self) -> Array:
        """The margin's distribution function at the ends of the pieces."""
        return np.concatenate([[0], self.margin.cdf(self.edges), [1]])

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return each value's class, and its log density within that class."""
        classes = self.edges.searchsorted(x)
        return classes, self.margin.logpdf(x) - np.log(np.diff(self.ranks))[classes]

    def quantile(self, classes: Array, q: Array) -> Array:
        """Return quantiles within ``classes``."""
        ranks = self.ranks[classes] + q * np.diff(self.ranks)[classes]
        return self.margin.ppf(ranks.clip(1e-15, 1 - 1e-15))

    def draw(self, classes: Array, rng: np.random.Generator) -> Array:
        return self.quantile(classes, rng.random(len(classes)))


NumericMap = Standardised | NormalScores
ClassMap = Levels | Steps
Map = NumericMap | ClassMap


def class_owners(maps: tuple[Map, ...]) -> Array:
    """Return the categorical column, counted among those, of each position in a cell's tables."""
    sizes = [each.n_classes for each in maps if isinstance(each, ClassMap)]
    return np.arange(len(sizes)).repeat(sizes)


def encode(maps: tuple[Map, ...], X: Array) -> tuple[Array, Array, Array]:
    """Map the rows of ``X``, with NaN for missing values.

    Returns z and classes as `StudentMixture` takes them, and the log of the Jacobian, (n,).
    """
    n_categorical = sum(isinstance(each, ClassMap) for each in maps)
    z = np.full((len(maps) - n_categorical, len(X)), np.nan)
    classes, log_jacobian = np.full((n_categorical, len(X)), -1), np.zeros(len(X))
    numeric, categorical, start = iter(z), iter(classes), 0
    for each, x in zip(maps, np.array(X.T, dtype=float, order="C"), strict=True):
        missing = np.isnan(x)
        there = ~missing if missing.any() else slice(None)
        mapped, logs = each.forward(x[there])
        log_jacobian[there] += logs
        if isinstance(each, ClassMap):
            next(categorical)[there] = np.where(mapped < 0, -1, mapped + start)
            start += each.n_classes
        else:
            next(numeric)[there] = mapped
    return z.T, classes.T, log_jacobian


def stretch_starts(maps: tuple[Map, ...]) -> Array:
    """Return where the stretch of each numeric column begins."""
    return np.array([each.stretch_start for each in maps if not isinstance(each, ClassMap)])


def stretch(z: Array, starts: Array | float, freedom: float) -> tuple[Array, Array]:
    """Stretch the scores (n, d) beyond ±``starts`` as `NormalScores` says.

    Also returns the log of that map's Jacobian, (n,).
    """
    far = np.nonzero(np.abs(z) > starts)
    if not len(far[0]):
        return z, np.zeros(len(z))
    z, squared_starts = z.copy(), np.broadcast_to(starts, z.shape)[far] ** 2
    base, excess = freedom + squared_starts, z[far] ** 2 - squared_starts
    slope = freedom / base
    eased = np.sqrt(excess**2 + 2 * slope * _EASE * excess + _EASE**2)
    growth = np.exp((eased - _EASE) / freedom)
    size = np.sqrt(base * growth - freedom)
    log_slopes = np.log(growth * (excess / slope + _EASE) / eased * np.abs(z[far]) / size)
    z[far] = np.sign(z[far]) * size
    return z, np.bincount(far[0], log_slopes, len(z))
