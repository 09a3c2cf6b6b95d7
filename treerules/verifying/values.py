"""Arrow columns as Python values, on machines with no database of time zones too."""

from datetime import UTC
from typing import Any

import pyarrow as pa


def values_of(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    if not getattr(column.type, "tz", None):
        return list(column.to_pylist())
    # Arrow would look the zone up by name, even UTC, and Windows has no such database.
    moments = column.cast(pa.timestamp(column.type.unit)).to_pylist()
    return [moment and moment.replace(tzinfo=UTC) for moment in moments]


def tuples_of(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*map(values_of, table.columns), strict=True))


def dicts_of(table: pa.Table) -> list[dict[str, Any]]:
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in tuples_of(table)]
