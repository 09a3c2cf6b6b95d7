"""Which rules fire where: the gaps and overlaps of a ruleset, exactly."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

from treerules.model.algebra.boxes import (
    Box,
    Packed,
    Space,
    intersection,
    intersects,
    is_empty,
    unpacked,
)
from treerules.model.algebra.carving import Carving, carve
from treerules.model.algebra.spans import OnDemand
from treerules.model.algebra.witnesses import Undecided, WitnessSearch
from treerules.model.conditions import Condition
from treerules.model.rules import Rule, Ruleset

MAX_GAP_PARTS = 50


@dataclass(frozen=True)
class Coverage:
    """`boxes[i]` is rule i. That of `otherwise` is unused: it takes the cells that have no rule.

    The `carving` is of the rules that are not ordered. Ordered ones are only ever searched.
    """

    ruleset: Ruleset
    space: Space
    packed: list[Packed]
    otherwise: int | None
    carving: Carving

    @classmethod
    def of(cls, ruleset: Ruleset, also: Iterable[Condition] = ()) -> "Coverage":
        """`also` lists further conditions that the space must be able to express."""
        space, rules = Space.of(ruleset, also), ruleset.rules
        otherwise = next((at for at, rule in enumerate(rules) if rule.is_otherwise), None)
        if space.long_axes:
            boxes = [space.packed(rule.conditions) for rule in rules]
        else:
            boxes = space.boxes_of(ruleset)
        if otherwise is not None:
            boxes[otherwise] = {0: 0}
        weights = [1 + sum(rule.counts or ()) for rule in rules]
        carved = [{0: 0}] * ruleset.n_ordered + boxes[ruleset.n_ordered :]
        return cls(ruleset, space, boxes, otherwise, carve(space, carved, weights, is_packed=True))

    @cached_property
    def boxes(self) -> Sequence[Box]:
        return OnDemand(unpacked, self.packed) if self.space.long_axes else self.packed

    @cached_property
    def search(self) -> WitnessSearch:
        """Among the ordered rules."""
        return WitnessSearch(self.space, list(self.boxes[: self.ruleset.n_ordered]))

    def before(self, rule: int | None) -> int:
        """The set of ordered rules that are tried before this one; for None, all of them."""
        n_ordered = self.ruleset.n_ordered
        return (1 << (n_ordered if rule is None else min(rule, n_ordered))) - 1

    def free_box(self, box: Box, rule: int | None = None) -> Box | None:
        """A part of the box that the ordered rules before `rule` leave, if there is any."""
        earlier = self.before(rule)
        found = self.search.free_box(box, earlier)
        return found and self.search.widened(found, box, earlier)

    @cached_property
    def gaps(self) -> list[Box]:
        """Where no rule fires: all of it, or with ordered rules the first few parts."""
        if self.otherwise is not None:
            return []
        cells = [cell.region for cell in self.carving.cells if not cell.members]
        if not self.ruleset.n_ordered:
            return cells
        earlier, found = self.before(None), list[Box]()
        parts = ((part, cell) for cell in cells for part in self.search.free_boxes(cell, earlier))
        try:
            for part, cell in islice(parts, MAX_GAP_PARTS):
                if not any(intersection(part, known) == part for known in found):
                    found.append(self.search.widened(part, cell, earlier))
        except Undecided:
            if not found:
                raise
        return found

    @cached_property
    def has_overlap(self) -> bool:
        return next(iter(self.overlaps()), None) is not None

    def overlaps(self) -> Iterable[tuple[int, int, Box]]:
        """Each pair of rules that fire together, once, the earlier first; and where they do."""
        seen = set()
        for cell in self.carving.cells:
            for one, other in combinations(cell.members, 2):
                pair = min(one, other), max(one, other)
                if pair not in seen and intersects(self.packed[one], self.packed[other]):
                    seen.add(pair)
                    shared = self.free_box(intersection(self.boxes[pair[0]], self.boxes[pair[1]]))
                    if shared is not None:
                        yield *pair, shared

    def boxes_of(self, rule: int) -> Iterator[Box]:
        """Its own box, or for `otherwise` its cells."""
        if rule == self.otherwise:
            yield from (cell.region for cell in self.carving.cells if not cell.members)
        else:
            yield self.boxes[rule]

    def claims(self) -> Iterator[tuple[Box, int | None]]:
        """Boxes that hold every row, each with the rule that takes what earlier rules leave of it.

        None stands for no rule.
        """
        yield from ((box, at) for at, box in enumerate(self.boxes) if not is_empty(box))
        yield from (
            (cell.region, self.otherwise) for cell in self.carving.cells if not cell.members
        )

    def regions(self) -> Sequence[tuple[Box, Rule]]:
        """Each rule that is not empty with its box, and `otherwise` with each of its cells."""
        rules = self.ruleset.rules
        regions = [pair for pair in zip(self.packed, rules, strict=True) if not is_empty(pair[0])]
        if self.otherwise is not None:
            cells = self.carving.cells
            regions += [(cell.packed, rules[self.otherwise]) for cell in cells if not cell.members]
        if self.space.long_axes:
            return OnDemand(lambda pair: (unpacked(pair[0]), pair[1]), regions)
        return regions

    @cached_property
    def rule_at(self) -> dict[int, int]:
        """For each cell's node, the rule that fires there. Gaps are left out."""
        return {
            cell.node: rule
            for cell in self.carving.cells
            if (rule := cell.members[0] if cell.members else self.otherwise) is not None
        }
