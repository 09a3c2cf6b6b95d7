"""Tables in text: finds the layout, the separator and the header, and keeps the real records."""

import codecs
import gzip
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import numpy as np
import pyarrow as pa

from treerules.common.errors import DataError, LimitError
from treerules.data import layouts
from treerules.data.cell_rows import HEAD_ROWS, HeaderRow, filled_width, find_header, wrong_width
from treerules.data.records import (
    MAX_ROW_BYTES,
    Records,
    blank_rows,
    read_records,
    require_closed_quotes,
    rows_in,
)
from treerules.data.table import Cells, Origin, Table, contains_any

SEPARATORS = ",;\t|"
MAX_HEAD_CHARACTERS = 2_000_000


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def lines_of(path: Path, origin: Origin) -> Generator[str, None, None]:
    encoding = codecs.lookup(origin.options["encoding"]).name
    opener = gzip.open if is_gzipped(path) else open
    file: TextIO
    with opener(path, "rt", encoding=encoding.replace("utf-8-sig", "utf-8"), newline="") as file:
        try:
            first = file.readline(MAX_ROW_BYTES)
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
    with TemporaryDirectory() as folder:
        try:
            path = _as_plain_text(path, origin, Path(folder, "plain"))
            assert origin.separator is not None
            header = find_header(_head(path, origin), origin)
            yield from _tables(path, header, origin, stream)
        except (pa.ArrowInvalid, UnicodeError):
            # Reading the text through names a wrong encoding.
            if max(len(line.encode()) for line in lines_of(path, origin)) >= MAX_ROW_BYTES:
                raise LimitError(f"{origin} has a row that is over the limit of 1 MB") from None
            require_closed_quotes(path, origin.separator or ",", str(origin))
            raise


def _top(lines: Iterable[str], origin: Origin) -> list[str]:
    top, size = list[str](), 0
    for line in islice(lines, HEAD_ROWS + (origin.header_row or 0)):
        top.append(line)
        if (size := size + len(line)) > MAX_HEAD_CHARACTERS and len(top) > 4:
            break
    return top


def _rows_of(top: list[str], separator: str) -> list[list[str]]:
    rows = rows_in("".join(top).encode(), separator)
    # The last may have been cut off inside a quoted cell.
    return rows[:-1] if HEAD_ROWS <= len(top) > len(rows) > 1 else rows


def _head(path: Path, origin: Origin) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = _top(file, origin)
    return _rows_of(top, origin.separator or ",")


def _as_plain_text(path: Path, origin: Origin, copy: Path) -> Path:
    """The file itself if Arrow can take it as it is; otherwise a copy in UTF-8."""
    with closing(lines_of(path, origin)) as lines:
        is_arff = layouts.is_arff(lines)
    with closing(lines_of(path, origin)) as lines:
        top = _top(lines, origin)
        everything: Iterable[str] = chain(top, lines)
        separator = origin.options["separator"] or ("," if is_arff else _find_separator(top))
        gap = layouts.gap_between_columns(top) if separator in (None, " ") else None
        separator = origin.separator = "\t" if gap else separator or ","
        if is_arff:
            everything = layouts.arff_as_csv(everything, origin)
        elif gap:
            everything = layouts.aligned_as_tsv(everything, gap)
        elif (spaced := _is_spaced(top, separator)) or layouts.has_spaced_quotes(top, separator):
            everything = layouts.without_padding(everything, separator, spaced)
        elif not is_gzipped(path) and codecs.lookup(origin.options["encoding"]).name.startswith(
            "utf-8"
        ):
            return path
        with copy.open("w", encoding="utf-8", newline="") as file:
            file.writelines(everything)
    return copy


def _is_spaced(top: list[str], separator: str) -> bool:
    """A space after every separator, the header's included, is layout."""
    widest = sorted(top[:10], key=lambda line: -line.count(separator))[0].count(separator)
    lines = [line for line in top[:10] if 2 * line.count(separator) > widest > 0][:2]
    cells = [cell for line in lines for cell in line.rstrip().split(separator)[1:] if cell]
    return bool(cells) and all(cell.startswith(" ") for cell in cells)


def _find_separator(top: list[str]) -> str | None:
    def evenness(separator: str) -> tuple[int, bool, int]:
        if not any(separator in line for line in top):
            return 0, False, 0
        lengths = list(
            map(len, _rows_of([*layouts.without_padding(top, separator, False)], separator))
        )
        length, rows = max(
            Counter(length for length in lengths if length > 1).items(),
            key=lambda item: item[::-1],
            default=(0, 0),
        )
        # Decimal commas can make the data rows even, but never the first row as well.
        if length not in lengths[:1] and rows == len(lengths) - 1 and separator == ",":
            rows -= 1
        return rows, separator != ",", length

    (n_even, _, _), best = max((evenness(separator), separator) for separator in SEPARATORS)
    return best if n_even and 2 * n_even >= min(sum(1 for line in top if line.strip()), 4) else None


