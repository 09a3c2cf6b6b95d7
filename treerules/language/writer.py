"""Writes a ruleset as a rule file."""

from collections.abc import Callable, Iterable, Mapping

from treerules.core.conditions import Condition
from treerules.core.features import Feature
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


def spell_rule(rule: Rule, condition_text: Callable[[Condition], str]) -> list[str]:
    """The rule in phrases, between which a line may break."""
    result = spell_value(rule.outcome)
    if rule.counts is not None:
        result += f" {spell_numbers(rule.counts)}"
    if rule.p is not None:
        result += f" p {spell_numbers(rule.p)}"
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


def write_rules(ruleset: Ruleset) -> str:
    return _TEMPLATES.render(
        "rules.j2",
        version=FORMAT_VERSION,
        model=ruleset,
        condition_text=condition_speller(ruleset.feature_named),
    )
