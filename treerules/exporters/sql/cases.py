"""A ruleset's outputs as CASE expressions."""

import re
from collections.abc import Sequence
from itertools import groupby

from treerules.common.errors import LimitError
from treerules.common.templates import Templates
from treerules.data.sql.dialects import Dialect
from treerules.data.sql.literals import GUARD, comment, string_literal
from treerules.exporters.sql.predicates import Predicates
from treerules.model.features import Feature
from treerules.model.rules import Ruleset
from treerules.model.runtime.chains import Chains, Line, rule_lines

# About what fits in the 8,000 bytes that a JVM will compile.
TERMS_FOR_ONE_METHOD = 150


def _nest(text: str, depth: int) -> str:
    return text.replace("\n", "\n" + "  " * depth)


TEMPLATES = Templates({"comment": comment, "nest": _nest})


def _render(lines: Sequence[Line], predicates: Predicates) -> str:
    if len(lines) == 1 and not lines[0].tests:
        return str(lines[0].answer)
    dialect = predicates.dialect
    if len(lines) > dialect.max_branches:
        by_depth = groupby(sorted(line.depth for line in lines))
        if max(len(list(group)) for _, group in by_depth) > dialect.max_branches:
            raise LimitError(
                f"{dialect.name} takes at most {dialect.max_branches:,} branches in a CASE"
            )
    text = TEMPLATES.render("sql/case.sql.j2", lines=lines, all_of=predicates.all_of).rstrip("\n")
    require_few_terms(text, dialect)
    return text


def require_few_terms(expression: str, dialect: Dialect) -> None:
    if dialect.max_terms and (n_terms := terms_in(expression)) > dialect.max_terms:
        raise LimitError(
            f"an expression here has {n_terms:,} tests, values and branches, and {dialect.name} "
            "can "
            f"compile {dialect.max_terms:,}; use fewer rules, the fast style or a list"
        )


def terms_in(expression: str) -> int:
    """A measure of the code that a JVM makes of it. A list of over eight values becomes a set."""
    bare = re.sub(r"""'[^']*'|"[^"]*"|--.*""", "", expression)
    n_listed = sum(min(8, own.count(",") + 1) for own in re.findall(r"\bIN \([^)]*", bare))
    return len(re.findall(r"\b(?:WHEN|AND|OR|THEN)\b", bare)) + n_listed * 3 // 2


def guarded(expression: str, features: Sequence[Feature], predicates: Predicates) -> str:
    """With the branches that are never taken in front."""
    dialect, tests = predicates.dialect, predicates.guards(features)
    if dialect.splitter and features and terms_in(expression) > TERMS_FOR_ONE_METHOD:
        purpose = string_literal(f"{GUARD}compile in small methods", dialect)
        tests.append(dialect.splitter.format(predicates.column(features[0].name), purpose))
    return (
        TEMPLATES.render("sql/guarded.sql.j2", tests=tests, expression=expression).rstrip("\n")
        if tests
        else expression
    )


class PlanCases:
    """The fast style: nested as the plan is, so a row meets only the tests on its path."""

    def __init__(self, chains: Chains, predicates: Predicates) -> None:
        self._chains, self._predicates = chains, predicates

    def case(self, answers: Sequence[str]) -> str:
        return _render(
            self._chains.lines(answers, self._predicates.dialect.max_nesting), self._predicates
        )


class RuleCases:
    """The review style: one WHEN per rule, under its name."""

    def __init__(self, ruleset: Ruleset, predicates: Predicates) -> None:
        self._predicates, rules = predicates, ruleset.rules

        def place(entry: tuple[int, Line]) -> tuple[bool, bool]:
            """A rule with no tests is the ELSE, unless it leaves `otherwise` nothing to do."""
            rule, line = rules[entry[0]], entry[1]
            return not (line.tests or rule.is_ordered), rule.is_otherwise

        lines = sorted(rule_lines(ruleset), key=place)
        ends = [at for at, (_, line) in enumerate(lines) if not line.tests]
        self._lines = lines[: ends[0] + 1] if ends else lines

    def case(self, answers: Sequence[str]) -> str:
        return _render(
            [line._replace(answer=answers[at]) for at, line in self._lines], self._predicates
        )
