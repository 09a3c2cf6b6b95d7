"""Finds each row's leaf."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treerules.core.dataset import Column, Dataset
from treerules.core.jit import Kernel, inlined
from treerules.core.splits import LEAF, Splits
from treerules.core.threads import spread

Array = NDArray[Any]

# A leaf leads to itself, so rows that have arrived can keep stepping with the others.
STEP = np.dtype(
    [
        ("threshold", "f8"),
        ("route_start", "i8"),
        ("column", "u4"),
        ("first", "u4"),
        ("missing", "u4"),
        ("is_inner", "u4"),
    ]
)
BLOCK_ROWS = 256
CHUNK_CELLS = 120_000
MIN_ROWS_FOR_THREADS = 20_000
# Up to this many rows, interpreting the kernel takes less time than loading numba.
MAX_INTERPRETED_ROWS = 4000


@inlined
def next_node(step: Any, value: float, routes: Array) -> Any:
    if len(routes) and step["route_start"] >= 0:
        return np.uint32(step["first"] + routes[step["route_start"] + int(value)])
    goes_right = (value > step["threshold"]) | ((value != value) & (step["missing"] != 0))
    return np.uint32(step["first"] + np.uint32(goes_right))


@Kernel
def _descend(
    matrix: Array, steps: Array, routes: Array, answers: Array, work: Array, found: Array
) -> None:
    """Steps a block of rows together, so that no row waits on a branch or on its own last load."""
    active, nodes = work[0], work[1]
    for start in range(0, len(found), BLOCK_ROWS):
        block, own = matrix[start : start + BLOCK_ROWS], found[start : start + BLOCK_ROWS]
        n_active = len(own)
        for i in range(n_active):
            active[i], nodes[i] = i, 0
        while n_active:
            kept = np.uint32(0)
            for i in range(n_active):
                row = active[i]
                step = steps[nodes[row]]
                node = next_node(step, np.float64(block[row, step["column"]]), routes)
                nodes[row], active[kept] = node, row
                kept = np.uint32(kept + steps[node]["is_inner"])
            n_active = int(kept)
        for i in range(len(own)):
            own[i] = answers[nodes[i]]


def steps_of(splits: Splits, column_of: Array) -> Array:
    """For splits that are binary on ordered features. `column_of` maps features to columns."""
    inner = splits.feature != LEAF
    steps = np.zeros(len(inner), STEP)
    steps["first"] = np.where(inner, splits.first_child, np.arange(len(inner)))
    steps["threshold"] = np.where(inner, splits.upper[steps["first"]], np.inf)
    steps["column"][inner] = column_of[splits.feature[inner]]
    steps["route_start"], steps["is_inner"] = splits.route_start, inner
    steps["missing"] = splits.missing_branch * inner
    return steps


class Router:
    """`answers[leaf]` is what to report for a row; by default the leaf itself."""

    def __init__(self, splits: Splits, answers: Array | None = None) -> None:
        self.splits = splits
        self.used = np.unique(splits.feature[splits.feature != LEAF])
        self.answers = np.arange(len(splits.feature)) if answers is None else answers
        self.answers = self.answers.astype(np.int32)
        self._steps: dict[tuple[int, ...], Array] = {}

    def route(self, columns: Sequence[Column], n_rows: int, threads: int = 1) -> NDArray[np.int32]:
        """`columns` are those of the features in `used`."""
        size = max(BLOCK_ROWS, CHUNK_CELLS // max(1, len(columns)))

        def gather(start: int, stop: int) -> Array:
            return np.array([column[start:stop] for column in columns], np.float64).T

        return self._run(gather, tuple(range(len(columns))), n_rows, size, threads)

    def route_dataset(self, dataset: Dataset, threads: int = 1) -> NDArray[np.int32]:
        return self.route([dataset.columns[index] for index in self.used], len(dataset), threads)

    def route_matrix(
        self, matrix: Array, positions: Sequence[int], threads: int
    ) -> NDArray[np.int32]:
        """Reads a float matrix in place. `positions` are the columns of the features in `used`."""
        size = max(MIN_ROWS_FOR_THREADS // 2, min(-(-len(matrix) // (4 * threads)), 1_000_000))
        return self._run(lambda a, b: matrix[a:b], tuple(positions), len(matrix), size, threads)

    def _run(
        self, gather: Any, positions: tuple[int, ...], n_rows: int, size: int, threads: int
    ) -> NDArray[np.int32]:
        if not len(self.used):
            return np.full(n_rows, self.answers[0])
        if positions not in self._steps:
            column_of = np.zeros(self.used[-1] + 1, np.uint32)
            column_of[self.used] = positions
            self._steps[positions] = steps_of(self.splits, column_of)
        steps, found = self._steps[positions], np.empty(n_rows, np.int32)
        descend = _descend if _worth_compiling(n_rows) else _descend.interpreted

        def run(start: int) -> None:
            work = np.empty((2, BLOCK_ROWS), np.uint32)
            part = found[start : start + size]
            descend(
                gather(start, start + size), steps, self.splits.routes, self.answers, work, part
            )

        spread(run, range(0, n_rows, size), threads if n_rows >= MIN_ROWS_FOR_THREADS else 1)
        return found


_rows_interpreted = 0


def _worth_compiling(n_rows: int) -> bool:
    global _rows_interpreted
    _rows_interpreted += n_rows + 10
    return _rows_interpreted > MAX_INTERPRETED_ROWS or "numba" in sys.modules
