"""Rows of cells, as in a CSV file or a sheet, to tables: the header, blank rows and footers."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.core.errors import DataError, LimitError, notify
from treerules.core.names import unused_name
from treerules.data.table import Cells, Origin, Table

MAX_COLUMNS = 20_000
HEAD_ROWS = 200
BATCH_CELLS = 500_000

NumberedRow = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Header:
    """`width` counts cells per row, trailing empty ones included."""

    row: int
    names: list[str]
    width: int


def filled_width(row: Sequence[Any]) -> int:
    """The number of cells up to the last one that holds anything."""
    width = len(row)
    while width and (row[width - 1] is None or not str(row[width - 1]).strip()):
        width -= 1
    return width


def find_header(head: Sequence[Sequence[Any]], origin: Origin) -> Header:
    """The first row that is as wide as the rows below it, which passes over titles and notes."""
    widths = [filled_width(row) for row in head]
    if not any(widths):
        raise DataError(f"{origin} is empty; it needs a header and rows of data")
    if (given := origin.options.header_row) is not None:
        if given > len(head) or not widths[given - 1]:
            raise DataError(f"{origin}: row {given} is empty, so it cannot be the header")
        at = given - 1
    else:
        usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1])[0]
        wide = [at for at, width in enumerate(widths) if width >= max(usual, min(2, max(widths)))]
        # A row of group names above the header has gaps; an index column has no name.
        whole = [at for at in wide[:2] if all(str(c).strip() for c in head[at][1 : widths[at]])]
        at = wide[0]
        if whole and not any(map(_is_figure, head[whole[0]])):
            at = whole[0]
        if (
            at
            and 2 <= widths[at - 1] == len(head[at - 1]) == usual - 1
            and any(map(_is_figure, head[at]))
        ):
            # R leaves out the name of its column of row names.
            at, head = at - 1, [*head[: at - 1], ["", *head[at - 1]], *head[at:]]
            widths[at] += 1
        if any(widths[:at]):
            notify(f"{origin}: took row {at + 1} as the header; give --header-row if it is not")
    if (width := max(widths[at], *_even_widths(head[at:], widths[at:]))) > MAX_COLUMNS:
        raise LimitError(f"{origin} has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    cells = [*head[at], *[""] * width][:width]
    names = [text_of(cell).strip() or f"column_{i + 1}" for i, cell in enumerate(cells)]
    lengths = Counter(len(row) for row in head[at:] if len(row) >= width)
    return Header(at + 1, _distinct(names, at + 1, origin), lengths.most_common(1)[0][0])


def _is_figure(cell: object) -> bool:
    return bool(re.match(r"\s*[-+.\d]", str(cell)))


def _even_widths(rows: Sequence[Sequence[Any]], widths: Sequence[int]) -> list[int]:
    """Cells under an empty name are data only in rows of the header's own length."""
    return [width for row, width in zip(rows, widths, strict=True) if len(row) == len(rows[0])]


def _distinct(names: list[str], row: int, origin: Origin) -> list[str]:
    first: dict[str, int] = {}
    for at, name in enumerate(names):
        if name in first and not origin.options.rename_duplicates:
            raise DataError(
                f"{origin}, row {row}: columns {first[name] + 1} and {at + 1} are both named "
                f"{name!r}; rename one, or give --rename-duplicates (or --header-row)"
            )
        first[unused_name(name, {*first, *names} if name in first else ())] = at
    return list(first)


def text_of(cell: object) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, date | time):
        return cell.isoformat().replace("T", " ")
    return "" if cell is None else str(cell)


def batches_of_rows(
    rows: Iterable[NumberedRow], names: Sequence[str], origin: Origin, stream: bool
) -> Iterator[Table]:
    """For the rows below the header. Yields at least one table."""
    filled = _without_last(
        (row for row in rows if filled_width(row[1])), origin.options.skip_footer
    )
    size = max(1, BATCH_CELLS // len(names)) if stream else None
    yield _table(list(islice(filled, size)), names, origin)
    while batch := list(islice(filled, size)):
        yield _table(batch, names, origin)


def _without_last(rows: Iterator[NumberedRow], count: int) -> Iterator[NumberedRow]:
    held = deque(islice(rows, count))
    for row in rows:
        held.append(row)
        yield held.popleft()


def _table(batch: list[NumberedRow], names: Sequence[str], origin: Origin) -> Table:
    width = len(names)
    for number, row in batch:
        if len(row) != width and (len(row) < width or filled_width(row) > width):
            found = len(row) if len(row) < width else filled_width(row)
            raise DataError(
                f"{origin}, row {number}: found {found} cells, but the header has {width}. Quote "
                "cells that contain the separator; for notes below the data give --skip-footer, "
                "and for a title above it --header-row"
            )
    numbers = np.array([number for number, _ in batch], dtype=np.int64)
    return Table(names, lambda at: _column([r[at] for _, r in batch]), len(batch), origin, numbers)


def _column(cells: list[Any]) -> Cells:
    """Typed if the file types every cell alike, otherwise text."""
    cells = [None if cell == "" else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types == {bool} or (types and types <= {int, float} and max(map(_size, cells)) < 2**53):
        return pa.array(cells)
    if not types <= {str}:
        cells = [None if cell is None else text_of(cell) for cell in cells]
    return pa.array(cells, pa.large_string())


def _size(cell: float | None) -> float:
    return abs(cell) if isinstance(cell, int) else 0
