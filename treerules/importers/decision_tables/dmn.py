"""One output of a DMN decision table as rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from treerules.common.errors import notify
from treerules.exporters.decision_tables.feel_names import input_names
from treerules.importers.decision_tables.cell_syntax import excerpt
from treerules.importers.decision_tables.dmn_document import DmnTable, read_table
from treerules.importers.decision_tables.dmn_inputs import (
    InputColumn,
    read_column,
    read_exported_column,
)
from treerules.importers.decision_tables.dmn_outputs import chosen_output, read_outcomes
from treerules.importers.decision_tables.hit_policies import in_firing_order, require_single_hit
from treerules.importers.decision_tables.importer import DmnOptions
from treerules.importers.decision_tables.record import read_record, restored, twins_in
from treerules.importers.decision_tables.rows import (
    TableRow,
    notify_if_unsound,
    notify_of,
    rules_of,
)
from treerules.model.policies import OutcomePolicy, Policy, UnusedPolicy
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Ruleset


def read_dmn(path: str, options: DmnOptions) -> RuleModel:
    table = read_table(path, options["decision"])
    require_single_hit(table, path)
    output = chosen_output(table, options["column"], path)
    record = read_record(table.record, path) if output.name == "prediction" else None
    old = record.rulesets[0] if record else None
    columns = _columns(table, old, path)
    target, (*given, default) = read_outcomes(
        table, output, options["otherwise"], old.target if old else None, path
    )
    rows = [
        TableRow(f"rule {at + 1}", rule, [column.cells[at] for column in columns])
        for at, rule in enumerate(given)
        if rule is not None
    ]
    limited = [repr(column.feature.name) for column in columns if column.is_limited]
    fate = "gets the default, where Drools gives an error," if output.default else "matches no rule"
    notify_of(path, f"a value that is not allowed {fate} in", limited)
    computed = (excerpt(own.name) for own in table.inputs if own.is_computed)
    notify_of(path, "the rules need a column with this name, computed beforehand", computed)
    notify_of(path, "left out, as no row matches", (row.place for row in rows if () in row.cells))
    numbers = {f"rule {at + 1}": at for at in range(len(given))}
    split = rules_of(rows, path)
    features = {
        own.name: own for own in (*(old.features if old else ()), *(c.feature for c in columns))
    }
    ruleset = Ruleset(target, tuple(features.values()), tuple(own for own, _ in split), path=path)
    ordered = in_firing_order(table, ruleset, [numbers[row.place] for _, row in split])
    rules, places = [own for own, _ in ordered], [f"rule {at + 1}" for _, at in ordered]
    if rules[-1].is_ordered and not rules[-1].conditions:
        rules[-1] = replace(rules[-1], is_ordered=False, is_otherwise=True)
    elif default is not None:
        rules, places = [*rules, default], [*places, "the default"]
    ruleset = replace(ruleset, rules=tuple(rules))
    model = (
        _with_record(ruleset, record, places)
        if record
        else RuleModel.of(ruleset.without_unused_features())
    )
    if not old or model.rulesets[0] != old:
        notify_if_unsound(model.rulesets[0], places, "--otherwise VALUE")
    return model


def _columns(table: DmnTable, old: Ruleset | None, path: str) -> list[InputColumn]:
    by_name, conditions, known = defaultdict(list), defaultdict(list), {}
    if old:
        known = {
            feel: old.feature_named[own] for own, feel in input_names(old.used_features).items()
        }
        known = old.feature_named | known
        for condition in old.distinct_conditions:
            conditions[condition.feature].append(condition)
    for at, clause in enumerate(table.inputs):
        name = known[clause.name].name if clause.name in known else clause.name
        by_name[name].append((clause, [rule.tests[at] for rule in table.rules]))
    return [
        read_exported_column(*clauses[0], known[name], conditions[name], path)
        if name in known and len(clauses) == 1
        else read_column(clauses, path, known.get(name))
        for name, clauses in by_name.items()
    ]


def _with_record(new: Ruleset, record: RuleModel, places: Sequence[str]) -> RuleModel:
    (old,) = record.rulesets
    changed = {own.name for own in old.features if own != new.feature_named[own.name]}
    notify_of(new.path, "edited, so declared anew, without stand-ins", map(repr, sorted(changed)))

    def still_applies(policy: Policy) -> bool:
        if isinstance(policy, UnusedPolicy):
            return True
        tested = policy.conditions if isinstance(policy, OutcomePolicy) else [policy]
        return new.target == old.target and changed.isdisjoint(own.feature for own in tested)

    if lost := [repr(own.name) for own in old.policies if not still_applies(own)]:
        notify(f"{new.path}: left out policies on what was declared anew: {', '.join(lost)}")
    new = replace(new, policies=tuple(filter(still_applies, old.policies)))
    twins = twins_in(old, new)
    was = sorted(old.rules, key=lambda rule: rule.is_otherwise)
    # FIRST does not say which of the rules were free of order, but unchanged ones still are.
    if twins == was and (new.n_ordered or len(was) == 1):
        rules = (
            replace(rule, is_ordered=twin.is_ordered, is_otherwise=twin.is_otherwise)
            for rule, twin in zip(new.rules, was, strict=True)
        )
        new = replace(new, rules=tuple(rules))
    return restored(new, record, twins, places)
