"""A workbook's sheets as grids, and their cells as text."""

import io
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum
from xlsxwriter.utility import xl_rowcol_to_cell

from treerules.common.errors import LimitError, TreerulesError
from treerules.common.files import read_bytes
from treerules.exporters.decision_tables.cells import spell_literal
from treerules.exporters.decision_tables.table import MAX_TABLE_BYTES, require_few_bytes
from treerules.importers.decision_tables.archive import require_harmless
from treerules.importers.decision_tables.cell_syntax import CellMistake, parse_constant

MAX_SHEETS = 100
# The least XML that a cell with a value takes.
_CELL_BYTES = len("<c><v></v></c>")
Corner = tuple[int, int]


class Sheet(NamedTuple):
    """`rows` start at A1 and are equally long. An empty cell is an empty text."""

    path: str
    name: str
    rows: list[list[Any]]
    merges: list[tuple[Corner, Corner]]

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, {self.name}!{address(row, column)}"


def address(row: int, column: int) -> str:
    return str(xl_rowcol_to_cell(row, column))


def read_sheets(path: str) -> list[Sheet]:
    content = read_bytes(path, MAX_TABLE_BYTES)
    require_harmless(content, path)
    sheets, size = [], 0
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            names = [own.name for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
            if not 0 < len(names) <= MAX_SHEETS:
                raise LimitError(f"{path} has {len(names):,} sheets; keep from 1 to {MAX_SHEETS}")
            for name in names:
                own = book.get_sheet_by_name(name, load_merged_cells=True)
                rows = own.to_python(skip_empty_area=False, preserve_errors=True)
                sheets.append(Sheet(path, name, rows, own.merged_cell_ranges))
                # Each sheet is within the limits, but many may be sparse, or be the same XML.
                size += sum(
                    _CELL_BYTES + len(c) if isinstance(c, str) else _CELL_BYTES
                    for r in rows
                    for c in r
                )
                require_few_bytes(size, path)
    except CalamineError as error:
        raise TreerulesError(
            f"cannot read {path} as a workbook ({error}); save it as .xlsx"
        ) from None
    return sheets


def typed_text(value: Any) -> str:
    """What a person would type to get this cell."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, CellError):
        raise CellMistake(f"the cell shows {value.value}; format it as text and type it again")
    if isinstance(value, time | timedelta):
        raise CellMistake("the sheet took this for a time; format it as text and type it again")
    return value.isoformat() if isinstance(value, date) else spell_literal(value)


def plain_text(value: Any) -> str:
    """A name, a reason or a note. Quotes around it are not part of it."""
    text = value.strip() if isinstance(value, str) else typed_text(value)
    if text.startswith(('"', "“", "„")):
        with suppress(CellMistake):
            return str(parse_constant(text, is_feel=False))
    return text
