"""Spots rows that are not data: totals below it, and the header repeated inside it."""

import re

import numpy as np
import pyarrow.compute as pc

from treerules.common.errors import DataError
from treerules.data.ordered import Ordered, infer_ordered
from treerules.data.table import Table, is_text
from treerules.model.dataset import Column
from treerules.model.features import Kind

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average|итого|合计|总计|合計)\W*",
    re.IGNORECASE,
)
# In fewer rows, the last is too often the sum of the others by chance.
MIN_ROWS_FOR_SUMS = 5


def refuse_total_row(table: Table) -> None:
    """A word such as Average may be a category, so the numbers must bear it out."""
    if table.n_rows < 2:
        return
    last = {name: table.cells(name)[-1].as_py() for name in table.names}
    filled = [name for name, cell in last.items() if cell is not None]
    words = [
        name
        for name in filled
        if _TOTAL.fullmatch(str(last[name]).strip())
        and pc.equal(table.cells(name), last[name]).true_count == 1
    ]
    has_gaps = len(filled) < len(last)
    if not (words or has_gaps):
        return
    columns = [own for name in filled if (own := _numbers(table, name)) is not None]
    with np.errstate(all="ignore"):
        are_sums = [_is_sum(own, 2 if words else 3) for own in columns]
        are_means = [np.isclose(np.nanmean(own[:-1]), own[-1], rtol=0.005) for own in columns]
    if words:
        stands_out = any(table.cells(n).null_count == 1 for n in last if n not in filled)
        if stands_out or any(are_sums) or (columns and all(are_means)):
            _refuse(table, words[0], f"{last[words[0]]!r} looks like a row of totals")
    elif table.n_rows >= MIN_ROWS_FOR_SUMS and len(columns) == len(filled) and all(are_sums):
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


def _numbers(table: Table, name: str) -> Column | None:
    try:
        found = infer_ordered(table, name)
    except DataError:
        return None
    if not isinstance(found, Ordered) or found.kind is not Kind.NUMBER:
        return None
    return None if np.isnan(found.positions[:-1]).all() else found.positions


def _is_sum(numbers: Column, least_terms: int) -> bool:
    is_sum = np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-4)
    return bool(is_sum) and int(np.count_nonzero(numbers[:-1])) >= least_terms


def _refuse(table: Table, name: str, problem: str) -> None:
    raise DataError(
        f"{table.place(name, table.n_rows - 1)}: {problem}; leave it out with --skip-footer 1, "
        "or move it up if it is data"
    )
