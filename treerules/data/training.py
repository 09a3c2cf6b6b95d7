"""Turns a table into a dataset to learn from: decides each column's type, and what to leave out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.common.errors import DataError, LimitError, notify
from treerules.common.wording import plural
from treerules.data.categories import infer_categories
from treerules.data.distinct import Distinct
from treerules.data.identifiers import MIN_VALUES, group_numbers, is_identifier, may_name_groups
from treerules.data.options import Selection
from treerules.data.ordered import Ordered, infer_ordered, read_ordered
from treerules.data.readings import as_it_was_read, report_readings
from treerules.data.roles import MAX_MAGNITUDE, locate, read_weights
from treerules.data.table import Table, to_arrow
from treerules.model.dataset import MAX_LABELS, Column, Dataset, LeftOut
from treerules.model.features import Category, Feature, Kind, Target

MAX_NUMBERED_CLASSES = 20


def training_set(
    table: Table, target: Any, weights: Any, selection: Selection, groups: Any = None
) -> Dataset:
    """`target`, `weights` and `groups` are each a column's name, or the values themselves."""
    if not table.n_rows:
        raise DataError(f"{table.origin} has no rows to learn from")
    target_table, target_name = locate(table, target, "target")
    reserved = [table.require(name) for name in (target, weights, groups) if isinstance(name, str)]
    if target_name in table.position and to_arrow(table.cells(target_name)).equals(
        to_arrow(target_table.cells(target_name))
    ):
        reserved.append(target_name)
    ignored = names_of(table, selection["ignore"])
    chosen = (
        table.names if selection["features"] is None else names_of(table, selection["features"])
    )
    orders = {table.require(name): order for name, order in (selection["ordered"] or {}).items()}
    coded = {*names_of(table, selection["categorical"]), *orders}
    numeric = names_of(table, selection["number"])
    for name in coded.intersection(numeric):
        raise DataError(f"{name!r} is named both as a number and as categories; choose one")
    # Numbers and dates come first, because they show which words mean missing.
    found = {
        name: Distinct(table, name) if name in coded else _read_column(table, name, name in numeric)
        for name in chosen
        if name not in reserved and name not in ignored
    }
    task = "classification" if target_name in coded and target_table is table else selection["task"]
    task = "regression" if target_name in numeric and target_table is table else task
    goal, outcomes, usable = _read_target(target_table, target_name, task, selection)
    kept: dict[Feature, Column] = {}
    ranked = set(orders)
    left_out: dict[str, str] = dict.fromkeys(ignored, LeftOut.IGNORED)
    for name, column in found.items():
        insisted = (
            selection["features"] is not None or name in (*coded, *numeric) or len(found) == 1
        )
        if column is None:
            left_out[name] = f"its type, {table.cells(name).type}, is not supported; convert it"
        elif not insisted and is_identifier(table, name, column):
            left_out[name] = LeftOut.IDENTIFIER
        else:
            feature, values = _as_feature(table, name, column, orders.get(name), selection)
            if reason := _why_useless(feature, values):
                left_out[name] = reason
                continue
            kept[feature] = values
            if isinstance(column, Distinct) and column.is_ranked:
                ranked.add(name)
    report_readings(table, found)
    row_weights = None if weights is None else read_weights(*locate(table, weights, "weight"))
    dataset = Dataset(
        tuple(kept), tuple(kept.values()), goal, outcomes, row_weights, frozenset(ranked), left_out
    )
    if groups is not None:
        dataset = replace(dataset, groups=_read_groups(*locate(table, groups, "group")))
    else:
        unused = (n for n in table.names if n not in reserved and (n in left_out or n not in found))
        dataset = replace(dataset, identifiers=_repeated_identifiers(table, unused))
    if dropped := int((~usable).sum()):
        first = target_table.place(target_name, int(np.argmin(usable)))
        notify(f"left out {plural(dropped, 'row')} with no target (first: {first})")
    if row_weights is not None and not (usable := usable & (row_weights > 0)).any():
        raise DataError("every row's weight is zero; at least one must be positive")
    rows = np.flatnonzero(usable)
    return dataset if usable.all() else replace(dataset.take(rows), table_rows=rows)


def _read_column(table: Table, name: str, is_number: bool) -> Ordered | Distinct | None:
    if is_number:
        return Ordered(Kind.NUMBER, read_ordered(table, name, Feature(name, Kind.NUMBER)))
    try:
        return infer_ordered(table, name)
    except DataError:
        # An invoice's number with a letter in it is no slip to be corrected.
        if may_name_groups(name):
            return Distinct(table, name)
        raise


def _read_groups(table: Table, name: str) -> Column:
    try:
        numbers = group_numbers(Distinct(table, name))
    except pa.ArrowException:
        raise DataError(f"{table.place(name)}: groups must be text or numbers") from None
    if numbers.min() == numbers.max():
        raise DataError(
            f"{table.place(name)} is the same in every row; groups must be something like a "
            "customer's number, with at least two values"
        )
    return numbers


