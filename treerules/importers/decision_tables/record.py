"""The rule file that an export carries, which gives back what cells cannot say.

It never decides a row: a rule takes its counts and comments from it only if the cells agree.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from treerules.common.errors import RuleFileError, notify
from treerules.exporters.decision_tables.cells import ANY, spell_raw_cell
from treerules.exporters.decision_tables.table import note_of
from treerules.importers.decision_tables.rows import notify_of
from treerules.model.conditions import Condition, Interval
from treerules.model.features import EXTENT, Feature
from treerules.model.language.checksum import have_same_conditions, with_stale_counts
from treerules.model.language.parser import parse_rules
from treerules.model.rule_model import ORDER_IS_FREE, ORDER_MATTERS, RuleModel
from treerules.model.rules import Rule, Ruleset


def read_record(text: str, path: str) -> RuleModel | None:
    if not text.strip():
        return None
    try:
        record = parse_rules(text)
    except RuleFileError:
        record = None
    if record is None or record.link.adds:
        notify(f"{path}: its copy of the exported rules is damaged, so only the table was read")
        return None
    return record


def _always_holds(condition: Condition, feature: Feature) -> bool:
    """A table shows such a condition as no condition. Most are told apart at once, by an end."""
    ends = (condition.low, condition.high) if isinstance(condition, Interval) else ()
    if any(end and end.position not in EXTENT[feature.kind] for end in ends):
        return False
    return spell_raw_cell(condition, feature) == ANY


def twins_in(old: Ruleset, new: Ruleset) -> list[Rule | None]:
    """For each new rule, an old one that has the same conditions on the same features."""
    numbers: dict[Condition, int] = {}

    def keys(ruleset: Ruleset, changed: set[str]) -> list[frozenset[int]]:
        number_of = {
            id(c): -1 if c.feature in changed else numbers.setdefault(c, len(numbers))
            for c in ruleset.distinct_conditions
            if not _always_holds(c, ruleset.feature_named[c.feature])
        }
        return [
            frozenset(number_of[id(c)] for c in rule.conditions if id(c) in number_of)
            for rule in ruleset.rules
        ]

    unclaimed: dict[frozenset[int], dict[str, Rule]] = defaultdict(dict)
    for key, rule in zip(keys(old, set()), old.rules, strict=True):
        unclaimed[key][rule.name] = rule
    changed = {own.name for own in new.features if own != old.feature_named.get(own.name)}
    choices = [unclaimed[key] for key in keys(new, changed)]
    # Those that kept their names choose first, so that a copy of a row takes nothing from it.
    twins = [own.pop(rule.name, None) for own, rule in zip(choices, new.rules, strict=True)]
    return [
        twin or (own.popitem()[1] if own else None)
        for twin, own in zip(twins, choices, strict=True)
    ]


def restored(
    new: Ruleset, record: RuleModel, twins: Sequence[Rule | None], places: Sequence[str]
) -> RuleModel:
    """With the counts of the rules that were not edited, marked as stale if any other was."""
    (old,) = record.rulesets
    has_labels = old.target.labels == new.target.labels
    named = {rule.name: rule for rule in old.rules}
    rules = []
    for rule, twin in zip(new.rules, twins, strict=True):
        earlier = twin or named.get(rule.name)
        if earlier and note_of(earlier) == note_of(rule):
            source = replace(earlier.source, line=rule.source.line, column=rule.source.column)
            rule = replace(rule, source=source)
        if twin:
            counts, p = (twin.counts, twin.p) if has_labels else (None, None)
            rule = replace(rule, conditions=twin.conditions, counts=counts, p=p)
        rules.append(rule)
    policies = {policy: policy for policy in old.policies}
    new = replace(
        new,
        target=replace(new.target, source=old.target.source),
        features=tuple(
            own if (own := old.feature_named.get(feature.name)) == feature else feature
            for feature in new.features
        ),
        rules=tuple(rules),
        policies=tuple(policies.get(policy, policy) for policy in new.policies),
        headings=old.headings,
    )
    header = replace(record.header, text="")
    if (old.n_ordered, len(old.rules)) != (new.n_ordered, len(rules)):
        header = header.without_comment(ORDER_IS_FREE if new.n_ordered else ORDER_MATTERS)
    model = replace(record, header=header).with_ruleset(new)
    if not any(rule.counts or rule.p for rule in old.rules):
        return model
    lost = (place for place, twin in zip(places, twins, strict=True) if not (twin and has_labels))
    notify_of(new.path, "new or edited, and so without counts or scores", lost)
    if all(twins) and have_same_conditions(old, new):
        return model
    notify(f"{new.path}: the counts are stale; `treerules evaluate --update` counts again")
    return with_stale_counts(model)
