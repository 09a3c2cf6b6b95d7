"""DMN's ways to choose among the rules that match, as an order of rules."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from treerules.common.errors import TreerulesError
from treerules.importers.decision_tables.cell_syntax import (
    CellMistake,
    excerpt,
    in_cell,
    parse_cell,
    parse_constant,
)
from treerules.importers.decision_tables.dmn_document import DmnTable
from treerules.model.algebra.axes import atoms_in
from treerules.model.algebra.boxes import intersection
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
    if table.hit_policy == "FIRST":
        return _ordered(rules)
    if table.hit_policy == "ANY":
        answers = [_results(table, at) for at in origins]
        return _ordered(rules) if _ties_meet(ruleset, rules, [0] * len(rules), answers) else rules
    ranks = _ranks(table, path)
    rules.sort(key=lambda own: ranks[own[1]])
    _ties_meet(ruleset, rules, [ranks[at] for _, at in rules], [own.outcome for own, _ in rules])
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


def _ties_meet(
    ruleset: Ruleset,
    rules: Sequence[Numbered],
    ranks: Sequence[object],
    answers: Sequence[Hashable],
) -> bool:
    """Whether rules of one rank overlap. Where no higher rule fires, they must answer alike."""
    coverage = Coverage.of(replace(ruleset, rules=tuple(rule for rule, _ in _ordered(rules))))
    # Sets of rules are masks, so that pairs that agree cost next to nothing.
    agreeing, first, do_meet = defaultdict[Hashable, int](int), 0, False
    for at, box in enumerate(coverage.boxes):
        first = first if ranks[at] == ranks[first] else at
        met = coverage.search.meeting(box) & coverage.before(at) & ~coverage.before(first)
        for other in atoms_in(met & ~agreeing[answers[at]]):
            shared = coverage.free_box(intersection(box, coverage.boxes[other]), first)
            if shared is not None:
                raise TreerulesError(
                    f"{ruleset.path}: rules {rules[other][1] + 1} and {rules[at][1] + 1} both "
                    f"match {spell_row(coverage.space.example(shared))} but give different "
                    "outputs, and the hit policy does not choose; change one, or use FIRST"
                )
        agreeing[answers[at]] |= 1 << at
        do_meet |= bool(met)
    return do_meet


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
