"""The loops that take rows down trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treerules.core.jit import Kernel, helper, inlined
from treerules.core.splits import LEAF, Splits

Array = NDArray[Any]

# A leaf leads to itself, so rows that have arrived can keep stepping with the others. At a split
# on categories, `threshold` holds where its routes start.
STEP = np.dtype(
    [("threshold", "f8"), ("first", "u4"), ("column", "u2"), ("missing", "u1"), ("kind", "u1")]
)
ARRIVED, CUT, ROUTED = range(3)
# `sure_steps` is how many steps to take before looking which rows have arrived.
TREE = np.dtype([(name, "i8") for name in ("root", "sure_steps", "total", "closes_block")])
BLOCK_ROWS = 128


def steps_of(splits: Splits, column_of: Array) -> Array:
    """For splits that are binary on ordered features. `column_of` maps features to columns."""
    inner, routed = splits.feature != LEAF, splits.route_start >= 0
    steps = np.zeros(len(inner), STEP)
    steps["first"] = first = np.where(inner, splits.first_child, np.arange(len(inner)))
    steps["threshold"] = np.where(
        routed, splits.route_start, np.where(inner, splits.upper[first], np.inf)
    )
    steps["column"][inner] = column_of[splits.feature[inner]]
    steps["missing"], steps["kind"] = splits.missing_branch * inner, CUT * inner + routed
    return steps


def sure_steps(splits: Splits) -> int:
    """The depth above which half the leaves' weight lies, taking a leaf's as 1.5 ** -depth."""
    weights = [
        (splits.feature[level] == LEAF).sum() / 1.5 ** min(depth, 99)
        for depth, level in enumerate(splits.levels())
    ]
    return int(np.searchsorted(np.cumsum(weights), sum(weights) / 2))


@inlined
def next_node(step: Any, value: Any, routes: Array) -> Any:
    if len(routes) and step["kind"] == ROUTED:
        return np.uint32(step["first"] + routes[int(step["threshold"] + value)])
    goes_right = (value > step["threshold"]) | ((value != value) & (step["missing"] != 0))
    return np.uint32(step["first"] + np.uint32(goes_right))


@helper
def _descend(block: Array, tree: Any, steps: Array, routes: Array, work: Array) -> None:
    """Steps a block of rows together, so that no row waits on a branch or on its own last load."""
    nodes, active, n_active = work[0], work[1], np.uint32(0)
    for i in range(len(block)):
        nodes[i] = tree["root"]
    for _ in range(tree["sure_steps"]):
        for i in range(len(block)):
            step = steps[nodes[i]]
            nodes[i] = next_node(step, block[i, step["column"]], routes)
    for i in range(len(block)):
        active[n_active] = i
        n_active = np.uint32(n_active + (steps[nodes[i]]["kind"] != ARRIVED))
    while n_active:
        kept = np.uint32(0)
        for i in range(n_active):
            row = active[i]
            step = steps[nodes[row]]
            node = next_node(step, block[row, step["column"]], routes)
            nodes[row], active[kept] = node, row
            kept = np.uint32(kept + (steps[node]["kind"] != ARRIVED))
        n_active = kept


@Kernel
def find_leaves(
    matrix: Array,
    trees: Array,
    steps: Array,
    routes: Array,
    answers: Array,
    work: Array,
    found: Array,
) -> None:
    for start in range(0, len(found), BLOCK_ROWS):
        own, nodes = found[start : start + BLOCK_ROWS], work[0]
        _descend(matrix[start : start + BLOCK_ROWS], trees[0], steps, routes, work)
        for i in range(len(own)):
            own[i] = answers[nodes[i]]


@Kernel
def add_leaves(
    matrix: Array,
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
            _descend(matrix[start : start + BLOCK_ROWS], tree, steps, routes, work)
            for k in range(len(values)):
                subtotal, value = subtotals[k], values[k]
                for i in range(len(own)):
                    subtotal[i] += value[nodes[i]]
                for i in range(len(own) * tree["closes_block"]):
                    own[i, tree["total"] + k] += subtotal[i]
                    subtotal[i] = 0.0
