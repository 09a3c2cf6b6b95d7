"""Whether rows that share a value have like targets, judged as if each group were a new one."""

import math
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.prune.held_out import row_weights
from treerules.model.dataset import Column, Dataset

# A value's rate is drawn towards the overall one by this many rows.
PRIOR_ROWS = 4.0
# The bar that chance passes less often than exp(-SURPRISE); in trials, about once in a thousand.
SURPRISE = 4.0
MAX_LABELS_COMPARED = 12


class Likeness(NamedTuple):
    """`gain` is the squared error saved on rows not fitted to, in units of one row's."""

    gain: float
    is_real: bool


class Residuals:
    """What is left of the target within each of some parts of the rows, summed over each group."""

    def __init__(self, rows: Dataset, group: Array, part: Array, values: Column) -> None:
        """`group` numbers the groups, `part` the parts, and `values` the column's values."""
        n_values, n_parts = int(values.max()) + 1, int(part.max()) + 1
        pairs, member = np.unique((group * n_parts + part) * n_values + values, return_inverse=True)
        self.values, self._part = pairs % n_values, pairs // n_values % n_parts
        weights = row_weights(rows)
        weights = weights * (len(pairs) / weights.sum())
        self._weights = np.bincount(member, weights)
        self._sums = []
        for truth in _truths(rows, weights):
            means = np.bincount(part, weights * truth) / np.maximum(
                np.bincount(part, weights), 1e-300
            )
            residuals = truth - means[part]
            scale = 1.0 if rows.target.labels else float(np.abs(residuals).max()) or 1.0
            self._sums.append(np.bincount(member, weights * residuals / scale))

    def likeness(self, pooled: Array, by_part: bool = False) -> Likeness:
        """`pooled` gives each value's number once some have been made one.

        With `by_part`, a value may have another effect in each part.
        """
        cell = (self._part * len(pooled) if by_part else 0) + pooled[self.values]
        weight = np.bincount(cell, self._weights) + PRIOR_ROWS
        gain = excess = variance = largest = 0.0
        for own in self._sums:
            total, squares = np.bincount(cell, own), np.bincount(cell, own * own)
            expected = (total[cell] - own) / (weight[cell] - self._weights)
            gain += float((expected * (2 * own - self._weights * expected)).sum())
            excess += float(((total * total - squares) / weight).sum())
            spread = np.maximum(squares * squares - np.bincount(cell, (own * own) ** 2), 0)
            spread /= weight * weight
            variance, largest = variance + spread.sum(), max(largest, spread.max())
        if len(self._sums) > 1:
            # The labels' residuals add up to zero, so they are not quite independent.
            variance *= len(self._sums) / (len(self._sums) - 1)
        # By chance the excess is a sum of centred chi-squares; this is Laurent and Massart's bound.
        bar = 2 * math.sqrt(SURPRISE * variance) + 2 * SURPRISE * math.sqrt(largest)
        per_row = sum(float((own * own / self._weights).mean()) for own in self._sums)
        return Likeness(gain / (per_row or 1.0), excess > bar + 1e-9)


def _truths(rows: Dataset, weights: Array) -> list[Array]:
    if rows.target.is_number:
        return [rows.outcomes]
    mass = np.bincount(rows.outcomes, weights)
    present = np.argsort(-mass.round(6), kind="stable")[: np.count_nonzero(mass)]
    compared = present[: 1 if len(present) == 2 else MAX_LABELS_COMPARED]
    return [(rows.outcomes == label).astype(np.float64) for label in compared]
