"""Anneals a list of rules, to lower its loss plus a price for each comparison.

Every move takes out at most one rule, drafts at most one, and keeps the result or not.
"""

import math
from typing import Any

import numpy as np

from treerules.common.jit import Kernel, helper, inlined
from treerules.learning.lists.drafting import count_fails, improve
from treerules.learning.lists.memory import (
    DRAFT,
    LABELS,
    NUMBERS,
    OTHERWISE,
    SCORES,
    RuleList,
    Task,
    Workbench,
)

# Refit a rule where it stands; without one of its conditions; elsewhere; or grow one, in the place
# of another or besides.
REFIT, LOOSEN, MOVE, REPLACE, INSERT = range(5)
SEED_TRIES = 40


@inlined
def _draw(bench: Workbench) -> Any:
    """From 0 up to 1, by xorshift."""
    state = bench.random[0]
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    bench.random[0] = state
    return (state >> np.uint64(11)) / 2.0**53


@inlined
def _pick(bench: Workbench, n: int) -> int:
    return int(_draw(bench) * n)


@inlined
def _loss(task: Task, rules: RuleList, row: int, slot: int) -> Any:
    if len(task.targets):
        return task.weights[row] * (task.targets[row] - rules.says[slot, 0]) ** 2
    return task.weights[row] * rules.says[slot, task.labels[row]]


@inlined
def _matches(rules: RuleList, slot: int, row: int) -> Any:
    return rules.matches[slot, row >> 3] >> (row & 7) & 1


@inlined
def _tally(task: Task, rules: RuleList, row: int, slot: int) -> None:
    if len(task.targets):
        rules.sums[slot, 0] += task.weights[row]
        rules.sums[slot, 1] += task.weights[row] * task.targets[row]
    else:
        rules.sums[slot, task.labels[row]] += task.weights[row]


@Kernel
def anneal(task: Task, rules: RuleList, bench: Workbench) -> None:
    """Starts from the rules' `order` and conditions. The last moves only ever improve."""
    settings = task.settings[0]
    for at in range(rules.size[0], -1, -1):
        _match(task, rules, bench, rules.order[at])
        for row in range(len(task.weights)):
            if _matches(rules, rules.order[at], row):
                rules.fires[row] = rules.order[at]
    _settle(task, rules)
    if not settings["price"]:
        return
    _sweep(task, rules, bench)
    for move in range(settings["n_moves"]):
        kind = min(_pick(bench, 6) + 1, INSERT) if rules.size[0] else INSERT
        kind = MOVE if kind == INSERT and _draw(bench) < 0.3 and rules.size[0] else kind
        if kind == INSERT and rules.size[0] + 1 >= settings["max_rules"]:
            kind = REPLACE
        heat = settings["temperature"] * (1 - move / settings["n_moves"])
        slack = -heat * math.log(1 - _draw(bench))
        _try(task, rules, bench, kind, _pick(bench, rules.size[0]), slack)
    _sweep(task, rules, bench)


@helper
def _sweep(task: Task, rules: RuleList, bench: Workbench) -> None:
    for at in range(rules.size[0] - 1, -1, -1):
        _try(task, rules, bench, REFIT, at, 0.0)


@helper
def _try(task: Task, rules: RuleList, bench: Workbench, kind: int, at: int, slack: float) -> None:
    """Carries a move out if it costs no more than `slack`."""
    old = -1 if kind == INSERT else rules.order[at]
    change = _take_out(task, rules, bench, old)
    # The draft goes just before the rule that is now at this place.
    place, leniency = at, 1.0
    if kind >= REPLACE:
        seed = _seed_row(task, rules, bench)
        last = rules.place[bench.without[seed]]
        place = last if _draw(bench) < 0.3 else _pick(bench, last + 1)
        _start_draft(task, rules, bench, seed)
        leniency = 0.5 ** _pick(bench, 4)
    else:
        _copy_rule(rules, old, DRAFT)
        if kind == LOOSEN:
            _drop_a_condition(task, rules, bench)
            leniency = 0.5 ** _pick(bench, 3)
        elif kind == MOVE:
            place = _pick(bench, rules.size[0] + 1)
    worth = _fitted(task, rules, bench, place, leniency)
    change -= max(worth, 0.0)
    is_idle = abs(change) < 1e-9 * task.settings[0]["price"] and (kind != MOVE or worth <= 0)
    if change > slack or is_idle or (old < 0 and worth <= 0):
        return
    for row in range(len(task.weights)):
        rules.fires[row] = bench.without[row]
    if worth > 0:
        _put_in(task, rules, bench, place)
    if old >= 0:
        _reorder(rules, rules.place[old], rules.size[0])
        rules.size[0] -= 1
    _settle(task, rules)


