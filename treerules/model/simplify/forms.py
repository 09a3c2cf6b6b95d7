"""Turns exclusive rules into a list and back, with the same decision on every possible row."""

from collections import defaultdict
from dataclasses import replace
from functools import reduce

from treerules.common.errors import notify
from treerules.common.names import numbered_names
from treerules.model.algebra.boxes import Box, Space
from treerules.model.algebra.carving import carve
from treerules.model.algebra.coverage import Coverage
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.listing import as_list
from treerules.model.simplify.parts import Workspace, answer_kinds, with_box
from treerules.model.simplify.passes import fewest_boxes
from treerules.model.source import NOWHERE


def to_list(ruleset: Ruleset, keep: str) -> Ruleset:
    """Any ordered rules stay as they are, in front."""
    n_ordered, target = ruleset.n_ordered, ruleset.target
    rest = replace(ruleset, rules=ruleset.rules[n_ordered:])
    if all(rule.is_otherwise for rule in rest.rules):
        return ruleset
    coverage = Coverage.of(rest)
    boxes, rules = zip(*coverage.regions(), strict=True)
    kinds, n_last = answer_kinds(rules, target, keep), sum(rule.is_otherwise for rule in rules)
    entries = as_list(coverage.space, boxes, kinds, n_last, any(rule.counts for rule in rules))
    workspace, listed = Workspace(coverage.space, target, keep == "scores"), []
    for box, taken, _ in entries:
        # `otherwise` is there once for each of its cells, and gives its name.
        own = sorted({rules[at].name: rules[at] for at in taken}.values(), key=_is_plain)
        rule = with_box(reduce(workspace.pooled, own), box, coverage.space)
        listed.append(replace(rule, is_ordered=bool(box), is_otherwise=not box))
    if not n_ordered and len(listed) == 1:
        listed = [replace(listed[0], is_otherwise=False)]
    return replace(ruleset, rules=(*ruleset.rules[:n_ordered], *listed))


def _is_plain(rule: Rule) -> bool:
    return not rule.is_otherwise


def to_exclusive(ruleset: Ruleset) -> Ruleset:
    """A rule that takes several boxes becomes several rules: NAME, NAME_2 and so on."""
    if not ruleset.n_ordered:
        return ruleset
    space, stated = Space.of(ruleset), [rule for rule in ruleset.rules if not rule.is_otherwise]
    cells = carve(space, [space.box(rule.conditions) for rule in stated], first_match=True).cells
    boxes = defaultdict[int, list[Box]](list)
    for box, at in fewest_boxes(space, [(c.region, c.members[0]) for c in cells if c.members]):
        boxes[at].append(box)
    taken, rules = {rule.name.casefold() for rule in ruleset.rules}, list[Rule]()
    for at in sorted(boxes):
        rule = replace(stated[at], is_ordered=False)
        rules.append(with_box(rule, boxes[at][0], space))
        names = numbered_names(rule.name, taken)
        for box in boxes[at][1:]:
            rules.append(replace(with_box(rule, box, space), name=next(names), source=NOWHERE))
    if not all(cell.members for cell in cells):
        rules += [rule for rule in ruleset.rules if rule.is_otherwise]
    if any(len(own) > 1 and stated[at].counts for at, own in boxes.items()):
        notify(
            "some rules were divided, so the counts are gone and scores are given outright; "
            "`evaluate --update --refit` counts again"
        )
        rules = [replace(r, counts=None, p=r.scores(ruleset.target) or None) for r in rules]
    return replace(ruleset, rules=tuple(rules))
