"""One output of a DMN decision table as rules."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from treerules.common.errors import TreerulesError, did_you_mean, notify
from treerules.common.names import numbered_names
from treerules.common.wording import first_few
from treerules.exporters.decision_tables.cells import spell_literal
from treerules.exporters.decision_tables.feel_names import input_names
from treerules.importers.decision_tables.cell_syntax import (
    CellMistake,
    CellTests,
    Constant,
    excerpt,
    in_cell,
    parse_cell,
    parse_constant,
)
from treerules.importers.decision_tables.conditions import both, inferred_feature, pieces_of
from treerules.importers.decision_tables.dmn_document import DmnClause, DmnTable, read_table
from treerules.importers.decision_tables.dmn_inputs import (
    InputColumn,
    read_column,
    read_exported_column,
)
from treerules.importers.decision_tables.hit_policies import in_firing_order, require_single_hit
from treerules.importers.decision_tables.importer import DmnOptions
from treerules.importers.decision_tables.record import read_record, restored, twins_in
from treerules.importers.decision_tables.rows import (
    TableRow,
    inferred_target,
    noted,
    notify_if_unsound,
    notify_of,
    outcome_of,
    rules_of,
)
from treerules.model.features import Label, Target
from treerules.model.policies import OutcomePolicy, Policy, UnusedPolicy
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset


def read_dmn(path: str, options: DmnOptions) -> RuleModel:
    table = read_table(path, options["decision"])
    require_single_hit(table, path)
    output = _chosen_output(table, options["column"], path)
    record = read_record(table.record, path) if output.name == "prediction" else None
    old = record and record.rulesets[0]
    columns = _columns(table, old, path)
    target, (*given, default) = _outcomes(table, output, options["otherwise"], old, path)
    rows = [
        TableRow(f"rule {at + 1}", rule, [column.cells[at] for column in columns])
        for at, rule in enumerate(given)
        if rule is not None
    ]
    limited = (repr(column.feature.name) for column in columns if column.is_limited)
    notify_of(path, "as DMN says, no rule matches a value that is not allowed for", limited)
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


def _is_ours(table: DmnTable) -> bool:
    """Whether the outputs are those of an export, whose `rule` and `reason` belong to the rules."""
    return [output.name for output in table.outputs[:2]] == ["prediction", "rule"]


def _chosen_output(table: DmnTable, wanted: str | None, path: str) -> DmnClause:
    names = [output.name for output in table.outputs]
    if wanted is None and (len(names) == 1 or _is_ours(table)):
        return table.outputs[0]
    if wanted in names:
        return table.outputs[names.index(wanted)]
    remedy = f"; choose with --column among {first_few(list(map(repr, names)), 20)}"
    if wanted is None:
        raise TreerulesError(f"{path} has several outputs{remedy}")
    raise TreerulesError(f"{path} has no output {wanted!r}{did_you_mean(wanted, names) or remedy}")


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


def _constants(table: DmnTable, output: DmnClause, path: str) -> list[tuple[Constant, str]]:
    """What each rule gives and then the default, with their places."""
    at, read, found = table.outputs.index(output), cache(partial(parse_constant, is_feel=True)), []
    for number, text in enumerate([*(rule.results[at] for rule in table.rules), output.default]):
        row = f"rule {number + 1}" if number < len(table.rules) else "default"
        with in_cell(place := f"{path}, {row}, output {output.name!r}"):
            found.append((read(text), place))
    return found


def _outcomes(
    table: DmnTable,
    output: DmnClause,
    otherwise: Label | float | None,
    old: Ruleset | None,
    path: str,
) -> tuple[Target, list[Rule | None]]:
    """Each rule without its conditions, and then the default. None stands for null."""
    given = _constants(table, output, path)
    listed = _require_allowed(output, given, path)
    if given[-1][0] is None and otherwise is not None:
        is_text = any(isinstance(own, str) for own, _ in given)
        with in_cell(place := "--otherwise"):
            text = otherwise if isinstance(otherwise, str) else spell_literal(otherwise)
            given[-1] = text if is_text else parse_constant(text, is_feel=False), place
    constants = [own for own, _ in given if own is not None]
    target = inferred_target(output.name, [*listed, *constants])
    if old:
        target = replace(target, name=old.target.name)
        with suppress(CellMistake):
            for constant in constants:
                outcome_of(constant, old.target)
            target = old.target
    names, reasons = (_words(table, output, own, path) for own in ("rule", "reason"))
    notes, taken = [*(rule.note for rule in table.rules), ""], set[str]()
    rules: list[Rule | None] = []
    for at, (constant, place) in enumerate(given):
        is_default = at == len(table.rules)
        with in_cell(place):
            if constant is None:
                # A gap says null only where no other rule would step in.
                if not is_default and (
                    table.hit_policy != "UNIQUE" or output.default or given[-1][0] is not None
                ):
                    raise CellMistake("the rule gives null, which is no outcome; give it a value")
                rules.append(None)
                continue
            outcome = outcome_of(constant, target)
        name = names[at] or ("otherwise" if is_default else f"r{at + 1}")
        if name in taken:
            name = next(
                numbered_names(name, {own.casefold() for own in filter(None, (*taken, *names))})
            )
        taken.add(name)
        source = noted(notes[at])
        rules.append(
            Rule(name, (), outcome, is_otherwise=is_default, source=source, because=reasons[at])
        )
    return target, rules


def _require_allowed(
    output: DmnClause, given: Sequence[tuple[Constant, str]], path: str
) -> list[Constant]:
    """Engines differ on an output that its own column forbids. Gives the values that are listed."""
    with in_cell(f"{path}, allowed values, output {output.name!r}"):
        tests = parse_cell(output.listed or output.typed, is_feel=True)
    each = {place: CellTests(((("=", own),),)) for own, place in given if own is not None}
    feature = inferred_feature(output.name, [tests, *each.values()])
    with in_cell(f"{path}, allowed values, output {output.name!r}"):
        allowed = pieces_of(tests, feature)
    for own, place in (
        {own: place for place, own in reversed(each.items())}.items() if allowed is not None else ()
    ):
        with in_cell(place):
            if not both(pieces_of(own, feature), allowed):
                raise CellMistake(f"{excerpt(own.constants[0])} is not an allowed value; list it")
    return [] if tests.is_negated else tests.constants


def _words(table: DmnTable, chosen: DmnClause, name: str, path: str) -> list[str | None]:
    """The texts of an export's `rule` or `reason`, for each rule and then the default."""
    output = next((own for own in table.outputs if own.name == name), None)
    if output is None or not _is_ours(table) or chosen is not table.outputs[0]:
        return [None] * (len(table.rules) + 1)
    constants = (own for own, _ in _constants(table, output, path))
    return [own if isinstance(own, str) and own.strip() else None for own in constants]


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
    if twins == was and old.n_ordered and new.rules[0].is_ordered:
        rules = (
            replace(rule, is_ordered=twin.is_ordered, is_otherwise=twin.is_otherwise)
            for rule, twin in zip(new.rules, was, strict=True)
        )
        new = replace(new, rules=tuple(rules))
    return restored(new, record, twins, places)
