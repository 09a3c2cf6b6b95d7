"""Rows of cells, as in a CSV file or a sheet, to tables: the header, blank rows and footers."""

import json
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.common.errors import DataError, LimitError, notify
from treerules.common.names import unused_name
from treerules.data.distinct import MISSING_WORDS
from treerules.data.table import Cells, Origin, Table

MAX_COLUMNS = 20_000
HEAD_ROWS = 200
BATCH_CELLS = 500_000

NumberedRow = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class HeaderRow:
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


def find_header(head: Sequence[Sequence[Any]], origin: Origin) -> HeaderRow:
    """The first row that is as wide as the rows below it, which passes over titles and notes."""
    widths = [filled_width(row) for row in head]
    if not any(widths):
        raise DataError(f"{origin} is empty; it needs a header and rows of data")
    if origin.options["no_header"]:
        width = max(_even_widths(head, widths), default=0) or max(widths)
        usual = Counter(len(row) for row in head if len(row) >= width).most_common(1)[0][0]
        return HeaderRow(0, [f"column_{at + 1}" for at in range(width)], usual)
    if (given := origin.header_row) is not None:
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
        _require_names(head[at:], widths[at], at + 1, origin)
        if any(widths[:at]):
            notify(f"{origin}: took row {at + 1} as the header; give --header-row if it is not")
    if (width := max(widths[at], *_even_widths(head[at:], widths[at:]))) > MAX_COLUMNS:
        raise LimitError(f"{origin} has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    cells = [*head[at], *[""] * width][:width]
    names = [text_of(cell).strip() or f"column_{i + 1}" for i, cell in enumerate(cells)]
    lengths = Counter(len(row) for row in head[at:] if len(row) >= width)
    return HeaderRow(at + 1, _distinct(names, at + 1, origin), lengths.most_common(1)[0][0])


def _require_names(rows: Sequence[Sequence[Any]], width: int, number: int, origin: Origin) -> None:
    """Names are words above numbers, or words that their column does not hold."""
    names, n_like_data = [text_of(cell).strip() for cell in rows[0][:width]], 0
    for at, name in enumerate(names):
        cells = [text_of(row[at]).strip() for row in rows[1:] if len(row) > at]
        cells = [cell for cell in cells if cell not in MISSING_WORDS]
        if name in MISSING_WORDS or not cells:
            continue
        if 2 * sum(map(_is_figure, cells)) > len(cells):
            if not _is_figure(name):
                return
            n_like_data += 1
        elif name in cells:
            n_like_data += 1
        elif 4 * len(set(cells)) <= len(cells) and not _is_figure(name):
            n_like_data -= 1
    numbers = [int(name) for name in names if name.isdecimal()]
    is_series = len(numbers) > 1 and len({b - a for a, b in pairwise(numbers)} - {0}) == 1
    is_repeated = any(list(row) == list(rows[0]) for row in rows[1:]) and not any(
        map(_is_figure, names)
    )
    # Years, or a frame's positions.
    is_series &= numbers == sorted(numbers)
    if n_like_data <= 0 or (is_series and (len(numbers) > 3 or numbers == list(range(width)))):
        return
    advice = (
        f"{origin}, row {number} looks like data, and not like the names of columns. Give "
        f"--no-header to name them column_1, column_2 and so on, or --header-row {number}"
    )
    if 2 * n_like_data <= width or is_repeated or is_series:
        notify(f"{advice} to confirm that it is the header")
    else:
        raise DataError(f"{advice} if it is the header")


def _is_figure(cell: object) -> bool:
    return bool(re.match(r"\s*[-+.\d]", str(cell)))


def _even_widths(rows: Sequence[Sequence[Any]], widths: Sequence[int]) -> list[int]:
    """Cells under an empty name are data only in rows of the header's own length."""
    return [width for row, width in zip(rows, widths, strict=True) if len(row) == len(rows[0])]


def _distinct(names: list[str], row: int, origin: Origin) -> list[str]:
    first: dict[str, int] = {}
    for at, name in enumerate(names):
        if name in first and not origin.options["rename_duplicates"]:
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
    if isinstance(cell, dict | list | tuple):
        return json.dumps(cell, ensure_ascii=False, default=text_of)
    return "" if cell is None else str(cell)


def batches_of_rows(
    rows: Iterable[NumberedRow], names: Sequence[str], origin: Origin, stream: bool
) -> Iterator[Table]:
    """For the rows below the header. Yields at least one table."""
    wanted = rows if origin.keeps_blank_rows else (row for row in rows if filled_width(row[1]))
    filled = _without_last(iter(wanted), origin.options["skip_footer"])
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
            raise wrong_width(origin, number, min(len(row), filled_width(row)), width)
    numbers = np.array([number for number, _ in batch], dtype=np.int64)
    rows = [row for _, row in batch]
    table = Table(names, lambda at: _column([row[at] for row in rows]), len(rows), origin, numbers)
    table.originals = rows.__getitem__
    return table


def wrong_width(origin: Origin, number: int, found: int, width: int) -> DataError:
    return DataError(
        f"{origin}, row {number}: found {found} cells, but the header has {width}. Quote cells "
        "that contain the separator; for notes below the data give --skip-footer, and for a title "
        "above it --header-row"
    )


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
