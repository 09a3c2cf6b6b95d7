"""Divides rows into folds by a hash of their values.

So the order of the rows does not matter, a weight of 3 acts like three copies of a row, and copies
of one case cannot stand on both sides of a test.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from treerules.core.dataset import Dataset
from treerules.core.errors import TreerulesError
from treerules.grow.layout import Array
from treerules.grow.sample import Sample
from treerules.grow.sorting import mix_ranks

# With no feature finer than this, rows that repeat a lot do so by nature and not by copying.
COARSE_VALUES = 32


@dataclass(frozen=True)
class Fold:
    """`kept` and `held` are how much of each row's weight is learned from, and tested on."""

    sample: Sample
    kept: Array
    held: Array

    def _weights(self, part: Array) -> Array | None:
        return None if self.sample.weights is None else part

    def training(self, in_place: bool = False) -> Sample:
        return self.sample.subset(self.kept > 0, self._weights(self.kept), in_place)

    def held_out(self) -> Dataset:
        rows = np.flatnonzero(self.held)
        return replace(self.sample, rows=rows, weights=self._weights(self.held)).rows_as_dataset()


def given_folds(sample: Sample, cv: Any) -> Iterator[Fold]:
    """From a scikit-learn splitter, or from pairs of the table's row numbers."""
    dataset, weights = sample.dataset, np.zeros(len(sample.dataset))
    weights[sample.rows] = 1.0 if sample.weights is None else sample.weights[sample.rows]
    numbers = np.arange(len(dataset))
    if hasattr(cv, "split"):
        cv = cv.split(numbers[:, None], dataset.outcomes)
    elif dataset.table_rows is not None:
        numbers = dataset.table_rows
    for rows in cv:
        if not hasattr(rows, "__len__") or len(rows) != 2:
            raise TreerulesError(
                "each entry of cv must be a pair: the rows to train on, and to test"
            )
        kept, held = (weights * np.isin(numbers, part) for part in rows)
        if kept.any() and held.any():
            yield Fold(sample, kept, held)


def folds_of(sample: Sample, share: Fraction, seed: int, repeats: int = 1) -> Iterator[Fold]:
    """Each holds out `share` of the rows, stratified by label; 1/5 gives the usual five folds.

    Folds that would hold out nothing, or everything, are skipped.
    """
    dataset, rows = sample.dataset, sample.rows
    for repeat in range(repeats):
        hashes = _row_hashes(sample, seed * 1009 + repeat)[rows]
        order = np.argsort(hashes)
        ordered, case = rows[order], np.cumsum(np.append(True, np.diff(hashes[order]) != 0))
        copies = np.ones(len(rows)) if sample.weights is None else sample.weights[ordered]
        # Where tomorrow's rows will be repeats too, copies are dealt out like any other rows.
        is_dealt = sample.has_frequencies and _repeats_by_nature(sample, case[-1], copies.sum())
        last, span = (np.cumsum(copies), copies) if is_dealt else (case, 1)
        for offset in range(share.denominator):
            before, after = (
                (end * share.numerator + offset) // share.denominator for end in (last - span, last)
            )
            taken = (after - before) * (1.0 if is_dealt else copies)
            if taken.any() and (taken < copies).any():
                kept, held = np.zeros((2, len(dataset)))
                kept[ordered], held[ordered] = copies - taken, taken
                yield Fold(sample, kept, held)


def _row_hashes(sample: Sample, seed: int) -> Array:
    dataset = sample.dataset
    outcomes = dataset.outcomes
    hashes = np.zeros(len(dataset), np.uint64)
    if dataset.target.is_number:
        hashes += (outcomes + 0.0).view(np.uint64) * np.uint64(0xD6E8FEB86659FD93)
    for index, items in enumerate(sample.lists):
        mix_ranks(items[: sample.n_rows], (index + 1 + (seed % 65521) * 100_003) << 26, hashes)
    if dataset.target.is_number:
        return hashes
    return (hashes >> np.uint64(12)) | (outcomes.astype(np.uint64) << np.uint64(52))


def _repeats_by_nature(sample: Sample, n_distinct: int, n_copies: float) -> bool:
    sizes = [s.n_values + (s.n_present < len(sample.dataset)) for s in sample.surveys]
    is_saturated = n_copies >= 2 * n_distinct and math.prod(sizes) <= n_copies
    return is_saturated or (n_copies >= 10 * n_distinct and max(sizes) <= COARSE_VALUES)
