"""Chooses a tree's size from its cross-validated pruning path."""

from typing import NamedTuple

import numpy as np

from treerules.grow.layout import Array
from treerules.learning.recipes import Recipe
from treerules.learning.validation import Validation
from treerules.prune.cost_complexity import PruningPath

MAX_STEPS = 60
# The named algorithms take the smallest subtree this close to the best.
STANDARD_ERRORS = 0.5
# Each e-fold growth in leaves must remove this share of the baseline's loss...
PRICE_OF_SIZE = 0.012
# ...but no more than this many standard errors of accuracy are ever given up for size,
MAX_SACRIFICE = 1.0
# and this many always are.
MIN_SACRIFICE = 0.25
# To count as signal, some subtree must beat the baseline by this many standard errors.
MIN_SIGNAL = 1.0


class Step(NamedTuple):
    """One subtree on the pruning path. Without cross-validation the last two are None."""

    alpha: float
    leaves: int
    training_loss: float
    score: float | None
    standard_error: float | None


def candidate_alphas(path: PruningPath) -> Array:
    """One inside each subtree's range; of a long path, all the small subtrees and some others."""
    alphas = np.append(np.sqrt(path.alphas[:-1]) * np.sqrt(path.alphas[1:]), np.inf)
    from_end = np.geomspace(1, len(alphas), MAX_STEPS).round().astype(np.intp)
    return alphas if len(alphas) <= MAX_STEPS else alphas[np.unique(len(alphas) - from_end)]


def choose_step(validation: Validation, n_leaves: Array, recipe: Recipe) -> int:
    given, root = recipe.options.standard_errors, len(n_leaves) - 1
    if given is not None or not recipe.searches:
        return int(validation.within(STANDARD_ERRORS if given is None else given)[-1])
    affordable = validation.within(MAX_SACRIFICE)
    price = PRICE_OF_SIZE * validation.mean[root] * np.log(n_leaves[affordable])
    if recipe.loss == "log_loss":
        # Most of this loss, and of its standard error, is chance that no model can remove.
        price *= 1 - validation.mean.min() / max(validation.mean[root], 1e-300)
    step = int(affordable[np.argmin(validation.mean[affordable] + price)])
    if recipe.loss != "log_loss":
        step = max(step, int(validation.within(MIN_SACRIFICE)[-1]))
    # Noise can win on errors by luck, but hardly on a proper score.
    proper = recipe.loss if recipe.is_regression else "log_loss"
    rivals = sorted({step, *range(max(step, root - 4), root)})
    return (
        step if any(validation.advantage(r, root, proper) >= MIN_SIGNAL for r in rivals) else root
    )


def steps_of(path: PruningPath, alphas: Array, validation: Validation | None) -> tuple[Step, ...]:
    """Each step is named by the least alpha that gives its subtree."""
    starts = path.alphas[np.searchsorted(path.alphas, alphas, side="right") - 1]
    sizes, losses = path.n_leaves(starts), np.maximum(path.total(path.own_cost, starts), 0.0)
    scores = [validation.score(at)[1:] if validation else (None, None) for at in range(len(alphas))]
    rows = zip(starts.tolist(), sizes.tolist(), losses.tolist(), scores, strict=True)
    return tuple(Step(alpha, size, loss, *score) for alpha, size, loss, score in rows)
