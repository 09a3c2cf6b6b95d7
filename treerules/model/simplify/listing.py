"""Orders exclusive boxes so that each needs only the conditions that tell it from later ones."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from treerules.model.algebra.axes import atoms_in, lowest_atom
from treerules.model.algebra.box_index import BoxIndex
from treerules.model.algebra.boxes import Box, Space, box_of

# Up to this many boxes the search is wider, and tries a few kinds as the one for `otherwise`.
MAX_BOXES_FOR_TRIALS, KINDS_TRIED = 150, 3
SCATTER = 2_654_435_761


class Entry(NamedTuple):
    """One rule of the list, and the boxes whose rows it takes."""

    box: Box
    taken: list[int]
    n_comparisons: int


class _Comparison(NamedTuple):
    """With the sets of boxes that it shuts out, and that lie wholly within it."""

    axis: int
    mask: int
    outside: int
    inside: int


def as_list(
    space: Space,
    boxes: Sequence[Box],
    kinds: Sequence[int],
    n_last: int,
    keeps_whole: bool,
    n_trials: int = KINDS_TRIED,
) -> list[Entry]:
    """Boxes of one kind may share a rule. The last entry has no conditions.

    The last `n_last` boxes must stay for it. With `keeps_whole`, no box is divided between
    rules, so that their counts can be added up.
    """
    lister = _Lister(space, boxes, kinds, keeps_whole)
    last = ((1 << n_last) - 1) << (len(boxes) - n_last)
    choices = [lister.of_kind[kinds[-1]] if n_last else 0]
    if n_last:
        choices.append(last)
    elif len(boxes) <= MAX_BOXES_FOR_TRIALS:
        choices += [lister.of_kind[kind] for kind, _ in Counter(kinds).most_common(n_trials)]
    lists = map(lister.listed, dict.fromkeys(choices))
    return min(lists, key=lambda own: (sum(entry.n_comparisons for entry in own), len(own)))


class _Lister:
    def __init__(
        self, space: Space, boxes: Sequence[Box], kinds: Sequence[int], keeps_whole: bool
    ) -> None:
        index, self._keeps_whole, self._kinds = BoxIndex(space, boxes), keeps_whole, kinds
        self._all = every = index.real

        @cache
        def comparison(axis: int, mask: int) -> _Comparison:
            outside, rest = every ^ index.meeting({axis: mask}), space.axes[axis].full ^ mask
            return _Comparison(axis, mask, outside, every ^ index.meeting({axis: rest}))

        self._comparisons = [[comparison(*own) for own in space.comparisons(box)] for box in boxes]
        self.of_kind = defaultdict[int, int](int)
        for at, kind in enumerate(kinds):
            self.of_kind[kind] |= 1 << at

    def listed(self, reserved: int) -> list[Entry]:
        """Always takes next the rule that settles most boxes for each comparison.

        A rule gets shorter once the boxes that need one of its comparisons are settled, so it
        waits on one of those at a time. Among few boxes, it looks for other comparisons too.
        """
        left, entries = self._all, list[Entry]()
        queue: list[tuple[float, int]] = []
        waiting = defaultdict[int, list[tuple[int, int]]](list)
        # By box: for each of its comparisons, the obstacles that only that one shuts out.
        reasons: dict[int, list[int]] = {}

        def wait(at: int, obstacles: int) -> None:
            # Scattered, or every rule would wait on the same few boxes.
            start = at * SCATTER % (alive := obstacles & left).bit_length()
            waiting[start + lowest_atom(alive >> start)].append((at, obstacles))

        def offer(at: int) -> tuple[float, list[_Comparison], int]:
            chosen, taken, reasons[at] = self._shortest(at, left)
            for obstacles in reasons[at]:
                wait(at, obstacles)
            return len(chosen) / taken.bit_count(), chosen, taken

        for at in atoms_in(left & ~reserved):
            heapq.heappush(queue, (offer(at)[0], at))
        while left & ~self.of_kind[self._kinds[lowest_atom(left)]]:
            promised, at = heapq.heappop(queue)
            if not left >> at & 1:
                continue
            price, chosen, taken = offer(at)
            if price > promised:
                heapq.heappush(queue, (price, at))
                continue
            entries.append(Entry(box_of(c[:2] for c in chosen), list(atoms_in(taken)), len(chosen)))
            left ^= taken
            for other, obstacles in [
                pair for own in entries[-1].taken for pair in waiting.pop(own, ())
            ]:
                if not left >> other & 1 or obstacles not in reasons[other]:
                    continue
                if obstacles & left and left.bit_count() > MAX_BOXES_FOR_TRIALS:
                    wait(other, obstacles)
                else:
                    heapq.heappush(queue, (offer(other)[0], other))
        return [*entries, Entry({}, list(atoms_in(left)), 0)]

    def _shortest(self, at: int, left: int) -> tuple[list[_Comparison], int, list[int]]:
        """The comparisons that a box needs, the boxes that they take, and why each is needed."""
        kin = self.of_kind[self._kinds[at]] & left
        obstacles = left ^ kin
        while True:
            chosen, reasons = _cover(self._comparisons[at], obstacles)
            met = taken = kin
            for comparison in chosen:
                met, taken = met & ~comparison.outside, taken & comparison.inside
            if not (self._keeps_whole and (divided := met & ~taken & ~obstacles)):
                return chosen, taken, reasons
            obstacles |= divided


def _cover(options: list[_Comparison], obstacles: int) -> tuple[list[_Comparison], list[int]]:
    """Few that shut the obstacles out, and for each the obstacles that only it does."""
    shut = [option.outside & obstacles for option in options]
    picked, rest = [], shut
    while any(rest):
        sizes = list(map(int.bit_count, rest))
        picked.append(best := sizes.index(max(sizes)))
        rest = [own & ~shut[best] for own in rest]
    reasons = []
    for at in picked[::-1]:
        alone = shut[at]
        for other in picked:
            alone &= -1 if other == at else ~shut[other]
        if alone:
            reasons.append(alone)
        else:
            picked.remove(at)
    return [options[at] for at in sorted(picked)], reasons
