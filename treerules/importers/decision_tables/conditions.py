"""The tests in a cell to conditions on a feature."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from operator import or_

from treerules.common.errors import did_you_mean
from treerules.importers.decision_tables.cell_syntax import (
    ANYTHING,
    CellMistake,
    CellTests,
    Constant,
    Limit,
    excerpt,
)
from treerules.model.algebra.axes import OrderedAxis
from treerules.model.conditions import Bound, Condition, Interval, OneOf, conjunction
from treerules.model.features import EXTENT, Category, Feature, Kind, position_of
from treerules.model.language.spelling import spell_value

MAX_RANGES = 1_000
# Conditions that share no value, of which one must hold. None is a cell that tests nothing.
Pieces = tuple[Condition, ...] | None

_KINDS = {Decimal: Kind.NUMBER, bool: Kind.BOOLEAN, date: Kind.DATE, datetime: Kind.TIMESTAMP}
_EXAMPLES = {
    Kind.NUMBER: "12.5",
    Kind.DATE: 'date("2024-01-31")',
    Kind.TIMESTAMP: 'date and time("2024-01-31T12:00:00")',
    Kind.BOOLEAN: "true or false",
}


def kind_of(constant: Constant) -> Kind:
    return _KINDS.get(type(constant), Kind.CATEGORY)


def inferred_feature(name: str, cells: Iterable[CellTests], kind: Kind | None = None) -> Feature:
    """Of the kind of its first constant, or else of `kind`."""
    constants = [constant for tests in cells for constant in tests.constants]
    first = next(iter(constants), None)
    kind = kind_of(first) if constants else kind or Kind.CATEGORY
    texts = (str(own) for own in constants if isinstance(own, str) and kind is Kind.CATEGORY)
    is_zoned = isinstance(first, datetime) and first.tzinfo is not None
    return Feature(name, kind, tuple(dict.fromkeys(texts)), utc=is_zoned)


def pieces_of(tests: CellTests, feature: Feature) -> Pieces:
    """There are none if no value passes."""
    if tests == ANYTHING:
        return None
    if not feature.keeps_missing and any(own[0][1] is None for own in tests.alternatives):
        raise CellMistake(
            f"no rule sees null in {feature.name!r}, which is declared with 'missing as "
            f"{spell_value(feature.stand_in)}'; remove that, or null here"
        )
    return _intervals(tests, feature) if feature.is_ordered else _sets(tests, feature)


def both(one: Pieces, other: Pieces) -> Pieces:
    """For two cells that test the same feature."""
    if one is None or other is None:
        return other if one is None else one
    met = (conjunction(first, second) for first in one for second in other)
    return tuple(filter(None, map(_unless_empty, met)))


def float_of(number: Decimal) -> float:
    """FEEL's decimals order as floats do only if each is the shortest spelling of its float."""
    if Decimal(repr(rounded := float(number))) != number:
        raise CellMistake(f"{excerpt(number)} does not fit a float64; the nearest is {rounded!r}")
    return rounded + 0.0


def _whole_number(constant: Constant) -> int | None:
    if not isinstance(constant, Decimal) or not -(2**63) <= constant < 2**63:
        return None
    return int(constant) if int(constant) == constant else None


def category_of(constant: Constant) -> Category | None:
    """None for what could be neither a category nor a label."""
    if isinstance(constant, str):
        return str(constant)
    return constant if isinstance(constant, bool) else _whole_number(constant)


def _unless_empty(condition: Condition) -> Condition | None:
    if isinstance(condition, OneOf):
        is_met = condition.categories or condition.accepts_other or condition.accepts_missing
        return condition if is_met else None
    low, high = condition.low, condition.high
    if low and high and low.position >= high.position and not condition.is_point:
        condition = replace(condition, low=None, high=None, accepts_present=False)
    return condition if condition.accepts_present or condition.accepts_missing else None


