"""Conditions as cells, which are FEEL unary tests: `-`, `<= 5`, `(1..5]`, `"a", "b"`, `null`."""

import math
import sys
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

from treerules.model.conditions import Bound, Condition, Interval, OneOf, conjunction, restated
from treerules.model.features import Feature, Kind, Value

ANY = "-"
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def spell_literal(value: Value) -> str:
    if isinstance(value, str):
        return f'"{"".join(map(_escaped, value))}"'
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and math.isfinite(value):
        # The shortest digits keep the order of floats, and some engines misread an exponent.
        return f"{Decimal(repr(value + 0.0)):f}".removesuffix(".0")
    if isinstance(value, datetime):
        return f'date and time("{value.isoformat().replace("+00:00", "Z")}")'
    if isinstance(value, date):
        return f'date("{value.isoformat()}")'
    return "null" if value is None else str(value)


def _escaped(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


def spell_cell(condition: Condition, feature: Feature) -> str:
    """For values after stand-ins, as a rule sees them. It is empty if no value fits."""
    if isinstance(condition, OneOf):
        return _spell_set(condition, feature)
    return _spell_intervals([condition], feature)


def spell_raw_cell(condition: Condition, feature: Feature) -> str:
    """For values as an engine is given them."""
    pieces, raw = raw_conditions(condition, feature), raw_feature(feature)
    if isinstance(pieces[0], OneOf):
        return _spell_set(pieces[0], raw)
    return _spell_intervals([_finite(own) for own in pieces if isinstance(own, Interval)], raw)


def raw_feature(feature: Feature) -> Feature:
    """With every spelling and every code for missing as a value of its own."""
    values = (*feature.codes, *feature.missing_values) if feature.kind is Kind.CATEGORY else ()
    return replace(feature.without_stand_ins(), categories=values, spellings=(), missing_codes=())


def raw_conditions(condition: Condition, feature: Feature) -> list[Condition]:
    """Conditions on `raw_feature`, of which one holds wherever this one does."""
    raw, codes = restated(condition, feature, raw_feature(feature)), feature.missing_values
    if isinstance(raw, OneOf):
        inside = raw.categories.union if raw.accepts_missing else raw.categories.difference
        return [replace(raw, categories=inside(codes))]
    pieces: list[Condition] = [raw]
    for code in sorted(code for code in codes if raw.contains(code) != raw.accepts_missing):
        at, beside = Bound(code, closed=True), Bound(code, closed=False)
        if raw.accepts_missing:
            pieces.append(Interval(raw.feature, at, at))
        else:
            sides = Interval(raw.feature, high=beside), Interval(raw.feature, low=beside)
            pieces[-1:] = [conjunction(pieces[-1], side) for side in sides]
    return pieces


def _finite(interval: Interval) -> Interval:
    """FEEL has no infinity, but it has numbers past the greatest float, which round to that."""
    ends, is_possible = [interval.low, interval.high], interval.accepts_present
    for side, (end, outwards) in enumerate(zip(ends, (-math.inf, math.inf), strict=True)):
        if end and math.isinf(end.position):
            greatest = math.copysign(sys.float_info.max, end.position)
            if end.position == outwards:
                ends[side] = None if end.closed else Bound(greatest, closed=True)
            else:
                ends[side], is_possible = Bound(greatest, closed=False), is_possible and end.closed
    return replace(interval, low=ends[0], high=ends[1], accepts_present=is_possible)


def _spell_set(condition: OneOf, feature: Feature) -> str:
    values: list[Value] = [*[None] * feature.keeps_missing, *feature.categories]
    inside = {*condition.categories, *[None] * condition.accepts_missing}
    excludes = condition.accepts_other if feature.keeps_other else condition.negated
    listed = ", ".join(spell_literal(own) for own in values if (own in inside) != excludes)
    return (f"not({listed})" if listed else ANY) if excludes else listed


def _spell_intervals(pieces: list[Interval], feature: Feature) -> str:
    accepts_missing = any(piece.accepts_missing for piece in pieces)
    present = [piece for piece in pieces if piece.accepts_present and not _is_inverted(piece)]
    if any(not (piece.low or piece.high) for piece in present):
        return ANY if accepts_missing or not feature.keeps_missing else "not(null)"
    # Null comes first, since some engines stop at the first comparison with it.
    return ", ".join(["null"] * accepts_missing + [_spell_range(own, feature) for own in present])


def _is_inverted(piece: Interval) -> bool:
    low, high = piece.low, piece.high
    return bool(low and high and low.position >= high.position and not piece.is_point)


def _spell_range(piece: Interval, feature: Feature) -> str:
    def value(end: Bound) -> str:
        return spell_literal(feature.value_at(end.position))

    low, high = piece.low, piece.high
    # Drools takes timestamps within one second to be equal, but orders them exactly.
    if low and piece.is_point and feature.kind is not Kind.TIMESTAMP:
        return value(low)
    if low and not high:
        return f"{low.greater} {value(low)}"
    assert high is not None
    if not low:
        return f"{high.less} {value(high)}"
    return f"{'[' if low.closed else '('}{value(low)}..{value(high)}{']' if high.closed else ')'}"
