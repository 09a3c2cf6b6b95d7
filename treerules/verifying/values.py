"""Arrow tables as Python values, on machines with no database of time zones too."""

from typing import Any

import pyarrow as pa

from treerules.data.table import values_of


def tuples_of(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*map(values_of, table.columns), strict=True))


def dicts_of(table: pa.Table) -> list[dict[str, Any]]:
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in tuples_of(table)]
