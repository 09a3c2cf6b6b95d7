"""Reads a written CASE for the audit. Only its conditions are parsed, since any result will do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from treerules.common.errors import LimitError
from treerules.data.sql.parsing import MAX_NESTING, Expression
from treerules.data.sql.scripts import Script
from treerules.importers.sql.constants import constant_of, is_constant
from treerules.importers.sql.inputs import INPUT
from treerules.importers.sql.written import WrittenCase

# Stands for a result that is not a constant.
COMPUTED = object()
_FILLERS = ("COALESCE(", "IFNULL(", "ISNULL(", "NVL(")
_CATCH_ALLS = (
    *("unknown", "other", "n/a", "error", "invalid", "undefined", "missing", "unclassified"),
    *("uncategori", "unmapped", "out of range", "no data", "no score", "not available"),
)


class Unreadable(Exception):
    def __init__(self, token: int, problem: str) -> None:
        self.token, self.problem = token, problem


@dataclass(eq=False)
class When:
    """`result` tells results apart, and `inner` is one that is a CASE itself."""

    line: int
    test: Expression
    result: str
    inner: "Choice | None"


@dataclass(eq=False)
class Choice:
    """A CASE, joined with any that is its ELSE. `otherwise` is a constant, or COMPUTED."""

    whens: list[When]
    otherwise: Any
    last_line: int
    has_else: bool = True

    @property
    def catches_strays(self) -> bool:
        """Whether its ELSE, by its wording, is for rows that were not foreseen, as NULL is."""
        text = self.otherwise.lower() if isinstance(self.otherwise, str) else ""
        return self.otherwise is None or any(word in text for word in _CATCH_ALLS)

    def all_whens(self) -> Iterator[When]:
        for when in self.whens:
            yield when
            yield from when.inner.all_whens() if when.inner else ()


class ChoiceReader:
    """`read` has the first token of each CASE that has gone into the choice."""

    def __init__(self, script: Script, cases: Mapping[int, WrittenCase]) -> None:
        self._script, self._cases = script, cases
        self._spellings: dict[str, str] = {}
        self.read: list[int] = []

    def choice(self, case: WrittenCase, depth: int = 0) -> Choice:
        if depth > MAX_NESTING:
            raise LimitError
        script, whens = self._script, []
        is_filled = self._is_filled(case)
        while True:
            if not case.is_well_formed:
                raise Unreadable(case.span.start, "this CASE lacks a THEN, a value or its END")
            self.read.append(case.span.start)
            subject = self._parsed(case.subject) if case.subject else None
            for at, span, result in case.arms():
                inner = self._case_at(result)
                if span is not None:
                    test = self._parsed(span)
                    test = exp.EQ(this=subject.copy(), expression=test) if subject else test
                    nested = self.choice(inner, depth + 1) if inner else None
                    text = f"CASE at {result.start}" if inner else script.written(result)
                    whens.append(When(script.line_of(at), test, text, nested))
            if span is not None:
                otherwise = COMPUTED if is_filled else None
                return Choice(whens, otherwise, script.line_of(case.span[-1]), has_else=False)
            if inner is None:
                return Choice(whens, self._constant(result), script.line_of(at))
            case = inner

    def _is_filled(self, case: WrittenCase) -> bool:
        """Whether a function around it stands in for an ELSE."""
        before = self._script.tokens[max(0, case.span.start - 2) : case.span.start]
        return "".join(token.text for token in before).upper() in _FILLERS

    def _case_at(self, span: range) -> WrittenCase | None:
        """The CASE that is the whole of it, in brackets or not."""
        tokens = self._script.tokens
        while len(span) > 2 and tokens[span[0]].text + tokens[span[-1]].text == "()":
            span = span[1:-1]
        case = self._cases.get(span.start)
        return case if case and case.span == span else None

    def _constant(self, span: range) -> Any:
        node = self._script.expression(span)
        return constant_of(node) if node is not None and is_constant(node) else COMPUTED

    def _parsed(self, span: range) -> Expression:
        if (node := self._script.expression(span)) is None:
            dialect = self._script.dialect.name
            raise Unreadable(span.start, f"this is not a valid condition in {dialect} SQL")
        for column in node.find_all(exp.Column):
            name = ".".join(part.name for part in column.parts)
            is_exact = self._script.dialect.name == "clickhouse" or any(
                part.args.get("quoted") for part in column.parts
            )
            column.meta[INPUT] = (
                name if is_exact else self._spellings.setdefault(name.lower(), name)
            )
        return node
