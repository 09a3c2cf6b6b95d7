"""The whole job: a dataset in, and a tree, its rules and an account of what was done out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from treerules.core.dataset import IDENTIFIER, Dataset
from treerules.core.errors import notify
from treerules.core.program import Program
from treerules.core.rules import Ruleset
from treerules.core.threads import thread_count
from treerules.core.tree import Tree
from treerules.grow.grower import Progress
from treerules.grow.sample import Sample
from treerules.learning.account import Account
from treerules.learning.binning import Binning
from treerules.learning.fitting import Fit, Fitter
from treerules.learning.options import Options
from treerules.learning.recipes import recipe_for
from treerules.learning.weighting import weighted_target
from treerules.prune.budgets import BestSubtrees
from treerules.prune.cost_complexity import PruningPath
from treerules.runtime.router import leaves_of
from treerules.simplify.passes import simplify

# Simplifying may bring a tree with this many times the leaves within a budget of rules.
LEAVES_PER_RULE = 1.5


@dataclass(frozen=True)
class Learned:
    program: Program
    tree: Tree
    account: Account


def learn_tree(
    dataset: Dataset,
    options: Options,
    validation_rows: Dataset | None = None,
    progress: Progress | None = None,
) -> Learned:
    dataset = replace(dataset, target=weighted_target(dataset, options))
    recipe, threads = recipe_for(dataset, options), thread_count(options.n_jobs)
    sample = Sample.of(dataset, recipe.growth.criterion == "absolute_error", threads)
    features, binning = sample.dataset.features, Binning(sample.dataset.features, {})
    if options.algorithm == "id3":
        binning = Binning.of(sample, options.bins)
        sample = Sample.of(binning.apply(sample.dataset), False, threads)
        validation_rows = validation_rows and binning.apply(validation_rows)
    fitter = Fitter(sample, recipe, threads, validation_rows, progress)
    checked = (
        fitter.cross_validate() if options.cross_validate and not recipe.validates_size else None
    )
    fit = fitter.fit()
    rules_of = _RuleMaker(fit, binning, replace(dataset, features=features), fitter.sample)
    tree, ruleset = rules_of(fit.tree)
    if options.max_rules is not None and _n_rules(tree, ruleset) > options.max_rules:
        tree, ruleset, fit = _within_budget(fitter, fit, rules_of, options.max_rules)
    _report_surprises(dataset, tree)
    account = Account.of(dataset, features, fit, tree, checked)
    return Learned(Program(ruleset or tree, account.file_comments()), tree, account)


def _report_surprises(dataset: Dataset, tree: Tree) -> None:
    for name, reason in dataset.left_out.items():
        if reason not in ("ignored", "it is constant", "it is empty"):
            remedy = "; to use it, name it among the features" * (reason == IDENTIFIER)
            notify(f"left out the column {name!r}: {reason}{remedy}")
    labels, said = dataset.target.labels, np.unique(tree.outcome[tree.is_leaf])
    if len(labels) == 1:
        notify(f"every row has the label {labels[0]!r}, so there is nothing to learn")
    elif labels and len(said) == 1:
        why = (
            "the scores still rank the rows"
            if tree.n_nodes > 1
            else "no feature predicts the target better"
        )
        notify(
            f"every rule says {labels[int(said[0])]!r}; {why}. To favour rare labels, give "
            "class_weight='balanced' (--class-weight balanced)"
        )


def _n_rules(tree: Tree, ruleset: Ruleset | None) -> int:
    return len(ruleset.rules) if ruleset else tree.n_leaves


class _RuleMaker:
    """Gives a fitted tree its final form, and simplifies its rules if that was asked for."""

    def __init__(self, fit: Fit, binning: Binning, dataset: Dataset, sample: Sample) -> None:
        self.recipe, self.binning, self.grown_on = fit.recipe, binning, fit.rows
        self.rows = (
            replace(sample, dataset=dataset).rows_as_dataset() if binning.edges else fit.rows
        )

    def __call__(self, tree: Tree) -> tuple[Tree, Ruleset | None]:
        recipe, options = self.recipe, self.recipe.options
        if recipe.searches and recipe.is_regression and not recipe.policies:
            tree = _with_short_predictions(tree)
        tree = replace(tree, policies=recipe.policies)
        final = self.binning.undo(tree) if self.binning.edges else tree
        if not (options.simplify or options.otherwise):
            return final, None
        agree = len(np.unique(tree.outcome[tree.is_leaf])) == 1
        keep = "scores" if agree and options.objective == "auto" else recipe.objective
        if keep == "labels":
            tree = tree.with_agreeing_subtrees_joined()
        ruleset, leaves = (self.binning.undo(tree) if self.binning.edges else tree).to_ruleset()
        rule_at = np.zeros(tree.n_nodes, np.int32)
        rule_at[leaves] = np.arange(len(leaves))
        fired = rule_at[leaves_of(tree.splits, self.grown_on)]
        ruleset = simplify(
            ruleset, keep, (self.rows, fired), options.otherwise, options.max_conditions
        )
        rules = tuple(replace(rule, name=f"r{at}") for at, rule in enumerate(ruleset.rules, 1))
        return final, replace(ruleset, rules=rules).without_unused_features()


def _with_short_predictions(tree: Tree) -> Tree:
    """Drops the digits that are finer than a thousandth of a leaf's own spread."""
    spread = np.sqrt(tree.impurity / np.maximum(tree.weight, 1e-300))
    rounded = [
        round(value, 3 - math.floor(math.log10(size))) if size > 0 else value
        for value, size in zip(tree.outcome.tolist(), spread.tolist(), strict=True)
    ]
    return replace(tree, outcome=np.array(rounded))


def _within_budget(
    fitter: Fitter, fit: Fit, rules_of: _RuleMaker, max_rules: int
) -> tuple[Tree, Ruleset | None, Fit]:
    """The tree with the least training cost whose rules, once simplified, are few enough."""
    cost, most = fit.recipe.cost, int(max_rules * LEAVES_PER_RULE)
    path = PruningPath(fit.tree, cost)
    alpha = float(path.alphas[np.argmax(path.n_leaves(path.alphas) <= max_rules)])

    def rivals() -> Iterator[Tree]:
        yield fit.tree
        if fitter.can_look_ahead:
            yield from (fitter.look_ahead(alpha * factor) for factor in (0.25, 0.5, 1.0))

    best: tuple[float, Tree, Ruleset | None] | None = None
    for rival in rivals():
        rival_path = PruningPath(rival, cost)
        # Splits that weak are in no subtree this small, and would only slow the search.
        sizes = rival_path.n_leaves(rival_path.alphas)
        weak = rival_path.alphas[max(0, int(np.argmax(sizes <= 4 * most)) - 1)]
        trimmed = rival_path.subtree(float(weak))
        subtrees = BestSubtrees(trimmed, PruningPath(trimmed, cost).own_cost, most)
        for n_leaves in range(max_rules, most + 1):
            subtree, total = subtrees.with_at_most(n_leaves)
            if best is None or total < best[0] * (1 - 1e-9):
                tree, ruleset = rules_of(subtree)
                if _n_rules(tree, ruleset) > max_rules:
                    break
                best = total, tree, ruleset
    assert best is not None
    if fit.validation and fit.path:
        sizes = fit.path.n_leaves(fit.validation.alphas)
        fit = replace(fit, step=int(np.argmax(sizes <= best[1].n_leaves)))
    return best[1], best[2], fit
