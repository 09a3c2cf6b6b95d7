"""Finds the best threshold in one sorted list.

Missing values are at the list's end. A sweep that sends them left starts at a negative index, so
that it meets them first. `cut` is the number of present values that go left.
"""

import math
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import helper, inlined
from treerules.learning.grow.impurity import is_monotone, xlogx
from treerules.learning.grow.layout import (
    ENTROPY,
    GINI,
    MISSING_RANK,
    TIE,
    Problem,
    Record,
    Scratch,
    label_of,
    rank_of,
    row_of,
    weight_of,
)

Sweep = tuple[int, int, int]
STRIDE, MIN_ROWS_TO_STRIDE = 16, 96


@helper
def count_present(items: Array) -> int:
    n = len(items)
    while n and rank_of(items[n - 1]) == MISSING_RANK:
        n -= 1
    return n


@helper
def count_cuts(items: Array, min_leaf: int) -> int:
    below, above = items[min_leaf - 1 : len(items) - min_leaf], items[min_leaf:]
    count = 0
    for i in range(len(below)):
        count += rank_of(below[i]) != rank_of(above[i])
    return count


@inlined
def best_cut(
    items: Array,
    min_leaf: int,
    bar: float,
    direction: int,
    found: Record,
    node: Record,
    counts: Array,
    by_target: Array | None,
    problem: Problem,
    scratch: Scratch,
) -> None:
    """Fills in `found` if a cut gains more than `bar`."""
    rules, n_present = problem.settings[0], count_present(items)
    found["n_present"] = n_present
    lowest = 1 + n_present * node["window"] // node["n_windows"]
    highest = n_present * (node["window"] + 1) // node["n_windows"]
    for missing_first in range(1 + (n_present < len(items))):
        start = (n_present - len(items)) * missing_first
        span = start, max(lowest, min_leaf + start), min(highest, len(items) - min_leaf + start)
        if by_target is not None:
            own = by_target[node["start"] : node["stop"]]
            gain, cut = _sweep_medians(items, span, bar, node, own, problem, scratch)
        elif rules["n_classes"] > 2:
            gain, cut = _sweep_classes(items, span, bar, node, counts, problem, scratch.sums)
        else:
            gain, cut = _sweep_means(items, span, bar, node, direction, problem)
        if cut:
            found["gain"], found["cut"], found["missing_first"] = gain, cut, missing_first
            bar = gain + TIE * node["impurity"]


@inlined
def _sweep_means(
    items: Array, span: Sweep, bar: float, node: Record, direction: int, problem: Problem
) -> tuple[float, int]:
    """For numbers and for two classes, where Gini is squared error on 0 and 1.

    Entropy gain never exceeds the chi-squared statistic, so the same test screens for it.
    """
    start, first, last = span
    rules, targets, weights, table = (
        problem.settings[0],
        problem.targets,
        problem.weights,
        problem.xlogx,
    )
    total, mean, criterion = node["weight"], node["mean"], rules["criterion"]
    scale = 2.0 if criterion == GINI else 1.0
    if criterion == ENTROPY:
        scale = 1 / (math.log(2) * mean * (1 - mean))
    screen = bar / (scale * total)
    best, cut, left, excess = bar, 0, 0.0, 0.0
    at = start
    while at < last:
        stop = last
        if last - start >= MIN_ROWS_TO_STRIDE:
            if at >= 0:
                at, left, excess = _stride(
                    items, at, last, left, excess, screen, node, targets, weights
                )
            stop = min(at + STRIDE, last)
        for i in range(at, stop):
            item = items[i]
            weight = weight_of(item, weights)
            left += weight
            excess += weight * (_outcome(item, targets) - mean)
            right = total - left
            if excess * excess <= screen * left * right:
                continue
            if i + 1 < first or rank_of(item) == rank_of(items[i + 1]) or right <= 0:
                continue
            gain = scale * total * excess * excess / (left * right)
            if criterion == ENTROPY:
                ones, other_ones = mean * left + excess, mean * right - excess
                gain = node["impurity"] - xlogx(left, table) - xlogx(right, table)
                gain += xlogx(ones, table) + xlogx(left - ones, table)
                gain += xlogx(other_ones, table) + xlogx(right - other_ones, table)
            if gain > bar and (
                not rules["is_monotone"]
                or is_monotone(mean + excess / left, mean - excess / right, node, direction)
            ):
                best, cut, bar = gain, i + 1, gain + TIE * node["impurity"]
                screen = bar / (scale * total)
        at = stop
    return best, cut


@inlined
def _outcome(item: int, targets: Array) -> Any:
    return targets[row_of(item)] if len(targets) else float(label_of(item))


