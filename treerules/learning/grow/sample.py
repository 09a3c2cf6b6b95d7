"""A dataset made ready for growing: sorted, weighted, and with its stand-ins chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import LimitError
from treerules.common.threads import spread
from treerules.data.distinct import DOUBTFUL_WORDS, MISSING_WORDS
from treerules.learning.grow.layout import MAX_ROWS, row_of
from treerules.learning.grow.sorting import (
    Survey,
    copy_positions,
    keep_rows,
    sort_codes,
    sort_positions,
)
from treerules.model.dataset import Dataset
from treerules.model.features import Feature, Kind, Special

# Below this many cells, starting threads costs more than it saves.
MIN_CELLS_FOR_THREADS = 60_000
ROWS_COPIED = 32_768


@dataclass(frozen=True)
class Sample:
    """`lists` hold the dataset's `rows`, and growing reorders them in place.

    The dataset's features carry their stand-ins.
    """

    dataset: Dataset
    surveys: list[Survey]
    lists: Array
    rows: Array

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
        return cls(replace(dataset, features=settled), surveys, lists, np.arange(n_rows))

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def rows_as_dataset(self) -> Dataset:
        return self.dataset if self.n_rows == len(self.dataset) else self.dataset.take(self.rows)

    def copy(self) -> "Sample":
        return replace(self, lists=self.lists.copy())

    def sort_again(self, threads: int) -> None:
        """Restores the lists of a sample that has all the dataset's rows."""
        _sort_into(self.lists, self.dataset, threads)

    def subset(self, is_kept: Array, in_place: bool = False) -> "Sample":
        """Of a sample that has not been grown on. `in_place` uses this one's lists up."""
        lists = (
            self.lists
            if in_place
            else np.empty((len(self.lists), int(is_kept.sum()) + 1), np.int64)
        )
        keep_rows(self.lists, self.n_rows, is_kept, lists)
        return replace(self, lists=lists, rows=np.flatnonzero(is_kept))

    def in_order(self, order: Sequence[int]) -> "Sample":
        """With its features in another order. It uses this one's lists up."""
        holder = list(range(len(order)))
        for place, wanted in enumerate(order):
            if (source := holder.index(wanted, place)) != place:
                self.lists[[place, source]] = self.lists[[source, place]]
                holder[place], holder[source] = wanted, holder[place]
        surveys = [*(self.surveys[at] for at in order), *self.surveys[len(order) :]]
        return replace(self, dataset=self.dataset.with_features(order), surveys=surveys)

    @cached_property
    def n_cases(self) -> int:
        return self.n_rows if self.dataset.copies is None else self.dataset.n_cases(self.rows)


def _sort_into(lists: Array, dataset: Dataset, threads: int) -> list[Survey]:
    labels = np.zeros(len(dataset), np.int16)
    if not dataset.target.is_number:
        labels[:] = dataset.outcomes

    features = dataset.features
    ordered = {at: dataset.columns[at] for at, own in enumerate(features) if own.is_ordered}
    if len(lists) > len(features):
        ordered[len(features)] = dataset.outcomes

    def sort(index: int) -> Survey:
        if index in ordered:
            return sort_positions(labels, len(dataset.target.labels), lists[index])
        return sort_codes(
            dataset.columns[index], features[index].missing_code, labels, lists[index]
        )

    threads = threads if lists.size >= MIN_CELLS_FOR_THREADS else 1
    parts = [slice(at, at + ROWS_COPIED) for at in range(0, len(dataset), ROWS_COPIED)]
    spread(partial(copy_positions, ordered, lists), parts, min(threads, len(parts)))
    return spread(sort, range(len(lists)), threads)


def _with_stand_ins(
    feature: Feature, dataset: Dataset, index: int, items: Array, survey: Survey
) -> Feature:
    column, weights = dataset.columns[index], dataset.weights
    is_closed = feature.kind is Kind.CATEGORY and not (column == feature.other_code).any()
    other_as = Special.MISSING if is_closed else None
    codes = feature.missing_codes
    if is_closed and codes:
        # Any undeclared text counts as missing here, so the usual words need no mention.
        usual = {*MISSING_WORDS, *DOUBTFUL_WORDS}
        feature = replace(
            feature, missing_codes=tuple(c for c in codes if str(c).strip() not in usual)
        )
    elif not is_closed and feature.kind is Kind.CATEGORY and isinstance(feature.unseen_value, str):
        # A CSV file cannot tell empty text from none.
        feature = replace(feature, missing_codes=tuple(sorted({"", *codes}, key=str)))
    if survey.n_present < len(items) or feature.missing_as is not None:
        return replace(feature, other_as=other_as)
    if not feature.is_ordered:
        commonest = feature.categories[np.bincount(column, weights)[: feature.other_code].argmax()]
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
