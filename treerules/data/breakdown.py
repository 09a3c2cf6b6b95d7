"""The further columns by which results are broken down: groups, and amounts to add up."""

import numpy as np
import pyarrow as pa

from treerules.common.arrays import Array
from treerules.common.errors import DataError, LimitError, notify
from treerules.common.wording import plural
from treerules.data.categories import infer_categories
from treerules.data.distinct import Distinct
from treerules.data.ordered import read_ordered
from treerules.data.table import Cells, Table, to_arrow
from treerules.model.features import Category, Feature, Kind

MAX_GROUPS = 1000


def read_groups(
    table: Table, by: str, n_rows: Array | None = None
) -> tuple[tuple[Category | None, ...], Array]:
    """The groups, where None stands for no value, and each row's place among them."""
    name = table.require(by)
    if _is_named_by_its_text(cells := to_arrow(table.cells(name))):
        table = Table([name], lambda _: cells.cast(pa.string()), table.n_rows, table.origin)
    require_few_groups(len(column := Distinct(table, name)), table.place(name))
    if n_rows is not None:
        column.stand_for(n_rows)
    feature, codes = infer_categories(column)
    present, group_of = np.unique(codes, return_inverse=True)
    groups = (*feature.categories, None, None)
    return tuple(groups[code] for code in present), group_of


def _is_named_by_its_text(cells: Cells) -> bool:
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return bool((np.floor(numbers) < numbers).any())
    return bool(pa.types.is_temporal(cells.type))


def require_few_groups(n_groups: int, place: str) -> None:
    if n_groups > MAX_GROUPS:
        raise LimitError(
            f"{place} has more values than the limit for groups, {MAX_GROUPS:,}; add a column "
            "that puts them in bands"
        )


def read_amounts(table: Table, name: str) -> Array:
    values = read_ordered(table, name, Feature(name, Kind.NUMBER)).astype(np.float64)
    if (infinite := np.isinf(values)).any():
        place = table.place(name, int(np.argmax(infinite)))
        raise DataError(f"{place}: the amount is infinite; correct or empty the cell")
    note_missing_amounts(int(np.isnan(values).sum()), table.place(name))
    return np.nan_to_num(values)


def note_missing_amounts(n_missing: int, place: str) -> None:
    if n_missing:
        notify(f"{place}: the sums leave out {plural(n_missing, 'row')} with no value")
