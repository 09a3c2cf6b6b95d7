"""What counts of rows say: the label that they support, and class-weighted scores."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treerules.common.arrays import Floats
from treerules.model.features import Target

# Sums of the same weights in another order must not turn a tie into a win.
TIE = 1e-9


def weighted(target: Target, counts: ArrayLike) -> Floats:
    return np.asarray(counts, dtype=np.float64) * (target.class_weights or 1.0)


def losses(target: Target, counts: ArrayLike) -> Floats:
    """What predicting each label would cost on rows with these counts (labels on the last axis)."""
    mass = weighted(target, counts)
    if target.costs is None:
        return np.asarray(mass.sum(axis=-1, keepdims=True) - mass)
    return np.asarray(mass @ np.array(target.costs))


def supported_labels(target: Target, counts: ArrayLike) -> NDArray[np.bool_]:
    """Marks each label that costs no more than any other."""
    loss = losses(target, counts)
    slack = TIE * loss.max(axis=-1, keepdims=True)
    return np.asarray(loss <= loss.min(axis=-1, keepdims=True) + slack)


def shares(target: Target, counts: ArrayLike) -> Floats:
    """Weighted counts, normalised."""
    mass = weighted(target, counts)
    # Added strictly in order, as `Rule.scores` adds them, so that both give the same bits.
    total = mass.cumsum(axis=-1)[..., -1:]
    return np.asarray(mass / np.where(total > 0, total, 1.0))


def weighted_scores(target: Target, counts: tuple[float, ...]) -> tuple[float, ...] | None:
    """The `p` that class weights give one rule; None where its counts already tell its scores."""
    is_weighted = target.class_weights is not None and weighted(target, counts).any()
    return tuple(shares(target, counts).tolist()) if is_weighted else None
