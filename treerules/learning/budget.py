"""Finds the best rules that number no more than a reviewer will read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.growing import TreeBuilder
from treerules.learning.prune.budgets import BestSubtrees
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.rulemaking import FinishedTree
from treerules.learning.sizing import SizedTree
from treerules.model.evidence import weighted
from treerules.model.tree import Tree

# Simplifying may bring a tree with this many times the leaves within a budget of rules.
LEAVES_PER_RULE = 1.5


def within_budget(
    rules: FinishedTree, sized: SizedTree, growing: TreeBuilder, max_rules: int
) -> FinishedTree:
    """The tree with the least training cost whose rules, once simplified, are few enough."""
    recipe, most = rules.recipe, int(max_rules * LEAVES_PER_RULE)
    path = PruningPath(rules.pruned, recipe.cost)
    alpha = float(path.alphas[np.argmax(path.n_leaves(path.alphas) <= max_rules)])
    is_ranking = recipe.ranks_two(rules.pruned.target)

    def rivals() -> Iterator[Tree]:
        yield rules.pruned
        if recipe.looks_ahead:
            yield sized.path.subtree(sized.alpha)
            yield from (growing.with_lookahead(alpha * factor) for factor in (0.25, 0.5, 1.0))

    best: tuple[float, FinishedTree] | None = None
    for rival in rivals():
        # Weaker splits are in no subtree this small, and would only slow the search.
        trimmed = _trimmed(PruningPath(rival, recipe.cost), 4 * most)
        path = PruningPath(trimmed, recipe.cost)
        costs = _ranking_costs(trimmed, _trimmed(path, 2 * most)) if is_ranking else path.own_cost
        subtrees = BestSubtrees(trimmed, costs, most)
        for n_leaves in range(max_rules, most + 1):
            subtree, total = subtrees.with_at_most(n_leaves)
            if is_ranking:
                total = float(_ranking_costs(subtree, subtree)[subtree.is_leaf].sum())
            if best is None or total < best[0] * (1 - 1e-9):
                candidate = replace(rules, pruned=subtree)
                if not candidate.number_at_most(max_rules):
                    break
                best = total, candidate
    assert best is not None
    return best[1]


def _trimmed(path: PruningPath, n_leaves: int) -> Tree:
    """The smallest subtree on the path that has more leaves, or else the largest."""
    sizes = path.n_leaves(path.alphas)
    return path.subtree(float(path.alphas[max(0, int(np.argmax(sizes <= n_leaves)) - 1)]))


def _ranking_costs(tree: Tree, ranking: Tree) -> Array:
    """What each node would cost as a leaf, averaged over cut-offs at the scores of `ranking`.

    Summed over a tree's leaves with its own scores, this falls in step with its AUC (Hand, 2009).
    """
    mass = weighted(tree.target, tree.counts) / tree.weight[0]
    cutoffs, shares = ranking.scores[ranking.is_leaf, 1], ranking.weight[ranking.is_leaf]
    costs = np.minimum(mass[:, 1:] * (1 - cutoffs), mass[:, :1] * cutoffs)
    return np.asarray(costs @ shares / shares.sum())
