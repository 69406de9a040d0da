"""Checks of the rows and weights given to an estimator."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d

from skpolya._data.domain import Domain
from skpolya._data.tally import Weights, as_counts
from skpolya._estimators.schema import DTYPES, column_name
from skpolya._parallel import Workers, blocks_of
from skpolya._types import Array

_LARGEST = 1e300
_CELLS = 2**18  # In a block, which stays in cache while its columns are read.


def read_weights(sample_weight: Any, n_rows: int, workers: Workers) -> Weights:
    """Check ``sample_weight`` as KernelDensity does, in its words."""
    if sample_weight is None:
        return Weights(None, n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, dtype=DTYPES, ensure_2d=False, allow_nd=True, input_name="sample_weight"
    )
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got {weights.ndim}D array.")
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if weights.min() < 0:
        raise ValueError("Negative values in data passed to `sample_weight`.")
    if not (largest := float(weights.max())):
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return as_counts(weights, largest, workers)


def _extremes(X: Array, weights: Weights, workers: Workers) -> Array:
    """Return the least and the greatest value of each column, over rows with weight: (d, 2).

    They are NaN for a column with no value.
    """

    def ends(block: slice) -> Array:
        rows = X[block] if weights.raw is None else X[block][weights.raw[block] > 0]
        columns = np.ascontiguousarray(rows.T, dtype=float)
        return np.array([end.reduce(columns, axis=1, initial=np.nan) for end in (np.fmin, np.fmax)])

    found = np.array([*workers.scan(ends, blocks_of(len(X), _CELLS // X.shape[1] + 1))])
    return np.column_stack([np.fmin.reduce(found[:, 0]), np.fmax.reduce(found[:, 1])])


def check_angles(X: Array) -> None:
    """Refuse rows that cannot be (latitude, longitude) in radians."""
    if np.isnan(X).any():
        raise ValueError('X contains NaN, but metric="haversine" needs both angles of every row.')
    if np.abs(X[:, 0]).max() > np.pi / 2 + 1e-6:
        raise ValueError(
            'metric="haversine" takes (latitude, longitude) in radians, but column 0 runs from '
            f"{X[:, 0].min():g} to {X[:, 0].max():g}. Check the order, and use np.radians."
        )


def check_values(X: Array, weights: Weights, labels: Any, workers: Workers) -> Array:
    """Refuse infinities, huge values and empty columns. Returns each column's extremes: (d, 2)."""
    extremes = _extremes(X, weights, workers)
    assert_all_finite(extremes, allow_nan=True, input_name="X")
    for k in np.flatnonzero(np.isnan(extremes[:, 0]))[:1].tolist():
        raise ValueError(f"X has no value in {column_name(labels, k)}: every cell is missing.")
    if np.abs(extremes).max() > _LARGEST:
        raise ValueError(
            f"X holds {extremes.flat[np.abs(extremes).argmax()]:g}; the limit is ±{_LARGEST:g}. "
            "If that stands for a missing value, replace it by NaN."
        )
    return extremes


def check_bounds(extremes: Array, domain: Domain, labels: Any) -> None:
    """Refuse training rows, by their ``extremes`` (d, 2), that lie outside the bounds."""
    beyond = (extremes < domain.bounds[:, :1]) | (extremes > domain.bounds[:, 1:])
    for k, side in np.argwhere(beyond & ~domain.periodic[:, None])[:1].tolist():
        low, high = domain.bounds[k]
        raise ValueError(
            f"X has the value {extremes[k, side]} in {column_name(labels, k)}, "
            f"outside its bounds ({low}, {high})."
        )


def read_ends(lower: Any, upper: Any, domain: Domain) -> tuple[Array, Array]:
    """Check the ends of intervals that are meant to lie in a one-column ``domain``."""
    options = {"dtype": float, "ensure_2d": False, "ensure_all_finite": False}
    ends = [
        column_or_1d(check_array(each, input_name=name, **options))
        for each, name in ((lower, "lower"), (upper, "upper"))
    ]
    check_consistent_length(*ends)
    (low, high), (lower, upper) = domain.bounds[0], ends
    is_open = lower < upper
    faults = {
        "has a missing end; use -inf or inf for an open one": np.isnan(ends).any(axis=0),
        "is reversed": lower > upper,
        "is empty": (lower == np.inf) | (upper == -np.inf),
        f"has an end beyond ±{_LARGEST:g}": (np.isfinite(ends) & (np.abs(ends) > _LARGEST)).any(0),
        f"is empty within the bounds ({low}, {high})": (upper < low)
        | (lower > high)
        | (is_open & ((upper == low) | (lower == high))),
        f"leaves the period ({low}, {high})": domain.periodic & ((lower < low) | (upper > high)),
    }
    for fault, rows in faults.items():
        for row in np.flatnonzero(rows)[:1]:
            raise ValueError(f"Interval {row}, from {lower[row]} to {upper[row]}, {fault}.")
    return lower, upper
