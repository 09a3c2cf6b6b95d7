"""Lowers a model to a program: plans, the values at their leaves, and the link's formulas.

Batch prediction and every exporter work from this alone. Each part is built on first use.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Floats
from treerules.model.algebra.coverage import Coverage
from treerules.model.features import Feature
from treerules.model.links import Formula
from treerules.model.rule_model import Member, RuleModel
from treerules.model.runtime.cascade import with_ordered_rules
from treerules.model.runtime.chains import Chains, rule_lines
from treerules.model.runtime.plan import Plan

# Members are added in order in blocks of this many, and then the blocks in order. Every back end
# adds in the same way, so all round alike, and no engine meets a sum too long to parse.
BLOCK = 100


class LoweredMember:
    """Its plan finds an *answer*: an index into `outcomes` and `scores`.

    That is a rule's index, unless the member is still a binary tree, which is its own plan.
    """

    def __init__(self, member: Member) -> None:
        self.member, self.target = member, member.body.target
        self._tree = member.binary_tree

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.member.ruleset)

    @property
    def is_sound(self) -> bool:
        """Only then is there a plan."""
        return self.member.is_tree or not (self.coverage.gaps or self.coverage.has_overlap)

    @cached_property
    def plan(self) -> Plan:
        if self._is_ordered:
            return with_ordered_rules(self.coverage, self.unordered_plan)
        return self.unordered_plan

    @cached_property
    def unordered_plan(self) -> Plan:
        """For the rows that the ordered rules leave."""
        if self._tree is None:
            return Plan.of(self.coverage)
        return Plan.of_splits(self._tree.features, self._tree.splits)

    @property
    def _is_ordered(self) -> bool:
        return not self.member.is_tree and self.member.ruleset.n_ordered > 0

    @cached_property
    def chains(self) -> Chains:
        if not self._is_ordered:
            return Chains(self.unordered_plan)
        ruleset = self.member.ruleset
        ordered = replace(ruleset, rules=ruleset.rules[: ruleset.n_ordered])
        return Chains(self.unordered_plan, rule_lines(ordered))

    @cached_property
    def outcomes(self) -> Floats:
        """The index of a label or an action, or the number predicted."""
        if self._tree is not None:
            return self._tree.outcome
        outcomes = [rule.outcome for rule in self.member.ruleset.rules]
        if self.target.is_number:
            return np.array(outcomes, np.float64)
        index: dict[object, int] = {own: at for at, own in enumerate(self.target.decisions)}
        return np.array([index[outcome] for outcome in outcomes], np.float64)

    @cached_property
    def scores(self) -> Floats:
        """NaN for a rule that has none."""
        if self._tree is not None:
            return self._tree.scores
        unknown, rules = (np.nan,) * len(self.target.labels), self.member.ruleset.rules
        return np.array([rule.scores(self.target) or unknown for rule in rules], np.float64)

    @property
    def addends(self) -> Floats:
        """What each answer adds to its group's totals, a column for each."""
        return self.scores if self.target.labels else self.outcomes[:, None]


class Group(NamedTuple):
    """Members that add to the same totals, and where each of those starts."""

    members: tuple[LoweredMember, ...]
    base: tuple[float, ...]

    def blocks(self) -> Iterator[tuple[LoweredMember, ...]]:
        return (self.members[at : at + BLOCK] for at in range(0, len(self.members), BLOCK))


class Program:
    """The totals are those of all `groups` in turn, each divided by `divisor` if there is one."""

    def __init__(self, model: RuleModel) -> None:
        self.model, self.target = model, model.target
        self.members = tuple(map(LoweredMember, model.members))
        link = model.link
        self.prediction: Formula = link.prediction(self.target)
        self.scores: Formula | None = link.scores(self.target)
        self.divisor = len(self.members) if link.kind.averages else None
        self.groups: tuple[Group, ...] = ()
        if link.kind.members_name_a_label:
            self.groups = tuple(
                Group(tuple(m for m in self.members if m.member.label == label), (base,))
                for label, base in zip(self.target.labels, link.base, strict=True)
            )
        elif link.base:
            self.groups = (Group(self.members, link.base),)

    @property
    def is_exact(self) -> bool:
        """Whether every back end gives the same bits."""
        return self.prediction.is_exact and (self.scores is None or self.scores.is_exact)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """Those that a row must have: what the named rules mention, or else what is tested."""
        used = set[str]()
        for lowered in self.members:
            needs = lowered.member.ruleset if self.rule_names else lowered.plan
            used.update(feature.name for feature in needs.used_features)
        return tuple(feature for feature in self.model.header.features if feature.name in used)

    @cached_property
    def rule_names(self) -> tuple[str, ...]:
        """For each answer of the first member; none if no one named rule answers for a row."""
        first = self.members[0].member
        if self.groups or first.is_tree:
            return ()
        return tuple(rule.name for rule in first.ruleset.rules)

    @cached_property
    def reasons(self) -> tuple[str | None, ...]:
        """Each named rule's `because`; none if no rule has one."""
        if not (self.rule_names and self.model.rulesets[0].has_reasons):
            return ()
        return tuple(rule.because for rule in self.model.rulesets[0].rules)

    def only_member(self, purpose: str) -> LoweredMember:
        """For work that needs one rule to answer for each row."""
        self.model.only_ruleset(purpose)
        return self.members[0]
