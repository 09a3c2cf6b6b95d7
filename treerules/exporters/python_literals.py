"""Names, values and tests as Python source, laid out as a formatter would."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from treerules.common.names import unused_name
from treerules.model.conditions import bounds_at
from treerules.model.features import Feature, Kind
from treerules.model.language.spelling import text_width
from treerules.model.runtime.chains import Test

LINE_WIDTH = 88
MAX_NAME_LENGTH = 32
_TAKEN = {
    *keyword.kwlist,
    *dir(builtins),
    "l",
    "o",
    "i",
    "row",
    "totals",
    "decide",
    "decide_fast",
    "predict",
    "rule",
}


def literal(value: object) -> str:
    if not isinstance(value, str):
        return repr(value).replace("e+", "e")
    # ASCII-only escapes for what is not printable, since older Pythons know fewer characters.
    body = "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in value)
    if body.count('"') > body.count("'"):
        return "'" + body.replace("'", "\\'") + "'"
    return '"' + body.replace('"', '\\"') + '"'


def variable_names(features: Iterable[Feature]) -> dict[str, str]:
    """Letters are kept only if Unicode 3.2 had them, so that every Python 3 accepts the name."""
    names: dict[str, str] = {}
    for feature in features:
        letters = [
            c
            if unicodedata.ucd_3_2_0.category(c) in ("Ll", "Lu", "Lo", "Nd")
            and f"x{c}".isidentifier()
            else "_"
            for c in unicodedata.normalize("NFKC", feature.name).lower()
        ]
        name = re.sub("_+", "_", "".join(letters)).strip("_")[:MAX_NAME_LENGTH]
        name = name if name.isidentifier() else f"x_{name}"
        names[feature.name] = unused_name(f"{name}_" if name in _TAKEN else name, names.values())
    return names


def bracketed(items: Iterable[str], opening: str, closing: str, depth: int = 0) -> str:
    """One line if it fits, else an item to a line. The first line's indent is the caller's."""
    listed, indent = list(items), "    " * depth
    is_tuple = opening.endswith((" (", "= (")) or opening == "("
    comma = "," if is_tuple and len(listed) == 1 else ""
    line = opening + ", ".join(listed) + comma + closing
    if "\n" not in line and text_width(indent + line) <= LINE_WIDTH:
        return line
    return "".join(
        [opening, *[f"\n{indent}    {item}," for item in listed], f"\n{indent}{closing}"]
    )


def position_literal(feature: Feature, position: float) -> str:
    value = feature.value_at(position)
    if isinstance(value, datetime):
        return f"{value.year}_{value:%m_%d_%H%M%S_%f}"
    if isinstance(value, date):
        return f"{value.year}_{value:%m_%d}"
    # Always a float, because CPython compares two floats faster than a float and an integer.
    return literal(value) if abs(value) < float("inf") else f'float("{value}")'


def if_statement(tests: Sequence[Test], names: dict[str, str], depth: int) -> str:
    """A missing number or date is NaN, and any other missing value is None."""
    if len(tests) == 1:
        return _holds(tests[0], names, depth, "if ", ":")
    parts = [_holds(test, names, depth + 1, "and " if at else "") for at, test in enumerate(tests)]
    line, indent = f"if {' '.join(parts)}:", "    " * depth
    if "\n" not in line and text_width(indent + line) <= LINE_WIDTH:
        return line
    return "".join(["if (", *(f"\n{indent}    {part}" for part in parts), f"\n{indent}):"])


def _holds(test: Test, names: dict[str, str], depth: int, before: str, after: str = "") -> str:
    feature, name = test.feature, names[test.feature.name]
    if test.is_about_presence:
        negation = "not " if test.accepts_present else ""
        if feature.is_ordered:
            return f"{before}{negation}_is_missing({name}){after}"
        return f"{before}{name} is {negation}None{after}"
    if feature.is_ordered:
        return f"{before}{_within(test, name)}{after}"
    values = [literal(value) for value in test.values]
    if test.missing is not None and test.missing != test.negated:
        values.append("None")
    if len(values) > 1:
        operator = "not in" if test.negated else "in"
        return bracketed(values, f"{before}{name} {operator} {{", f"}}{after}", depth)
    operators = ("is", "is not") if feature.kind is Kind.BOOLEAN else ("==", "!=")
    return f"{before}{name} {operators[test.negated]} {values[0]}{after}"


def _within(test: Test, name: str) -> str:
    def side(cut: float, is_below: bool) -> str:
        high, low = bounds_at(test.feature, cut)
        operator = high.less if is_below else low.greater
        return f"{name} {operator} {position_literal(test.feature, high.position)}"

    ends = [
        (cut, below) for cut, below in ((test.above, False), (test.up_to, True)) if cut is not None
    ]
    if test.missing:
        # NaN fails every comparison, so to let it in, the opposite one is negated.
        outside = " or ".join(side(cut, not is_below) for cut, is_below in ends)
        return f"not {outside}" if len(ends) == 1 else f"not ({outside})"
    if test.above is None or test.up_to is None:
        return side(*ends[0])
    low = bounds_at(test.feature, test.above)[1]
    return f"{position_literal(test.feature, low.position)} {low.less} {side(*ends[1])}"
