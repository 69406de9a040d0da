"""Squared Mahalanobis distances from many rows to many cells, with missing values left out.

A distance is a quadratic in the row, so a block of them is one matrix product with the rows'
`features`. That product cancels badly far from the origin, so cells are grouped into `Chart`s, each
with an origin and axes that suit all of its cells.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from skpolya._types import Array

_REACH = 3e3  # How far a cell may lie from its chart's origin: its square is what rounding gains.
_NEAREST = 1e-6  # No cell counts as nearer, which limits how much thinner than the axes it is.
_CELLS_A_CHART = 512  # With a few hundred rows, a block of distances then stays in cache.
_FARTHEST, _MOST_DEVIATIONS = 1e130, 1e140  # Rows are drawn in to these, so squares stay finite.


@cache
def pairs(size: int) -> tuple[Array, Array]:
    """Return the row and column of each entry in the upper triangle of a square matrix."""
    first, second = np.triu_indices(size)
    return first, second


def features(y: Array) -> Array:
    """Return the products y_i·y_j, in the order of `pairs`, along the first axis of ``y``."""
    size, start = len(y), 0
    products = np.empty((size * (size + 1) // 2, *y.shape[1:]), y.dtype)
    for i in range(size):
        np.multiply(y[i], y[i:], out=products[start : start + size - i])
        start += size - i
    return products


class Distances(NamedTuple):
    """Distances over the values that each of n rows has, to each of k cells.

    Attributes
    ----------
    squares : (n, k)
    log_pivots : (n, k) the log determinant of the precision among the missing values.
    location, precision : (n, k) those of the last missing value, given the ones that are there.
    """

    squares: Array
    log_pivots: Array | float = 0.0
    location: Array | None = None
    precision: Array | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """Some ``cells`` of a mixture, seen from the ``origin`` and ``axes`` (a whitener) of one.

    ``offsets`` (k, d) run from the origin to their means; ``whiteners`` are (k, d, d). Rows are
    held within ``farthest`` of the origin.
    """

    cells: Array
    origin: Array
    axes: Array
    offsets: Array
    whiteners: Array
    farthest: float

    @cached_property
    def _affine(self) -> Array:
        """The maps from (row − origin, 1) to whitened residuals: (k, d, d + 1)."""
        return np.concatenate([self.whiteners, -self.whiteners @ self.offsets[..., None]], axis=2)

    @cached_property
    def _coefficients(self) -> Array:
        """Those of each squared distance, for the features of (axes·(row − origin), 1)."""
        maps = self._affine.copy()
        maps[..., :-1] = self.whiteners @ np.linalg.inv(self.axes)
        i, j = pairs(maps.shape[2])
        return np.ascontiguousarray(((maps.mT @ maps)[:, i, j] * np.where(i == j, 1, 2)).T)

    @cached_property
    def _gradients(self) -> Array:
        """The maps from (row − origin, 1) to precision·residual: (d, d + 1, k)."""
        return np.ascontiguousarray((self.whiteners.mT @ self._affine).transpose(1, 2, 0))

    def prepare(self, z: Array) -> tuple[Array, Array | None]:
        """Return what `distances` needs of the rows ``z`` (n, d), for any chart at this origin."""
        centred = np.ones((z.shape[1] + 1, len(z)))
        centred[:-1] = (z - self.origin).T.clip(-self.farthest, self.farthest)
        centred[np.isnan(centred)] = 0
        if len(self.cells) <= z.shape[1]:  # Too few cells to repay the features.
            return centred, None
        return centred, features(np.vstack([self.axes @ centred[:-1], centred[-1:]]))

    def distances(self, prepared: tuple[Array, Array | None], gaps: Array) -> Distances:
        """Measure the rows; ``gaps`` (n, m) holds the columns that each one lacks.

        A gap is first set to the origin's value. Eliminating it then moves it to wherever the
        distance is least, which leaves the distance over the other columns.
        """
        centred, products = prepared
        (n_rows, n_gaps), (n_cells, n_columns) = gaps.shape, self.offsets.shape
        if products is None:
            white = self._affine.reshape(-1, n_columns + 1) @ centred
            white = white.reshape(n_cells, n_columns, n_rows)
            squares = np.einsum("kdn,kdn->nk", white, white)
        else:
            squares = products.T @ self._coefficients
            np.abs(squares, out=squares)  # Rounding can turn a vast distance negative.
        if not n_gaps:
            return Distances(squares)
        gradients = np.empty((n_gaps, n_rows, n_cells))
        for column in np.unique(gaps):
            rows, places = np.nonzero(gaps == column)
            gradients[places, rows] = centred.T[rows] @ self._gradients[column]
        lower = [self._gradients[gaps[:, i], gaps.T[i:]] for i in range(n_gaps)]
        log_pivots = 0.0
        for i, (entries, gradient) in enumerate(zip(lower, gradients, strict=True)):
            for earlier in lower[:i]:
                below = earlier[i - n_gaps :]
                entries -= below * (below[0] / earlier[0])
            step = gradient / entries[0]
            gradients[i + 1 :] -= entries[1:] * step
            squares -= gradient * step
            log_pivots += np.log(entries[0])
        location = self.origin[gaps[:, -1:]] - step
        return Distances(np.abs(squares, out=squares), log_pivots, location, entries[0])


def chart_cells(weights: Array, means: Array, whiteners: Array) -> list[list[Chart]]:
    """Group the cells about the heaviest ones. Each inner list shares an origin and axes."""
    left, groups = np.argsort(-weights, kind="stable"), []
    farthest = min(_FARTHEST, _MOST_DEVIATIONS / np.abs(whiteners).max(initial=1))
    while len(left):
        origin, axes = means[left[0]], whiteners[left[0]]
        offsets, is_near = means[left] - origin, np.ones(len(left), bool)
        if len(left) > means.shape[1]:
            stretch = np.linalg.norm(whiteners[left] @ np.linalg.inv(axes), axis=(1, 2))
            is_near = stretch * np.linalg.norm(offsets @ axes.T, axis=1).clip(_NEAREST) < _REACH
        else:
            is_near = np.linalg.norm(whiteners[left] @ offsets[..., None], axis=(1, 2)) < _REACH
        n_charts = -(-is_near.sum() // _CELLS_A_CHART)
        groups.append(
            [
                Chart(cells, origin, axes, means[cells] - origin, whiteners[cells], farthest)
                for cells in np.array_split(left[is_near], n_charts)
            ]
        )
        left = left[~is_near]
    return groups
