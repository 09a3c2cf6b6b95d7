"""Improves one rule, a condition at a time, from histograms of what each row would gain."""

from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import helper, inlined
from treerules.learning.lists.memory import DRAFT, RuleList, Task, Workbench

MAX_STEPS = 12
# As a share of the price.
TINY = 1e-7


@helper
def count_fails(task: Task, rules: RuleList, bench: Workbench, n_rows: int) -> None:
    for at in range(n_rows):
        bench.fails[at] = bench.failed[at] = 0
    for f in range(len(task.features)):
        if rules.comparisons[DRAFT, f]:
            _add_fails(task, rules, bench, n_rows, f, 1)


@helper
def _add_fails(
    task: Task, rules: RuleList, bench: Workbench, n_rows: int, f: int, sign: int
) -> None:
    allowed, bins = rules.allowed[DRAFT, task.features[f]["start"] :], task.by_feature[f]
    rows, fails, failed = bench.rows, bench.fails, bench.failed
    for at in range(n_rows):
        change = sign * (1 - np.int32(allowed[bins[rows[at]]]))
        fails[at] += change
        failed[at] += change * f


@helper
def improve(
    task: Task, rules: RuleList, bench: Workbench, n_rows: int, leniency: float, side: int
) -> Any:
    """Makes the best change until none helps, and returns the draft's gain less its price.

    Losses count only `leniency` times at first, which keeps a new rule broad. With a monotone
    constraint, `side` says whether the rule's answer is high or low.
    """
    settings, histogram = task.settings[0], bench.histogram
    for step in range(MAX_STEPS + 1):
        gain = _fill_histogram(task, bench, n_rows, leniency)
        price, n_comparisons = 0.0, 0
        for f in range(len(task.features)):
            price += rules.prices[DRAFT, f]
            n_comparisons += rules.comparisons[DRAFT, f]
        chosen, best = -1, TINY * settings["price"]
        for f in range(len(task.features) if step < MAX_STEPS else 0):
            room = settings["max_comparisons"] - n_comparisons + rules.comparisons[DRAFT, f]
            net = _best_condition(
                task.features[f], histogram, bench.proposal, settings, room, side
            )[0]
            if net - gain + rules.prices[DRAFT, f] > best:
                chosen, best = f, net - gain + rules.prices[DRAFT, f]
        if chosen < 0 and (leniency == 1 or step == MAX_STEPS):
            return gain - price if leniency == 1 and n_comparisons else -np.inf
        if chosen >= 0:
            feature = task.features[chosen]
            room = settings["max_comparisons"] - n_comparisons + rules.comparisons[DRAFT, chosen]
            _, count, cost = _best_condition(
                feature, histogram, bench.proposal, settings, room, side
            )
            if rules.comparisons[DRAFT, chosen]:
                _add_fails(task, rules, bench, n_rows, chosen, -1)
            for b in range(feature["n_bins"]):
                rules.allowed[DRAFT, feature["start"] + b] = bench.proposal[b]
            rules.comparisons[DRAFT, chosen], rules.prices[DRAFT, chosen] = count, cost
            if count:
                _add_fails(task, rules, bench, n_rows, chosen, 1)
        leniency = min(1.0, 2 * leniency)
    return -np.inf


@helper
def _fill_histogram(task: Task, bench: Workbench, n_rows: int, leniency: float) -> Any:
    """For each feature, the gain by bin of the rows that meet every other condition."""
    histogram, total = bench.histogram, 0.0
    for b in range(len(histogram)):
        histogram[b] = 0.0
    for at in range(n_rows):
        if bench.fails[at] > 1:
            continue
        gain, bins = bench.gains[at], task.by_row[bench.rows[at]]
        gain = min(gain, 0.0) * leniency + max(gain, 0.0)
        if bench.fails[at]:
            histogram[bins[bench.failed[at]]] += gain
            continue
        total += gain
        for f in range(len(bins)):
            histogram[bins[f]] += gain
    return total


@helper
def _best_condition(
    feature: Any, histogram: Array, proposal: Array, settings: Any, room: int, side: int
) -> tuple[float, int, float]:
    """Its gain less its price, its comparisons and its price. `proposal` gets its bins."""
    gains = histogram[feature["start"] : feature["start"] + feature["n_bins"]]
    price, whole = settings["price"], 0.0
    for gain in gains:
        whole += gain
    if feature["n_ordered"]:
        ends = feature["direction"] * side
        range_price = price if feature["is_set"] else 2 * price if room > 1 else np.inf
        net, is_range = _best_range(gains, feature["n_ordered"], price, range_price, ends, proposal)
        cost = range_price if is_range else price
        count = 2 if is_range and not feature["is_set"] else 1
    else:
        net, cost = _best_set(gains, price, settings["value_price"], proposal)
        count = 1
    if room > 0 and net > whole:
        return net, count, cost
    for b in range(len(gains)):
        proposal[b] = 1
    return whole, 0, 0.0


@inlined
def _best_range(
    gains: Array, n_ordered: int, price: float, range_price: float, ends: int, proposal: Array
) -> tuple[float, bool]:
    """With positive `ends` it may have only a lower end, and with negative only an upper one."""
    below, least, least_at = 0.0, 0.0, 0
    best, start, stop = -price, 0, 0
    for b in range(n_ordered):
        below += gains[b]
        if ends <= 0 and below - price > best:
            best, start, stop = below - price, 0, b + 1
        if ends == 0 and below - least - range_price > best:
            best, start, stop = below - least - range_price, least_at, b + 1
        if below < least:
            least, least_at = below, b + 1
    if ends >= 0 and below - least - price > best:
        best, start, stop = below - least - price, least_at, n_ordered
    for b in range(n_ordered):
        proposal[b] = start <= b < stop
    for b in range(n_ordered, len(gains)):
        proposal[b] = gains[b] > 0
        best += max(gains[b], 0.0)
    return best, start > 0 and stop < n_ordered


@inlined
def _best_set(
    gains: Array, price: float, value_price: float, proposal: Array
) -> tuple[float, float]:
    """Lists the values that gain, or else those that lose, whichever is worth more."""
    by_listing = by_excluding = value_price - price
    for gain in gains:
        by_listing += max(gain - value_price, 0.0)
        by_excluding += max(gain, -value_price)
    is_listing, n_listed = by_listing >= by_excluding, 0
    for b in range(len(gains)):
        is_listed = gains[b] > value_price if is_listing else gains[b] < -value_price
        proposal[b] = is_listed == is_listing
        n_listed += is_listed
    if not n_listed:
        return -np.inf, price
    return max(by_listing, by_excluding), price + value_price * (n_listed - 1)
