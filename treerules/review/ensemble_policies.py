"""An ensemble's policies: proved member by member, or broken by a search, or else undecided."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from treerules.common.arrays import Array
from treerules.common.names import names_match
from treerules.model.algebra.boxes import Row, Space, intersects, is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.policy_pairs import PairPolicy
from treerules.model.language.spelling import spell_name, spell_value
from treerules.model.links import Formula
from treerules.model.policies import MonotonePolicy, OutcomePolicy, Policy
from treerules.model.runtime.predictor import Answers, outcomes_of
from treerules.model.runtime.program import LoweredMember, Program
from treerules.review.climbing import Climber
from treerules.review.findings import Finding
from treerules.review.policies import broken, undecided, violations

# Relative to the terms, what adding them in another order or rounding `exp` could change.
ROUNDING = 1e-9
EXP_ROUNDING = 1e-12
MAX_SEEDS, SEEDS_OF_A_MEMBER = 200, 4
NOT_SHOWN = "the members alone do not prove it, and a search found no row that breaks it"


def ensemble_violations(program: Program, policy: Policy) -> Iterator[Finding]:
    """For members that are sound."""
    if isinstance(policy, OutcomePolicy):
        if not _is_out_of_reach(program, policy):
            yield from _wrong_outcome(program, policy)
        return
    for feature in program.features:
        is_alike = not isinstance(policy, MonotonePolicy) and names_match(
            feature.name, policy.feature
        )
        if is_alike or feature.name == policy.feature:
            own = replace(policy, feature=feature.name)
            faults = (_faults(program, member, own) for member in program.members)
            if seeds := list(islice((seed for found in faults for seed in found), MAX_SEEDS)):
                yield _wrong_pair(program, own, seeds) or undecided(policy, NOT_SHOWN)


def _faults(
    program: Program, member: LoweredMember, policy: PairPolicy
) -> list[tuple[LoweredMember, Finding]]:
    """Where a member on its own goes against the policy."""
    if isinstance(policy, MonotonePolicy) and policy.label is not None and member.target.is_number:
        favoured = (
            member.member.label if member.member.label is not None else program.target.labels[1]
        )
        policy = replace(policy, label=None, rising=policy.rising == (policy.label == favoured))
    if policy.feature not in (feature.name for feature in member.member.ruleset.used_features):
        return []
    return [(member, own) for own in islice(violations(member.coverage, policy), SEEDS_OF_A_MEMBER)]


def _addends_within(member: LoweredMember, policy: OutcomePolicy) -> Array:
    """Of each rule that may fire on the rows that the policy is about."""
    coverage = Coverage.of(member.member.ruleset, policy.conditions)
    scope = coverage.space.box(policy.conditions)
    met = [at for box, at in coverage.claims() if at is not None and intersects(box, scope)]
    return np.asarray(member.addends[met])


def _bounds(program: Program, policy: OutcomePolicy) -> tuple[Array, Array]:
    """Of each total."""
    bounds = []
    for group in program.groups:
        ends = np.array([group.base, group.base])
        for member in group.members:
            addends = _addends_within(member, policy)
            slack = ROUNDING * (np.abs(addends).max(axis=0) + np.abs(group.base))
            ends += addends.min(axis=0) - slack, addends.max(axis=0) + slack
        bounds.append(ends)
    low, high = np.concatenate(bounds, axis=1) / (program.divisor or 1)
    return low, high


def _is_out_of_reach(program: Program, policy: OutcomePolicy) -> bool:
    space = Space.spanning(program.model.header.features, policy.conditions)
    if is_empty(space.box(policy.conditions)):
        return True
    low, high = _bounds(program, policy)
    if program.target.is_number:
        least, most = outcomes_of(program.prediction, np.array([low, high])).tolist()
        return policy.never and not least <= float(policy.outcome) <= most
    if program.scores is Formula.LOGISTIC:
        low, high = np.append(0.0, low), np.append(0.0, high)
    own = program.target.labels.index(policy.outcome)
    if policy.never:
        return bool((high[own] < np.delete(low, own)).any())
    return bool((low[own] > np.delete(high, own)).all())


def _wrong_outcome(program: Program, policy: OutcomePolicy) -> Iterator[Finding]:
    target, sign = program.target, 1 if policy.never else -1
    claimed = target.labels.index(policy.outcome) if target.labels else float(policy.outcome)
    climber = Climber(program, policy.conditions)

    def judged(atoms: Array) -> tuple[Array, Array]:
        _, outcomes, scores = climber.answers(atoms)
        nearness = -np.abs(outcomes - claimed)
        if target.labels:
            rivals = np.delete(scores, int(claimed), axis=1).max(axis=1, initial=0.0)
            nearness = np.log(scores[:, int(claimed)] + 1e-300) - np.log(rivals + 1e-300)
        return sign * nearness, (outcomes == claimed) == policy.never

    if (found := climber.climb(judged)) is not None:
        said = climber.predictor.spelled(climber.answers(found[None]).outcomes).tolist()[0]
        yield broken(policy, f"the ensemble gives {spell_value(said)}", (), climber.row_of(found))
    # Where every member is constant, the rows that were tried speak for all.
    elif any(np.ptp(_addends_within(own, policy), axis=0).any() for own in program.members):
        yield undecided(policy, NOT_SHOWN)


def _wrong_pair(
    program: Program, policy: PairPolicy, faults: list[tuple[LoweredMember, Finding]]
) -> Finding | None:
    """Any change of the feature is made of steps to the next value, so only those are tried."""
    climber, is_monotone = Climber(program, ()), isinstance(policy, MonotonePolicy)
    index, following = climber.limit_to_steps(
        policy.feature, [own for own, _ in faults], is_monotone
    )

    def levels(answers: Answers) -> Array:
        if program.target.is_number:
            return answers.outcomes[:, None]
        if isinstance(policy, MonotonePolicy):
            return answers.scores[:, [program.target.labels.index(policy.label)]]
        return answers.scores

    def stepped(atoms: Array) -> Array:
        moved = atoms.copy()
        moved[:, index] = following[atoms[:, index]]
        return moved

    def judged(atoms: Array) -> tuple[Array, Array]:
        before, after = levels(climber.answers(atoms)), levels(climber.answers(stepped(atoms)))
        harm = np.abs(after - before).max(axis=1)
        if isinstance(policy, MonotonePolicy):
            harm = (before - after if policy.rising else after - before)[:, 0]
        return harm, harm > (0.0 if program.is_exact else EXP_ROUNDING * np.abs(before).max(axis=1))

    seeds: list[Row] = [finding.row for _, finding in faults if finding.row]
    if (found := climber.climb(judged, seeds)) is None:
        return None
    pair, name = np.array([found, stepped(found[None])[0]]), spell_name(policy.feature)
    problem = f"changing only {name} changes the answer"
    if is_monotone:
        before, after = levels(climber.answers(pair))[:, 0].tolist()
        digits = next(n for n in range(6, 18) if f"{before:.{n}g}" != f"{after:.{n}g}")
        problem = f"as {name} rises, it goes from {before:.{digits}g} to {after:.{digits}g}"
    return broken(policy, problem, (), climber.row_of(pair[0]), climber.row_of(pair[1]))
