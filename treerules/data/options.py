"""How to read a data file, and which of its columns to learn from, where that cannot be told."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from treerules.common.errors import TreerulesError
from treerules.common.files import require_encoding
from treerules.common.options import Option, settled, whole_from
from treerules.model.features import Category

Columns = Sequence[str | int]
Encoding = Annotated[str, Option("utf-8", "Of a text file, such as cp1252, gbk or utf-16.")]
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


class ReadOptions(TypedDict, total=False):
    encoding: Encoding
    separator: Annotated[
        str | None, Option(None, "Between cells: one character, 'tab' or 'space'.")
    ]
    decimal: Annotated[str | None, Option(None, "How to read 1,234 and 1.234.", ("point", "comma"))]
    date_order: Annotated[str | None, Option(None, "How to read 01/02/2024.", ("dmy", "mdy"))]
    missing: Annotated[
        Sequence[Any] | Mapping[str, Sequence[Any]] | float | None,
        Option((), "Further words for missing; in Python, also by column.", metavar="WORD"),
    ]
    sheet: Annotated[str | None, Option(None, "The sheet of a workbook.")]
    header_row: Annotated[
        int | None, Option(None, "The row of column names, from 1.", allowed=whole_from(1))
    ]
    no_header: Annotated[bool, Option(False, "Name the columns column_1, column_2 and so on.")]
    skip_footer: Annotated[int, Option(0, "Rows to leave out at the end.", allowed=whole_from(0))]
    from_table: Annotated[
        str | None, Option(None, "The table of a database to read.", flag="--table", metavar="NAME")
    ]
    query: Annotated[
        str | None,
        Option(None, "A SELECT to read from a database, in place of a table.", metavar="SQL"),
    ]
    rename_duplicates: Annotated[bool, Option(False, "Number repeated column names.")]


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    options = settled(ReadOptions, given)
    if not given:
        return options
    require_encoding(options["encoding"])
    if isinstance(missing := options["missing"], Mapping):
        options["missing"] = {str(column): _words(missing[column]) for column in missing}
    else:
        options["missing"] = _words(missing)
    if options["no_header"] and options["header_row"]:
        raise TreerulesError("give header_row or no_header, not both")
    if (mark := options["separator"]) is not None:
        options["separator"] = mark = _SEPARATORS.get(mark, mark)
        if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
            raise TreerulesError(f"the separator is {mark!r} but must be one character, or 'tab'")
    return options


def _words(given: Any) -> tuple[str, ...]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(str(word).strip() for word in listed if word is not None)


def _orders(entries: list[str]) -> dict[str, list[str]]:
    return {name: order.split(",") for name, order in (entry.split("=", 1) for entry in entries)}


class ColumnTypes(TypedDict, total=False):
    """Columns are given by name or by position."""

    categorical: Annotated[Columns, Option((), "Columns to read as categories.", metavar="COLUMN")]
    number: Annotated[
        Columns, Option((), "Columns to read as numbers, even 007.", metavar="COLUMN")
    ]
    ordered: Annotated[
        Mapping[str, Sequence[Category]] | None,
        Option(
            None,
            "Columns of categories with an order, each with its values from lowest to highest.",
            metavar="COLUMN=LOW,…,HIGH",
            from_text=_orders,
        ),
    ]
    exact_spelling: Annotated[bool, Option(False, "Keep 'Basic' and 'basic' apart.")]


class Selection(ColumnTypes, total=False):
    features: Annotated[
        Columns | None, Option(None, "Use only these columns.", flag="--feature", metavar="COLUMN")
    ]
    ignore: Annotated[Columns, Option((), "Columns to leave out.", metavar="COLUMN")]
    task: Annotated[
        str,
        Option(
            "auto",
            "Whether the target is labels or a number.",
            ("auto", "classification", "regression"),
        ),
    ]
    exact_labels: Annotated[
        bool, Option(False, "Keep the target's spellings apart.", has_flag=False)
    ]


class BreakdownOptions(TypedDict, total=False):
    by: Annotated[
        str | None,
        Option(None, "Also give results for each value of this column.", metavar="COLUMN"),
    ]
    sums: Annotated[
        Sequence[str],
        Option((), "Columns to add up, such as the amount lent.", flag="--sum", metavar="COLUMN"),
    ]
