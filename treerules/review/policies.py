"""Proves policies, or finds rows that break them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from treerules.common.errors import did_you_mean
from treerules.common.names import names_match
from treerules.model.algebra.boxes import Box, Row, intersection, is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.policy_pairs import (
    PairPolicy,
    breaking_steps,
    disagree,
    level,
    passage,
    reach,
)
from treerules.model.algebra.witnesses import Undecided
from treerules.model.features import Feature
from treerules.model.language.spelling import spell_name, spell_value
from treerules.model.policies import MonotonePolicy, OutcomePolicy, Policy, UnusedPolicy
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.program import LoweredMember
from treerules.review.findings import Finding
from treerules.review.soundness import witness

# How alike two names must be, from 0 to 1, for one to pass for a slip of the other.
NEAR = 0.65


def violations(coverage: Coverage, policy: Policy) -> Iterator[Finding]:
    """The coverage's space must be able to express the policy's conditions."""
    unfinished = {rule.name for rule in coverage.ruleset.to_learn}
    return (found for found in _violations(coverage, policy) if unfinished.isdisjoint(found.rules))


def _violations(coverage: Coverage, policy: Policy) -> Iterator[Finding]:
    if isinstance(policy, OutcomePolicy):
        return _wrong_outcomes(coverage, policy)
    if isinstance(policy, MonotonePolicy):
        return chain(_unscored(coverage.ruleset, policy), _wrong_pairs(coverage, policy))
    alike = (name for name in coverage.space.index if names_match(name, policy.feature))
    return chain.from_iterable(_wrong_pairs(coverage, replace(policy, feature=n)) for n in alike)


def coverage_for_policies(lowered: LoweredMember) -> Coverage:
    ruleset = lowered.member.ruleset
    scopes = [c for p in ruleset.policies if isinstance(p, OutcomePolicy) for c in p.conditions]
    return Coverage.of(ruleset, scopes) if scopes else lowered.coverage


def near_misses(
    policy: Policy, features: Sequence[Feature], used: Sequence[Feature]
) -> Iterator[Finding]:
    """A claim about a feature that the file lacks proves nothing if its name is a slip."""
    declared = [feature.name for feature in features]
    if not isinstance(policy, UnusedPolicy) or any(
        names_match(n, policy.feature) for n in declared
    ):
        return
    if hint := did_you_mean(policy.feature, [f.name for f in used], NEAR):
        message = (
            f"policy {spell_name(policy.name)} names {spell_name(policy.feature)}, which is not a "
            f"feature{hint} If not, declare it with a 'feature' line"
        )
        yield Finding("near_miss", message, policy.source.line, policy.source.column)


def broken(
    policy: Policy, problem: str, rules: tuple[str, ...], row: Row, other_row: Row | None = None
) -> Finding:
    message = f"policy {spell_name(policy.name)} is broken: {problem}"
    return Finding(
        "policy", message, policy.source.line, policy.source.column, rules, row, other_row
    )


def undecided(policy: Policy, cause: str = "the search was given up") -> Finding:
    message = f"policy {spell_name(policy.name)} is undecided, as {cause}"
    return Finding("unproved", message, policy.source.line, policy.source.column)


def _unscored(ruleset: Ruleset, policy: MonotonePolicy) -> Iterator[Finding]:
    for rule in ruleset.rules if ruleset.target.actions and not ruleset.to_learn else ():
        if not rule.scores(ruleset.target):
            cause = f"rule {spell_name(rule.name)} has no counts, and so no score"
            yield undecided(policy, f"{cause}; `evaluate --update` counts, or give it 'p […]'")
            return


def _wrong_outcomes(coverage: Coverage, policy: OutcomePolicy) -> Iterator[Finding]:
    scope, seen, rules = coverage.space.box(policy.conditions), set(), coverage.ruleset.rules
    for box, at in () if is_empty(scope) else coverage.claims():
        if at is None or at in seen or (rules[at].outcome == policy.outcome) != policy.never:
            continue
        try:
            found = coverage.free_box(intersection(scope, box), at)
        except Undecided:
            yield undecided(policy)
            return
        if found is not None:
            seen.add(at)
            problem = f"rule {spell_name(rules[at].name)} gives {spell_value(rules[at].outcome)}"
            yield broken(policy, problem, (rules[at].name,), witness(coverage, found))


def _wrong_steps(coverage: Coverage, policy: PairPolicy) -> Iterator[Finding]:
    rules, seen = coverage.ruleset.rules, set()
    for at, (start, _), firing in breaking_steps(coverage, policy):
        if firing.witness is None:
            yield undecided(policy)
            return
        if firing.rule is not None and (pair := frozenset((at, firing.rule))) not in seen:
            seen.add(pair)
            both = rules[at], rules[firing.rule]
            yield _pair_finding(coverage, policy, both, 1 << start, firing.witness)


def _wrong_pairs(coverage: Coverage, policy: PairPolicy) -> Iterator[Finding]:
    if coverage.ruleset.n_ordered:
        yield from _wrong_steps(coverage, policy)
        return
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
            own = box[index] & space.axes[index].ranked
            reached = reached | {index: space.along(reached, index) & own << 1 & ~own}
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
    return broken(policy, problem, names, row, changed)
