"""DMN's ways to choose among the rules that match, as an order of rules."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from treerules.common.errors import TreerulesError
from treerules.importers.decision_tables.cell_syntax import (
    CellMistake,
    excerpt,
    in_cell,
    parse_cell,
    parse_constant,
)
from treerules.importers.decision_tables.dmn_document import DmnTable
from treerules.model.algebra.coverage import Coverage
from treerules.model.language.spelling import spell_row
from treerules.model.rules import Rule, Ruleset

HIT_POLICIES = ("UNIQUE", "ANY", "FIRST", "PRIORITY")
# A rule, and the index of the table's rule that it came from.
Numbered = tuple[Rule, int]


def require_single_hit(table: DmnTable, path: str) -> None:
    if table.hit_policy not in HIT_POLICIES:
        raise TreerulesError(
            f"{path}: the hit policy {table.hit_policy[:40]} is refused, since here exactly one "
            f"rule fires on a row; use one of {', '.join(HIT_POLICIES)}"
        )


def in_firing_order(table: DmnTable, ruleset: Ruleset, origins: Sequence[int]) -> list[Numbered]:
    """`origins` has the index in the table of each of the rules, which are not yet ordered."""
    rules, path = list(zip(ruleset.rules, origins, strict=True)), ruleset.path
    if table.hit_policy == "UNIQUE":
        return rules
    if table.hit_policy == "ANY":
        if not _overlap(ruleset, [], rules, lambda own: _results(table, own[1])):
            return rules
    elif table.hit_policy == "PRIORITY":
        ranks = _ranks(table, path)
        rules.sort(key=lambda own: ranks[own[1]])
        above: list[Numbered] = []
        for _, group in groupby(rules, lambda own: ranks[own[1]]):
            tied = list(group)
            if len({rule.outcome for rule, _ in tied}) > 1:
                _overlap(ruleset, above, tied, lambda own: own[0].outcome)
            above += _ordered(tied)
    return _ordered(rules)


def _ordered(rules: Sequence[Numbered]) -> list[Numbered]:
    return [(replace(rule, is_ordered=True), origin) for rule, origin in rules]


def _results(table: DmnTable, at: int) -> Hashable:
    def value(text: str) -> Hashable:
        try:
            return parse_constant(text, is_feel=True)
        except CellMistake:
            return (text,)

    return tuple(map(value, table.rules[at].results))


def _overlap(
    ruleset: Ruleset,
    above: Sequence[Numbered],
    tied: Sequence[Numbered],
    answer: Callable[[Numbered], Hashable],
) -> bool:
    """Whether tied rules meet on a row that those above leave. There they must answer alike."""
    rules, answers = [*above, *tied], [*[None] * len(above), *map(answer, tied)]
    coverage = Coverage.of(replace(ruleset, rules=tuple(rule for rule, _ in rules)))
    if len(set(answers[len(above) :])) == 1:
        return coverage.has_overlap
    for one, other, box in coverage.overlaps():
        if answers[one] != answers[other]:
            raise TreerulesError(
                f"{ruleset.path}: rules {rules[one][1] + 1} and {rules[other][1] + 1} both match "
                f"{spell_row(coverage.space.example(box))} but give different outputs, and the "
                "hit policy does not choose between them; change one, or use FIRST"
            )
    return coverage.has_overlap


def _ranks(table: DmnTable, path: str) -> list[list[int]]:
    """Each rule's places among the listed values of its outputs, which count from the left."""
    ranks: list[list[int]] = [[] for _ in table.rules]
    listing = [(at, own) for at, own in enumerate(table.outputs) if own.listed or own.typed]
    if not listing:
        raise TreerulesError(f"{path}: the hit policy PRIORITY needs output values; list them")
    for at, output in listing:
        with in_cell(f"{path}, allowed values, output {output.name!r}"):
            listed = parse_cell(output.listed or output.typed, is_feel=True)
            if listed.is_negated or any(own[0][0] != "=" for own in listed.alternatives):
                raise CellMistake("the hit policy PRIORITY needs single values here; list them")
        places = {own[0][1]: place for place, own in reversed([*enumerate(listed.alternatives)])}
        for number, (rule, rank) in enumerate(zip(table.rules, ranks, strict=True), 1):
            with in_cell(f"{path}, rule {number}, output {output.name!r}"):
                if (value := parse_constant(rule.results[at], is_feel=True)) not in places:
                    raise CellMistake(f"{excerpt(rule.results[at])} has no priority; list it")
            rank.append(places[value])
    return ranks
