"""Finds the best way to divide a feature's categories. Rows with one value form a *group*."""

from typing import Any

from treerules.common.arrays import Array
from treerules.common.jit import helper
from treerules.learning.grow.impurity import (
    ROWS,
    SUMS,
    WEIGHT,
    absolute_deviation,
    is_monotone,
    purity,
    xlogx,
)
from treerules.learning.grow.layout import (
    ABSOLUTE,
    MULTIWAY,
    NO_GAIN,
    ONE_VALUE,
    TIE,
    Problem,
    Record,
    Scratch,
    label_of,
    rank_of,
    row_of,
    weight_of,
)

# Up to this many groups, every subset is tried where no ordering is known to be exact.
MAX_EXHAUSTIVE = 12
# Beyond that, the groups are ordered by their share of each of this many classes.
MAX_ORDERINGS = 8
LEFT, RIGHT, WHOLE = range(3)


@helper
def _tally_groups(items: Array, mean: float, problem: Problem, groups: Array) -> int:
    targets, weights = problem.targets, problem.weights
    n_groups, at = 0, 0
    while at < len(items):
        tally, rank, start, weight = groups[n_groups], rank_of(items[at]), at, 0.0
        for k in range(len(tally)):
            tally[k] = 0.0
        # The sum for a number or for the second of two classes stays in a register.
        last_sum, is_one_sum = 0.0, len(tally) <= SUMS + 2
        while at < len(items) and rank_of(items[at]) == rank:
            item = items[at]
            own = weight_of(item, weights)
            weight += own
            if is_one_sum:
                last_sum += own * (targets[row_of(item)] - mean if len(targets) else label_of(item))
            else:
                tally[SUMS + label_of(item)] += own
            at += 1
        tally[ROWS], tally[WEIGHT] = at - start, weight
        if is_one_sum:
            tally[SUMS] = weight - last_sum
            tally[-1] = last_sum
        n_groups += 1
    return n_groups


@helper
def _order_groups(groups: Array, column: int, order: Array, keys: Array) -> None:
    """By one sum's share of the weight. A Shell sort, because kernels cannot allocate."""
    for g in range(len(groups)):
        order[g], keys[g] = g, groups[g, column] / groups[g, WEIGHT]
    gap = len(groups)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for i in range(gap, len(groups)):
            g, at = order[i], i
            while at >= gap and keys[order[at - gap]] > keys[g]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = g


@helper
def _flip(g: int, groups: Array, side: Array, sums: Array) -> None:
    source, target = sums[side[g]], sums[1 - side[g]]
    for k in range(groups.shape[1]):
        source[k] -= groups[g, k]
        target[k] += groups[g, k]
    side[g] = 1 - side[g]


@helper
def mark_branches(items: Array, groups: Array, branch: Array, row_branch: Array) -> None:
    at = 0
    for g in range(len(groups)):
        for item in items[at : at + int(groups[g, ROWS])]:
            row_branch[row_of(item)] = branch[g]
        at += int(groups[g, ROWS])


@helper
def _gain(
    parts: Array,
    branch: Array,
    items: Array,
    node: Record,
    by_target: Array | None,
    problem: Problem,
    scratch: Scratch,
) -> Any:
    """Of the split whose branches have the tallies `parts`, if two of them are large enough."""
    rules, large = problem.settings[0], 0
    for part in range(len(parts)):
        large += parts[part, ROWS] >= rules["min_leaf"]
    if large < 2:
        return NO_GAIN
    if rules["is_monotone"]:
        centre = node["mean"] if len(problem.targets) else 0.0
        left, right = parts[0, -1] / parts[0, WEIGHT], parts[1, -1] / parts[1, WEIGHT]
        if not is_monotone(centre + left, centre + right, node, 0):
            return NO_GAIN
    if by_target is not None:
        own = by_target[node["start"] : node["stop"]]
        balance, row_branch = scratch.costs[0], scratch.row_branch
        mark_branches(items, scratch.groups[: len(branch)], branch, row_branch)
        for part in range(len(parts)):
            balance[part] = -parts[part, WEIGHT] / 2
        return node["impurity"] - absolute_deviation(
            own, row_branch, balance, node["outcome"], problem.targets, problem.weights
        )
    gain = -scratch.sums[WHOLE, ROWS]
    for part in range(len(parts)):
        gain += purity(parts[part], rules["criterion"], problem.xlogx)
    return gain


