"""A program's outputs as SQL expressions: its leaves, its totals, and its link's formulas."""

from collections.abc import Sequence

from treerules.common.errors import TreerulesError
from treerules.common.names import unused_name
from treerules.data.sql.literals import quote_name, result_literal
from treerules.exporters.exporter import Output
from treerules.exporters.sql.cases import (
    TEMPLATES,
    PlanCases,
    RuleCases,
    guarded,
    require_few_terms,
)
from treerules.exporters.sql.options import SqlOptions
from treerules.exporters.sql.predicates import Predicates
from treerules.model.features import Label
from treerules.model.links import MAX_EXPONENT, Formula
from treerules.model.runtime.program import Group, LoweredMember, Program

# With fewer, a CASE for each output is as quick, and easier to read.
MIN_RULES_TO_LOOK_UP = 12


class Expressions:
    """`inner` are columns that the expressions need computed first, each with its name."""

    def __init__(
        self, program: Program, predicates: Predicates, options: SqlOptions, n_outputs: int
    ) -> None:
        self._program, self._predicates, self._dialect = program, predicates, predicates.dialect
        self._rule_cases = None
        # The inner column with the number of the rule, which the SELECT does not give.
        self.hidden: str | None = None
        if not program.rule_names and (options["style"] == "review" or options["output"] == "rule"):
            raise TreerulesError(
                "an ensemble has no single rule per row, so no rule output or review style"
            )
        if options["style"] == "review":
            self._rule_cases = RuleCases(program.members[0].member.ruleset, predicates)
        self._totals = [
            self._total(group, column)
            for group in program.groups
            for column in range(len(group.base))
        ]
        self.inner: list[tuple[str, str]] = []
        taken = [feature.name for feature in program.model.header.features]
        if options["table"] is not None and (options["probabilities"] or len(self._totals) > 2):
            for at, total in enumerate(self._totals):
                name = quote_name(unused_name(f"total_{at}", taken), self._dialect)
                self.inner.append((guarded(total, program.features, predicates), name))
            self._totals = [f"t.{name}" for _, name in self.inner]
        n_rules, is_fast = len(program.rule_names), options["style"] == "fast"
        if self._dialect.looks_up and is_fast and n_outputs > 1 and n_rules >= MIN_RULES_TO_LOOK_UP:
            number = self._case(program.members[0], range(1, n_rules + 1))
            self.hidden = quote_name(unused_name("treerules_rule_number", taken), self._dialect)
            self.inner.append((guarded(number, program.features, predicates), self.hidden))

    def of(self, output: Output) -> str:
        if self.hidden:
            return self._unguarded(output)
        return guarded(self._unguarded(output), self._program.features, self._predicates)

    def _unguarded(self, output: Output) -> str:
        if isinstance(output, int):
            return self._score(output)
        if output == "rule":
            return self._case(self._program.members[0], self._program.rule_names)
        if output == "reason":
            if not self._program.reasons:
                raise TreerulesError("no rule says 'because', so there is no reason to give")
            return self._case(self._program.members[0], self._program.reasons)
        return self._prediction()

    def _case(self, member: LoweredMember, values: Sequence[Label | float | None]) -> str:
        # NaN is the score of a rule that has none.
        known = (None if value != value else value for value in values)
        answers = ["NULL" if v is None else result_literal(v, self._dialect) for v in known]
        if self.hidden:
            return TEMPLATES.render("sql/lookup.sql.j2", answers=answers, number=self.hidden)[:-1]
        return (self._rule_cases or PlanCases(member.chains, self._predicates)).case(answers)

    def _total(self, group: Group, column: int) -> str:
        blocks = [
            [self._case(member, member.addends[:, column].tolist()) for member in block]
            for block in group.blocks()
        ]
        dialect = self._dialect
        if dialect.max_terms and not dialect.apart:
            require_few_terms(" ".join(term for block in blocks for term in block), dialect)
        return TEMPLATES.render(
            "sql/total.sql.j2",
            base=result_literal(group.base[column], self._dialect),
            blocks=blocks,
            apart=(dialect.apart or "{}").split("{}"),
            divisor=self._program.divisor,
        ).rstrip("\n")

    def _prediction(self) -> str:
        formula, totals, first = self._program.prediction, self._totals, self._program.members[0]
        match formula:
            case Formula.LEAF:
                return self._case(first, [rule.outcome for rule in first.member.ruleset.rules])
            case Formula.TOTALS:
                return totals[0]
            case Formula.EXP:
                return self._exp(totals[0])
        labels = [result_literal(label, self._dialect) for label in self._program.target.labels]
        if formula is Formula.LARGEST:
            return self._largest(labels)
        operator = ">" if formula is Formula.POSITIVE else ">="
        return f"CASE WHEN {totals[0]} {operator} 0 THEN {labels[1]} ELSE {labels[0]} END"

    def _largest(self, labels: list[str]) -> str:
        totals = self._totals
        if len(labels) == 1:
            return labels[0]
        if len(labels) == 2:
            return f"CASE WHEN {totals[1]} > {totals[0]} THEN {labels[1]} ELSE {labels[0]} END"
        pairs = zip(totals[:-1], labels, strict=False)
        branches = "".join(f"\n  WHEN {total} THEN {label}" for total, label in pairs)
        largest = f"{self._dialect.greatest}({', '.join(totals)})"
        return f"CASE {largest}{branches}\n  ELSE {labels[-1]}\nEND"

    def _score(self, index: int) -> str:
        totals, first = self._totals, self._program.members[0]
        match self._program.scores:
            case Formula.LEAF:
                return self._case(first, first.scores[:, index].tolist())
            case Formula.TOTALS:
                return totals[index]
            case Formula.LOGISTIC:
                return f"1 / (1 + {self._exp('-' + totals[0] if index else totals[0])})"
        own = totals[index]
        odds = ["1" if other == own else self._exp(f"{other} - {own}") for other in totals]
        return f"1 / ({' + '.join(odds)})"

    def _exp(self, power: str) -> str:
        """Held within `MAX_EXPONENT`, where a score is 0 or 1 already."""
        greatest = self._dialect.greatest
        return f"exp(-{greatest}(-{greatest}({power}, -{MAX_EXPONENT}), -{MAX_EXPONENT}))"
