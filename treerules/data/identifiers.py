"""Recognises the columns that say which row this is, or whose, and nothing about it."""

import re

import numpy as np
import pyarrow.compute as pc

from treerules.data.distinct import Distinct
from treerules.data.ordered import Ordered
from treerules.data.table import Table
from treerules.model.dataset import Column
from treerules.model.features import Kind

_SOMEONE = re.compile(
    r"(?i)(.*[\W_])??(customer|cust|client|patient|user|account|member|subject|person|household"
    r"|employee|student|borrower|applicant|participant|respondent"
    r"|invoice|order|transaction|claim|loan|policy|session|visit)"
    r"[\W_]?(id|uuid|key|no|nr|num|number|ref|#)\.?"
    r"|(customer|client|patient|user)[\W_]?(code|name)"
    r"|customer|client|patient|user|member|subject|person|borrower|applicant|participant|respondent"
)
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)\.?|id[\W_].*)|.*[a-z](Id|ID)|.*(编号|序号)")
_NUMBERED = re.compile(r"(?i:(.*[\W_])?(key|no|nr|number)\.?)|.*[a-z](No|Number)")
_ROW = re.compile(r"(?i)(.*[\W_])?index\.?|row_?(names?|num)?|idx|column_1|unnamed: 0")
# With fewer values, or more rows for each, an id is a code for a kind of thing, such as a branch.
MIN_VALUES = 20
MAX_ROWS_PER_ID = 20


def may_name_groups(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_SOMEONE, _ID, _NUMBERED))


def is_identifier(table: Table, name: str, column: Ordered | Distinct) -> bool:
    is_named = may_name_groups(name) or bool(_ROW.fullmatch(name))
    is_named &= not table.origin.options["no_header"]
    if isinstance(column, Distinct):
        counts = column.counts[~column.is_vacant] if column.is_text else column.counts
        is_long_enough = counts.sum() >= (4 if is_named else 12)
        if column.is_text and is_long_enough and (counts == 1).sum() >= 0.9 * counts.sum():
            return True
        return _repeats_as_ids_do(name, int(np.count_nonzero(counts)), int(counts.sum()))
    is_first_in_file = table.origin.path is not None and name == table.names[0]
    if column.kind is not Kind.NUMBER or not (is_named or is_first_in_file):
        return False
    numbers = column.positions[np.isfinite(column.positions)]
    if len(numbers) < 4 or (numbers != np.floor(numbers)).any():
        return False
    if not is_named:
        steps = np.diff(numbers)
        counts_up = steps.min() >= 0 and (steps > 0).mean() >= 0.9 and np.median(steps) <= 2
        return len(numbers) >= 30 and bool(counts_up)
    n_values = len(np.unique(numbers))
    return n_values >= 0.95 * len(numbers) or _repeats_as_ids_do(name, n_values, len(numbers))


def _repeats_as_ids_do(name: str, n_values: int, n_rows: int) -> bool:
    if n_values < MIN_VALUES:
        return False
    if _SOMEONE.fullmatch(name):
        return True
    most = MAX_ROWS_PER_ID if _ID.fullmatch(name) else 2 if _NUMBERED.fullmatch(name) else 0
    return bool(n_rows <= most * n_values)


def group_numbers(column: Distinct) -> Column:
    """Numbers the values in their own order, whatever that of the rows; -1 is missing."""
    values = column.trimmed if column.is_text else column.values
    numbers = pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)
    is_missing = column.is_vacant if column.is_text else pc.is_null(values, nan_is_null=True)
    return column.spread(np.where(np.asarray(is_missing), -1, numbers), -1)
