"""The rows on which SQL conditions hold, as boxes."""

from collections.abc import Iterable, Mapping
from itertools import chain

from treerules.common.errors import LimitError
from treerules.importers.sql.domains import Domains
from treerules.importers.sql.logic import Comparison, Formula, comparisons_in
from treerules.model.algebra.boxes import Box, Space, intersection, intersects, is_empty
from treerules.model.conditions import Condition, conjunction
from treerules.model.features import Feature

MAX_ALTERNATIVES = 20_000


class SqlSpace:
    """The space that some comparisons span, for formulas that are made of those very objects."""

    def __init__(self, comparisons: Iterable[Comparison], known: Mapping[str, Feature]) -> None:
        self.comparisons = list(comparisons)
        domains = Domains(self.comparisons, known)
        self.features = domains.features
        self._conditions = {id(own): domains.conditions(own) for own in self.comparisons}
        self.space = Space.spanning(self.features.values(), chain(*self._conditions.values()))

    def boxes(self, formula: Formula) -> list[Box]:
        """Boxes, which may overlap, whose union is where the formula holds."""
        if isinstance(formula, Comparison):
            return self._joined([self.space.box([own]) for own in self._conditions[id(formula)]])
        parts = [self.boxes(part) for part in formula.parts]
        if not formula.is_conjunction:
            return self._joined(list(chain(*parts)))
        boxes: list[Box] = [{}]
        for part in parts:
            boxes = product(boxes, part)
        return boxes

    def contradiction(self, formula: Formula) -> Condition | None:
        """Of a formula that no row meets: as it was written, where one condition can say that."""
        so_far: dict[int, Condition] = {}
        for comparison in comparisons_in(formula):
            axis = self.space.index[comparison.operand.name]
            if not self.boxes(comparison):
                return self.space.condition(axis, 0)
            if len(conditions := self._conditions[id(comparison)]) == 1:
                so_far[axis] = conjunction(so_far.get(axis, conditions[0]), conditions[0])
                if is_empty(self.space.box([so_far[axis]])):
                    return so_far[axis]
        return None

    def _joined(self, boxes: list[Box]) -> list[Box]:
        """Alternatives about one feature become as few as can be, which keeps products small."""
        masks: dict[int, int] = {}
        for box in boxes:
            for axis, mask in box.items() if len(box) == 1 else ():
                masks[axis] = masks.get(axis, 0) | mask
        single = [
            self.space.with_mask({}, axis, piece)
            for axis, mask in masks.items()
            for piece in self.space.axes[axis].pieces(mask)
        ]
        return single + [box for box in boxes if len(box) != 1 and not is_empty(box)]


def product(some: list[Box], others: list[Box]) -> list[Box]:
    if len(some) * len(others) > MAX_ALTERNATIVES:
        raise LimitError(
            f"a condition has over {MAX_ALTERNATIVES:,} alternatives; write it with fewer ORs"
        )
    return [intersection(one, other) for one in some for other in others if intersects(one, other)]
