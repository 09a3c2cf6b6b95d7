"""Divides a space by yes-or-no tests until each cell lies inside one box, or outside all of them.

The tests form a decision tree over the boxes, which is the plan. The cells show every gap and
overlap. Deciding either is NP-hard in general, so the work has a budget.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from treerules.common.errors import LimitError
from treerules.model.algebra.axes import OrderedAxis, lowest_atom
from treerules.model.algebra.boxes import Box, Packed, Space, intersects, is_empty, unpacked
from treerules.model.algebra.spans import Span

# In visits of a box to a region. Rules that came from a tree need about two per condition.
BASE_BUDGET = 1_500_000
BUDGET_PER_CONDITION = 40
VISITS_PER_REGION = 10
CATEGORY_CANDIDATES = 12

# An integer, or a `Span` on a long axis of packed boxes.
Mask = Any
# A box's index, and those of its conditions that the region does not yet imply.
Reaching = tuple[int, Packed]
# For each distinct mask on one axis, how many members have it and their total weight.
Tally = dict[Mask, list[float]]
# The atoms on the first side; then members and weight wholly on the first, and on the second.
Candidate = tuple[Mask, float, float, float, float]


class Cut(NamedTuple):
    """Of the atoms that can still occur, `first` go to `first_child` and `second` to the next."""

    axis: int
    first: Mask
    second: Mask
    first_child: int


class Cell(NamedTuple):
    """`members[0]` covers the whole region and any others reach into it. A gap has none."""

    node: int
    packed: Packed
    members: list[int]

    @property
    def region(self) -> Box:
        return unpacked(self.packed)


@dataclass(frozen=True)
class Carving:
    """Node 0 is the root. `tests` holds the inner nodes, and `cells` the leaves."""

    space: Space
    tests: dict[int, Cut]
    cells: list[Cell]
    is_packed: bool

    def cells_meeting(self, box: Box) -> Iterator[int]:
        """The nodes of the cells that share a row with a box of the same space."""
        spans = {
            index: axis.as_span(box[index])
            for index, axis in self.space.long_axes.items()
            if index in box and self.is_packed
        }
        pending = [0]
        while pending:
            node = pending.pop()
            if (test := self.tests.get(node)) is None:
                yield node
                continue
            axis, first, second, child = test
            allowed: Mask = box.get(axis)
            if axis in spans:
                if spans[axis] is None:
                    first, second = int(first), int(second)
                else:
                    allowed = spans[axis]
            if allowed is None or allowed & first:
                pending.append(child)
            if allowed is None or allowed & second:
                pending.append(child + 1)


def carve(
    space: Space,
    boxes: Sequence[Box],
    weights: Sequence[float] | None = None,
    *,
    within: Box | None = None,
    first_match: bool = False,
    is_packed: bool = False,
) -> Carving:
    """Heavy boxes end up near the root. With `first_match`, earlier boxes hide later ones.

    `is_packed` says that the boxes are `Packed`, and cannot go with `within`.
    """
    fulls: list[Mask] = [axis.full for axis in space.axes]
    for at, line in space.long_axes.items() if is_packed else ():
        fulls[at] = line.full_span
    weights = weights or [1.0] * len(boxes)
    budget = BASE_BUDGET + BUDGET_PER_CONDITION * sum(map(len, boxes))
    whole = within or {}
    reaching = [
        (index, {a: mask for a, mask in box.items() if space.along(whole, a) & ~mask})
        if whole
        else (index, box)
        for index, box in enumerate(boxes)
        if not is_empty(box) and intersects(whole, box)
    ]
    tests: dict[int, Cut] = {}
    cells: list[Cell] = []
    pending = [(0, whole, reaching)]
    while pending:
        node, region, members = pending.pop()
        cover = next((at for at, member in enumerate(members) if not member[1]), None)
        if first_match and cover is not None:
            members = members[: cover + 1]
        if not members or cover == 0 or (cover is not None and not first_match):
            indices = [index for index, _ in members]
            if cover:
                indices.insert(0, indices.pop(cover))
            cells.append(Cell(node, region, indices))
            continue
        budget -= len(members) + VISITS_PER_REGION
        if budget < 0:
            raise LimitError(
                f"these {len(boxes)} rules are too entangled to analyse exactly: they divide the "
                f"rows into more than {len(cells):,} regions. Use fewer rules, or let them share "
                "their first conditions as the paths of a tree do"
            )
        # A first box that is one test away settles half the region at once.
        deciding = members[:1] if first_match and len(members[0][1]) == 1 else members
        axis, first = _choose_test(space, fulls, region, [m for m in deciding if m[1]], weights)
        second = region.get(axis, fulls[axis]) ^ first
        child = 2 * len(tests) + 1
        tests[node] = Cut(axis, first, second, child)
        on_first, on_second = _divide(members, axis, first, second)
        pending.append((child + 1, region | {axis: second}, on_second))
        pending.append((child, region | {axis: first}, on_first))
    return Carving(space, tests, cells, is_packed)


def _divide(
    members: list[Reaching], axis: int, first: Mask, second: Mask
) -> tuple[list[Reaching], list[Reaching]]:
    """The boxes that reach each side. One that covers its side loses its condition."""
    on_first: list[Reaching] = []
    on_second: list[Reaching] = []
    for member in members:
        mask = member[1].get(axis)
        if mask is None:
            on_first.append(member)
            on_second.append(member)
            continue
        if shared := mask & first:
            on_first.append(_without(member, axis) if shared == first else member)
        if shared := mask & second:
            on_second.append(_without(member, axis) if shared == second else member)
    return on_first, on_second


def _without(member: Reaching, axis: int) -> Reaching:
    rest = member[1].copy()
    del rest[axis]
    return member[0], rest


def _choose_test(
    space: Space,
    fulls: list[Mask],
    region: Packed,
    members: list[Reaching],
    weights: Sequence[float],
) -> tuple[int, Mask]:
    """The test that cuts through the fewest boxes for those it separates, then the most even."""
    size = len(members)
    best, choice = (float("inf"), 0.0), (0, 0)

    def axes_worth_trying() -> Iterator[int]:
        shared = set(members[0][1]).intersection(*map(itemgetter(1), members))
        yield from sorted(shared)
        if best[0] == 0:
            return
        uses = Counter(axis for _, rest in members for axis in rest)
        for axis in sorted(uses, key=lambda axis: (-uses[axis], axis))[len(shared) :]:
            # Boxes that ignore an axis are cut by any test on it.
            if (size - uses[axis]) / (uses[axis] / 2) > best[0]:
                return
            yield axis

    for axis in axes_worth_trying():
        allowed = region.get(axis, fulls[axis])
        tally: Tally = {}
        for index, rest in members:
            if axis in rest:
                entry = tally.setdefault(rest[axis] & allowed, [0, 0.0])
                entry[0] += 1
                entry[1] += weights[index]
        line = space.axes[axis]
        candidates = (
            _thresholds(line, allowed, tally) if isinstance(line, OrderedAxis) else _subsets(tally)
        )
        for mask, n_first, first_weight, n_second, second_weight in candidates:
            cut = size - n_first - n_second
            rank = cut / max(min(n_first, n_second), 0.5), -min(first_weight, second_weight)
            if rank < best and mask and mask != allowed:
                best, choice = rank, (axis, mask)
        if best[0] == 0 and size <= 2:
            break
    return choice


def _thresholds(axis: OrderedAxis, allowed: Mask, tally: Tally) -> Iterator[Candidate]:
    top = axis.n_atoms
    if len(tally) == 2 and not isinstance(allowed, Span):
        # Most forks of a tree's rules are just two masks that share out what is allowed.
        low, high = sorted(tally, key=lambda mask: mask & axis.present)
        if low & axis.present and low ^ high == allowed and not low & high:
            yield low, *tally[low], *tally[high]  # type: ignore[misc]
            return
    if is_span := isinstance(allowed, Span):
        missing_atom = allowed.missing
        spans = [
            (start if stop else top, stop - 1, bool(missing), n, w)
            for (start, stop, missing), (n, w) in tally.items()
        ]
    else:
        missing_atom = allowed & axis.missing
        spans = [
            (lowest_atom(run) if run else top, run.bit_length() - 1, mask != run, n, w)
            for mask, (n, w) in tally.items()
            for run in [mask & axis.present]
        ]
    cuts = sorted({end for start, stop, *_ in spans for end in (start - 1, stop)} - {-1})
    for missing_first in (False, True) if missing_atom else (False,):
        stops, n_below, weight_below = _running(
            [(stop, n, w) for _, stop, missing, n, w in spans if missing_first or not missing]
        )
        starts, n_above, weight_above = _running(
            [(-start, n, w) for start, _, missing, n, w in spans if not (missing_first and missing)]
        )
        flag = missing_atom if missing_first else 0
        for cut in cuts:
            below, above = bisect_right(stops, cut), bisect_right(starts, -cut - 1)
            if is_span:
                stop = min(cut + 1, allowed.stop)
                side = allowed.start < stop and Span(allowed.start, stop, flag)
            else:
                run = allowed & axis.present & ((2 << cut) - 1)
                side = run and run | flag
            if side:
                first = n_below[below], weight_below[below]
                yield side, *first, n_above[above], weight_above[above]


def _running(entries: list[tuple[int, float, float]]) -> tuple[list[int], list[float], list[float]]:
    entries.sort()
    return (
        [entry[0] for entry in entries],
        list(accumulate((entry[1] for entry in entries), initial=0.0)),
        list(accumulate((entry[2] for entry in entries), initial=0.0)),
    )


def _subsets(tally: Tally) -> Iterator[Candidate]:
    commonest = sorted(tally, key=lambda mask: -tally[mask][0])[:CATEGORY_CANDIDATES]
    for subset in dict.fromkeys([_even_half(tally), *commonest]):
        inside = [use for mask, use in tally.items() if not mask & ~subset]
        outside = [use for mask, use in tally.items() if not mask & subset]
        yield (
            subset,
            sum(use[0] for use in inside),
            sum(use[1] for use in inside),
            sum(use[0] for use in outside),
            sum(use[1] for use in outside),
        )


def _even_half(tally: Tally) -> int:
    """A union of whole masks that divides none of them, with about half the weight."""
    groups: dict[int, float] = {}
    seen = 0
    for mask, (_, weight) in tally.items():
        for group in [group for group in groups if group & mask] if mask & seen else ():
            mask |= group
            weight += groups.pop(group)
        groups[mask] = weight
        seen |= mask
    half, lead = 0, 0.0
    for group, weight in sorted(groups.items(), key=lambda item: -item[1]):
        if lead <= 0:
            half |= group
        lead += weight if lead <= 0 else -weight
    return half
