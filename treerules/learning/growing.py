"""Grows one tree as a recipe says, and prunes it by the methods that need no cross-validation."""

from dataclasses import dataclass

from treerules.learning.grow.finishing import finish
from treerules.learning.grow.grower import Grower, Piece, Progress
from treerules.learning.grow.sample import Sample
from treerules.learning.lookahead import grow_with_lookahead
from treerules.learning.prune import held_out, training_only
from treerules.learning.prune.budgets import with_short_rules
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.prune.error_based import collapse
from treerules.learning.prune.pruners import PRUNERS, Pruning
from treerules.learning.recipes import Recipe
from treerules.model.dataset import Dataset
from treerules.model.tree import Tree


@dataclass(frozen=True)
class TreeBuilder:
    """`pruning_rows` are those held out for reduced-error pruning or early stopping."""

    sample: Sample
    recipe: Recipe
    threads: int
    pruning_rows: Dataset | None = None

    def greedy(self, progress: Progress | None = None) -> Tree:
        """Uses up the sample's lists, unless the recipe looks ahead and so needs them again."""
        sample = self.sample.copy() if self.recipe.looks_ahead else self.sample
        options = self.recipe.options
        # Those two take splits away first, which leaves room for others.
        is_cut_first = options["early_stopping"] or options["max_conditions"] is not None
        max_leaves = None if is_cut_first else options["max_leaf_nodes"]
        grower = Grower(sample, self.recipe.growth)
        return self._stopped(grower.grow(self.threads, progress, max_leaves))

    def with_lookahead(self, alpha: float) -> Tree:
        growth, limit = self.recipe.growth, self.recipe.options["max_conditions"]
        depth = growth.max_depth if limit is None else min(limit, growth.max_depth or 0)
        cost = self.recipe.cost
        return self._stopped(
            grow_with_lookahead(self.sample.copy(), growth, cost, alpha, depth, self.threads)
        )

    def pruned(self, path: PruningPath) -> Tree:
        tree, recipe, options = path.tree, self.recipe, self.recipe.options
        if options["algorithm"] == "c45" and recipe.objective == "labels":
            tree = collapse(tree, tree.weight[0] / self.sample.n_rows)
        criterion = recipe.growth.criterion
        job = Pruning(tree, path, self.sample, self.pruning_rows, criterion, recipe.loss, options)
        return PRUNERS[recipe.prune].prune(job)

    def _stopped(self, piece: Piece) -> Tree:
        """Some stopping rules are simpler to apply after growing, to the same effect."""
        tree, options = finish(piece, self.sample), self.recipe.options
        if options["early_stopping"] and self.pruning_rows is not None:
            tree = held_out.stop_where_no_better(tree, self.pruning_rows, self.recipe.loss)
        if options["max_conditions"] is not None:
            tree = with_short_rules(tree, options["max_conditions"])
        if options["max_leaf_nodes"] is not None:
            tree = training_only.best_first(tree, options["max_leaf_nodes"])
        return tree
