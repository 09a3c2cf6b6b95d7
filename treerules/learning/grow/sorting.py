"""Sorts each feature once, into the lists that growing works on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import Kernel, inlined
from treerules.learning.grow.layout import LABEL_BITS, MISSING_RANK, RANK_SHIFT, ROW_MASK, row_of
from treerules.model.dataset import Column

_LARGEST = np.iinfo(np.int64).max


class Survey(NamedTuple):
    """What sorting showed about a column."""

    n_present: int
    n_values: int
    is_whole: bool


@inlined
def _reordered(bits: int) -> int:
    """Makes a float's bits compare as it does; and, applied again, restores them."""
    return bits ^ ((bits >> 63) & _LARGEST)


@Kernel
def _pack(values: Array, bits: Array, labels: Array, n_carried: int, items: Array) -> bool:
    """Puts each value's leading bits above its row. True if that loses nothing, as for float32.

    Below the row go `n_carried` bits of its label.
    """
    lost, carried = 0, (1 << n_carried) - 1
    for row in range(len(items)):
        key = _reordered(bits[row]) if values[row] == values[row] else _LARGEST
        items[row] = (key & ~ROW_MASK) | row << n_carried | labels[row] & carried
        lost |= bits[row] & ROW_MASK
    return lost == 0


@Kernel
def _rank(
    values: Array,
    is_exact: bool,
    labels: Array,
    n_carried: int,
    items: Array,
    ordered: Array,
    ordered_bits: Array,
) -> tuple[int, int, bool]:
    """Finishes the sort where leading bits tie, then packs ranks. Returns -1 if that drags on."""
    n = len(items)
    for i in range(n):
        if is_exact:
            ordered_bits[i] = _reordered(items[i]) & ~ROW_MASK
        else:
            ordered[i] = values[(items[i] & ROW_MASK) >> n_carried]
    patience = 8 * n
    for i in range(1, 0 if is_exact else n):
        value, item, at = ordered[i], items[i], i
        while at and ordered[at - 1] > value:
            ordered[at], items[at] = ordered[at - 1], items[at - 1]
            at -= 1
            ordered[at], items[at] = value, item
        patience -= i - at
        if patience < 0:
            return -1, 0, False
    rank, n_present, is_whole = 0, 0, True
    for i in range(n):
        value, row = ordered[i], (items[i] & ROW_MASK) >> n_carried
        label = items[i] & ((1 << n_carried) - 1) if n_carried else labels[row]
        if value == value:
            rank += i > 0 and value != ordered[i - 1]
            n_present += 1
            is_whole &= value == np.floor(value)
        shown = rank if value == value else MISSING_RANK
        items[i] = shown << RANK_SHIFT | row << LABEL_BITS | label
    return n_present, rank + 1, is_whole


def copy_positions(columns: Mapping[int, Column], lists: Array, rows: slice) -> None:
    """Leaves values in their lists for `sort_positions`. By a few rows at a time, a table that is
    stored row by row is read from memory only once.
    """
    for index, column in columns.items():
        # Adding zero turns -0.0 into 0.0.
        np.add(column[rows], 0.0, out=lists[index, rows].view(np.float64), dtype=np.float64)


def sort_positions(labels: Array, n_labels: int, items: Array) -> Survey:
    values = items.view(np.float64).copy()
    # A label that travels with its row need not be looked up at random afterwards.
    n_carried = max(1, n_labels - 1).bit_length()
    n_carried *= len(items) << n_carried <= ROW_MASK
    is_exact = _pack(values, values.view(np.int64), labels, n_carried, items)
    items.sort()
    ordered = values if is_exact else np.empty_like(values)
    work = items, ordered, ordered.view(np.int64)
    survey = Survey(*_rank(values, is_exact, labels, n_carried, *work))
    if survey.n_present < 0:
        items[:] = np.argsort(values, kind="stable")
        survey = Survey(*_rank(values, False, labels, 0, *work))
    return survey


@Kernel
def _place_codes(codes: Array, labels: Array, next_place: Array, items: Array) -> None:
    for row in range(len(items)):
        code = codes[row]
        rank = MISSING_RANK if code == len(next_place) - 1 else np.int64(code)
        items[next_place[code]] = rank << RANK_SHIFT | row << LABEL_BITS | labels[row]
        next_place[code] += 1


def sort_codes(column: Column, missing_code: int, labels: Array, items: Array) -> Survey:
    """By counting. A category's rank is its code."""
    counts = np.bincount(column, minlength=missing_code + 1)
    _place_codes(np.array(column, np.int32), labels, np.cumsum(counts) - counts, items)
    return Survey(len(items) - int(counts[-1]), int(np.count_nonzero(counts[:-1])), True)


@Kernel
def keep_rows(lists: Array, n_rows: int, is_kept: Array, kept: Array) -> None:
    """Copies the marked rows' items. `kept` needs one spare column."""
    for f in range(len(lists)):
        source, target, n = lists[f, :n_rows], kept[f], np.uint64(0)
        for item in source:
            target[n] = item
            n += np.uint64(is_kept[row_of(item)])
