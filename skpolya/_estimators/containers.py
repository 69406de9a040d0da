"""Taking columns out of arrays and data frames, and putting them back.

pandas, polars and pyarrow are imported only to build one of their own tables, which the user then
has installed.
"""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from skpolya._records import stored
from skpolya._types import Array

_FRAMES = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "Table"}
_LISTED = ("category", "ordered", "Enum", "Categorical", "dictionary")


@stored("dtype")
class Dtype(NamedTuple):
    """A column's type: its ``name`` in its library, and any ``levels`` that the type declares."""

    name: str
    levels: Array = np.zeros(0, object)

    @property
    def is_listed(self) -> bool:
        """Whether the type is categorical, whatever its values are."""
        return self.name in _LISTED

    @property
    def is_integer(self) -> bool:
        return self.name.lower().startswith(("int", "uint"))


def library_of(X: Any) -> str:
    """Return "pandas", "polars" or "pyarrow" for one of their tables, else "numpy"."""
    for cls in type(X).__mro__:
        if _FRAMES.get(library := cls.__module__.partition(".")[0]) == cls.__name__:
            return library
    return "numpy"


def labels_of(X: Any) -> Array | None:
    """Return the labels of a table's columns; None for an array."""
    library = library_of(X)
    if library == "numpy":
        return None
    return np.fromiter(X.column_names if library == "pyarrow" else X.columns, object)


def as_table(X: Any) -> Any:
    """Return a data frame as it is, and anything else as an array with its masked cells missing."""
    if library_of(X) != "numpy" or hasattr(X, "tocsr"):
        return X
    if np.ma.is_masked(X):
        is_real = X.dtype.kind in "fiu"
        return np.where(X.mask, np.nan if is_real else None, X.data)
    array = np.asarray(X)
    # NumPy would turn the numbers in a list of mixed rows into strings.
    return np.array(X, object) if array.dtype.kind == "U" and array is not X else array


def _from_pandas(series: Any) -> tuple[Array, Dtype]:
    dtype = series.dtype
    if dtype.name == "category":
        name = "ordered" if dtype.ordered else "category"
        return series.to_numpy(object), Dtype(name, dtype.categories.to_numpy(object))
    if hasattr(dtype, "fill_value"):
        return _from_pandas(series.sparse.to_dense())
    if isinstance(dtype, np.dtype):
        return series.to_numpy(), Dtype(dtype.name)
    if str(dtype).startswith(("decimal", "dictionary")):  # These cannot be rebuilt from a name.
        return _from_pandas(series.astype("category" if "dict" in str(dtype) else "float64"))
    if dtype.kind in "fiu":
        numbers = series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy()
        return numbers, Dtype(str(dtype))
    # pandas would read "string[pyarrow]" as another type than the one that it so names.
    return series.to_numpy(object), Dtype(str(dtype).replace("string[pyarrow]", "utf8[pyarrow]"))


def _from_polars(series: Any) -> tuple[Array, Dtype]:
    name = type(series.dtype).__name__
    levels = np.array(list(series.dtype.categories) if name == "Enum" else [], object)
    return series.to_numpy(), Dtype("Float64" if name == "Decimal" else name, levels)


def _from_pyarrow(column: Any) -> tuple[Array, Dtype]:
    name = str(column.type)
    if name.startswith("dictionary"):
        return column.cast(column.type.value_type).to_numpy(), Dtype("dictionary")
    return column.to_numpy(), Dtype("double" if name.startswith("decimal") else name)


def columns_of(table: Any) -> list[tuple[Array, Dtype]]:
    """Return the values and the type of each column of the result of `as_table`."""
    library = library_of(table)
    if library == "pandas":
        return [_from_pandas(series) for _, series in table.items()]
    if library == "polars":
        return [_from_polars(series) for series in table.get_columns()]
    if library == "pyarrow":
        return [_from_pyarrow(column) for column in table.columns]
    name = "object" if table.dtype.kind in "US" else table.dtype.name
    return [(values, Dtype(name)) for values in table.T]


def _to_column(library: str, values: Array, dtype: Dtype) -> Any:
    module = import_module(library)
    if dtype.is_integer and values.dtype.kind == "f":
        limits = np.iinfo(dtype.name.lower().partition("[")[0])
        # The largest float that fits: 2⁶³ − 1 itself would round up.
        values = values.round().clip(limits.min, np.floor(limits.max * (1 - 2.0**-52) + 0.5))
        values = values.astype(limits.dtype)
    if library == "numpy":
        return values.astype(dtype.name)
    items = values.tolist() if values.dtype == object else values
    levels = list(dict.fromkeys([*dtype.levels, *values.tolist()])) if dtype.is_listed else []
    if library == "pandas":
        if dtype.is_listed:
            return module.Series(module.Categorical(items, levels, dtype.name == "ordered"))
        return module.Series(items, dtype=dtype.name)
    if library == "polars":
        own = module.Enum(levels) if dtype.name == "Enum" else getattr(module, dtype.name)
        return module.Series(items).cast(own)
    if dtype.is_listed:
        return module.array(items).dictionary_encode()
    return module.array(items).cast(dtype.name, safe=False)


def build_table(library: str, labels: Any, columns: list[tuple[Array, Dtype]]) -> Any:
    """Return a new table of these columns, each of its type."""
    module, built = import_module(library), [_to_column(library, *each) for each in columns]
    if library == "numpy":
        return np.column_stack(built)
    if library == "pandas":
        return module.DataFrame(dict(enumerate(built))).set_axis(list(labels), axis=1)
    named = dict(zip(labels, built, strict=True))
    return module.DataFrame(named) if library == "polars" else module.table(named)


def with_columns(table: Any, columns: dict[int, tuple[Array, Dtype]]) -> Any:
    """Return a copy of the result of `as_table` with some columns replaced, by their positions."""
    library = library_of(table)
    table = table.copy() if library in ("numpy", "pandas") else table
    for k, (values, dtype) in columns.items():
        if library == "numpy":
            table[:, k] = values
            continue
        column = _to_column(library, values, dtype)
        if library == "pandas":
            table.isetitem(k, column.set_axis(table.index))
        elif library == "polars":
            table = table.with_columns(column.alias(table.columns[k]))
        else:
            table = table.set_column(k, table.column_names[k], column)
    return table


def inferred_dtype(library: str, values: Array) -> Dtype:
    """Return the plainest type in ``library`` that holds ``values``."""
    names = {"polars": ("Float64", "Boolean", "String"), "pyarrow": ("double", "bool", "string")}
    number, flag, text = names.get(library, ("float64", "bool", "object"))
    return Dtype({"O": text, "b": flag}.get(values.dtype.kind, number))
