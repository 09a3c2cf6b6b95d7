"""Puts learned rules in the place of those that a person marked `then learn`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from treerules.common.names import numbered_names, unused_name
from treerules.learning.strategy.start import Start, with_categories_of
from treerules.model.algebra.boxes import Space, is_empty
from treerules.model.conditions import OneOf, restated
from treerules.model.features import Feature
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.parts import with_box
from treerules.model.source import NOWHERE


def grafted(start: Start, features: Sequence[Feature], grown: Mapping[str, Ruleset]) -> Ruleset:
    """`grown` has the rules for each marked one, on features with stand-ins of their own."""
    own, named = start.ruleset, {feature.name: feature for feature in features}
    taken = {rule.name.casefold() for rule in own.rules}
    ordered, unordered = list[Rule](), list[Rule]()
    for rule in sorted(own.rules, key=lambda rule: rule.is_otherwise):
        parts = _parts(rule, grown[rule.name], named, taken) if rule.is_to_learn else [rule]
        if rule.is_otherwise and len(parts) > 1:
            # Rules that never overlap mean the same in any order, and leave the rest to the new.
            ordered += [replace(other, is_ordered=True) for other in unordered]
            unordered = []
        ordered += [part for part in parts if part.is_ordered]
        unordered += [part for part in parts if not part.is_ordered]
    if ordered and len(unordered) == 1 and not unordered[0].conditions:
        unordered = [replace(unordered[0], is_otherwise=True)]
    header = (
        *(named.get(f.name, f) for f in own.features),
        *(f for f in features if f.name not in start.declared),
    )
    whole = replace(own, features=header, rules=(*ordered, *unordered))
    needed = {*start.declared, *whole.without_unused_features().feature_named}
    whole = replace(whole, features=tuple(f for f in header if f.name in needed))
    return with_categories_of(whole, {f.name: _narrowed(f, start, whole) for f in whole.features})


def _parts(rule: Rule, grown: Ruleset, named: Mapping[str, Feature], taken: set[str]) -> list[Rule]:
    if len(grown.rules) == 1:
        return [replace(rule, outcome=grown.rules[0].outcome, p=None, is_to_learn=False)]
    added = [
        [
            restated(c, grown.feature_named[c.feature], named[c.feature].without_stand_ins())
            for c in own.conditions
        ]
        for own in grown.rules
    ]
    space = Space.spanning(named.values(), [*rule.conditions, *(c for own in added for c in own)])
    # Within a rule with conditions, only the order can leave one part the rest of its rows.
    has_rest = bool(rule.conditions) and grown.rules[-1].is_otherwise
    stem = "rest" if rule.name == "otherwise" else rule.name
    first = unused_name(f"{stem}_1", taken)
    taken.add(first.casefold())
    names, parts = numbered_names(stem, taken), list[Rule]()
    for own, conditions in zip(grown.rules, added, strict=True):
        if is_empty(box := space.box([*rule.conditions, *conditions])):
            continue
        part = Rule(
            next(names) if parts else first,
            rule.conditions,
            own.outcome,
            is_otherwise=own.is_otherwise and not (box or rule.is_ordered),
            source=NOWHERE if parts else rule.source,
            is_ordered=rule.is_ordered or own.is_ordered or (has_rest and not own.is_otherwise),
        )
        parts.append(with_box(part, box, space))
    return parts


def _narrowed(feature: Feature, start: Start, ruleset: Ruleset) -> Feature:
    """Without the categories that the file did not list, and that no rule tells from `other`."""
    if feature.name not in start.declared or not feature.keeps_other:
        return feature
    if any(getattr(policy, "feature", None) == feature.name for policy in ruleset.policies):
        return feature
    needed = set(start.declared[feature.name].categories)
    for condition in ruleset.distinct_conditions:
        if isinstance(condition, OneOf) and condition.feature == feature.name:
            inside = condition.categories
            needed |= set(feature.categories) - inside if condition.accepts_other else inside
    return replace(feature, categories=tuple(c for c in feature.categories if c in needed))
