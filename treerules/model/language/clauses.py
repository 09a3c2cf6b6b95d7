"""Syntax nodes to conditions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from lark import Token

from treerules.common.errors import did_you_mean
from treerules.model.conditions import Bound, Condition, Interval, OneOf, conjunction
from treerules.model.features import Feature, Kind
from treerules.model.language.spelling import spell_name, spell_value
from treerules.model.language.syntax import SyntaxNode
from treerules.model.language.tokens import Mistake, category_in, position_in, text_of


class ConditionReader:
    def __init__(self, features: Mapping[str, Feature]) -> None:
        self.features = features
        # By the node's identity, which the uses of a repeated condition share.
        self._read: dict[int, Condition] = {}

    def feature(self, token: Token) -> Feature:
        name = text_of(token)
        if name not in self.features:
            remedy = did_you_mean(name, self.features) or (
                f"; declare it in the header, for example: feature {spell_name(name)}: number"
            )
            raise Mistake(token, f"unknown feature {name!r}{remedy}")
        return self.features[name]

    def conditions(self, node: SyntaxNode) -> tuple[Condition, ...]:
        """One per feature: several tests of a feature are intersected."""
        found: dict[str, Condition] = {}
        for test in node[1:]:
            if (condition := self._read.get(id(test))) is None:
                condition = self._read[id(test)] = self._condition(test)
            earlier = found.get(condition.feature)
            found[condition.feature] = conjunction(earlier, condition) if earlier else condition
        return tuple(found.values())

    def absorbed(self, node: SyntaxNode) -> tuple[Condition, ...]:
        """For a node that has been read: the tests that add nothing to the others."""
        tests, idle = [self._read[id(test)] for test in node[1:]], []
        for test in tests[::-1]:
            others = [other for other in tests if other.feature == test.feature]
            others.remove(test)
            if others and conjunction(rest := reduce(conjunction, others), test) == rest:
                tests.remove(test)
                idle.append(test)
        return tuple(idle)

    def _condition(self, node: SyntaxNode) -> Condition:
        match node:
            case "or_missing", test, word:
                condition = self._condition(test)
                _require_kept(self.features[condition.feature], word)
                return replace(condition, accepts_missing=True)
            case "comparison", name, operator, value:
                return _comparison(self.feature(name), operator, value)
            case "range", low, low_operator, name, high_operator, high:
                feature = self.feature(name)
                _require_ordered(feature, low_operator)
                return Interval(
                    feature.name,
                    Bound(position_in(feature, low), "=" in low_operator),
                    Bound(position_in(feature, high), "=" in high_operator),
                )
            case "membership", name, negation, _, *elements:
                feature = self.feature(name)
                if feature.is_ordered:
                    problem = f"{feature.name!r} is a {feature.kind}, so it has no set of values"
                    raise Mistake(name, f"{problem}; compare it with <= or >")
                return _membership(feature, elements, negation is not None)
        _, name, negation, word = node
        feature, present = self.feature(name), negation is not None
        _require_kept(feature, word)
        if feature.is_ordered:
            return Interval(feature.name, accepts_missing=not present, accepts_present=present)
        return replace(_membership(feature, [], present), accepts_missing=not present)


def _comparison(feature: Feature, operator: Token, value: Token) -> Condition:
    if operator.type == "EQUALS" and not feature.is_ordered:
        return _membership(feature, [value], operator == "!=")
    _require_ordered(feature, operator)
    if operator == "!=":
        problem = f"!= would make two ranges of the {feature.kind} {feature.name!r}"
        raise Mistake(operator, f"{problem}; write one rule with < and one with >")
    bound = Bound(position_in(feature, value), "=" in operator)
    return Interval(
        feature.name,
        low=None if operator.type == "LESS" else bound,
        high=None if operator.type == "GREATER" else bound,
    )


def _membership(feature: Feature, elements: list[Token], negated: bool) -> OneOf:
    others = [token for token in elements if token.type == "OTHER"]
    for token in others:
        _require_kept(feature, token)
    listed = frozenset(category_in(feature, token) for token in elements if token.type != "OTHER")
    inside = frozenset(feature.categories) - listed if negated else listed
    accepts_other = feature.keeps_other and bool(others) != negated
    return OneOf(feature.name, inside, accepts_other, negated=negated)


def _require_ordered(feature: Feature, operator: Token) -> None:
    if not feature.is_ordered:
        problem = f"{feature.name!r} is a {feature.kind}, which has no order"
        raise Mistake(operator, f"{problem}; test it with =, != or in {{…}}")


def _require_kept(feature: Feature, word: Token) -> None:
    if feature.keeps_other if word.type == "OTHER" else feature.keeps_missing:
        return
    if word.type == "OTHER" and feature.kind is Kind.BOOLEAN:
        raise Mistake(word, f"{feature.name!r} is a boolean, so it has no other values")
    what = word.lower()
    stand_in = spell_value(feature.other_as if word.type == "OTHER" else feature.stand_in)
    raise Mistake(
        word,
        f"no rule sees {what} values of {feature.name!r}, because the header says "
        f"'{what} as {stand_in}'; remove that, or '{what}' here",
    )
