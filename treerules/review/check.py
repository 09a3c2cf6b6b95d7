"""Everything that can be wrong with a rule file that parses."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from treerules.model.algebra.boxes import is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.witnesses import Undecided
from treerules.model.conditions import Interval
from treerules.model.evidence import supported_labels
from treerules.model.features import Feature
from treerules.model.language.checksum import has_stale_counts
from treerules.model.language.spelling import (
    spell_condition,
    spell_name,
    spell_numbers,
    spell_value,
)
from treerules.model.policies import UnusedPolicy
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.program import LoweredMember, Program
from treerules.review.ensemble_policies import ensemble_violations
from treerules.review.findings import Check, Finding, about_rule
from treerules.review.hidden import hidden_rules
from treerules.review.policies import coverage_for_policies, near_misses, violations
from treerules.review.soundness import gaps, overlaps, witness

MAX_FINDINGS_OF_A_KIND = 1000


def check(program: Program) -> Check:
    model, header = program.model, program.model.header
    searches: list[Iterable[Finding]] = []
    proved, needed = [], set[str]()
    for lowered in program.members:
        ruleset, coverage = lowered.member.ruleset, coverage_for_policies(lowered)
        searches += [_within(lowered.member.name, own) for own in _rule_searches(coverage)]
        needed.update(feature.name for feature in ruleset.without_unused_features().features)
        for policy in ruleset.policies:
            broken = list(islice(violations(coverage, policy), MAX_FINDINGS_OF_A_KIND + 1))
            doubts = list(near_misses(policy, ruleset.features, ruleset.used_features))
            searches += [broken, doubts]
            if isinstance(policy, UnusedPolicy):
                needed.add(policy.feature)
            # With an overlap, some rows have no one answer for a policy to be about.
            if not (broken or doubts or ruleset.to_learn) and _has_one_answer(coverage):
                proved.append(policy.name)
    for policy in header.policies if model.link.adds else ():
        whole = Ruleset(model.target, header.features, (), (policy,))
        needed.update(whole.without_unused_features().feature_named)
        needed.update([policy.feature] if isinstance(policy, UnusedPolicy) else [])
        if all(_is_sound(lowered) for lowered in program.members):
            found = [
                *near_misses(policy, header.features, program.features),
                *ensemble_violations(program, policy),
            ]
            searches.append(found)
            proved += [] if found else [policy.name]
    searches.append(_unused(feature) for feature in header.features if feature.name not in needed)
    lists = [list(islice(search, MAX_FINDINGS_OF_A_KIND + 1)) for search in searches]
    findings = [finding for found in lists for finding in found[:MAX_FINDINGS_OF_A_KIND]]
    return Check(
        model.rulesets[0].path,
        model.n_rules,
        tuple(sorted(findings, key=lambda finding: (finding.severity, finding.line))),
        tuple(proved),
        all(len(found) <= MAX_FINDINGS_OF_A_KIND for found in lists),
        tuple(header.text.split("\n")) if header.text and findings else (),
        has_stale_counts(model),
        tuple(rule.name for rule in model.rulesets[0].to_learn),
    )


def _is_sound(lowered: LoweredMember) -> bool:
    try:
        return lowered.is_sound
    except Undecided:
        return False


def _has_one_answer(coverage: Coverage) -> bool:
    """With ordered rules, policies are proved step by step, and a gap could hide a step."""
    try:
        return not (coverage.has_overlap or (coverage.ruleset.n_ordered and coverage.gaps))
    except Undecided:
        return False


def _within(member: str | None, findings: Iterable[Finding]) -> Iterable[Finding]:
    if member is None:
        return findings
    return (replace(f, message=f"in member {spell_name(member)}, {f.message}") for f in findings)


def _rule_searches(coverage: Coverage) -> list[Iterable[Finding]]:
    searches = (overlaps, gaps, _never_firing, hidden_rules, _idle_conditions, _contradictions)
    return [_or_undecided(search(coverage)) for search in searches]


def _or_undecided(findings: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except Undecided:
        problem = "the search for gaps and overlaps was given up; end the list with 'otherwise'"
        yield Finding("unproved", f"undecided: {problem}", 0, 0)


def _never_firing(coverage: Coverage) -> Iterator[Finding]:
    for rule, box in zip(coverage.ruleset.rules, coverage.boxes, strict=True):
        if rule.is_otherwise:
            if all(cell.members for cell in coverage.carving.cells):
                yield about_rule(
                    rule, "never_fires", "can never fire, because the others cover every row"
                )
        elif (name := _tests_a_code(rule, coverage.ruleset.feature_named)) is not None:
            problem = f"can never fire, because that value of {spell_name(name)} means missing"
            yield about_rule(rule, "never_fires", f"{problem}; correct or remove it")
        elif is_empty(box):
            feature = next(
                coverage.space.axes[axis].feature for axis, mask in box.items() if not mask
            )
            problem = f"can never fire, because no value of {spell_name(feature.name)} meets it"
            yield about_rule(rule, "never_fires", f"{problem}; correct or remove it")


def _tests_a_code(rule: Rule, features: Mapping[str, Feature]) -> str | None:
    for test in rule.conditions:
        feature = features[test.feature]
        if feature.missing_codes and isinstance(test, Interval) and test.is_point:
            is_code = any(map(test.contains, feature.missing_values))
            if is_code and not test.accepts_missing:
                return feature.name
    return None


def _idle_conditions(coverage: Coverage) -> Iterator[Finding]:
    features = coverage.ruleset.feature_named
    for at, (rule, box) in enumerate(zip(coverage.ruleset.rules, coverage.boxes, strict=True)):
        if is_empty(box) or (len(box) == len(rule.conditions) and not rule.absorbed):
            continue
        always = [c for c in rule.conditions if coverage.space.index[c.feature] not in box]
        for condition in (*always, *rule.absorbed):
            why = "every row meets it" if condition in always else "another in the rule implies it"
            spelled = spell_condition(condition, features[condition.feature])
            finding = about_rule(
                rule, "idle_condition", f"does not need {spelled}: {why}; remove it"
            )
            yield _shown(finding, coverage, at)


def _contradictions(coverage: Coverage) -> Iterator[Finding]:
    target, rules = coverage.ruleset.target, coverage.ruleset.rules
    if target.is_number or target.actions:
        return
    # Class weights are in `p` already.
    unweighted = replace(target, class_weights=None)
    for field, noun, judged in (("counts", "counts", target), ("p", "scores", unweighted)):
        given = [
            at for at, rule in enumerate(rules) if getattr(rule, field) and not rule.is_to_learn
        ]
        supported = (
            supported_labels(judged, [getattr(rules[at], field) for at in given]).tolist()
            if given
            else []
        )
        for at, flags in zip(given, supported, strict=True):
            rule = rules[at]
            if not flags[target.labels.index(rule.outcome)]:
                evidence = f"{noun} {spell_numbers(getattr(rule, field))}"
                favoured = spell_value(target.labels[flags.index(True)])
                problem = f"says {spell_value(rule.outcome)}, but its {evidence} favour {favoured}"
                finding = about_rule(
                    rule, "contradiction", f"{problem}; change the label, or drop them"
                )
                yield _shown(finding, coverage, at)


def _shown(finding: Finding, coverage: Coverage, rule: int) -> Finding:
    """With a row on which the rule fires, if there is one."""
    with suppress(Undecided):
        for box in coverage.boxes_of(rule):
            if (free := coverage.free_box(box, rule)) is not None:
                return replace(finding, row=witness(coverage, free))
    return finding


def _unused(feature: Feature) -> Finding:
    message = f"no rule uses the feature {spell_name(feature.name)}; remove it"
    return Finding("unused_feature", message, feature.source.line, feature.source.column)
