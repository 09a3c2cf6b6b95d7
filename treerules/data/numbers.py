"""Numbers as people write them: decimal commas, thousands marks, currencies, percentages."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treerules.common.errors import DataError
from treerules.data.conventions import Convention, Readings
from treerules.data.distinct import Distinct, Flags, flags
from treerules.data.table import Cells, Table, contains_any

_SPACES = " '’\u00a0\u202f\u2009"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_REWRITES = [
    # The accountant's zero.
    (r"^[$€£¥₹] *-$", "0"),
    ("^[−–]", "-"),
    (r"^\((.*)%\)$", r"-\1%"),
    (r"^([-+(]?)[$€£¥₹] ?|[ \x{a0}]?[$€£¥₹]$", r"\1"),
    (r"^\(([\d.,].*)\)$|^([\d.,].*)-$", r"-\1\2"),
    (r"^\+|[ \x{a0}\x{202f}]?%$", ""),
]
# A code such as 007, or a number too long for float64 to tell from its neighbours.
CODE = r"^(0\d+|\d{17,})$"
PROBE_ROWS = 500
# A point that cannot be a thousands mark.
_DECIMAL_POINT = r"\.(\d{0,2}|\d{4,})$|^-?(0?|\d{4,})\.|\..*[eE]"


def plain_numbers(
    table: Table, name: str, written: str | None = None
) -> NDArray[np.float64] | None:
    """The quick way, for text that is all numbers as a program writes them."""
    cells, origin = table.cells(name), table.origin
    if (
        origin.options["decimal"] or written or origin.conventions.get(f"decimal {name}")
    ) == "comma":
        return None
    try:
        cells[:PROBE_ROWS].cast(pa.float64())
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if origin.is_untyped and "point" not in (
        origin.options["decimal"],
        origin.conventions.get(f"decimal {name}"),
    ):
        is_plainly_decimal = pc.any(
            pc.match_substring_regex(cells[:PROBE_ROWS], _DECIMAL_POINT)
        ).as_py()
        if not is_plainly_decimal and contains_any(cells, b"."):
            return None
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _pattern(way: str) -> str:
    decimal, thousands = _MARKS[way]
    in_threes = rf"[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = rf"\d+|{in_threes}|{in_lakhs}"
    return rf"(?i)^-?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def _bare(column: Distinct) -> Cells:
    text = column.trimmed
    if column.matching(r"^[−–+(]|[$€£¥₹]|[-%]$").any():
        for pattern, replacement in _REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _readings(column: Distinct) -> Readings:
    bare, filled = _bare(column), ~column.is_vacant
    return {way: flags(pc.match_substring_regex(bare, _pattern(way))) & filled for way in _MARKS}


DECIMAL = Convention(
    "decimal", {"point": "a decimal point", "comma": "a decimal comma"}, _readings, "point"
)


class WrittenNumbers:
    """`readable` marks the values that are numbers under either convention."""

    def __init__(self, column: Distinct) -> None:
        self.column = column
        self._readings = _readings(column)
        self.readable = self._readings["point"] | self._readings["comma"]

    def read(self) -> NDArray[np.float64]:
        """NaN for each value that is not a number under the column's convention."""
        column, readings = self.column, self._readings
        signs = pc.extract_regex(column.trimmed, "(?P<sign>[$€£¥₹])").drop_null().field(0).unique()
        if len(signs) > 1:
            place, value = column.first(column.matching(f"[{signs[1]}]"))
            raise DataError(f"{place}: {value!r} is among amounts in {signs[0]}; use one currency")
        both = readings["point"] & readings["comma"]
        has_comma = (both & column.matching(",")).any()
        # With nothing to say otherwise, 1.234 is what it seems, except among semicolons.
        separator = column.table.origin.separator
        usual = None if has_comma or separator == ";" else "point"
        if column.feature and (usual := column.feature.written or usual) == "comma":
            # A program writes 1.125 with a point, whatever the table that was learned from had.
            has_point = (both & column.matching(r"\.")).any()
            usual = None if has_point and separator not in (";", "\t") else usual
        way = DECIMAL.settle(column, readings, both & column.matching("[.,]"), usual)
        text = _bare(column).filter(pa.array(readings[way]))
        decimal, thousands = _MARKS[way]
        if column.matching(f"[{thousands}{_SPACES}]").any():
            text = pc.replace_substring_regex(text, f"[{thousands}{_SPACES}]", "")
        numbers = np.full(len(column), np.nan)
        text = pc.replace_substring(text, decimal, ".")
        numbers[readings[way]] = text.cast(pa.float64())
        if (is_percent := column.matching(r"%\)?$") & readings[way]).any():
            self._require_all_percent(is_percent, numbers)
            # Moving the point in the text gives the float that a workbook holds for 8.1%.
            shares = text.filter(pa.array(is_percent[readings[way]])).to_pylist()
            numbers[is_percent] = [float(Decimal(share).scaleb(-2)) for share in shares]
        return numbers

    def _require_all_percent(self, is_percent: Flags, numbers: NDArray[np.float64]) -> None:
        is_code = np.isin(
            numbers, self.column.feature.missing_values if self.column.feature else []
        )
        if (is_bare := ~is_percent & ~is_code & (np.nan_to_num(numbers) != 0)).any():
            place, value = self.column.first(is_bare)
            raise DataError(f"{place}: {value!r} is among percentages; give it a % sign too")
