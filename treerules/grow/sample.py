"""A dataset made ready for growing: sorted, weighted, and with its stand-ins chosen."""

from dataclasses import dataclass, replace

import numpy as np

from treerules.core.dataset import Dataset
from treerules.core.errors import LimitError
from treerules.core.features import Feature, Kind, Special
from treerules.core.threads import spread
from treerules.grow.layout import MAX_ROWS, Array, row_of
from treerules.grow.sorting import Survey, keep_rows, sort_codes, sort_positions

# Below this many cells, starting threads costs more than it saves.
MIN_CELLS_FOR_THREADS = 60_000
# Whole-number weights count as copies of a row if the smallest is at most this.
MAX_SMALLEST_FREQUENCY = 5


@dataclass(frozen=True)
class Sample:
    """`lists` hold the dataset's `rows`, and growing reorders them in place.

    `weights` leave out class weights. The dataset's features carry their stand-ins.
    """

    dataset: Dataset
    surveys: list[Survey]
    lists: Array
    rows: Array
    weights: Array | None

    @classmethod
    def of(cls, dataset: Dataset, with_target_list: bool, threads: int) -> "Sample":
        """Absolute error needs a last list, in the order of the target."""
        n_rows, features = len(dataset), dataset.features
        if n_rows > MAX_ROWS:
            raise LimitError(f"the limit for learning is {MAX_ROWS:,} rows; learn from a sample")
        lists = np.empty((len(features) + (with_target_list or not features), n_rows), np.int64)
        surveys = _sort_into(lists, dataset, threads)
        settled = tuple(
            _with_stand_ins(feature, dataset, index, lists[index], surveys[index])
            for index, feature in enumerate(features)
        )
        return cls(
            replace(dataset, features=settled), surveys, lists, np.arange(n_rows), dataset.weights
        )

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def rows_as_dataset(self) -> Dataset:
        dataset = replace(self.dataset, weights=self.weights)
        return dataset if self.n_rows == len(dataset) else dataset.take(self.rows)

    def copy(self) -> "Sample":
        return replace(self, lists=self.lists.copy())

    def sort_again(self, threads: int) -> None:
        """Restores the lists of a sample that has all the dataset's rows."""
        _sort_into(self.lists, self.dataset, threads)

    def subset(self, is_kept: Array, weights: Array | None, in_place: bool = False) -> "Sample":
        """Of a sample that has not been grown on. `in_place` uses this one's lists up."""
        lists = (
            self.lists
            if in_place
            else np.empty((len(self.lists), int(is_kept.sum()) + 1), np.int64)
        )
        keep_rows(self.lists, self.n_rows, is_kept, lists)
        return replace(self, lists=lists, rows=np.flatnonzero(is_kept), weights=weights)

    @property
    def has_frequencies(self) -> bool:
        """Whether each weight is a number of identical rows, and not a degree of importance."""
        weights = self.dataset.weights
        return weights is None or bool(
            weights.min() <= MAX_SMALLEST_FREQUENCY and not (weights % 1).any()
        )

    @property
    def n_cases(self) -> float:
        """How many rows' worth of evidence there is."""
        if self.weights is None or not self.has_frequencies:
            return self.n_rows
        return float(self.weights[self.rows].sum())


def _sort_into(lists: Array, dataset: Dataset, threads: int) -> list[Survey]:
    labels = np.zeros(len(dataset), np.int16)
    if not dataset.target.is_number:
        labels[:] = dataset.outcomes

    def sort(index: int) -> Survey:
        if index == len(dataset.features):
            return sort_positions(dataset.outcomes, labels, lists[index])
        column, feature = dataset.columns[index], dataset.features[index]
        if feature.is_ordered:
            return sort_positions(column, labels, lists[index])
        return sort_codes(column, feature.missing_code, labels, lists[index])

    return spread(sort, range(len(lists)), threads if lists.size >= MIN_CELLS_FOR_THREADS else 1)


def _with_stand_ins(
    feature: Feature, dataset: Dataset, index: int, items: Array, survey: Survey
) -> Feature:
    column, weights = dataset.columns[index], dataset.weights
    other_as = Special.MISSING if feature.kind is Kind.CATEGORY else None
    if survey.n_present < len(items) or feature.missing_as is not None:
        return replace(feature, other_as=other_as)
    if not feature.is_ordered:
        commonest = feature.categories[int(np.bincount(column, weights).argmax())]
        return replace(feature, missing_as=commonest, other_as=other_as)
    middle = (len(items) - 1) // 2
    if weights is not None:
        running = np.cumsum(weights[row_of(items)])
        middle = int(np.searchsorted(running, running[-1] / 2))
    # Through text, so that a float32 reads as short as it was written.
    median = float(str(column[row_of(items[middle])])) + 0.0
    if feature.kind is Kind.TIMESTAMP:
        median = min(max(median, -8.9e15), 8.9e15)
    return replace(feature, missing_as=median)
