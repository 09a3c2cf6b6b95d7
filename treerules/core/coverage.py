"""Which rules fire where: the gaps and overlaps of a ruleset, exactly."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from treerules.core.boxes import Box, Space, intersects, is_empty
from treerules.core.carving import Carving, carve
from treerules.core.conditions import Condition
from treerules.core.rules import Rule, Ruleset


@dataclass(frozen=True)
class Coverage:
    """`boxes[i]` is rule i. That of `otherwise` is unused: it takes the cells that have no rule."""

    ruleset: Ruleset
    space: Space
    boxes: list[Box]
    otherwise: int | None
    carving: Carving

    @classmethod
    def of(cls, ruleset: Ruleset, also: Iterable[Condition] = ()) -> "Coverage":
        """`also` lists further conditions that the space must be able to express."""
        space, rules = Space.of(ruleset, also), ruleset.rules
        otherwise = next((at for at, rule in enumerate(rules) if rule.is_otherwise), None)
        boxes = [{0: 0} if rule.is_otherwise else space.box(rule.conditions) for rule in rules]
        weights = [1 + sum(rule.counts or ()) for rule in rules]
        return cls(ruleset, space, boxes, otherwise, carve(space, boxes, weights))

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
                if pair not in seen and intersects(self.boxes[one], self.boxes[other]):
                    seen.add(pair)
                    yield pair

    def regions(self) -> list[tuple[Box, Rule]]:
        """Each rule that can fire with its box, and `otherwise` with each of its cells."""
        rules = self.ruleset.rules
        regions = [pair for pair in zip(self.boxes, rules, strict=True) if not is_empty(pair[0])]
        if self.otherwise is not None:
            cells = self.carving.cells
            regions += [(cell.region, rules[self.otherwise]) for cell in cells if not cell.members]
        return regions

    @cached_property
    def rule_at(self) -> dict[int, int]:
        """For each cell's node, the rule that fires there. Gaps are left out."""
        return {
            cell.node: rule
            for cell in self.carving.cells
            if (rule := cell.members[0] if cell.members else self.otherwise) is not None
        }
