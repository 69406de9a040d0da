"""From a table as users hold it to the floats that a model takes, and back.

A missing cell becomes NaN. A categorical column becomes the positions of its values among its
levels, and the number of levels stands for any value that the fit never saw.
"""

import datetime
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from skpolya._checks import as_list, refuse
from skpolya._estimators import containers
from skpolya._estimators.containers import Dtype
from skpolya._records import stored
from skpolya._types import Array

# These are read where they lie, however large. Anything else, such as objects, becomes the first.
DTYPES = [np.dtype(code) for code in "dfe?" + np.typecodes["AllInteger"]]
_MISSING_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in _MISSING_TYPES or value != value


def column_name(labels: Any, k: int) -> str:
    """Name a column for an error message."""
    return f"column {k}" if labels is None else f"column {k} ({labels[k]!r})"


def _types(values: Array) -> set[type]:
    """Return the types of the values that are not missing by their type."""
    types = set(map(type, values)) if values.dtype == object else {values.dtype.type}
    return {each for each in types if each.__name__ not in _MISSING_TYPES}


def _holds_labels(values: Array, dtype: Dtype) -> bool:
    """Whether a column is categorical by its type."""
    if values.dtype.kind in "US":  # Such an array has turned its numbers into strings too.
        try:
            values.astype(float)
        except ValueError:
            return True
        return False
    types = _types(values)
    has_text = any(issubclass(each, str | bytes) for each in types)
    is_flag = bool(types & {bool, np.bool_}) and types <= {bool, np.bool_, float}
    return dtype.is_listed or has_text or is_flag


def _numbers(values: Array, name: str) -> Array:
    types = _types(values)
    if any(issubclass(each, _TIME_TYPES) or each.__name__ == "Period" for each in types):
        raise ValueError(
            f"X holds dates or times in {name}. Convert them to numbers, such as days since the "
            "first, or name the column in categorical_features."
        )
    if values.dtype == object:
        gaps = [type(value).__name__ in _MISSING_TYPES for value in values]
        values = np.where(gaps, np.nan, values)
    if any(issubclass(each, complex | np.complexfloating) for each in types):
        raise ValueError(f"Complex data not supported: X holds complex numbers in {name}.")
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise type(error)(f"X must hold numbers in {name}: {error}.") from None


def _levels(values: Array, name: str) -> Array:
    """Return the distinct values in order: numbers first, then the others by their text."""
    try:
        seen = [each for each in set(values.tolist()) if not _is_missing(each)]
    except TypeError as error:
        raise TypeError(f"X must hold labels in {name}: {error}.") from None
    numbers = sorted(each for each in seen if isinstance(each, Real | np.bool_))
    others = sorted((each for each in seen if not isinstance(each, Real | np.bool_)), key=str)
    if np.isinf(np.array(numbers, dtype=float)).any():
        raise ValueError(f"Input X contains infinity in {name}.")
    return np.fromiter(numbers + others, object) if others else np.array(numbers)


def _codes(values: Array, levels: Array) -> Array:
    items = values.tolist()
    known: dict[Any, float] = {level: code for code, level in enumerate(levels.tolist())}
    for value in set(items) - known.keys():
        known[value] = np.nan if _is_missing(value) else len(levels)
    return np.fromiter(map(known.__getitem__, items), float, len(items))


def _named_columns(features: Any, labels: Array | None, n_columns: int) -> Array:
    """Turn ``categorical_features``, other than "from_dtype", into a mask."""
    items = [] if features is None else as_list(features)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) == n_columns:
            return np.array(items)
    elif labels is not None and all(
        isinstance(item, str) and item in list(labels) for item in items
    ):
        return np.array([label in items for label in labels])
    elif all(isinstance(item, int | np.integer) and 0 <= item < n_columns for item in items):
        return np.isin(np.arange(n_columns), items)
    allowed = f'"from_dtype", None, or the names, positions or mask of some of {n_columns} columns'
    raise refuse("categorical_features", features, allowed)


def _is_plain(table: Any) -> bool:
    """Whether ``table`` is for scikit-learn to check: an array of numbers, or no table at all."""
    if 0 in table.shape or len(table.shape) != 2:
        return True
    is_array = containers.library_of(table) == "numpy"
    return is_array and (table.dtype.kind in "fiuc" or hasattr(table, "tocsr"))


