"""Named columns from any source, before anything is decided about what they mean."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treerules.common.errors import DataError, did_you_mean
from treerules.common.names import names_match
from treerules.common.wording import first_few
from treerules.data.options import ReadOptions, read_options

# Plain numbers stay in the user's own numpy memory; anything else is an Arrow array.
Cells = Any


@dataclass
class Origin:
    """Where a table's batches come from, and what earlier batches showed about its spelling."""

    path: str | None = None
    options: ReadOptions = field(default_factory=lambda: read_options({}))
    separator: str | None = None
    # Whether types are ours to decide, as for text, and not declared, as in Parquet.
    is_untyped: bool = False
    conventions: dict[str, str] = field(default_factory=dict)
    missing_words: set[str] = field(default_factory=set)
    # The category columns in which each of those words was taken as missing too.
    read_as_missing: dict[str, list[str]] = field(default_factory=dict)
    # A row with no value at all still gets a prediction, but has nothing to teach.
    keeps_blank_rows: bool = True
    # The columns that the file itself declares to be categories.
    nominal: set[str] = field(default_factory=set)
    header_row: int | None = None
    # A database gives its rows in any order, so a row's number would say nothing.
    has_row_order: bool = True

    def __post_init__(self) -> None:
        self.header_row = self.options["header_row"]

    def __str__(self) -> str:
        return self.path or "the table"

    def option(self, name: str, value: object, many: bool = False) -> str:
        """How the user would give an option."""
        if self.path is None:
            return f"{name}={[value] if many else value!r}"
        flag = f"--{name.replace('_', '-')}"
        return flag if value is True else f"{flag} {value if str(value).isalnum() else repr(value)}"


class Table:
    """Columns are converted on first use, so that unused ones cost nothing and cannot fail."""

    def __init__(
        self,
        names: Sequence[str],
        fetch: Callable[[int], Cells],
        n_rows: int,
        origin: Origin,
        row_numbers: NDArray[np.int64] | None = None,
        matrix: NDArray[Any] | None = None,
    ) -> None:
        self.names = list(names)
        self.n_rows = n_rows
        self.origin = origin
        self.row_numbers = row_numbers
        self.matrix = matrix
        # Gives some rows as a file had them, where `cells` has had to make a column one type.
        self.originals: Callable[[slice], Sequence[Sequence[Any]]] | None = None
        # Each row's own line, if it was read from valid JSON.
        self.json_lines: Sequence[str] | None = None
        # For a table made of several files: each one's name, and its first row.
        self.files: Sequence[tuple[str, int]] = ()
        self.position = {name: index for index, name in enumerate(self.names)}
        self._fetch = fetch
        self._fetched: dict[str, Cells] = {}
        if len(self.position) < len(self.names):
            twice = next(name for at, name in enumerate(self.names) if self.position[name] != at)
            raise DataError(f"{origin} has two columns named {twice!r}; rename one")

    def renamed(self, names: Sequence[str]) -> "Table":
        return Table(names, self._fetch, self.n_rows, self.origin, self.row_numbers, self.matrix)

    def find(self, name: str) -> str | None:
        """In a file, a header may differ from the name in case or in surrounding space."""
        if name in self.position:
            return name
        alike = [found for found in self.names if names_match(found, name)]
        return alike[0] if self.origin.path and len(alike) == 1 else None

    def missing_in(self, name: str) -> tuple[str, ...]:
        """The further words for missing that the user gave for a column."""
        given: Any = self.origin.options["missing"]
        if isinstance(given, Mapping):
            return tuple(word for key in given if self.find(key) == name for word in given[key])
        return tuple(given)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        listed = first_few(list(map(repr, self.names)), 15)
        remedy = did_you_mean(name, self.names) or f"; its columns are {listed}"
        if self.matrix is not None:
            remedy += ". An array has no names, so pass a data frame or a dict of columns"
        elif len(self.names) == 1 and self.origin.separator:
            remedy += ". If it should have more, give --separator or --header-row"
        raise DataError(f"{self.origin} has no column {name!r}{remedy}")

    def cells(self, name: str) -> Cells:
        if name not in self._fetched:
            try:
                self._fetched[name] = _plain(self._fetch(self.position[name]))
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                problem = f"its values are not all of one supported type ({error.args[0]})"
                raise DataError(f"{self.place(name)}: {problem}; convert them") from None
        return self._fetched[name]

    def place(self, name: str, row: int | None = None) -> str:
        """Rows of a file are numbered as a spreadsheet shows them, and those of a frame from 0."""
        row, path = row if self.origin.has_row_order else None, self.origin.path
        if row is not None and self.files:
            path = next(name for name, start in reversed(self.files) if start <= row)
        if row is not None and self.row_numbers is not None:
            row = int(self.row_numbers[row])
        parts = [path, None if row is None else f"row {row}", f"column {name!r}"]
        return ", ".join(filter(None, parts))


def _plain(cells: Cells) -> Cells:
    """One unbroken array, of the few types that the rest of the package deals with."""
    if isinstance(cells, np.ndarray):
        return cells
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if isinstance(cells, pa.ExtensionArray):
        return pa.array([None if value is None else str(value) for value in cells.to_pylist()])
    if pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    return cells


def is_text(cells: Cells) -> bool:
    kind = getattr(cells, "type", None)
    return kind is not None and (pa.types.is_string(kind) or pa.types.is_large_string(kind))


def to_arrow(cells: Cells) -> Cells:
    return pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells


def values_of(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    if not getattr(column.type, "tz", None):
        return list(column.to_pylist())
    # Arrow would look the zone up by name, even UTC, and Windows has no such database.
    moments = column.cast(pa.timestamp(column.type.unit)).to_pylist()
    return [moment and moment.replace(tzinfo=UTC) for moment in moments]


def contains_any(cells: Cells, characters: bytes) -> bool:
    """Whether a text array's buffer holds any of these bytes, far quicker than a search."""
    data = cells.buffers()[2]
    held = data.to_pybytes() if data is not None else b""
    return any(character in held for character in characters)


def tuples_of(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*map(values_of, table.columns), strict=True))


def dicts_of(table: pa.Table) -> list[dict[str, Any]]:
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in tuples_of(table)]
