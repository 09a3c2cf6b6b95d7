"""Chooses the price of a comparison, and so the size of a list, by cross-validation."""

import math

import numpy as np

from treerules.common.arrays import Array
from treerules.common.threads import spread
from treerules.learning.lists.searcher import Searcher
from treerules.learning.metrics import HeldOutRows
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.sizing import SizedTree

# The usual price is this share of what the tree's cross-validation made it pay for a comparison,
SHARE_FOR_LABELS, SHARE_FOR_OTHERS = 0.75, 1.0
# but at least this share of one row's mistake, or of its mean loss.
LEAST_FOR_LABELS, LEAST_FOR_OTHERS = 0.7, 0.1
# If the tree was held back by a limit, it is at most so many rows, times the root of their number.
LIMITS = ("max_rules", "max_conditions", "max_depth", "max_leaf_nodes")
MOST_WITHIN_LIMITS = 0.1
# Folds stop at this many, or once they have held out this many rows.
MAX_FOLDS, ROWS_ENOUGH = 5, 2000
# The share of the loss that is given up for each e-fold fewer comparisons.
WORTH_OF_BREVITY = 0.05


def usual_price(searcher: Searcher, sized: SizedTree, n_comparisons: int) -> float:
    """For a tree whose list has so many comparisons."""
    tree, target = sized.tree, searcher.rows.target
    weight, n_cases = float(searcher.weights.sum()), searcher.rows.n_cases()
    paid = sized.alpha * weight * (tree.n_leaves - 1) / n_comparisons
    if searcher.recipe.objective == "labels":
        cheapest = min((cost for row in target.costs or () for cost in row if cost), default=1.0)
        share, least, one_row = SHARE_FOR_LABELS, LEAST_FOR_LABELS, cheapest * weight / n_cases
    else:
        mean_loss = float(tree.impurity[0] / tree.weight[0])
        share, least, one_row = SHARE_FOR_OTHERS, LEAST_FOR_OTHERS, mean_loss * weight / n_cases
    if any(searcher.recipe.options.get(name) for name in LIMITS):
        # Any price would give the same tree, so the one that was chosen may be far too high.
        paid = min(paid, MOST_WITHIN_LIMITS * math.sqrt(n_cases) * one_row)
    return max(share * paid, least * one_row)


def chosen_price(
    searcher: Searcher,
    sized: SizedTree,
    usual: float,
    source_rows: Array,
    n_moves: int,
    threads: int,
) -> float:
    """The usual price, twice that if it is clearly better, or 0 for the tree's list as it is.

    Each fold starts from its own tree. `source_rows` numbers the searcher's rows as the folds do.
    """
    assert sized.trials is not None
    prices, budget = (0.0, usual, 2 * usual), searcher.recipe.options["max_rules"]
    folds, n_held = list[tuple[PruningPath, float, Array, Array]](), 0
    for trial, path, alpha in sized.trials.each(sized.alpha):
        kept, held = (np.flatnonzero(part[source_rows]) for part in trial.fold)
        if len(kept) and len(held) and len(folds) < MAX_FOLDS and n_held < ROWS_ENOUGH:
            folds.append((path, alpha, kept, held))
            n_held += len(held)

    def tried(fold: tuple[PruningPath, float, Array, Array]) -> tuple[Array, list[int]]:
        path, alpha, kept, held = fold
        if budget is not None:
            alpha = max(alpha, float(path.alphas[np.argmax(path.n_leaves(path.alphas) <= budget)]))
        boxes, losses, sizes = searcher.list_of(path.subtree(alpha)), [], []
        for price in prices:
            boxes, says = searcher.searched(boxes, kept, price, n_moves)
            losses.append(searcher.losses(says[searcher.fired(boxes, held)], held))
            sizes.append(1 + sum(map(len, boxes)))
        return np.array(losses), sizes

    if not folds:
        return 0.0
    results = spread(tried, folds, threads)
    tested = HeldOutRows.of([searcher.rows.with_features([]).take(fold[3]) for fold in folds])
    as_is, at_usual, at_double = np.concatenate([losses for losses, _ in results], axis=1)
    sizes = np.log([own for _, own in results]).mean(axis=0)
    saved = at_usual - at_double
    best = 2 if tested.mean(saved) > tested.standard_error(saved) else 1
    allowed = tested.mean(as_is) * np.exp(WORTH_OF_BREVITY * (sizes[0] - sizes[best]))
    excess = (at_usual, at_double)[best - 1] - as_is
    # On labels the search is usually the better, so it has the benefit of the doubt.
    doubt = tested.standard_error(excess) if searcher.recipe.objective == "labels" else 0.0
    return prices[best] if tested.mean(as_is + excess) <= allowed + doubt else 0.0
