"""Names, values and tests as Python source, laid out as a formatter would."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from treerules.exporters.code.checks import Presence, Within, check_of, date_literal
from treerules.exporters.code.identifiers import MAX_NAME_LENGTH, Namespace
from treerules.model.features import Feature, Kind
from treerules.model.language.spelling import text_width
from treerules.model.runtime.chains import Test

LINE_WIDTH = 88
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
    names, namespace = {}, Namespace(_TAKEN)
    for feature in features:
        letters = [
            c
            if unicodedata.ucd_3_2_0.category(c) in ("Ll", "Lu", "Lo", "Nd")
            and f"x{c}".isidentifier()
            else "_"
            for c in unicodedata.normalize("NFKC", feature.name).lower()
        ]
        name = re.sub("_+", "_", "".join(letters)).strip("_")[:MAX_NAME_LENGTH]
        names[feature.name] = namespace.claim(name if name.isidentifier() else f"x_{name}")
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


def assigned(parts: Sequence[str], name: str, depth: int) -> str:
    """The parts of one expression, in brackets if they do not fit beside the name."""
    indent, value = "    " * depth, " ".join(parts)
    if text_width(f"{indent}{name} = {value}") <= LINE_WIDTH:
        return f"{name} = {value}"
    lines = [value] if text_width(f"{indent}    {value}") <= LINE_WIDTH else parts
    return "".join([f"{name} = (", *(f"\n{indent}    {line}" for line in lines), f"\n{indent})"])


def position_literal(feature: Feature, position: float) -> str:
    value = feature.value_at(position)
    if isinstance(value, datetime):
        return f"{value.year}_{value:%m_%d_%H%M%S_%f}"
    if isinstance(value, date):
        return date_literal(value)
    # Always a float, because CPython compares two floats faster than a float and an integer.
    return literal(value) if abs(value) < float("inf") else f'float("{value}")'


def if_statement(names: dict[str, str], tests: Sequence[Test], depth: int, word: str = "if") -> str:
    if len(tests) == 1:
        return _holds(tests[0], names, depth, f"{word} ", ":")
    parts = [_holds(test, names, depth + 1, "and " if at else "") for at, test in enumerate(tests)]
    line, indent = f"{word} {' '.join(parts)}:", "    " * depth
    if "\n" not in line and text_width(indent + line) <= LINE_WIDTH:
        return line
    return "".join([f"{word} (", *(f"\n{indent}    {part}" for part in parts), f"\n{indent}):"])


def _holds(test: Test, names: dict[str, str], depth: int, before: str, after: str = "") -> str:
    feature, name, check = test.feature, names[test.feature.name], check_of(test)
    if isinstance(check, Presence):
        negation = "not " if check.is_present else ""
        if feature.is_ordered:
            return f"{before}{negation}_is_missing({name}){after}"
        return f"{before}{name} is {negation}None{after}"
    if isinstance(check, Within):
        return f"{before}{_within(check, feature, name)}{after}"
    values = list(map(literal, check.values))
    if len(values) > 1:
        operator = "not in" if check.negated else "in"
        return bracketed(values, f"{before}{name} {operator} {{", f"}}{after}", depth)
    operators = ("is", "is not") if feature.kind is Kind.BOOLEAN else ("==", "!=")
    return f"{before}{name} {operators[check.negated]} {values[0]}{after}"


def _within(check: Within, feature: Feature, name: str) -> str:
    ends = [(operator, position_literal(feature, at)) for operator, at in check.comparisons]
    sides = [f"{name} {operator} {end}" for operator, end in ends]
    if len(sides) == 1:
        return f"not {sides[0]}" if check.negated else sides[0]
    if check.negated:
        return f"not ({' or '.join(sides)})"
    greater, low = ends[0]
    return f"{low} {greater.replace('>', '<')} {sides[1]}"
