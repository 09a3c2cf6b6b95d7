"""One reader for every command: files of each format, folders of them, and databases."""

import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.common.errors import DataError, did_you_mean, notify
from treerules.common.threads import thread_count
from treerules.data import folders
from treerules.data.cell_rows import HEAD_ROWS, batches_of_rows, filled_width, find_header
from treerules.data.databases.locating import source_of
from treerules.data.delimited import lines_of, read_delimited
from treerules.data.frames import table_of
from treerules.data.options import ReadOptions
from treerules.data.stray_rows import refuse_repeated_header, refuse_total_row
from treerules.data.table import Origin, Table

PARQUET_BATCH_ROWS = 200_000


def read_table(data: Any, options: ReadOptions) -> Table:
    """A whole table, from a path or from memory, with a row for every record."""
    (table,) = read_batches(data, options, stream=False)
    return table


def read_examples(data: Any, options: ReadOptions) -> Table:
    """A whole table to learn from or to measure on, where a row that is not data would mislead."""
    (table,) = read_batches(data, options, stream=False, is_examples=True)
    return table


def read_batches(
    data: Any, options: ReadOptions, stream: bool = True, is_examples: bool = False
) -> Iterator[Table]:
    """At least one table. With `stream`, a file comes in pieces of bounded size."""
    if isinstance(data, Table):
        yield data
        return
    database, files = source_of(data, options)
    if database:
        from treerules.data.databases.opening import opened

        with opened(database, options, thread_count(None)) as session:
            yield from map(_checked, session.tables() if stream else [session.whole()])
        return
    if not isinstance(data, str | os.PathLike):
        yield _checked(table_of(data, options))
        return
    if files:
        parts = (own for file in files for own in read_batches(file, options, stream, is_examples))
        tables = folders.aligned(parts, os.fspath(data))
        yield from tables if stream else [folders.joined(list(tables), os.fspath(data))]
        return
    name = "standard input" if data == "-" else os.fspath(data)
    origin = Origin(name, options, keeps_blank_rows=not is_examples)
    try:
        with _seekable(data) as path:
            batches = _read_file(path, origin, stream)
            last = _checked(next(batches))
            for table in batches:
                if table.n_rows and last.n_rows:
                    yield _without_strays(last, is_last=False) if is_examples else last
                last = table if table.n_rows else last
            yield _without_strays(last, is_last=True) if is_examples else last
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = os.strerror(code) if (code := getattr(error, "errno", None)) else error
        raise DataError(f"cannot read {origin}: {reason}") from None


def _without_strays(table: Table, is_last: bool) -> Table:
    if table.origin.is_untyped:
        refuse_repeated_header(table)
        if is_last and not table.origin.options["skip_footer"]:
            refuse_total_row(table)
    return table


def _checked(table: Table) -> Table:
    if isinstance(by_column := table.origin.options["missing"], Mapping):
        for name in by_column:
            table.require(name)
    return table


@contextmanager
def _seekable(name: str | os.PathLike[str]) -> Iterator[Path]:
    """The top of a file is read twice, so a pipe is copied to disk first."""
    if name != "-" and Path(name).is_file():
        yield Path(name)
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            sys.stdin.buffer if name == "-" else Path(name).open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        yield copy


def _read_file(path: Path, origin: Origin, stream: bool) -> Iterator[Table]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _read_parquet(path, origin, stream)
    origin.is_untyped = True
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _read_workbook(path, origin, stream)
    with closing(lines_of(path, origin)) as lines:
        first = next((line for line in lines if line.strip()), "")
    if re.match(r'\s*(\{\s*["}]|\[\s*\{|[\[{]\s*$)', first):
        from treerules.data.json_lines import read_json_lines

        return read_json_lines(path, origin, stream)
    return read_delimited(path, origin, stream)


def _read_parquet(path: Path, origin: Origin, stream: bool) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        streaming, done = stream and file.metadata.num_rows, 0
        for batch in file.iter_batches(PARQUET_BATCH_ROWS) if streaming else [file.read()]:
            numbers = np.arange(done + 1, done + 1 + batch.num_rows)
            yield Table(batch.column_names, batch.column, batch.num_rows, origin, numbers)
            done += batch.num_rows


def _read_workbook(path: Path, origin: Origin, stream: bool) -> Iterator[Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            read_sheet = cache(partial(book.get_sheet_by_name, load_merged_cells=False))
            if (sheet := origin.options["sheet"]) is None:
                shown = [
                    s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
                ]
                sizes = {name: (own := read_sheet(name)).height * own.width for name in shown}
                filled = [name for name in shown if sizes[name]]
                sheet = max(filled, key=sizes.__getitem__, default=book.sheet_names[0])
                if len(filled) > 1:
                    notify(f"{origin}: read the sheet {sheet!r}; --sheet chooses among {filled}")
            elif sheet not in book.sheet_names:
                remedy = did_you_mean(sheet, book.sheet_names) or f"; it has {book.sheet_names}"
                raise DataError(f"{origin} has no sheet {sheet!r}{remedy}")
            cells = read_sheet(sheet)
            # Empty rows above are kept, so that row numbers are the sheet's own.
            rows: list[Any] = [[]] * (cells.start or (0,))[0] + cells.to_python()
    except CalamineError as error:
        raise DataError(f"cannot read {origin} as a workbook ({error}); save it as xlsx") from None
    header = find_header(rows[: HEAD_ROWS + (origin.options["header_row"] or 0)], origin)
    while len(rows) > header.row and not filled_width(rows[-1]):
        rows.pop()
    width = max(map(len, rows))
    numbered = enumerate((row or [""] * width for row in rows[header.row :]), header.row + 1)
    return batches_of_rows(numbered, header.names, origin, stream)
