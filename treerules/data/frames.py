"""Tables that are already in memory: pandas, polars, Arrow, arrays, and dicts or lists."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.common.errors import DataError
from treerules.data.options import ReadOptions
from treerules.data.table import Cells, Origin, Table

MAX_ROWS_COPIED = 10_000


@cache
def _libraries_of(kind: type) -> set[str]:
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


def is_from(library: str, thing: Any) -> bool:
    return library in _libraries_of(thing.__class__)


def cells_of(values: Any) -> Cells:
    """One column, from a series, an array or a list."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, np.ma.MaskedArray):
        return pa.array(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return np.asarray(values)
    if is_from("pandas", dtype):
        values = _in_plain_terms(values)
    if is_from("polars", values):
        return values.to_arrow()
    if isinstance(dtype, np.dtype) and dtype.kind in "UT":
        values = values.tolist()
    return pa.array(values, from_pandas=True)


def _in_plain_terms(values: Any) -> Any:
    """Periods as the times they start, and levels such as the intervals of `cut` as text."""
    array = getattr(values, "array", values)
    if hasattr(array, "to_timestamp"):
        return array.to_timestamp()
    levels = array.categories.tolist() if hasattr(array, "categories") else []
    if all(
        isinstance(level, str | int) or (isinstance(level, float) and level.is_integer())
        for level in levels
    ):
        return values
    return array.rename_categories(list(map(str, levels)))


def _column_names(keys: Iterable[object]) -> list[str]:
    """Labels that are just the positions are named as an array's columns are."""
    listed = list(keys)
    is_positional = listed == list(range(len(listed)))
    return [f"x{key}" if is_positional else str(key) for key in listed]


def table_of(data: Any, options: ReadOptions) -> Table:
    origin = Origin(options=options)
    if is_from("polars", data) and hasattr(data, "collect"):
        data = data.collect()
    if is_from("pandas", data) and getattr(data, "ndim", 0) == 2:
        return _from_pandas(data, origin)
    if is_from("polars", data) and hasattr(data, "columns"):
        return Table(data.columns, lambda at: cells_of(data.to_series(at)), len(data), origin)
    if isinstance(data, Mapping):
        return _from_columns(data, origin)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        arrow = pa.table(data)
        return Table(arrow.column_names, arrow.column, arrow.num_rows, origin)
    if isinstance(data, Sequence) and data and all(isinstance(row, Mapping) for row in data):
        return _from_rows(data, origin)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_columns({name: data[name] for name in data.dtype.names}, origin)
    return _from_matrix(data, origin)


def _from_pandas(frame: Any, origin: Origin) -> Table:
    keys = frame.columns.tolist()
    names = _column_names(keys)
    # pandas takes longer to hand out a column than to copy a short one.
    if len(frame) <= MAX_ROWS_COPIED and set(frame.dtypes.tolist()) == {np.dtype(np.float64)}:
        matrix = frame.to_numpy()
        return Table(names, lambda at: matrix[:, at], len(frame), origin)
    return Table(names, lambda at: cells_of(frame[keys[at]]), len(frame), origin)


def _from_columns(data: Mapping[Any, Any], origin: Origin) -> Table:
    lengths = {}
    for name, values in data.items():
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise DataError(f"{name!r} is one value, not a column; put a single row in a list")
        lengths[len(values)] = name
    if len(lengths) > 1:
        listed = " and ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise DataError(f"columns must have the same number of rows, but {listed}")
    columns = list(data.values())
    names = _column_names(data)
    return Table(names, lambda at: cells_of(columns[at]), next(iter(lengths), 0), origin)


def _from_rows(rows: Sequence[Mapping[Any, Any]], origin: Origin) -> Table:
    keys = list(dict.fromkeys(key for row in rows for key in row))

    def fetch(at: int) -> Cells:
        key = keys[at]
        if (absent := next((i for i, row in enumerate(rows) if key not in row), None)) is not None:
            raise DataError(f"row {absent} has no key {key!r}; give None for a missing value")
        return cells_of([row[key] for row in rows])

    return Table(_column_names(keys), fetch, len(rows), origin)


def _from_matrix(data: Any, origin: Origin) -> Table:
    if hasattr(data, "toarray"):
        raise DataError("sparse matrices are not supported; pass X.toarray()")
    matrix = np.array(data, dtype=object) if isinstance(data, Sequence) else np.asanyarray(data)
    if matrix.ndim != 2:
        raise DataError(
            f"expected a table, but got a {type(data).__name__} with {matrix.ndim} dimensions; "
            "pass a data frame, a dict of columns, a list of rows, a 2-D array or a path"
        )
    if isinstance(matrix, np.matrix):
        matrix = np.asarray(matrix)
    names = _column_names(range(matrix.shape[1]))
    return Table(names, lambda at: cells_of(matrix[:, at]), len(matrix), origin, matrix=matrix)
