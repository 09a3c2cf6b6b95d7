"""Several text files as one table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from treerules.common.errors import DataError
from treerules.data.table import Cells, Table, is_text, to_arrow

NULLS_IN_NAMES = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def odd_column(one: object, other: object, name: str) -> DataError:
    return DataError(
        f"only one of {one} and {other} has the column {name!r}; all the files must have the same "
        "ones"
    )


def keys_of(path: str, folder: str) -> dict[str, str | None]:
    """From the folders, below the one given, that are named as `year=2024` is."""
    named = re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", path.removeprefix(str(Path(folder))))
    return {key: None if own in NULLS_IN_NAMES else unquote(own) for key, own in named}


def aligned(tables: Iterable[Table], folder: str) -> Iterator[Table]:
    """With the first's order of columns, and one for each key."""
    first = None
    for table in tables:
        keys = keys_of(str(table.origin.path), folder)
        first = first or table
        pairs = (first, table), (table, first)
        if odd := [name for one, other in pairs for name in one.names if not other.find(name)]:
            raise odd_column(first.origin, table.origin, odd[0])
        cells = {name: to_arrow(table.cells(table.require(name))) for name in first.names}
        cells = {name: _in_one_type(own) for name, own in cells.items()}
        for key, value in keys.items():
            cells.setdefault(key, pa.repeat(pa.scalar(value, pa.large_string()), table.n_rows))
        yield Table(
            list(cells),
            list(cells.values()).__getitem__,
            table.n_rows,
            table.origin,
            table.row_numbers,
        )


def _in_one_type(cells: Cells) -> Cells:
    is_empty = cells.null_count == len(cells)
    return cells.cast(pa.large_string()) if is_empty or is_text(cells) else cells


def _chained(parts: list[Cells]) -> Cells:
    """Each file of JSON Lines has types of its own, which may differ from the next one's."""
    types = {own.type for own in parts if own.null_count < len(own)}
    if len(types) == 1:
        (common,) = types
    else:
        common = pa.float64() if types == {pa.int64(), pa.float64()} else pa.large_string()
    return pa.chunked_array([own.cast(common) for own in parts])


def joined(tables: list[Table], folder: str) -> Table:
    """Messages still name each row's own file."""
    names, sizes = tables[0].names, [own.n_rows for own in tables]
    numbers = [
        np.arange(own.n_rows) if own.row_numbers is None else own.row_numbers for own in tables
    ]
    whole = Table(
        names,
        lambda at: _chained([own.cells(own.require(names[at])) for own in tables]),
        sum(sizes),
        replace(tables[0].origin, path=folder),
        np.concatenate(numbers),
    )
    whole.files = list(
        zip((str(own.origin) for own in tables), accumulate([0, *sizes]), strict=False)
    )
    return whole
