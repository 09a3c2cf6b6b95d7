"""Finds the part of a rule's rows that one more condition can add to an action's share."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.grow.thresholds import thresholds_for
from treerules.learning.recipes import Recipe
from treerules.learning.steps import lowered
from treerules.model.algebra.axes import Axis, CategoryAxis, OrderedAxis
from treerules.model.conditions import Condition
from treerules.model.dataset import Dataset
from treerules.model.features import Feature

# The best of many pieces is partly luck, so its rate is drawn towards the rule's by so many rows.
ROWS_OF_DOUBT = 20
FEW_ROWS = 5
# What a piece is worth if it is too large, and so needs dividing again.
WORTH_IF_TOO_LARGE = 0.85


class Wanted(NamedTuple):
    """A weight of rows, at an event rate that keeps the actions in the order of their rates."""

    size: float
    lowest_rate: float
    highest_rate: float
    may_overshoot: bool


class Portion(NamedTuple):
    """`worth` is the events that it is expected to add."""

    worth: float
    inside: Condition
    outside: Condition


def pieces_of(rows: Dataset, weights: Array, recipe: Recipe, wanted: Wanted) -> Iterator[Portion]:
    """The best for each feature and direction."""
    per_row = np.array([np.ones(len(rows)), weights, weights * rows.outcomes])
    whole = per_row.sum(axis=1)
    least = max(1, min(FEW_ROWS, len(rows) // 10))
    least = recipe.growth.min_samples_leaf if recipe.options["min_samples_leaf"] else least
    doubt = ROWS_OF_DOUBT * whole[1] / rows.n_cases()

    def best(sums: Array) -> tuple[float, int]:
        """Of pieces with these sums."""
        n_rows, sizes, events = sums.T
        rates = events / np.maximum(sizes, 1e-300)
        is_fit = (n_rows >= least) & (n_rows <= whole[0] - least)
        is_fit &= (rates >= wanted.lowest_rate) & (rates <= wanted.highest_rate)
        too_large = WORTH_IF_TOO_LARGE * wanted.may_overshoot * (sizes < whole[1] * 0.75)
        taken = np.where(sizes <= wanted.size, sizes, wanted.size * too_large)
        worth = np.append(
            is_fit * taken * (events + doubt * whole[2] / whole[1]) / (sizes + doubt), 0
        )
        return float(worth.max()), int(worth.argmax())

    for feature, column in zip(rows.features, rows.columns, strict=True):
        axis = None if feature.is_ordered else CategoryAxis(feature)
        if axis and feature.name not in rows.ranked:
            values, sums = _tally(axis.atoms_of(column), per_row)
            rates = (sums[:, 2] + doubt * whole[2] / whole[1]) / (sums[:, 1] + doubt)
            for order in _ways_to_fill(rates, sums[:, 1], wanted.size):
                worth, last = best(np.cumsum(sums[order], axis=0))
                if worth:
                    atoms = values[order[: last + 1]].tolist()
                    yield _piece(worth, axis, sum(1 << atom for atom in atoms))
            continue
        is_present = column < feature.other_code if axis else ~np.isnan(column)
        values, sums = _tally(column[is_present].astype(np.float64), per_row[:, is_present])
        below, absent = np.cumsum(sums, axis=0)[:-1], per_row[:, ~is_present].sum(axis=1)
        direction = recipe.growth.monotone.get(feature.name, 0)
        for is_high, with_absent in product((False, True), (False, True)[: 1 + bool(absent[0])]):
            worth, last = best(
                (whole - absent - below if is_high else below) + absent * with_absent
            )
            if worth and direction != (-1 if is_high else 1):
                step = recipe.steps.get(feature.name)
                own, low = _cut(feature, values, last, step)
                rest = own.full ^ own.ranked if with_absent else 0
                yield _piece(worth, own, rest | (own.ranked ^ low if is_high else low))


def _tally(column: Array, per_row: Array) -> tuple[Array, Array]:
    """Each distinct value, and its rows, their weight and that of their events."""
    values, index = np.unique(column, return_inverse=True)
    return values, np.column_stack([np.bincount(index, own, len(values)) for own in per_row])


def _cut(feature: Feature, values: Array, last: int, step: float | None) -> tuple[Axis, int]:
    """The feature's axis, and its atoms up to a cut just above `values[last]`."""
    if not feature.is_ordered:
        return CategoryAxis(feature), (2 << int(values[last])) - 1
    is_whole = bool((values == np.floor(values)).all())
    cuts = thresholds_for(feature.kind, values[last:][:1], values[last + 1 :][:1], is_whole)
    return OrderedAxis(feature, lowered(cuts, step).tolist()), 1


def _piece(worth: float, axis: Axis, mask: int) -> Portion:
    return Portion(worth, axis.decode(mask), axis.decode(axis.full ^ mask))


def _ways_to_fill(rates: Array, sizes: Array, size: float) -> list[Array]:
    """The categories from the riskiest down, and the same without those that would not fit."""
    order, fitting = np.argsort(-rates, kind="stable"), []
    for at in order.tolist():
        if sizes[at] <= size:
            fitting.append(at)
            size -= sizes[at]
    return [order, np.array(fitting, np.intp)]