def _repeated_identifiers(table: Table, unused: Iterable[str]) -> dict[str, Column]:
    """Ignoring a customer's number does not make that customer's rows independent."""
    found = {}
    for name in filter(may_name_groups, unused):
        with suppress(DataError):
            numbers = _read_groups(table, name)
            if MIN_VALUES <= numbers.max() < (numbers >= 0).sum():
                found[name] = numbers
    return found


def names_of(table: Table, columns: Sequence[str | int]) -> list[str]:
    """A number is a position, unless the table's columns have numbers for names."""
    listed = [columns] if isinstance(columns, str) else columns
    is_numbered = not table.origin.path and any(
        name.lstrip("-").isdecimal() for name in table.names
    )
    known = range(0 if is_numbered else len(table.names))
    return [table.names[int(c)] if c in known else table.require(str(c)) for c in listed]


def _read_target(
    table: Table, name: str, task: str, selection: Selection
) -> tuple[Target, Column, Column]:
    """The target, each row's outcome, and which rows have one."""
    column: Ordered | Distinct | None
    if task == "regression":
        column = Ordered(Kind.NUMBER, read_ordered(table, name, Feature(name, Kind.NUMBER)))
    else:
        column = Distinct(table, name) if task == "classification" else infer_ordered(table, name)
    if column is None or (isinstance(column, Ordered) and column.kind is not Kind.NUMBER):
        raise DataError(f"{table.place(name)}: a target must hold labels or numbers")
    if isinstance(column, Ordered) and (task == "regression" or not _are_classes(column.positions)):
        numbers = column.positions.astype(np.float64)
        if (huge := np.abs(numbers) > MAX_MAGNITUDE).any():
            row = int(np.argmax(huge))
            problem = f"the target is {numbers[row]}, but must be finite and within ±1e100"
            raise DataError(f"{table.place(name, row)}: {problem}; correct or empty the cell")
        goal, outcomes, usable = Target(name), numbers, ~np.isnan(numbers)
    else:
        distinct = column if isinstance(column, Distinct) else Distinct(table, name)
        merge = not (selection["exact_spelling"] or selection["exact_labels"])
        labels, outcomes = infer_categories(
            distinct, is_target=True, as_typed=True, merge_spellings=merge
        )
        if len(labels.categories) > MAX_LABELS:
            raise LimitError(
                f"{table.place(name)} has {len(labels.categories):,} labels, and the limit is "
                f"{MAX_LABELS:,}; check that it is the right target"
            )
        goal, usable = Target(name, labels.categories), outcomes != labels.missing_code
    if not usable.any():
        raise DataError(f"{table.place(name)}: every value of the target is missing")
    return goal, outcomes, usable


def _are_classes(numbers: Column) -> bool:
    """Whole numbers that repeat, if they are few or simply count up from 0 or 1."""
    if (numbers[:100] > np.floor(numbers[:100])).any():
        return False
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if not len(values) or not np.isfinite(values).all() or (values % 1).any():
        return False
    if len(values) <= 2:
        return True
    is_even_run = (
        values[0] in (0, 1) and np.ptp(values) < len(values) and counts.max() <= 3 * counts.min()
    )
    return bool(
        2 * len(values) <= counts.sum() and (len(values) <= MAX_NUMBERED_CLASSES or is_even_run)
    )


def _as_feature(
    table: Table,
    name: str,
    column: Ordered | Distinct,
    order: Sequence[Category] | None,
    selection: Selection,
) -> tuple[Feature, Column]:
    if isinstance(column, Ordered):
        return as_it_was_read(table, Feature(name, column.kind, utc=column.utc)), column.positions
    as_typed = name in names_of(column.table, selection["categorical"])
    merge = not selection["exact_spelling"]
    feature, codes = infer_categories(column, as_typed=as_typed, merge_spellings=merge)
    if order is None or feature.kind is Kind.BOOLEAN:
        return feature, codes
    by_text = {str(spelling): code for spelling, code in feature.codes.items()}
    rank = list(dict.fromkeys(by_text[str(value)] for value in order if str(value) in by_text))
    if absent := [c for code, c in enumerate(feature.categories) if code not in rank]:
        raise DataError(f"{column.table.place(name)}: its order leaves out {absent[0]!r}; add it")
    recode = np.argsort([*rank, feature.other_code, feature.missing_code]).astype(np.int32)
    return replace(feature, categories=tuple(feature.categories[code] for code in rank)), recode[
        codes
    ]


def _why_useless(feature: Feature, values: Column) -> str | None:
    head = values[:64]
    if (head[head == head] != head[0]).any() or not np.array_equal(
        values, np.broadcast_to(values[0], values.shape), equal_nan=True
    ):
        return None
    return LeftOut.EMPTY if feature.decode(values[0]) is None else LeftOut.CONSTANT
