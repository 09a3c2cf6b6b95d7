"""Grows a tree and prunes it, as a recipe says."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

import numpy as np

from treerules.core.dataset import Dataset
from treerules.core.errors import DataError
from treerules.core.threads import spread
from treerules.core.tree import Tree
from treerules.grow.finishing import finish, with_recounted_statistics
from treerules.grow.grower import Grower, Piece, Progress
from treerules.grow.sample import Sample
from treerules.learning.folds import Fold, folds_of, given_folds
from treerules.learning.lookahead import grow_with_lookahead
from treerules.learning.recipes import Recipe
from treerules.learning.sizing import candidate_alphas, choose_step
from treerules.learning.validation import Trial, Validation
from treerules.prune import held_out, training_only
from treerules.prune.budgets import with_short_rules
from treerules.prune.cost_complexity import PruningPath
from treerules.prune.error_based import collapse, error_based

# Cross-validation is repeated until it has held out about this many rows,
ROWS_WORTH_REPEATING = 12_000
MAX_REPEATS = 4
# and the default learner stops it early once it has held out this many.
ROWS_ENOUGH = 60_000
# Beyond this many cells, lookahead costs too much, and one fold at a time saves memory.
MAX_CELLS_FOR_SEARCH = 1_000_000
# Beyond this many, each fold borrows the sample's own lists, which are then sorted again.
MAX_CELLS_COPIED = 50_000_000


@dataclass(frozen=True)
class Fit:
    """`rows` are those behind the tree's counts. `step` is the chosen one of `validation`."""

    tree: Tree
    rows: Dataset
    recipe: Recipe
    path: PruningPath | None = None
    validation: Validation | None = None
    step: int = 0


