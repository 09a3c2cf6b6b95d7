"""When two regions, taken together, break a policy about scores."""

import math
from collections.abc import Iterator, Sequence

from treerules.model.algebra.axes import lowest_atom
from treerules.model.algebra.boxes import Box, Space, intersection, intersects
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.firing import Firing, Firings
from treerules.model.features import Target
from treerules.model.policies import MonotonePolicy, UnusedPolicy
from treerules.model.rules import Rule, Ruleset

PairPolicy = MonotonePolicy | UnusedPolicy


def level(policy: MonotonePolicy, rule: Rule, target: Target) -> float:
    """The score or prediction that a policy is about; NaN if the rule has none."""
    if policy.label is None:
        return float(rule.outcome)
    scores = rule.scores(target)
    return scores[target.labels.index(policy.label)] if scores else math.nan


def disagree(policy: PairPolicy, target: Target, first: Rule, second: Rule) -> bool:
    """Whether the policy forbids a row to pass from the first rule to the second."""
    if isinstance(policy, UnusedPolicy):
        one, other = ((own.outcome, own.because, own.scores(target)) for own in (first, second))
        return one != other
    before, after = level(policy, first, target), level(policy, second, target)
    return after < before if policy.rising else after > before


def reach(policy: PairPolicy, space: Space, box: Box) -> Box:
    """The rows that a row of the box becomes when only the policy's feature changes, or rises."""
    axis = space.index[policy.feature]
    mask = space.axes[axis].full
    if isinstance(policy, MonotonePolicy):
        run = space.along(box, axis) & space.axes[axis].ranked
        mask = space.axes[axis].ranked & -(2 << lowest_atom(run)) if run else 0
    return space.with_mask(box, axis, mask)


def passage(policy: PairPolicy, space: Space, start: Box, end: Box) -> Box | None:
    """The rows of `end` that are within reach of `start`, if there are any."""
    reached = reach(policy, space, start)
    return (
        intersection(reached, end)
        if 0 not in reached.values() and intersects(reached, end)
        else None
    )


def breaking_steps(
    coverage: Coverage, policy: PairPolicy
) -> Iterator[tuple[int, tuple[int, int], Firing]]:
    """For ordered rules with no gap: a rule, a step between atoms, and what wrongly takes over.

    Any change of the feature is made of steps to the next atom, so those are all that is tried.
    """
    rules, target, firings = coverage.ruleset.rules, coverage.ruleset.target, Firings(coverage)
    index = coverage.space.index[policy.feature]
    axis = coverage.space.axes[index]
    atoms = axis.ranked if isinstance(policy, MonotonePolicy) else axis.full
    for box, rule in coverage.claims():
        if rule is None:
            continue

        def is_wrong(other: int | None, rule: int = rule) -> bool:
            return other is not None and disagree(policy, target, rules[rule], rules[other])

        for step in firings.steps_out(box, rule, index, atoms):
            for firing in firings.after_a_step(box, rule, index, step, is_wrong):
                yield rule, step, firing


def keeps_all(ruleset: Ruleset, policies: Sequence[PairPolicy]) -> bool:
    """For sound rules. False if that is undecided."""
    if not policies:
        return True
    coverage = Coverage.of(ruleset)
    at_stake = (policy for policy in policies if policy.feature in coverage.space.index)
    return not any(any(breaking_steps(coverage, policy)) for policy in at_stake)
