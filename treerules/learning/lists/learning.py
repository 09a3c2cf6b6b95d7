"""From a finished tree to a list: its own decisions in order, or better ones found by search."""

from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.lists.placing import exact_conditions
from treerules.learning.lists.pricing import chosen_price, usual_price
from treerules.learning.lists.searcher import Searcher
from treerules.learning.repeats import feature_keys, scrambled
from treerules.learning.rulemaking import FinishedTree, numbered, short_value
from treerules.learning.sizing import SizedTree
from treerules.model.algebra.policy_pairs import keeps_all
from treerules.model.conditions import Condition
from treerules.model.counting import fired_on, with_counts
from treerules.model.dataset import Column, Dataset
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.forms import to_list

MAX_ROWS_SEARCHED = 100_000
# The search makes as many moves as visit this many cells, within bounds; a fold makes a share.
CELL_VISITS, FEW_MOVES, MAX_MOVES, SHARE_IN_A_FOLD = 350_000_000, 600, 3000, 1 / 6
CELLS_FOR_A_ROW = 30


def learned_list(
    finished: FinishedTree, sized: SizedTree, outcomes: Column, threads: int
) -> Ruleset:
    """`outcomes` are those that the tree grew on, in which a heavy tail may be drawn in."""
    exclusive = finished.spelled
    # Pooling counts could break a monotone constraint.
    keep = finished.keep if finished.ruleset and not exclusive.policies else "scores"
    start, found = to_list(exclusive, keep), None
    if finished.recipe.searches_lists and sized.trials and len(exclusive.rules) > 1:
        found = _searched(finished, sized, start, outcomes, threads)
    return numbered(found or start)


def _searched(
    finished: FinishedTree, sized: SizedTree, start: Ruleset, outcomes: Column, threads: int
) -> Ruleset | None:
    """None if the tree's own list is to stay."""
    rows = replace(finished.rows, outcomes=outcomes)
    source_rows = _in_a_fixed_order(rows)
    searcher = Searcher.of(rows.take(source_rows), finished.recipe, finished.pruned)
    n_cells = len(source_rows) * (len(rows.features) + CELLS_FOR_A_ROW)
    n_moves = int(np.clip(CELL_VISITS // n_cells, FEW_MOVES, MAX_MOVES))
    usual = usual_price(searcher, sized, max(1, start.n_conditions))
    price = chosen_price(
        searcher, sized, usual, source_rows, int(n_moves * SHARE_IN_A_FOLD), threads
    )
    if not price:
        return None
    boxes = [searcher.space.box(rule.conditions) for rule in start.rules if rule.is_ordered]
    found = searcher.searched(boxes, np.arange(len(source_rows)), price, n_moves)
    ruleset = _fitted(exact_conditions(searcher, found), finished)
    return ruleset if ruleset.n_ordered and keeps_all(ruleset, finished.recipe.policies) else None


def _in_a_fixed_order(rows: Dataset) -> Array:
    """The rows to search on, in an order that does not depend on the table's."""
    assert rows.groups is not None
    chosen = np.arange(len(rows))
    if len(rows) > MAX_ROWS_SEARCHED:
        keys = scrambled(feature_keys(rows))
        chosen = np.flatnonzero(keys <= np.partition(keys, MAX_ROWS_SEARCHED)[MAX_ROWS_SEARCHED])
    weights = () if rows.weights is None else (rows.weights,)
    columns = (*weights, rows.groups, rows.outcomes, *rows.columns)
    return np.asarray(chosen[np.lexsort([column[chosen] for column in columns])])


def _fitted(conditions: list[tuple[Condition, ...]], finished: FinishedTree) -> Ruleset:
    """With the counts and answers of all the rows, and without any rule that has too few."""
    rows, recipe = finished.rows, finished.recipe
    blank = rows.target.labels[0] if rows.target.labels else 0.0
    while True:
        rules = [Rule(str(at), own, blank, is_ordered=True) for at, own in enumerate(conditions)]
        rules.append(Rule("otherwise", (), blank, is_otherwise=True))
        ruleset = Ruleset(rows.target, rows.features, tuple(rules), recipe.policies)
        fired = fired_on(ruleset, rows)
        sizes = np.bincount(fired, minlength=len(rules))
        if not conditions or sizes.min() >= recipe.growth.min_samples_leaf:
            break
        # If that is `otherwise`, the last rule takes its place.
        smallest = min(int(sizes.argmin()), len(conditions) - 1)
        conditions = [own for at, own in enumerate(conditions) if at != smallest and sizes[at]]
    ruleset = with_counts(ruleset, fired, rows, refit=True)
    if rows.target.labels:
        return ruleset
    means = np.array([rule.outcome for rule in ruleset.rules], np.float64)
    spreads = np.sqrt(np.bincount(fired, (rows.outcomes - means[fired]) ** 2) / sizes)
    short = map(short_value, means.tolist(), spreads.tolist())
    rounded = (
        replace(rule, outcome=value) for rule, value in zip(ruleset.rules, short, strict=True)
    )
    return replace(ruleset, rules=tuple(rounded))
