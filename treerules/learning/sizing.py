"""Chooses a tree's size by cross-validating its pruning path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.threads import spread
from treerules.learning.folds import Fold, folds_for
from treerules.learning.growing import TreeBuilder
from treerules.learning.metrics import Score
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.recipes import MAX_CELLS_FOR_SEARCH, Recipe
from treerules.learning.trials import Trial, Trials
from treerules.model.tree import Tree

# Cross-validation is repeated until it has held out about this many rows,
ROWS_WORTH_REPEATING = 12_000
MAX_REPEATS = 4
# and the default learner stops it early once it has held out this many.
ROWS_ENOUGH = 40_000
# Beyond this many cells, each fold borrows the sample's own lists, which are then sorted again.
MAX_CELLS_COPIED = 50_000_000
MAX_STEPS = 60
# The named algorithms take the smallest subtree this close to the best.
STANDARD_ERRORS = 0.5
# The least of a ragged curve is mostly luck, so the default learner averages held-out loss over
# alphas this far apart in their logarithm: widely where trees explain all, less where they explain
# little and the curve's dip is narrow.
WIDE, NARROW = 1.1, 0.35
GRID_STEP = 0.2
# For each loss, as shares of the root's: what each e-fold growth in leaves must remove, and the
# most that is ever given up for size.
TERMS = {
    "errors": (0.07, 0.018),
    "squared_error": (0.04, 0.028),
    "absolute_error": (0.02, 0.018),
    "log_loss": (0.012, 0.018),
    "auc": (0.005, 0.018),
}
# Nor are more than this many standard errors given up, or this share of what trees can gain.
MAX_SACRIFICE = 2.5
MAX_SHARE_OF_GAIN = 0.15
# A large table has hardly any standard error, so this share of the best loss may always go.
SLACK_FOR_LABELS, SLACK_FOR_NUMBERS = 0.025, 0.2
# Whoever sets a budget has said how many rules they will read.
PRICE_WITHIN_BUDGET = 0.1
# Below this AUC, lookahead finds more noise than order.
CLEAR_RANKING = 0.9
# To count as signal, some subtree must beat the baseline by this many standard errors.
MIN_SIGNAL = 1.0
# More is asked of AUC, which does not punish a tree for fitting noise; and log loss, which does,
# may then be worse by only so many.
MIN_RANKING_SIGNAL = 3.5
MAX_OVERCONFIDENCE = 2.0
# In a table too small to validate, a leaf must save this many rows' errors,
TINY_ERRORS = 0.45
# or this share of all the impurity.
TINY_SHARE = 0.05


class Step(NamedTuple):
    """One subtree on the pruning path. Without cross-validation the last two are None."""

    alpha: float
    leaves: int
    training_loss: float
    score: float | None
    standard_error: float | None


@dataclass(frozen=True)
class SizedTree:
    """`path` is the greedy tree's, and `recipe` has the objective that was settled on."""

    tree: Tree
    path: PruningPath
    recipe: Recipe
    alpha: float = 0.0
    trials: Trials | None = None


def sized_tree(growing: TreeBuilder, progress: Callable[[float], None]) -> SizedTree:
    recipe = growing.recipe
    trials = [] if recipe.is_tiny else _trials(growing, progress)
    grown = growing.greedy()
    sized = _chosen(grown, trials, recipe, growing.sample.n_cases)
    trials_run = sized.trials
    if trials_run and trials_run.loss == "auc":
        is_clear = 1 - trials_run.means(np.array([sized.alpha]))[0] >= CLEAR_RANKING
        sized = sized if is_clear else replace(sized, recipe=replace(sized.recipe, is_small=False))
    if not sized.recipe.looks_ahead or sized.tree.n_nodes == 1:
        return sized
    # With a leaf for free, every completion would fit the rows perfectly and tie.
    floor = grown.impurity[0] / grown.weight[0] * 1e-3 if recipe.is_regression else 0.5
    searched = growing.with_lookahead(max(sized.alpha, floor / growing.sample.n_cases))
    return replace(sized, tree=PruningPath(searched, sized.recipe.cost).subtree(sized.alpha))


