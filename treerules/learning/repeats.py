"""Finds the rows that must not vouch for each other: copies, and the rows of one group.

Each row gets a key made from its values, so the order of rows and columns does not matter.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, LimitError
from treerules.learning.grow.layout import MAX_ROWS
from treerules.model.dataset import Column, Dataset

# Repeats are taken as chance if the table has this share of the distinct rows that chance gives,
CHANCE_DISTINCT = 0.5
# or if rows with the same features disagree at least this often, beside any two rows.
CHANCE_DISAGREEMENT = 0.25
ROWS_SURVEYED = 20_000


def scrambled(keys: Array, salt: int = 0) -> Array:
    mixed = (keys.astype(np.uint64) + np.uint64(salt % 2**64)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(29)
    return np.asarray(mixed)


def with_rows_for_counts(dataset: Dataset) -> Dataset:
    """The table that the weights stand for, if each is a number of rows."""
    if (counts := dataset.weights) is None:
        return dataset
    if (is_broken := counts % 1 != 0).any():
        raise DataError(
            f"weights_as is 'counts', but a weight is {counts[is_broken][0]:g}; counts are whole "
            "numbers, so round them or give weights_as='importance'"
        )
    if counts.sum() > MAX_ROWS:
        raise LimitError(
            f"the counts add up to {counts.sum():,.0f} rows, and the limit for learning is "
            f"{MAX_ROWS:,}; scale them down, or give weights_as='importance'"
        )
    rows = np.repeat(np.arange(len(dataset)), counts.astype(np.intp))
    return replace(dataset, weights=None).take(rows)


def with_groups(dataset: Dataset) -> Dataset:
    """Gives every row its group and its copies. Groups that were given, from 0 up, are kept."""
    alike = feature_keys(dataset)
    same = scrambled(alike + _bits(dataset.outcomes))
    given = dataset.groups
    if given is not None:
        same += scrambled(given, 1)
    groups, copies = same if dataset.target.is_number else alike, None
    if (np.diff(np.sort(same)) == 0).any():
        _, case, n_same = np.unique(same, return_inverse=True, return_counts=True)
        # A table that was pasted in twice has twice as many of every row.
        pasted = int(np.gcd.reduce(n_same)) if len(n_same) > 1 else 1
        copies = n_same[case]
        if _repeat_by_chance(dataset, alike, n_same // pasted):
            groups = scrambled(same + (_occurrences(dataset, case) // pasted).astype(np.uint64))
            copies = None if pasted == 1 else np.full(len(dataset), pasted)
    if given is not None:
        groups = np.where(given < 0, groups, scrambled(given))
    return replace(dataset, groups=groups, copies=copies)


def looks_aggregated(dataset: Dataset) -> bool:
    """Whether it seems to hold each mix of values once per label, with whole weights for counts."""
    if dataset.weights is None or dataset.target.is_number or (dataset.weights % 1).any():
        return False
    alike = feature_keys(dataset)
    n_cases = len(np.unique(scrambled(alike + _bits(dataset.outcomes))))
    return n_cases == len(dataset) >= 1.25 * len(np.unique(alike))


def _bits(column: Column) -> Array:
    """The same for the same number of any type, for both zeros, and for every NaN."""
    values = np.add(column, 0.0, dtype=np.float64)
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint64)
    return np.asarray(bits ^ (bits >> np.uint64(32)))


def feature_keys(dataset: Dataset) -> Array:
    keys, met = np.zeros(len(dataset), np.uint64), Counter[float]()
    for column in dataset.columns:
        mixed = scrambled(_bits(column), 1)
        # A column is known by its content, since those of an array have no names of their own.
        mark = round(float(np.average(mixed >> np.uint64(54), weights=dataset.weights)), 6)
        met[mark] += 1
        keys += mixed * (scrambled(np.array([round(mark * 1e6)]), met[mark] << 40) | np.uint64(1))
    return keys


def _occurrences(dataset: Dataset, case: Array) -> Array:
    """Numbers the rows of each case from 0."""
    order = np.lexsort((case,) if dataset.weights is None else (dataset.weights, case))
    numbers, in_order = np.empty(len(case), np.intp), case[order]
    numbers[order] = np.arange(len(case)) - np.searchsorted(in_order, in_order)
    return numbers


def _repeat_by_chance(dataset: Dataset, alike: Array, n_same: Array) -> bool:
    """Whether equal rows are separate observations, as they are when the columns are coarse."""
    n_rows = int(n_same.sum())
    if n_rows < 1.25 * len(n_same):
        return False
    _, first, cell, n_alike = np.unique(alike, True, True, True)
    n_possible = 1.0
    for column in dataset.columns:
        shares = np.unique(column[first[:ROWS_SURVEYED]], return_counts=True)[1].astype(np.float64)
        n_possible = min(n_possible * shares.sum() ** 2 / (shares**2).sum(), 1e30)
    if len(first) >= CHANCE_DISTINCT * n_possible * -np.expm1(-n_rows / n_possible):
        return True
    pasted = len(dataset) // n_rows
    n_alike, n_each = n_alike // pasted, np.unique(dataset.outcomes, return_counts=True)[1]
    disagreement = 1 - (n_same @ n_same - n_rows) / (n_alike @ n_alike - n_rows)
    return bool(disagreement > CHANCE_DISAGREEMENT * (1 - n_each @ n_each / len(cell) ** 2))
