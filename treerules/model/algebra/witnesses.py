"""Searches a region for rows that lie in none of some boxes.

Listing the regions that ordered rules leave takes exponential time. Finding one row, or showing
that there is none, is a satisfiability problem, and is nearly always quick. It is solved by
dividing one axis at a time, and trimming off whatever a box with one open condition takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from treerules.common.errors import LimitError
from treerules.model.algebra.axes import atoms_in
from treerules.model.algebra.box_index import BoxIndex, first_of
from treerules.model.algebra.boxes import Box, is_empty

# In divisions. Once hard searches have used up the shared budget, each gets only the few.
STEPS_FOR_ONE, STEPS_FOR_ALL, FEW_STEPS = 30_000, 200_000, 150
MAX_BOXES_TO_MINIMISE = 8


class Undecided(LimitError):
    """A search was given up."""

    def __init__(self) -> None:
        super().__init__(
            "undecided: the ordered rules are too entangled to search exactly; use fewer rules"
        )


@dataclass(slots=True)
class _State:
    """By axis: the values left, and the boxes whose condition they leave open.

    `live` are the boxes still to be avoided.
    """

    domains: dict[int, Any]
    opens: dict[int, int]
    live: int


class WitnessSearch(BoxIndex):
    """In each method, `avoid` is a set of boxes, whose conditions on `ignored` count as met."""

    _steps_left = STEPS_FOR_ALL
    # The boxes that the last search needed, to rule out what it did.
    _used = 0

    def narrowed(
        self, region: Box, avoid: int, ignored: int | None = None
    ) -> tuple[Box, bool] | None:
        """A region that still has all the free rows, and whether it has no others.

        None if it is plain that no row is free.
        """
        if not avoid:
            return None if is_empty(region) else (region, True)
        state = self._start(region, avoid, ignored)
        return (self._box(state, region), not state.live) if state and self._settle(state) else None

    def free_box(self, region: Box, avoid: int, ignored: int | None = None) -> Box | None:
        """A part of the region that meets none of the boxes, or None if they cover it."""
        return next(self.free_boxes(region, avoid, ignored), None)

    def free_boxes(self, region: Box, avoid: int, ignored: int | None = None) -> Iterator[Box]:
        """All that is free, in parts that do not overlap."""
        pending, n_steps = [self._start(region, avoid, ignored)], 0
        while pending:
            if (state := pending.pop()) is None or not self._settle(state):
                continue
            if not state.live:
                n_steps = 0
                yield self._box(state, region)
                continue
            if (n_steps := n_steps + 1) > FEW_STEPS:
                self._steps_left -= 1
                if n_steps > STEPS_FOR_ONE or self._steps_left < 0:
                    raise Undecided
            pending += self._divided(state)

    def cover(self, region: Box, avoid: int) -> list[int] | None:
        """Some of the boxes that together cover the region, or None if all of them do not.

        Of a few, none could be left out.
        """
        if self.free_box(region, avoid) is not None:
            return None
        used = self._used
        for at in atoms_in(used) if 1 < used.bit_count() <= MAX_BOXES_TO_MINIMISE else ():
            if self.free_box(region, used ^ 1 << at) is None:
                used ^= 1 << at
        return list(atoms_in(used))

    def widened(self, box: Box, region: Box, avoid: int) -> Box:
        """A free box, less each condition beyond the region's that it can do without."""
        for axis in list(box):
            wider = region | {a: mask for a, mask in box.items() if a != axis}
            if not self.meeting(wider) & avoid:
                box = wider
        return box

    def _start(self, region: Box, avoid: int, ignored: int | None) -> _State | None:
        self._used = 0
        if is_empty(region):
            return None
        state = _State({}, {}, avoid & self.real)
        for axis, mask in region.items():
            if axis != ignored and (column := self.columns.get(axis)):
                self._restrict(state, axis, column.domain(mask))
        for axis, column in self.columns.items() if state.live else ():
            if axis != ignored and axis not in region and column.tested & state.live:
                state.opens[axis] = column.tested
        return state

    def _restrict(self, state: _State, axis: int, domain: Any) -> None:
        state.domains[axis] = domain
        possible, state.opens[axis] = self.view(axis, domain)
        state.live &= possible

    def _domain(self, state: _State, axis: int) -> Any:
        return state.domains.get(axis) or self.columns[axis].domain(self.space.axes[axis].full)

    def _settle(self, state: _State) -> bool:
        """Trims the domains until nothing more follows. False if no row is left."""
        has_changed = True
        while has_changed and state.live:
            once = twice = 0
            for boxes in state.opens.values():
                twice |= once & boxes
                once |= boxes
            if covering := state.live & ~once:
                self._used |= 0 if covering & self._used else first_of(covering)
                return False
            units, has_changed = state.live & ~twice, False
            for axis, boxes in state.opens.items() if units else ():
                if own := boxes & units & state.live:
                    domain, used = self.columns[axis].trimmed(self._domain(state, axis), own)
                    self._used |= used
                    if domain is None:
                        return False
                    if used:
                        self._restrict(state, axis, domain)
                        has_changed = True
        return True

    def _divided(self, state: _State) -> list[_State]:
        """Along the axis that most nearly met boxes ask about; the freest part comes last."""
        opens = {axis: own for axis, boxes in state.opens.items() if (own := boxes & state.live)}
        once = twice = thrice = 0
        for boxes in opens.values():
            thrice |= twice & boxes
            twice |= once & boxes
            once |= boxes
        near = once ^ thrice
        axis = max(opens, key=lambda a: 4 * (opens[a] & near).bit_count() + opens[a].bit_count())
        parts = []
        for domain in self.columns[axis].halves(
            self._domain(state, axis), opens[axis] & near or opens[axis]
        ):
            parts.append(_State(state.domains.copy(), opens.copy(), state.live))
            self._restrict(parts[-1], axis, domain)
        return sorted(parts, key=lambda part: -part.live.bit_count())

    def _box(self, state: _State, region: Box) -> Box:
        return region | {a: self.columns[a].mask(domain) for a, domain in state.domains.items()}
