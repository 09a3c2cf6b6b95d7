"""Flattens a CASE into boxes, of which the first that matches gives the result."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple, cast

from treerules.common.errors import LimitError
from treerules.importers.sql.cases import Case, comparisons_in
from treerules.importers.sql.logic import Comparison, Formula
from treerules.model.algebra.boxes import Box, Space, intersection, intersects, is_empty
from treerules.model.algebra.witnesses import Undecided, WitnessSearch
from treerules.model.conditions import Condition, conjunction
from treerules.model.features import Value
from treerules.model.rules import MAX_ORDERED_RULES

MAX_ALTERNATIVES = 20_000


class Tested(NamedTuple):
    """A comparison holds where any of `conditions` does, which is in `boxes`."""

    axis: int
    conditions: list[Condition]
    boxes: list[Box]


# By the identity of each comparison.
Tests = dict[int, Tested]


class Branch(NamedTuple):
    """A THEN or an ELSE, with the alternatives that lead to it.

    If none does because one feature's comparisons leave no value, `contradiction` is those.
    """

    boxes: list[Box]
    result: Value
    contradiction: Condition | None = None


def branches_of(top: Any, space: Space, tests: Tests) -> list[Branch]:
    """In order. No box has a row that an earlier branch makes NULL."""
    branches, n_boxes = [], 0
    for branch in _flattened(top, space, tests):
        branches.append(branch)
        _require_few(n_boxes := n_boxes + len(branch.boxes))
    while branches and branches[-1].result is None:
        branches.pop()
    if all(len(branch.boxes) <= 1 and branch.result is not None for branch in branches):
        return branches
    search = WitnessSearch(space, [box for branch in branches for box in branch.boxes])
    kept, nulls, at, n_boxes = [], 0, 0, 0
    for branch in branches:
        boxes = branch.boxes
        if branch.result is None:
            nulls |= ((1 << len(boxes)) - 1) << at
        else:
            # An alternative that adds nothing is no finding, so long as the branch can fire.
            live = [box for k, box in enumerate(boxes) if _can_fire(search, box, at + k)]
            parts = chain.from_iterable(search.free_boxes(box, nulls) for box in live or boxes[:1])
            branch = branch._replace(
                boxes=list(islice(parts, MAX_ORDERED_RULES + 1 if live else 1))
            )
            _require_few(n_boxes := n_boxes + len(branch.boxes))
        kept.append(branch)
        at += len(boxes)
    return kept


def _require_few(n_boxes: int) -> None:
    if n_boxes > MAX_ORDERED_RULES:
        raise LimitError(f"the SQL makes over {MAX_ORDERED_RULES:,} rules; write it with fewer ORs")


def _can_fire(search: WitnessSearch, box: Box, place: int) -> bool:
    with suppress(Undecided):
        return search.free_box(box, (1 << place) - 1) is not None
    return True


def _flattened(top: Any, space: Space, tests: Tests) -> Iterator[Branch]:
    pending = [Branch([{}], top)]
    while pending:
        outer = pending.pop()
        if not isinstance(case := cast(Any, outer.result), Case):
            yield outer
            continue
        pending.append(outer._replace(result=case.otherwise))
        for formula, result in reversed(case.branches):
            boxes = _product(outer.boxes, _alternatives(formula, space, tests))
            why = None if boxes else outer.contradiction or _contradiction(formula, space, tests)
            pending.append(Branch(boxes, result, why))


def _contradiction(formula: Formula, space: Space, tests: Tests) -> Condition | None:
    """As it was written, where one condition can say that."""
    so_far: dict[int, Condition] = {}
    for comparison in comparisons_in(formula):
        axis, conditions, boxes = tests[id(comparison)]
        if not boxes:
            return space.condition(axis, 0)
        if len(conditions) == 1:
            so_far[axis] = conjunction(so_far.get(axis, conditions[0]), conditions[0])
            if is_empty(space.box([so_far[axis]])):
                return so_far[axis]
    return None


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
        return tests[id(formula)].boxes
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
