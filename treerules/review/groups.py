"""Results for each group of rows, and whether one group fares worse than another."""

from dataclasses import dataclass, field

import numpy as np

from treerules.common.arrays import Array
from treerules.model.events import Event
from treerules.model.features import Category, Label, Target
from treerules.review.segments import severest_first

# A smaller group's rate is too unsteady for the others to be measured against.
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class GroupResult:
    """`rates` are the shares of the group that get each decision.

    `impact_ratio` is its share that gets the favourable one, over that of the group that most
    often does. `observed` is the event's rate, or the mean target.
    """

    group: Category | None
    n_rows: float
    share: float
    observed: float | None
    rates: dict[Label, float] = field(default_factory=dict)
    impact_ratio: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)


def favourable(target: Target, event: Event | None) -> int | None:
    """Of the decisions: the last action, or of two labels the one that is not the event."""
    is_known = target.actions or (event and len(target.labels) == 2)
    return severest_first(target, event)[-1] if is_known else None


def label_groups(
    groups: tuple[Category | None, ...], counts: Array, target: Target, event: Event | None
) -> tuple[GroupResult, ...]:
    """`counts` are by group, decision and true label."""
    sizes, ratios = counts.sum(axis=(1, 2)), np.full(len(groups), None)
    with np.errstate(all="ignore"):
        rates, observed = (counts.sum(axis=axis) / sizes[:, None] for axis in (2, 1))
        if (best := favourable(target, event)) is not None:
            is_steady = (sizes >= LEAST_SHARE * sizes.sum()) & [own is not None for own in groups]
            ratios = rates[:, best] / np.nanmax(
                rates[is_steady if is_steady.any() else sizes > 0, best]
            )
        accuracy = [] if target.actions else np.trace(counts, axis1=1, axis2=2) / sizes
    return tuple(
        GroupResult(
            group,
            float(sizes[at]),
            float(sizes[at] / sizes.sum()),
            float(observed[at, event.at]) if event else None,
            dict(zip(target.decisions, rates[at].tolist(), strict=True)),
            ratios.tolist()[at],
            {"accuracy": float(accuracy[at])} if len(accuracy) else {},
        )
        for at, group in enumerate(groups)
    )


def number_groups(groups: tuple[Category | None, ...], sums: Array) -> tuple[GroupResult, ...]:
    """`sums` are by group: of the weights, the targets, the predictions and the errors' sizes."""
    with np.errstate(all="ignore"):
        means, total = (sums[:, 1:] / sums[:, :1]).tolist(), float(sums[:, 0].sum())
    return tuple(
        GroupResult(
            group, size, size / total, truth, metrics={"mean_prediction": said, "mae": error}
        )
        for group, size, (truth, said, error) in zip(
            groups, sums[:, 0].tolist(), means, strict=True
        )
    )
