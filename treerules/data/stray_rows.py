"""Spots rows that are not data: totals below it, and the header repeated inside it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.core.errors import DataError
from treerules.data.table import Table, is_text

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average|итого|合计|总计|合計)\W*",
    re.IGNORECASE,
)
# In fewer rows, the last is too often the sum of the others by chance.
MIN_ROWS_FOR_SUMS = 5


def refuse_total_row(table: Table) -> None:
    if table.n_rows < 2:
        return
    last = {name: table.cells(name)[-1].as_py() for name in table.names}
    for name, cell in last.items():
        is_word = isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())
        if is_word and pc.equal(table.cells(name), cell).true_count == 1:
            _refuse(table, name, f"{cell!r} looks like a row of totals")
    filled = [name for name, cell in last.items() if cell is not None]
    has_gaps = len(filled) < len(last)
    if has_gaps and table.n_rows >= MIN_ROWS_FOR_SUMS and all(_is_sum(table, n) for n in filled):
        _refuse(table, filled[0], "this is the sum of the rows above")


def refuse_repeated_header(table: Table) -> None:
    """As joining files end to end leaves."""
    is_header = None
    for name in table.names if len(table.names) > 1 else ():
        if not is_text(cells := table.cells(name)):
            return
        same = pc.equal(cells, name)
        is_header = same if is_header is None else pc.and_(is_header, same)
        if not is_header.true_count:
            return
    if is_header is not None:
        place = table.place(table.names[0], pc.index(is_header, True).as_py())
        raise DataError(f"{place}: this row repeats the header; delete it")


def _is_sum(table: Table, name: str) -> bool:
    cells = table.cells(name)
    try:
        trimmed = pc.utf8_trim_whitespace(cells) if is_text(cells) else cells
        numbers = trimmed.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return False
    with np.errstate(all="ignore"):
        is_sum = np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6)
    return bool(is_sum) and int(np.count_nonzero(numbers[:-1])) > 2


def _refuse(table: Table, name: str, problem: str) -> None:
    raise DataError(
        f"{table.place(name, table.n_rows - 1)}: {problem}; leave it out with --skip-footer 1, "
        "or move it up if it is data"
    )
