"""How to read a data file, where that cannot be told from the file."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from treerules.core.errors import TreerulesError, require_choice

# For every column, or by column.
Missing = Sequence[Any] | Mapping[str, Sequence[Any]]


class ReadArguments(TypedDict, total=False):
    """`ReadOptions` as keyword arguments."""

    encoding: str
    separator: str | None
    decimal: str | None
    date_order: str | None
    missing: Missing
    sheet: str | None
    header_row: int | None
    no_header: bool
    skip_footer: int
    rename_duplicates: bool


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Missing = ()
    sheet: str | None = None
    header_row: int | None = None
    no_header: bool = False
    skip_footer: int = 0
    rename_duplicates: bool = False

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise TreerulesError(
                f"unknown encoding {self.encoding!r}; try utf-8, cp1252, gbk or utf-16"
            ) from None
        named = {"tab": "\t", "\\t": "\t", "space": " "}
        object.__setattr__(self, "separator", named.get(self.separator or "", self.separator))
        given = self.missing
        if isinstance(given, Mapping):
            object.__setattr__(self, "missing", {str(key): _words(given[key]) for key in given})
        else:
            object.__setattr__(self, "missing", _words(given))
        if self.no_header and self.header_row:
            raise TreerulesError("give header_row or no_header, not both")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise TreerulesError(f"the separator is {mark!r} but must be one character, or 'tab'")
        if self.decimal is not None:
            require_choice("decimal", self.decimal, ("point", "comma"))
        if self.date_order is not None:
            require_choice("date_order", self.date_order, ("dmy", "mdy"))
        if self.skip_footer < 0 or (self.header_row is not None and self.header_row < 1):
            raise TreerulesError("header_row counts from 1, and skip_footer cannot be negative")


def _words(given: Any) -> tuple[str, ...]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(str(word).strip() for word in listed if word is not None)
