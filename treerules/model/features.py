"""Features with closed domains, and the target.

An ordered value is held as a float64 *position*: the number itself, days since 1970 for a date,
microseconds since 1970 for a timestamp. A category is held as a *code*: its index among the
declared ones, followed by one code for `other` and one for `missing`.
"""

import math
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from enum import Enum, StrEnum
from functools import cached_property
from typing import Any

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.model.source import NOWHERE, Source

Category = str | int | bool
Label = Category
Value = Category | float | date | datetime | None

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TIMESTAMP = "timestamp"
    BOOLEAN = "boolean"
    CATEGORY = "category"


class Special(Enum):
    MISSING = "missing"
    OTHER = "other"


# The first and last position of each ordered domain. float64 counts microseconds exactly only
# from 1684 to 2255, so timestamps beyond are clipped to the ends, where no threshold may stand.
EXTENT = {
    Kind.NUMBER: (-math.inf, math.inf),
    Kind.DATE: (float((date.min - EPOCH.date()).days), float((date.max - EPOCH.date()).days)),
    Kind.TIMESTAMP: (-9e15, 9e15),
}


@dataclass(frozen=True)
class Feature:
    """A column that rules may test.

    `missing_as` is a position for ordered kinds, else a category. `spellings` pairs each
    alternative spelling with its declared category. A boolean's categories are (False, True).
    `missing_codes` mean missing: positions, whole numbers or text. `written` says how to read text
    that could be read two ways: "point", "comma", "dmy" or "mdy".
    """

    name: str
    kind: Kind
    categories: tuple[Category, ...] = ()
    spellings: tuple[tuple[str, str], ...] = ()
    missing_as: Category | float | None = None
    other_as: Category | Special | None = None
    utc: bool = False
    missing_codes: tuple[float | int | str, ...] = ()
    written: str | None = None
    source: Source = field(default=NOWHERE, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.kind is Kind.BOOLEAN:
            object.__setattr__(self, "categories", (False, True))

    @cached_property
    def is_ordered(self) -> bool:
        return self.kind in EXTENT

    @property
    def keeps_missing(self) -> bool:
        """Whether rules see missing values, which they do unless a stand-in replaces them."""
        return self.missing_as is None

    @property
    def keeps_other(self) -> bool:
        return self.kind is Kind.CATEGORY and self.other_as is None

    @property
    def missing_words(self) -> list[str]:
        return [code for code in self.missing_codes if isinstance(code, str)]

    @property
    def missing_values(self) -> list[Any]:
        """The codes that are of the feature's own type, and so can stand in a typed column."""
        own = float if self.is_ordered else type(next(iter(self.categories), ""))
        return [code for code in self.missing_codes if type(code) is own]

    @property
    def other_code(self) -> int:
        return len(self.categories)

    @property
    def missing_code(self) -> int:
        return len(self.categories) + 1

    @cached_property
    def codes(self) -> dict[Category, int]:
        """The code of every declared category and spelling."""
        codes = {category: code for code, category in enumerate(self.categories)}
        return codes | {spelling: codes[category] for spelling, category in self.spellings}

    @property
    def stand_in(self) -> Value:
        """The value that a missing one counts as, if any."""
        if self.is_ordered and self.missing_as is not None:
            return self.value_at(float(self.missing_as))
        return self.missing_as

    @property
    def stand_in_code(self) -> int:
        """The code that a missing value counts as."""
        assert not isinstance(self.missing_as, float)
        return self.missing_code if self.missing_as is None else self.codes[self.missing_as]

    @cached_property
    def unseen_value(self) -> Category:
        """An example of `other`, of the same type as the categories."""
        if self.categories and not isinstance(self.categories[0], str):
            return max(map(int, (*self.categories, *self.missing_values))) + 1
        taken = {str(value).strip().casefold() for value in (*self.codes, *self.missing_codes)}
        value = "something else"
        while value in taken:
            value += "?"
        return value

    def without_stand_ins(self) -> "Feature":
        """The feature as its raw values are, with `other` and `missing` in its domain."""
        return replace(self, missing_as=None, other_as=None)

    def before(self, position: float) -> float:
        """The position next below."""
        return math.nextafter(position, -math.inf) if self.kind is Kind.NUMBER else position - 1

    def after(self, position: float) -> float:
        """The position next above."""
        return math.nextafter(position, math.inf) if self.kind is Kind.NUMBER else position + 1

    def value_at(self, position: float) -> float | date | datetime:
        if self.kind is Kind.NUMBER:
            return position
        if self.kind is Kind.DATE:
            return EPOCH.date() + timedelta(days=position)
        moment = EPOCH + int(position) * MICROSECOND
        return moment.replace(tzinfo=UTC) if self.utc else moment

    def decode(self, encoded: float) -> Value:
        """The value that a position or a code stands for; None if missing."""
        if self.is_ordered:
            return None if math.isnan(encoded) else self.value_at(float(encoded))
        if (code := int(encoded)) < self.other_code:
            return self.categories[code]
        return self.unseen_value if code == self.other_code else None


def position_of(value: float | date | datetime) -> float:
    if isinstance(value, datetime):
        epoch = EPOCH.replace(tzinfo=UTC) if value.tzinfo else EPOCH
        return float((value - epoch) // MICROSECOND)
    if isinstance(value, date):
        return float((value - EPOCH.date()).days)
    return float(value)


@dataclass(frozen=True)
class Target:
    """What is predicted: one of `labels`, or a number if there are none.

    `costs[i][j]` is the cost of predicting label j for a row whose true label is i. `event` is the
    label that matters. With `actions`, rules say one of those, and only their counts are of labels.
    """

    name: str
    labels: tuple[Label, ...] = ()
    class_weights: tuple[float, ...] | None = None
    costs: tuple[tuple[float, ...], ...] | None = None
    source: Source = field(default=NOWHERE, compare=False, repr=False)
    event: Label | None = None
    actions: tuple[Label, ...] = ()

    @property
    def is_number(self) -> bool:
        return not self.labels

    @property
    def decisions(self) -> tuple[Label, ...]:
        """What a rule may say."""
        return self.actions or self.labels

    def require_labels(self) -> None:
        if self.is_number:
            raise TreerulesError(f"{self.name!r} is a number, so it has no probabilities")

    def index_of(self, label: object, parameter: str) -> int:
        """For a label in an option, which the command line gives as text."""
        return _index_in(self.labels, label, parameter, "label")

    def decision_named(self, given: object, parameter: str) -> Label:
        noun = "action" if self.actions else "label"
        return self.decisions[_index_in(self.decisions, given, parameter, noun)]


def _index_in(known: tuple[Label, ...], given: object, parameter: str, noun: str) -> int:
    texts = list(map(str, known))
    if given in known:
        return known.index(given)
    for spelling in (str(given), str(given).capitalize()):
        if spelling in texts:
            return texts.index(spelling)
    remedy = did_you_mean(given, known) or f"; the {noun}s are {list(known)}"
    article = "an" if noun == "action" else "a"
    raise TreerulesError(f"{parameter} names {given!r}, which is not {article} {noun}{remedy}")
