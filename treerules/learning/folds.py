"""Divides rows into folds, and keeps each group whole."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError
from treerules.learning.repeats import scrambled
from treerules.model.dataset import Dataset


class Fold(NamedTuple):
    """Marks the rows to learn from, and those to test on."""

    kept: Array
    held: Array


def folds_for(rows: Dataset, cv: Any, seed: int, enough: int, repeats: int = 1) -> list[Fold]:
    """As the option `cv` says. Folds of our own stop once they have held out `enough` rows."""
    if not isinstance(cv, int | np.integer):
        return list(_given_folds(rows, cv))
    n_folds = -(-enough * int(cv) // len(rows))
    return list(islice(dealt_folds(rows, Fraction(1, int(cv)), seed, repeats), n_folds))


def dealt_folds(rows: Dataset, share: Fraction, seed: int, repeats: int = 1) -> Iterator[Fold]:
    """Each holds out `share` of the groups, stratified by label; 1/5 gives the usual five folds.

    Folds that would hold out nothing, or everything, are skipped.
    """
    assert rows.groups is not None
    keys, group = np.unique(rows.groups, return_inverse=True)
    strata = np.zeros(len(keys), np.uint64)
    if not rows.target.is_number:
        np.maximum.at(strata, group, rows.outcomes.astype(np.uint64) << np.uint64(52))
    for repeat in range(repeats):
        turn = np.empty(len(keys), np.intp)
        order = np.argsort(strata | scrambled(keys, seed * 1009 + repeat) >> np.uint64(12))
        turn[order] = np.arange(len(keys)) * share.numerator
        for offset in range(share.denominator):
            is_held = (turn + offset) % share.denominator + share.numerator >= share.denominator
            if is_held.any() and not is_held.all():
                yield Fold(~is_held[group], is_held[group])


def _given_folds(rows: Dataset, cv: Any) -> Iterator[Fold]:
    """From a scikit-learn splitter, or from pairs of the table's row numbers."""
    numbers = np.arange(len(rows))
    if hasattr(cv, "split"):
        groups = {"groups": rows.groups} if "Group" in type(cv).__name__ else {}
        cv = cv.split(numbers[:, None], rows.outcomes, **groups)
    elif rows.table_rows is not None:
        numbers = rows.table_rows
    for pair in cv:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise TreerulesError(
                "each entry of cv must be a pair: the rows to train on, and to test"
            )
        kept, held = (np.isin(numbers, part) for part in pair)
        if kept.any() and held.any():
            yield Fold(kept, held)
