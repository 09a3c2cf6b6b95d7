"""The loop that grows a subtree."""

from treerules.common.arrays import Array
from treerules.common.jit import Kernel, helper
from treerules.learning.grow.choosing import CHOOSE, SCORE_ALL, choose_feature
from treerules.learning.grow.dividing import divide_at_cut, divide_by_groups, partition
from treerules.learning.grow.impurity import absolute_deviation, xlogx
from treerules.learning.grow.layout import (
    CLOSED,
    GINI,
    MULTIWAY,
    OPEN,
    THRESHOLD,
    Problem,
    Record,
    Scratch,
    label_of,
    rank_of,
    row_of,
    weight_of,
)


@Kernel
def grow_subtree(
    lists: Array,
    by_target: Array | None,
    nodes: Array,
    counts: Array,
    routes: Array,
    pending: Array,
    wanted: int,
    hand_off: int,
    problem: Problem,
    scratch: Scratch,
) -> tuple[int, int]:
    """Grows from `nodes[0]`, depth first, and returns how many nodes and routes it used.

    A later node stays OPEN, for another call, if it has `hand_off` rows or room has run out.
    `by_target` is the last list under absolute error. Otherwise it is None, which spares a first
    run the seconds of compiling that criterion.
    """
    widest, most_children = 0, 2
    for feature in problem.features:
        widest = max(widest, feature["n_codes"])
        most_children = max(most_children, feature["n_codes"] * (feature["style"] == MULTIWAY))
    _describe(lists, by_target, nodes[0], counts[0], problem, scratch)
    n_nodes, n_routes, n_pending, pending[0] = 1, 0, 1, 0
    while n_pending and n_nodes + most_children <= len(nodes) and n_routes + widest <= len(routes):
        n_pending -= 1
        at = pending[n_pending]
        node = nodes[at]
        start, stop = node["start"], node["stop"]
        if node["feature"] == CLOSED or (at and stop - start >= hand_off):
            continue
        f = choose_feature(
            lists, by_target, node, counts[at], CHOOSE if at else wanted, problem, scratch
        )
        if wanted == SCORE_ALL:
            break
        node["feature"] = f
        if f == CLOSED:
            continue
        items, feature, children = lists[f, start:stop], problem.features[f], nodes[n_nodes:]
        if feature["style"] == THRESHOLD:
            divide_at_cut(items, scratch.candidates[f], node, children, scratch.sides)
        else:
            own_routes = routes[n_routes : n_routes + feature["n_codes"]]
            divide_by_groups(items, feature, node, children, own_routes, problem, scratch)
            node["route_start"] = n_routes
            n_routes += len(own_routes)
        node["first_child"], children = n_nodes, children[: node["n_children"]]
        _place_children(node, children)
        partition(items, children, scratch)
        if len(lists) > len(problem.features):
            partition(lists[-1, start:stop], children, scratch)
        any_open = False
        for branch in range(len(children)):
            _describe(lists, by_target, children[branch], counts[n_nodes], problem, scratch)
            any_open |= children[branch]["feature"] == OPEN
            pending[n_pending] = n_nodes
            n_pending, n_nodes = n_pending + 1, n_nodes + 1
        if feature["direction"]:
            middle = (children[0]["mean"] + children[1]["mean"]) / 2
            lower = feature["direction"] < 0
            children[int(lower)]["ceiling"] = children[1 - lower]["floor"] = middle
        for other in range(len(problem.features) if any_open else 0):
            items = lists[other, start:stop]
            if other != f and rank_of(items[0]) != rank_of(items[-1]):
                partition(items, children, scratch)
    return n_nodes, n_routes


@helper
def _place_children(node: Record, children: Array) -> None:
    """Turns each child's size, left in its `stop`, into its stretch of the lists."""
    start = node["start"]
    for child in children:
        child["start"], child["stop"] = start, start + child["stop"]
        child["depth"], child["home"] = node["depth"] + 1, node["feature"]
        child["floor"], child["ceiling"] = node["floor"], node["ceiling"]
        child["outcome"], child["window"], child["n_windows"] = node["outcome"], 0, 1
        start = child["stop"]


@helper
def _describe(
    lists: Array,
    by_target: Array | None,
    node: Record,
    counts: Array,
    problem: Problem,
    scratch: Scratch,
) -> None:
    """Works out a node's statistics, and whether it may be split."""
    rules, start, stop = problem.settings[0], node["start"], node["stop"]
    for k in range(len(counts)):
        counts[k] = 0.0
    node["weight"] = node["mean"] = node["impurity"] = node["errors"] = 0.0
    node["feature"], node["n_children"], node["route_start"] = CLOSED, 0, -1
    if start == stop:
        return
    if rules["n_classes"]:
        is_mixed = _describe_classes(lists[node["home"], start:stop], node, counts, problem)
    else:
        is_mixed = _describe_numbers(lists[node["home"], start:stop], node, problem)
        counts[0] = node["weight"]
        if by_target is not None:
            _describe_median(by_target[start:stop], node, problem, scratch)
        node["errors"] = node["impurity"]
    if (
        is_mixed
        and node["depth"] < rules["max_depth"]
        and stop - start >= max(rules["min_split"], 2 * rules["min_leaf"])
        and node["impurity"] >= rules["min_impurity"] * node["weight"]
        and node["errors"] >= rules["min_errors"]
        and node["impurity"] >= rules["min_total"]
    ):
        node["feature"] = OPEN


@helper
def _describe_classes(items: Array, node: Record, counts: Array, problem: Problem) -> bool:
    for item in items:
        counts[label_of(item)] += weight_of(item, problem.weights)
    is_gini = problem.settings[0]["criterion"] == GINI
    weight, most, terms, n_present = 0.0, 0.0, 0.0, 0
    for count in counts:
        weight += count
        most = max(most, count)
        terms += count * count if is_gini else xlogx(count, problem.xlogx)
        n_present += count > 0
    node["weight"], node["mean"], node["errors"] = weight, counts[-1] / weight, weight - most
    if n_present > 1:
        node["impurity"] = (
            weight - terms / weight if is_gini else xlogx(weight, problem.xlogx) - terms
        )
    return n_present > 1


@helper
def _describe_numbers(items: Array, node: Record, problem: Problem) -> bool:
    targets, weights = problem.targets, problem.weights
    # Measuring from one of the values keeps precision, and makes a constant's mean exact.
    origin = targets[row_of(items[0])]
    weight, total, squares = 0.0, 0.0, 0.0
    for item in items:
        own, offset = weight_of(item, weights), targets[row_of(item)] - origin
        weight += own
        total += own * offset
        squares += own * offset * offset
    node["weight"], node["impurity"] = weight, max(0.0, squares - total * total / weight)
    node["mean"] = node["outcome"] = origin + total / weight
    return bool(squares > 0)


@helper
def _describe_median(items: Array, node: Record, problem: Problem, scratch: Scratch) -> None:
    targets, weights, weight = problem.targets, problem.weights, node["weight"]
    at, below = 0, weight_of(items[0], weights)
    while 2 * below < weight * (1 - 1e-12):
        at += 1
        below += weight_of(items[at], weights)
    other = at + (2 * below <= weight * (1 + 1e-12))
    node["outcome"] = (targets[row_of(items[at])] + targets[row_of(items[other])]) / 2
    balance = scratch.costs[0]
    balance[0] = -weight / 2
    no_parts = scratch.row_branch[:0]
    node["impurity"] = absolute_deviation(
        items, no_parts, balance, node["outcome"], targets, weights
    )
