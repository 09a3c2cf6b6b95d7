"""Flattens a CASE into boxes, of which the first that matches gives the result."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from treerules.common.errors import LimitError
from treerules.importers.sql.cases import Case, comparisons_in
from treerules.importers.sql.logic import Comparison, Formula
from treerules.model.algebra.boxes import Box, Space, intersection, intersects, is_empty
from treerules.model.algebra.witnesses import Undecided, WitnessSearch
from treerules.model.features import Value
from treerules.model.rules import MAX_ORDERED_RULES

MAX_ALTERNATIVES = 20_000
# By the identity of each comparison: the boxes where it holds, and the axis that it tests.
Tests = dict[int, tuple[list[Box], int]]


class Branch(NamedTuple):
    """A THEN or an ELSE, with the alternatives that lead to it; if none does, an empty box."""

    boxes: list[Box]
    result: Value


def branches_of(top: Any, space: Space, tests: Tests) -> list[Branch]:
    """In order. Rows for which the result is NULL are in no box."""
    branches, n_boxes = [], 0
    for branch in _flattened(top, space, tests):
        branches.append(branch)
        _require_few(n_boxes := n_boxes + len(branch.boxes))
    while branches and branches[-1].result is None:
        branches.pop()
    if all(len(boxes) == 1 and result is not None for boxes, result in branches):
        return branches
    search = WitnessSearch(space, [box for branch in branches for box in branch.boxes])
    kept, nulls, at, n_boxes = [], 0, 0, 0
    for boxes, result in branches:
        if result is None:
            nulls |= ((1 << len(boxes)) - 1) << at
        else:
            # An alternative that adds nothing is no finding, so long as the branch can fire.
            live = [box for k, box in enumerate(boxes) if _can_fire(search, box, at + k)]
            parts = chain.from_iterable(search.free_boxes(box, nulls) for box in live)
            own = list(islice(parts, MAX_ORDERED_RULES + 1))
            kept.append(Branch(own or [_never(search, boxes[0], nulls)], result))
            _require_few(n_boxes := n_boxes + len(own))
        at += len(boxes)
    return kept


def _require_few(n_boxes: int) -> None:
    if n_boxes > MAX_ORDERED_RULES:
        raise LimitError(f"the SQL makes over {MAX_ORDERED_RULES:,} rules; write it with fewer ORs")


def _can_fire(search: WitnessSearch, box: Box, place: int) -> bool:
    with suppress(Undecided):
        return search.free_box(box, (1 << place) - 1) is not None
    return True


def _never(search: WitnessSearch, box: Box, nulls: int) -> Box:
    """For a branch that cannot fire: a box that cannot either, though the NULL ones are gone."""
    if not is_empty(box) and search.meeting(box) & nulls:
        return search.free_box(box, nulls) or box | {next(iter(box), 0): 0}
    return box


def _flattened(top: Any, space: Space, tests: Tests) -> Iterator[Branch]:
    pending: list[tuple[list[Box], Any]] = [([{}], top)]
    while pending:
        outer, result = pending.pop()
        if not isinstance(result, Case):
            yield Branch(outer, result)
            continue
        pending.append((outer, result.otherwise))
        for formula, own in reversed(result.branches):
            boxes = _product(outer, _alternatives(formula, space, tests))
            pending.append((boxes or [_contradiction(formula, space, tests, outer[0])], own))


def _contradiction(formula: Formula, space: Space, tests: Tests, outer: Box) -> Box:
    """An empty box that blames the feature whose comparisons leave no value, if one does."""
    box = dict(outer)
    for comparison in comparisons_in(formula):
        boxes, axis = tests[id(comparison)]
        box[axis] = space.along(box, axis) & sum(space.along(own, axis) for own in boxes)
    return box if is_empty(box) else box | {next(iter(box), 0): 0}


def boxes_of(space: Space, conditions: list[Any]) -> list[Box]:
    return _joined(space, [space.box([condition]) for condition in conditions])


def _joined(space: Space, boxes: list[Box]) -> list[Box]:
    """Alternatives about one feature alone become as few as can be, which keeps products small."""
    masks: dict[int, int] = {}
    for box in boxes:
        for axis, mask in box.items() if len(box) == 1 else ():
            masks[axis] = masks.get(axis, 0) | mask
    single = [
        space.with_mask({}, a, piece)
        for a, mask in masks.items()
        for piece in space.axes[a].pieces(mask)
    ]
    return single + [box for box in boxes if len(box) != 1 and not is_empty(box)]


def _alternatives(formula: Formula, space: Space, tests: Tests) -> list[Box]:
    """Boxes, which may overlap, whose union is where the formula holds."""
    if isinstance(formula, Comparison):
        return tests[id(formula)][0]
    parts = [_alternatives(part, space, tests) for part in formula.parts]
    if not formula.is_conjunction:
        return _joined(space, list(chain(*parts)))
    product: list[Box] = [{}]
    for part in parts:
        product = _product(product, part)
    return product


def _product(some: list[Box], others: list[Box]) -> list[Box]:
    if len(some) * len(others) > MAX_ALTERNATIVES:
        raise LimitError(
            f"a condition has over {MAX_ALTERNATIVES:,} alternatives; write it with fewer ORs"
        )
    return [intersection(one, other) for one in some for other in others if intersects(one, other)]
