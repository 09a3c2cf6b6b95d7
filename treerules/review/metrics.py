"""A whole model's accuracy, AUC, Gini, KS, log loss or R²."""

import math

import numpy as np

from treerules.common.arrays import Array
from treerules.model.features import Target


def label_metrics(
    target: Target, confusion: Array, counts: Array, scores: Array
) -> dict[str, float]:
    """`counts` and `scores` are by answer and label. Actions are neither right nor wrong."""
    total, per_label = confusion.sum(), confusion.sum(axis=1)
    if np.isnan(scores := scores[is_met := counts.any(axis=1)]).any():
        return {}
    counts = counts[is_met]
    areas = [
        _auc(scores[:, k], counts[:, k], counts.sum(axis=1) - counts[:, k])
        for k in np.flatnonzero((per_label > 0) & (per_label < total))
    ]
    metrics = {}
    if not target.actions:
        metrics = {
            "accuracy": confusion.trace() / total,
            "baseline_accuracy": per_label.max() / total,
        }
    metrics |= {
        "auc": np.mean(areas[-1:] if len(per_label) == 2 else areas) if areas else math.nan,
        "log_loss": -(counts * np.log(np.maximum(scores, np.finfo(float).eps))).sum() / total + 0.0,
    }
    if target.costs and not target.actions:
        metrics["mean_cost"] = (confusion * target.costs).sum() / total
    return {name: float(value) for name, value in metrics.items()}


def ranking_metrics(scores: Array, counts: Array, event: int) -> dict[str, float]:
    """KS is the widest gap between the shares of events and of others above any score."""
    positive, negative = counts[:, event], counts.sum(axis=1) - counts[:, event]
    if not (positive.any() and negative.any()):
        return dict.fromkeys(("auc", "gini", "ks"), math.nan)
    rank, auc = np.unique(scores, return_inverse=True)[1], _auc(scores, positive, negative)
    events, others = (np.bincount(rank, own).cumsum() / own.sum() for own in (positive, negative))
    return {"auc": auc, "gini": 2 * auc - 1, "ks": float(np.abs(events - others).max())}


def _auc(scores: Array, positive: Array, negative: Array) -> float:
    """The chance that a positive row outranks a negative one, with ties as half."""
    rank = np.unique(scores, return_inverse=True)[1]
    positive, negative = np.bincount(rank, positive), np.bincount(rank, negative)
    return float(
        (positive * (np.cumsum(negative) - negative / 2)).sum() / (positive.sum() * negative.sum())
    )


def number_metrics(weight: float, spread: float, squares: float, sizes: float) -> dict[str, float]:
    """From weighted sums: of squares about the mean, and of the errors' squares and sizes."""
    r2 = 1 - squares / spread if spread else math.nan
    return {"r2": r2, "rmse": math.sqrt(squares / weight), "mae": sizes / weight}
