"""Finds reasons and smallest changes by search, where ordered rules leave too many regions."""

import heapq
from collections.abc import Collection, Iterator
from itertools import islice

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError
from treerules.model.algebra.boxes import Box, intersection
from treerules.model.algebra.firing import Firings
from treerules.model.algebra.witnesses import Undecided
from treerules.model.features import Label
from treerules.model.runtime.program import Program
from treerules.review.explain import Explainer, distance_to
from treerules.review.explanation import Alternative

# For one row: the sets of features to try changing, and the ways compared for each.
MAX_SETS, MAX_WAYS = 50_000, 64


def explainer_for(program: Program, fixed: Collection[str], to: Label | None) -> Explainer:
    if program.groups:
        raise TreerulesError(
            "no one rule explains an ensemble's answer; `contributions` (predict --contributions) "
            "gives what each feature adds, and `distill` makes one ruleset that imitates it"
        )
    is_ordered = program.model.only_ruleset("an explanation").n_ordered
    return (OrderedExplainer if is_ordered else Explainer)(program, fixed, to)


class OrderedExplainer(Explainer):
    def __init__(self, program: Program, fixed: Collection[str], to: Label | None) -> None:
        super().__init__(program, fixed, to)
        self._coverage = program.members[0].coverage
        self._firings = Firings(self._coverage)
        place = {rule.name: at for at, rule in enumerate(self.ruleset.rules)}
        self._rule_of = [place[rule.name] for _, rule in self.regions]
        self._region_of = {rule: region for region, rule in enumerate(self._rule_of)}
        self._fixed = {axis for axis, own in zip(self._used, self._is_fixed, strict=True) if own}

    def _solve(self, atoms: Array) -> Iterator[tuple[int, list[int], Alternative | None]]:
        for own in atoms.tolist():
            row = {axis: 1 << atom for axis, atom in zip(self._used, own, strict=True)}
            rule = next(self._firings.within(row, 0, lambda _: True)).rule
            assert rule is not None
            reason = self._reason(row, rule)
            needed = [at for at, axis in enumerate(self._used) if axis in reason]
            yield self._region_of[rule], needed, self._smallest_change(row, rule)

    def _reason(self, row: Box, rule: int) -> Box:
        """Facts that the rule does not test are the first to be tried without."""
        rules, tested = self.ruleset.rules, self._coverage.boxes[rule]

        def is_rival(other: int | None) -> bool:
            return other is not None and rules[other].outcome != rules[rule].outcome

        for axis in sorted(row, key=lambda axis: (axis in tested, -axis)):
            rest = {other: mask for other, mask in row.items() if other != axis}
            row = row if any(self._firings.within(rest, 0, is_rival)) else rest
        return row

    def _smallest_change(self, row: Box, rule: int) -> Alternative | None:
        """Frees the features that a rival needs, and then those of the rules in its way."""
        search, outcome = self._coverage.search, self.ruleset.rules[rule].outcome
        queue = []
        best: tuple[float, int, Box, dict[int, int]] | None = None
        for region, (box, rival) in enumerate(self.regions):
            freed = tuple(sorted(axis for axis, mask in box.items() if not mask & row[axis]))
            is_open = self._is_wanted[region] and self._fixed.isdisjoint(freed)
            if is_open and rival.outcome != outcome:
                queue.append((len(freed), region, freed))
        heapq.heapify(queue)
        seen, still = set(queue), {axis: row[axis] for axis in self._fixed}
        while queue and (best is None or queue[0][0] == len(best[3])):
            _, region, freed = heapq.heappop(queue)
            box, earlier = self.regions[region][0], self._coverage.before(self._rule_of[region])
            reach = intersection({a: mask for a, mask in row.items() if a not in freed}, box)
            if (blocking := search.cover(reach, earlier)) is None:
                for way in islice(search.free_boxes(reach, earlier), MAX_WAYS):
                    moved = {axis: row[axis].bit_length() - 1 for axis in freed}
                    effort = sum(distance_to(self.space.axes[a], moved[a], way[a]) for a in freed)
                    best = (effort, region, way, moved) if not best or effort < best[0] else best
            elif best is None and search.free_box(intersection(still, box), earlier) is not None:
                for axis in {a for own in blocking for a in search.boxes[own]} - {*freed, *still}:
                    if (
                        wider := (len(freed) + 1, region, tuple(sorted((*freed, axis))))
                    ) not in seen:
                        seen.add(wider)
                        heapq.heappush(queue, wider)
                if len(seen) > MAX_SETS + len(self.regions):
                    raise Undecided
        return best and self._move(best[2], self.regions[best[1]][1], best[3])