def _checked(table: Any, owner: Any) -> Array:
    return check_array(
        table, dtype=DTYPES, ensure_all_finite=False, estimator=owner, input_name="X"
    )


@stored("schema")
@dataclass(frozen=True, eq=False)
class Schema:
    """The form of the training table.

    Attributes
    ----------
    library : whose container it was; see `containers.library_of`.
    labels : of its columns; None for an array.
    dtypes, categories : each column's type, and its levels or None.
    """

    library: str
    labels: Array | None
    dtypes: tuple[Dtype, ...]
    categories: tuple[Array | None, ...]

    @classmethod
    def learn(cls, table: Any, features: Any, used: Array | None) -> Schema:
        """Describe a checked ``table``. Levels come from the rows that are ``used``, or all."""
        labels, columns = containers.labels_of(table), containers.columns_of(table)
        if isinstance(features, str) and features == "from_dtype":
            is_categorical: Any = [_holds_labels(*column) for column in columns]
        else:
            is_categorical = _named_columns(features, labels, len(columns))
        categories = tuple(
            _levels(values if used is None else values[used > 0], column_name(labels, k))
            if is_categorical[k]
            else None
            for k, (values, _) in enumerate(columns)
        )
        dtypes = tuple(dtype for _, dtype in columns)
        return cls(containers.library_of(table), labels, dtypes, categories)

    @property
    def n_levels(self) -> Array:
        return np.array([0 if levels is None else len(levels) for levels in self.categories])

    def select(self, columns: list[int]) -> Schema:
        """Return the schema of some columns."""
        labels = None if self.labels is None else self.labels[columns]
        dtypes = tuple(self.dtypes[k] for k in columns)
        return Schema(self.library, labels, dtypes, tuple(self.categories[k] for k in columns))

    def encode(self, table: Any) -> Array:
        """Return the rows of a checked ``table`` as numbers. An array of them is not copied."""
        if _is_plain(table) and all(levels is None for levels in self.categories):
            return table
        rows = np.empty(table.shape, order="F")
        for k, (values, _) in enumerate(containers.columns_of(table)):
            levels, name = self.categories[k], column_name(self.labels, k)
            rows[:, k] = _numbers(values, name) if levels is None else _codes(values, levels)
        return rows

    def decode(self, column: int, values: Array) -> Array:
        """Return the labels of a categorical column's codes; numbers stay as they are."""
        levels = self.categories[column]
        return values if levels is None else levels[values.astype(np.intp)]

    def to_array(self, rows: Array) -> Array:
        """Decode ``rows`` into floats, or into objects if some labels are not numbers."""
        coded = [k for k, levels in enumerate(self.categories) if levels is not None]
        labels = [self.decode(k, rows[:, k]) for k in coded]
        rows = rows.astype(object) if any(each.dtype == object for each in labels) else rows
        for k, each in zip(coded, labels, strict=True):
            rows[:, k] = each
        return rows

    def to_table(self, rows: Array) -> Any:
        """Decode ``rows`` into a table like the training one."""
        columns = [(self.decode(k, x), self.dtypes[k]) for k, x in enumerate(rows.T)]
        return containers.build_table(self.library, self.labels, columns)

    def fill(self, table: Any, gaps: Array, rows: Array) -> Any:
        """Return a copy of ``table`` with the cells of encoded ``rows`` in its ``gaps``."""
        library, columns, filled = containers.library_of(table), containers.columns_of(table), {}
        for k in np.flatnonzero(gaps.any(axis=0)).tolist():
            (values, dtype), fills = columns[k], self.decode(k, rows[gaps[:, k], k])
            is_numeric = self.categories[k] is None
            if gaps[:, k].all() and library == self.library:  # An empty column has no type.
                dtype = self.dtypes[k]
            elif gaps[:, k].all():
                dtype = containers.inferred_dtype(library, fills)
            if is_numeric and dtype.is_integer and (fills != fills.round()).any():
                dtype = containers.inferred_dtype(library, fills)
            values = rows[:, k].copy() if is_numeric else values.astype(object)
            values[gaps[:, k]] = fills
            filled[k] = values, dtype
        return containers.with_columns(table, filled)


def check_table(X: Any, owner: Any) -> Any:
    """Return ``X`` as a data frame or a 2-D array, with scikit-learn's errors for anything else."""
    table = containers.as_table(X)
    return _checked(table, owner) if _is_plain(table) else table
