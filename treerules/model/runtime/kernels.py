"""The loops that take rows down trees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from treerules.common.arrays import Array
from treerules.common.jit import Kernel, helper, inlined
from treerules.model.splits import LEAF, Splits

# A leaf leads to itself, so rows that have arrived can keep stepping with the others. At a split
# on categories, `threshold` holds where its routes start.
STEP = np.dtype(
    [("threshold", "f8"), ("first", "u4"), ("column", "u2"), ("missing", "u1"), ("kind", "u1")]
)
# For more columns than `STEP` can number. It is half as large again, so it is not the default.
WIDE_STEP = np.dtype(
    [("threshold", "f8"), ("first", "u4"), ("column", "u4"), ("missing", "u4"), ("kind", "u4")]
)
ARRIVED, CUT, ROUTED = range(3)
# Rows take `first_steps` before the first look at which have arrived, and then a few at a time.
TREE = np.dtype(
    [(name, "i8") for name in ("root", "first_steps", "depth", "total", "closes_block")]
)
LATER_STEPS = 4
BLOCK_ROWS = 128


class Block(NamedTuple):
    """A matrix as flat memory, so that one compiled kernel serves every layout."""

    cells: Array
    row_step: int
    column_step: int

    @classmethod
    def of(cls, matrix: Array) -> "Block":
        """For a matrix that is aligned, with no negative stride."""
        row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
        length = 1 + (len(matrix) - 1) * row_step + (matrix.shape[1] - 1) * column_step
        return cls(
            as_strided(matrix, (length,), (matrix.itemsize,), writeable=False),
            row_step,
            column_step,
        )


def work_space() -> Array:
    """One call's nodes and active rows, with room to pad the last group of eight."""
    return np.empty((2, BLOCK_ROWS + 8), np.uint32)


def steps_of(splits: Splits, column_of: Array, n_columns: int = 0) -> Array:
    """For splits that are binary on ordered features. `column_of` maps features to columns.

    Steps that are to be joined need one type, so give each the same `n_columns`.
    """
    is_wide = max(n_columns - 1, int(column_of.max(initial=0))) > np.iinfo(STEP["column"]).max
    inner, routed = splits.feature != LEAF, splits.route_start >= 0
    steps = np.zeros(len(inner), WIDE_STEP if is_wide else STEP)
    steps["first"] = first = np.where(inner, splits.first_child, np.arange(len(inner)))
    steps["threshold"] = np.where(
        routed, splits.route_start, np.where(inner, splits.upper[first], np.inf)
    )
    steps["column"][inner] = column_of[splits.feature[inner]]
    steps["missing"], steps["kind"] = splits.missing_branch * inner, CUT * inner + routed
    return steps


def paces(splits: Splits, max_depth: int | None) -> tuple[int, int]:
    """`first_steps` and `depth`. A step too many costs far less than another look."""
    if max_depth is not None:
        return LATER_STEPS, max_depth
    leaves = np.array([(splits.feature[level] == LEAF).sum() for level in splits.levels()])
    # Shallow leaves hold more of the rows.
    arrived = np.cumsum(leaves / 1.4 ** np.minimum(np.arange(len(leaves)), 99))
    first, depth = int(np.searchsorted(arrived, 0.8 * arrived[-1])), len(leaves) - 1
    return depth if depth <= first + 2 else first, depth


@inlined
def next_node(step: Any, value: Any, routes: Array) -> Any:
    if len(routes) and step["kind"] == ROUTED:
        return np.uint32(step["first"] + routes[int(step["threshold"] + value)])
    # Missing values are rare enough for a branch, which the comparison is not.
    if value != value:
        return np.uint32(step["first"] + step["missing"])
    return np.uint32(step["first"] + np.uint32(value > step["threshold"]))


@inlined
def _advance(node: Any, row: Any, block: Block, steps: Array, routes: Array) -> Any:
    step = steps[node]
    # When interpreted, numpy would multiply in the narrow types, and wrap.
    cell = np.uint64(np.int64(row) * block.row_step + np.int64(step["column"]) * block.column_step)
    return next_node(step, block.cells[cell], routes)


@helper
def _descend(
    block: Block, n_rows: int, tree: Any, steps: Array, routes: Array, work: Array
) -> None:
    """Steps eight rows together, in registers, so that none waits on a branch or on a load."""
    nodes, active, n_active, n_steps = work[0], work[1], np.uint32(n_rows), tree["first_steps"]
    for i in range(n_rows):
        nodes[i], active[i] = tree["root"], i
    while n_active:
        for i in range(7):
            active[n_active + i] = active[n_active - 1]
        for i in range(0, n_active, 8):
            rows = active[i : i + 8]
            a, b, c, d = nodes[rows[0]], nodes[rows[1]], nodes[rows[2]], nodes[rows[3]]
            e, f, g, h = nodes[rows[4]], nodes[rows[5]], nodes[rows[6]], nodes[rows[7]]
            for _ in range(n_steps):
                a = _advance(a, rows[0], block, steps, routes)
                b = _advance(b, rows[1], block, steps, routes)
                c = _advance(c, rows[2], block, steps, routes)
                d = _advance(d, rows[3], block, steps, routes)
                e = _advance(e, rows[4], block, steps, routes)
                f = _advance(f, rows[5], block, steps, routes)
                g = _advance(g, rows[6], block, steps, routes)
                h = _advance(h, rows[7], block, steps, routes)
            nodes[rows[0]], nodes[rows[1]], nodes[rows[2]], nodes[rows[3]] = a, b, c, d
            nodes[rows[4]], nodes[rows[5]], nodes[rows[6]], nodes[rows[7]] = e, f, g, h
        kept = np.uint32(0)
        for row in active[: n_active * (n_steps < tree["depth"])]:
            active[kept] = row
            kept = np.uint32(kept + (steps[nodes[row]]["kind"] != ARRIVED))
        n_active, n_steps = kept, LATER_STEPS


@inlined
def _from_row(block: Block, row: int) -> Block:
    return Block(block.cells[row * block.row_step :], block.row_step, block.column_step)


@Kernel
def find_leaves(
    block: Block,
    trees: Array,
    steps: Array,
    routes: Array,
    answers: Array,
    work: Array,
    found: Array,
) -> None:
    for start in range(0, len(found), BLOCK_ROWS):
        own, nodes = found[start : start + BLOCK_ROWS], work[0]
        _descend(_from_row(block, start), len(own), trees[0], steps, routes, work)
        for i in range(len(own)):
            own[i] = answers[nodes[i]]


@Kernel
def add_leaves(
    block: Block,
    trees: Array,
    steps: Array,
    routes: Array,
    values: Array,
    work: Array,
    subtotals: Array,
    totals: Array,
) -> None:
    """Adds each tree's leaf `values` to the totals from its own on. `subtotals` start at zero."""
    for start in range(0, len(totals), BLOCK_ROWS):
        own, nodes = totals[start : start + BLOCK_ROWS], work[0]
        for tree in trees:
            _descend(_from_row(block, start), len(own), tree, steps, routes, work)
            add_values(values, 0, nodes, tree, subtotals, own)


@inlined
def add_values(
    values: Array, first: int, found: Array, tree: Any, subtotals: Array, totals: Array
) -> None:
    """Each row adds the value that is `found` places after the `first`."""
    for k in range(len(values)):
        subtotal, value = subtotals[k], values[k, first:]
        for i in range(len(totals)):
            subtotal[i] += value[found[i]]
        for i in range(len(totals) * tree["closes_block"]):
            totals[i, tree["total"] + k] += subtotal[i]
            subtotal[i] = 0.0
