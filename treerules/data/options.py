"""How to read a data file, where that cannot be told from the file."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from treerules.core.errors import TreerulesError, require_choice


class ReadArguments(TypedDict, total=False):
    """`ReadOptions` as keyword arguments."""

    encoding: str
    separator: str | None
    decimal: str | None
    date_order: str | None
    missing: Sequence[str]
    sheet: str | None
    header_row: int | None
    skip_footer: int
    rename_duplicates: bool


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    sheet: str | None = None
    header_row: int | None = None
    skip_footer: int = 0
    rename_duplicates: bool = False

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise TreerulesError(
                f"unknown encoding {self.encoding!r}; try utf-8, cp1252, gbk or utf-16"
            ) from None
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        words = self.missing if isinstance(self.missing, list | tuple | set) else [self.missing]
        object.__setattr__(self, "missing", tuple(map(str, words)))
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise TreerulesError(f"the separator is {mark!r} but must be one character, or 'tab'")
        if self.decimal is not None:
            require_choice("decimal", self.decimal, ("point", "comma"))
        if self.date_order is not None:
            require_choice("date_order", self.date_order, ("dmy", "mdy"))
        if self.skip_footer < 0 or (self.header_row is not None and self.header_row < 1):
            raise TreerulesError("header_row counts from 1, and skip_footer cannot be negative")

    @property
    def missing_numbers(self) -> list[float]:
        """Sentinels such as -999, which match by value."""
        return [float(word) for word in self.missing if re.fullmatch(r"[-+]?\d+\.?\d*", word)]
