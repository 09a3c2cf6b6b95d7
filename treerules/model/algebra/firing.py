"""Which rules fire within a region, found by search. It serves diffs, policies and probes."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from treerules.model.algebra.axes import atoms_in
from treerules.model.algebra.box_index import first_of
from treerules.model.algebra.boxes import Box, intersection
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.witnesses import Undecided, WitnessSearch

Wanted = Callable[[int | None], bool]


class Firing(NamedTuple):
    """A rule, or None for no rule, fires on every row of `witness`; without one, it is undecided.

    All such rows of the region lie within `bounds`, which has no others if `is_exact`.
    """

    rule: int | None
    witness: Box | None
    bounds: Box
    is_exact: bool


class Firings:
    """For rules with no overlap. In a `search`, `offset` other boxes precede the ordered rules."""

    def __init__(
        self, coverage: Coverage, search: WitnessSearch | None = None, offset: int = 0
    ) -> None:
        self.coverage, self.search, self._offset = coverage, search or coverage.search, offset
        self._ordered = coverage.before(None) << offset
        self._cells = {cell.node: cell for cell in coverage.carving.cells}
        self._containing = cache(lambda at: self.search.containing(self.search.boxes[at]))

    def within(
        self,
        region: Box,
        avoid: int,
        is_wanted: Wanted,
        pinned: tuple[int, int] | None = None,
        skipped: int = 0,
    ) -> Iterator[Firing]:
        """Among the region's rows that lie in none of the boxes to `avoid`.

        With `pinned`, an axis and a mask, the rules see those rows with that value instead. The
        boxes to avoid are then taken to be met on that axis. The `skipped` rules are not tried.
        """
        search, axis = self.search, pinned[0] if pinned else None
        if (found := search.narrowed(region, avoid, axis)) is None:
            return
        region = found[0] | dict([pinned]) if pinned else found[0]
        matching = self._ordered and search.meeting(region) & self._ordered & ~skipped
        last = matching and first_of(search.containing(region) & matching)
        for at in atoms_in(matching & (2 * last - 1) if last else matching):
            rule, earlier = at - self._offset, avoid | matching & ((1 << at) - 1)
            # Two versions of a file share most rules, and a rule's twin settles it at once.
            if is_wanted(rule) and (pinned or not self._containing(at) & earlier):
                yield from self._firing(rule, intersection(region, search.boxes[at]), earlier, axis)
        if last:
            return
        seen: set[int] = set()
        for node in self.coverage.carving.cells_meeting(region):
            owner, cell = self.coverage.rule_at.get(node), self._cells[node]
            # A rule's own box stands for all its cells.
            if is_wanted(owner) and seen.isdisjoint(cell.members[:1]):
                seen.update(cell.members[:1])
                box = self.coverage.boxes[cell.members[0]] if cell.members else cell.region
                yield from self._firing(owner, intersection(region, box), avoid | matching, axis)

    def _firing(self, rule: int | None, box: Box, avoid: int, axis: int | None) -> Iterator[Firing]:
        if (found := self.search.narrowed(box, avoid, axis)) is None:
            return
        bounds, is_exact = found
        try:
            witness = bounds if is_exact else self.search.free_box(bounds, avoid, axis)
        except Undecided:
            yield Firing(rule, None, bounds, False)
            return
        if witness is not None:
            yield Firing(rule, witness, bounds, is_exact)

    def after_a_step(
        self, box: Box, rule: int | None, axis: int, step: tuple[int, int], is_wanted: Wanted
    ) -> Iterator[Firing]:
        """What takes over from a rule when only one value changes, from one atom to another."""
        start, end = step
        avoid = self.coverage.before(rule) & self.search.meeting({axis: 1 << start})
        return self.within(box, avoid, is_wanted, (axis, 1 << end))

    def steps_out(
        self, box: Box, rule: int | None, axis: int, atoms: int
    ) -> Iterator[tuple[int, int]]:
        """Each step from one of `atoms` to the next on which the rule might stop firing."""
        search, earlier = self.search, self.coverage.before(rule)
        if (found := search.narrowed(box, earlier)) is None:
            return
        inside = search.space.along(found[0], axis) & atoms
        earlier &= search.meeting({a: mask for a, mask in found[0].items() if a != axis})
        beyond = first_of(atoms >> inside.bit_length() << inside.bit_length())
        reach = atoms & ((1 << inside.bit_length()) - first_of(inside)) if inside else 0
        for start, end in pairwise(atoms_in(reach | beyond)):
            if inside >> start & 1:
                taking = search.meeting({axis: 1 << end}) & ~search.meeting({axis: 1 << start})
                if not inside >> end & 1 or earlier & taking:
                    yield start, end
