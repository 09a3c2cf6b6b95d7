"""Makes imported splits easier to read: stand-ins, and on request shorter thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treerules.importers.fitted.boundaries import shortened
from treerules.model.dataset import Column
from treerules.model.features import Feature, Kind, Special
from treerules.model.runtime.plan import Plan
from treerules.model.runtime.rows import Rows
from treerules.model.runtime.runner import Runner
from treerules.model.splits import LEAF, Splits


def shorten_thresholds(
    splits: Splits, features: tuple[Feature, ...], columns: Sequence[Column]
) -> None:
    """In place, looking for each threshold at just the rows that reach it."""
    if not features:
        return
    rows = Rows(
        {f.name: column for f, column in zip(features, columns, strict=True)}, len(columns[0])
    )
    plan, parents = Plan.of_splits(features, splits), splits.parents()
    leaves = Runner([plan]).look_up(rows, plan.answer.astype(np.int64))
    # The least and greatest value of each feature at each node.
    low, high = np.full((2, len(features), len(parents)), np.nan)
    for at in np.unique(splits.feature[splits.feature != LEAF]).tolist():
        np.fmin.at(low[at], leaves, columns[at].astype(np.float64))
        np.fmax.at(high[at], leaves, columns[at].astype(np.float64))
    for level in reversed(splits.levels()[1:]):
        first, second = level[::2], level[1::2]
        low[:, parents[first]] = np.fmin(low[:, first], low[:, second])
        high[:, parents[first]] = np.fmax(high[:, first], high[:, second])
    for node in np.flatnonzero((splits.feature != LEAF) & (splits.route_start < 0)).tolist():
        at, child = splits.feature[node], splits.first_child[node]
        below, above = np.fmax(high[at, child], -np.inf), np.fmin(low[at, child + 1], np.inf)
        splits.upper[child] = shortened(float(splits.upper[child]), float(below), float(above))


def with_stand_ins(
    features: tuple[Feature, ...], forest: list[Splits], fills: dict[str, object]
) -> tuple[Feature, ...]:
    """Declares a stand-in wherever every split treats a missing or other value as it does that."""
    tested = np.concatenate([splits.feature for splits in forest])
    uppers = np.concatenate([splits.upper[splits.first_child] for splits in forest])
    goes_right = np.concatenate([splits.missing_branch for splits in forest]) == 1
    settled = []
    for at, feature in enumerate(features):
        if feature.is_ordered:
            above = uppers[(tested == at) & goes_right].max(initial=-np.inf)
            up_to = uppers[(tested == at) & ~goes_right].min(initial=np.inf)
            plain = (
                fills.get(feature.name),
                0.0,
                np.floor(up_to),
                np.floor(above) + 1,
                shortened(above / 2 + up_to / 2, above, up_to)
                if np.isfinite([above, up_to]).all()
                else None,
            )
            fitting = (
                float(v)
                for v in plain
                if isinstance(v, float | int) and above < v <= up_to and np.isfinite(v)
            )
            settled.append(replace(feature, missing_as=next(fitting, None)))
            continue
        width = np.arange(feature.missing_code + 1)
        routes = np.concatenate(
            [s.routes[s.route_start[s.feature == at, None] + width] for s in forest]
        )
        like_missing = (routes == routes[:, -1:]).all(axis=0)
        like_other = (routes == routes[:, -2:-1]).all(axis=0)
        missing_as, other_as = (
            next((c for c, same in zip(feature.categories, like, strict=False) if same), None)
            for like in (like_missing, like_other)
        )
        merged = Special.MISSING if like_missing[-2] else other_as
        settled.append(
            replace(
                feature,
                missing_as=missing_as,
                other_as=merged if feature.kind is Kind.CATEGORY else None,
            )
        )
    return tuple(settled)
