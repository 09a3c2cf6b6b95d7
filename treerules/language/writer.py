"""Writes a ruleset as a rule file."""

import hashlib
from collections.abc import Callable, Iterable, Mapping

from treerules.core.conditions import Condition
from treerules.core.ensemble import Ensemble
from treerules.core.errors import LimitError
from treerules.core.features import Feature
from treerules.core.files import MAX_FILE_BYTES
from treerules.core.memory import bulk_allocation
from treerules.core.policies import MonotonePolicy, OutcomePolicy, Policy
from treerules.core.rules import Rule, Ruleset
from treerules.core.templates import Templates
from treerules.language.spelling import (
    harmless,
    spell_condition,
    spell_conditions,
    spell_declaration,
    spell_name,
    spell_numbers,
    spell_value,
)

LINE_WIDTH = 120
MAX_RULES = 1_000_000
# As in " and x > 0".
MIN_CONDITION_BYTES = 10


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
        "harmless": harmless,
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
    """Refuses a file that could not be read again."""
    features = {feature.name: feature for feature in model.features}
    rulesets = (
        [m.program.ruleset for m in model.members] if isinstance(model, Ensemble) else [model]
    )
    n_rules = sum(len(ruleset.rules) for ruleset in rulesets)
    n_conditions = sum(len(rule.conditions) for ruleset in rulesets for rule in ruleset.rules)
    _require_readable(n_rules, MIN_CONDITION_BYTES * n_conditions)
    text = _TEMPLATES.render(
        "rules.j2",
        version=2 if any(f.missing_codes or f.written for f in model.features) else 1,
        model=model,
        is_ensemble=isinstance(model, Ensemble),
        condition_text=condition_speller(features),
    )
    _require_readable(n_rules, len(text.encode()))
    return text


def _require_readable(n_rules: int, n_bytes: int) -> None:
    if n_rules > MAX_RULES or n_bytes > MAX_FILE_BYTES:
        raise LimitError(
            f"these {n_rules:,} rules are over a rule file's limit of {MAX_FILE_BYTES // 10**6} MB "
            f"or {MAX_RULES:,} rules; use fewer or shallower trees, or `distill` the model"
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
