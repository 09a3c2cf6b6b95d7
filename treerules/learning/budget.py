"""Finds the best rules that number no more than a reviewer will read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from treerules.learning.cutoffs import Cutoffs
from treerules.learning.grow.finishing import with_labels
from treerules.learning.growing import TreeBuilder
from treerules.learning.prune.budgets import BestSubtrees
from treerules.learning.prune.cost_complexity import Cost, PruningPath
from treerules.learning.rulemaking import FinishedTree
from treerules.learning.sizing import SizedTree
from treerules.model.tree import Tree

# Simplifying may bring a tree with this many times the leaves within a budget of rules.
LEAVES_PER_RULE = 1.5
# Rivals look ahead with these shares of the price at which the tree just fits the budget.
PRICES = (0.25, 0.5, 1.0)


def within_budget(
    rules: FinishedTree,
    sized: SizedTree,
    growing: TreeBuilder,
    max_rules: int,
    cutoffs: Cutoffs | None = None,
) -> FinishedTree:
    """The tree with the least training cost whose rules, once simplified, are few enough."""
    recipe, most = rules.recipe, int(max_rules * LEAVES_PER_RULE)
    path = PruningPath(rules.pruned, recipe.cost)
    alpha = _price_to_fit(path, max_rules)
    is_ranking = cutoffs is None and recipe.ranks_two(rules.pruned.target)

    def rivals() -> Iterator[Tree]:
        yield rules.pruned
        if recipe.looks_ahead:
            yield sized.path.subtree(sized.alpha)
        if cutoffs and recipe.searches:
            yield from _aimed_at(cutoffs.typical, growing, max_rules)
        elif recipe.looks_ahead:
            yield from (growing.with_lookahead(alpha * factor) for factor in PRICES)

    best: tuple[float, FinishedTree] | None = None
    for rival in rivals():
        # Weaker splits are in no subtree this small, and would only slow the search.
        trimmed = _trimmed(PruningPath(rival, recipe.cost), 4 * most)
        path = PruningPath(trimmed, recipe.cost)
        aim = Cutoffs.at_leaves(_trimmed(path, 2 * most)) if is_ranking else cutoffs
        subtrees = BestSubtrees(trimmed, aim.costs(trimmed) if aim else path.own_cost, most)
        for n_leaves in range(max_rules, most + 1):
            subtree, total = subtrees.with_at_most(n_leaves)
            if is_ranking:
                total = float(Cutoffs.at_leaves(subtree).costs(subtree)[subtree.is_leaf].sum())
            if best is None or total < best[0] * (1 - 1e-9):
                candidate = replace(rules, pruned=subtree)
                if not candidate.number_at_most(max_rules):
                    break
                best = total, candidate
    assert best is not None
    return best[1]


def _aimed_at(cutoff: float, growing: TreeBuilder, max_rules: int) -> Iterator[Tree]:
    """Trees grown with the labels weighted so that they tie at the cut-off."""
    sample, recipe = growing.sample.copy(), growing.recipe
    if not recipe.looks_ahead:
        sample.sort_again(growing.threads)
    target = replace(sample.dataset.target, class_weights=(cutoff, 1 - cutoff))
    sample = replace(sample, dataset=replace(sample.dataset, target=target))
    growing = replace(growing, sample=sample)
    path = PruningPath(growing.greedy(), recipe.cost)
    alpha = _price_to_fit(path, max_rules)
    trees = [path.tree]
    if recipe.looks_ahead:
        trees += [growing.with_lookahead(alpha * factor) for factor in PRICES]
    for tree in trees:
        yield with_labels(
            replace(tree, target=replace(target, class_weights=None), outcome=tree.outcome.copy())
        )


def _price_to_fit(path: PruningPath, n_leaves: int) -> float:
    return float(path.alphas[np.argmax(path.n_leaves(path.alphas) <= n_leaves)])


def _trimmed(path: PruningPath, n_leaves: int) -> Tree:
    """The smallest subtree on the path that has more leaves, or else the largest."""
    sizes = path.n_leaves(path.alphas)
    return path.subtree(float(path.alphas[max(0, int(np.argmax(sizes <= n_leaves)) - 1)]))


def shared_out(
    trees: Sequence[Tree], cost: Cost, cutoffs: Cutoffs | None, n_rules: int
) -> list[int]:
    """How many of the rules each tree gets, for the least cost in all. Each gets at least one."""
    # For each number of rules so far: the least cost, and how they are shared.
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
    for whole in trees:
        tree = _trimmed(PruningPath(whole, cost), 4 * n_rules)
        costs = cutoffs.costs(tree) if cutoffs else PruningPath(tree, cost).own_cost
        curve = BestSubtrees(tree, costs * tree.weight[0], n_rules).costs.tolist()
        earlier, best = best, {}
        for used, (total, shares) in earlier.items():
            for own in range(1, min(len(curve), n_rules - used + 1)):
                way = total + curve[own], [*shares, own]
                best[used + own] = min(best.get(used + own, way), way)
    return min(best.values())[1]
