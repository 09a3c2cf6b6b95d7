"""The set algebra. A box is the set of rows that meet at most one condition per feature."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from operator import or_
from typing import Any

import numpy as np

from treerules.model.algebra.axes import Axis, CategoryAxis, OrderedAxis, flags_of
from treerules.model.conditions import Condition
from treerules.model.dataset import Column
from treerules.model.features import Feature, Value
from treerules.model.rules import Ruleset

# Axis index to the mask of atoms allowed there. An absent axis allows everything, so no mask is
# full. Boxes are shared freely and never changed in place. Key order is the order of conditions.
Box = dict[int, int]
# The same, but with a `Span` in place of the mask on each of a space's `long_axes`.
Packed = dict[int, Any]
Row = dict[str, Value]

# Below this many atoms, masks are quicker than spans and small enough.
LONG_AXIS = 8192


def unpacked(box: Packed) -> Box:
    return {axis: int(mask) for axis, mask in box.items()}


def is_empty(box: Box) -> bool:
    return not all(box.values())


def intersects(one: Box, other: Box) -> bool:
    """For boxes that are not empty."""
    return all(mask & other.get(axis, mask) for axis, mask in one.items())


def box_of(comparisons: Iterable[tuple[int, int]]) -> Box:
    box: Box = {}
    for axis, mask in comparisons:
        box[axis] = mask & box.get(axis, mask)
    return box


def intersection(one: Box, other: Box) -> Box:
    return one | {axis: mask & one.get(axis, mask) for axis, mask in other.items()}


class Space:
    """Every possible row, divided just finely enough to express some set of conditions."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes
        self.index = {axis.feature.name: index for index, axis in enumerate(axes)}
        self.long_axes = {
            index: axis
            for index, axis in enumerate(axes)
            if isinstance(axis, OrderedAxis) and axis.n_atoms >= LONG_AXIS
        }
        # Rules repeat their ancestors' conditions, so most translations are repeats.
        self.condition = cache(self._condition)
        self._masks: dict[int, tuple[tuple[int, int], Condition]] = {}

    @classmethod
    def spanning(cls, features: Iterable[Feature], conditions: Iterable[Condition]) -> "Space":
        by_feature = defaultdict(list)
        for condition in conditions:
            by_feature[condition.feature].append(condition)
        return cls(
            [
                OrderedAxis.spanning(f, by_feature[f.name]) if f.is_ordered else CategoryAxis(f)
                for f in features
            ]
        )

    @classmethod
    def of(cls, ruleset: Ruleset, also: Iterable[Condition] = ()) -> "Space":
        """Axis i is the ruleset's feature i."""
        return cls.spanning(ruleset.features, [*ruleset.distinct_conditions, *also])

    def _condition(self, axis: int, mask: int) -> Condition:
        return self.axes[axis].decode(mask)

    def mask(self, condition: Condition) -> tuple[int, int]:
        """Its axis and its mask. Remembered by identity, because hashing a condition is slow."""
        if (known := self._masks.get(id(condition))) is None:
            known = self._masks[id(condition)] = self._entry(condition), condition
        return known[0]

    def box(self, conditions: Iterable[Condition]) -> Box:
        box: Box = {}
        for axis, mask in map(self.mask, conditions):
            if mask != self.axes[axis].full:
                box[axis] = mask & box[axis] if axis in box else mask
        return box

    def boxes_of(self, ruleset: Ruleset) -> list[Box]:
        """What `box` gives for each rule's conditions, only sooner."""
        entries = {id(c): self._entry(c) for c in ruleset.distinct_conditions}
        if any(mask == self.axes[axis].full for axis, mask in entries.values()):
            return [self.box(rule.conditions) for rule in ruleset.rules]
        return [dict(map(entries.__getitem__, map(id, rule.conditions))) for rule in ruleset.rules]

    def _entry(self, condition: Condition) -> tuple[int, int]:
        axis = self.index[condition.feature]
        return axis, self.axes[axis].encode(condition)

    def packed(self, conditions: Iterable[Condition]) -> Packed:
        box: Packed = {}
        for condition in conditions:
            index = self.index[condition.feature]
            if axis := self.long_axes.get(index):
                mask: Any = axis.span(condition)
                is_full = mask == axis.full_span
            else:
                mask = self.mask(condition)[1]
                is_full = mask == self.axes[index].full
            if not is_full:
                box[index] = mask & box[index] if index in box else mask
        return box

    def conditions(self, box: Box) -> tuple[Condition, ...]:
        return tuple(map(self.condition, box, box.values()))

    def along(self, box: Box, axis: int) -> int:
        return box.get(axis, self.axes[axis].full)

    def with_mask(self, box: Box, axis: int, mask: int) -> Box:
        changed = box | {axis: mask}
        if mask == self.axes[axis].full:
            del changed[axis]
        return changed

    def comparisons(self, box: Box) -> list[tuple[int, int]]:
        """An axis and a mask for each condition, with a range as its two ends."""
        found = []
        for index, mask in box.items():
            axis, ends = self.axes[index], [mask]
            if isinstance(axis, OrderedAxis) and (run := mask & axis.present):
                above = mask | axis.present & -(run & -run)
                below = mask | (1 << run.bit_length()) - 1
                ends = [mask] if mask in (above, below) else [above, below]
            found += [(index, end) for end in ends]
        return found

    def hull(self, boxes: Sequence[Box]) -> Box:
        """The least box that conditions can spell and that holds all of these."""
        hull = boxes[0]
        for index in boxes[0] if len(boxes) > 1 else ():
            axis, mask = self.axes[index], reduce(or_, (self.along(box, index) for box in boxes))
            if isinstance(axis, OrderedAxis) and (run := mask & axis.present):
                mask |= (1 << run.bit_length()) - (run & -run)
            hull = self.with_mask(hull, index, mask)
        return hull

    def holds(self, box: Box, columns: Sequence[Column], n_rows: int) -> Column:
        """Marks the rows inside a box. There is a column for each axis."""
        inside = np.ones(n_rows, np.bool_)
        for index, mask in box.items():
            axis = self.axes[index]
            inside &= flags_of(mask, axis.n_atoms)[axis.atoms_of(columns[index])]
        return inside

    def example(self, box: Box) -> Row:
        """A row inside the box, with a value for every feature."""
        return {
            axis.feature.name: axis.example(box.get(index, axis.full))
            for index, axis in enumerate(self.axes)
        }
