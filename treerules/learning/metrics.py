"""Means and areas under the ROC curve, with standard errors that allow for weights and groups."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.prune.held_out import row_weights
from treerules.model.dataset import Dataset
from treerules.model.features import Target


class Metric(StrEnum):
    ACCURACY = "accuracy"
    WEIGHTED_ACCURACY = "weighted accuracy"
    AUC = "AUC"
    R2 = "R²"
    LOG_LOSS = "log loss"
    MEAN_ABSOLUTE_ERROR = "mean absolute error"
    MEAN_COST = "mean cost"
    EVENTS_CAUGHT = "share of events caught"
    ROWS_FLAGGED = "share of rows flagged"

    @property
    def is_loss(self) -> bool:
        return self in (Metric.LOG_LOSS, Metric.MEAN_ABSOLUTE_ERROR, Metric.MEAN_COST)


class Score(NamedTuple):
    metric: Metric
    value: float
    standard_error: float


class HeldOutRows(NamedTuple):
    """Held-out rows, of which one may be there several times. `group` numbers their groups."""

    weights: Array
    group: Array

    @classmethod
    def of(cls, parts: Sequence[Dataset]) -> "HeldOutRows":
        weights = np.concatenate([row_weights(rows) for rows in parts])
        keys = [rows.groups for rows in parts if rows.groups is not None]
        group = np.unique(np.concatenate(keys), return_inverse=True)[1] if keys else None
        return cls(weights, np.arange(len(weights)) if group is None else group)

    def mean(self, values: Array) -> float:
        return float((self.weights * values).sum() / self.weights.sum())

    def standard_error(self, values: Array) -> float:
        """Of their mean. A group is one observation, however many rows or repeats it has."""
        offsets = self.weights / self.weights.sum() * (values - self.mean(values))
        scale = float(np.abs(offsets).max()) or 1.0
        return scale * float(np.sqrt((np.bincount(self.group, offsets / scale) ** 2).sum()))

    def score(self, target: Target, loss: str, losses: Array, truth: Array) -> Score:
        """The rows' losses, as the figure that users know."""
        mean, error = self.mean(losses), self.standard_error(losses)
        if loss == "squared_error":
            squares = (truth - self.mean(truth)) ** 2
            spread = self.mean(squares) or 1.0
            # A far row adds to both sides of the ratio, so its error is of their difference.
            error = self.standard_error(losses - mean / spread * squares)
            return Score(Metric.R2, 1 - mean / spread, error / spread)
        if loss == "auc":
            return Score(Metric.AUC, 1 - mean, error)
        if loss != "errors" or target.costs:
            names = {"log_loss": Metric.LOG_LOSS, "absolute_error": Metric.MEAN_ABSOLUTE_ERROR}
            return Score(names.get(loss, Metric.MEAN_COST), mean, error)
        metric = Metric.WEIGHTED_ACCURACY if target.class_weights else Metric.ACCURACY
        return Score(metric, 1 - mean, error)


def placements(scores: Array, is_positive: Array, weights: Array) -> Array:
    """For each row, the share of the other class that it is ranked rightly against.

    Ties count as half. The mean over either class is the area under the ROC curve.
    """
    rank = np.unique(scores, return_inverse=True)[1]
    positive, negative = (np.bincount(rank, weights * side) for side in (is_positive, ~is_positive))
    below = (np.cumsum(negative) - negative / 2) / negative.sum()
    above = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
    return np.asarray(np.where(is_positive, below[rank], above[rank]))


def auc_terms(scores: Array, truth: Array, weights: Array) -> Array | None:
    """One term a row, whose mean is the AUC and whose spread gives DeLong's standard error.

    With more than two labels it is the mean for each against the rest; None with just one.
    """
    shares = np.bincount(truth, weights, scores.shape[1]) / weights.sum()
    present = np.flatnonzero(shares)
    if len(present) < 2:
        return None
    terms, labels = np.zeros(len(truth)), present[-1:] if scores.shape[1] == 2 else present
    for label in labels:
        is_positive = truth == label
        placed = placements(scores[:, label], is_positive, weights)
        area = np.average(placed[is_positive], weights=weights[is_positive])
        terms += area + (placed - area) / np.where(is_positive, shares[label], 1 - shares[label])
    return np.asarray(terms / len(labels))
