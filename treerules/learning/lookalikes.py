"""Finds a table's repeated customers: rows that are not copies, but give each other away."""

from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.likeness import Residuals
from treerules.model.dataset import Column, Dataset

ROWS_SURVEYED = 10_000
MIN_GROUPS = 20
# Each is a distance between rows with one value, as a share of that between rows with two.
SAME = 0.1
ALIKE = 0.5


def telling_identifier(rows: Dataset) -> str | None:
    """The repeated identifier whose rows have the most alike targets, if any has."""
    assert rows.groups is not None
    group, gains = np.unique(rows.groups, return_inverse=True)[1], {}
    for name, numbers in sorted(rows.identifiers.items()):
        has_one = np.flatnonzero(numbers >= 0)
        own = replace(rows, columns=()).take(has_one)
        residuals = Residuals(own, group[has_one], has_one * 0, numbers[has_one])
        if (found := residuals.likeness(np.arange(numbers.max() + 1))).is_real:
            gains[name] = found.gain
    return max(gains, key=gains.__getitem__, default=None)


def feature_like_a_customer(rows: Dataset) -> str | None:
    """One whose equal values go with a like target, and with other features that are the same."""
    rows = rows.take(np.arange(min(len(rows), ROWS_SURVEYED)))
    assert rows.groups is not None
    # Copies are kept together already.
    rows = rows.take(np.unique(rows.groups, return_index=True)[1])
    found = []
    for feature, column in zip(rows.features, rows.columns, strict=True):
        is_present = ~np.isnan(column) if feature.is_ordered else column < feature.other_code
        order = np.flatnonzero(is_present)[np.argsort(column[is_present], kind="stable")]
        is_tie = column[order[1:]] == column[order[:-1]]
        if (~is_tie).sum() < MIN_GROUPS or is_tie.sum() < len(rows) / 3:
            continue
        target = _closeness(rows.outcomes[order], rows.target.is_number, is_tie)
        if target > ALIKE:
            continue
        n_same = sum(
            _closeness(other[order], sibling.is_ordered, is_tie) <= SAME
            for sibling, other in zip(rows.features, rows.columns, strict=True)
            if sibling is not feature
        )
        if n_same >= 2 or (target <= SAME and (n_same or not feature.is_ordered)):
            is_code = not feature.is_ordered or not (column[order] % 1).any()
            found.append((not is_code, round(target, 2), -n_same, feature.name))
    return min(found)[-1] if found else None


def _closeness(values: Column, is_ordered: bool, is_tie: Array) -> float:
    """Neighbouring values are the yardstick, since a smooth trend makes those alike too."""
    ranks = np.unique(values, return_inverse=True)[1]
    distances = np.abs(np.diff(ranks)) if is_ordered else np.diff(ranks) != 0
    apart = distances[~is_tie].mean()
    return float(distances[is_tie].mean() / apart) if apart else 1.0
