"""Keeps a column of many categories only if it predicts new rows, and pools its rare values."""

from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.data.categories import spelling_key
from treerules.learning.grow.plain import plain_tree
from treerules.learning.likeness import Residuals
from treerules.model.dataset import Dataset
from treerules.model.features import Feature
from treerules.model.runtime.runner import leaves_of

FEW_VALUES = 12
# A value is pooled if it is in fewer groups than one of these: the largest that keeps most of
# what the column gains. Those above COMMON are for tables with GROUPS_PER_LEAST times as many.
LEAST_GROUPS = (1, 2, 3, 5, 8, 15, 30, 60, 125, 250, 500, 1000)
SHARE_KEPT = 0.95
COMMON, GROUPS_PER_LEAST = 15, 1000
# To be listed, values less common than that must each save this many rows' squared error.
PRICE_OF_RARE = 1.0
# A column must add to a tree of the other columns that is this deep: over all its leaves, or
# else leaf by leaf, for one that matters only deeper down.
DEPTH = 3


def many_valued(rows: Dataset) -> list[int]:
    return [
        at
        for at, feature in enumerate(rows.features)
        if len(feature.categories) > FEW_VALUES and feature.name not in rows.ranked
    ]


def screened(rows: Dataset, threads: int) -> tuple[Dataset, frozenset[str]]:
    """The rows without the columns that fail, and the names of those that pass."""
    if not (doubtful := many_valued(rows)):
        return rows, frozenset()
    assert rows.groups is not None
    group = np.unique(rows.groups, return_inverse=True)[1]
    others = rows.with_features([at for at in range(len(rows.features)) if at not in doubtful])

    part = leaves_of(plain_tree(others, threads, max_depth=DEPTH).splits, others)
    features, passed = [], []
    for at, feature in enumerate(rows.features):
        if at not in doubtful:
            features.append(feature)
            continue
        residuals = Residuals(rows, group, part, rows.columns[at])
        for by_part in (False, True):
            if (is_listed := _worth_listing(feature, residuals, by_part)) is not None:
                features.append(_listing(feature, is_listed))
                passed.append(feature.name)
                break
    return rows.encoded_for(features), frozenset(passed)


def _worth_listing(feature: Feature, residuals: Residuals, by_part: bool) -> Array | None:
    """Marks the categories to keep apart; None if no way of pooling the others predicts."""
    codes = np.arange(feature.missing_code + 1)
    sizes = np.bincount(residuals.values, minlength=len(codes))
    most = max(COMMON, sizes.sum() // GROUPS_PER_LEAST)
    found: list[tuple[float, int]] = []
    n_apart = -1
    for least in (least for least in LEAST_GROUPS if least <= most):
        # The group that is being predicted does not count towards its value's size.
        is_apart = (sizes > least) | (codes == feature.missing_code)
        if n_apart != (n_apart := int(is_apart.sum())):
            pooled = np.where(is_apart, codes, feature.other_code)
            likeness = residuals.likeness(pooled, by_part)
        n_rare = np.count_nonzero((is_apart & (sizes < COMMON))[: feature.other_code])
        if likeness.is_real and (not n_rare or likeness.gain > PRICE_OF_RARE * n_rare):
            found.append((likeness.gain, least))
    if not found:
        return None
    best = max(gain for gain, _ in found)
    least = max(least for gain, least in found if gain >= best - (1 - SHARE_KEPT) * abs(best))
    sizes = sizes[: feature.other_code]
    # A feature must declare at least one category.
    return np.asarray((sizes >= max(least, 2)) | (np.arange(len(sizes)) == sizes.argmax()))


def _listing(feature: Feature, is_listed: Array) -> Feature:
    # Predicting reads an unlisted spelling as its listed twin, so twins are listed together.
    keys = [spelling_key(str(value)) for value in feature.categories]
    wanted = {keys[code] for code in np.flatnonzero(is_listed).tolist()}
    kept = {
        value: None for value, key in zip(feature.categories, keys, strict=True) if key in wanted
    }
    spellings = tuple(pair for pair in feature.spellings if pair[1] in kept)
    return replace(feature, categories=tuple(kept), spellings=spellings)
