"""Gives a pruned tree its final form, simplifies its rules, and keeps them within a budget."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.binning import Binning
from treerules.learning.recipes import Recipe
from treerules.learning.steps import tree_on_steps
from treerules.learning.tails import with_true_means
from treerules.model.dataset import Dataset
from treerules.model.rules import Ruleset
from treerules.model.runtime.runner import leaves_of
from treerules.model.simplify.passes import simplify
from treerules.model.tree import Tree


@dataclass(frozen=True)
class FinishedTree:
    """`pruned` grew on `rows`, though it may have seen them binned, or their target tempered.

    `replacement` takes the place of its rules, if a list or a strategy was asked for.
    """

    pruned: Tree
    rows: Dataset
    recipe: Recipe
    binning: Binning | None = None
    is_tempered: bool = False
    replacement: Ruleset | None = None

    @cached_property
    def _valued(self) -> Tree:
        tree, recipe = replace(self.pruned, policies=self.recipe.policies), self.recipe
        if self.is_tempered:
            tree = with_true_means(tree, self.rows, recipe.growth.monotone)
        tree = tree_on_steps(tree, recipe.steps)
        return _with_short_predictions(tree) if recipe.searches and recipe.is_regression else tree

    @cached_property
    def tree(self) -> Tree:
        return self.binning.undo(self._valued) if self.binning else self._valued

    @property
    def keep(self) -> str:
        """What simplifying must not change."""
        agree = len(np.unique(self.tree.outcome[self.tree.is_leaf])) == 1
        is_open = self.recipe.options["objective"] == "auto"
        return "scores" if agree and is_open else self.recipe.objective

    @cached_property
    def ruleset(self) -> Ruleset | None:
        """None if the tree's leaves are the rules."""
        keep, options = self.keep, self.recipe.options
        if not (options["simplify"] or options["otherwise"]):
            return None
        grown = self._valued.with_agreeing_subtrees_joined() if keep == "labels" else self._valued
        ruleset, leaves = (self.binning.undo(grown) if self.binning else grown).to_ruleset()
        rule_at = np.zeros(grown.n_nodes, np.int32)
        rule_at[leaves] = np.arange(len(leaves))
        fired = rule_at[self._leaves_in(grown, self.rows)]
        ruleset = simplify(
            ruleset, keep, (self.rows, fired), options["otherwise"], options["max_conditions"]
        )
        return numbered(ruleset)

    @property
    def spelled(self) -> Ruleset:
        """The rules, whichever way they were made."""
        return self.replacement or self.ruleset or self.tree.to_ruleset()[0]

    def leaves_of(self, rows: Dataset) -> Array:
        """In `tree`, for rows with its features."""
        return self._leaves_in(self._valued, rows)

    def _leaves_in(self, tree: Tree, rows: Dataset) -> Array:
        return leaves_of(tree.splits, self.binning.apply(rows) if self.binning else rows)

    def number_at_most(self, n_rules: int) -> bool:
        if self.tree.n_leaves <= n_rules:
            return True
        return self.ruleset is not None and len(self.ruleset.rules) <= n_rules


def numbered(ruleset: Ruleset) -> Ruleset:
    rules = tuple(replace(rule, name=f"r{at}") for at, rule in enumerate(ruleset.rules, 1))
    return replace(ruleset, rules=rules).without_unused_features()


def short_value(value: float, spread: float) -> float:
    """Without the digits that are finer than a thousandth of the spread."""
    return round(value, 3 - math.floor(math.log10(spread))) if spread > 0 else value


def _with_short_predictions(tree: Tree) -> Tree:
    spread = np.sqrt(tree.impurity / np.maximum(tree.weight, 1e-300))
    if tree.policies and (varied := spread[tree.is_leaf & (spread > 0)]).size:
        # Values keep their order only if all are rounded to the same place.
        spread[:] = varied.min()
    elif tree.policies:
        return tree
    rounded = list(map(short_value, tree.outcome.tolist(), spread.tolist()))
    return replace(tree, outcome=np.array(rounded))
