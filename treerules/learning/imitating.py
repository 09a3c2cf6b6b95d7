"""Prepares another model's answers to be learned from, and measures how well that went."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError
from treerules.learning.options import LearnOptions
from treerules.learning.recipes import RARE
from treerules.model.dataset import Dataset
from treerules.model.features import Label
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.rows import rows_of

# One row in this many is held out.
FOLDS = 5
# Smaller scores would only add digits to the rules' counts.
SCORE_DIGITS = 4


class TestRows(NamedTuple):
    """`scores` are the teacher's, if they are what is imitated."""

    rows: Dataset
    scores: Array | None


def wants_scores(said: Array, labels: tuple[Label, ...], options: LearnOptions) -> bool:
    """A model of a rare event hardly ever predicts it, so its labels say little about it."""
    if options["objective"] != "auto" or options["actions"]:
        return options["objective"] != "labels"
    return len(labels) == 2 and not RARE <= np.mean(said == labels[0]) <= 1 - RARE


def split_for_imitating(
    rows: Dataset, options: LearnOptions, labels: tuple[Label, ...], scores: Array | None
) -> tuple[Dataset, TestRows, LearnOptions]:
    """With `scores`, each row is learned from once for every label, weighted by its score."""
    if len(rows) < FOLDS:
        raise DataError(f"distilling needs at least {FOLDS} rows, to hold some out")
    is_held = (
        np.random.default_rng(options["random_state"] or 0).permutation(len(rows)) % FOLDS == 0
    )
    kept, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    # A model's answers have no slips in them, and `agreement` is their score.
    options = options | {
        "objective": options["objective"]
        if options["actions"]
        else "labels"
        if scores is None
        else "scores",
        "outliers": "keep" if options["outliers"] == "auto" else options["outliers"],
        "cross_validate": bool(options["cross_validate"]),
    }
    if scores is None:
        return rows.take(kept), TestRows(rows.take(held), None), options
    scores = scores if rows.table_rows is None else scores[rows.table_rows]
    weights = scores[kept].round(SCORE_DIGITS)
    row, label = np.nonzero(weights)
    labels = tuple(int(own) if isinstance(own, float) else own for own in labels)
    soft = replace(
        rows.take(kept[row]),
        target=replace(rows.target, labels=labels),
        outcomes=label.astype(np.int32),
        weights=weights[row, label],
    )
    return soft, TestRows(rows.take(held), scores[held]), options


def agreement(predictor: Predictor, held: TestRows) -> tuple[str, float]:
    target = predictor.program.target
    rows = rows_of(held.rows.encoded_for(predictor.program.features))
    if held.scores is not None:
        return "R² of the scores", _r2(predictor.scores(rows), held.scores)
    if target.is_number:
        return "R²", _r2(predictor.predictions(rows), held.rows.outcomes)
    truth = np.array(target.labels, object)[held.rows.outcomes]
    return "accuracy", float(np.mean(predictor.predictions(rows) == truth))


def _r2(said: Array, truth: Array) -> float:
    spread = ((truth - truth.mean(axis=0)) ** 2).sum()
    return float(1 - ((truth - said) ** 2).sum() / spread) if spread else np.nan
