"""A ruleset's outputs as CASE expressions."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from treerules.common.errors import LimitError
from treerules.common.templates import Templates
from treerules.data.sql.literals import comment
from treerules.exporters.sql.predicates import Predicates
from treerules.model.algebra.boxes import Space, is_empty
from treerules.model.rules import Ruleset
from treerules.model.runtime.chains import Chains, Line, minimal_test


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
        raw = tuple(feature.without_stand_ins() for feature in ruleset.features)
        self._ruleset, self._predicates = ruleset.on_features(raw), predicates

    @cached_property
    def _lines(self) -> list[tuple[int, Line]]:
        space, lines = Space.of(self._ruleset), []
        for at, rule in enumerate(self._ruleset.rules):
            if not is_empty(box := space.box(rule.conditions)):
                tests = (
                    minimal_test(space.axes[a], mask, space.axes[a].full) for a, mask in box.items()
                )
                lines.append((at, Line(0, tuple(tests), None, rule.name)))
        # A rule with no tests is the ELSE, unless it leaves `otherwise` nothing to do.
        lines.sort(
            key=lambda entry: (not entry[1].tests, self._ruleset.rules[entry[0]].is_otherwise)
        )
        ends = [at for at, (_, line) in enumerate(lines) if not line.tests]
        return lines[: ends[0] + 1] if ends else lines

    def case(self, answers: Sequence[str]) -> str:
        return _render(
            [line._replace(answer=answers[at]) for at, line in self._lines], self._predicates
        )
