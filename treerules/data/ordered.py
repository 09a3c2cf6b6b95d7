"""Reads a column as numbers, dates or timestamps, and tells those from words."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.common.errors import DataError
from treerules.data.datetimes import (
    DAY,
    NO_DATETIME,
    Datetimes,
    WrittenDatetimes,
    iso_datetimes,
    typed_datetimes,
)
from treerules.data.distinct import Distinct, Flags
from treerules.data.numbers import CODE, WrittenNumbers, plain_numbers
from treerules.data.table import Cells, Table, is_text
from treerules.model.dataset import Column
from treerules.model.features import EXTENT, Feature, Kind

# Up to this many distinct values, a mix of numbers and words passes for a set of categories.
FEW = 5
MANY = 20


class Ordered(NamedTuple):
    kind: Kind
    positions: Column
    utc: bool = False


def infer_ordered(table: Table, name: str) -> Ordered | Distinct | None:
    """The column's distinct values if it holds words or codes; None if its type is unsupported."""
    cells = table.cells(name)
    found: Column | Datetimes | Distinct | None
    if name in table.origin.nominal:
        return Distinct(table, name)
    if is_text(cells):
        found = _infer_from_text(table, name)
    elif _is_boolean(cells) or (isinstance(cells, pa.Array) and _is_coded(cells.type)):
        return Distinct(table, name)
    else:
        found = _typed(cells)
    if isinstance(found, Datetimes):
        present = found.microseconds[found.microseconds != NO_DATETIME]
        kind = Kind.TIMESTAMP if found.utc or (present % DAY).any() else Kind.DATE
        feature = Feature(name, kind, utc=found.utc)
        return Ordered(
            kind, _without_codes(_positions(found, kind), table, name, feature), found.utc
        )
    if not isinstance(found, np.ndarray):
        return found
    return Ordered(Kind.NUMBER, _without_codes(found, table, name, Feature(name, Kind.NUMBER)))


def read_ordered(table: Table, name: str, feature: Feature, may_guess: bool = True) -> Column:
    """The positions of a column that must hold the feature's kind of value."""
    cells = table.cells(name)
    wants_numbers = feature.kind is Kind.NUMBER
    if isinstance(cells, pa.DictionaryArray):
        decoded = cells.dictionary.to_pylist()
        cells = pa.array(decoded).take(cells.indices)
    if isinstance(cells, pa.Array) and cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    found: Column | Datetimes | None
    if is_text(cells):
        found = (
            plain_numbers(table, name, feature.written) if wants_numbers else iso_datetimes(cells)
        )
        if found is None:
            column = Distinct(table, name, None if may_guess else feature)
            written = WrittenNumbers(column) if wants_numbers else WrittenDatetimes(column)
            found = _read_all(written, feature.kind, learning=False)
    else:
        found = _typed(cells)
    if isinstance(found, np.ndarray) and (wants_numbers or np.isnan(found).all()):
        return _without_codes(found, table, name, feature)
    if not isinstance(found, Datetimes) or wants_numbers:
        held = getattr(cells, "type", None) or cells.dtype
        raise DataError(f"{table.place(name)} holds {held}, but the model needs a {feature.kind}")
    if found.utc != feature.utc and (found.microseconds != NO_DATETIME).any():
        remedy = "give the values their time zone" if feature.utc else "remove the time zone"
        declared = "in UTC" if feature.utc else "without a time zone"
        raise DataError(
            f"{table.place(name)}: the model takes a {feature.kind} {declared}; {remedy}"
        )
    return _without_codes(_positions(found, feature.kind), table, name, feature)


def missing_positions(words: Iterable[str], feature: Feature) -> dict[str, float]:
    """Those words for missing that are values of the feature, and so match by value."""
    found = {}
    for word in words:
        if feature.kind is Kind.NUMBER:
            if re.fullmatch(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)", word, re.ASCII):
                found[word] = float(word) + 0.0
        elif (moment := iso_datetimes(pa.array([word]))) is not None:
            position = float(_positions(moment, feature.kind)[0])
            if feature.kind is Kind.DATE or abs(position) < EXTENT[Kind.TIMESTAMP][1]:
                found[word] = position
    return found


def _without_codes(positions: Column, table: Table, name: str, feature: Feature) -> Column:
    if not (table.origin.options["missing"] or feature.missing_codes):
        return positions
    codes = [*missing_positions(table.missing_in(name), feature).values(), *feature.missing_values]
    return np.where(np.isin(positions, codes), np.nan, positions)


def _is_boolean(cells: Cells) -> bool:
    return bool(cells.dtype == bool if isinstance(cells, np.ndarray) else cells.type == pa.bool_())


def _is_coded(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) or pa.types.is_null(kind))


