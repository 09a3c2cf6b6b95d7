"""Scores every feature at a node, and chooses among them."""

import math

from treerules.common.arrays import Array
from treerules.common.jit import helper
from treerules.learning.grow.cuts import best_cut, count_cuts
from treerules.learning.grow.impurity import xlogx
from treerules.learning.grow.layout import (
    CLOSED,
    ENTROPY,
    MULTIWAY,
    NO_GAIN,
    ONE_VALUE,
    THRESHOLD,
    TIE,
    Problem,
    Record,
    Scratch,
    rank_of,
    weight_of,
)
from treerules.learning.grow.subsets import best_grouping

# What to do at the first node of a call, besides the index of a feature that must be used.
CHOOSE, SCORE_ALL = -1, -2
# C4.5's own constants: the slack on the average gain, and the cap on a numeric branch's minimum.
AVERAGE_SLACK = 1e-3
MAX_MIN_BRANCH = 25
# Each category gains about half a bit by chance alone, so those past this many are charged twice.
FEW_GROUPS = 8


@helper
def choose_feature(
    lists: Array,
    by_target: Array | None,
    node: Record,
    counts: Array,
    wanted: int,
    problem: Problem,
    scratch: Scratch,
) -> int:
    """The feature to split on, whose split is left in `scratch.candidates`; or CLOSED."""
    rules, start, stop = problem.settings[0], node["start"], node["stop"]
    tie = TIE * node["impurity"]
    # Unless every feature's own best is needed, a sweep can pass over what cannot win.
    scores_all = rules["by_gain_ratio"] or wanted == SCORE_ALL
    bit, min_leaf = rules["row_weight"], rules["min_leaf"]
    if rules["criterion"] != ENTROPY:
        # By the normal likelihood, a bit is worth this much squared error.
        bit *= 2 * math.log(2) * node["impurity"] / node["weight"] / max(1, rules["n_classes"] - 1)
    if rules["by_gain_ratio"] and rules["n_classes"]:
        tenth = math.ceil(0.1 * (stop - start) / rules["n_classes"] - 1e-6)
        min_leaf = max(min_leaf, min(tenth, MAX_MIN_BRANCH))
    chosen, best = CLOSED, NO_GAIN
    for f in range(len(problem.features)):
        items, feature, found = lists[f, start:stop], problem.features[f], scratch.candidates[f]
        found["gain"] = found["net_gain"] = NO_GAIN
        if rank_of(items[0]) == rank_of(items[-1]) or 0 <= wanted != f:
            continue
        cost = 0.0
        if feature["style"] == THRESHOLD:
            if rules["cut_cost"] and 2 * min_leaf <= len(items):
                cost = rules["cut_cost"] * bit * math.log2(max(1, count_cuts(items, min_leaf)))
            bar = -tie if scores_all else max(-tie, best + tie + cost)
            direction = feature["direction"]
            best_cut(
                items, min_leaf, bar, direction, found, node, counts, by_target, problem, scratch
            )
            if scores_all and found["gain"] > NO_GAIN:
                found["split_information"] = _cut_information(items, found, node, problem)
        else:
            best_grouping(items, feature, found, node, by_target, problem, scratch)
            choices = found["n_groups"] - 1.0
            if feature["style"] == ONE_VALUE:
                choices = math.log2(choices)
            else:
                choices += max(0.0, choices - FEW_GROUPS) - 1
            cost = 0.0 if feature["style"] == MULTIWAY else rules["subset_cost"] * bit * choices
            if feature["is_screened"]:
                cost = max(cost, bit * _bits_by_chance(feature, found["n_groups"], counts))
                if found["gain"] <= cost:
                    found["gain"] = NO_GAIN
        found["net_gain"] = found["gain"] - cost
        if found["net_gain"] > best + tie:
            chosen, best = f, found["net_gain"]
            # Nothing beats a perfect split, and most of a full tree's nodes are tiny and have one.
            if best + tie >= node["impurity"] and not scores_all:
                break
    if rules["by_gain_ratio"] and wanted < 0:
        chosen = _by_gain_ratio(scratch.candidates, node, problem)
    if chosen == CLOSED:
        return CLOSED
    least = max(rules["min_decrease"], rules["min_gain"] * node["weight"])
    return chosen if scratch.candidates[chosen]["gain"] >= least - 2 * tie else CLOSED


@helper
def _bits_by_chance(feature: Record, n_groups: int, counts: Array) -> float:
    """More than a split can gain by chance, even if each group is a single row."""
    if feature["style"] == ONE_VALUE:
        return math.log2(n_groups)
    n_labels = 0
    for count in counts:
        n_labels += count > 0
    each = math.log2(max(2, n_labels)) if feature["style"] == MULTIWAY else 1.0
    # Chance gains vary, and a tree has many nodes at which to be lucky.
    return (n_groups - 1) * each + 2 * math.sqrt(n_groups - 1)


@helper
def _cut_information(items: Array, found: Record, node: Record, problem: Problem) -> float:
    left, table = 0.0, problem.xlogx
    for i in range((found["n_present"] - len(items)) * found["missing_first"], found["cut"]):
        left += weight_of(items[i], problem.weights)
    total = node["weight"]
    return float(xlogx(total, table) - xlogx(left, table) - xlogx(total - left, table))


@helper
def _by_gain_ratio(candidates: Array, node: Record, problem: Problem) -> int:
    """The best ratio among splits of at least average gain."""
    total, n_valid, tie = 0.0, 0, TIE * node["impurity"]
    for f in range(len(candidates)):
        feature, gain = problem.features[f], candidates[f]["net_gain"]
        is_valid = gain > tie if feature["style"] == THRESHOLD else gain > NO_GAIN
        if is_valid and not feature["is_many_valued"]:
            total += gain
            n_valid += 1
    is_entropy = problem.settings[0]["criterion"] == ENTROPY
    slack = AVERAGE_SLACK * (node["weight"] if is_entropy else node["impurity"])
    chosen, best = CLOSED, 0.0
    for f in range(len(candidates) if n_valid else 0):
        gain = candidates[f]["net_gain"]
        if gain > tie and gain >= total / n_valid - slack:
            ratio = gain / candidates[f]["split_information"]
            if ratio > best * (1 + 1e-9):
                chosen, best = f, ratio
    return chosen
