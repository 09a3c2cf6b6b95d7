"""The further columns by which results are broken down: groups, and amounts to add up."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from treerules.common.arrays import Array
from treerules.common.errors import DataError, LimitError, notify
from treerules.common.wording import plural
from treerules.data.categories import infer_categories
from treerules.data.distinct import Distinct
from treerules.data.options import BreakdownOptions
from treerules.data.ordered import read_ordered
from treerules.data.table import Table, to_arrow
from treerules.model.features import Category, Feature, Kind

MAX_GROUPS = 1000


class Breakdown(NamedTuple):
    """Row i is in the group `groups[group_of[i]]`, where None stands for no value."""

    by: str | None
    groups: tuple[Category | None, ...]
    group_of: Array
    amounts: dict[str, Array]


def read_breakdown(table: Table, options: BreakdownOptions, rows: Array | None) -> Breakdown:
    """Of just these `rows`, if any are given."""
    kept, by = slice(None) if rows is None else rows, options["by"]
    names = [options["sums"]] if isinstance(options["sums"], str) else options["sums"]
    amounts = {name: _amounts(table, table.require(name))[kept] for name in names}
    if by is None:
        return Breakdown(None, (), np.zeros(0, np.intp), amounts)
    name = table.require(by)
    if pa.types.is_temporal((cells := to_arrow(table.cells(name))).type):
        table = Table([name], lambda _: cells.cast(pa.string()), table.n_rows, table.origin)
    if len(column := Distinct(table, name)) > MAX_GROUPS:
        raise LimitError(
            f"{table.place(name)} has {len(column):,} values, and the limit for groups is "
            f"{MAX_GROUPS:,}; add a column that puts them in bands"
        )
    feature, codes = infer_categories(column)
    present, group_of = np.unique(codes[kept], return_inverse=True)
    groups = (*feature.categories, None, None)
    return Breakdown(name, tuple(groups[code] for code in present), group_of, amounts)


def _amounts(table: Table, name: str) -> Array:
    values = read_ordered(table, name, Feature(name, Kind.NUMBER)).astype(np.float64)
    if (infinite := np.isinf(values)).any():
        place = table.place(name, int(np.argmax(infinite)))
        raise DataError(f"{place}: the amount is infinite; correct or empty the cell")
    if n_missing := int(np.isnan(values).sum()):
        notify(f"{table.place(name)}: the sums leave out {plural(n_missing, 'row')} with no value")
    return np.nan_to_num(values)
