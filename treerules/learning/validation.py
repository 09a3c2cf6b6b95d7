"""Scores the whole procedure: each fold learns rules by the function that made the file."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count, islice

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError
from treerules.common.options import defaults
from treerules.common.threads import spread
from treerules.learning.folds import Fold, dealt_folds, folds_for
from treerules.learning.grow.grower import Progress
from treerules.learning.metrics import HeldOutRows, Metric, Score, auc_terms
from treerules.learning.options import LearnOptions
from treerules.learning.prune.held_out import decision_losses, row_weights
from treerules.learning.recipes import MAX_CELLS_FOR_SEARCH, Recipe
from treerules.learning.rulemaking import FinishedTree
from treerules.learning.sizing import MAX_CELLS_COPIED
from treerules.learning.strategy.building import learn_rules
from treerules.model.dataset import Dataset
from treerules.model.features import Target
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import rows_of

# Folds stop once they have held out this many rows, and this many of the rarer of two labels.
ROWS_ENOUGH = 6000
EVENTS_ENOUGH = 300
# With fewer of the rarer label, half of even a large table teaches much less than all of it.
EVENTS_TO_HALVE = 10_000


@dataclass(frozen=True)
class Validation:
    """`scores` start with the one that was aimed at. `baselines` are those of a single rule."""

    scores: tuple[Score, ...]
    baselines: tuple[Score, ...]
    n_rows: int

    @property
    def is_worse_than_one_rule(self) -> bool:
        (metric, value, _), baseline = self.scores[0], self.baselines[0].value
        return value > baseline if metric.is_loss else value < baseline


@dataclass(frozen=True)
class HeldOutLosses:
    """What one set of rules lost on some rows, what its root lost, and the terms of its AUC.

    With actions, `losses` instead mark the rows that get any but the last.
    """

    rows: Dataset
    losses: Array
    root_losses: Array
    auc: Array | None

    @classmethod
    def of(cls, rules: FinishedTree, rows: Dataset, with_auc: bool) -> "HeldOutLosses":
        tree, loss = rules.tree, _decision_loss(rules.recipe)
        rows = rows.encoded_for((rules.replacement or tree).features)
        # Rules that were merged for their label share their scores.
        is_merged = with_auc and rules.recipe.objective == "labels"
        if ruleset := rules.replacement or (rules.ruleset if is_merged else None):
            predictor = Predictor(Program(RuleModel.of(ruleset)), may_interpret=False)
            found, outcomes, scores = predictor.answers(rows_of(rows))
        else:
            found, outcomes = rules.leaves_of(rows), tree.outcome
            scores = tree.scores if with_auc else np.empty(0)
        if actions := rules.rows.target.actions:
            is_flagged = (outcomes[found] < len(actions) - 1).astype(np.float64)
            return cls(replace(rows, columns=()), is_flagged, is_flagged, None)
        auc = auc_terms(scores[found], rows.outcomes, row_weights(rows)) if with_auc else None
        losses, root_losses = (
            decision_losses(tree.target, said, rows.outcomes, loss)
            for said in (outcomes[found], np.full(len(rows), tree.outcome[0]))
        )
        return cls(replace(rows, columns=()), losses, root_losses, auc)


def validate(rules: FinishedTree, rows: Dataset) -> Validation:
    """On rows that the user set aside."""
    return _summed([HeldOutLosses.of(rules, rows, _ranks(rules.recipe))], rules.recipe)


def folds_to_score(rows: Dataset, recipe: Recipe) -> list[Fold]:
    cv, enough, n_events = recipe.options["cv"], ROWS_ENOUGH, len(rows)
    if len(rows.target.labels) == 2:
        n_events = max(1, np.bincount(rows.outcomes, minlength=2).min())
        enough = max(enough, EVENTS_ENOUGH * len(rows) // int(n_events))
    # Half of such a table teaches as much as all of it, and a larger copy would not fit.
    is_ample = len(rows) * len(rows.features) > MAX_CELLS_COPIED and n_events >= EVENTS_TO_HALVE
    if is_ample and isinstance(cv, int):
        return list(islice(dealt_folds(rows, Fraction(1, 2), recipe.seed), 1))
    return folds_for(rows, cv, recipe.seed, enough)


def cross_validate(
    rows: Dataset,
    folds: Sequence[Fold],
    recipe: Recipe,
    settled: Callable[[], Recipe],
    threads: int,
    pruning_rows: Dataset | None,
    progress: Progress,
) -> Validation | None:
    """`settled` gives the recipe of the written rules, whose objective names the score."""
    is_large = len(folds) == 1 or len(rows) * len(rows.features) > MAX_CELLS_FOR_SEARCH
    n_done = count(1)

    def answers(fold: Fold) -> HeldOutLosses | None:
        kept = rows.take(np.flatnonzero(fold.kept))
        try:
            rules = learn_rules(
                kept, _able_to_fold(recipe, kept), threads if is_large else 1, pruning_rows
            ).rules
        except DataError:
            # Too few rows to set any aside for pruning.
            return None
        progress(next(n_done) / len(folds))
        return HeldOutLosses.of(rules, rows.take(np.flatnonzero(fold.held)), _ranks(settled()))

    found = [own for own in spread(answers, folds, 1 if is_large else threads) if own]
    return _summed(found, settled()) if found else None


def _able_to_fold(recipe: Recipe, rows: Dataset) -> Recipe:
    """Folds that the user chose for all the rows may be impossible within one of them."""
    if isinstance(recipe.options["cv"], int):
        return recipe
    with suppress(ValueError):
        if folds_for(rows, recipe.options["cv"], recipe.seed, len(rows)):
            return recipe
    return replace(recipe, options=recipe.options | {"cv": defaults(LearnOptions)["cv"]})


def _decision_loss(recipe: Recipe) -> str:
    return recipe.loss if recipe.is_regression else "errors"


def _ranks(recipe: Recipe) -> bool:
    return recipe.objective == "scores" and not recipe.is_regression


def _summed(parts: Sequence[HeldOutLosses], recipe: Recipe) -> Validation:
    tested = HeldOutRows.of([part.rows for part in parts])
    truth, target = np.concatenate([part.rows.outcomes for part in parts]), parts[0].rows.target
    if target.actions:
        return _caught(tested, np.concatenate([part.losses for part in parts]), truth, target)
    scores, baselines = (
        [tested.score(target, _decision_loss(recipe), np.concatenate(losses), truth)]
        for losses in ([p.losses for p in parts], [p.root_losses for p in parts])
    )
    if ranked := [(part.rows, part.auc) for part in parts if part.auc is not None]:
        tested = HeldOutRows.of([rows for rows, _ in ranked])
        terms = np.concatenate([auc for _, auc in ranked])
        scores.insert(0, Score(Metric.AUC, tested.mean(terms), tested.standard_error(terms)))
        baselines.insert(0, Score(Metric.AUC, 0.5, 0.0))
    return Validation(tuple(scores), tuple(baselines), len(truth))


def _caught(tested: HeldOutRows, is_flagged: Array, truth: Array, target: Target) -> Validation:
    """The baseline is what as many rows would catch by chance."""
    flagged = Score(Metric.ROWS_FLAGGED, tested.mean(is_flagged), tested.standard_error(is_flagged))
    is_event, caught = truth == target.labels.index(target.event), (math.nan, math.nan)
    if is_event.any():
        events, found = HeldOutRows(*(own[is_event] for own in tested)), is_flagged[is_event]
        caught = events.mean(found), events.standard_error(found)
    by_chance = flagged._replace(metric=Metric.EVENTS_CAUGHT)
    return Validation((Score(Metric.EVENTS_CAUGHT, *caught), flagged), (by_chance,), len(truth))
