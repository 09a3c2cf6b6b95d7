"""Shortens ordered rules, and leaves them in their order."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from treerules.model.algebra.boxes import Space, box_of, intersection, is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.firing import Firings
from treerules.model.algebra.witnesses import Undecided
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.parts import Part, Workspace, answer_kinds, differences, with_box


def shortened(ruleset: Ruleset, keep: str) -> Ruleset:
    """Whatever a search cannot decide is left as it is."""
    ruleset = _without_hidden_parts(ruleset)
    fewer = _joined(_without_needless_rules(ruleset, keep), keep)
    return _without_hidden_parts(fewer) if len(fewer.rules) < len(ruleset.rules) else ruleset


def _without_hidden_parts(ruleset: Ruleset) -> Ruleset:
    """Drops each rule, and each condition, that only concerns rows which earlier rules take."""
    coverage, rules = Coverage.of(ruleset), list[Rule]()
    space, untaken = coverage.space, None
    with suppress(Undecided):
        # Rows that no ordered rule takes settle most questions without a search.
        untaken = coverage.free_box({})

    def is_taken(comparisons: list[tuple[int, int]], rule: int) -> bool:
        box = box_of(comparisons)
        if untaken is None or is_empty(intersection(box, untaken)):
            with suppress(Undecided):
                return coverage.search.free_box(box, coverage.before(rule)) is None
        return False

    for at, rule in enumerate(ruleset.rules):
        if all(is_taken(list(box.items()), at) for box in coverage.boxes_of(at)):
            continue
        if rule.is_ordered:
            kept = space.comparisons(coverage.boxes[at])
            for axis, mask in kept[::-1]:
                others = [own for own in kept if own != (axis, mask)]
                kept = (
                    others
                    if is_taken([*others, (axis, space.axes[axis].full ^ mask)], at)
                    else kept
                )
            rule = with_box(rule, box_of(kept), space)
            if not kept:
                rules.append(replace(rule, is_ordered=False, is_otherwise=bool(rules)))
                break
        rules.append(rule)
    return replace(ruleset, rules=tuple(rules))


def _without_needless_rules(ruleset: Ruleset, keep: str) -> Ruleset:
    """Drops a rule if later ones would answer its rows alike; if it has counts, just one must."""
    coverage, rules = Coverage.of(ruleset), list(ruleset.rules)
    kinds, firings = answer_kinds(rules, ruleset.target, keep), Firings(coverage)
    workspace, dropped = Workspace(coverage.space, ruleset.target, keep == "scores"), 0
    for at in reversed(range(ruleset.n_ordered)):
        earlier, heirs = coverage.before(at), dict[int, None]()
        skipped = earlier | dropped | 1 << at
        for heir in firings.within(coverage.boxes[at], earlier, lambda _: True, skipped=skipped):
            if heir.rule is None or kinds[heir.rule] != kinds[at]:
                break
            heirs[heir.rule] = None
        else:
            if len(heirs) == 1 or not any(rules[own].counts for own in (at, *heirs)):
                dropped |= 1 << at
                for own in islice(heirs, 1):
                    rules[own] = workspace.pooled(rules[own], rules[at])
    return replace(ruleset, rules=tuple(r for at, r in enumerate(rules) if not dropped >> at & 1))


def _joined(ruleset: Ruleset, keep: str) -> Ruleset:
    """Makes one rule of neighbours with the same answer that differ in one condition."""
    space, ordered = Space.of(ruleset), ruleset.rules[: ruleset.n_ordered]
    workspace, parts = Workspace(space, ruleset.target, keep == "scores"), list[Part]()
    for rule, kind in zip(ordered, answer_kinds(ordered, ruleset.target, keep), strict=True):
        part = Part(space.box(rule.conditions), kind, rule, len(parts))
        axes = differences(parts[-1].box, part.box) if parts else []
        if axes and (box := workspace.union(parts[-1], part, axes[0])) is not None:
            part = workspace.joined(parts.pop(), part, box)
        parts.append(part)
    rules = [with_box(part.rule, part.box, space) for part in parts]
    return replace(ruleset, rules=(*rules, *ruleset.rules[len(ordered) :]))
