"""Many boxes, indexed so that one step finds all that meet or contain a region.

A set of boxes is an integer with a bit for each. Along one axis, a region's values are a *domain*.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from operator import or_
from typing import Any

from treerules.model.algebra.axes import CategoryAxis, OrderedAxis, atoms_in, lowest_atom
from treerules.model.algebra.boxes import Box, Space, is_empty

# The atoms from one up to but not including another, and whether `missing` is there too.
Run = tuple[int, int, bool]
MAX_VIEWS_KEPT = 20_000


def first_of(boxes: int) -> int:
    return boxes & -boxes


class _Ends:
    """The boxes whose start, or whose stop, is at or below any atom."""

    def __init__(self, boxes_at: Mapping[int, int]) -> None:
        self.atoms = sorted(boxes_at)
        self._sets = list(accumulate(map(boxes_at.__getitem__, self.atoms), or_, initial=0))

    def up_to(self, atom: int) -> int:
        return self._sets[bisect_right(self.atoms, atom)]

    def highest(self, boxes: int) -> int:
        return self.atoms[bisect_left(self._sets, True, key=lambda s: s & boxes == boxes) - 1]

    def lowest(self, boxes: int) -> int:
        return self.atoms[bisect_left(self._sets, True, key=lambda s: s & boxes != 0) - 1]


class OrderedColumn:
    """The boxes' conditions on one ordered axis."""

    def __init__(self, axis: OrderedAxis, masks: Sequence[tuple[int, int]]) -> None:
        """`masks` pairs each mask with the box that has it."""
        self._axis, self.tested, self._take_missing = axis, 0, 0
        starts, stops = defaultdict[int, int](int), defaultdict[int, int](int)
        for mask, boxes in masks:
            start, stop, has_missing = self.domain(mask)
            self.tested |= boxes
            if has_missing:
                self._take_missing |= boxes
            if stop:
                starts[start] |= boxes
                stops[stop] |= boxes
        self._starts, self._stops = _Ends(starts), _Ends(stops)

    def domain(self, mask: int) -> Run:
        run = mask & self._axis.present
        return (lowest_atom(run), run.bit_length(), run != mask) if run else (0, 0, bool(mask))

    def mask(self, domain: Run) -> int:
        start, stop, has_missing = domain
        run = (1 << stop) - (1 << start)
        return run | self._axis.missing if has_missing else run

    def view(self, domain: Run) -> tuple[int, int]:
        """The boxes whose condition holds somewhere in it, and those where it holds throughout."""
        start, stop, has_missing = domain
        if not stop:
            return self._take_missing, self._take_missing
        somewhere = self._starts.up_to(stop - 1) & ~self._stops.up_to(start)
        throughout = self._starts.up_to(start) & ~self._stops.up_to(stop - 1)
        if has_missing:
            return somewhere | self._take_missing, throughout & self._take_missing
        return somewhere, throughout

    def trimmed(self, domain: Run, boxes: int) -> tuple[Run | None, int]:
        """Less what the boxes take from its ends, or None if that is all; and the boxes used."""
        (start, stop, has_missing), used = domain, 0
        if has_missing and (taking := boxes & self._take_missing):
            has_missing, used = False, first_of(taking)
        while start < stop and (taking := boxes & self._holding(start)):
            start = self._stops.highest(taking)
            used |= first_of(taking & ~self._stops.up_to(start - 1))
        while start < stop and (taking := boxes & self._holding(stop - 1)):
            stop = self._starts.lowest(taking)
            used |= first_of(taking & self._starts.up_to(stop))
        if start < stop:
            return (start, stop, has_missing), used
        return (0, 0, True) if has_missing else None, used

    def _holding(self, atom: int) -> int:
        return self._starts.up_to(atom) & ~self._stops.up_to(atom)

    def halves(self, domain: Run, boxes: int) -> list[Run]:
        """Divided at the middle one of the boxes' ends, and with `missing` apart."""
        start, stop, has_missing = domain
        starting, stopping = boxes & ~self._starts.up_to(start), boxes & ~self._stops.up_to(start)

        def n_ends(atom: int) -> int:
            n_starts = (starting & self._starts.up_to(atom)).bit_count()
            return n_starts + (stopping & self._stops.up_to(atom)).bit_count()

        parts = [(start, stop, False)]
        if total := n_ends(stop - 1):
            cut = start + bisect_left(range(start, stop), (total + 1) // 2, key=n_ends)
            parts = [(start, cut, False), (cut, stop, False)]
        return [*parts, (0, 0, True)] if has_missing else parts


class CategoryColumn:
    """The same for categories, where a domain is a mask."""

    def __init__(self, axis: CategoryAxis, masks: Sequence[tuple[int, int]]) -> None:
        self.tested, self._negated, self._listing = 0, 0, [0] * axis.n_atoms
        for mask, boxes in masks:
            self.tested |= boxes
            listed = mask
            if 2 * mask.bit_count() > axis.n_atoms:
                listed, self._negated = axis.full ^ mask, self._negated | boxes
            for atom in atoms_in(listed):
                self._listing[atom] |= boxes

    def domain(self, mask: int) -> int:
        return mask

    def mask(self, domain: int) -> int:
        return domain

    def view(self, domain: int) -> tuple[int, int]:
        somewhere, throughout = 0, self.tested
        for atom in atoms_in(domain):
            holding = self._listing[atom] ^ self._negated
            somewhere, throughout = somewhere | holding, throughout & holding
        return somewhere, throughout

    def trimmed(self, domain: int, boxes: int) -> tuple[int | None, int]:
        used = 0
        for atom in atoms_in(domain):
            if taking := boxes & (self._listing[atom] ^ self._negated):
                domain, used = (
                    domain ^ 1 << atom,
                    used if used & taking else used | first_of(taking),
                )
        return domain or None, used

    def halves(self, domain: int, boxes: int) -> list[int]:
        box = first_of(boxes)
        inside = sum(1 << atom for atom in atoms_in(domain) if self._listing[atom] & box)
        return [inside, domain ^ inside]


class BoxIndex:
    def __init__(self, space: Space, boxes: Sequence[Box]) -> None:
        self.space, self.boxes = space, boxes
        # Those that are not empty.
        self.real = 0
        masks = defaultdict[int, list[tuple[int, int]]](list)
        for at, box in enumerate(boxes):
            if not is_empty(box):
                self.real |= 1 << at
                for axis, mask in box.items():
                    masks[axis].append((mask, 1 << at))
        self.columns: dict[int, Any] = {}
        for at, own in sorted(masks.items()):
            line = space.axes[at]
            if isinstance(line, OrderedAxis):
                self.columns[at] = OrderedColumn(line, own)
            else:
                self.columns[at] = CategoryColumn(line, own)
        self._views: dict[tuple[int, Any], tuple[int, int]] = {}

    def view(self, axis: int, domain: Any) -> tuple[int, int]:
        """The boxes that the domain does not shut out, and those whose condition it leaves open."""
        if (found := self._views.get((axis, domain))) is None:
            if len(self._views) > MAX_VIEWS_KEPT:
                self._views.clear()
            column = self.columns[axis]
            somewhere, throughout = column.view(domain)
            found = self.real ^ column.tested | somewhere, column.tested ^ throughout
            self._views[axis, domain] = found
        return found

    def meeting(self, region: Box) -> int:
        """The boxes that share a row with a region that is not empty."""
        boxes = self.real
        for axis, mask in region.items():
            if column := self.columns.get(axis):
                boxes &= self.view(axis, column.domain(mask))[0]
        return boxes

    def containing(self, region: Box, ignored: int | None = None) -> int:
        """The boxes that hold all of a region, whatever they ask of the `ignored` axis."""
        undecided = 0
        for axis, column in self.columns.items():
            if axis in region and axis != ignored:
                undecided |= self.view(axis, column.domain(region[axis]))[1]
            elif axis != ignored:
                undecided |= column.tested
        return self.real & ~undecided
