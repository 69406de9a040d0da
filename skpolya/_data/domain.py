"""Where the rows live: a box, some of whose sides wrap, or the sphere."""

from dataclasses import dataclass

import numpy as np

from skpolya._data import sphere
from skpolya._data.units import wrap
from skpolya._records import stored
from skpolya._types import Array


@stored("domain")
@dataclass(frozen=True, eq=False)
class Domain:
    """The box in which a density is fitted, and the way from the user's rows into it.

    Attributes
    ----------
    bounds : (d, 2), infinite where a side is open.
    periodic : (d,) flags.
    centre : the (latitude, longitude) at the middle of the box, if the rows lie on the sphere.
    n_levels : (d,) the number of levels of each categorical column, and 0 for a numeric one. Such
        a column holds codes from 0; the code ``n_levels`` stands for any level that fit never saw.
    """

    bounds: Array
    periodic: Array
    n_levels: Array
    centre: Array | None = None

    def enter(self, X: Array) -> Array:
        """Return the rows in the box's coordinates; ``X`` itself if they are the same."""
        if self.centre is not None:
            return sphere.project(X, self.centre)
        if self.periodic.any():
            X = np.array(X, dtype=float)
            for k in np.flatnonzero(self.periodic):
                X[:, k] = wrap(X[:, k], *self.bounds[k])
        return X

    def leave(self, X: Array) -> Array:
        """Return rows of the box in the user's coordinates."""
        return X if self.centre is None else sphere.unproject(X, self.centre)

    def is_outside(self, X: Array) -> Array:
        """Return whether each cell of rows in the box's coordinates lies outside its bounds."""
        return (self.bounds[:, 0] > X) | (self.bounds[:, 1] < X)

    def outside(self, X: Array) -> Array:
        """Return the positions of the rows, in the box's coordinates, that lie outside it."""
        if np.isinf(self.bounds).all():
            return np.zeros(0, np.intp)
        return np.flatnonzero(self.is_outside(X).any(axis=1))
