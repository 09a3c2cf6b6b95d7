"""From rows and a recipe to the finished rules of one tree, or of one list."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from treerules.common.errors import DataError
from treerules.learning.binning import Binning
from treerules.learning.budget import within_budget
from treerules.learning.cutoffs import Cutoffs
from treerules.learning.folds import dealt_folds
from treerules.learning.grow.grower import Grower, Progress
from treerules.learning.grow.sample import Sample
from treerules.learning.growing import TreeBuilder
from treerules.learning.lists.learning import learned_list
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.recipes import Recipe
from treerules.learning.rulemaking import FinishedTree
from treerules.learning.screening import screened
from treerules.learning.sizing import SizedTree, candidate_alphas, sized_tree
from treerules.learning.steps import rows_on_steps
from treerules.learning.tails import tempered
from treerules.model.dataset import Dataset

# A heavy tail is left as it is if trees can explain this share of it.
PREDICTABLE = 0.7


@dataclass(frozen=True)
class Fit:
    """`sized` is the tree before any budget. A strategy is made of `parts`, each under a name."""

    rules: FinishedTree
    sized: SizedTree
    parts: tuple[tuple[str, "Fit"], ...] = ()


@dataclass(frozen=True)
class Grown:
    """A tree of the size that its rows support, which may yet be cut to a budget."""

    rules: FinishedTree
    sized: SizedTree
    growing: TreeBuilder

    def finished(self, max_rules: int | None, cutoffs: Cutoffs | None = None) -> Fit:
        recipe = self.rules.recipe
        recipe = replace(recipe, options=recipe.options | {"max_rules": max_rules})
        rules, growing = replace(self.rules, recipe=recipe), replace(self.growing, recipe=recipe)
        if max_rules is not None and not rules.number_at_most(max_rules):
            rules = within_budget(rules, self.sized, growing, max_rules, cutoffs)
        if recipe.options["form"] == "list":
            outcomes = growing.sample.dataset.outcomes
            listed = learned_list(rules, self.sized, outcomes, growing.threads)
            rules = replace(rules, replacement=listed)
        return Fit(rules, self.sized)


def fit(
    rows: Dataset,
    recipe: Recipe,
    threads: int = 1,
    pruning_rows: Dataset | None = None,
    progress: Progress = lambda _: None,
) -> Fit:
    """Depends on its rows and recipe alone, changes neither, and gives no notices."""
    fitted = grow(rows, recipe, threads, pruning_rows, progress).finished(
        recipe.options["max_rules"]
    )
    progress(1.0)
    return fitted


def grow(
    rows: Dataset, recipe: Recipe, threads: int, pruning_rows: Dataset | None, progress: Progress
) -> Grown:
    rows = rows_on_steps(rows, recipe.steps)
    pruning_rows = pruning_rows and rows_on_steps(pruning_rows, recipe.steps)
    if recipe.holds_rows_out and pruning_rows is None:
        rows, pruning_rows = _set_aside(rows, recipe)
    drawn_in = tempered(rows) if recipe.resists_outliers else None
    if recipe.screens:
        kept, passed = screened(drawn_in or rows, threads)
        rows = replace(kept, outcomes=rows.outcomes)
        recipe = replace(recipe, growth=replace(recipe.growth, screened=passed))
    growing, binning = _ready(rows, recipe, threads, pruning_rows)
    sized = _sized(growing, progress)
    is_tempered = drawn_in is not None and not _explains_most(sized)
    if drawn_in is not None and is_tempered:
        growing, _ = _ready(
            replace(rows, outcomes=drawn_in.outcomes), recipe, threads, pruning_rows
        )
        sized = _sized(growing, lambda _: None)
    elif sized.tree.n_nodes == 1 and recipe.may_turn_to_scores:
        # Where one label is best for all, rules may still tell which rows are the riskier.
        growing, _ = _ready(rows, recipe.for_scores(rows), threads, pruning_rows)
        ranking = _sized(growing, lambda _: None)
        sized = ranking if ranking.tree.n_nodes > 1 else sized
    features = binning.features if binning else sized.tree.features
    rules = FinishedTree(sized.tree, rows.encoded_for(features), sized.recipe, binning, is_tempered)
    return Grown(rules, sized, growing)


def _set_aside(rows: Dataset, recipe: Recipe) -> tuple[Dataset, Dataset]:
    share = Fraction(recipe.options["validation_fraction"]).limit_denominator(100)
    if (fold := next(dealt_folds(rows, share, recipe.seed), None)) is None:
        raise DataError("there are too few distinct rows to hold any out; choose another pruning")
    return rows.take(np.flatnonzero(fold.kept)), rows.take(np.flatnonzero(fold.held))


def _ready(
    rows: Dataset, recipe: Recipe, threads: int, pruning_rows: Dataset | None
) -> tuple[TreeBuilder, Binning | None]:
    sample, binning = Sample.of(rows, recipe.growth.criterion.uses_medians, threads), None
    if recipe.options["algorithm"] == "auto":
        sample = _strongest_first(sample, recipe)
    pruning_rows = pruning_rows and pruning_rows.encoded_for(sample.dataset.features)
    if recipe.options["algorithm"] == "id3":
        binning = Binning.of(sample, recipe.options["bins"])
        sample = Sample.of(binning.apply(sample.dataset), False, threads)
        pruning_rows = pruning_rows and binning.apply(pruning_rows)
    return TreeBuilder(sample, recipe, threads, pruning_rows), binning


def _strongest_first(sample: Sample, recipe: Recipe) -> Sample:
    """Ties go to the earlier feature, and one that tells most overall is the likeliest cause."""
    grower = Grower(sample, recipe.growth)
    piece, found = grower.score_features(grower.root())
    shares = np.round(found["net_gain"] / (piece.nodes["impurity"][0] or 1.0), 9)
    return sample.in_order(np.argsort(-shares, kind="stable").tolist())


def _sized(growing: TreeBuilder, progress: Progress) -> SizedTree:
    if growing.recipe.validates_size:
        return sized_tree(growing, progress)
    path = PruningPath(growing.greedy(progress), growing.recipe.cost)
    return SizedTree(growing.pruned(path), path, growing.recipe)


def _explains_most(sized: SizedTree) -> bool:
    if sized.trials is None:
        return False
    means = sized.trials.means(candidate_alphas(sized.path))
    return bool(means.min() < (1 - PREDICTABLE) * means[-1])
