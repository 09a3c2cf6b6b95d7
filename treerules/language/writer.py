"""Writes a ruleset as a rule file."""

import hashlib
from collections.abc import Callable, Iterable, Mapping

from treerules.core.conditions import Condition
from treerules.core.ensemble import Ensemble
from treerules.core.features import Feature
from treerules.core.memory import bulk_allocation
from treerules.core.policies import MonotonePolicy, OutcomePolicy, Policy
from treerules.core.rules import FORMAT_VERSION, Rule, Ruleset
from treerules.core.templates import Templates
from treerules.language.spelling import (
    spell_condition,
    spell_conditions,
    spell_declaration,
    spell_name,
    spell_numbers,
    spell_value,
)

LINE_WIDTH = 120


def _spell_result(rule: Rule) -> str:
    result = spell_value(rule.outcome)
    if rule.counts is not None:
        result += f" {spell_numbers(rule.counts)}"
    return result if rule.p is None else f"{result} p {spell_numbers(rule.p)}"


def spell_rule(rule: Rule, condition_text: Callable[[Condition], str]) -> list[str]:
    """The rule in phrases, between which a line may break."""
    result = _spell_result(rule)
    if rule.is_otherwise:
        name = "" if rule.name == "otherwise" else f" {spell_name(rule.name)}"
        return [f"otherwise{name}: {result}"]
    if not rule.conditions:
        return [f"rule {spell_name(rule.name)}: always {result}"]
    first, *others = map(condition_text, rule.conditions)
    opening = f"rule {spell_name(rule.name)}: if {first}"
    return [opening, *[f"and {other}" for other in others], f"then {result}"]


def spell_policy(policy: Policy, features: Mapping[str, Feature]) -> str:
    """What follows `policy NAME:`."""
    if isinstance(policy, OutcomePolicy):
        conditions = spell_conditions(policy.conditions, features)
        return f"if {conditions} then {'never ' * policy.never}{spell_value(policy.outcome)}"
    if isinstance(policy, MonotonePolicy):
        subject = "prediction" if policy.label is None else f"score of {spell_value(policy.label)}"
        verb = "falls" if policy.rising else "rises"
        return f"{subject} never {verb} as {spell_name(policy.feature)} rises"
    return f"feature {spell_name(policy.feature)} is not used"


def condition_speller(features: Mapping[str, Feature]) -> Callable[[Condition], str]:
    """Remembers by identity: equal conditions may be written differently, and hashing is slow."""
    spelled: dict[int, tuple[str, Condition]] = {}

    def spell(condition: Condition) -> str:
        if (known := spelled.get(id(condition))) is None:
            text = spell_condition(condition, features[condition.feature])
            known = spelled[id(condition)] = text, condition
        return known[0]

    return spell


def _lay_out(phrases: Iterable[str]) -> str:
    line = " ".join(phrases)
    return line if len(line) <= LINE_WIDTH else "\n    ".join(phrases)


_TEMPLATES = Templates(
    {
        "name": spell_name,
        "value": spell_value,
        "numbers": spell_numbers,
        "declaration": spell_declaration,
        "policy": spell_policy,
        "phrases": spell_rule,
        "lay_out": _lay_out,
    }
)


@bulk_allocation()
def write_rules(model: Ruleset | Ensemble) -> str:
    features = {feature.name: feature for feature in model.features}
    return _TEMPLATES.render(
        "rules.j2",
        version=FORMAT_VERSION,
        model=model,
        is_ensemble=isinstance(model, Ensemble),
        condition_text=condition_speller(features),
    )


@bulk_allocation()
def fingerprint(model: Ruleset | Ensemble) -> str:
    """Changes with anything a file says, but not with comments, layout or the order of rules."""
    target, features = model.target, {feature.name: feature for feature in model.features}
    condition_text = condition_speller(features)

    def content(ruleset: Ruleset) -> list[str]:
        rules = [
            f"{(rule.name, rule.is_otherwise, *sorted(map(condition_text, rule.conditions)))}"
            + _spell_result(rule)
            for rule in ruleset.rules
        ]
        return sorted(rules) + sorted(
            f"{p.name!r} {spell_policy(p, features)}" for p in ruleset.policies
        )

    lines = [repr((target.name, target.labels, target.class_weights, target.costs))]
    lines += sorted(f"{name!r} {spell_declaration(feature)}" for name, feature in features.items())
    if isinstance(model, Ruleset):
        lines += content(model)
    else:
        lines.append(f"{model.link} {spell_numbers(model.base)} {model.second_wins_ties}")
        for member in model.members:
            lines += [repr((member.name, member.label)), *content(member.program.ruleset)]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
