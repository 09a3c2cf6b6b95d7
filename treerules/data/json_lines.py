"""Reads JSON Lines. Arrow parses blocks of flat records; any other is read a line at a time."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from treerules.common.errors import DataError
from treerules.data.cell_rows import BATCH_CELLS, NumberedRow, batches_of_rows
from treerules.data.delimited import lines_of
from treerules.data.table import Cells, Origin, Table

SAMPLE_LINES = 100
# So many blocks are kept from the search for keys, and need not be parsed twice.
BLOCKS_KEPT = 8
_FLAT = (pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string())


class LineBlock:
    def __init__(self, lines: list[str], first: int, origin: Origin) -> None:
        self._lines, self._first, self._origin = lines, first, origin

    def records(self, part: slice = slice(None)) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(self._lines[part], self._first + (part.start or 0)):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                problem = "this is not a whole JSON object; JSON Lines has one on each line"
                raise DataError(f"{self._origin}, row {number}: {problem}")
            yield number, record

    @cached_property
    def _columns(self) -> pa.Table | None:
        """None unless each line is a row, and each column has one plain type."""
        # Arrow would take text that looks like a date for a timestamp.
        sampled = (record.items() for _, record in self.records(slice(SAMPLE_LINES)))
        texts = {key: pa.string() for key, value in chain(*sampled) if isinstance(value, str)}
        with suppress(pa.ArrowException, UnicodeError):
            content = pa.py_buffer("".join(self._lines).encode())
            options = pyarrow.json.ParseOptions(explicit_schema=pa.schema(texts))
            table = pyarrow.json.read_json(pa.BufferReader(content), parse_options=options)
            # A flat object cannot go on past a line that ends with a brace.
            is_closed = all(line.rstrip().endswith("}") for line in self._lines)
            is_even = is_closed and len(table) == len(self._lines)
            if is_even and all(map(_is_plain, table.columns)):
                return table if _fills_every_row(table) else None
        return None

    def keys(self) -> Iterator[str]:
        part = slice(None if self._columns is None else SAMPLE_LINES)
        yield from (key for _, record in self.records(part) for key in record)
        yield from () if self._columns is None else self._columns.column_names

    def rows(self, keys: list[str], part: slice = slice(None)) -> Iterator[NumberedRow]:
        return ((number, list(map(own.get, keys))) for number, own in self.records(part))

    def table(self, keys: list[str]) -> Table:
        if (columns := self._columns) is None:
            return next(batches_of_rows(self.rows(keys), keys, self._origin, stream=False))
        n_rows, held = len(columns), set(columns.column_names)

        def fetch(at: int) -> Cells:
            return _as_cells(columns[keys[at]] if keys[at] in held else pa.nulls(n_rows))

        table = Table(keys, fetch, n_rows, self._origin, self._first + np.arange(n_rows))
        table.originals = lambda part: [row for _, row in self.rows(keys, part)]
        table.json_lines = self._lines
        return table


def read_json_lines(path: Path, origin: Origin, stream: bool) -> Iterator[Table]:
    def blocks() -> Iterator[LineBlock]:
        lines, first = lines_of(path, origin), 1
        while block := list(islice(lines, SAMPLE_LINES)):
            width = 1 + max(line.count(":") for line in block)
            block += islice(lines, BATCH_CELLS // width if stream else None)
            n_lines = len(block)
            while block and not block[-1].strip():
                block.pop()
            yield LineBlock(block, first, origin)
            first += n_lines

    # Writers leave out keys whose value is missing, so a key may first appear on any line.
    later = blocks()
    kept = list(islice(later, BLOCKS_KEPT))
    keys = list(dict.fromkeys(key for block in chain(kept, later) for key in block.keys()))  # noqa: SIM118
    if not keys:
        raise DataError(f"{origin} is empty; its objects have no keys")
    every = chain(kept, islice(blocks(), BLOCKS_KEPT, None) if len(kept) == BLOCKS_KEPT else ())
    if origin.options["skip_footer"]:
        return batches_of_rows(
            (row for own in every for row in own.rows(keys)), keys, origin, stream
        )
    return (block.table(keys) for block in every)


def _is_plain(column: Cells) -> bool:
    """A large float may have been a whole number, and NaN is not JSON."""
    if column.type == pa.float64():
        return bool(pc.all(pc.less(pc.abs(column), 2.0**53)).as_py())
    return column.type in _FLAT


def _fills_every_row(table: pa.Table) -> bool:
    is_filled = np.zeros(len(table), np.bool_)
    for column in table.columns:
        if column.type == pa.string():
            column = _as_cells(pc.utf8_trim_whitespace(column))
        is_filled |= pc.is_valid(column).to_numpy()
        if is_filled.all():
            return True
    return False


def _as_cells(column: Cells) -> Cells:
    """As `batches_of_rows` would type it."""
    if column.type == pa.int64():
        ends = pc.min_max(column).as_py()
        return column if max(-ends["min"], ends["max"]) < 2**53 else column.cast(pa.large_string())
    if column.type not in (pa.string(), pa.null()):
        return column
    text = column.cast(pa.large_string())
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, text.type), text)
