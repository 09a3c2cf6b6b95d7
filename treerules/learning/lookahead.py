"""Grows a tree in which each split is chosen by the best pruned subtree that it leads to."""

from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import Kernel
from treerules.common.threads import spread
from treerules.learning.grow.grower import Assembly, Grower, Piece
from treerules.learning.grow.layout import CLOSED
from treerules.learning.grow.sample import MIN_CELLS_FOR_THREADS, Sample
from treerules.learning.grow.settings import Growth
from treerules.learning.prune.cost_complexity import Cost

# A node tries one split for every so many rows in the table, within these bounds,
ROWS_PER_CANDIDATE, FEW_CANDIDATES, MAX_CANDIDATES = 25, 8, 16
# but only the few for scores, where luck is harder to tell; and on a large table, as many as
# complete this many cells at the root.
CELLS_COMPLETED, MIN_CANDIDATES = 1_600_000, 4
# Each feature offers its best split in each of this many parts of its range, and this many in all.
WINDOWS, PER_FEATURE = 8, 3
# In leaves. For scores, a split other than the greedy one must save this much.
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
    hopeless = {"min_errors" if cost.errors else "min_total_impurity": alpha}
    scout = Grower(sample, replace(growth, max_depth=max_depth, **hopeless))  # type: ignore[arg-type]
    leaf = alpha * grower.row_weight * sample.n_cases
    margin = 0.0 if cost.errors else MARGIN * leaf
    wanted = max(FEW_CANDIDATES, sample.n_cases // ROWS_PER_CANDIDATE if cost.errors else 0)
    n_candidates = min(wanted, MAX_CANDIDATES, max(MIN_CANDIDATES, CELLS_COMPLETED // lists.size))

    def least_cost(piece: Piece) -> float:
        return _least_cost(
            piece.nodes, cost.errors, cost.impurity, leaf, np.empty(len(piece.nodes))
        )

    def completed_cost(stretch: Array, start: Array, feature: int) -> float:
        shifted = start.copy()
        shifted["start"], shifted["stop"] = 0, stretch.shape[1]
        return least_cost(scout.piece(stretch.copy(), shifted, feature))

    def best_split(start: Array) -> tuple[Array, int] | None:
        starts = np.repeat(start, WINDOWS)
        starts["window"], starts["n_windows"] = range(WINDOWS), WINDOWS
        gains = np.empty((len(sample.dataset.features), WINDOWS))
        for window in range(WINDOWS):
            alone, found = scout.score_features(starts[window : window + 1])
            if alone.nodes["feature"][0] == CLOSED:
                return None
            gains[:, window] = found["net_gain"]
        gains = np.round(gains / alone.nodes["impurity"][0], 9)
        np.put_along_axis(gains, np.argsort(-gains, 1, kind="stable")[:, PER_FEATURE:], -np.inf, 1)
        ranking = np.argsort(-gains, axis=None, kind="stable")[:n_candidates].tolist()
        splits = [
            (starts[at % WINDOWS :][:1], at // WINDOWS)
            for at in ranking
            if gains.flat[at] > -np.inf
        ]
        stretch = lists[:, start["start"][0] : start["stop"][0]]
        costs = spread(
            lambda split: completed_cost(stretch, *split),
            splits,
            threads if stretch.size >= MIN_CELLS_FOR_THREADS // 4 else 1,
        )
        chosen, least = None, least_cost(alone)
        for at, (split, total) in enumerate(zip(splits, costs, strict=True)):
            if (total := total + margin * (at > 0)) < least * (1 - 1e-9):
                chosen, least = split, total
        return chosen

    assembly, waiting = Assembly(), [(0, grower.root())]
    while waiting:
        slot, start = waiting.pop()
        split = best_split(start)
        piece = grower.piece(lists, start) if split is None else grower.piece(lists, *split, 1)
        waiting += assembly.add(slot, piece)
    return assembly.joined()
