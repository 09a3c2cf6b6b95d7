"""Carries out a chosen split: makes the children, and moves the rows into them."""

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import helper, inlined
from treerules.learning.grow.layout import (
    MISSING_RANK,
    MULTIWAY,
    Problem,
    Record,
    Scratch,
    rank_of,
    row_of,
    weight_of,
)

# A multiway split gives each absent category its own empty branch, up to this many categories.
MAX_EMPTY_BRANCHES = 64
UNSET = 0xFFFF
# With a byte for each of so many rows, their sides would not stay in the cache.
MIN_ROWS_FOR_BITS = 300_000


@inlined
def _set_side(sides: Array, item: int, is_second: bool) -> None:
    row = row_of(item)
    if len(sides) < MIN_ROWS_FOR_BITS:
        sides[row] = is_second
    else:
        sides[row >> 3] = sides[row >> 3] & ~(1 << (row & 7)) | is_second << (row & 7)


@inlined
def _halve(items: Array, sides: Array, spare: Array, as_bits: bool) -> int:
    """Moves the second side to `spare`, and returns how many stay."""
    # Both places are written and one is kept, because a branch here could not be predicted.
    left, right = np.uint64(0), np.uint64(0)
    for i in range(len(items)):
        item = items[i]
        row = row_of(item)
        side = np.uint64(sides[row >> 3] >> (row & 7) & 1 if as_bits else sides[row])
        items[left], spare[right] = item, item
        left += np.uint64(1) - side
        right += side
    return np.int64(left)  # type: ignore[return-value]


@helper
def divide_at_cut(items: Array, found: Record, node: Record, children: Array, sides: Array) -> None:
    cut, n_present = found["cut"], found["n_present"]
    for i in range(len(items)):
        _set_side(sides, items[i], i >= cut and not (i >= n_present and found["missing_first"]))
    node["n_children"] = 2
    # -1 leaves the choice for later, when no row here is missing.
    node["missing_branch"] = 1 - found["missing_first"] if n_present < len(items) else -1
    children[0]["row_below"], children[0]["row_above"] = row_of(items[cut - 1]), row_of(items[cut])
    children[0]["stop"] = cut + (len(items) - n_present) * found["missing_first"]
    children[1]["stop"] = len(items) - children[0]["stop"]


@helper
def divide_by_groups(
    items: Array,
    feature: Record,
    node: Record,
    children: Array,
    routes: Array,
    problem: Problem,
    scratch: Scratch,
) -> None:
    """Fills in a route for every code. Those absent here follow the heaviest branch."""
    missing_code, is_multiway = len(routes) - 1, feature["style"] == MULTIWAY
    for code in range(len(routes)):
        routes[code] = UNSET
    group = feature["slots"]
    for i in range(len(items)):
        if i == 0 or rank_of(items[i]) != rank_of(items[i - 1]):
            routes[min(rank_of(items[i]), missing_code)] = scratch.branches[group]
            group += 1
    n_children = 2
    if is_multiway:
        n_children, shared_empty = 0, -1
        for code in range(len(routes)):
            is_absent = routes[code] == UNSET
            if is_absent and code >= missing_code - 1:
                continue
            if is_absent and shared_empty >= 0:
                routes[code] = shared_empty
                continue
            if is_absent and missing_code - 1 > MAX_EMPTY_BRANCHES:
                shared_empty = n_children
            routes[code] = n_children
            n_children += 1
    node["n_children"] = n_children
    for branch in range(n_children):
        children[branch]["stop"], children[branch]["weight"] = 0, 0.0
    at = 0
    while at < len(items):
        rank, start, weight = rank_of(items[at]), at, 0.0
        branch = routes[missing_code if rank == MISSING_RANK else rank]
        while at < len(items) and rank_of(items[at]) == rank:
            if n_children == 2:
                _set_side(scratch.sides, items[at], branch == 1)
            else:
                scratch.row_branch[row_of(items[at])] = branch
            weight += weight_of(items[at], problem.weights)
            at += 1
        children[branch]["stop"] += at - start
        children[branch]["weight"] += weight
    heaviest = 0
    for branch in range(n_children):
        if children[branch]["weight"] > children[heaviest]["weight"] * (1 + 1e-9):
            heaviest = branch
    for code in range(len(routes)):
        if routes[code] == UNSET:
            routes[code] = heaviest
    routes[missing_code] = routes[feature["stand_in"]]
    if feature["other_as_missing"]:
        routes[missing_code - 1] = routes[missing_code]


@inlined
def partition(items: Array, children: Array, scratch: Scratch) -> None:
    """Stably, so that each child's stretch is still sorted."""
    spare = scratch.spare
    if len(children) == 2 and len(scratch.sides) < MIN_ROWS_FOR_BITS:
        items = items[_halve(items, scratch.sides, spare, False) :]
    elif len(children) == 2:
        items = items[_halve(items, scratch.sides, spare, True) :]
    else:
        next_place = scratch.group_order
        for branch in range(len(children)):
            next_place[branch] = children[branch]["start"] - children[0]["start"]
        for item in items:
            branch = scratch.row_branch[row_of(item)]
            spare[next_place[branch]] = item
            next_place[branch] += 1
    for i in range(len(items)):
        items[i] = spare[i]
