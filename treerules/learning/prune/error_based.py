"""C4.5's error-based pruning, with subtree raising."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import Kernel, helper
from treerules.learning.prune.held_out import row_weights
from treerules.model.dataset import Dataset
from treerules.model.evidence import weighted
from treerules.model.runtime.kernels import ARRIVED, next_node, steps_of
from treerules.model.splits import Splits
from treerules.model.tree import Tree

# C4.5's own slacks: in estimated errors when pruning, and in training errors when collapsing.
PRUNING_SLACK = 0.1
COLLAPSING_SLACK = 1e-3


class _Rows(NamedTuple):
    """Each node owns a stretch of `order`. `weights` are in rows."""

    matrix: Array
    labels: Array
    weights: Array
    order: Array
    spare: Array


@helper
def _estimated_errors(counts: Array, confidence: float, z: float) -> Any:
    """The upper confidence limit on a leaf's errors."""
    n, most = 0.0, 0.0
    for count in counts:
        n += count
        most = max(most, count)
    if n <= 0:
        return 0.0
    errors = n - most
    at_least_one = max(errors, 1.0)
    rate = (at_least_one + 0.5) / n
    upper = max(n, at_least_one)
    if rate < 1:
        deviation = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        upper = n * (rate + z * z / (2 * n) + deviation) / (1 + z * z / n)
    if errors >= 1:
        return upper
    # The normal approximation fails below one error; the limit for none is known exactly.
    for_none = n * (1 - confidence ** (1 / n))
    return errors + for_none + errors * (upper - 1 - for_none)


@helper
def _share_out(node: int, steps: Array, routes: Array, shape: Array, rows: _Rows) -> None:
    """Gives each child its stretch of the node's rows."""
    n_children, start, stop = shape[0], shape[1], shape[2]
    step, own, spare = steps[node], rows.order[start[node] : stop[node]], rows.spare
    children = range(step["first"], step["first"] + n_children[node])
    for child in children:
        stop[child] = 0
    for i in range(len(own)):
        spare[0, i] = own[i]
        spare[1, i] = next_node(step, rows.matrix[own[i], step["column"]], routes)
        stop[spare[1, i]] += 1
    at = start[node]
    for child in children:
        start[child], stop[child], at = at, at, at + stop[child]
    for i in range(len(own)):
        rows.order[stop[spare[1, i]]] = spare[0, i]
        stop[spare[1, i]] += 1


@Kernel
def _prune(
    steps: Array,
    routes: Array,
    shape: Array,
    rows: _Rows,
    counts: Array,
    trial: Array,
    estimate: Array,
    confidence: float,
    z: float,
    may_raise: bool,
) -> None:
    """Bottom up, keeps the best of a node's subtree, a leaf, or its largest branch in its place.

    `origin[node]` ends as the node whose split stands there. A negative entry on the stack is a
    node whose children are done.
    """
    n_children, start, stop, origin, stack, touched = (
        shape[0],
        shape[1],
        shape[2],
        shape[3],
        shape[4],
        shape[5],
    )
    n_stacked, stack[0] = 1, 0
    while n_stacked:
        n_stacked -= 1
        entry = stack[n_stacked]
        node = entry if entry >= 0 else ~entry
        first, own = steps[node]["first"] + 0, rows.order[start[node] : stop[node]]
        if entry >= 0:
            for k in range(counts.shape[1]):
                counts[node, k] = 0.0
            for row in own:
                counts[node, rows.labels[row]] += rows.weights[row]
            estimate[node] = _estimated_errors(counts[node], confidence, z)
            if n_children[node]:
                _share_out(node, steps, routes, shape, rows)
                for branch in range(-1, n_children[node]):
                    stack[n_stacked] = ~node if branch < 0 else first + branch
                    n_stacked += 1
            continue
        as_tree, largest, most = 0.0, first, -1.0
        for child in range(first, first + n_children[node]):
            as_tree += estimate[child]
            size = 0.0
            for count in counts[child]:
                size += count
            if size >= most:
                largest, most = child, size
        as_branch = np.inf
        if may_raise and n_children[largest]:
            # The branch's own rows are counted already; only its siblings' rows are sent down it.
            for at in range(start[node], stop[node]):
                if not start[largest] <= at < stop[largest]:
                    row, leaf = rows.order[at], np.uint32(largest)
                    while steps[leaf]["kind"] != ARRIVED:
                        leaf = next_node(
                            steps[leaf], rows.matrix[row, steps[leaf]["column"]], routes
                        )
                    trial[leaf, rows.labels[row]] += rows.weights[row]
            as_branch, n_touched, touched[0] = 0.0, 1, largest
            while n_touched:
                n_touched -= 1
                below = touched[n_touched]
                for branch in range(n_children[below]):
                    touched[n_touched] = steps[below]["first"] + branch
                    n_touched += 1
                if not n_children[below]:
                    for k in range(counts.shape[1]):
                        trial[below, k] += counts[below, k]
                    as_branch += _estimated_errors(trial[below], confidence, z)
                    for k in range(counts.shape[1]):
                        trial[below, k] = 0.0
        if estimate[node] <= min(as_tree, as_branch) + PRUNING_SLACK + 1e-6:
            n_children[node], steps[node]["kind"] = 0, ARRIVED
        elif as_branch <= as_tree + PRUNING_SLACK + 1e-6:
            steps[node] = steps[largest]
            n_children[node], origin[node] = n_children[largest], origin[largest]
            stack[n_stacked] = node
            n_stacked += 1
        else:
            estimate[node] = as_tree


def collapse(tree: Tree, row_weight: float = 1.0) -> Tree:
    """Removes each subtree that makes no fewer training errors than its root alone."""
    return tree.pruned(tree.sum_upwards(tree.errors) >= tree.errors - COLLAPSING_SLACK * row_weight)


def error_based(
    tree: Tree, dataset: Dataset, confidence: float, may_raise: bool, row_weight: float = 1.0
) -> Tree:
    """`dataset` is the rows that the tree grew on. The caller works out labels and impurity."""
    splits, n_nodes = tree.splits, tree.n_nodes
    matrix = np.array(dataset.columns, np.float64).reshape(len(dataset.columns), len(dataset)).T
    rows = _Rows(
        matrix,
        dataset.outcomes.astype(np.int64),
        row_weights(dataset) / row_weight,
        np.arange(len(dataset)),
        np.empty((2, len(dataset)), np.int64),
    )
    shape = np.zeros((6, n_nodes + 1), np.int64)
    shape[0, :-1], shape[2, 0], shape[3] = splits.n_children, len(dataset), np.arange(n_nodes + 1)
    counts, trial = np.zeros((2, *tree.counts.shape))
    steps = steps_of(splits, np.arange(len(dataset.columns)))
    z = NormalDist().inv_cdf(1 - confidence)
    _prune(
        steps,
        splits.routes,
        shape,
        rows,
        counts,
        trial,
        np.empty(n_nodes),
        confidence,
        z,
        may_raise,
    )
    origin = shape[3, :-1]
    raised = Splits(
        splits.feature[origin],
        splits.first_child[origin],
        splits.n_children[origin],
        splits.upper,
        splits.missing_branch[origin],
        splits.route_start[origin],
        splits.routes,
    )
    counts *= row_weight / weighted(tree.target, np.ones(counts.shape[1]))
    return replace(tree, splits=raised, counts=counts).pruned(shape[0, :-1] == 0)
