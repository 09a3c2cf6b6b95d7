"""Works out the features that SQL comparisons imply, and each comparison's conditions."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import Any

from treerules.importers.sql.constants import moment_in
from treerules.importers.sql.logic import MIRRORED, Comparison, is_like_date
from treerules.importers.sql.quoting import Unsupported
from treerules.model.conditions import Bound, Condition, Interval, OneOf
from treerules.model.features import EXTENT, Category, Feature, Kind, Value, position_of

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Misfit(Unsupported):
    """A comparison does not fit the type that the others of its input imply."""

    def __init__(self, use: Comparison, why: str, is_of_cast: bool = False) -> None:
        super().__init__(use.node, why)
        self.name, self.is_of_cast = use.operand.name, is_of_cast


class Domains:
    """Features have no stand-ins, since SQL says outright what becomes of each value."""

    def __init__(self, comparisons: Iterable[Comparison], known: Mapping[str, Feature]) -> None:
        uses = uses_by_name(comparisons)
        order = [name for name in known if name in uses] + [
            name for name in uses if name not in known
        ]
        self.features = {name: _feature(name, uses[name], known.get(name)) for name in order}

    def feature_of(self, comparison: Comparison) -> Feature:
        return self.features[comparison.operand.name]

    def conditions(self, comparison: Comparison) -> list[Condition]:
        """The comparison holds where any of these does."""
        feature = self.feature_of(comparison)
        operand, test = comparison.operand, comparison.operator
        values = [_converted(value, feature, comparison) for value in comparison.values]
        missing = comparison.on_null
        if operand.fallback is not None:
            fallback = _converted(operand.fallback, feature, comparison)
            missing = (
                _ORDERS[test](fallback, values[0])
                if test in _ORDERS
                else (fallback in values) == (test == "in")
            )
        if not feature.is_ordered:
            inside: set[Any] = (
                set(values) if test == "in" else set(feature.categories) - set(values)
            )
            if operand.empty_is_null and "" in feature.codes:
                inside = inside | {""} if missing else inside - {""}
            negated = test == "not in"
            return [
                OneOf(
                    feature.name,
                    frozenset(inside),
                    negated and feature.keeps_other,
                    missing,
                    negated,
                )
            ]
        positions = sorted(-float(v) if operand.is_negated else float(v) for v in values)
        test = MIRRORED.get(test, test) if operand.is_negated else test
        found: list[Condition] = list(_intervals(feature.name, test, positions))
        return [*found, Interval(feature.name, None, None, True, False)] if missing else found


def uses_by_name(comparisons: Iterable[Comparison]) -> dict[str, list[Comparison]]:
    uses = defaultdict(list)
    for comparison in comparisons:
        uses[comparison.operand.name].append(comparison)
    return uses


def constants_in(uses: Iterable[Comparison]) -> list[Value]:
    return [v for use in uses for v in (*use.values, use.operand.fallback) if v is not None]


def _intervals(name: str, test: str, positions: list[float]) -> list[Interval]:
    if test == "in":
        return [Interval(name, Bound(p, True), Bound(p, True)) for p in positions]
    if test == "not in":
        ends = [None, *(Bound(p, False) for p in positions), None]
        return [Interval(name, low, high) for low, high in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    end = Bound(positions[0], "=" in test)
    return [Interval(name, high=end) if "<" in test else Interval(name, low=end)]


def _feature(name: str, uses: list[Comparison], known: Feature | None) -> Feature:
    feature = (
        replace(known.without_stand_ins(), missing_codes=(), written=None)
        if known
        else inferred_feature(name, uses)
    )
    for use in uses:
        is_in_order = use.operator in _ORDERS or use.operand.is_negated
        if is_in_order and not feature.is_ordered:
            raise Misfit(use, f"{name!r} is a {feature.kind}, which has no order")
        changes_values = {
            "boolean": feature.kind is not Kind.BOOLEAN,
            "date": feature.kind is not Kind.DATE,
            "text": feature.is_ordered,
        }
        if changes_values.get(use.operand.hint or ""):
            why = f"this cast may change the values of the {feature.kind} {name!r}"
            raise Misfit(use, why, is_of_cast=True)
    if feature.kind is not Kind.CATEGORY:
        return feature
    listed: list[Category] = list(feature.codes)
    for use in uses:
        listed += [_converted(value, feature, use) for value in constants_in([use])]  # type: ignore[misc]
        if use.operand.empty_is_null and isinstance(feature.unseen_value, str):
            listed.append("")
    return replace(feature, categories=tuple(dict.fromkeys(listed)), spellings=())


def inferred_feature(name: str, uses: list[Comparison]) -> Feature:
    values = constants_in(uses)
    hints = {use.operand.hint for use in uses}
    is_yes_or_no = all(value in (0, 1) for value in values) and not any(
        use.operator in _ORDERS for use in uses
    )
    if is_yes_or_no and ("boolean" in hints or any(isinstance(value, bool) for value in values)):
        return Feature(name, Kind.BOOLEAN)
    texts = [value for value in values if isinstance(value, str)]
    if texts and any(use.operator in _ORDERS for use in uses) and all(map(is_like_date, texts)):
        is_date = "timestamp" not in hints and all(len(text) == 10 for text in texts)
        return Feature(name, Kind.DATE if is_date else Kind.TIMESTAMP)
    if moments := [value for value in values if isinstance(value, datetime)]:
        return Feature(name, Kind.TIMESTAMP, utc=moments[0].tzinfo is not None)
    if any(isinstance(value, date) for value in values):
        return Feature(name, Kind.DATE)
    if all(type(value) is int for value in values) and not all(map(_is_one_double, values)):
        # Identifiers that only 64-bit integers tell apart.
        is_listed = not any(use.operator in _ORDERS or use.operand.hint for use in uses)
        if is_listed and all(-(2**63) <= value < 2**63 for value in values):  # type: ignore[operator]
            return Feature(name, Kind.CATEGORY, tuple(dict.fromkeys(values)))  # type: ignore[arg-type]
    is_text = texts or "text" in hints or (hints == {"written"} and not values)
    return Feature(name, Kind.CATEGORY if is_text else Kind.NUMBER)


def _is_one_double(value: Value) -> bool:
    """Whether no other whole number rounds to the same float64."""
    return not isinstance(value, int) or abs(value) < 2**53


def _converted(value: Value, feature: Feature, use: Comparison) -> Category | float:
    """A position for an ordered feature, else a category."""
    is_number = isinstance(value, int | float)
    if feature.kind is Kind.NUMBER and isinstance(value, int | float) and not math.isnan(value):
        if not _is_one_double(value) and use.operand.hint != "number":
            raise Misfit(
                use,
                f"rules compare doubles, which cannot tell {value} from its neighbours",
            )
        return float(value)
    if feature.kind is Kind.BOOLEAN and is_number and value in (0, 1):
        return bool(value)
    if (
        feature.kind is Kind.CATEGORY
        and isinstance(value, str | int)
        and type(value) is type(feature.unseen_value)
    ):
        return value
    if (
        feature.kind in (Kind.DATE, Kind.TIMESTAMP)
        and (position := _position(value, feature)) is not None
    ):
        return position
    raise Misfit(use, f"{value!r} is no value of the {feature.kind} {feature.name!r}")


def _position(value: Value, feature: Feature) -> float | None:
    try:
        moment = moment_in(value) if isinstance(value, str) else value
    except ValueError:
        return None
    if not isinstance(moment, date):
        return None
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    if moment.tzinfo and not feature.utc:
        return None
    if feature.kind is Kind.DATE:
        return position_of(moment.date()) if moment.time() == time() else None
    position = position_of(moment.replace(tzinfo=moment.tzinfo or UTC))
    return position if abs(position) < EXTENT[Kind.TIMESTAMP][1] else None
