"""How many consecutive rows are worth one independent row."""

import numpy as np
import scipy  # Its subpackages load on first use, so that workers start sooner.

from skpolya._arrays import make_locator, sum_over_lags
from skpolya._types import Array

_MAX_ROWS = 2**20  # The start of a longer series speaks for it.
_MAX_COLUMNS = 16  # As do this many columns, evenly chosen.
_N_RANKS, _N_BLOCKS = 512, 2**14  # More of either would only cost time.


def _column_time(x: Array) -> float:
    """Return the integrated autocorrelation time of the ranks of ``x``, or of their distance
    from the middle if that is longer."""
    x = x[~np.isnan(x)]
    if len(x) < 4:
        return 1.0
    knots = np.sort(x[:: len(x) // _N_RANKS + 1])
    ranks = make_locator(knots, len(x))(x) / len(knots)
    ranks -= ranks.mean()
    series = np.array([ranks, np.abs(ranks) - np.abs(ranks).mean()])
    # Sums over blocks have the same long-run variance, and a far shorter transform.
    sums = np.add.reduceat(series, np.arange(0, len(x), len(x) // _N_BLOCKS + 1), axis=1)
    size = scipy.fft.next_fast_len(2 * sums.shape[1], real=True)
    covariances = scipy.fft.irfft(np.abs(scipy.fft.rfft(sums, size)) ** 2, size)
    long_run = sum_over_lags(covariances.T[: sums.shape[1]])
    return float((long_run / (np.vecdot(series, series) + 1e-9)).max())


def autocorrelation_time(X: Array) -> float:
    """Estimate it from the order of the rows: the median over the columns, and at least 1.

    The median, since a table that is merely sorted by one column has no fewer rows for that.
    """
    columns = np.asarray(X[:_MAX_ROWS, :: -(-X.shape[1] // _MAX_COLUMNS)], dtype=float).T
    return float(np.clip(np.median([_column_time(x) for x in columns]), 1, max(len(X) / 4, 1)))
