"""Which rules fire where: the gaps and overlaps of a ruleset, exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from treerules.model.algebra.boxes import Box, Packed, Space, intersects, is_empty, unpacked
from treerules.model.algebra.carving import Carving, carve
from treerules.model.algebra.spans import OnDemand
from treerules.model.conditions import Condition
from treerules.model.rules import Rule, Ruleset


@dataclass(frozen=True)
class Coverage:
    """`boxes[i]` is rule i. That of `otherwise` is unused: it takes the cells that have no rule."""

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
        return cls(ruleset, space, boxes, otherwise, carve(space, boxes, weights, is_packed=True))

    @cached_property
    def boxes(self) -> Sequence[Box]:
        return OnDemand(unpacked, self.packed) if self.space.long_axes else self.packed

    @cached_property
    def gaps(self) -> list[Box]:
        if self.otherwise is not None:
            return []
        return [cell.region for cell in self.carving.cells if not cell.members]

    @property
    def has_overlap(self) -> bool:
        return any(len(cell.members) > 1 for cell in self.carving.cells)

    def overlaps(self) -> Iterable[tuple[int, int]]:
        """Each pair of rules that fire together on some row, once, the earlier rule first."""
        seen = set()
        for cell in self.carving.cells:
            for one, other in combinations(cell.members, 2):
                pair = min(one, other), max(one, other)
                if pair not in seen and intersects(self.packed[one], self.packed[other]):
                    seen.add(pair)
                    yield pair

    def regions(self) -> Sequence[tuple[Box, Rule]]:
        """Each rule that can fire with its box, and `otherwise` with each of its cells."""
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