def _tables(path: Path, header: HeaderRow, origin: Origin, stream: bool) -> Iterator[Table]:
    assert origin.separator is not None
    survey, n_before, is_checked = _Survey(path, header, origin), 0, False
    batches = read_records(path, origin.separator, header.width, stream)
    for records, following in pairwise(chain(batches, [None])):
        assert records is not None
        texts = (cell for row in records.misfits.values() for cell in row)
        if not is_checked and (
            any(contains_any(column, b"\r\n") for column in records.columns)
            or any("\n" in text or "\r" in text for text in texts)
        ):
            require_closed_quotes(path, origin.separator, str(origin))
            is_checked = True
        columns, numbers, widths = _below(header, records)
        is_blank = blank_rows(columns) & (widths == 0)
        # How many filled records come before each one.
        rank = n_before + np.cumsum(~is_blank) - ~is_blank
        n_before += int((~is_blank).sum())
        is_kept = ~is_blank
        if origin.keeps_blank_rows and (is_blank & ((rank < n_before) | bool(following))).any():
            is_kept |= survey.is_record(rank, is_blank)
        if origin.options["skip_footer"]:
            is_kept &= rank < survey.n_filled - origin.options["skip_footer"]
        for at in np.flatnonzero(is_kept & (widths > 0))[:1]:
            raise wrong_width(origin, int(numbers[at]), int(widths[at]), len(header.names))
        if not is_kept.all():
            columns, numbers = [column.filter(is_kept) for column in columns], numbers[is_kept]
        yield Table(header.names, columns.__getitem__, len(numbers), origin, numbers)


def _below(
    header: HeaderRow, records: Records, n_above: int | None = None
) -> tuple[list[Cells], Cells, Cells]:
    """The header's columns, each record's number, and its width if that is wrong, or else 0."""
    columns, numbers, misfits = records
    n_above, width = header.row if n_above is None else n_above, len(header.names)
    widths = np.zeros(len(numbers), np.int32)
    for at, spare in enumerate(columns[width:], width + 1):
        widths[~blank_rows([spare])] = at
    columns = columns[:width]
    # A line of nothing but spaces is no record.
    if rows := {
        n: row for n, row in misfits.items() if n > n_above and (row[1:] or filled_width(row))
    }:
        added = zip(*([*row, *[""] * width][:width] for row in rows.values()), strict=True)
        filled = map(filled_width, rows.values())
        wrong = [
            0 if not n or n <= width <= len(row) else min(len(row), max(n, width))
            for row, n in zip(rows.values(), filled, strict=True)
        ]
        order = np.argsort(numbers := np.append(numbers, list(rows)))
        numbers, widths = numbers[order], np.append(widths, wrong)[order]
        columns = [
            pa.concat_arrays([own, pa.array([c or None for c in cells], own.type)]).take(order)
            for own, cells in zip(columns, added, strict=True)
        ]
    start = int(np.searchsorted(numbers, n_above, side="right"))
    return [column[start:] for column in columns], numbers[start:], widths[start:]


class _Survey:
    """A second reading, for the few files that need one.

    Arrow gives an empty line and a record of empty cells alike, unless it skips the lines, and then
    it miscounts the rows.
    """

    def __init__(self, path: Path, header: HeaderRow, origin: Origin) -> None:
        self._path, self._header, self._separator = path, header, origin.separator or ","

    @cached_property
    def _found(self) -> tuple[int, Counter[int]]:
        with self._path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, self._header.row))
            n_above = self._header.row - sum(not line.strip("\r\n") for line in lines)
        n_filled, blanks = 0, Counter[int]()
        for records in read_records(self._path, self._separator, self._header.width, True, True):
            columns, _, widths = _below(self._header, records, n_above)
            is_blank = blank_rows(columns) & (widths == 0)
            rank = n_filled + np.cumsum(~is_blank)
            n_filled += int((~is_blank).sum())
            if len(columns) == 1:
                is_blank &= columns[0].is_null().to_numpy(zero_copy_only=False)
            blanks.update(rank[is_blank].tolist())
        # Blank rows at the end are layout.
        del blanks[n_filled]
        return n_filled, blanks

    @property
    def n_filled(self) -> int:
        return self._found[0]

    def is_record(self, rank: Cells, is_blank: Cells) -> Cells:
        marks, left = np.zeros(len(rank), np.bool_), self._found[1]
        for at in np.flatnonzero(is_blank).tolist() if left else ():
            if left[own := int(rank[at])]:
                marks[at] = True
                left[own] -= 1
        return marks
