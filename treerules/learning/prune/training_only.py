"""Ways to cut a tree back that need nothing but its own counts."""

import heapq

import numpy as np

from treerules.model.tree import Tree


def pessimistic(tree: Tree, row_weight: float = 1.0) -> Tree:
    """Quinlan (1987): top down, with half an error per leaf and one standard error's slack."""
    own, rows = tree.errors / row_weight + 0.5, tree.weight / row_weight
    subtree = tree.sum_upwards(np.where(rows > 0, own, 0.0))
    spread = np.sqrt(np.maximum(subtree * (1 - subtree / np.maximum(rows, 1e-300)), 0))
    return tree.pruned(own <= subtree + spread)


def best_first(tree: Tree, max_leaves: int) -> Tree:
    """The tree that would have grown had the largest gain always been taken next."""
    to_leaf = np.ones(tree.n_nodes, np.bool_)
    frontier, n_leaves = [(0.0, 0)], 1
    while frontier and n_leaves < max_leaves:
        _, node = heapq.heappop(frontier)
        children = tree.splits.children(node)
        if children and n_leaves + len(children) - 1 <= max_leaves:
            to_leaf[node] = False
            n_leaves += len(children) - 1
            for child in children:
                heapq.heappush(frontier, (-float(tree.gain[child]), child))
    return tree.pruned(to_leaf)
