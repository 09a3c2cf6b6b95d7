"""Writes batches of columns in the format that a file's name asks for."""

import gzip
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.common.errors import LimitError, TreerulesError
from treerules.data.cell_rows import text_of
from treerules.data.table import Cells, Table, contains_any, is_text, to_arrow, values_of

_TEXT = pa.large_string()
NOT_WRITTEN = (
    *(".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".feather", ".arrow", ".orc", ".avro", ".zip"),
    *(".bz2", ".xz", ".zst", ".db", ".sqlite", ".duckdb", ".html", ".xml", ".pkl", ".json"),
)
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767


class Batch(NamedTuple):
    """Some rows of an input table, and the columns added to them, from `Writer.prepared`."""

    table: Table
    rows: slice
    added: list[Cells]

    def kept(self) -> list[Cells]:
        return [to_arrow(self.table.cells(name))[self.rows] for name in self.table.names]

    def records(self) -> Iterator[list[Any]]:
        """As Python values, each of the type that the input gave it."""
        originals, width = self.table.originals, len(self.table.names)
        kept = (
            zip(*(values_of(cells) for cells in self.kept()), strict=True)
            if originals is None
            else originals(self.rows)
        )
        added = zip(*(values_of(cells) for cells in self.added), strict=True)
        return ([*own[:width], *more] for own, more in zip(kept, added, strict=True))


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.names: list[str] = []

    def prepared(self, values: Any) -> Cells:
        """A column to add, or to take one's cells from."""
        return pa.array(values)

    def start(self, names: list[str]) -> None:
        self.names = names

    def write(self, batch: Batch) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Also called after a failure, when the file is thrown away."""


class Delimited(Writer):
    def __init__(self, file: BinaryIO, separator: str) -> None:
        super().__init__(file)
        self._separator = separator

    def prepared(self, values: Any) -> Cells:
        is_plain = isinstance(values, np.ndarray)
        return self._quoted(pa.array(values) if is_plain else pa.array(map(text_of, values), _TEXT))

    def start(self, names: list[str]) -> None:
        self._write_lines([self.prepared([name]) for name in names])

    def write(self, batch: Batch) -> None:
        self._write_lines([*map(self._quoted, batch.kept()), *batch.added])

    def _quoted(self, cells: Cells) -> Cells:
        text, special = _as_text(cells), f'{self._separator}"\r\n'
        if not contains_any(text, special.encode()):
            return text
        quoted = _joined('"', pc.replace_substring(text, '"', '""'), '"')
        return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)

    def _write_lines(self, columns: Sequence[Cells]) -> None:
        _write_text(
            self.file, _joined(*columns[:-1], _joined(columns[-1], "\n"), by=self._separator)
        )


def _joined(*parts: Cells | str, by: str = "") -> Cells:
    """Row by row, with nothing for a null."""
    cells = (pa.scalar(own, _TEXT) if isinstance(own, str) else own for own in (*parts, by))
    return pc.binary_join_element_wise(*cells, null_handling="replace")


def _write_text(file: BinaryIO, lines: Cells) -> None:
    if len(lines):
        _, offsets, data = lines.buffers()
        file.write(data[: int(np.frombuffer(offsets, np.int64)[len(lines)])])


class JsonLines(Writer):
    def write(self, batch: Batch) -> None:
        table, added = batch.table, list(map(_as_json, batch.added))
        if table.json_lines is not None:
            # Each record is kept as it was written, up to its closing brace.
            lines = pc.utf8_rtrim_whitespace(pa.array(table.json_lines[batch.rows], _TEXT))
            parts, kept = [pc.binary_slice(lines.view(pa.large_binary()), 0, -1).view(_TEXT)], []
        elif table.originals is not None:
            rows = table.originals(batch.rows)
            parts, kept = (
                ["{"],
                [_dumped(row[at] for row in rows) for at in range(len(table.names))],
            )
        else:
            parts, kept = ["{"], list(map(_as_json, batch.kept()))
        first = len(self.names) - len(kept) - len(added)
        for at, values in enumerate([*kept, *added], first):
            parts += [
                f"{', ' if at else ''}{json.dumps(self.names[at], ensure_ascii=False)}: ",
                values,
            ]
        _write_text(self.file, _joined(*parts, "}\n"))


def _as_json(cells: Cells) -> Cells:
    if is_text(cells) and not contains_any(cells, bytes(range(32)) + b'"\\'):
        text = _joined('"', cells.cast(_TEXT), '"')
    elif is_text(cells):
        distinct = cells.dictionary_encode()
        text = _dumped(values_of(distinct.dictionary)).take(distinct.indices)
    elif pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
        text = cells.cast(_TEXT)
    elif cells.type == pa.float64() and pc.all(pc.is_finite(cells)).as_py():
        text = cells.cast(_TEXT)
        is_bare = pc.and_(
            pc.equal(pc.floor(cells), cells), pc.invert(pc.match_substring(text, "e"))
        )
        text = pc.if_else(is_bare, _joined(text, ".0"), text)
    else:
        return _dumped(values_of(cells))
    return (
        pc.if_else(cells.is_valid(), text, pa.scalar("null", _TEXT)) if cells.null_count else text
    )


def _dumped(values: Iterable[Any]) -> Cells:
    # JSON has no NaN or infinity.
    finite = (
        (None if v != v else str(v)) if isinstance(v, float) and not math.isfinite(v) else v
        for v in values
    )
    texts = map(json.JSONEncoder(ensure_ascii=False, default=text_of).encode, finite)
    # Half of a surrogate pair has no UTF-8, so it goes back to being an escape.
    return pa.array((own.encode(errors="backslashreplace") for own in texts), _TEXT)


class Parquet(Writer):
    _writer: Any = None

    def write(self, batch: Batch) -> None:
        import pyarrow.parquet

        # A later batch of an untyped file may hold what the first one's type could not.
        kept = map(_as_text, batch.kept()) if batch.table.origin.is_untyped else batch.kept()
        table = pa.table([*kept, *batch.added], names=self.names)
        try:
            self._writer = self._writer or pyarrow.parquet.ParquetWriter(self.file, table.schema)
            self._writer.write_table(table)
        except (ValueError, NotImplementedError) as error:
            problem = str(error).splitlines()[0]
            raise TreerulesError(f"cannot write Parquet ({problem}); write .csv instead") from None

    def finish(self) -> None:
        if self._writer:
            self._writer.close()


class Workbook(Writer):
    """Text is always written as text, and so never runs as a formula."""

    def __init__(self, file: BinaryIO) -> None:
        import xlsxwriter

        super().__init__(file)
        self._book = xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True})
        self._sheet, self._n_rows = self._book.add_worksheet("predictions"), 0
        self._dates = [
            self._book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss")
        ]

    def start(self, names: list[str]) -> None:
        if len(names) > SHEET_COLUMNS:
            raise LimitError(f"a sheet holds {SHEET_COLUMNS:,} columns; write .csv or .parquet")
        self._add_row(names, 0)

    def write(self, batch: Batch) -> None:
        if self._n_rows + batch.table.n_rows - batch.rows.start > SHEET_ROWS:
            raise LimitError(f"a sheet holds {SHEET_ROWS:,} rows; write .csv or .parquet")
        is_from_text = batch.table.origin.separator is not None
        for record in batch.records():
            self._add_row(record, len(batch.table.names) if is_from_text else 0)

    def _add_row(self, cells: Sequence[Any], n_untyped: int) -> None:
        sheet, row = self._sheet, self._n_rows
        for at, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, at, cell)
            elif isinstance(cell, date) and cell.year > 1900 and not getattr(cell, "tzinfo", None):
                sheet.write_datetime(row, at, cell, self._dates[hasattr(cell, "hour")])
            elif (number := _sheet_number(cell, at < n_untyped)) is not None:
                sheet.write_number(row, at, number)
            elif len(text := text_of(cell)) > CELL_CHARACTERS:
                raise LimitError(
                    f"row {row + 1} has more text than a sheet's cell holds; write .csv"
                )
            elif text and cell == cell:
                sheet.write_string(row, at, text)
        self._n_rows += 1

    def finish(self) -> None:
        self._book.close()


def _sheet_number(cell: Any, is_untyped: bool) -> float | None:
    """None unless a sheet would keep it: 007 and a number of 17 digits stay text."""
    if not isinstance(cell, float | int | Decimal) and not (is_untyped and cell):
        return None
    try:
        number = float(cell)
    except (ValueError, OverflowError):
        return None
    text = str(cell)
    text = text.rstrip("0").removesuffix(".") if "." in text else text
    is_kept = isinstance(cell, float) or f"{number:.15g}" == text
    return number if is_kept and math.isfinite(number) else None


def _as_text(cells: Cells) -> Cells:
    try:
        return cells.cast(_TEXT)
    except pa.ArrowException:
        return pa.array([None if v is None else text_of(v) for v in values_of(cells)], _TEXT)


def format_of(name: str | None) -> tuple[str, bool]:
    """The name's ending, and whether .gz follows it. Any unknown ending means CSV."""
    lower = (name or "").lower()
    ending, is_gzipped = Path(lower.removesuffix(".gz")).suffix, lower.endswith(".gz")
    if ending in NOT_WRITTEN or (is_gzipped and ending in (".xlsx", ".parquet", ".pq")):
        raise TreerulesError(
            f"cannot write {name}; end its name in .csv, .tsv or .jsonl, with or without .gz, "
            "or in .parquet or .xlsx"
        )
    return ending, is_gzipped


@contextmanager
def writer_for(name: str | None, file: Any) -> Iterator[Writer]:
    ending, is_gzipped = format_of(name)
    if is_gzipped:
        file = gzip.GzipFile("", "wb", 4, file, mtime=0)
    kinds = {".jsonl": JsonLines, ".ndjson": JsonLines, ".parquet": Parquet, ".pq": Parquet}
    kind = (kinds | {".xlsx": Workbook}).get(ending)
    writer = kind(file) if kind else Delimited(file, "\t" if ending in (".tsv", ".tab") else ",")
    try:
        yield writer
    finally:
        writer.finish()
        if is_gzipped:
            file.close()
