"""Cuts a tree back to a reviewer's budget."""

import numpy as np
from numpy.typing import NDArray

from treerules.model.conditions import count_comparisons
from treerules.model.tree import Tree


def with_short_rules(tree: Tree, max_conditions: int) -> Tree:
    """Removes each split that would make a rule too long."""
    space = tree.splits.space(tree.features)
    to_leaf = tree.is_leaf.copy()
    for node, box in tree.splits.regions(space):
        if sum(map(count_comparisons, space.conditions(box))) > max_conditions:
            to_leaf[tree.parent[node]] = True
    return tree.pruned(to_leaf)


class BestSubtrees:
    """The cheapest subtree with each number of leaves, which a pruning path may skip."""

    def __init__(self, tree: Tree, own_cost: NDArray[np.float64], max_leaves: int) -> None:
        self.tree = tree
        # For each node and each of its children in turn: the leaves it gets out of each total.
        self._shares: dict[int, list[NDArray[np.intp]]] = {}
        least: dict[int, NDArray[np.float64]] = {}
        for node in reversed(range(tree.n_nodes)):
            costs, self._shares[node] = np.zeros(1), []
            for child in tree.splits.children(node):
                own = least.pop(child)
                size = min(len(costs) + len(own) - 1, max_leaves + 1)
                joined, share = np.full(size, np.inf), np.zeros(size, np.intp)
                for leaves in range(1, min(len(own), size)):
                    totals = costs[: size - leaves] + own[leaves]
                    better = leaves + np.flatnonzero(totals < joined[leaves : leaves + len(totals)])
                    joined[better], share[better] = totals[better - leaves], leaves
                costs = joined
                self._shares[node].append(share)
            least[node] = np.concatenate([[np.inf, own_cost[node]], costs[2:]])
        self.costs = least[0]

    def with_at_most(self, n_leaves: int) -> tuple[Tree, float]:
        """The subtree and its cost."""
        costs = self.costs[: n_leaves + 1]
        fewest = int(np.argmax(costs <= costs.min() * (1 + 1e-9)))
        to_leaf, pending = np.ones(self.tree.n_nodes, np.bool_), [(0, fewest)]
        while pending:
            node, leaves = pending.pop()
            if leaves > 1:
                to_leaf[node] = False
                children = self.tree.splits.children(node)
                for child, share in zip(children[::-1], self._shares[node][::-1], strict=True):
                    pending.append((child, int(share[leaves])))
                    leaves -= int(share[leaves])
        return self.tree.pruned(to_leaf), float(costs[fewest])
