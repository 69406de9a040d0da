"""Array routines for hot paths, where NumPy's and SciPy's own are several times slower."""

from collections.abc import Callable

import numpy as np

from skpolya._types import Array

GOLDEN = (np.sqrt(5) - 1) / 2  # Its multiples, modulo 1, lie as evenly as any sequence can.
_PASS = 2**14  # Points per pass, so that temporaries stay in cache.
_N_BUCKETS = 2**16


def make_locator(knots: Array, n_points: int, squash: bool = True) -> Callable[[Array], Array]:
    """Return a function equal to ``knots.searchsorted(x, "right")``, tuned for ``n_points``.

    Many points repay a guide: each is hashed to a bucket by a monotone map, and only those whose
    bucket holds several knots are searched for. Without ``squash`` the points must lie in [0, 1].
    """
    if n_points < _N_BUCKETS // 4:
        return lambda x: knots.searchsorted(x, "right")
    low, centre, high = knots[np.array([1, 2, 3]) * len(knots) // 4]
    scale = (high - low) or 1.0

    def bucket(x: Array) -> Array:
        if not squash:
            return (x * _N_BUCKETS).astype(np.intp)
        with np.errstate(over="ignore", invalid="ignore"):
            z = x - centre
            z /= np.abs(z) + scale
            z += 1
            z *= _N_BUCKETS / 2
            return z.astype(np.intp)

    occupancy = np.bincount(bucket(knots).clip(0, _N_BUCKETS), minlength=_N_BUCKETS + 1)
    occupancy[0] += 2  # Infinities and overflows land here.
    first = occupancy.cumsum() - occupancy - 2
    guide = np.where(occupancy > 1, -2, first).astype(np.int32)
    padded = np.append(knots, np.inf)

    def locate(x: Array) -> Array:
        cell = guide.take(bucket(x), mode="clip").astype(np.intp)
        cell += x >= padded.take(cell, mode="clip")
        crowded = np.flatnonzero(cell < 0)
        cell[crowded] = knots.searchsorted(x[crowded], "right")
        return cell

    return locate


def map_chunks(function: Callable[[Array], Array], x: Array, size: int = _PASS) -> Array:
    """Apply ``function``, which gives one number per row, to ``x`` a few rows at a time."""
    if len(x) <= size:
        return function(np.asarray(x, dtype=float))
    result = np.empty(len(x))
    for start in range(0, len(x), size):
        result[start : start + size] = function(np.asarray(x[start : start + size], dtype=float))
    return result


def in_groups(sizes: Array) -> tuple[Array, Array]:
    """Lay groups of these ``sizes`` end to end. Returns each item's group, and its rank in it."""
    groups = np.arange(len(sizes)).repeat(sizes)
    return groups, np.arange(len(groups)) - (sizes.cumsum() - sizes)[groups]


def whole_counts(below: Array) -> Array:
    """Turn a cumulative count into whole counts, without letting rounding errors add up."""
    return np.diff(np.round(below)).astype(np.int64)


def log_sum(logs: Array) -> Array:
    """Return log Σ exp over the first axis, at a fraction of `scipy.special.logsumexp`'s cost."""
    peak = np.maximum(logs.max(axis=0), -1e300)
    with np.errstate(divide="ignore"):
        return peak + np.log(np.exp(logs - peak).sum(axis=0))


def choose(weights: Array, rng: np.random.Generator) -> Array:
    """Draw an index of the first axis for each column of ``weights`` (k, n)."""
    return (weights[:-1].cumsum(axis=0) < rng.random(weights.shape[1])).sum(axis=0)


def sum_over_lags(covariances: Array) -> Array:
    """Sum autocovariances (n_lags, ...), from lag 0, over all lags of either sign.

    Noise is cut off by Geyer's initial monotone sequence.
    """
    pairs = covariances[:-1:2] + covariances[1::2]
    return 2 * np.minimum.accumulate(pairs.clip(0)).sum(axis=0) - covariances[0]


# NumPy's defaults, for public methods: densities underflow, whatever the caller's np.errstate.
default_errstate = np.errstate(divide="warn", over="warn", invalid="warn", under="ignore")
