"""Decides whether an engine works on a table, or it is read into memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from treerules.data.databases.locating import Database, is_parquet, source_of
from treerules.data.files import read_batches
from treerules.data.options import ReadOptions
from treerules.data.table import Table, to_arrow

if TYPE_CHECKING:
    from treerules.data.databases.sessions import Session

# A table *fits* within either limit. They are fixed, so that every machine learns the same rules.
MAX_CELLS, MAX_ROWS = 100_000_000, 2_000_000
MAX_TEXT_BYTES, GZIP_RATIO = 1_000_000_000, 4


def fits(n_rows: int, n_columns: int) -> bool:
    return n_rows <= MAX_ROWS or n_rows * n_columns <= MAX_CELLS


@contextmanager
def in_place(
    data: Any, options: ReadOptions, threads: int, is_wanted: bool = False, is_whole: bool = False
) -> Iterator["Session | None"]:
    """None for a table that is best read into memory.

    A file goes to an engine if it is large or one `is_wanted`, unless it is to be read whole.
    """
    database, files = (None, []) if isinstance(data, Table) else source_of(data, options)
    if database or is_whole:
        files = []
    elif isinstance(data, str | os.PathLike) and os.path.isfile(data):  # noqa: PTH113
        files = [os.fspath(data)]
    if files and is_parquet(files[0]):
        if is_wanted or not _fits(files[0]):
            database = Database("parquet", files, files[0])
    elif files and (is_wanted or sum(map(_text_size, files)) > MAX_TEXT_BYTES):
        with _spilled_text(data, options, threads) as session:
            yield session
        return
    if database is None:
        yield None
        return
    from treerules.data.databases.opening import opened

    with opened(database, options, threads) as session:
        yield session


def _fits(path: str) -> bool:
    import pyarrow.parquet

    try:
        shape = pyarrow.parquet.read_metadata(path)
    except (OSError, pa.ArrowException):
        # Reading it will name the fault.
        return True
    return fits(shape.num_rows, shape.num_columns)


def _text_size(path: str) -> int:
    return Path(path).stat().st_size * (GZIP_RATIO if path.endswith(".gz") else 1)


@contextmanager
def _spilled_text(data: Any, options: ReadOptions, threads: int) -> Iterator["Session"]:
    from treerules.data.databases.opening import spilled

    tables = read_batches(data, options, is_examples=True)
    first = next(tables)
    batches = (
        pa.table({name: to_arrow(own.cells(name)).cast(pa.string()) for name in own.names})
        for own in chain([first], tables)
    )
    with spilled(batches, os.fspath(data), options, threads) as session:
        session.origin = replace(first.origin, path=os.fspath(data), has_row_order=False)
        yield session
