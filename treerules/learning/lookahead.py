"""Grows a tree in which each split is chosen by the best pruned subtree that it leads to."""

from dataclasses import replace

import numpy as np

from treerules.core.jit import Kernel
from treerules.core.threads import spread
from treerules.grow.grower import Assembly, Grower, Piece
from treerules.grow.layout import Array
from treerules.grow.sample import MIN_CELLS_FOR_THREADS, Sample
from treerules.grow.settings import Growth
from treerules.prune.cost_complexity import Cost

CANDIDATES = 4
# In leaves. A split other than the greedy one must save this much, or it is likely just luck.
MARGIN = 1.0


@Kernel
def _least_cost(nodes: Array, errors: float, impurity: float, leaf: float, costs: Array) -> float:
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        own, below = errors * node["errors"] + impurity * node["impurity"] + leaf, 0.0
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            below += costs[child]
        costs[at] = min(own, below) if node["n_children"] else own
    return float(costs[0])


def grow_with_lookahead(
    sample: Sample, growth: Growth, cost: Cost, alpha: float, max_depth: int | None, threads: int
) -> Piece:
    """Where no split pays for itself at this alpha, or below `max_depth`, it grows greedily."""
    grower, lists = Grower(sample, growth), sample.lists
    # A node that costs less than a leaf is pruned whatever grows below it.
    hopeless = alpha if cost.errors else 0.0
    scout = Grower(sample, replace(growth, min_errors=hopeless, max_depth=max_depth))
    leaf = alpha * grower.row_weight * sample.n_cases

    def least_cost(piece: Piece) -> float:
        return _least_cost(
            piece.nodes, cost.errors, cost.impurity, leaf, np.empty(len(piece.nodes))
        )

    def best_feature(start: Array) -> int | None:
        alone, found = scout.score_features(start)
        ranking = np.argsort(-found["net_gain"], kind="stable")[:CANDIDATES]
        features = [f for f in ranking.tolist() if found["gain"][f] > -np.inf]
        stretch = lists[:, start["start"][0] : start["stop"][0]]
        shifted = start.copy()
        shifted["start"], shifted["stop"] = 0, stretch.shape[1]
        costs = spread(
            lambda f: least_cost(scout.piece(stretch.copy(), shifted, f)),
            features,
            threads if stretch.size >= MIN_CELLS_FOR_THREADS // 4 else 1,
        )
        chosen, least = None, least_cost(alone)
        for feature, total in zip(features, costs, strict=True):
            if (total := total + MARGIN * leaf * (feature != features[0])) < least * (1 - 1e-9):
                chosen, least = feature, total
        return chosen

    assembly, waiting = Assembly(), [(0, grower.root())]
    while waiting:
        slot, start = waiting.pop()
        feature = best_feature(start)
        piece = (
            grower.piece(lists, start)
            if feature is None
            else grower.piece(lists, start, feature, 1)
        )
        waiting += assembly.add(slot, piece)
    return assembly.joined()
