"""Finds the text of a parsed expression in its file.

sqlglot keeps the places of names and literals only, and would write the expression in its own
words, with other functions and their arguments in another order.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, product
from textwrap import shorten

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from treerules.data.sql.nesting import NESTING
from treerules.data.sql.parsing import Expression, SqlError
from treerules.data.sql.scripts import Script

MAX_BRACKETS_OUTSIDE = 2
_AROUND_TESTS = {"WHEN", "THEN", "ELSE", "AND", "OR", "NOT", "COMMA"}
_AROUND_OPERANDS = _AROUND_TESTS | {"EQ", "NEQ", "LT", "LTE", "GT", "GTE", "IS", "IN", "BETWEEN"}


class Unsupported(SqlError):
    """An expression says what rules cannot."""

    def __init__(self, node: Expression, why: str) -> None:
        super().__init__(why)
        self.node = node

    def placed_in(self, script: Script) -> str:
        starts = [own.meta["start"] for own in self.node.walk() if "start" in own.meta]
        line = f":{script.line_at(min(starts))}" if starts else ""
        shown = shorten(as_written(self.node, script), 80, placeholder=" …")
        return f"{script.path}{line}: cannot represent `{shown}`: {self}"


def as_written(node: Expression, script: Script) -> str:
    for span in _likely_spans(node, script):
        text = script.written(span)
        if text not in script.parsed:
            script.parsed[text] = script.expression(span)
        if script.parsed[text] == node:
            return text
    try:
        return str(node.sql(script.grammar, comments=False, unsupported_level=ErrorLevel.IGNORE))
    except Exception:  # sqlglot cannot always write what it has read.
        return f"{type(node).__name__}(…)"


def _likely_spans(node: Expression, script: Script) -> Iterator[range]:
    places = [part.meta["start"] for part in node.walk() if "start" in part.meta]
    if not places:
        return
    first, last = (
        bisect_left(script.tokens, place, key=lambda token: token.start)
        for place in (min(places), max(places))
    )
    steps = (NESTING.get(token.token_type.name, 0) for token in script.tokens[first : last + 1])
    depths = list(accumulate(steps, initial=0))
    n_unopened, n_unclosed = -min(depths), depths[-1] - min(depths)
    around = _AROUND_TESTS if isinstance(node, exp.Predicate) else _AROUND_OPERANDS
    # A call such as CAST leaves no place of its own, so its brackets lie further out.
    for outside, stops in product(range(MAX_BRACKETS_OUTSIDE + 1), (around, None)):
        start = _edge(script, first, -1, n_unopened + outside, stops)
        yield range(start, _edge(script, last, 1, n_unclosed + outside, stops) + 1)


def _edge(script: Script, at: int, way: int, depth: int, stops: set[str] | None) -> int:
    """Goes one way until the brackets balance, and then on until one of `stops`, if any."""
    while 0 <= at + way < len(script.tokens):
        kind = script.tokens[at + way].token_type.name
        step = NESTING.get(kind, 0) * way
        if kind == "SEMICOLON" or (not depth and (stops is None or kind in stops or step < 0)):
            break
        at, depth = at + way, depth + step
    return at
