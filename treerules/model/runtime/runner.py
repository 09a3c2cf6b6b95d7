"""Takes rows down one plan, or down many."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treerules.common.arrays import Array, Floats
from treerules.common.jit import Kernel
from treerules.model.dataset import Dataset
from treerules.model.runtime.kernels import (
    ROUTED,
    TREE,
    Block,
    add_leaves,
    find_leaves,
    paces,
    steps_of,
    work_space,
)
from treerules.model.runtime.plan import Plan
from treerules.model.runtime.rows import Rows, rows_of
from treerules.model.runtime.sieve import SIEVE_ROWS, Sieve, sieve_of, sieve_space, sift_leaves
from treerules.model.splits import Splits

# In rows times plans. Up to this much, interpreting a kernel takes less time than loading numba.
MAX_INTERPRETED_WORK = 4000
WORK_PER_CALL = 10
# Less than this is done before a sieve could be made.
MIN_WORK_TO_SIFT = 500_000


class Runner:
    """The plans' nodes, laid end to end.

    `places` has, for each plan that is to be added up, its first total and whether it ends a block.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        places: Sequence[tuple[int, bool]] = ((0, False),),
        may_interpret: bool = True,
    ) -> None:
        self._plans = plans
        self._names = list({f.name: None for plan in plans for f in plan.used_features})
        roots = np.cumsum([0, *(len(plan.answer) for plan in plans)]).tolist()
        self._trees = np.array(
            [
                (roots[at], *paces(plan.splits, plan.max_depth), *places[at])
                for at, plan in enumerate(plans)
            ],
            TREE,
        )
        self._routes = np.concatenate([plan.splits.routes for plan in plans])
        self._steps: dict[tuple[int, ...], Array] = {}
        self._work_to_interpret = MAX_INTERPRETED_WORK if may_interpret else 0

    def look_up(self, rows: Rows, per_node: Array, threads: int = 1) -> Array:
        """For one plan: the value, of eight bytes, at each row's leaf."""
        steps, values = self._steps_for(rows), per_node.view(np.int64)
        kernel, found = self._chosen(find_leaves, rows), np.empty(rows.n_rows, np.int64)

        def run(block: Block, part: slice) -> None:
            kernel(block, self._trees, steps, self._routes, values, work_space(), found[part])

        rows.each_chunk(self._names, 1, threads, run)
        return found.view(per_node.dtype)

    def add_up(self, rows: Rows, per_node: Floats, base: Sequence[float], threads: int) -> Floats:
        """`per_node` has a row of values for each total that a plan adds to."""
        # Every plan reads the same rows, so a compact copy in the cache pays for itself.
        rows = Rows({name: rows.column(name) for name in self._names}, rows.n_rows)
        steps, kernel = self._steps_for(rows), self._chosen(add_leaves, rows)
        totals = np.tile(base, (rows.n_rows, 1))
        is_long = rows.n_rows >= SIEVE_ROWS and rows.n_rows * len(self._trees) >= MIN_WORK_TO_SIFT
        sieve = self._sieve if is_long else None
        values = per_node if sieve is None else per_node.take(sieve.leaves, axis=1)

        def run(block: Block, part: slice) -> None:
            sums = np.zeros((len(per_node), SIEVE_ROWS)), totals[part]
            if sieve is None:
                kernel(block, self._trees, steps, self._routes, values, work_space(), *sums)
            else:
                sift_leaves(
                    block, self._trees, sieve, self._routes, values, *sieve_space(sieve), *sums
                )

        rows.each_chunk(self._names, len(self._trees), threads, run)
        return totals

    @cached_property
    def _sieve(self) -> Sieve | None:
        if any(plan.max_depth is not None for plan in self._plans):
            return None
        return sieve_of(self._steps_for(Rows({}, 0)), self._trees, self._routes)

    def _chosen(self, kernel: Kernel[..., None], rows: Rows) -> Callable[..., Any]:
        self._work_to_interpret -= rows.n_rows * len(self._trees) + WORK_PER_CALL
        return kernel if kernel.is_loaded or self._work_to_interpret < 0 else kernel.interpreted

    def _steps_for(self, rows: Rows) -> Array:
        """Steps name columns by number, which depends on how the rows are laid out."""
        positions = rows.positions(self._names)
        if positions not in self._steps:
            column, n_columns = (
                dict(zip(self._names, positions, strict=True)),
                max((0, *positions)) + 1,
            )
            parts, n_routes = [], 0
            for plan, root in zip(self._plans, self._trees["root"].tolist(), strict=True):
                column_of = np.array([column.get(f.name, 0) for f in plan.features], np.intp)
                steps = steps_of(plan.splits, column_of, n_columns)
                if root:
                    steps["first"] += root
                    steps["threshold"][steps["kind"] == ROUTED] += n_routes
                parts.append(steps.view(np.int64))
                n_routes += len(plan.splits.routes)
            self._steps[positions] = np.concatenate(parts).view(steps.dtype)
        return self._steps[positions]


def leaves_of(splits: Splits, dataset: Dataset) -> NDArray[np.int64]:
    """For learning, which has loaded numba already. The dataset has the tree's own features."""
    plan = Plan.of_splits(dataset.features, splits)
    runner = Runner([plan], may_interpret=False)
    return runner.look_up(rows_of(dataset), plan.answer.astype(np.int64))
