"""The flat multiway tree structure that learned trees and plans share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treerules.model.algebra.axes import Axis, CategoryAxis, OrderedAxis, mask_of
from treerules.model.algebra.boxes import Box, Space
from treerules.model.features import Feature

LEAF = -1
NO_ROUTES = -1


class Splits(NamedTuple):
    """One entry per node. Node 0 is the root; a node's children are neighbours and follow it.

    On an ordered feature a value takes the first child whose `upper` it does not exceed, and a
    missing one takes branch `missing_branch`. On any other, a value takes branch
    `routes[route_start + code]`. Both already allow for stand-ins, so they apply to raw values.
    """

    feature: NDArray[np.int32]
    first_child: NDArray[np.int32]
    n_children: NDArray[np.int32]
    upper: NDArray[np.float64]
    missing_branch: NDArray[np.int32]
    route_start: NDArray[np.int64]
    routes: NDArray[np.uint16]

    @classmethod
    def of_leaves(cls, n_nodes: int, n_routes: int = 0) -> "Splits":
        return cls(
            np.full(n_nodes, LEAF, np.int32),
            np.zeros(n_nodes, np.int32),
            np.zeros(n_nodes, np.int32),
            np.full(n_nodes, np.inf),
            np.zeros(n_nodes, np.int32),
            np.full(n_nodes, NO_ROUTES, np.int64),
            np.zeros(n_routes, np.uint16),
        )

    def children(self, node: int) -> range:
        first = int(self.first_child[node])
        return range(first, first + int(self.n_children[node]))

    def children_of_all(self, nodes: NDArray[np.intp]) -> NDArray[np.intp]:
        sizes = self.n_children[nodes]
        starts = self.first_child[nodes] - (np.cumsum(sizes) - sizes)
        return np.asarray(np.repeat(starts, sizes) + np.arange(sizes.sum()))

    def parents(self) -> NDArray[np.intp]:
        """The root is its own parent."""
        nodes, parents = np.arange(len(self.feature)), np.zeros(len(self.feature), np.intp)
        parents[self.children_of_all(nodes)] = np.repeat(nodes, self.n_children)
        return parents

    def levels(self) -> list[NDArray[np.intp]]:
        """The nodes at each depth that the root leads to."""
        levels = [np.zeros(1, np.intp)]
        ends = 1 + np.cumsum(self.n_children)
        if np.array_equal(self.first_child, ends - self.n_children):
            # Numbered level by level, as a pruned tree is, so each level is one run of nodes.
            stop = 1
            while (end := int(ends[stop - 1])) > stop:
                levels.append(np.arange(stop, end))
                stop = end
            return levels
        while len(below := self.children_of_all(levels[-1])):
            levels.append(below)
        return levels

    def space(self, features: Sequence[Feature]) -> Space:
        """The space in which every branch is a mask."""
        inner = np.flatnonzero(self.feature != LEAF)
        tested = np.repeat(self.feature[inner], self.n_children[inner])
        uppers = self.upper[self.children_of_all(inner)]
        return Space(
            [
                OrderedAxis(feature, uppers[tested == index].tolist())
                if feature.is_ordered
                else CategoryAxis(feature)
                for index, feature in enumerate(features)
            ]
        )

    def branch_masks(self, node: int, axis: Axis) -> list[int]:
        """The atoms of the tested axis that each child of a node takes."""
        children = self.children(node)
        if isinstance(axis, CategoryAxis):
            routes = self.routes[self.route_start[node] :][: axis.n_atoms]
            return [mask_of(routes == branch) & axis.full for branch in range(len(children))]
        masks, below = [], 0
        for upper in self.upper[children.start : children.stop].tolist():
            masks.append(axis.up_to(upper) & ~below)
            below |= masks[-1]
        masks[self.missing_branch[node]] |= axis.missing
        return masks

    def regions(self, space: Space) -> Iterator[tuple[int, Box]]:
        """Each node that some row can reach, with the box of those rows, depth first."""
        pending: list[tuple[int, Box]] = [(0, {})]
        tested = self.feature.tolist()
        while pending:
            node, box = pending.pop()
            yield node, box
            if (axis := tested[node]) != LEAF:
                allowed = space.along(box, axis)
                masks = self.branch_masks(node, space.axes[axis])
                branches = [
                    (child, space.with_mask(box, axis, mask & allowed))
                    for child, mask in zip(self.children(node), masks, strict=True)
                    if mask & allowed
                ]
                pending += reversed(branches)
