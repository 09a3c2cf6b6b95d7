"""The criteria. Impurities and gains are totals over a node's weight, and entropy is in bits."""

import math
from typing import Any

from treerules.common.arrays import Array
from treerules.common.jit import helper, inlined
from treerules.learning.grow.layout import ENTROPY, Record, row_of, weight_of

# The columns of a tally. Sums follow: the weight of each class, or of the target less its mean.
ROWS, WEIGHT, SUMS = range(3)
# Keeps rounding from carrying a mean across a monotone bound.
MARGIN = 1e-9


@inlined
def xlogx(x: float, table: Array) -> Any:
    if len(table):
        return table[int(x + 0.5) & 0x7FFFFFFF]
    return x * math.log2(x) if x > 0 else 0.0


@helper
def purity(tally: Array, criterion: int, table: Array) -> Any:
    """A split's gain is the purity of its parts less that of the whole."""
    if tally[WEIGHT] <= 0:
        return 0.0
    total = 0.0
    if criterion == ENTROPY:
        for k in range(SUMS, len(tally)):
            total += xlogx(tally[k], table)
        return total - xlogx(tally[WEIGHT], table)
    for k in range(SUMS, len(tally)):
        total += tally[k] * tally[k]
    return total / tally[WEIGHT]


@helper
def absolute_deviation(
    by_target: Array, part_of: Array, balance: Array, centre: float, targets: Array, weights: Array
) -> Any:
    """The distance of rows from their own part's median, in one pass over them in target order.

    `balance` starts as minus half of each part's weight. With no `part_of`, all are in part 0.
    """
    total = 0.0
    for item in by_target:
        row = row_of(item)
        part = part_of[row] if len(part_of) else 0
        before = balance[part]
        balance[part] += weight_of(item, weights)
        total += (targets[row] - centre) * (abs(balance[part]) - abs(before))
    return total


@helper
def is_monotone(left: float, right: float, node: Record, direction: int) -> Any:
    """Whether children with these means keep every monotone constraint."""
    low, high = min(left, right), max(left, right)
    margin = MARGIN * max(abs(low), abs(high))
    in_order = direction == 0 or direction * (right - left) > margin
    return in_order and low - margin > node["floor"] and high + margin < node["ceiling"]
