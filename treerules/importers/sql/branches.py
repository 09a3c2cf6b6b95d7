"""Flattens a CASE into boxes, of which the first that matches gives the result."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple, cast

from treerules.common.errors import LimitError
from treerules.importers.sql.cases import Case
from treerules.importers.sql.regions import SqlSpace, product
from treerules.model.algebra.boxes import Box
from treerules.model.algebra.witnesses import Undecided, WitnessSearch
from treerules.model.conditions import Condition
from treerules.model.features import Value
from treerules.model.rules import MAX_ORDERED_RULES


class SqlBranch(NamedTuple):
    """A THEN or an ELSE, with the alternatives that lead to it.

    If none does because one feature's comparisons leave no value, `contradiction` is those.
    """

    boxes: list[Box]
    result: Value
    contradiction: Condition | None = None


def branches_of(top: Any, regions: SqlSpace) -> list[SqlBranch]:
    """In order. No box has a row that an earlier branch makes NULL."""
    branches, n_boxes = [], 0
    for branch in _flattened(top, regions):
        branches.append(branch)
        _require_few(n_boxes := n_boxes + len(branch.boxes))
    while branches and branches[-1].result is None:
        branches.pop()
    if all(len(branch.boxes) <= 1 and branch.result is not None for branch in branches):
        return branches
    search = WitnessSearch(regions.space, [box for branch in branches for box in branch.boxes])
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


def _flattened(top: Any, regions: SqlSpace) -> Iterator[SqlBranch]:
    pending = [SqlBranch([{}], top)]
    while pending:
        outer = pending.pop()
        if not isinstance(case := cast(Any, outer.result), Case):
            yield outer
            continue
        pending.append(outer._replace(result=case.otherwise))
        for formula, result in reversed(case.branches):
            boxes = product(outer.boxes, regions.boxes(formula))
            why = None if boxes else outer.contradiction or regions.contradiction(formula)
            pending.append(SqlBranch(boxes, result, why))
