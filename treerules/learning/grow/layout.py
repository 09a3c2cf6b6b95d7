"""The memory that the growing kernels work in.

Each feature has a list of items sorted by value. An item packs the value's rank, the row and its
label into one integer. A node owns the same stretch of every list, and splitting it partitions
those stretches stably, so nothing is ever sorted twice.
"""

from typing import Any, NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import inlined
from treerules.model.dataset import MAX_LABELS

# One element of a structured array, whose fields a kernel reads and writes in place.
Record = Any

LABEL_BITS = (MAX_LABELS - 1).bit_length()
ROW_BITS = 26
ROW_MASK = (1 << ROW_BITS) - 1
RANK_SHIFT = LABEL_BITS + ROW_BITS
# Missing values sort last.
MISSING_RANK = ROW_MASK
MAX_ROWS = MISSING_RANK - 1

GINI, ENTROPY, SQUARED, ABSOLUTE = range(4)
# How a feature is split.
THRESHOLD, SUBSET, ONE_VALUE, MULTIWAY = range(4)
# `NODE.feature` for a node that is not split: for good, or only so far.
CLOSED, OPEN = -1, -2
NO_GAIN = -np.inf
# Gains this close, relative to the node's impurity, are tied, and the earlier candidate wins.
TIE = 1e-11


def _record(integers: str, floats: str) -> np.dtype[np.void]:
    return np.dtype(
        [(name, "i8") for name in integers.split()] + [(n, "f8") for n in floats.split()]
    )


SETTINGS = _record(
    "criterion n_classes by_gain_ratio is_monotone max_depth min_split min_leaf",
    # `row_weight` is the weight that counts as one row. The costs are bits per bit of choice.
    "min_impurity min_decrease min_gain min_errors min_total row_weight cut_cost subset_cost",
)
# `stand_in` is the code that missing values count as; `slots` is its start in `Scratch.branches`.
FEATURE = _record(
    "style n_codes stand_in other_as_missing direction is_many_valued is_screened slots", ""
)
# `home` is a list that holds the node's rows. A list that is constant there may hold others.
# `row_below` and `row_above` flank the cut between this node and its next sibling.
# A feature's splits are dealt into `n_windows`, and only those in `window` are tried.
NODE = _record(
    "start stop depth home feature first_child n_children missing_branch route_start "
    "row_below row_above window n_windows",
    "weight mean outcome impurity errors floor ceiling",
)
# The best split on one feature. `cut` counts the present values on the left.
CANDIDATE = _record("cut n_present missing_first n_groups", "gain net_gain split_information")


class Problem(NamedTuple):
    """`settings` has one element. `xlogx` is a table for whole counts. Unused arrays are empty."""

    settings: Array
    features: Array
    targets: Array
    weights: Array
    xlogx: Array


class Scratch(NamedTuple):
    """One thread's working memory."""

    candidates: Array
    sides: Array
    row_branch: Array
    spare: Array
    sums: Array
    groups: Array
    group_order: Array
    branches: Array
    links: Array
    costs: Array


@inlined
def rank_of(item: int) -> int:
    return item >> RANK_SHIFT


@inlined
def row_of(item: Any) -> Any:
    return (item >> LABEL_BITS) & ROW_MASK


@inlined
def label_of(item: int) -> int:
    return item & (MAX_LABELS - 1)


@inlined
def weight_of(item: int, weights: Array) -> Any:
    return weights[row_of(item)] if len(weights) else 1.0
