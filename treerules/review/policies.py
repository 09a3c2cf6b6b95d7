"""Proves policies, or finds rows that break them."""

from collections.abc import Iterator

from treerules.core.boxes import Box, Row, intersection, intersects, is_empty
from treerules.core.claims import PairPolicy, disagree, level, passage, reach
from treerules.core.coverage import Coverage
from treerules.core.policies import MonotonePolicy, OutcomePolicy, Policy
from treerules.core.rules import Rule
from treerules.language.spelling import spell_name, spell_value
from treerules.review.findings import Finding
from treerules.review.soundness import witness


def violations(coverage: Coverage, policy: Policy) -> Iterator[Finding]:
    """The coverage's space must be able to express the policy's conditions."""
    if isinstance(policy, OutcomePolicy):
        return _wrong_outcomes(coverage, policy)
    return _wrong_pairs(coverage, policy) if policy.feature in coverage.space.index else iter(())


def _finding(
    policy: Policy, problem: str, rules: tuple[str, ...], row: Row, other_row: Row | None = None
) -> Finding:
    message = f"policy {spell_name(policy.name)} is broken: {problem}"
    return Finding(
        "policy", message, policy.source.line, policy.source.column, rules, row, other_row
    )


def _wrong_outcomes(coverage: Coverage, policy: OutcomePolicy) -> Iterator[Finding]:
    scope, seen = coverage.space.box(policy.conditions), set()
    for box, rule in () if is_empty(scope) else coverage.regions():
        if (
            (rule.outcome == policy.outcome) == policy.never
            and intersects(scope, box)
            and rule.name not in seen
        ):
            seen.add(rule.name)
            problem = f"rule {spell_name(rule.name)} gives {spell_value(rule.outcome)}"
            yield _finding(
                policy, problem, (rule.name,), witness(coverage, intersection(scope, box))
            )


def _wrong_pairs(coverage: Coverage, policy: PairPolicy) -> Iterator[Finding]:
    space, ruleset = coverage.space, coverage.ruleset
    index, seen = space.index[policy.feature], set()
    cell_at = {cell.node: cell for cell in coverage.carving.cells}
    only_neighbours = isinstance(policy, MonotonePolicy) and not (
        coverage.gaps or coverage.has_overlap
    )
    for box, rule in coverage.regions():
        if index not in box:
            continue
        reached = reach(policy, space, box)
        if only_neighbours:
            # Any fall is a fall between two neighbours.
            top = (box[index] & space.axes[index].present).bit_length()
            reached = reached | {index: space.along(reached, index) & 1 << top}
        for node in coverage.carving.cells_meeting(reached) if not is_empty(reached) else ():
            if node not in coverage.rule_at:
                continue
            other = ruleset.rules[coverage.rule_at[node]]
            pair = frozenset((rule.name, other.name))
            if pair not in seen and disagree(policy, ruleset.target, rule, other):
                arrival = passage(policy, space, box, cell_at[node].region)
                if arrival is not None:
                    seen.add(pair)
                    yield _pair_finding(coverage, policy, (rule, other), box[index], arrival)


def _pair_finding(
    coverage: Coverage, policy: PairPolicy, rules: tuple[Rule, Rule], start: int, arrival: Box
) -> Finding:
    index, feature = coverage.space.index[policy.feature], spell_name(policy.feature)
    end = coverage.space.along(arrival, index)
    problem = f"changing only {feature} changes the answer"
    if isinstance(policy, MonotonePolicy):
        start &= (end & -end) - 1
        before, after = (level(policy, rule, coverage.ruleset.target) for rule in rules)
        problem = f"as {feature} rises, it goes from {before:.6g} to {after:.6g}"
    names = tuple(rule.name for rule in rules)
    problem += f" (rules {' and '.join(map(spell_name, names))})"
    changed = witness(coverage, {index: end} | arrival)
    row = changed | {policy.feature: coverage.space.axes[index].example(start)}
    return _finding(policy, problem, names, row, changed)
