"""Rules as they are being simplified, indexed so that neighbours are found without searching."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from treerules.model.algebra.boxes import Box, Space
from treerules.model.algebra.policy_pairs import PairPolicy, disagree, passage
from treerules.model.conditions import count_comparisons
from treerules.model.dataset import Column
from treerules.model.evidence import weighted_scores
from treerules.model.features import Target
from treerules.model.rules import Rule


@dataclass(eq=False, slots=True)
class Part:
    """Parts with the same `kind` may be joined. `rule` has everything right but its conditions.

    `place` orders the result. `rows` are the training rows inside, where those are known.
    """

    box: Box
    kind: int
    rule: Rule
    place: int
    rows: Column | None = None
    is_original: bool = False
    is_live: bool = True
    keys: dict[int, int] = field(default_factory=dict)
    key: int = 0


def differences(one: Box, other: Box) -> list[int]:
    return [axis for axis in one | other if one.get(axis) != other.get(axis)]


class Workspace:
    """The live parts. A part's key is the sum of a random key for each of its conditions and for
    its kind, so parts that differ on one axis share the key that leaves that axis out.
    """

    def __init__(
        self,
        space: Space,
        target: Target,
        keeps_scores: bool,
        policies: Sequence[PairPolicy] = (),
        fixed: Sequence[Part] = (),
        max_conditions: int | None = None,
    ) -> None:
        self.space, self.target, self.keeps_scores = space, target, keeps_scores
        self.live: dict[Part, None] = {}
        # Nearly every line holds one part, so it gets a list only when a second comes.
        self._alone: dict[int, dict[int, Part]] = defaultdict(dict)
        self.lines: dict[tuple[int, int], list[Part]] = {}
        self.crowded: dict[tuple[int, int], None] = {}
        self._policies, self._fixed, self._max_conditions = policies, fixed, max_conditions
        draw = random.Random(0).getrandbits
        self._key = cache(lambda axis, mask: draw(56))
        self._comparisons = cache(lambda axis, mask: count_comparisons(space.condition(axis, mask)))

    def keyed(self, part: Part) -> Part:
        if not part.key:
            part.keys = dict(
                zip(part.box, map(self._key, part.box, part.box.values()), strict=True)
            )
            part.key = sum(part.keys.values()) + self._key(-1, part.kind)
        return part

    def add(self, part: Part) -> None:
        self.live[self.keyed(part)] = None
        for axis, key in part.keys.items():
            if (first := self._alone[axis].setdefault(part.key - key, part)) is not part:
                self.lines.setdefault((part.key - key, axis), [first]).append(part)
                self.crowded[part.key - key, axis] = None

    def on_line(self, key: int, axis: int) -> Sequence[Part]:
        """The parts, live or not, that have this key but for one axis."""
        first = self._alone[axis].get(key)
        return () if first is None else self.lines.get((key, axis), (first,))

    def exchange(self, old: Sequence[Part], new: Sequence[Part]) -> bool:
        """Does nothing, and says so, if that would break a policy or the budget."""
        limit = self._max_conditions
        if limit is not None and any(self.n_conditions([part.box]) > limit for part in new):
            return False
        if self._policies and not self.keeps_policies(old, new):
            return False
        for part in old:
            part.is_live = False
            del self.live[part]
        for part in new:
            self.add(part)
        return True

    def keeps_policies(self, old: Sequence[Part], new: Sequence[Part]) -> bool:
        others = [part for part in (*self.live, *self._fixed, *new) if part not in old]
        return not any(
            disagree(policy, self.target, first.rule, second.rule)
            and passage(policy, self.space, first.box, second.box) is not None
            for policy in self._policies
            for part in new
            for other in others
            for first, second in ((part, other), (other, part))
        )

    def n_conditions(self, boxes: Iterable[Box]) -> int:
        return sum(sum(map(self._comparisons, box, box.values())) for box in boxes)

    def union(self, one: Part, other: Part, axis: int) -> Box | None:
        """The box that two parts make together, if they differ on this axis alone."""
        if one.kind != other.kind or differences(one.box, other.box) != [axis]:
            return None
        mask = self.space.along(one.box, axis) | self.space.along(other.box, axis)
        if not self.space.axes[axis].is_one_piece(mask):
            return None
        return self.space.with_mask(one.box, axis, mask)

    def recounted(self, rule: Rule, counts: tuple[float, ...] | None) -> Rule:
        """The rule with other counts, and with the scores that it should then have."""
        target = self.target
        if counts is not None and any(count % 1 for count in counts):
            counts = tuple(float(f"{count:.12g}") for count in counts)
        p = None if self.keeps_scores or counts is None else weighted_scores(target, counts)
        changed = replace(rule, counts=counts, p=rule.p if self.keeps_scores else p)
        if self.keeps_scores and changed.scores(target) != rule.scores(target):
            return replace(changed, p=rule.scores(target) or None)
        return changed

    def pooled(self, first: Rule, second: Rule) -> Rule:
        """Takes the first rule's name, and the comments of both."""
        counts = first.counts or second.counts
        if first.counts and second.counts:
            counts = tuple(a + b for a, b in zip(first.counts, second.counts, strict=True))
        rule = self.recounted(first, counts)
        if not self.keeps_scores and counts is None and first.p == second.p:
            rule = replace(rule, p=first.p)
        if notes := (*second.source.comments_before, *filter(None, [second.source.comment_after])):
            before = (*first.source.comments_before, *notes)
            rule = replace(rule, source=replace(first.source, comments_before=before))
        return rule

    def joined(self, one: Part, other: Part, box: Box) -> Part:
        first, second = sorted((one, other), key=lambda part: part.place)
        rows = None if one.rows is None or other.rows is None else np.append(one.rows, other.rows)
        return Part(box, one.kind, self.pooled(first.rule, second.rule), first.place, rows)


def answer_kinds(rules: Sequence[Rule], target: Target, keep: str) -> list[int]:
    """A number for each rule, which those that may be joined share."""
    kinds: dict[Hashable, int] = {}
    answers = (
        (r.outcome, r.because, r.scores(target) if keep == "scores" else None) for r in rules
    )
    return [kinds.setdefault(answer, len(kinds)) for answer in answers]


def with_box(rule: Rule, box: Box, space: Space) -> Rule:
    """Conditions that did not change keep the spelling they were written in."""
    written = {space.mask(condition): condition for condition in rule.conditions}
    conditions = tuple(written.get(entry) or space.condition(*entry) for entry in box.items())
    return replace(rule, conditions=conditions, absorbed=())
