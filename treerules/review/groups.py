"""Results for each group of rows, and whether one group fares worse than another."""

from dataclasses import dataclass, field

import numpy as np

from treerules.common.arrays import Array
from treerules.model.events import Event
from treerules.model.features import Category, Label, Target
from treerules.review.segments import severest_first
from treerules.review.tally import Tally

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


def favoured(target: Target, event: Event | None) -> Label | None:
    """The last action, or of two labels the one that is not the event."""
    is_known = target.actions or (event and len(target.labels) == 2)
    return target.decisions[severest_first(target, event)[-1]] if is_known else None


def label_groups(tally: Tally, target: Target, event: Event | None) -> tuple[GroupResult, ...]:
    """Rows with no label count in the shares, since whoever is declined has no outcome."""
    groups, answers, shape = (
        tally.groups,
        tally.answers[0],
        (len(target.decisions), len(target.labels) + 1),
    )
    cells = tally.group_of * shape[0] + answers.outcomes.astype(np.intp)[answers.found]
    counts = tally.by_label(
        tally.weights, cells, len(groups) * shape[0], len(target.labels)
    ).reshape(-1, *shape)
    sizes, known, ratios = counts.sum(axis=(1, 2)), counts[:, :, :-1], np.full(len(groups), None)
    has_labels, n_known = bool(known.any()), known.sum(axis=(1, 2))
    with np.errstate(all="ignore"):
        rates, observed = counts.sum(axis=2) / sizes[:, None], known.sum(axis=1) / n_known[:, None]
        if (favourable := favoured(target, event)) is not None:
            best = target.decisions.index(favourable)
            is_steady = (sizes >= LEAST_SHARE * sizes.sum()) & [own is not None for own in groups]
            ratios = rates[:, best] / np.nanmax(
                rates[is_steady if is_steady.any() else sizes > 0, best]
            )
        accuracy = (
            [] if target.actions or not has_labels else np.trace(known, axis1=1, axis2=2) / n_known
        )
    return tuple(
        GroupResult(
            group,
            float(sizes[at]),
            float(sizes[at] / sizes.sum()),
            float(observed[at, event.at]) if event and has_labels else None,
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
