"""The text of a cell to the tests in it, with Lark."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedInput

from treerules.common.errors import TreerulesError

MAX_CELL_CHARACTERS = 200_000
_NOT_FEEL = {"CURLY_TEXT", "BARE_MOMENT", "INFINITY", "WORD"}
_OPERATORS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!="}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_REMEDIES = (
    (r"[0-9]\s*%", "write the number as the data has it, without %"),
    (r"[0-9][/.][0-9]+[/.][0-9]", 'write a date as date("2024-01-31")'),
    (r"[0-9]\s*(-|–|to|\.\.)\s*[0-9]|[<>].*[<>]", "write a range as [1..5] or (1..5]"),
    (r"^['‘]", "text goes in double quotes"),
    (r"", 'write -, <= 5, (1..5], "a", "b", not("a") or null'),
)


class CellMistake(Exception):
    """A fault in one cell. `in_cell` adds the place."""


class BareWord(str):
    """Text without quotes, which in FEEL would be the name of a variable."""


Constant = Decimal | str | bool | date | datetime | None
# An operator and what it compares with.
Limit = tuple[str, Constant]


class CellTests(NamedTuple):
    """It holds if all the limits of one alternative do, or if `is_negated` those of none."""

    alternatives: tuple[tuple[Limit, ...], ...]
    is_negated: bool = False

    @property
    def constants(self) -> list[Constant]:
        return [value for limits in self.alternatives for _, value in limits if value is not None]


ANYTHING = CellTests((), is_negated=True)


@contextmanager
def in_cell(place: str) -> Iterator[None]:
    try:
        yield
    except CellMistake as mistake:
        raise TreerulesError(f"{place}: {mistake}") from None


def excerpt(text: object) -> str:
    return repr(str(text) if len(str(text)) <= 60 else f"{str(text)[:60]}…")


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("cells.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", start="cell")


def parse_cell(text: str, is_feel: bool) -> CellTests:
    """With `is_feel`, it takes nothing that a DMN engine would read in another way."""
    if len(text) > MAX_CELL_CHARACTERS:
        raise CellMistake(f"the limit for a cell is {MAX_CELL_CHARACTERS:,} characters; shorten it")
    if not text.strip():
        return ANYTHING
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedInput:
        remedy = next(remedy for sign, remedy in _REMEDIES if re.search(sign, text[:200]))
        raise CellMistake(f"{excerpt(text)} is not a test against constants; {remedy}") from None
    if is_feel and not all(map(_is_feel, tree.scan_values(lambda own: own is not None))):
        raise CellMistake(
            f"{excerpt(text)} is not a FEEL test against constants; put text in plain double "
            "quotes, and replace a variable by its value"
        )
    # The cell's own token is a dash, which is `not` with nothing to exclude, or `not`.
    is_negated = isinstance(tree.children[0], Token)
    return CellTests(tuple(map(_limits, tree.children[is_negated:])), is_negated)


def parse_constant(text: str, is_feel: bool) -> Constant:
    """An empty cell or a dash is null."""
    try:
        tests = parse_cell(text, is_feel)
    except CellMistake:
        tests = None
    match tests:
        case ((), True):
            return None
        case (((("=", value),),), False):
            return value
    raise CellMistake(f"{excerpt(text)} is not one constant; write a number, or text in quotes")


def _is_feel(token: Token) -> bool:
    is_plain = token.isascii() and token != "<>"
    is_keyword = token.type in ("NOT", "BOOLEAN", "NULL")
    return token.type == "TEXT" or (
        is_plain and token.type not in _NOT_FEEL and (token.islower() or not is_keyword)
    )


def _limits(test: Any) -> tuple[Limit, ...]:
    if test.data == "comparison":
        operator, value = test.children
        return ((_OPERATORS.get(operator, str(operator or "=")), _constant(value)),)
    opening, low, high, closing = test.children
    return (
        (">=" if opening == "[" else ">", _constant(low)),
        ("<=" if closing == "]" else "<", _constant(high)),
    )


def _constant(token: Token) -> Constant:
    match token.type:
        case "NUMBER" | "INFINITY":
            return Decimal(re.sub(r"^[-–−]\s*", "-", token))
        case "TEXT" | "CURLY_TEXT":
            return _unescaped(token[1:-1])
        case "MOMENT" | "BARE_MOMENT":
            return _moment(token)
        case "BOOLEAN":
            return token.lower() == "true"
    return None if token.type == "NULL" else BareWord(token.strip())


def _unescaped(body: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1][1:]
        return chr(int(code, 16)) if code else _ESCAPES.get(escape[1], escape[0])

    try:
        text = re.sub(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{6}|.)", character, body)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except ValueError:
        raise CellMistake(f"{excerpt(body)} has a bad escape; write \\\\ for a backslash") from None


def _moment(token: Token) -> date | datetime:
    text = str(token) if token.type == "BARE_MOMENT" else re.split('["“”]', token)[1]
    has_time = token.startswith("date and") or (len(text) > 10 and not token.startswith("date"))
    # Python alone would take week dates too, and drop digits past microseconds.
    form = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?(Z|[+-]\d\d:\d\d)?)?"
    try:
        return (datetime if has_time else date).fromisoformat(
            text if re.fullmatch(form, text) else ""
        )
    except ValueError:
        raise CellMistake(
            f"{excerpt(token)} is not a date or a timestamp; write one as 2024-01-31 or "
            "2024-01-31T12:00:00, to a microsecond at most"
        ) from None
