"""Finds each row's leaf in one tree."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from treerules.core.dataset import Dataset
from treerules.core.features import Feature
from treerules.core.splits import LEAF, Splits
from treerules.runtime.kernels import (
    TREE,
    Array,
    Block,
    find_leaves,
    paces,
    steps_of,
    work_space,
)
from treerules.runtime.rows import Rows, is_worth_compiling


class Router:
    """`answers[leaf]` is what to report for a row, in eight bytes; by default the leaf itself."""

    def __init__(
        self, splits: Splits, features: Sequence[Feature], answers: Array | None = None
    ) -> None:
        self._splits, self._used = splits, np.unique(splits.feature[splits.feature != LEAF])
        self.features = [features[index] for index in self._used.tolist()]
        answers = np.arange(len(splits.feature)) if answers is None else answers
        self._answers = answers.astype(np.float64 if answers.dtype.kind == "f" else np.int64)
        self._trees = np.array([(0, *paces(splits), 0, 0)], TREE)
        self._steps: dict[tuple[int, ...], Array] = {}

    def route(self, rows: Rows, threads: int = 1) -> Array:
        names = [feature.name for feature in self.features]
        if (positions := rows.positions(names)) not in self._steps:
            column_of = np.zeros(self._used.max(initial=0) + 1, np.intp)
            column_of[self._used] = positions
            self._steps[positions] = steps_of(self._splits, column_of)
        steps, answers = self._steps[positions], self._answers.view(np.int64)
        found = np.empty(rows.n_rows, np.int64)
        kernel = find_leaves if is_worth_compiling(rows.n_rows) else find_leaves.interpreted

        def run(block: Block, part: slice) -> None:
            work = work_space()
            kernel(block, self._trees, steps, self._splits.routes, answers, work, found[part])

        rows.each_chunk(names, 1, threads, run)
        return found.view(self._answers.dtype)


def rows_of(dataset: Dataset) -> Rows:
    names = (feature.name for feature in dataset.features)
    return Rows(dict(zip(names, dataset.columns, strict=True)), len(dataset))


def leaves_of(splits: Splits, dataset: Dataset) -> NDArray[np.int64]:
    """For a dataset with the tree's own features."""
    return Router(splits, dataset.features).route(rows_of(dataset))
