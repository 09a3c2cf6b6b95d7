"""Numbers that XGBoost reads as missing: its `missing` setting, and a sparse matrix's zeros."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.importers.fitted.neutral import FittedTree, Input

# No float32 is this small, so as a threshold it can mean a comparison with zero itself.
LEAST = 5e-324


def goes_left(values: Array, thresholds: Array) -> Array:
    rounded = values.astype(np.float32) < thresholds.astype(np.float32)
    exact = np.where(thresholds < 0, values < 0, values <= 0)
    return np.where(np.abs(thresholds) == LEAST, exact, rounded)


def emptied(source: Input, values: Iterable[float]) -> Input:
    """A category's input, with those values missing."""
    if source.table is None:
        return source
    is_gap = np.isin(source.table.astype(np.float32), np.array(list(values), np.float32))
    return replace(source, table=np.where(is_gap, np.nan, source.table))


def strays(tree: FittedTree, value: float, columns: Array) -> Array:
    """The splits on those columns which send the value otherwise than a missing one."""
    is_left = goes_left(np.array(value), tree.threshold)
    is_tested = (tree.left >= 0) & np.isin(tree.column, columns)
    return np.flatnonzero(is_tested & (is_left != tree.missing_left.astype(bool)))


def unfolded(
    tree: FittedTree, values: Sequence[float], is_sparse: bool, columns: Array
) -> FittedTree:
    """Where a value leaves its own side of a split for the other, that side is cut around it."""
    # It compares in float32, so every float64 that rounds to a value is missing too.
    spans = [
        (float(v), float(np.nextafter(v, np.float32(np.inf)))) for v in np.array(values, np.float32)
    ]
    if is_sparse and 0 not in values:
        spans.append((-LEAST, LEAST))
    left, right = tree.left.tolist(), tree.right.tolist()
    column, threshold = tree.column.tolist(), tree.threshold.tolist()
    missing_left = tree.missing_left.astype(bool).tolist()
    for start, stop in spans:
        for node in strays(tree, start, columns).tolist():
            own_side, other_side = (right, left) if missing_left[node] else (left, right)
            own, other = own_side[node], other_side[node]
            own_side[node] = len(left)
            left += [own, other]
            right += [len(right) + 1, own if stop > start else other]
            column += [column[node]] * 2
            threshold += [start, stop]
            missing_left += [False, True]
    return replace(
        tree,
        left=np.array(left),
        right=np.array(right),
        column=np.array(column),
        threshold=np.array(threshold),
        missing_left=np.array(missing_left),
        values=np.pad(tree.values, (0, len(left) - len(tree.left))),
    )