@helper
def _take_out(task: Task, rules: RuleList, bench: Workbench, slot: int) -> Any:
    """Fills in `without`, and returns what that adds to the loss, less the price saved."""
    change = 0.0
    for row in range(len(task.weights)):
        bench.without[row] = rules.fires[row]
        if rules.fires[row] == slot:
            at = rules.place[slot] + 1
            while not _matches(rules, rules.order[at], row):
                at += 1
            bench.without[row] = rules.order[at]
            change += _loss(task, rules, row, rules.order[at]) - _loss(task, rules, row, slot)
    for f in range(len(task.features) if slot >= 0 else 0):
        change -= rules.prices[slot, f]
    return change


@helper
def _seed_row(task: Task, rules: RuleList, bench: Workbench) -> int:
    """Of some rows, one drawn in proportion to its loss."""
    chosen, total = 0, 0.0
    for _ in range(SEED_TRIES if task.settings[0]["aim"] != LABELS else 20 * SEED_TRIES):
        row = _pick(bench, len(task.weights))
        loss = _loss(task, rules, row, bench.without[row])
        total += loss
        if _draw(bench) * total <= loss:
            chosen = row
    return chosen


@helper
def _start_draft(task: Task, rules: RuleList, bench: Workbench, seed: int) -> None:
    """With an answer that suits the row, and a random condition or two that it meets."""
    settings, rival = task.settings[0], bench.without[seed]
    _copy_rule(rules, OTHERWISE, DRAFT)
    weight = 0.0
    for k in range(rules.sums.shape[1]):
        weight += rules.sums[rival, k] if settings["aim"] != NUMBERS or k == 0 else 0.0
        rules.sums[DRAFT, k] = 0.0
    _tally(task, rules, seed, DRAFT)
    if settings["aim"] != LABELS and weight > 0:
        # Halfway from what the row gets now, in a bulk that smoothing does not undo.
        for k in range(rules.sums.shape[1]):
            share = rules.sums[DRAFT, k] / task.weights[seed] + rules.sums[rival, k] / weight
            rules.sums[DRAFT, k] = 50 * settings["row_weight"] * share
    _answer(task, rules, DRAFT)
    for _ in range(min(1 + _pick(bench, 2), settings["max_comparisons"])):
        f = _pick(bench, len(task.features))
        feature, own = task.features[f], int(task.by_feature[f, seed])
        if feature["direction"]:
            continue
        start, stop = own, own + 1
        if own < feature["n_ordered"]:
            start, stop = 0, own + 1 + _pick(bench, feature["n_ordered"] - own)
            if _draw(bench) < 0.5:
                start, stop = _pick(bench, own + 1), feature["n_ordered"]
        for b in range(feature["n_bins"]):
            rules.allowed[DRAFT, feature["start"] + b] = start <= b < stop
        rules.comparisons[DRAFT, f], rules.prices[DRAFT, f] = 1, settings["price"]


@helper
def _drop_a_condition(task: Task, rules: RuleList, bench: Workbench) -> None:
    chosen, n_seen = 0, 0
    for f in range(len(task.features)):
        if rules.comparisons[DRAFT, f]:
            n_seen += 1
            chosen = f if _draw(bench) * n_seen < 1 else chosen
    feature = task.features[chosen]
    for b in range(feature["n_bins"]):
        rules.allowed[DRAFT, feature["start"] + b] = 1
    rules.comparisons[DRAFT, chosen], rules.prices[DRAFT, chosen] = 0, 0.0


@helper
def _fitted(task: Task, rules: RuleList, bench: Workbench, place: int, leniency: float) -> Any:
    """Improves the draft's conditions and its answer in turn, and returns its worth."""
    settings, worth = task.settings[0], -np.inf
    for turn in range(1 if settings["aim"] == LABELS else 2):
        if turn:
            _answer(task, rules, DRAFT)
        n_rows = 0
        for row in range(len(task.weights)):
            rival = bench.without[row]
            gain = _loss(task, rules, row, rival) - _loss(task, rules, row, DRAFT)
            bench.rows[n_rows], bench.gains[n_rows] = row, gain
            n_rows += (gain != 0) & (rules.place[rival] >= place)
        count_fails(task, rules, bench, n_rows)
        worth = improve(task, rules, bench, n_rows, 1.0 if turn else leniency, _side(task, rules))
        for k in range(rules.sums.shape[1]):
            rules.sums[DRAFT, k] = 0.0
        weight = 0.0
        for at in range(n_rows if settings["aim"] != LABELS else 0):
            if not bench.fails[at]:
                _tally(task, rules, bench.rows[at], DRAFT)
                weight += task.weights[bench.rows[at]]
        if settings["aim"] != LABELS and weight < settings["min_weight"]:
            return -np.inf
    return worth


