"""Conditions: subsets of one feature's domain, as they are written. `boxes` computes with them."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

from treerules.model.features import Category, Feature, Kind, Special


@dataclass(frozen=True, slots=True)
class Bound:
    """One end of an interval; `closed` if the position itself is inside."""

    position: float
    closed: bool

    @property
    def less(self) -> str:
        """The operator between a value below this end, and the end."""
        return "<=" if self.closed else "<"

    @property
    def greater(self) -> str:
        return ">=" if self.closed else ">"


@dataclass(frozen=True, slots=True)
class Interval:
    """Holds between two ends, either of which may be absent.

    Without `accepts_present` it holds for no value at all, as in `x is missing`.
    """

    feature: str
    low: Bound | None = None
    high: Bound | None = None
    accepts_missing: bool = False
    accepts_present: bool = True

    @property
    def is_point(self) -> bool:
        return self.low is not None and self.low.closed and self.low == self.high

    def contains(self, position: float) -> bool:
        low, high = self.low, self.high
        return (
            self.accepts_present
            and (low is None or (position, low.closed) > (low.position, False))
            and (high is None or (position, False) < (high.position, high.closed))
        )


@dataclass(frozen=True, slots=True)
class OneOf:
    """Holds when the value is among `categories`. If `negated`, it is written by exclusion."""

    feature: str
    categories: frozenset[Category]
    accepts_other: bool = False
    accepts_missing: bool = False
    negated: bool = field(default=False, compare=False)


Condition = Interval | OneOf


def count_comparisons(condition: Condition) -> int:
    """As printed: a two-sided range is two, anything else is one."""
    if isinstance(condition, Interval) and condition.low and condition.high:
        return 1 if condition.is_point else 2
    return 1


def conjunction(one: Condition, other: Condition) -> Condition:
    """Both conditions on one feature as one, with its ends as they were written."""
    missing = one.accepts_missing and other.accepts_missing
    if isinstance(one, OneOf):
        assert isinstance(other, OneOf)
        accepts_other, negated = (
            one.accepts_other and other.accepts_other,
            one.negated & other.negated,
        )
        return OneOf(
            one.feature, one.categories & other.categories, accepts_other, missing, negated
        )
    assert isinstance(other, Interval)
    if not (one.accepts_present and other.accepts_present):
        return Interval(one.feature, accepts_missing=missing, accepts_present=False)
    lows, highs = filter(None, (one.low, other.low)), filter(None, (one.high, other.high))
    low = max(lows, key=lambda end: (end.position, not end.closed), default=None)
    high = min(highs, key=lambda end: (end.position, end.closed), default=None)
    return Interval(one.feature, low, high, missing)


def bounds_at(feature: Feature, cut: float) -> tuple[Bound, Bound]:
    """The upper end of `x <= cut` and the lower end of `x > cut`, in their shorter spelling."""
    if feature.kind is Kind.NUMBER:
        return _number_bounds(cut + 0.0)
    above = feature.after(cut)
    return _ends(cut, above, is_strict=feature.kind is Kind.TIMESTAMP and above % 1000 == 0)


# Both sides of a cut, and every rule below them, ask for the same one.
@lru_cache(maxsize=4096)
def _number_bounds(cut: float) -> tuple[Bound, Bound]:
    above = math.nextafter(cut, math.inf)
    return _ends(cut, above, is_strict=len(repr(above)) < len(repr(cut)))


def _ends(cut: float, above: float, is_strict: bool) -> tuple[Bound, Bound]:
    position = above if is_strict else cut
    return Bound(position, not is_strict), Bound(position, is_strict)


def restated(condition: Condition, feature: Feature, raw: Feature) -> Condition:
    """The same condition for `raw`, which has no stand-ins and may declare more categories."""
    missing = condition.accepts_missing
    if isinstance(condition, Interval):
        if feature.missing_as is not None:
            missing = condition.contains(float(feature.missing_as))
        return replace(condition, accepts_missing=missing)
    if feature.missing_as is not None:
        missing = feature.missing_as in condition.categories
    other = condition.accepts_other
    if feature.other_as is not None:
        as_missing = feature.other_as is Special.MISSING
        other = missing if as_missing else feature.other_as in condition.categories
    categories = condition.categories
    if feature.spellings:
        categories |= {spelling for spelling, own in feature.spellings if own in categories}
        categories &= frozenset(raw.categories)
    if other:
        categories |= {value for value in raw.categories if value not in feature.codes}
    return OneOf(feature.name, categories, other, missing, negated=other)