@helper
def best_grouping(
    items: Array,
    feature: Record,
    found: Record,
    node: Record,
    by_target: Array | None,
    problem: Problem,
    scratch: Scratch,
) -> None:
    """Fills in `found`, and leaves each group's branch in the feature's slots."""
    n = _tally_groups(items, node["mean"], problem, scratch.groups)
    groups, sums, style = scratch.groups[:n], scratch.sums, feature["style"]
    best = scratch.branches[feature["slots"] : feature["slots"] + n]
    side, order = scratch.branches[len(scratch.branches) - n :], scratch.group_order
    for k in range(groups.shape[1]):
        sums[LEFT, k], sums[RIGHT, k] = 0.0, 0.0
        for g in range(n):
            sums[RIGHT, k] += groups[g, k]
        sums[WHOLE, k] = sums[RIGHT, k]
    criterion = problem.settings[0]["criterion"]
    # The whole's row count is never needed, so its place keeps the whole's purity.
    sums[WHOLE, ROWS] = purity(sums[WHOLE], criterion, problem.xlogx)
    n_sums = 0
    for k in range(SUMS, groups.shape[1]):
        n_sums += sums[WHOLE, k] > 0
    for g in range(n):
        side[g], best[g] = RIGHT, g
    # Ordering by the mean is exact for a number or two classes, if any size of leaf will do.
    is_orderable = n_sums <= 2 and criterion != ABSOLUTE and problem.settings[0]["min_leaf"] == 1
    # The runners-up, which lookahead asks for, need not be in that order.
    is_orderable &= node["n_windows"] == 1 or n > 4
    is_exhaustive = n <= (MAX_EXHAUSTIVE if n_sums > 2 else 7) and not is_orderable
    is_ordered = style != ONE_VALUE and style != MULTIWAY and not is_exhaustive
    n_rounds = min(n_sums, MAX_ORDERINGS) if is_ordered and n_sums > 2 else 1
    n_steps = 1 if style == MULTIWAY else n
    if style != ONE_VALUE and style != MULTIWAY and is_exhaustive:
        n_steps = (1 << (n - 1)) - 1
    found["n_groups"], bar = n, -TIE * node["impurity"]
    for _ in range(n_rounds):
        if is_ordered:
            _order_groups(groups, _take_heaviest(sums[WHOLE]), order, scratch.costs[1])
        best_step = -1
        for step in range(n_steps):
            parts, branch = sums[:2], side
            if style == MULTIWAY:
                parts, branch = groups, best
            elif style == ONE_VALUE:
                _flip(step, groups, side, sums)
                if step:
                    _flip(step - 1, groups, side, sums)
            else:
                _flip(order[step] if is_ordered else _changed_bit(step + 1), groups, side, sums)
            if step % node["n_windows"] != node["window"]:
                continue
            gain = _gain(parts, branch, items, node, by_target, problem, scratch)
            if gain > bar:
                found["gain"], best_step, bar = gain, step, gain + TIE * node["impurity"]
                found["split_information"] = xlogx(node["weight"], problem.xlogx)
                for part in range(len(parts)):
                    found["split_information"] -= xlogx(parts[part, WEIGHT], problem.xlogx)
        for g in range(n if style != MULTIWAY else 0):
            if best_step >= 0 and is_ordered:
                best[order[g]] = g > best_step
            elif best_step >= 0:
                gray = (best_step + 1) ^ ((best_step + 1) >> 1)
                best[g] = g != best_step if style == ONE_VALUE else 1 - ((gray >> g) & 1)
            if side[g] == LEFT:
                _flip(g, groups, side, sums)


@helper
def _changed_bit(step: int) -> int:
    """The group that moves at this step of a Gray code, which visits every subset once."""
    bit = 0
    while not (step >> bit) & 1:
        bit += 1
    return bit


@helper
def _take_heaviest(whole: Array) -> int:
    """The column of the heaviest class not yet taken."""
    heaviest = SUMS
    for k in range(SUMS, len(whole)):
        if whole[k] > whole[heaviest]:
            heaviest = k
    whole[heaviest] = 0.0
    return heaviest
