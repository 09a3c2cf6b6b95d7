"""The order in which open nodes are grown, and which of them need not be."""

import heapq
import math
from typing import NamedTuple

from treerules.common.arrays import Array
from treerules.learning.grow.layout import CLOSED

# Gains are compared again once the tree is whole, so rounding must drop no contender here.
SLACK = 1 + 1e-9


class Opening(NamedTuple):
    """A node that is still open, in the one-element array `start`. The least `turn` goes first."""

    turn: float
    slot: int
    start: Array


class Frontier:
    """The largest nodes first, so that the threads finish together."""

    def __init__(self, root: Array) -> None:
        self._waiting = [Opening(-math.inf, 0, root)]

    def next(self) -> Opening | None:
        return heapq.heappop(self._waiting) if self._waiting else None

    def add(self, grown: Opening, nodes: Array, still_open: list[tuple[int, Array]]) -> None:
        for slot, start in still_open:
            heapq.heappush(
                self._waiting, Opening(start["start"][0] - start["stop"][0], slot, start)
            )


class BestFirst(Frontier):
    """For binary splits, made one at a time.

    A best-first tree takes splits in the order of the least gain on the way to each. So once it has
    enough that beat a node's parent, or the node's own impurity, that node is never split.
    """

    def __init__(self, root: Array, max_leaves: int) -> None:
        super().__init__(root)
        self._best = [-math.inf] * max(1, max_leaves - 1)

    def next(self) -> Opening | None:
        while (opening := super().next()) and -opening.turn * SLACK < self._best[0]:
            opening.start["feature"] = CLOSED
        return opening

    def add(self, grown: Opening, nodes: Array, still_open: list[tuple[int, Array]]) -> None:
        if len(nodes) > 1:
            own, first, second = nodes["impurity"].tolist()
            least = min(-grown.turn, max(0.0, own - (first + second)))
            heapq.heappushpop(self._best, least)
            for slot, start in still_open:
                turn = -min(least, float(start["impurity"][0]))
                heapq.heappush(self._waiting, Opening(turn, slot, start))
