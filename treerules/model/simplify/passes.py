"""Runs the passes over exclusive rules."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from treerules.model.algebra.boxes import Box, Space, is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.dataset import Column, Dataset
from treerules.model.features import Target
from treerules.model.policies import OutcomePolicy
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.merging import merge_neighbours
from treerules.model.simplify.parts import Part, Workspace, answer_kinds, with_box
from treerules.model.simplify.reshaping import reshape_pairs

K = TypeVar("K", bound=Hashable)


def simplify(
    ruleset: Ruleset,
    keep: str = "scores",
    training: tuple[Dataset, Column] | None = None,
    otherwise: bool = False,
    max_conditions: int | None = None,
) -> Ruleset:
    """`training` is the rows behind the counts, and the index of the rule that each one fires.

    With `otherwise`, the rules of the bulkiest outcome are folded into an `otherwise` rule.
    """
    space, target = Space.of(ruleset), ruleset.target
    kinds = answer_kinds(ruleset.rules, target, keep)
    rows = (
        _rows_by_rule(training[1], len(ruleset.rules)) if training else [None] * len(ruleset.rules)
    )
    parts, fallback = [], []
    for place, (rule, box) in enumerate(zip(ruleset.rules, space.boxes_of(ruleset), strict=True)):
        part = Part(box, kinds[place], rule, place, rows[place], is_original=True)
        if rule.is_otherwise:
            regions = Coverage.of(ruleset).regions()
            fallback = [replace(part, box=cell) for cell, owner in regions if owner is rule]
        elif not is_empty(part.box):
            parts.append(part)
    at_stake = [
        p for p in ruleset.policies if not isinstance(p, OutcomePolicy) and p.feature in space.index
    ]
    guarded = at_stake if keep == "labels" else ()
    workspace = Workspace(space, target, keep == "scores", guarded, fallback, max_conditions)
    for part in parts:
        workspace.add(part)
    merge_neighbours(workspace)
    if training or not all(part.rule.counts for part in parts):
        reshape_pairs(workspace, training and _columns_of(training[0], ruleset))
    default = _fold_into_default(workspace, fallback, otherwise)
    rules = [_finished(part, space) for part in sorted(workspace.live, key=lambda part: part.place)]
    return replace(ruleset, rules=(*rules, *default))


def fewest_boxes(space: Space, regions: Sequence[tuple[Box, K]]) -> list[tuple[Box, K]]:
    """Joins disjoint regions that have the same tag."""
    workspace, blank = Workspace(space, Target(""), keeps_scores=True), Rule("", (), 0.0)
    tags = list(dict.fromkeys(tag for _, tag in regions))
    kinds = {tag: kind for kind, tag in enumerate(tags)}
    for place, (box, tag) in enumerate(regions):
        workspace.add(Part(box, kinds[tag], blank, place))
    merge_neighbours(workspace)
    reshape_pairs(workspace, None)
    return [
        (part.box, tags[part.kind]) for part in sorted(workspace.live, key=lambda part: part.place)
    ]


def _rows_by_rule(fired: Column, n_rules: int) -> list[Column]:
    order = np.argsort(fired.astype(np.uint16) if n_rules < 2**16 else fired, kind="stable")
    stops = np.cumsum(np.bincount(fired, minlength=n_rules)).tolist()
    return [order[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def _columns_of(dataset: Dataset, ruleset: Ruleset) -> Dataset:
    named = {f.name: column for f, column in zip(dataset.features, dataset.columns, strict=True)}
    columns = tuple(named[feature.name] for feature in ruleset.features)
    return replace(dataset, features=ruleset.features, columns=columns)


def _fold_into_default(workspace: Workspace, fallback: list[Part], wanted: bool) -> list[Rule]:
    """Takes the parts that `otherwise` can answer for off the workspace, and returns that rule."""
    if not wanted:
        return [part.rule for part in fallback[:1]]
    by_kind: dict[int, list[Part]] = {}
    for part in sorted(workspace.live, key=lambda part: part.place):
        by_kind.setdefault(part.kind, []).append(part)
    if fallback:
        folded, rule = by_kind.get(fallback[0].kind, []), fallback[0].rule
        absorbed = folded
    else:
        folded = max(
            by_kind.values(), key=lambda parts: workspace.n_conditions(p.box for p in parts)
        )
        rule = replace(folded[0].rule, name="otherwise", conditions=(), is_otherwise=True)
        absorbed = folded[1:]
    for part in absorbed:
        rule = workspace.pooled(rule, part.rule)
    regions = [replace(part, rule=rule) for part in (*folded, *fallback)]
    if not workspace.keeps_policies([*folded, *fallback], regions):
        return [part.rule for part in fallback[:1]]
    for part in folded:
        del workspace.live[part]
    return [rule]


def _finished(part: Part, space: Space) -> Rule:
    rule = part.rule
    if part.is_original and len(rule.conditions) == len(part.box):
        return replace(rule, absorbed=()) if rule.absorbed else rule
    return with_box(rule, part.box, space)