def _sets(tests: CellTests, feature: Feature) -> Pieces:
    listed: set[Category | None] = set()
    is_negated = tests.is_negated
    for (operator, constant), *_ in tests.alternatives:
        if operator == "!=" and len(tests.alternatives) == 1:
            is_negated = not is_negated
        elif operator != "=":
            raise CellMistake(
                f"{feature.name!r} is a {feature.kind}, so {operator} does not apply here; list "
                'its values, as "a", "b" or not("a", "b")'
            )
        listed.add(None if constant is None else _category(constant, feature))
    inside = frozenset(own for own in listed if own is not None)
    condition = OneOf(
        feature.name,
        frozenset(feature.categories) - inside if is_negated else inside,
        accepts_other=is_negated and feature.keeps_other,
        accepts_missing=feature.keeps_missing and (None in listed) != is_negated,
        negated=is_negated,
    )
    return (condition,) if _unless_empty(condition) else ()


def _category(constant: Constant, feature: Feature) -> Category:
    if feature.kind is Kind.BOOLEAN:
        _require_kind(constant, feature)
        return bool(constant)
    value = category_of(constant)
    if value is None or isinstance(value, bool) or value not in feature.codes:
        if not isinstance(constant, str) and isinstance(feature.unseen_value, str):
            remedy = "; its values are text, which goes in double quotes"
        else:
            remedy = did_you_mean(constant, feature.codes) or "; declare it among the features"
        raise CellMistake(f"{excerpt(constant)} is not a value of {feature.name!r}{remedy}")
    return feature.categories[feature.codes[value]]


def _require_kind(constant: Constant, feature: Feature) -> None:
    if constant is None or kind_of(constant) is not feature.kind:
        found = "null" if constant is None else excerpt(constant)
        raise CellMistake(
            f"{feature.name!r} is a {feature.kind}, but {found} is not; write a value like "
            f"{_EXAMPLES[feature.kind]}"
        )


def _position(constant: Constant, feature: Feature) -> float:
    _require_kind(constant, feature)
    if isinstance(constant, Decimal):
        return float_of(constant)
    assert isinstance(constant, date)
    if isinstance(constant, datetime):
        if (constant.tzinfo is not None) != feature.utc:
            remedy = (
                "a time zone; end this with Z" if feature.utc else "no time zone; remove this one"
            )
            raise CellMistake(f"the timestamps of {feature.name!r} have {remedy}")
        if abs(position_of(constant)) >= EXTENT[Kind.TIMESTAMP][1]:
            raise CellMistake("a timestamp in a rule must lie between the years 1685 and 2254")
    return position_of(constant)


def _interval(limit: Limit, feature: Feature) -> Interval:
    """For `!=`, the values that it excludes."""
    operator, constant = limit
    if constant is None and operator in ("=", "!="):
        return Interval(feature.name, accepts_missing=True, accepts_present=False)
    end = Bound(_position(constant, feature), closed="=" in operator)
    return Interval(
        feature.name, None if "<" in operator else end, None if ">" in operator else end
    )


def _intervals(tests: CellTests, feature: Feature) -> Pieces:
    if len(tests.alternatives) > MAX_RANGES:
        raise CellMistake(f"the limit is {MAX_RANGES:,} values or ranges in a cell; join some")
    each = [
        conjunction(_interval(limits[0], feature), _interval(limits[-1], feature))
        for limits in tests.alternatives
    ]
    excluding = [limits[0][0] == "!=" for limits in tests.alternatives]
    present = [own for own in each if isinstance(own, Interval) and own.accepts_present]
    if len(present) == 1 and not tests.is_negated and not any(excluding):
        # The commonest cell keeps its ends as they were written.
        only = _unless_empty(replace(present[0], accepts_missing=len(each) > 1))
        return (only,) if only else ()
    axis = OrderedAxis.spanning(feature, each)
    masks = (axis.encode(own) ^ axis.full * out for own, out in zip(each, excluding, strict=True))
    mask = reduce(or_, masks) ^ axis.full * tests.is_negated
    return None if mask == axis.full else tuple(map(axis.decode, axis.pieces(mask) if mask else ()))
