"""The columns that are not features: the target, weights and groups, by name or by their values."""

from typing import Any

import numpy as np

from treerules.common.errors import DataError
from treerules.data.frames import cells_of
from treerules.data.ordered import read_ordered
from treerules.data.table import Origin, Table
from treerules.model.dataset import Column
from treerules.model.features import Feature, Kind

MAX_MAGNITUDE = 1e100


def locate(table: Table, column: Any, role: str) -> tuple[Table, str]:
    """The table and the name of a column that is given by name or by its values."""
    if isinstance(column, str):
        return table, table.require(column)
    name = getattr(column, "name", None)
    if len(getattr(column, "shape", ())) == 2:
        if column.shape[1] != 1:
            raise DataError(f"the {role} has {column.shape[1]} columns, but must have one")
        name, column = next(iter(getattr(column, "columns", ())), None), np.asarray(column)[:, 0]
    if not hasattr(column, "__len__") or len(column) != table.n_rows:
        raise DataError(
            f"the {role} must be a column's name, or {table.n_rows:,} values, one per row"
        )
    name = name if name and isinstance(name, str) else role
    return Table([name], lambda _: cells_of(column), table.n_rows, Origin()), name


def read_weights(table: Table, name: str) -> Column:
    weights = read_ordered(table, name, Feature(name, Kind.NUMBER)).astype(np.float64)
    if (bad := ~((weights >= 0) & (weights <= MAX_MAGNITUDE))).any():
        row = int(np.argmax(bad))
        found = "missing" if np.isnan(weights[row]) else weights[row]
        raise DataError(
            f"{table.place(name, row)}: the weight is {found}; it must be from 0 to 1e100"
        )
    return weights
