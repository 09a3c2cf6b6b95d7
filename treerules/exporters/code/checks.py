"""What generated code checks, in any language.

It first has a *reader* clean each value. A missing number, date or timestamp is then NaN, and any
other missing value is null.
"""

from datetime import date
from typing import NamedTuple

from treerules.model.conditions import bounds_at
from treerules.model.features import Category, Feature, Kind
from treerules.model.runtime.chains import Test


class Presence(NamedTuple):
    is_present: bool


class Among(NamedTuple):
    """None stands for a missing value."""

    values: tuple[Category | None, ...]
    negated: bool


class Within(NamedTuple):
    """All of the comparisons, or if `negated` none. Each is an operator and a position."""

    comparisons: tuple[tuple[str, float], ...]
    negated: bool


def check_of(test: Test) -> Presence | Among | Within:
    if test.is_about_presence:
        return Presence(test.accepts_present)
    if not test.feature.is_ordered:
        lists_missing = test.missing is not None and test.missing != test.negated
        return Among((*test.values, None) if lists_missing else test.values, test.negated)
    # NaN fails every comparison, so to let it in, the opposite ones are negated.
    negated, comparisons = bool(test.missing), []
    for cut, is_below in ((test.above, False), (test.up_to, True)):
        if cut is not None:
            high, low = bounds_at(test.feature, cut)
            comparisons.append((high.less if is_below != negated else low.greater, high.position))
    return Within(tuple(comparisons), negated)


def reader_of(feature: Feature) -> str:
    if feature.kind is Kind.CATEGORY:
        return "integer" if isinstance(feature.unseen_value, int) else "text"
    return "utc_timestamp" if feature.utc else str(feature.kind)


def date_literal(day: date) -> str:
    """The number YYYYMMDD. A leading zero would make it octal, or an error."""
    return f"{day.year}_{day:%m_%d}"
