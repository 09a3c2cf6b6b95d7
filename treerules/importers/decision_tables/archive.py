"""Looks through a workbook's XML before calamine does, which sets no limits of its own.

It lays a sheet out as a full rectangle and copies a shared text into each cell that uses it, so a
small file could take all the memory.
"""

import io
import re
import zlib
from collections import Counter
from zipfile import BadZipFile, ZipFile

from xlsxwriter.utility import xl_rowcol_to_cell

from treerules.common.errors import TreerulesError
from treerules.exporters.decision_tables.table import require_few_bytes, require_few_cells
from treerules.importers.decision_tables.safe_xml import local, require_few_tags, scan_xml

_ADDRESS = re.compile(r"([A-Za-z]{1,3})([1-9][0-9]{0,6})")


def require_harmless(content: bytes, path: str) -> None:
    parts = _xml_parts(content, path)
    require_few_tags(sum(part.count(b"<") for _, part in parts), path)
    survey = _Survey(path)
    for name, part in parts:
        survey.begin_part()
        scan_xml(part, f"{path} ({name})", survey.start, survey.end, survey.text)
    sizes = survey.shared_sizes
    require_few_bytes(sum(sizes[at] * n for at, n in survey.uses.items()), f"the text in {path}")


def _xml_parts(content: bytes, path: str) -> list[tuple[str, bytes]]:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            require_few_bytes(sum(own.file_size for own in archive.infolist()), path)
            names = {name.lower() for name in archive.namelist()}
            if "xl/workbook.xml" not in names or names & {"xl/workbook.bin", "content.xml"}:
                raise BadZipFile
            # With a size, no more is unpacked than the archive declares.
            parts = [
                (own.filename, archive.open(own).read(own.file_size + 1))
                for own in archive.infolist()
            ]
    except TreerulesError:
        raise
    except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise TreerulesError(
            f"cannot read {path} as a workbook; save it as .xlsx, without a password"
        ) from None
    return [
        (name, part)
        for name, part in parts
        if name.lower().endswith((".xml", ".rels")) or b"sheetData" in part
    ]


class _Survey:
    """Handlers that follow the extent of each sheet, and the use of shared texts."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.shared_sizes, self.uses = Counter[int](), Counter[int]()

    def begin_part(self) -> None:
        self._row = self._column = self._n_rows = self._n_columns = 0
        self._shared, self._cell, self._value, self._has_formula = -1, dict[str, str](), "", False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        match local(tag):
            case "c":
                self._cell, self._value, self._has_formula = attributes, "", False
                self._column += 1
                if "r" in attributes:
                    self._move_to(attributes["r"])
            case "v" | "is":
                if self._column and (self._row > self._n_rows or self._column > self._n_columns):
                    self._n_rows = max(self._n_rows, self._row)
                    self._n_columns = max(self._n_columns, self._column)
                    what = f"{self.path}: the sheet with a value in {self._address}"
                    require_few_cells(self._n_rows, self._n_columns, what)
            case "f":
                self._has_formula = True
            case "row":
                self._row, self._column = max(int(attributes.get("r", self._row + 1)), 1), 0
            case "si":
                self._shared += 1
            case "sst":
                require_few_tags(int(attributes.get("uniqueCount", 0)), self.path)

    @property
    def _address(self) -> str:
        return str(xl_rowcol_to_cell(self._row - 1, self._column - 1))

    def _move_to(self, address: str) -> None:
        if not (found := _ADDRESS.fullmatch(address)):
            raise ValueError(f"no cell is called {address[:20]!r}")
        self._row, self._column = int(found[2]), 0
        for letter in found[1].upper():
            self._column = 26 * self._column + ord(letter) - ord("@")

    def text(self, text: str) -> None:
        if self._shared >= 0:
            self.shared_sizes[self._shared] += len(text)
        self._value = text

    def end(self, tag: str) -> None:
        match local(tag):
            case "f":
                self._value = ""
            case "v" if self._cell.get("t") == "s":
                self.uses[int(self._value or 0)] += 1
            # Such a cell would be read as empty, which means any value.
            case "c" if (
                self._has_formula and not self._value.strip() and self._cell.get("t") != "str"
            ):
                raise TreerulesError(
                    f"{self.path}: the formula in {self._address} was never calculated; "
                    "type its value, or save the workbook from a spreadsheet program"
                )
