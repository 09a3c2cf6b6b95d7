"""Reads CASE expressions, with their first-match order and NULL logic, into ordered rules."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from sqlglot import exp

from treerules.common.errors import LimitError, notify
from treerules.data.sql.dialects import Dialect
from treerules.data.sql.parsing import (
    Expression,
    SqlError,
    SqlSyntaxError,
    declared_dialect,
    parse_statement,
)
from treerules.data.sql.scripts import Script, likely_dialects
from treerules.data.sql.storage import MYSQL_IN_UTC
from treerules.importers.sql.branches import SqlBranch, branches_of
from treerules.importers.sql.cases import case_of, cases_in
from treerules.importers.sql.constants import function_name
from treerules.importers.sql.domains import Misfit
from treerules.importers.sql.inputs import Inputs, is_volatile
from treerules.importers.sql.lineage import Placed, name_columns
from treerules.importers.sql.logic import comparisons_in
from treerules.importers.sql.notices import give_notices
from treerules.importers.sql.outputs import Output, chosen_output
from treerules.importers.sql.quoting import Unsupported
from treerules.importers.sql.regions import SqlSpace
from treerules.importers.sql.sums import GREATEST, Sum, SumReader, Term, as_number
from treerules.importers.sql.targets import as_numbers, target_of
from treerules.model.algebra.boxes import Space
from treerules.model.features import Feature, Target
from treerules.model.links import Link, LinkKind
from treerules.model.rule_model import READ_FROM_SQL, Header, Member, RuleModel
from treerules.model.rules import Rule, Ruleset

MAX_NAME_LENGTH = 2000


def read_sql(
    text: str, options: Mapping[str, Any], like: RuleModel | None, path: str = "<sql>"
) -> RuleModel:
    """Rows for which the SQL gives NULL are left as gaps."""
    try:
        script, output = _found(text, options, path)
        try:
            return _model(script, output, options, like)
        except Unsupported as error:
            raise SqlError(error.placed_in(script)) from None
        except SqlError as error:
            raise SqlError(f"{path}: {error}") from None
    except RecursionError:
        raise LimitError(f"{path} nests too deeply to read; flatten its conditions") from None


def _found(text: str, options: Mapping[str, Any], path: str) -> tuple[Script, Output]:
    errors = []
    for dialect in likely_dialects(text, options["dialect"]):
        script = Script(text, dialect, path)
        try:
            output = chosen_output(script, options["column"])
        except SqlSyntaxError as error:
            errors.append(error)
            continue
        if dialect.name not in ("duckdb", options["dialect"], declared_dialect(text)):
            notify(f"{path}: read as {dialect.name} SQL; --dialect gives another")
        return script, output
    raise errors[0]


def _model(
    script: Script, output: Output, options: Mapping[str, Any], like: RuleModel | None
) -> RuleModel:
    path, is_ours = script.path, bool(declared_dialect(script.text))
    is_logistic = is_ours or bool(like and like.link.kind is LinkKind.LOGISTIC)
    total = _simplest(SumReader(output.lineage).read(Placed(output.node), is_logistic), output)
    inputs = Inputs(script)
    known = like.header.feature_named if like else {}
    tops, regions = _cases(total, output, inputs, known)
    _require_nameable(inputs, regions, is_ours)
    members = [branches_of(top, regions) for top in tops]
    if not all(any(own.boxes and own.result is not None for own in each) for each in members):
        raise SqlError("the expression is NULL on every row")
    name = None if output.name.startswith("#") else output.name
    lent = like.target if like else None
    results = [own.result for own in chain(*members)]
    features = tuple(regions.features.values())
    if total.link is LinkKind.NONE:
        target, label_for = target_of(name, results, lent, options, path)
        rules = tuple(_rules(members[0], regions.space, label_for, path))
        ruleset = Ruleset(target, features, rules, path=path).without_unused_features()
        model = RuleModel.of(ruleset, (READ_FROM_SQL,))
    else:
        target, _ = target_of(name, _final_results(total, lent), lent, options, path)
        label_for = as_numbers([*results, total.base])
        each = (tuple(_rules(own, regions.space, label_for, path)) for own in members)
        model = _ensemble(
            total, [Ruleset(Target(target.name), features, own, path=path) for own in each], target
        )
    give_notices(output, total, inputs, regions, known)
    return model


def _simplest(total: Sum, output: Output) -> Sum:
    """One CASE needs no link, and the members of an ensemble give numbers."""
    if not total.terms:
        raise Unsupported(output.node, "it has no CASE")
    if len(total.terms) > 1 or total.link is not LinkKind.SUM:
        return total._replace(terms=total.times(1.0).terms)
    (term,) = total.terms
    if total.base:
        term = term.then(lambda own: None if own is None else as_number(own) + total.base)
    return Sum([term], link=LinkKind.NONE)


def _cases(
    total: Sum, output: Output, inputs: Inputs, known: Mapping[str, Feature]
) -> tuple[list[Any], SqlSpace]:
    """Each term as a `Case`, and the space that they share."""
    nodes = [output.lineage.bound(term.case) for term in total.terms]
    for node in nodes:
        _normalise(node, inputs.dialect)
    name_columns(nodes, known, inputs.dialect)

    def read(node: Expression, term: Term) -> Any:
        inputs.scope = term.case.route
        return case_of(node, inputs, term.outcome)

    while True:
        tops = list(map(read, nodes, total.terms))
        formulas = (own for top in tops for case in cases_in(top) for own, _ in case.branches)
        try:
            return tops, SqlSpace(chain.from_iterable(map(comparisons_in, formulas)), known)
        except Misfit as misfit:
            if not misfit.is_of_cast or misfit.name in inputs.recast:
                raise
            inputs.recast.add(misfit.name)


def _normalise(expression: Expression, dialect: Dialect) -> None:
    """Settles, in place, what the dialect means by FLOAT, and by an instant."""
    for call in list(expression.find_all(exp.TimestampAdd, exp.Anonymous)):
        is_shift = function_name(call).replace("_", "") == "TIMESTAMPADD"
        for column in list(call.find_all(exp.Column)) if is_shift else ():
            if call == parse_statement(MYSQL_IN_UTC.format(column.sql("mysql")), dialect):
                call.replace(column)
    for kind in expression.find_all(exp.DataType) if dialect.float_is_double else ():
        if kind.this == exp.DataType.Type.FLOAT and not kind.expressions:
            kind.set("this", exp.DataType.Type.DOUBLE)


def _require_nameable(inputs: Inputs, regions: SqlSpace, is_ours: bool) -> None:
    for name in filter(inputs.is_computed, regions.features):
        node = inputs.nodes[name]
        if is_volatile(node):
            raise Unsupported(node, "a rule gives the same answer each time that it is asked")
        if is_ours and node.find(exp.Case, *GREATEST):
            raise Unsupported(node, "an ensemble with a total for each label cannot be read back")
        if len(name) > MAX_NAME_LENGTH:
            raise Unsupported(node, "it is too long to be a feature; give it a name in a CTE")


def _final_results(total: Sum, lent: Target | None) -> list[Any]:
    """Some of what an ensemble gives, from which its target follows."""
    if total.link is not LinkKind.LOGISTIC:
        return [0.0]
    return list(total.labels or (lent.labels if lent else (0, 1)))


def _ensemble(total: Sum, rulesets: list[Ruleset], target: Target) -> RuleModel:
    if total.labels and target.labels != total.labels:
        target = replace(target, labels=tuple(sorted(target.labels, key=total.labels.index)))
    if target.actions or not total.link.fits(target):
        raise SqlError("a sum of CASEs gives a number, so it cannot have labels or actions")
    used = {feature.name for ruleset in rulesets for feature in ruleset.used_features}
    features = tuple(feature for feature in rulesets[0].features if feature.name in used)
    names = [term.case.name for term in total.terms]
    are_named = all(names) and len(set(names)) == len(names)
    members = tuple(
        Member(replace(ruleset, features=features), name if are_named else f"case_{at}")
        for at, (name, ruleset) in enumerate(zip(names, rulesets, strict=True), 1)
    )
    base = (float(total.base) + 0.0,)
    return RuleModel(
        Header(target, features), members, Link(total.link, base, total.second_wins_ties)
    )


def _rules(
    branches: list[SqlBranch], space: Space, label_for: dict[Any, Any], path: str
) -> Iterator[Rule]:
    """Branch 3 is the rule r3, and its further alternatives are r3_2 and so on."""
    for at, (boxes, result, contradiction) in enumerate(branches, 1):
        if result is None:
            continue
        if at == len(branches) and boxes == [{}]:
            yield Rule(f"r{at}", (), label_for[result], is_otherwise=at > 1)
            return
        ways = [(contradiction,)] if contradiction else list(map(space.conditions, boxes))
        if not ways:
            notify(f"{path}: branch {at}, which gives {result!r}, can never fire, and was left out")
        for number, conditions in enumerate(ways, 1):
            name = f"r{at}" if number == 1 else f"r{at}_{number}"
            yield Rule(name, conditions, label_for[result], is_ordered=True)