def _trials(growing: TreeBuilder, progress: Callable[[float], None]) -> list[Trial]:
    sample, recipe, threads = growing.sample, growing.recipe, growing.threads
    rows = sample.rows_as_dataset()
    repeats = int(np.clip(ROWS_WORTH_REPEATING // sample.n_cases, 1, MAX_REPEATS))
    enough = ROWS_ENOUGH if recipe.searches else len(rows) * repeats
    folds = folds_for(rows, recipe.options["cv"], recipe.seed, enough, repeats)
    in_place = sample.lists.size > MAX_CELLS_COPIED and len(rows) == len(sample.dataset)
    is_large = in_place or sample.lists.size > MAX_CELLS_FOR_SEARCH
    greedy = replace(recipe, is_small=False)

    def trial(numbered: tuple[int, Fold]) -> Trial:
        at, fold = numbered
        is_kept = np.zeros(len(sample.dataset), np.bool_)
        is_kept[sample.rows[fold.kept]] = True
        own = sample.subset(is_kept, in_place)
        tree = TreeBuilder(own, greedy, threads if is_large else 1, growing.pruning_rows).greedy()
        if in_place:
            sample.sort_again(threads)
        progress((at + 1) / (len(folds) + 1))
        return Trial(tree, fold, rows)

    return spread(trial, enumerate(folds), 1 if is_large else threads)


def _chosen(grown: Tree, tested: list[Trial], recipe: Recipe, n_cases: int) -> SizedTree:
    path = PruningPath(grown, recipe.cost)
    alphas = candidate_alphas(path)
    if not tested:
        price = TINY_SHARE * path.own_cost[0]
        if recipe.loss == "errors":
            price = TINY_ERRORS / n_cases
        # The smallest tree that is more than a root is always worth showing.
        alpha = min(price, float(alphas[max(0, len(alphas) - 2)]))
        return SizedTree(path.subtree(alpha), path, recipe, alpha)
    # What a leaf can save by chance is a number of rows, whatever the size of the fold.
    weight = float(grown.weight[0]) if recipe.searches else None
    trials = Trials(
        tested, recipe.cost, "auc" if recipe.ranks_two(grown.target) else recipe.loss, weight
    )
    if (given := recipe.options["standard_errors"]) is None and recipe.searches:
        alpha = _worth_its_size(trials, path, recipe) if len(alphas) > 1 else 0.0
    else:
        means = trials.means(alphas)
        errors = STANDARD_ERRORS if given is None else given
        alpha = float(alphas[_near_the_best(trials, alphas, means, errors)][-1])
    return SizedTree(path.subtree(alpha), path, recipe, alpha, trials)


def _near_the_best(trials: Trials, alphas: Array, means: Array, standard_errors: float) -> Array:
    error = trials.standard_error(float(alphas[means.argmin()]))
    return np.asarray(means <= means.min() + 1e-11 * means.max() + standard_errors * error)


def _worth_its_size(trials: Trials, path: PruningPath, recipe: Recipe) -> float:
    """Infinite if no subtree is better than the root."""
    top = math.log(path.alphas[-1])
    bottom = max(math.log(path.alphas[1]) - WIDE, top - 25)
    logs = np.arange(top - GRID_STEP / 2, bottom, -GRID_STEP)[::-1]
    alphas = np.exp(logs)
    *raw, at_root = trials.means(np.append(alphas, np.inf))
    if min(raw) >= at_root * (1 - 1e-9):
        return math.inf
    explained = 1 - min(raw) / at_root
    width = NARROW + (WIDE - NARROW) * explained
    nearness = np.exp(-0.5 * ((logs[:, None] - logs) / width) ** 2)
    nearness /= nearness.sum(axis=1, keepdims=True)
    means, sizes = nearness @ raw, nearness @ np.log(path.n_leaves(alphas))
    # Most of a log loss is chance that no model can remove.
    at_stake = at_root * (explained if trials.loss == "log_loss" else 1.0)
    price, most = (share * at_stake for share in TERMS[trials.loss])
    if recipe.options["max_rules"] is not None:
        price *= PRICE_WITHIN_BUDGET
    is_affordable = _near_the_best(trials, alphas, means, MAX_SACRIFICE)
    slack = SLACK_FOR_LABELS if path.tree.target.labels else SLACK_FOR_NUMBERS
    is_affordable |= means <= means.min() * (1 + slack)
    is_affordable &= means <= means.min() + min(most, MAX_SHARE_OF_GAIN * explained * at_root)
    # Of equals, the largest alpha.
    totals = np.where(is_affordable, means + price * sizes, np.inf) - 1e-9 * at_root * logs
    alpha = float(alphas[totals.argmin()])
    rivals = [alpha, float(alphas[np.argmin(raw)])]
    rivals += [own for own in candidate_alphas(path)[-5:-1].tolist() if own > alpha]
    return alpha if _is_signal(trials, rivals, bool(path.tree.target.labels)) else math.inf


def _is_signal(trials: Trials, alphas: list[float], has_labels: bool) -> bool:
    """Whether a subtree beats the root by more than luck. The first alpha is the chosen one."""
    # Noise can win on errors by luck, but hardly on a proper score.
    proper = "log_loss" if has_labels else trials.loss
    if any(trials.advantage(alpha, proper) >= MIN_SIGNAL for alpha in alphas):
        return True
    return trials.loss == "auc" and (
        trials.advantage(alphas[0], "auc") >= MIN_RANKING_SIGNAL
        and trials.advantage(alphas[0], proper) > -MAX_OVERCONFIDENCE
    )


def candidate_alphas(path: PruningPath) -> Array:
    """One inside each subtree's range; of a long path, all the small subtrees and some others."""
    alphas = np.append(np.sqrt(path.alphas[:-1]) * np.sqrt(path.alphas[1:]), np.inf)
    from_end = np.geomspace(1, len(alphas), MAX_STEPS).round().astype(np.intp)
    return alphas if len(alphas) <= MAX_STEPS else alphas[np.unique(len(alphas) - from_end)]


def scored_steps(path: PruningPath, trials: Trials) -> tuple[str, tuple[Step, ...]]:
    """Also the name of their score."""
    alphas = candidate_alphas(path)
    scores = trials.scores(alphas)
    return scores[0].metric, pruning_steps(path, alphas, scores)


def pruning_steps(
    path: PruningPath, alphas: Array | None = None, scored: Sequence[Score] = ()
) -> tuple[Step, ...]:
    """Each step is named by the least alpha that gives its subtree."""
    alphas = path.alphas if alphas is None else alphas
    starts = path.alphas[np.searchsorted(path.alphas, alphas, side="right") - 1]
    sizes, losses = path.n_leaves(starts), np.maximum(path.total(path.own_cost, starts), 0.0)
    scores = [scored[at][1:] if scored else (None, None) for at in range(len(alphas))]
    rows = zip(starts.tolist(), sizes.tolist(), losses.tolist(), scores, strict=True)
    return tuple(Step(alpha, size, loss, *score) for alpha, size, loss, score in rows)