@helper
def _side(task: Task, rules: RuleList) -> int:
    """1 if the draft's answer is above that of `otherwise`, and else -1."""
    if len(task.targets):
        return 1 if rules.says[DRAFT, 0] > rules.says[OTHERWISE, 0] else -1
    if task.settings[0]["aim"] == LABELS:
        return 1 if rules.says[DRAFT, -1] < rules.says[DRAFT, 0] else -1
    return 1 if rules.says[DRAFT, -1] < rules.says[OTHERWISE, -1] else -1


@helper
def _put_in(task: Task, rules: RuleList, bench: Workbench, place: int) -> None:
    slot = rules.order[rules.size[0] + 1]
    _copy_rule(rules, DRAFT, slot)
    _match(task, rules, bench, slot)
    for row in range(len(task.weights)):
        if _matches(rules, slot, row) and rules.place[rules.fires[row]] >= place:
            rules.fires[row] = slot
    rules.size[0] += 1
    _reorder(rules, rules.size[0], place)


@helper
def _reorder(rules: RuleList, source: int, target: int) -> None:
    slot, step = rules.order[source], 1 if target > source else -1
    for at in range(source, target, step):
        rules.order[at] = rules.order[at + step]
        rules.place[rules.order[at]] = at
    rules.order[target], rules.place[slot] = slot, target


@helper
def _copy_rule(rules: RuleList, source: int, target: int) -> None:
    for b in range(rules.allowed.shape[1]):
        rules.allowed[target, b] = rules.allowed[source, b]
    for f in range(rules.prices.shape[1]):
        rules.comparisons[target, f] = rules.comparisons[source, f]
        rules.prices[target, f] = rules.prices[source, f]
    for k in range(rules.says.shape[1]):
        rules.says[target, k] = rules.says[source, k]


@helper
def _match(task: Task, rules: RuleList, bench: Workbench, slot: int) -> None:
    meets, bits = bench.fails, rules.matches[slot]
    for row in range(len(meets)):
        meets[row] = 1
    for f in range(len(task.features)):
        allowed, bins = rules.allowed[slot, task.features[f]["start"] :], task.by_feature[f]
        for row in range(len(bins) if rules.comparisons[slot, f] else 0):
            meets[row] &= allowed[bins[row]]
    for at in range(len(bits)):
        byte = 0
        for bit in range(8):
            byte |= meets[8 * at + bit] << bit
        bits[at] = byte


@helper
def _settle(task: Task, rules: RuleList) -> None:
    """Gives each rule the answer that suits its rows."""
    for slot in rules.order[: rules.size[0] + 1]:
        for k in range(rules.sums.shape[1]):
            rules.sums[slot, k] = 0.0
    for row in range(len(task.weights)):
        _tally(task, rules, row, rules.fires[row])
    for slot in rules.order[: rules.size[0] + 1]:
        _answer(task, rules, slot)


@helper
def _answer(task: Task, rules: RuleList, slot: int) -> None:
    settings, sums, says = task.settings[0], rules.sums[slot], rules.says[slot]
    if settings["aim"] == NUMBERS:
        says[0] = sums[1] / sums[0] if sums[0] > 0 else 0.0
    elif settings["aim"] == SCORES:
        # One row's worth of the overall mix keeps a pure rule from being infinitely wrong.
        weight = settings["row_weight"]
        for count in sums:
            weight += count
        for k in range(len(sums)):
            says[k] = -math.log2((sums[k] + settings["row_weight"] * task.prior[k]) / weight)
    else:
        best, least = 0, np.inf
        for label in range(len(sums)):
            # Without costs, only the label's own rows are not lost.
            loss = -sums[label] if not len(task.costs) else 0.0
            for k in range(len(task.costs)):
                loss += sums[k] * task.costs[k, label]
            best, least = (label, loss) if loss < least else (best, least)
        for k in range(len(sums)):
            says[k] = task.costs[k, best] if len(task.costs) else k != best
