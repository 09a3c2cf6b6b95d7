"""CSV and TSV. Arrow splits regular rows quickly; the csv module takes over at any other."""

import codecs
import csv
import gzip
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treerules.core.errors import DataError
from treerules.data.grids import HEAD_ROWS, Header, batches_of_rows, find_header
from treerules.data.table import Cells, Origin, Table, contains_any

SEPARATORS = ",;\t|"
# Arrow reads a few dozen blocks ahead, so they are small, and gathered into batches.
BLOCK_BYTES = 1 << 20
BLOCKS_PER_BATCH = 8
MAX_CELL_CHARACTERS = 10_000_000


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def lines_of(path: Path, origin: Origin) -> Generator[str, None, None]:
    encoding = codecs.lookup(origin.options.encoding).name
    opener = gzip.open if is_gzipped(path) else open
    file: TextIO
    with opener(path, "rt", encoding=encoding.replace("utf-8-sig", "utf-8"), newline="") as file:
        try:
            first = file.readline(MAX_CELL_CHARACTERS)
            if "\0" in first:
                raise UnicodeError
            yield first.removeprefix("\ufeff")
            yield from file
        except UnicodeError:
            raise DataError(
                f"{origin} is not {encoding.upper()} text; name its encoding with --encoding, "
                "for example cp1252, gbk or utf-16"
            ) from None


def read_delimited(path: Path, origin: Origin, stream: bool) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with closing(lines_of(path, origin)) as lines:
        top = list(islice(lines, HEAD_ROWS + (origin.options.header_row or 0)))
    separator = origin.separator = origin.options.separator or _find_separator(top)
    header = find_header(list(csv.reader(top, delimiter=separator, skipinitialspace=True)), origin)
    # A space after every separator is layout, and hides quotes from Arrow.
    spaced = any(re.search(f'{re.escape(separator)} +"', line) for line in top) or all(
        cell.startswith(" ") for cell in top[header.row - 1].split(separator)[1:] or [""]
    )
    done = header.row
    if not spaced and not origin.options.skip_footer and not _has_open_quote(top[:done]):
        try:
            for table, done in _regular_batches(path, header, origin, stream):  # noqa: B007
                yield table
            return
        except (pa.ArrowInvalid, UnicodeError):
            pass
    rows = islice(_numbered_rows(path, origin, separator, spaced), done, None)
    yield from batches_of_rows(rows, header.names, origin, stream)


def _has_open_quote(lines: list[str]) -> bool:
    return any(line.count('"') % 2 for line in lines)


def _find_separator(top: list[str]) -> str:
    def evenness(separator: str) -> tuple[int, bool, int]:
        lengths = [len(row) for row in csv.reader(top, delimiter=separator, skipinitialspace=True)]
        length, rows = max(
            Counter(length for length in lengths if length > 1).items(),
            key=lambda item: item[::-1],
            default=(0, 0),
        )
        # Decimal commas can make the data rows even, but never the first row as well.
        if length not in lengths[:1] and rows == len(lengths) - 1 and separator == ",":
            rows -= 1
        return rows, separator != ",", length

    best = max(SEPARATORS, key=evenness)
    return best if 2 * evenness(best)[0] >= min(sum(1 for line in top if line.strip()), 4) else ","


def _numbered_rows(
    path: Path, origin: Origin, separator: str, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    number = 0
    lines = lines_of(path, origin)
    if spaced:
        # Spaces may also follow a closing quote, which strict reading refuses.
        padding = re.compile(f'" +(?={re.escape(separator)}|\\r|\\n|$)')
        lines = (padding.sub('"', line) if line.count('"') % 2 == 0 else line for line in lines)
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
        for number, row in enumerate(reader, 1):
            yield number, row
    except csv.Error as error:
        raise DataError(
            f"{origin}, row {number + 1}: a quote is not closed where it should be ({error}); "
            'write "" for a quote inside a quoted cell'
        ) from None


def _regular_batches(
    path: Path, header: Header, origin: Origin, stream: bool
) -> Iterator[tuple[Table, int]]:
    """Each table, with the number of the last row read. Raises ArrowInvalid at irregular rows."""
    keys = [str(index) for index in range(header.width)]
    with pa.input_stream(path, compression="gzip" if is_gzipped(path) else None) as source:
        blocks = pyarrow.csv.open_csv(
            source,
            pyarrow.csv.ReadOptions(
                column_names=keys,
                skip_rows=header.row,
                block_size=BLOCK_BYTES,
                encoding=origin.options.encoding,
            ),
            pyarrow.csv.ParseOptions(delimiter=origin.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        done = header.row
        while gathered := list(islice(blocks, BLOCKS_PER_BATCH if stream else None)):
            columns = [c.combine_chunks() for c in pa.Table.from_batches(gathered).columns]
            columns, spare = columns[: len(header.names)], columns[len(header.names) :]
            # Arrow accepts an unclosed quote, and would swallow the following rows as one cell.
            if any(contains_any(c, b"\r\n") for c in columns) or any(
                c.null_count < len(c) for c in spare
            ):
                raise pa.ArrowInvalid("irregular rows")
            numbers = np.arange(done + 1, done + 1 + len(columns[0]))
            done += len(numbers)
            yield _without_blank_rows(columns, numbers, header, origin), done
        if done == header.row:
            raise pa.ArrowInvalid("no rows")


def _without_blank_rows(
    columns: list[Cells], numbers: Cells, header: Header, origin: Origin
) -> Table:
    blank = None
    for column in columns:
        empty = pc.or_kleene(pc.is_null(column), pc.utf8_is_space(column))
        blank = empty if blank is None else pc.and_(blank, empty)
        if not blank.true_count:
            break
    else:
        kept = pc.invert(blank)
        columns = [column.filter(kept) for column in columns]
        numbers = numbers[kept.to_numpy(zero_copy_only=False)]
    return Table(header.names, columns.__getitem__, len(numbers), origin, numbers)
