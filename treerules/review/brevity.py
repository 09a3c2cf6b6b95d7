"""Keeps conditions on very many categories short enough to read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from heapq import nsmallest

from treerules.model.conditions import Condition, OneOf
from treerules.model.features import Category, Feature
from treerules.model.language.spelling import spell_condition

MAX_LISTED = 12
# How many stand for a list that is longer than that.
FEW = 5


def narrowed(condition: Condition, feature: Feature) -> Condition:
    """A short condition that implies this one."""
    if not isinstance(condition, OneOf) or _n_listed(condition, feature) <= MAX_LISTED:
        return condition
    if not condition.categories:
        return replace(condition, negated=False)
    return OneOf(feature.name, _first_few(condition.categories, feature))


def abridged(conditions: Iterable[Condition], features: Mapping[str, Feature]) -> str:
    """As the rule file spells them, but with a count for the end of each long list."""
    return " and ".join(_abridged(c, features[c.feature]) for c in conditions) or "always"


def _abridged(condition: Condition, feature: Feature) -> str:
    if not isinstance(condition, OneOf) or (n := _n_listed(condition, feature)) <= MAX_LISTED:
        return spell_condition(condition, feature)
    if len(condition.categories) in (0, len(feature.categories)):
        # From the other side there is nothing to list.
        return spell_condition(replace(condition, negated=not condition.negated), feature)
    if condition.negated:
        declared = frozenset(feature.categories)
        kept = declared - _first_few(declared - condition.categories, feature)
    else:
        kept = _first_few(condition.categories, feature)
    start, _, end = spell_condition(replace(condition, categories=kept), feature).rpartition("}")
    return f"{start}, … {n - FEW:,} more}}{end}"


def _n_listed(condition: OneOf, feature: Feature) -> int:
    inside = len(condition.categories)
    return len(feature.categories) - inside if condition.negated else inside


def _first_few(categories: Iterable[Category], feature: Feature) -> frozenset[Category]:
    return frozenset(nsmallest(FEW, categories, key=feature.codes.__getitem__))
