"""Writes a model as a rule file."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping

from treerules.common.errors import LimitError
from treerules.common.files import MAX_FILE_BYTES
from treerules.common.templates import Templates
from treerules.model.features import Feature
from treerules.model.language.checksum import opening_source
from treerules.model.language.spelling import (
    harmless,
    spell_conditions,
    spell_declaration,
    spell_name,
    spell_numbers,
    spell_value,
    spelled_rules,
)
from treerules.model.policies import MonotonePolicy, OutcomePolicy, Policy
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset

LINE_WIDTH = 120
MAX_RULES = 1_000_000
# As in " and x > 0".
MIN_CONDITION_BYTES = 10


def _spell_result(rule: Rule) -> str:
    result = "learn" if rule.is_to_learn else spell_value(rule.outcome)
    if rule.because is not None:
        result += f" because {spell_value(rule.because)}"
    if rule.counts is not None:
        result += f" {spell_numbers(rule.counts)}"
    return result if rule.p is None else f"{result} p {spell_numbers(rule.p)}"


def spell_rule(rule: Rule, conditions: list[str]) -> list[str]:
    """The rule in phrases, between which a line may break."""
    result = _spell_result(rule)
    if rule.is_otherwise:
        name = "" if rule.name == "otherwise" else f" {spell_name(rule.name)}"
        return [f"otherwise{name}: {result}"]
    if not rule.conditions:
        return [f"rule {spell_name(rule.name)}: always {result}"]
    first, *others = conditions
    opening = f"rule {spell_name(rule.name)}: if {first}"
    return [opening, *[f"and {other}" for other in others], f"then {result}"]


def spell_policy(policy: Policy, features: Mapping[str, Feature]) -> str:
    """What follows `policy NAME:`."""
    if isinstance(policy, OutcomePolicy):
        conditions = spell_conditions(policy.conditions, features)
        then = "then never" if policy.never else "then"
        return f"if {conditions} {then} {spell_value(policy.outcome)}"
    if isinstance(policy, MonotonePolicy):
        subject = "prediction" if policy.label is None else f"score of {spell_value(policy.label)}"
        verb = "falls" if policy.rising else "rises"
        return f"{subject} never {verb} as {spell_name(policy.feature)} rises"
    return f"feature {spell_name(policy.feature)} is not used"


def with_texts(ruleset: Ruleset) -> Iterator[tuple[Rule, list[str]]]:
    return zip(ruleset.rules, spelled_rules(ruleset), strict=True)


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
        "with_texts": with_texts,
        "lay_out": _lay_out,
    }
)


def write_rules(model: RuleModel) -> str:
    """Refuses a file that could not be read again."""
    header, n_rules = model.header, model.n_rules
    n_conditions = sum(len(rule.conditions) for own in model.rulesets for rule in own.rules)
    _require_readable(n_rules, MIN_CONDITION_BYTES * n_conditions)
    text = _TEMPLATES.render(
        "rules.j2",
        version=_version(model),
        opening=opening_source(model),
        header=header,
        link=model.link,
        members=model.members,
    )
    _require_readable(n_rules, len(text.encode()))
    return text


def _version(model: RuleModel) -> int:
    """The earliest format that can say it."""
    header, target = model.header, model.target
    rising = (
        header.feature_named[p.feature] for p in header.policies if isinstance(p, MonotonePolicy)
    )
    needs_2 = (
        target.event is not None
        or target.actions
        or (model.link.adds and header.policies)
        or not all(feature.is_ordered for feature in rising)
        or any(feature.missing_codes or feature.written for feature in header.features)
        or any(own.n_ordered or own.has_reasons or own.to_learn for own in model.rulesets)
    )
    return 2 if needs_2 else 1


def _require_readable(n_rules: int, n_bytes: int) -> None:
    if n_rules > MAX_RULES or n_bytes > MAX_FILE_BYTES:
        raise LimitError(
            f"these {n_rules:,} rules are over a rule file's limit of {MAX_FILE_BYTES // 10**6} MB "
            f"or {MAX_RULES:,} rules; use fewer or shallower trees, or `distill` the model"
        )


def fingerprint(model: RuleModel) -> str:
    """Changes with anything a file says, but not with comments, layout or an order that is free."""
    target, features, link = model.target, model.header.feature_named, model.link
    lines = [repr((target.name, target.labels, target.class_weights, target.costs))]
    if target.event is not None or target.actions:
        lines.append(repr((target.event, target.actions)))
    lines += sorted(f"{name!r} {spell_declaration(feature)}" for name, feature in features.items())
    if link.kind.word:
        lines.append(f"{link.kind.word} {spell_numbers(link.base)} {link.second_wins_ties}")
    for member in model.members:
        if member.name is not None:
            lines.append(repr((member.name, member.label)))
        rules = [
            f"{(rule.name, rule.is_otherwise, *sorted(texts))}" + _spell_result(rule)
            for rule, texts in with_texts(member.ruleset)
        ]
        n_ordered = member.ruleset.n_ordered
        lines += [f"ordered {rule}" for rule in rules[:n_ordered]] + sorted(rules[n_ordered:])
    lines += sorted(f"{p.name!r} {spell_policy(p, features)}" for p in model.header.policies)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
