"""The distinct rows of several columns, in an order that does not depend on how they came."""

import numpy as np

from skpolya._types import Array


def find_distinct(X: Array, counts: Array | None) -> tuple[Array, Array]:
    """Return the positions of the distinct rows with weight, in lexicographic order, and counts.

    Missing cells are equal to each other. Unlike `numpy.unique`, this looks at a column only for
    the rows that are equal so far.
    """
    places = np.arange(len(X)) if counts is None else np.flatnonzero(counts)
    repeats = np.ones(len(places) - 1, bool)
    for column in X.T:
        if not repeats.any():
            break
        # Order by this column within the runs of rows that are equal so far.
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        x = np.nan_to_num(column[places[tied]].astype(float), nan=np.inf)
        runs = np.append(0, (~repeats[tied[:-1]]).cumsum())
        if runs[-1]:
            levels, ranks = np.unique(x, return_inverse=True)
            x = runs * len(levels) + ranks
        order = x.argsort()
        places[tied], repeats[tied[:-1]] = places[tied[order]], x[order[1:]] == x[order[:-1]]
    starts = np.flatnonzero(np.append(True, ~repeats))
    totals = np.ones(len(places)) if counts is None else counts.take(places)
    return places.take(starts), np.add.reduceat(totals, starts)
