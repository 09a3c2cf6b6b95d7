"""Spells out a feature's codes for missing, to compare files that differ in them."""

from collections.abc import Iterator
from dataclasses import replace

from treerules.model.algebra.axes import OrderedAxis
from treerules.model.algebra.boxes import Space
from treerules.model.conditions import Bound, Condition, Interval, OneOf, restated
from treerules.model.features import Feature
from treerules.model.rules import Rule, Ruleset


def without_differing_codes(ruleset: Ruleset, other: Ruleset) -> Ruleset:
    """The same answers, with those codes as values like any other. Names of rules may repeat."""
    for feature in ruleset.used_features:
        rival = other.feature_named.get(feature.name, feature)
        if set(rival.missing_codes) != set(feature.missing_codes):
            ruleset = _spelled_out(ruleset, feature)
    return ruleset


def _spelled_out(ruleset: Ruleset, feature: Feature) -> Ruleset:
    codes, raw = feature.missing_values, feature.without_stand_ins()
    categories = raw.categories if raw.is_ordered else (*raw.categories, *codes)
    plain = replace(raw, missing_codes=(), categories=categories)

    def pieces(condition: Condition) -> list[Condition]:
        own = restated(condition, feature, raw)
        if isinstance(own, OneOf):
            return [
                replace(own, categories=own.categories.union(codes)) if own.accepts_missing else own
            ]
        points = [Interval(raw.name, Bound(code, True), Bound(code, True)) for code in codes]
        (axis,) = Space.spanning([plain], [own, *points]).axes
        assert isinstance(axis, OrderedAxis)
        coded = sum(map(axis.encode, points))
        mask = axis.encode(own) | coded if own.accepts_missing else axis.encode(own) & ~coded
        return list(map(axis.decode, axis.pieces(mask)))

    def parts(rule: Rule) -> Iterator[Rule]:
        others = tuple(c for c in rule.conditions if c.feature != feature.name)
        own = [c for c in rule.conditions if c.feature == feature.name]
        if not own:
            yield rule
        for piece in pieces(own[0]) if own else ():
            yield replace(rule, conditions=(*others, piece))

    return replace(
        ruleset,
        features=tuple(plain if own is feature else own for own in ruleset.features),
        rules=tuple(part for rule in ruleset.rules for part in parts(rule)),
    )
