"""Splits UTF-8 text into records and cells. Arrow is the only parser."""

import io
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treerules.common.errors import DataError
from treerules.data.table import Cells

# Arrow reads a few dozen blocks ahead, so they are small, and gathered into batches.
BLOCK_BYTES = 1 << 20
BLOCKS_PER_BATCH = 8
MAX_ROW_BYTES = 1 << 20


class Records(NamedTuple):
    """`numbers` count from 1. `misfits` has the cells of each record of another width."""

    columns: list[Cells]
    numbers: Cells
    misfits: dict[int, list[str]]


def _options(width: int, separator: str, block: int, **parsing: Any) -> dict[str, Any]:
    keys = list(map(str, range(width)))
    return {
        # On one thread, a record of another width comes with its number.
        "read_options": pyarrow.csv.ReadOptions(
            use_threads=False, block_size=block, column_names=keys
        ),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, **parsing
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    }


class _WholeLineEnds(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        block = super().read(size)
        if len(block) == size and (kept := block.rstrip(b"\r")) and len(kept) < len(block):
            self.seek(len(kept) - len(block), io.SEEK_CUR)
            return kept
        return block


def _opened(source: Path | bytes) -> Any:
    """Arrow drops the LF of a CRLF that two blocks share, even inside a quoted cell."""
    if isinstance(source, bytes):
        return pa.BufferReader(source)
    with pa.OSFile(str(source)) as file:
        ends = range(BLOCK_BYTES, file.size(), BLOCK_BYTES)
        is_split = any(file.read_at(2, end - 1) == b"\r\n" for end in ends)
    return _WholeLineEnds(io.FileIO(source)) if is_split else pa.OSFile(str(source))


def read_records(
    source: Path | bytes, separator: str, width: int, stream: bool, skips_lines: bool = False
) -> Iterator[Records]:
    """An empty line is a record of empty cells, unless it `skips_lines`."""
    waiting: deque[Any] = deque()

    def set_aside(row: Any) -> str:
        waiting.append(row)
        return "skip"

    block = len(source) + 1 if isinstance(source, bytes) else BLOCK_BYTES
    options = _options(
        width, separator, block, ignore_empty_lines=skips_lines, invalid_row_handler=set_aside
    )
    with _opened(source) as file:
        blocks, done = pyarrow.csv.open_csv(file, **options), 0
        while gathered := list(islice(blocks, BLOCKS_PER_BATCH if stream else None)):
            table, rows = pa.Table.from_batches(gathered), list[Any]()
            # Arrow may have parsed further than it has handed over.
            while waiting and waiting[0].number <= done + table.num_rows + len(rows) + 1:
                rows.append(waiting.popleft())
            numbers = np.arange(done + 1, (done := done + table.num_rows + len(rows)) + 1)
            if rows:
                numbers = np.delete(numbers, [row.number - numbers[0] for row in rows])
            columns = [column.combine_chunks() for column in table.columns]
            yield Records(columns, numbers, _cells_of(rows, separator))
        if waiting:
            nothing = [pa.array([], pa.large_string())] * width
            yield Records(nothing, np.empty(0, np.int64), _cells_of(list(waiting), separator))


def _cells_of(rows: Sequence[Any], separator: str) -> dict[int, list[str]]:
    by_width = defaultdict(list)
    for row in rows:
        by_width[row.actual_columns].append(row)
    found: dict[int, list[str]] = {}
    for width, own in by_width.items():
        text = "".join(f"{row.text}\n" for row in own).encode()
        options = _options(width, separator, len(text) + 1, ignore_empty_lines=False)
        table = pyarrow.csv.read_csv(pa.BufferReader(text), **options)
        cells = zip(*(column.fill_null("").to_pylist() for column in table.columns), strict=True)
        found |= {row.number: list(record) for row, record in zip(own, cells, strict=True)}
    return found


def rows_in(text: bytes, separator: str) -> list[list[str]]:
    """The cells of each record in a short text, however wide."""
    rows: dict[int, list[str]] = {}
    for (cells,), numbers, misfits in read_records(text, separator, 1, False) if text else ():
        rows |= misfits
        rows |= {n: [c] if c else [] for n, c in zip(numbers, cells.to_pylist(), strict=True)}
    return [rows[number] for number in sorted(rows)]


def blank_rows(columns: Sequence[Cells]) -> Cells:
    blank = None
    for column in columns:
        empty = pc.or_kleene(pc.is_null(column), pc.utf8_is_space(column))
        blank = empty if blank is None else pc.and_(blank, empty)
        if not blank.true_count:
            break
    assert blank is not None
    return blank.to_numpy(zero_copy_only=False)


def require_closed_quotes(path: Path, separator: str, name: str) -> None:
    """Arrow takes an unclosed quote, and would swallow the rows after it as one cell."""
    mark = re.escape(separator).encode()
    cell = rb'(?:"(?:[^"]++|"")*+" *+|"[^"\r\n]*+"[^%b\r\n]*+|(?!")[^%b\r\n]*+)' % (mark, mark)
    record = rb"(?>[^\"\r\n]*+(?:\r\n?|\n)|%b(?:%b%b)*(?:\r\n?|\n))" % (cell, mark, cell)
    records, start, rest = re.compile(rb"(?:%b)*+" % record), 0, b""
    with path.open("rb") as file:
        while True:
            chunk = file.read(8 * MAX_ROW_BYTES)
            text = rest + (chunk or b"\n")
            text = text if start else text.removeprefix(b"\xef\xbb\xbf")
            if b'"' not in text:
                end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
            else:
                end = match.end() if (match := records.match(text)) else 0
            start, rest = start + end, text[end:]
            if not chunk or len(rest) > MAX_ROW_BYTES:
                break
        if b'"' in rest and not records.fullmatch(rest + b"\n"):
            file.seek(0)
            row = 1 + sum(
                file.read(min(start - at, MAX_ROW_BYTES)).count(b"\n")
                for at in range(0, start, MAX_ROW_BYTES)
            )
            raise DataError(
                f"{name}, row {row}: a quote is not closed where it should be; "
                'write "" for a quote inside a quoted cell'
            )
