"""Keeps a few extreme values of a number target from deciding the whole tree."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import notify
from treerules.model.dataset import Dataset
from treerules.model.runtime.runner import leaves_of
from treerules.model.tree import Tree

MAX_STRAYS = 5
# The values next to the strays, whose spacing says how far the tail should reach.
TAIL = 20
# A stray is either where the shape of the bulk puts a row with this chance, while the others fit
# that shape; or past a gap that their own tail leaves with a chance of exp(-STRAY_SURPRISE).
STRAY_CHANCE, STRAY_SURPRISE = 0.005, 10.0
MIN_SKEW = 0.15
MIN_STRAY_RATIO = 1.5
# A tail is heavy if the furthest hundredth of the weight has this share of the squared error.
HEAVY_SHARE = 0.35
# Distances from the median grow only as their logarithm past this many times the usual one.
FENCE = 3.0


def stray_rows(rows: Dataset) -> Array:
    """Those whose target lies far beyond where the others' tail ends, as a slipped point does."""
    return strays_in(rows.outcomes, rows, rows.n_cases(), rows.n_cases)


def strays_in(
    outcomes: Array, bulk: Dataset, n_cases: int, n_cases_at: Callable[[Array], int]
) -> Array:
    """The `outcomes` must have both ends of all the cases, of which `bulk` may be a sample."""
    values, strays = np.unique(outcomes), []
    low, middle, high = (_quantile(bulk.outcomes, bulk.weights, q) for q in (0.05, 0.5, 0.95))
    for ends, own, other in ((values[::-1], high, low), (values, low, high)):
        distances = np.abs(ends - middle)[: np.argmax(ends == middle)][: MAX_STRAYS + TAIL + 1]
        reach = _reach(abs(own - middle), abs(other - middle), n_cases)
        for count in range(min(MAX_STRAYS, len(distances) // 4), 0, -1):
            far, near = distances[count - 1 : count + 1]
            is_apart = far > MIN_STRAY_RATIO * near and len(distances) - count > TAIL // 2
            if is_apart and (near <= reach < far or _is_past_any_tail(distances, count)):
                found = np.flatnonzero(np.isin(outcomes, ends[:count]))
                if n_cases_at(found) <= MAX_STRAYS:
                    strays += found.tolist()
                    break
    return np.array(sorted(strays), np.intp)


def note_stray(place: str, value: float, others: Array) -> None:
    notify(
        f"{place}: left out this row, because its target, {value:.12g}, is far from "
        f"all the others ({others.min():.12g} to {others.max():.12g}). Correct "
        "it, or if it is right give outliers='keep' (--outliers keep)"
    )


def _reach(own: float, other: float, n_rows: int) -> float:
    """How far from the median a lognormal goes, if its 5% points lie this far to either side."""
    if not (own and other):
        return math.inf
    usual, extreme = (NormalDist().inv_cdf(1 - share) for share in (0.05, STRAY_CHANCE / n_rows))
    skew = min(max(math.log(own / other) / usual, MIN_SKEW), 50.0)
    return own * math.expm1(skew * extreme) / math.expm1(skew * usual)


def _is_past_any_tail(distances: Array, count: int) -> bool:
    """By Hill's estimate, the k-th gap from the top is exponential with mean `scale` / k."""
    logs = np.log(distances)
    tail = logs[count : count + TAIL + 1]
    scale = (tail[:-1] - tail[-1]).mean()
    return bool((logs[count - 1] - logs[count]) * count > STRAY_SURPRISE * scale)


def tempered(rows: Dataset) -> Dataset | None:
    """With a heavy tail drawn in, in the same order; None if the tail is not heavy."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    middle = _quantile(rows.outcomes, rows.weights, 0.5)
    distances = np.abs(rows.outcomes - middle)
    squares = weights * (rows.outcomes - np.average(rows.outcomes, weights=weights)) ** 2
    is_far = distances > _quantile(distances, rows.weights, 0.99)
    if squares[is_far].sum() <= HEAVY_SHARE * squares.sum():
        return None
    # Where most rows have one value, as claims have zero, the others set the scale.
    usual = _quantile(distances[distances > 0], weights[distances > 0], 0.5)
    beyond = np.maximum(distances / usual - FENCE, 0)
    drawn_in = np.minimum(distances, FENCE * usual) + usual * np.log1p(beyond)
    return replace(rows, outcomes=middle + np.sign(rows.outcomes - middle) * drawn_in)


def with_true_means(tree: Tree, rows: Dataset, monotone: Mapping[str, int]) -> Tree:
    """For a tree grown on tempered rows. Splits whose true means break a constraint are removed."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    leaves, centre = leaves_of(tree.splits, rows), float(tree.outcome[0])
    sums = [
        np.bincount(leaves, weights * (rows.outcomes - centre) ** n, tree.n_nodes) for n in range(3)
    ]
    weight, total, squares = tree.sum_upwards(np.array(sums, np.float64).T).T
    shift = total / np.maximum(weight, 1e-300)
    tree = replace(tree, outcome=centre + shift, impurity=np.maximum(squares - total * shift, 0))
    to_leaf, bounds = tree.is_leaf.copy(), {0: (-math.inf, math.inf)}
    for node in np.flatnonzero(~to_leaf).tolist() if monotone else ():
        direction = monotone.get(tree.features[tree.splits.feature[node]].name, 0)
        low, high = tree.splits.children(node)[:: direction or 1]
        (floor, ceiling), means = bounds[node], tree.outcome[[low, high]]
        is_in_order = means[0] < means[1] or not direction
        to_leaf[node] = not (is_in_order and floor <= means.min() and means.max() <= ceiling)
        bounds[low] = floor, means.mean() if direction else ceiling
        bounds[high] = means.mean() if direction else floor, ceiling
    return tree.pruned(to_leaf)


def _quantile(values: Array, weights: Array | None, share: float) -> float:
    return float(np.quantile(values, share, method="inverted_cdf", weights=weights))
