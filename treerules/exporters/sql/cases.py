"""A ruleset's outputs as CASE expressions."""

from collections.abc import Sequence
from itertools import groupby

from treerules.common.errors import LimitError
from treerules.common.templates import Templates
from treerules.data.sql.literals import comment
from treerules.exporters.sql.predicates import Predicates
from treerules.model.rules import Ruleset
from treerules.model.runtime.chains import Chains, Line, rule_lines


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
    return TEMPLATES.render("sql/case.sql.j2", lines=lines, all_of=predicates.all_of).rstrip("\n")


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
