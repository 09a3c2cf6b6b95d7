"""A tree in words, from which every picture of it is made."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treerules.common.wording import percent
from treerules.model.algebra.axes import CategoryAxis, atoms_in
from treerules.model.events import Event, event_of
from treerules.model.features import Feature, Label, Target
from treerules.model.language.checksum import has_stale_counts
from treerules.model.language.spelling import (
    spell_condition,
    spell_name,
    spell_numbers,
    spell_value,
    spelled_rules,
)
from treerules.model.rules import Ruleset
from treerules.model.runtime.plan import NO_RULE, Plan
from treerules.model.runtime.program import Program
from treerules.model.splits import LEAF, Splits
from treerules.model.tree import Tree

# A longer list goes on under an `else`, where a picture can fold it.
RULES_PER_FORK = 50


@dataclass
class OutlineNode:
    """`condition` leads here, and `key` is its one category if it has just one.

    `counts` are None where they are not known. `rule` names a plan's leaf. `level` is the event's
    rate or the mean prediction, there or in the rule that the leaf is a part of.
    """

    parent: int | None
    depth: int
    condition: str
    key: object
    feature: str | None
    outcome: Label | float | None = None
    counts: tuple[float, ...] | None = None
    rule: str | None = None
    children: list[int] = field(default_factory=list)
    # Its branches are whole rules, of which the first that matches is taken.
    is_ordered: bool = False
    level: float | None = None


@dataclass(frozen=True)
class Outline:
    """Nodes are in reading order: each is followed by its subtree."""

    target: Target
    nodes: dict[int, OutlineNode]
    event: Event | None = None
    # What is done to how many, and what that catches.
    captions: tuple[str, ...] = ()

    @property
    def event_name(self) -> str:
        """To follow a rate, where a bare number would not do."""
        label = self.event.label if self.event else ""
        return (
            label if isinstance(label, str) else f"with {self.target.name} = {spell_value(label)}"
        )

    def to_text(self) -> str:
        lines = []
        for node in self.nodes.values():
            counts = f" {spell_numbers(node.counts)}" if node.counts else ""
            result = "" if node.children else spell_value(node.outcome) + counts
            lines.append(
                "|   " * (node.depth - 1) + ": ".join(filter(None, [node.condition, result]))
            )
        return "".join(f"{line}\n" for line in lines if line)

    def to_dict(self) -> Any:
        """The textbooks' form: {feature: {branch: subtree or outcome}}."""
        built: dict[int, Any] = {}
        for at, node in reversed(self.nodes.items()):
            branches = {self.nodes[child].key: built.pop(child) for child in node.children}
            built[at] = {node.feature: branches} if branches else node.outcome
        return built[0]


def _skeleton(splits: Splits, features: tuple[Feature, ...]) -> dict[int, OutlineNode]:
    space, parents = splits.space(features), splits.parents().tolist()
    boxes, nodes = dict(splits.regions(space)), dict[int, OutlineNode]()
    for at, box in boxes.items():
        tested = int(splits.feature[at])
        name = None if tested == LEAF else features[tested].name
        if not at:
            nodes[0] = OutlineNode(None, 0, "", None, name)
            continue
        parent = parents[at]
        index = int(splits.feature[parent])
        axis, mask = space.axes[index], space.along(box, index)
        if not isinstance(axis, CategoryAxis):
            # The branch's own test, without the bounds that the path has already set.
            own = splits.branch_masks(parent, axis)[at - splits.first_child[parent]]
            mask = own & (axis.present | mask)
        condition = spell_condition(space.condition(index, mask), axis.feature)
        key: object = condition
        if isinstance(axis, CategoryAxis) and (mask & axis.declared).bit_count() == 1:
            key = axis.feature.categories[next(atoms_in(mask))]
        nodes[at] = OutlineNode(parent, nodes[parent].depth + 1, condition, key, name)
        nodes[parent].children.append(at)
    return nodes


def outline_of(program: Program) -> Outline:
    """The tree as it was grown if there is one, and otherwise the plan."""
    member = program.members[0].member
    grown = member.grown if member.grown and not member.ruleset.n_ordered else None
    return _shaded(outline_of_tree(grown), program) if grown else outline_of_plan(program)


def outline_of_tree(tree: Tree) -> Outline:
    nodes = _skeleton(tree.splits, tree.features)
    for at, node in nodes.items():
        node.outcome, node.counts = tree.outcome_at(at), tuple(tree.counts[at].tolist()) or None
    return Outline(tree.target, nodes)


