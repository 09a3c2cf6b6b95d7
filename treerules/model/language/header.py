"""Syntax nodes to the target and the features."""

import math
from collections.abc import Sequence
from dataclasses import replace

from lark import Token

from treerules.model.features import Category, Feature, Kind, Special, Target
from treerules.model.language.syntax import SyntaxNode
from treerules.model.language.tokens import (
    Mistake,
    category_in,
    category_of,
    declared_category,
    number_of,
    position_in,
    require_format_2,
    text_of,
)
from treerules.model.source import Source


def read_target(node: SyntaxNode, source: Source) -> Target:
    _, _, name, labels = node
    declared = () if isinstance(labels, Token) else tuple(_distinct(labels[1:], "label"))
    return Target(text_of(name), declared, source=source)


def read_amounts(node: SyntaxNode, target: Target, what: str) -> tuple[float, ...]:
    """A list in brackets with one amount per label, or just one for a number target."""
    tokens = node[1:]
    _require_one_per_label(tokens[0], len(tokens), target, what)
    amounts = tuple(map(number_of, tokens))
    for token, amount in zip(tokens, amounts, strict=True):
        if not 0 <= amount <= 1e300:
            raise Mistake(token, f"{what} must be finite and not negative, but found {token}")
    return amounts


def read_counts(counts: SyntaxNode | Token, target: Target) -> tuple[float, ...]:
    if not isinstance(counts, Token):
        return read_amounts(counts, target, "counts")
    amounts = tuple(map(float, counts[1:-1].split(",")))
    _require_one_per_label(counts, len(amounts), target, "counts")
    return amounts


def _require_one_per_label(token: Token, n_found: int, target: Target, what: str) -> None:
    if n_found != (wanted := len(target.labels) or 1):
        needed = f"one per label, {wanted} in all" if target.labels else "one, the number of rows"
        raise Mistake(token, f"found {n_found} {what}, but there must be {needed}")


def read_about_labels(node: SyntaxNode, target: Target, version: int) -> Target:
    """Adds a `class weights`, `costs`, `event` or `actions` statement to the target."""
    statement, keyword, *lists = node
    what = statement.replace("_", " ")
    if target.is_number:
        raise Mistake(keyword, f"a number target has no {what}; remove this line")
    if getattr(target, statement) not in (None, ()):
        raise Mistake(keyword, f"'{what}' is given twice; remove one")
    if statement in ("event", "actions"):
        require_format_2(keyword, version)
        if statement == "event":
            return replace(target, event=declared_category(lists[0], target.labels, "label"))
        return replace(target, actions=tuple(_distinct(lists, "action")))
    rows = tuple(read_amounts(numbers, target, what) for numbers in lists)
    if statement == "class_weights":
        if not math.fsum(rows[0]):
            raise Mistake(keyword, "class weights must not all be zero")
        return replace(target, class_weights=rows[0])
    if len(rows) != len(target.labels):
        raise Mistake(keyword, f"costs need one list per true label, {len(target.labels)} in all")
    return replace(target, costs=rows)


def read_feature(node: SyntaxNode, source: Source, version: int) -> Feature:
    _, _, name, (_, kind_word, *details), *clauses = node
    kind = Kind[kind_word.type.removesuffix("_KIND")]
    feature = Feature(
        text_of(name), kind, utc=kind is Kind.TIMESTAMP and bool(details), source=source
    )
    if kind is Kind.CATEGORY:
        feature = _with_categories(feature, details)
    seen = set()
    for clause in clauses:
        if clause[0] != "stand_in":
            require_format_2(clause[1], version)
            feature = _with_reading(feature, clause)
    for _, word, value in (clause for clause in clauses if clause[0] == "stand_in"):
        if word.type in seen:
            raise Mistake(word, f"'{word.lower()} as' is given twice; remove one")
        seen.add(word.type)
        if word.type == "MISSING":
            read = position_in if feature.is_ordered else category_in
            feature = replace(feature, missing_as=read(feature, value))
            if feature.missing_as in feature.missing_values:
                raise Mistake(value, f"{value} means missing, so it cannot stand in for missing")
        elif kind is not Kind.CATEGORY:
            raise Mistake(word, f"a {kind} has no other values; remove 'other as'")
        else:
            other_as = Special.MISSING if value.type == "MISSING" else category_in(feature, value)
            feature = replace(feature, other_as=other_as)
    return feature


def _with_reading(feature: Feature, clause: SyntaxNode) -> Feature:
    """Adds what means missing, or how ambiguous text is written."""
    name, word, *tokens = clause
    if getattr(feature, name):
        raise Mistake(word, "this is given twice; remove one")
    if name == "missing_codes":
        return replace(feature, missing_codes=tuple({_code(feature, t): None for t in tokens}))
    is_decimal = word.type == "DECIMAL"
    if not feature.is_ordered or is_decimal != (feature.kind is Kind.NUMBER):
        raise Mistake(word, f"this does not apply to a {feature.kind}; remove it")
    written = tokens[0].lower() if is_decimal else "dmy" if word.type == "DAY" else "mdy"
    return replace(feature, written=written)


def _code(feature: Feature, token: Token) -> float | int | str:
    if token.type != "TEXT" and feature.is_ordered:
        return position_in(feature, token)
    code = category_of(token)
    if code in feature.codes:
        raise Mistake(token, f"{token} is a declared value, so it cannot also mean missing")
    if not isinstance(code, str) and type(code) is not type(feature.unseen_value):
        raise Mistake(token, f'{feature.name!r} never holds {token}; write "{token}"')
    return code


def _with_categories(feature: Feature, groups: Sequence[SyntaxNode]) -> Feature:
    tokens = [token for group in groups for token in group[1:]]
    values = _distinct(tokens, "category")
    if values and isinstance(values[0], bool):
        raise Mistake(tokens[0], "for true and false, declare the feature as boolean")
    alternatives = [(token, group[1]) for group in groups for token in group[2:]]
    if alternatives and not isinstance(values[0], str):
        raise Mistake(alternatives[0][0], "only text has spellings; separate numbers with commas")
    return replace(
        feature,
        categories=tuple(category_of(group[1]) for group in groups),
        spellings=tuple((text_of(token), text_of(first)) for token, first in alternatives),
    )


def _distinct(tokens: Sequence[Token], what: str) -> list[Category]:
    values: dict[Category, None] = {}
    for token in tokens:
        if token.type != tokens[0].type:
            problem = f"{what} {token} is not of the same type as {tokens[0]}"
            raise Mistake(token, f"{problem}; put them all in quotes, or none")
        if (value := category_of(token)) in values:
            raise Mistake(token, f"{what} {token} is listed twice; remove one")
        values[value] = None
    return list(values)
