"""Cost-complexity pruning (Breiman and others, 1984).

Alpha is the price of a leaf, as a share of the tree's weight, as in scikit-learn.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treerules.common.arrays import Floats
from treerules.common.jit import Kernel
from treerules.model.tree import Tree

# Alphas this close are one step of the path.
TIE = 1e-9


class Cost(NamedTuple):
    """How much of a leaf's errors and of its impurity make up its cost."""

    errors: float
    impurity: float

    def of(self, errors: Any, impurity: Any) -> Any:
        return self.errors * errors + self.impurity * impurity


COSTS = {"errors": Cost(1.0, 0.0), "impurity": Cost(0.0, 1.0)}


@Kernel
def _collapse_weakest_links(
    first_child: Any, n_children: Any, parent: Any, own: Floats, work: Floats, alphas: Floats
) -> None:
    """Each node tracks the weakest link below it, so a step costs one walk down and one back up."""
    cost, leaves, link, weakest = work[0], work[1], work[2], work[3]
    node, is_building, alpha = len(own) - 1, True, 0.0
    while True:
        cost[node], leaves[node], link[node], weakest[node] = own[node], 1.0, np.inf, np.inf
        if n_children[node] and alphas[node] == np.inf:
            cost[node] = leaves[node] = 0.0
            for child in range(first_child[node], first_child[node] + n_children[node]):
                cost[node] += cost[child]
                leaves[node] += leaves[child]
                weakest[node] = min(weakest[node], weakest[child])
            link[node] = (own[node] - cost[node]) / (leaves[node] - 1)
            weakest[node] = min(weakest[node], link[node])
        if node:
            node = node - 1 if is_building else parent[node]
            continue
        if weakest[0] == np.inf:
            return
        # Coming from the root, the largest of equally weak subtrees is met first.
        is_building, least = False, weakest[0]
        while link[node] > least + TIE * abs(least):
            node = first_child[node]
            while weakest[node] != least:
                node += 1
        if least > alpha * (1 + TIE) + 1e-13 * own[0]:
            alpha = least
        alphas[node] = alpha


@dataclass(frozen=True)
class PruningPath:
    """The nested subtrees of a tree, each of which is the best over some range of alpha."""

    tree: Tree
    cost: Cost

    @cached_property
    def own_cost(self) -> Floats:
        return np.asarray(self.cost.of(self.tree.errors, self.tree.impurity) / self.tree.weight[0])

    @cached_property
    def leaf_from(self) -> Floats:
        """For each node, the least alpha at which it is a leaf, or gone."""
        tree = self.tree
        alphas = np.where(tree.is_leaf, 0.0, np.inf)
        work = np.empty((4, tree.n_nodes))
        splits = tree.splits
        _collapse_weakest_links(
            splits.first_child, splits.n_children, tree.parent, self.own_cost, work, alphas
        )
        for level in tree.levels[1:]:
            alphas[level] = np.minimum(alphas[level], alphas[tree.parent[level]])
        return alphas

    @cached_property
    def alphas(self) -> Floats:
        """Where each subtree's range starts, from 0 up to the root alone."""
        return np.unique(self.leaf_from)

    def total(self, per_node: Floats, alphas: Floats) -> Floats:
        """The sum over the leaves of the subtree at each of some ascending alphas."""
        start = np.searchsorted(alphas, self.leaf_from)
        stop = start[self.tree.parent]
        stop[0] = len(alphas)
        size = len(alphas) + 1
        return np.cumsum(np.bincount(start, per_node, size) - np.bincount(stop, per_node, size))[
            :-1
        ]

    def n_leaves(self, alphas: Floats) -> NDArray[np.int64]:
        return self.total(np.ones(self.tree.n_nodes), alphas).astype(np.int64)

    def leaves_at(self, alpha: float, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        """The leaves that have absorbed some nodes by this alpha."""
        nodes, parent, climbing = nodes.copy(), self.tree.parent, np.arange(len(nodes))
        while len(climbing):
            own = nodes[climbing]
            climbing = climbing[(own > 0) & (self.leaf_from[parent[own]] <= alpha)]
            nodes[climbing] = parent[nodes[climbing]]
        return nodes

    def subtree(self, alpha: float) -> Tree:
        return self.tree.pruned(self.leaf_from <= alpha * (1 + TIE))
