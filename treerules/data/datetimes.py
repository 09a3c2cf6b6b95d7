"""Dates and times, typed or as people write them, to microseconds since 1970."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treerules.common.errors import DataError
from treerules.data.conventions import Convention, Readings
from treerules.data.distinct import Distinct
from treerules.data.table import Cells
from treerules.model.features import EPOCH, MICROSECOND

NO_DATETIME = np.iinfo(np.int64).min
DAY = 86_400_000_000

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: at for at, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_TIME = (
    r"(?:(?:,? +|T)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
_FORMS = [
    re.compile(date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<middle>\d\d?)[-/](?P<year>\d{4})",
        r"(?P<first>\d\d?)/(?P<middle>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        r"(?P<day>\d\d?)\.?[- ]?(?P<month>[a-z]{3,9})\.?,?[- ]?(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]
_LIKELY = (
    r"^\d+[-/.年]\d+[-/.月]\d|^\d\d?\.?[- ]?[A-Za-z]{3,9}\.?,?[- ]?\d\d"
    r"|^[A-Za-z]{3,9}\.? \d.* \d{4}"
)


class Datetimes(NamedTuple):
    microseconds: NDArray[np.int64]
    utc: bool


def typed_datetimes(cells: Cells) -> Datetimes:
    """From an Arrow date or timestamp array. Digits finer than a microsecond are dropped."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int64()).fill_null(NO_DATETIME).to_numpy()
    per_tick = {"s": 1_000_000, "ms": 1000, "us": 1}.get(cells.type.unit)
    scaled = ticks // 1000 if per_tick is None else ticks * per_tick
    return Datetimes(np.where(ticks == NO_DATETIME, NO_DATETIME, scaled), cells.type.tz is not None)


def iso_datetimes(cells: Cells) -> Datetimes | None:
    """The quick way, for text that is all in ISO 8601."""
    for zone in (None, "UTC"):
        try:
            cells[:50].cast(pa.timestamp("us", zone))
            return typed_datetimes(cells.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def _moment(parts: dict[str, str], day_first: bool) -> datetime | None:
    if "first" in parts:
        pair = parts["first"], parts["middle"]
        day, month = pair if day_first else pair[::-1]
    else:
        day, month = parts["day"], parts["month"]
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        # The pivot that spreadsheets use.
        year += 2000 if year < 30 else 1900
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        return datetime(
            year,
            int(month) if month.isdigit() else _MONTH.get(month.lower(), 0),
            int(day),
            hour,
            int(parts["minute"] or 0),
            int(parts["second"] or 0),
            int((parts["part"] or "").ljust(6, "0")[:6]),
            _zone(parts["zone"]) if parts["zone"] else None,
        )
    except ValueError:
        return None


def _zone(text: str) -> timezone:
    if text[0] not in "+-":
        return UTC
    offset = timedelta(hours=int(text[1:3]), minutes=int(text[3:].lstrip(":") or 0))
    return timezone(-offset if text[0] == "-" else offset)


class WrittenDatetimes:
    """`readable` marks the values that are dates or times with the day or the month first."""

    def __init__(self, column: Distinct) -> None:
        self.column = column
        self._read = {way: np.full(len(column), NO_DATETIME) for way in ("dmy", "mdy")}
        self._zoned = np.zeros(len(column), np.bool_)
        likely = np.flatnonzero(column.matching(_LIKELY) & ~column.is_vacant)
        for at, text in zip(likely.tolist(), column.trimmed.take(likely).to_pylist(), strict=True):
            if match := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None):
                for way, read in self._read.items():
                    if moment := _moment(match.groupdict(), way == "dmy"):
                        read[at] = (
                            moment - EPOCH.replace(tzinfo=moment.tzinfo and UTC)
                        ) // MICROSECOND
                        self._zoned[at] = moment.tzinfo is not None
        self.readings: Readings = {way: read != NO_DATETIME for way, read in self._read.items()}
        self.readable = self.readings["dmy"] | self.readings["mdy"]

    def read(self) -> Datetimes:
        column = self.column
        differ = (
            self.readings["dmy"] & self.readings["mdy"] & (self._read["dmy"] != self._read["mdy"])
        )
        usual = column.feature.written if column.feature else None
        way = DATE_ORDER.settle(column, self.readings, differ, usual)
        if self._zoned.any() and (naive := self.readable & ~self._zoned).any():
            place, value = column.first(naive)
            raise DataError(
                f"{place}: {value!r} has no time zone, but other values in the column have one; "
                "give them all a zone, or none"
            )
        return Datetimes(self._read[way], bool(self._zoned.any()))


DATE_ORDER = Convention(
    "date_order",
    {"dmy": "the day first", "mdy": "the month first"},
    lambda column: WrittenDatetimes(column).readings,
)
