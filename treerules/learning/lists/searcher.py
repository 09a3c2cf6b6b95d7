"""Bins a table, and runs the search on any of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.lists.annealing import anneal
from treerules.learning.lists.memory import (
    BINNED,
    DRAFT,
    LABELS,
    NUMBERS,
    OTHERWISE,
    SCORES,
    SETTINGS,
    RuleList,
    Task,
    Workbench,
)
from treerules.learning.prune.held_out import row_weights
from treerules.learning.recipes import Recipe
from treerules.model.algebra.axes import CategoryAxis, OrderedAxis, flags_of, mask_of
from treerules.model.algebra.boxes import Box, Space
from treerules.model.dataset import Column, Dataset
from treerules.model.simplify.listing import as_list
from treerules.model.splits import LEAF
from treerules.model.tree import Tree

N_BINS = 48
# As shares of the price of a comparison.
VALUE_PRICE, TEMPERATURE = 0.25, 1.5
SPARE_RULES = 12
UNLIMITED = 1 << 30


class Found(NamedTuple):
    """The ordered rules, and what each of them and then `otherwise` says, as in a `RuleList`."""

    boxes: list[Box]
    says: Array


@dataclass(frozen=True)
class Searcher:
    """The atoms of `space` are the bins."""

    rows: Dataset
    recipe: Recipe
    space: Space
    bins: Array
    features: Array

    @classmethod
    def of(cls, rows: Dataset, recipe: Recipe, tree: Tree) -> "Searcher":
        """The tree's thresholds are among the bins' edges."""
        axes = [
            OrderedAxis(axis.feature, [*axis.cuts, *_edges(column)])
            if isinstance(axis, OrderedAxis)
            else axis
            for axis, column in zip(
                tree.splits.space(rows.features).axes, rows.columns, strict=True
            )
        ]
        features, start = np.zeros(len(axes), BINNED), 0
        for at, axis in enumerate(axes):
            name, is_set = axis.feature.name, isinstance(axis, CategoryAxis)
            n_ordered = axis.n_atoms - 1
            if is_set:
                n_ordered = axis.feature.other_code if name in rows.ranked else 0
            features[at] = (
                start,
                axis.n_atoms,
                n_ordered,
                is_set,
                recipe.growth.monotone.get(name, 0),
            )
            start += axis.n_atoms
        bins = [axis.atoms_of(column) for axis, column in zip(axes, rows.columns, strict=True)]
        return cls(rows, recipe, Space(axes), np.array(bins, np.uint32), features)

    @cached_property
    def weights(self) -> Array:
        return row_weights(self.rows)

    def list_of(self, tree: Tree) -> list[Box]:
        """The tree's own decisions, in order."""
        is_for_labels = self.recipe.objective == "labels"
        tree = tree.with_agreeing_subtrees_joined() if is_for_labels else tree
        regions = tree.splits.regions(self.space)
        leaves, boxes = zip(*(r for r in regions if tree.splits.feature[r[0]] == LEAF), strict=True)
        kinds = tree.outcome[list(leaves)].astype(int).tolist() if is_for_labels else leaves
        return [entry.box for entry in as_list(self.space, boxes, kinds, 0, False, 0)[:-1]]

    def searched(self, start: Sequence[Box], kept: Array, price: float, n_moves: int) -> Found:
        """On the rows whose numbers are `kept`. With no price, it only gives the rules answers."""
        task = self._task(kept, price, n_moves, len(start))
        rules, n_padded = self._rule_list(start, task), -(-len(kept) // 8) * 8
        bench = Workbench(
            without=np.empty(len(kept), np.uint32),
            rows=np.empty(len(kept) + 1, np.uint32),
            gains=np.empty(len(kept) + 1),
            fails=np.empty(n_padded, np.int32),
            failed=np.empty(len(kept), np.int32),
            histogram=np.empty(rules.allowed.shape[1]),
            proposal=np.empty(int(self.features["n_bins"].max()), np.uint8),
            random=np.random.SeedSequence(self.recipe.seed).generate_state(1, np.uint64),
        )
        anneal(task, rules, bench)
        slots = rules.order[: rules.size[0] + 1]
        return Found([self._box(rules, slot) for slot in slots[:-1].tolist()], rules.says[slots])

    def fired(self, boxes: Sequence[Box], rows: Array) -> Array:
        """For each of these rows the first box that holds it, or else one past the last."""
        fired, left = np.full(len(rows), len(boxes)), np.arange(len(rows))
        for at, box in enumerate(boxes):
            own = left
            for axis, mask in box.items():
                own = own[flags_of(mask, self.space.axes[axis].n_atoms)[self.bins[axis, rows[own]]]]
            fired[own] = at
            left = left[fired[left] > at]
        return fired

    def losses(self, says: Array, rows: Array) -> Array:
        """What these rows lose, weights aside, if each gets its row of `says`."""
        truth = self.rows.outcomes[rows]
        if self.rows.target.is_number:
            return np.asarray((truth - says[:, 0]) ** 2)
        return np.asarray(says[np.arange(len(rows)), truth])

    def _task(self, kept: Array, price: float, n_moves: int, n_start: int) -> Task:
        rows, options, target = self.rows, self.recipe.options, self.rows.target
        weights, outcomes = self.weights[kept], rows.outcomes[kept]
        aim = (
            NUMBERS if target.is_number else SCORES if self.recipe.objective == "scores" else LABELS
        )
        settings = np.zeros(1, SETTINGS)
        settings[0] = (
            aim,
            min(_least(options["max_rules"], options["max_leaf_nodes"]), n_start + SPARE_RULES),
            _least(options["max_conditions"], options["max_depth"]),
            n_moves,
            price,
            VALUE_PRICE * price,
            TEMPERATURE * price,
            weights.sum() / rows.n_cases(kept),
            weights.mean() * (self.recipe.growth.min_samples_leaf - 0.5),
        )
        labels = np.zeros(0, np.uint32) if target.is_number else outcomes.astype(np.uint32)
        mix = np.bincount(labels, weights[: len(labels)], len(target.labels)) / weights.sum()
        by_feature = np.ascontiguousarray(self.bins[:, kept])
        return Task(
            settings,
            self.features,
            by_feature,
            np.ascontiguousarray(by_feature.T + self.features["start"], np.uint32),
            labels,
            np.array(outcomes if target.is_number else (), np.float64),
            weights,
            np.array(target.costs or np.zeros((0, 0)), np.float64),
            mix + 1e-12,
        )

    def _rule_list(self, start: Sequence[Box], task: Task) -> RuleList:
        n_slots, n_labels = len(start) + SPARE_RULES + 3, len(self.rows.target.labels)
        n_rows, slots = len(task.weights), range(DRAFT + 1, n_slots)
        order = np.array([*slots[: len(start)], OTHERWISE, *slots[len(start) :]], np.uint32)
        place = np.zeros(n_slots, np.int32)
        place[order] = np.arange(len(order))
        rules = RuleList(
            size=np.array([len(start)]),
            order=order,
            place=place,
            allowed=np.ones((n_slots, int(self.features["n_bins"].sum())), np.uint8),
            comparisons=np.zeros((n_slots, len(self.features)), np.int8),
            prices=np.zeros((n_slots, len(self.features))),
            matches=np.zeros((n_slots, -(-n_rows // 8)), np.uint8),
            sums=np.zeros((n_slots, n_labels or 2)),
            says=np.zeros((n_slots, n_labels or 1)),
            fires=np.zeros(n_rows, np.uint32),
        )
        price = float(task.settings["price"][0])
        for slot, box in zip(slots, start, strict=False):
            for axis, mask in box.items():
                first, n_bins, n_ordered, _, _ = self.features[axis].tolist()
                rules.allowed[slot, first : first + n_bins] = flags_of(mask, n_bins)
                count = len(self.space.comparisons({axis: mask}))
                n_listed = min(mask.bit_count(), n_bins - mask.bit_count())
                rules.comparisons[slot, axis] = count
                extra = 0 if n_ordered else VALUE_PRICE * (n_listed - 1)
                rules.prices[slot, axis] = price * (count + extra)
        return rules

    def _box(self, rules: RuleList, slot: int) -> Box:
        box: Box = {}
        for axis in np.flatnonzero(rules.comparisons[slot]).tolist():
            first, n_bins, *_ = self.features[axis].tolist()
            mask = mask_of(rules.allowed[slot, first : first + n_bins].view(np.bool_))
            box = self.space.with_mask(box, axis, mask & self.space.axes[axis].full)
        return box


def _least(*limits: int | None) -> int:
    return min(limit for limit in (*limits, UNLIMITED) if limit is not None)


def _edges(column: Column) -> list[float]:
    """Values that divide the rows evenly, and so each of the values if they are few."""
    values = np.sort(column[~np.isnan(column)].astype(np.float64))
    distinct = np.unique(values)
    if len(distinct) > N_BINS:
        distinct = values[np.linspace(0, len(values) - 1, N_BINS + 1).astype(np.intp)]
    return list(distinct[distinct < values[-1:].max(initial=-np.inf)].tolist())