def outline_of_plan(program: Program) -> Outline:
    """A node has counts if it holds the whole of each rule below it."""
    lowered = program.only_member("a picture")
    plan, rules = lowered.unordered_plan, lowered.member.ruleset.rules
    nodes = _without_gaps(_skeleton(plan.splits, plan.features), plan)
    leaves_of = Counter(plan.answer[plan.splits.feature == LEAF].tolist())
    # For each node: the sum of its whole rules' counts, and its leaves of each rule not yet whole.
    below: dict[int, tuple[Any, dict[int, int]]] = {}
    for at, node in reversed(nodes.items()):
        total, parts = np.zeros(len(program.target.labels) or 1), dict[int, int]()
        if not node.children:
            rule = rules[plan.answer[at]]
            node.outcome, node.rule, parts = rule.outcome, rule.name, {int(plan.answer[at]): 1}
        for child_total, child_parts in map(below.pop, node.children):
            total += child_total
            parts |= {index: parts.get(index, 0) + n for index, n in child_parts.items()}
        for whole in [index for index, n in parts.items() if n == leaves_of[index]]:
            total += rules[whole].counts or np.nan
            del parts[whole]
        below[at] = total, parts
        node.counts = None if parts or np.isnan(total).any() else tuple(np.round(total, 9).tolist())
    if lowered.member.ruleset.n_ordered:
        nodes = _behind_ordered_rules(nodes, lowered.member.ruleset, len(plan.answer))
    return _shaded(Outline(program.target, nodes), program)


def _shaded(outline: Outline, program: Program) -> Outline:
    """With its event, its captions and each node's level."""
    (ruleset,), event, nodes = program.model.rulesets, event_of(program.model), outline.nodes
    named = {rule.name: rule for rule in ruleset.rules}
    for node in reversed(nodes.values()):
        counts = node.counts or (named[node.rule].counts if node.rule else None)
        if event and counts and any(counts):
            node.level = counts[event.at] / sum(counts)
        elif outline.target.is_number and node.outcome is not None:
            node.level = float(node.outcome)
        elif outline.target.is_number and node.counts and any(node.counts):
            below = [nodes[child] for child in node.children]
            if all(own.counts and own.level is not None for own in below):
                node.level = sum(sum(n.counts or ()) * (n.level or 0) for n in below) / sum(
                    node.counts
                )
    is_counted = all(rule.counts for rule in ruleset.rules) and not has_stale_counts(program.model)
    captions = tuple(_captions(ruleset, event)) if event and is_counted else ()
    return replace(outline, event=event, captions=captions)


def _captions(ruleset: Ruleset, event: Event) -> Iterator[str]:
    counts = np.array([rule.counts for rule in ruleset.rules])
    for decision in (ruleset.target.actions or (event.label,)) if counts[:, event.at].any() else ():
        own = counts[[rule.outcome == decision for rule in ruleset.rules]]
        said = (
            spell_value(decision) if ruleset.target.actions else f"predicts {spell_value(decision)}"
        )
        yield (
            f"{said} for {percent(own.sum() / counts.sum())} of rows, which hold "
            f"{percent(own[:, event.at].sum() / counts[:, event.at].sum())} of the events, "
            f"{spell_value(event.label)}"
        )


def _without_gaps(nodes: dict[int, OutlineNode], plan: Plan) -> dict[int, OutlineNode]:
    """The ordered rules have taken every row that would get there."""
    for at, node in reversed(list(nodes.items())):
        if not node.children and plan.answer[at] == NO_RULE:
            del nodes[at]
            if node.parent is not None:
                nodes[node.parent].children.remove(at)
    return nodes


def _behind_ordered_rules(
    rest: dict[int, OutlineNode], ruleset: Ruleset, offset: int
) -> dict[int, OutlineNode]:
    """A branch for each ordered rule, and one to the rest, whose numbers are below `offset`."""
    nodes: dict[int, OutlineNode] = {}
    ordered = list(zip(ruleset.rules[: ruleset.n_ordered], spelled_rules(ruleset), strict=False))

    def add(at: int, parent: int | None, condition: str, **details: Any) -> int:
        depth = 0 if parent is None else nodes[parent].depth + 1
        nodes[at] = OutlineNode(parent, depth, condition, condition, **details)
        if parent is not None:
            nodes[parent].children.append(at)
        return at

    fork = None
    for place, (rule, texts) in enumerate(ordered):
        if place % RULES_PER_FORK == 0:
            at, condition = (0, "") if fork is None else (offset + 2 * place, "else")
            fork = add(at, fork, condition, feature="first match", is_ordered=True)
        condition = f"{place + 1}. {' and '.join(texts) or 'always'}"
        details = {"outcome": rule.outcome, "counts": rule.counts, "rule": rule.name}
        add(offset + 2 * place + 1, fork, condition, feature=None, **details)
    # The root must be node 0, so the old one takes a number that is still free.
    for at, node in rest.items():
        parent = fork if node.parent is None else node.parent or offset
        details = {"outcome": node.outcome, "counts": node.counts, "rule": node.rule}
        add(at or offset, parent, node.condition or "else", feature=node.feature, **details)
        nodes[at or offset].key = node.key if at else "else"
    for node in reversed(nodes.values()):
        below = [nodes[child].counts for child in node.children]
        if node.is_ordered and all(below):
            node.counts = tuple(np.sum(np.array(below), axis=0).round(9).tolist())
    return nodes


def edge_text(outline: Outline, node: OutlineNode) -> str:
    """The condition, less the feature's name where it leads, since the box before it says that."""
    parent = outline.nodes[node.parent or 0]
    if parent.is_ordered:
        return node.condition
    name = spell_name(str(parent.feature))
    bare = node.condition[1:-1] if node.condition.startswith("(") else node.condition
    return bare.removeprefix(f"{name} ")
