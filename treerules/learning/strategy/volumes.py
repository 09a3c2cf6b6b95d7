"""Gives the riskiest rules each action in turn, and divides a rule where that fills a share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.cutoffs import Cutoffs
from treerules.learning.prune.held_out import row_weights
from treerules.learning.recipes import Recipe
from treerules.learning.strategy.pieces import Portion, Wanted, pieces_of
from treerules.model.algebra.boxes import Space
from treerules.model.algebra.policy_pairs import keeps_all
from treerules.model.counting import fired_on, with_counts
from treerules.model.dataset import Dataset
from treerules.model.features import Target
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.parts import with_box
from treerules.model.tree import Tree

# A share counts as filled once no more than this part of it is free.
SPARE = 0.05
RULES_TRIED, PIECES_TRIED, MAX_DIVISIONS = 3, 40, 4
# A budget is spent on the cut-offs at these multiples of each share, and a little on all others.
AROUND_A_SHARE, WEIGHT_OF_OTHERS = (0.75, 1.0, 1.25), 0.15
# Sums of the same weights in another order must not decide what fits.
ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Segments:
    """Rules with counts, and their rows. The second of the two labels is the event."""

    ruleset: Ruleset
    rows: Dataset
    recipe: Recipe

    @cached_property
    def fired(self) -> Array:
        return fired_on(self.ruleset, self.rows)

    @cached_property
    def counted(self) -> Ruleset:
        return with_counts(self.ruleset, self.fired, self.rows, refit=True)

    @cached_property
    def counts(self) -> Array:
        return self.rows.tally(self.fired, len(self.ruleset.rules))


def cutoffs_for(trees: Sequence[Tree], room: Array) -> Cutoffs:
    """`room` is the weight of rows that each action but the last may take."""
    rates, sizes = map(np.concatenate, zip(*map(Cutoffs.at_leaves, trees), strict=True))
    order = np.argsort(-rates, kind="stable")
    places = np.searchsorted(np.cumsum(sizes[order]), np.outer(np.cumsum(room), AROUND_A_SHARE))
    near = rates[order][places.clip(max=len(rates) - 1).ravel()]
    weights = np.append(np.full(len(near), 1 / len(near)), WEIGHT_OF_OTHERS * sizes / sizes.sum())
    distinct, index = np.unique(np.append(near, rates).round(3), return_inverse=True)
    return Cutoffs(distinct, np.bincount(index, weights))


def levels_of(counts: Array, room: Array) -> Array:
    """Each rule's action, by number. No rule has a higher event rate than one of an earlier action.

    A rule with no event always gets the last.
    """
    sizes = counts.sum(axis=1)
    rates = counts[:, 1] / np.maximum(sizes, 1e-300)
    levels, waiting = np.full(len(counts), len(room)), np.lexsort((-sizes, -rates)).tolist()
    for level, free in enumerate((room * ROUNDING).tolist()):
        floor = 1e-300
        for rule in waiting:
            if rates[rule] >= floor and sizes[rule] <= free:
                levels[rule], free = level, free - sizes[rule]
            else:
                floor = max(floor, rates[rule])
        waiting = [rule for rule in waiting if levels[rule] > level]
    return levels


def settled_levels(parts: Sequence[Segments], room: Array) -> Array:
    """Rules of one rate may get different actions, unless that goes against a monotone policy."""
    counts = np.concatenate([part.counts for part in parts])
    levels = levels_of(counts, room)
    if all(map(_are_monotone, parts, np.split(levels, np.cumsum([len(p.counts) for p in parts])))):
        return levels
    alike = np.unique(counts[:, 1] / np.maximum(counts.sum(axis=1), 1e-300), return_inverse=True)[1]
    pooled = np.column_stack([np.bincount(alike, own) for own in counts.T])
    return np.asarray(levels_of(pooled, room)[alike])


def _are_monotone(part: Segments, levels: Array) -> bool:
    pairs = zip(part.ruleset.rules, levels.tolist(), strict=True)
    rules = tuple(
        replace(rule, outcome=-float(level), counts=None, p=None) for rule, level in pairs
    )
    policies = [replace(policy, label=None) for policy in part.recipe.policies]
    return keeps_all(replace(part.ruleset, target=Target("severity"), rules=rules), policies)


def filled(parts: Sequence[Segments], room: Array, n_spare: int | None) -> list[Segments]:
    """With at most `n_spare` more rules."""
    parts, left = list(parts), MAX_DIVISIONS * len(room) if n_spare is None else n_spare
    for level in range(len(room)):
        for divisions in reversed(range(min(MAX_DIVISIONS, left))):
            if (found := _best_division(parts, room, level, divisions > 0)) is None:
                break
            parts[found[0]], left = found[1], left - 1
    return parts


def _best_division(
    parts: Sequence[Segments], room: Array, level: int, may_overshoot: bool
) -> tuple[int, Segments] | None:
    counts = np.concatenate([part.counts for part in parts])
    owners = [(at, rule) for at, part in enumerate(parts) for rule in range(len(part.counts))]
    levels, sizes = levels_of(counts, room), counts.sum(axis=1)
    rates, free = (
        counts[:, 1] / np.maximum(sizes, 1e-300),
        room[level] - sizes[levels == level].sum(),
    )
    later = [
        rule for rule in np.argsort(-rates, kind="stable") if levels[rule] > level and rates[rule]
    ]
    if free <= SPARE * room[level] or not later:
        return None
    highest = rates[levels < level].min(initial=1.0)
    wanted = Wanted(free * ROUNDING, rates[later[0]], highest, may_overshoot)

    def offers() -> Iterator[tuple[Portion, int, int]]:
        for at, rule in (owners[own] for own in later[:RULES_TRIED]):
            part = parts[at]
            rows = part.rows.take(np.flatnonzero(part.fired == rule))
            for piece in pieces_of(rows, row_weights(rows), part.recipe, wanted):
                yield piece, at, rule

    for piece, at, rule in islice(sorted(offers(), key=lambda own: -own[0].worth), PIECES_TRIED):
        divided = _divided(parts[at], rule, piece)
        if divided and keeps_all(divided.counted, divided.recipe.policies):
            after = np.concatenate([own.counts for own in (*parts[:at], divided, *parts[at + 1 :])])
            first = sum(len(own.counts) for own in parts[:at])
            if _are_monotone(divided, levels_of(after, room)[first:][: len(divided.counts)]):
                return at, divided
    return None


def _divided(part: Segments, at: int, piece: Portion) -> Segments | None:
    """None if that goes past a limit."""
    ruleset, options = part.ruleset, part.recipe.options
    rule = ruleset.rules[at]
    space = Space.spanning(ruleset.features, [*rule.conditions, piece.inside, piece.outside])
    inside, outside = (
        with_box(rule, space.box([*rule.conditions, side]), space)
        for side in (piece.inside, piece.outside)
    )
    if options["form"] == "list":
        inside = replace(inside, is_ordered=True, is_otherwise=False)
        outside = replace(rule, is_otherwise=not rule.is_ordered)
    length = max(inside.n_conditions, outside.n_conditions)
    sizes = {
        "max_conditions": length,
        "max_depth": length,
        "max_leaf_nodes": len(ruleset.rules) + 1,
    }
    limits: dict[str, Any] = dict(options)
    if any(limits[name] is not None and size > limits[name] for name, size in sizes.items()):
        return None
    rules: tuple[Rule, ...] = (*ruleset.rules[:at], inside, outside, *ruleset.rules[at + 1 :])
    named = tuple(replace(own, name=f"r{number}") for number, own in enumerate(rules, 1))
    return replace(part, ruleset=replace(ruleset, rules=named))