def _typed(cells: Cells) -> Column | Datetimes | None:
    if isinstance(cells, np.ndarray):
        return cells if cells.dtype in (np.float32, np.float64) else cells.astype(np.float64)
    kind = cells.type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return typed_datetimes(cells)
    if pa.types.is_decimal(kind):
        # Through text, because only that rounds to the nearest float64.
        cells = cells.cast(pa.string())
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or _is_boolean(cells)):
        return None
    wide = cells if kind == pa.float32() else cells.cast(pa.float64(), safe=False)
    return np.asarray(wide.to_numpy(zero_copy_only=False))


def _positions(moments: Datetimes, kind: Kind) -> Column:
    ticks = moments.microseconds // DAY if kind is Kind.DATE else moments.microseconds
    clipped = np.clip(ticks.astype(np.float64), *EXTENT[kind])
    return np.where(moments.microseconds == NO_DATETIME, np.nan, clipped)


def _infer_from_text(table: Table, name: str) -> Column | Datetimes | Distinct:
    cells, untyped = table.cells(name), table.origin.is_untyped
    if untyped and (numbers := plain_numbers(table, name)) is not None:
        suspects = cells.filter(pc.or_(pc.starts_with(cells, "0"), pa.array(numbers >= 1e16)))
        if not pc.any(pc.match_substring_regex(suspects, CODE)).as_py():
            return numbers
    if cells.null_count < len(cells) and (moments := iso_datetimes(cells)) is not None:
        return moments
    column = Distinct(table, name)
    has_digit = column.matching(r"\d")
    if not has_digit.any() or column.matching(CODE).any():
        return column
    for kind, reader in ((Kind.NUMBER, WrittenNumbers), (Kind.DATE, WrittenDatetimes)):
        written = reader(column)
        if not _is_mostly(column, written.readable):
            continue
        # Typed text that is whole numbers and nothing else was made text on purpose.
        is_plain = kind is Kind.NUMBER and column.matching(r"^-?\d+$").all()
        few = kind is Kind.NUMBER and len(column) <= MANY
        if not untyped and (is_plain or few):
            return column
        return _read_all(written, kind, learning=True)
    _refuse_units(column)
    return column


def _is_mostly(column: Distinct, readable: Flags) -> bool:
    """Whether the other values are strays, and not categories among which some look ordered."""
    words = ~readable & ~column.is_vacant
    n_read, n_words = column.counts[readable].sum(), column.counts[words].sum()
    if n_words <= max(n_read // 20, min(2, n_read // 2)):
        return bool(n_read)
    if n_read >= n_words and words.sum() <= MANY and readable.sum() > max(FEW, 3 * words.sum()):
        return True
    return bool(readable.sum() > MANY and words.sum() <= FEW)


def _read_all(
    written: WrittenNumbers | WrittenDatetimes, kind: Kind, learning: bool
) -> Column | Datetimes:
    column, read = written.column, written.read()
    values = read.microseconds if isinstance(read, Datetimes) else read
    unread = values == NO_DATETIME if isinstance(read, Datetimes) else np.isnan(values)
    origin = column.table.origin
    if (strays := unread & ~column.is_vacant & (column.counts > 0)).any():
        place, value = column.first(strays)
        remedy = (
            f"correct it, or give {origin.option('missing', value, many=True)} if it means missing"
        )
        if learning:
            remedy += f", or {origin.option('categorical', column.name, many=True)} for categories"
        if strays.sum() == 1 and np.append(strays, False)[column.index[0]] and origin.path:
            remedy += "; a row of units under the header must be deleted"
        raise DataError(f"{place}: {value!r} is not a {kind}; {remedy}")
    origin.missing_words.update(column.trimmed.filter(pa.array(unread)).to_pylist())
    if isinstance(read, Datetimes):
        return Datetimes(column.spread(values, NO_DATETIME), read.utc)
    return column.spread(values, np.nan)


def _refuse_units(column: Distinct) -> None:
    """Quantities such as 12.5 kg would silently become one category each."""
    filled = ~column.is_vacant
    quantity = r"^[-+]?\d[\d.,]* ?(?P<unit>[^\d\s.,]{1,8})$"
    fractional = column.matching(r"\d[.,]\d").any()
    if column.matching(quantity)[filled].all() and filled.sum() > (FEW if fractional else MANY):
        units = (
            pc.extract_regex(column.trimmed.filter(pa.array(filled)), quantity).field(0).unique()
        )
        if len(units) == 1:
            place, value = column.first(filled)
            option = column.table.origin.option("categorical", column.name, many=True)
            raise DataError(
                f"{place}: {value!r} is a number with the unit {units[0].as_py()!r}; remove the "
                f"unit from the cells, or give {option} if they are categories"
            )
