"""Checks of the rows and weights given to an estimator."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array

from skpolya._data.domain import Domain
from skpolya._data.tally import Weights, as_counts
from skpolya._parallel import Workers, blocks_of
from skpolya._types import Array

_LARGEST = 1e300
# These are read where they lie, however large. Anything else, such as objects, becomes the first.
DTYPES = [np.dtype(code) for code in "dfe?" + np.typecodes["AllInteger"]]


def read_weights(sample_weight: Any, n_rows: int, workers: Workers) -> Weights:
    """Check ``sample_weight`` as KernelDensity does, in its words."""
    if sample_weight is None:
        return Weights(None, n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        dtype=DTYPES,
        ensure_all_finite=False,
        ensure_2d=False,
        allow_nd=True,
        input_name="sample_weight",
    )
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got {weights.ndim}D array.")
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    least, largest = check_finite(weights[:, None], "sample_weight", None, workers)
    if least < 0:
        raise ValueError("Negative values in data passed to `sample_weight`.")
    if not largest:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return as_counts(weights, largest, workers)


def check_finite(X: Array, name: str, owner: str | None, workers: Workers) -> tuple[float, float]:
    """Refuse NaN and infinity in scikit-learn's words. Returns the least and the greatest value."""
    blocks = [(X[rows],) for (rows,) in blocks_of(len(X), 2**20 // X.shape[1] + 1)]
    ends = np.array(
        list(workers.scan(lambda b: (b.min(), b.max()), blocks)),
        dtype=float,
    )
    if not np.isfinite(ends).all():
        assert_all_finite(X, estimator_name=owner, input_name=name)
    return ends.min(), ends.max()


def _extremes(X: Array, weights: Weights) -> Array:
    """Return the least and the greatest value of each column, over rows with weight: (d, 2)."""
    ends = []
    size = max(2**16 // X.shape[1], 2**12)  # A block stays in cache while its columns are read.
    for start in range(0, len(X), size):
        rows = X[start : start + size]
        if weights.raw is not None:
            rows = rows[weights.raw[start : start + size] > 0]
        if len(rows):
            columns = np.ascontiguousarray(rows.T)
            ends.append(np.column_stack([columns.min(axis=1), columns.max(axis=1)]))
    table = np.array(ends, dtype=float)
    return np.column_stack([table[..., 0].min(axis=0), table[..., 1].max(axis=0)])


def check_rows(
    X: Array, span: tuple[float, float], weights: Weights, domain: Domain, names: Any
) -> None:
    """Refuse training rows that lie outside the domain. ``span`` is their least and greatest."""
    lows, highs = domain.bounds.clip(-_LARGEST, _LARGEST).T
    if domain.centre is None and lows.max() <= span[0] and span[1] <= highs.min():
        return
    extremes = _extremes(X, weights)
    if np.abs(extremes).max() > _LARGEST:
        raise ValueError(
            f"X holds {extremes.flat[np.abs(extremes).argmax()]:g}; the limit is ±{_LARGEST:g}. "
            "If that stands for a missing value, drop the row."
        )
    if domain.centre is not None:
        if np.abs(extremes[0]).max() > np.pi / 2 + 1e-6:
            raise ValueError(
                'metric="haversine" takes (latitude, longitude) in radians, but column 0 runs from '
                f"{extremes[0, 0]:g} to {extremes[0, 1]:g}. Check the order, and use np.radians."
            )
        return
    beyond = (extremes < domain.bounds[:, :1]) | (extremes > domain.bounds[:, 1:])
    for column, side in np.argwhere(beyond & ~domain.periodic[:, None])[:1]:
        name = column if names is None else f"{column} ({names[column]!r})"
        low, high = domain.bounds[column]
        raise ValueError(
            f"X has the value {extremes[column, side]} in column {name}, "
            f"outside its bounds ({low}, {high})."
        )
