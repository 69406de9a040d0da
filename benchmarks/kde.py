"""Gaussian KDE and its cross-validation: KernelDensity's results, without its tree.

The tree is slow, and inexact far from the training rows, where the bandwidth is often decided.
"""

import numpy as np
from scipy.signal import oaconvolve
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold

_BINS_PER_BANDWIDTH = 32
_REACH = 8  # bandwidths
_EXACT_BELOW = 0.01  # of one kernel's peak


def log_kde(train, queries, bandwidths):
    """Log densities, shape (n_bandwidths, n_queries), from rows of shape (n, d)."""
    n, d = train.shape
    bandwidths = np.asarray(bandwidths, dtype=float)
    if d == 1 and n > 500:
        log_sums = np.array([_binned_log_sums(train, queries, h) for h in bandwidths])
    else:
        log_sums = _exact_log_sums(train, queries, bandwidths)
    return log_sums - np.log(n) - d * np.log(np.sqrt(2 * np.pi) * bandwidths[:, None])


def bandwidth_grid(X):
    """The twenty candidate bandwidths; rows of several columns are taken to be standardised."""
    return X.std() * np.logspace(-2.5, 0, 20) if X.shape[1] == 1 else np.geomspace(0.01, 2, 20)


def tuned_bandwidth(X):
    """The candidate that ``GridSearchCV(KernelDensity(), cv=5)`` picks."""
    grid = bandwidth_grid(X)
    scores = sum(log_kde(X[train], X[test], grid).sum(axis=1) for train, test in KFold(5).split(X))
    return grid[scores.argmax()]


def _exact_log_sums(train, queries, bandwidths):
    """log Σ exp(−|query − row|² / 2h²) over the rows, shape (n_bandwidths, n_queries)."""
    log_sums = np.empty((len(bandwidths), len(queries)))
    step = max(1, 2**16 // len(train))
    for start in range(0, len(queries), step):
        exponents = -cdist(queries[start : start + step], train, "sqeuclidean") / 2
        nearest = exponents.max(axis=1)
        exponents -= nearest[:, None]
        for log_sum, h in zip(log_sums, bandwidths, strict=True):
            terms = np.exp(np.maximum(exponents / h**2, -50))  # Underflow is slow.
            log_sum[start : start + step] = nearest / h**2 + np.log(terms.sum(axis=1))
    return log_sums


def _binned_log_sums(train, queries, bandwidth):
    """The same in one column by linear binning, and exactly where no row is near the query."""
    reach = _REACH * _BINS_PER_BANDWIDTH
    rows, points = (
        (X[:, 0] - train.min()) * _BINS_PER_BANDWIDTH / bandwidth for X in (train, queries)
    )
    bins = rows.astype(int)
    counts = np.bincount(np.r_[bins, bins + 1], np.r_[1 - (rows - bins), rows - bins])
    # Binning and interpolating each add a sixth of a squared bin to the kernel's variance.
    width = np.sqrt(_BINS_PER_BANDWIDTH**2 - 1 / 3)
    kernel = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
    table = oaconvolve(counts, kernel * _BINS_PER_BANDWIDTH / width)
    sums = np.interp(points + reach, np.arange(len(table)), table, left=0, right=0)
    far = sums < _EXACT_BELOW
    log_sums = np.log(np.maximum(sums, _EXACT_BELOW))
    log_sums[far] = _exact_log_sums(train, queries[far], [bandwidth])[0]
    return log_sums