@inlined
def _stride(
    items: Array,
    at: int,
    last: int,
    left: float,
    excess: float,
    screen: float,
    node: Record,
    targets: Array,
    weights: Array,
) -> tuple[int, float, float]:
    """Passes over runs of rows in which no cut could pass the screen in any order."""
    total, mean = node["weight"], node["mean"]
    while at + STRIDE <= last:
        run, size = items[at:], float(STRIDE)
        if len(weights):
            size = change = spread = 0.0
            for i in range(0, STRIDE, 2):
                a, b = weights[row_of(run[i])], weights[row_of(run[i + 1])]
                c, d = _outcome(run[i], targets) - mean, _outcome(run[i + 1], targets) - mean
                size += a + b
                change += a * c + b * d
                spread += a * abs(c) + b * abs(d)
        elif len(targets):
            change = spread = 0.0
            for i in range(0, STRIDE, 4):
                a, b = targets[row_of(run[i])] - mean, targets[row_of(run[i + 1])] - mean
                c, d = targets[row_of(run[i + 2])] - mean, targets[row_of(run[i + 3])] - mean
                change += (a + b) + (c + d)
                spread += (abs(a) + abs(b)) + (abs(c) + abs(d))
        else:
            ones = 0
            for i in range(STRIDE):
                ones += label_of(run[i])
            change, spread = ones - STRIDE * mean, ones + (STRIDE - 2 * ones) * mean
        reach = abs(excess + change / 2) + spread / 2
        after = left + size
        if reach * reach > screen * min(left * (total - left), after * (total - after)):
            break
        at, left, excess = at + STRIDE, after, excess + change
    return at, left, excess


@helper
def _sweep_classes(
    items: Array,
    span: Sweep,
    bar: float,
    node: Record,
    counts: Array,
    problem: Problem,
    sums: Array,
) -> tuple[float, int]:
    """Each row changes one class's term on either side, so the cost is the same for any number."""
    start, first, last = span
    weights, table = problem.weights, problem.xlogx
    is_gini, total = problem.settings[0]["criterion"] == GINI, node["weight"]
    moved, terms = sums[0], sums[1]
    on_left, on_right = 0.0, 0.0
    for k in range(len(counts)):
        moved[k] = 0.0
        terms[k] = counts[k] * counts[k] if is_gini else xlogx(counts[k], table)
        on_right += terms[k]
    whole = on_right / total if is_gini else -node["impurity"]
    best, cut, left = bar, 0, 0.0
    for i in range(start, last):
        item = items[i]
        weight, k = weight_of(item, weights), label_of(item)
        left += weight
        right = total - left
        before = moved[k]
        moved[k] = before + weight
        if is_gini:
            on_left += weight * (2 * before + weight)
            on_right -= weight * (2 * (counts[k] - before) - weight)
            if on_left * right + on_right * left <= (bar + whole) * left * right:
                continue
        else:
            both = xlogx(before + weight, table) + xlogx(counts[k] - before - weight, table)
            on_right += both - terms[k]
            terms[k] = both
        if rank_of(item) == rank_of(items[i + 1]) or i + 1 < first or right <= 0:
            continue
        if is_gini:
            gain = on_left / left + on_right / right - whole
        else:
            gain = on_right - xlogx(left, table) - xlogx(right, table) - whole
        if gain > bar:
            best, cut, bar = gain, i + 1, gain + TIE * node["impurity"]
    return best, cut


@helper
def _sweep_medians(
    items: Array,
    span: Sweep,
    bar: float,
    node: Record,
    by_target: Array,
    problem: Problem,
    scratch: Scratch,
) -> tuple[float, int]:
    start, first, last = span
    costs = scratch.costs[0]
    for i in range(len(items)):
        costs[i] = 0.0
    for backwards in range(2):
        _add_remaining_costs(items, start, backwards, node, by_target, problem, scratch)
    best, cut = bar, 0
    for at in range(first, last + 1):
        gain = node["impurity"] - costs[at - start]
        if gain > bar and rank_of(items[at - 1]) != rank_of(items[at]):
            best, cut, bar = gain, at, gain + TIE * node["impurity"]
    return best, cut


@helper
def _add_remaining_costs(
    items: Array,
    start: int,
    backwards: Any,
    node: Record,
    by_target: Array,
    problem: Problem,
    scratch: Scratch,
) -> None:
    """Removes rows from one end, and adds the absolute error of the rest to each cut's cost.

    The rows form a linked list in target order, along which the median moves a step at a time.
    """
    n = len(items)
    place, below, above = scratch.links[0], scratch.links[1], scratch.links[2]
    costs, value, weight = scratch.costs[0], scratch.costs[1], scratch.costs[2]
    all_weight, all_sum = node["weight"], 0.0
    for at in range(n):
        row = row_of(by_target[at])
        place[row], below[at], above[at] = at, at - 1, at + 1
        value[at] = problem.targets[row] - node["outcome"]
        weight[at] = weight_of(by_target[at], problem.weights)
        all_sum += weight[at] * value[at]
    # The low part is the rows before `median`, which may stand one past the last row.
    median, low_weight, low_sum, below[n] = np.int64(0), 0.0, 0.0, n - 1
    for removed in range(1, n):
        at = place[row_of(items[start + (n - removed if backwards else removed - 1)])]
        all_weight -= weight[at]
        all_sum -= weight[at] * value[at]
        if at < median:
            low_weight -= weight[at]
            low_sum -= weight[at] * value[at]
        elif at == median:
            median = above[at]
        below[above[at]] = below[at]
        if below[at] >= 0:
            above[below[at]] = above[at]
        while median == n or (2 * low_weight > all_weight and below[median] >= 0):
            median = below[median]
            low_weight -= weight[median]
            low_sum -= weight[median] * value[median]
        while 2 * (low_weight + weight[median]) < all_weight and above[median] < n:
            low_weight += weight[median]
            low_sum += weight[median] * value[median]
            median = above[median]
        cost = all_sum - 2 * low_sum - value[median] * (all_weight - 2 * low_weight)
        costs[n - removed if backwards else removed] += cost
