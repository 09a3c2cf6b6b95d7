"""What a ruleset means, worked out naively and with none of the package's machinery."""

import itertools
import math
from datetime import UTC, date, datetime, timedelta

from treerules.model.conditions import Interval
from treerules.model.features import Kind, Special

OTHER = object()


def value_at(feature, position):
    if feature.kind is Kind.DATE:
        return date(1970, 1, 1) + timedelta(days=position)
    if feature.kind is Kind.TIMESTAMP:
        start = datetime(1970, 1, 1, tzinfo=UTC if feature.utc else None)
        return start + timedelta(microseconds=int(position))
    return position


def seen_by_rules(feature, value):
    if value is not None and value != value:
        value = None
    if feature.kind is Kind.CATEGORY and value is not None:
        value = dict(feature.spellings).get(value, value)
        if value not in feature.categories:
            value = {None: OTHER, Special.MISSING: None}.get(feature.other_as, feature.other_as)
    if value is None and feature.missing_as is not None:
        return value_at(feature, feature.missing_as)
    return value


def holds(condition, feature, row):
    value = seen_by_rules(feature, row[feature.name])
    if value is None:
        return condition.accepts_missing
    if not isinstance(condition, Interval):
        return condition.accepts_other if value is OTHER else value in condition.categories
    value = float(value) if feature.kind is Kind.NUMBER else value
    for end, is_low in ((condition.low, True), (condition.high, False)):
        if end:
            edge = value_at(feature, end.position)
            if (value < edge if is_low else value > edge) or (value == edge and not end.closed):
                return False
    return condition.accepts_present


def meets(conditions, ruleset, row):
    return all(holds(c, ruleset.feature_named[c.feature], row) for c in conditions)


def firing(ruleset, row):
    fired = [r for r in ruleset.rules if not r.is_otherwise and meets(r.conditions, ruleset, row)]
    if fired and fired[0].is_ordered:
        return fired[:1]
    return fired or [rule for rule in ruleset.rules if rule.is_otherwise]


def the_rule(ruleset, row):
    (rule,) = firing(ruleset, row)
    return rule


def scores(rule, target):
    if rule.p or target.is_number:
        return list(rule.p or ())
    if rule.counts and sum(rule.counts):
        return [count / sum(rule.counts) for count in rule.counts]
    return [None if target.actions else float(label == rule.outcome) for label in target.labels]


def telling_values(feature, conditions):
    """Each threshold and its neighbours, every category, and unseen and missing values."""
    if feature.kind is Kind.BOOLEAN:
        return [False, True, None]
    if feature.kind is Kind.CATEGORY:
        known = [*feature.categories, *dict(feature.spellings)]
        if known and isinstance(known[0], int):
            return [*known, 987654, None]
        near = [variant for text in known[:2] for variant in (text.swapcase(), text + " ")]
        return [*dict.fromkeys([*known, *near, "never seen"]), None]
    own = [c for c in conditions if c.feature == feature.name]
    edges = sorted({end.position for c in own for end in (c.low, c.high) if end} or {0.0})
    if feature.kind is Kind.NUMBER:
        near = [
            math.nextafter(edge, towards) for edge in edges for towards in (-math.inf, math.inf)
        ]
        return [*sorted({*edges, *near, -math.inf, math.inf}), None, math.nan]
    steps = sorted({edge + step for edge in edges for step in (-1, 0, 1)})
    return [*(value_at(feature, step) for step in steps), None]


def domains(*rulesets):
    """Telling values by feature, for all the rulesets together."""
    parts = [part for ruleset in rulesets for part in (*ruleset.rules, *ruleset.policies)]
    conditions = [c for part in parts for c in getattr(part, "conditions", ())]
    found = {}
    for feature in (feature for ruleset in rulesets for feature in ruleset.features):
        found.setdefault(feature.name, {}).update(
            dict.fromkeys(telling_values(feature, conditions))
        )
    return {name: list(values) for name, values in found.items()}


def every_row(*rulesets):
    values = domains(*rulesets)
    return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]


def probe_rows(ruleset, rng, per_rule=30):
    """Random telling rows inside each rule, each then changed in one feature that it tests."""
    values, rows = domains(ruleset), []
    for rule in ruleset.rules:
        inside = dict(values)
        for c in rule.conditions:
            feature = ruleset.feature_named[c.feature]
            fitting = [v for v in values[c.feature] if holds(c, feature, {c.feature: v})]
            inside[c.feature] = fitting or values[c.feature]
        for _ in range(per_rule):
            rows.append(row := {name: rng.choice(options) for name, options in inside.items()})
            if rule.conditions:
                name = rng.choice(rule.conditions).feature
                rows.append(row | {name: rng.choice(values[name])})
    return rows
