"""A table's rows, and the ways in which they are mapped before cells are fitted to them."""

from typing import NamedTuple

import numpy as np

from skpolya._multivariate.cell_shapes import Rows
from skpolya._multivariate.maps import (
    ClassMap,
    Map,
    NormalScores,
    NumericMap,
    class_owners,
    encode,
    stretch,
    stretch_starts,
)
from skpolya._multivariate.root_bump import first_draws
from skpolya._multivariate.student import StudentMixture
from skpolya._types import Array

N_FOLDS = 4  # Each tree leaves one out. More would leave fewer trees to score each row.
COMMON = -1  # The fold of the rows that every tree leaves out.
_THINNESS = 1e-5  # No cell is thinner, against the room that a column's rows take up.
_SCORE_ERROR = 1e-9  # A little more than rounding a rank can move its normal score.
_MOST_ROOM = 2.0  # About what normal rows take up, in standard deviations.
_FARTHEST = 1e30  # Rows further out are drawn in, so that their fourth powers stay finite.


class Sample(NamedTuple):
    """Some rows (n, d) of the table, their counts, and the fold of each."""

    X: Array
    counts: Array
    folds: Array

    def take(self, rows: Array | slice) -> Sample:
        return Sample(self.X[rows], self.counts[rows], self.folds[rows])

    def bags(self, folds: Array) -> Array:
        """Return the counts that a tree of each of ``folds`` sees: (n_trees, n)."""
        return self.counts * ((self.folds != folds[:, None]) & (self.folds != COMMON))


def _thinnest(own: NumericMap, x: Array) -> float:
    """Return the least deviation of a cell along a column with the values ``x``, once mapped."""
    x = np.unique(x[~np.isnan(x)])
    z = own.forward(x)[0]
    gaps = np.diff(np.unique(z))
    width = _THINNESS * (min(np.median(gaps) * len(gaps), _MOST_ROOM) if len(gaps) else 1.0)
    if isinstance(own, NormalScores):
        # A bump that fell between two neighbouring floats could be drawn from, but not traced.
        below, above = (own.forward(x + side * np.spacing(np.abs(x)))[0] for side in (-1, 1))
        width = np.max(above - below, initial=max(width, _SCORE_ERROR))
    return max(width, 1e-100)


class View(NamedTuple):
    """One way to map the columns.

    Attributes
    ----------
    floor : the least variance of a cell along each numeric column.
    penalty : the nats by which the maps flatter held-out rows, since they have seen them.
    """

    maps: tuple[Map, ...]
    floor: Array
    penalty: float

    @classmethod
    def of(cls, maps: tuple[Map, ...], X: Array, penalty: float) -> View:
        """Find the floor from the spacing of the rows ``X``, which ignores gaps and outliers."""
        columns = zip(maps, X.T, strict=True)
        widths = [_thinnest(own, x) for own, x in columns if not isinstance(own, ClassMap)]
        return cls(maps, np.array(widths) ** 2, penalty)

    @property
    def cell_bytes(self) -> int:
        """The size of one stored cell."""
        d = len(self.floor)
        return 8 * (d * d + d + 1) + 4 * len(class_owners(self.maps))

    def rows(self, sample: Sample, rng: np.random.Generator) -> tuple[Rows, Array | None]:
        """Map a sample, with a first draw in each gap; also return where those are."""
        z, classes, _ = encode(self.maps, sample.X)
        z, missing = np.ascontiguousarray(z.clip(-_FARTHEST, _FARTHEST)), np.isnan(z)
        rows = Rows(z, np.ascontiguousarray(classes), sample.counts, class_owners(self.maps))
        return first_draws(rows, self.floor, rng), missing if missing.any() else None


class Check:
    """Rows on which members are scored, mapped once, and their ``folds``."""

    def __init__(self, view: View, sample: Sample) -> None:
        self._z, self._classes, self._log_jacobian = encode(view.maps, sample.X)
        self._starts, self.folds = stretch_starts(view.maps), sample.folds

    def score(self, mixture: StudentMixture, rows: Array, shares: Array | None = None) -> Array:
        """Return (m, n_rows) log densities, with cells weighted by each column of ``shares``."""
        z, more = stretch(self._z[rows], self._starts, mixture.freedom)
        shares = np.ones((len(mixture.weights), 1)) if shares is None else shares
        logs = mixture.weighted_logpdf(z, self._classes[rows], shares)
        return logs.T + self._log_jacobian[rows] + more