class Fitter:
    """`fit` uses up the sample's lists, unless `can_look_ahead`."""

    def __init__(
        self,
        sample: Sample,
        recipe: Recipe,
        threads: int,
        validation_rows: Dataset | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.sample, self.recipe, self.threads = sample, recipe, threads
        self.options = recipe.options
        self._held, self._progress = validation_rows, progress
        self._trees_expected, self._trees_done = 1.0, 0.0
        self._seed = self.options.random_state or 0

    def fit(self) -> Fit:
        options, sample = self.options, self.sample
        if (self.recipe.prune == "rep" or options.early_stopping) and self._held is None:
            share = Fraction(options.validation_fraction).limit_denominator(100)
            if (fold := next(folds_of(sample, share, self._seed), None)) is None:
                raise DataError(
                    "there are too few distinct rows to hold any out; choose another pruning"
                )
            self._held, sample = fold.held_out(), fold.training()
        self.sample, rows = sample, sample.rows_as_dataset()
        if self.recipe.validates_size:
            return self._fit_by_validation(rows)
        tree = self.grow(sample, self.threads)
        path = PruningPath(tree, self.recipe.cost)
        return Fit(self._prune(path, sample, rows), rows, self.recipe, path)

    def grow(self, sample: Sample, threads: int) -> Tree:
        def report(share: float) -> None:
            if self._progress:
                self._progress((self._trees_done + share) / self._trees_expected)

        piece = Grower(sample, self.recipe.growth).grow(threads, report if self._progress else None)
        self._trees_done += 1
        return self._stopped(piece, sample)

    def look_ahead(self, alpha: float) -> Tree:
        sample, growth, limit = self.sample, self.recipe.growth, self.options.max_conditions
        depth = growth.max_depth if limit is None else min(limit, growth.max_depth or 0)
        piece = grow_with_lookahead(
            sample.copy(), growth, self.recipe.cost, alpha, depth, self.threads
        )
        return self._stopped(piece, sample)

    @property
    def can_look_ahead(self) -> bool:
        is_small = (
            self.sample.lists.size <= MAX_CELLS_FOR_SEARCH and self.sample.n_rows <= ROWS_ENOUGH
        )
        return self.recipe.searches and is_small

    def _stopped(self, piece: Piece, sample: Sample) -> Tree:
        """Some stopping rules are simpler to apply after growing, to the same effect."""
        tree, options = finish(piece, sample), self.options
        if options.early_stopping and self._held is not None:
            tree = held_out.stop_where_no_better(tree, self._held, self.recipe.loss)
        if options.max_conditions is not None:
            tree = with_short_rules(tree, options.max_conditions)
        if options.max_leaf_nodes is not None:
            tree = training_only.best_first(tree, options.max_leaf_nodes)
        return tree

    def _prune(self, path: PruningPath, sample: Sample, rows: Dataset) -> Tree:
        tree, options, method = path.tree, self.options, self.recipe.prune
        row_weight = tree.weight[0] / sample.n_cases
        if options.algorithm == "c45" and self.recipe.objective == "labels":
            tree = collapse(tree, row_weight)
        if method == "ccp" and options.ccp_alpha:
            return path.subtree(options.ccp_alpha)
        if method == "pep":
            return training_only.pessimistic(tree, row_weight)
        if method == "rep" and self._held is not None:
            return held_out.reduced_error(tree, self._held, self.recipe.loss)
        if method == "ebp":
            tree = error_based(tree, rows, options.confidence, options.subtree_raising, row_weight)
            return with_recounted_statistics(tree, sample, self.recipe.growth.criterion)
        return tree

    def cross_validate(self) -> Validation | None:
        """For a recipe that does not choose its size so. Step 0 is its tree, and 1 the root."""

        def fit_fold(sample: Sample, threads: int) -> Tree:
            self._trees_done += 1
            return Fitter(sample, self.recipe, threads, self._held).fit().tree

        tested = self._across_folds(self.sample, fit_fold)
        trials = [Trial(PruningPath(tree, self.recipe.cost), held) for tree, held in tested]
        whole_then_root = np.array([-1.0, np.inf])
        return (
            Validation(trials, whole_then_root, self.recipe.loss, self.sample.n_cases)
            if trials
            else None
        )

    def _across_folds(
        self, sample: Sample, grow: Callable[[Sample, int], Tree]
    ) -> list[tuple[Tree, Dataset]]:
        """Each fold's tree, and its held-out rows."""
        cv = self.options.cv
        if isinstance(cv, int | np.integer):
            repeats = int(np.clip(ROWS_WORTH_REPEATING // sample.n_cases, 1, MAX_REPEATS))
            n_folds = int(cv) * repeats
            if self.recipe.searches:
                n_folds = min(n_folds, -(-ROWS_ENOUGH * int(cv) // sample.n_rows))
            folds: Iterable[Fold] = islice(
                folds_of(sample, Fraction(1, int(cv)), self._seed, repeats), n_folds
            )
        else:
            n_folds = len(folds := list(given_folds(sample, cv)))
        self._trees_expected += n_folds
        if sample.lists.size > MAX_CELLS_COPIED and sample.n_rows == len(sample.dataset):
            tested = []
            for fold in list(folds):
                tested.append((grow(fold.training(in_place=True), self.threads), fold.held_out()))
                sample.sort_again(self.threads)
            return tested
        is_large = sample.lists.size > MAX_CELLS_FOR_SEARCH
        inner, outer = (self.threads, 1) if is_large else (1, self.threads)
        return spread(lambda fold: (grow(fold.training(), inner), fold.held_out()), folds, outer)

    def _fit_by_validation(self, rows: Dataset) -> Fit:
        sample = self.sample
        tested = self._across_folds(sample, self.grow)
        tree = self.grow(sample.copy() if self.can_look_ahead else sample, self.threads)
        fit = self._choose(tree, tested, rows, self.recipe)
        if (
            fit.tree.n_nodes == 1
            and self.options.objective == "auto"
            and self.recipe.objective == "labels"
        ):
            ranking = self._choose(tree, tested, rows, self.recipe.for_scores())
            fit = ranking if ranking.tree.n_nodes > 1 else fit
            self.recipe = fit.recipe
        if self.can_look_ahead and fit.validation and fit.tree.n_nodes > 1:
            alpha = float(fit.validation.alphas[fit.step])
            # With a leaf for free, every completion would fit the rows perfectly and tie.
            floor = (
                tree.impurity[0] / tree.weight[0] * 1e-3 if self.recipe.is_regression else 0.5
            ) / sample.n_cases
            searched = self.look_ahead(max(alpha, floor))
            fit = replace(fit, tree=PruningPath(searched, self.recipe.cost).subtree(alpha))
        return fit

    def _choose(
        self, tree: Tree, tested: list[tuple[Tree, Dataset]], rows: Dataset, recipe: Recipe
    ) -> Fit:
        path = PruningPath(tree, recipe.cost)
        if not tested:
            return Fit(path.subtree(0.0), rows, recipe, path)
        alphas = candidate_alphas(path)
        trials = [Trial(PruningPath(grown, recipe.cost), held) for grown, held in tested]
        validation = Validation(trials, alphas, recipe.loss, self.sample.n_cases)
        step = choose_step(validation, path.n_leaves(alphas), recipe)
        return Fit(path.subtree(float(alphas[step])), rows, recipe, path, validation, step)
