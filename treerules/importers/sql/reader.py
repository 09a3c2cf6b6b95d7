"""Reads a CASE expression, with its first-match order and NULL logic, into ordered rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from sqlglot import exp

from treerules.common.errors import LimitError, did_you_mean, notify
from treerules.data.sql.dialects import Dialect, dialect_named
from treerules.data.sql.parsing import (
    Expression,
    SqlError,
    declared_dialect,
    parse_statement,
    without_dbt,
)
from treerules.data.sql.storage import MYSQL_IN_UTC
from treerules.importers.sql.branches import Branch, Tested, boxes_of, branches_of
from treerules.importers.sql.cases import case_of, cases_in, comparisons_in
from treerules.importers.sql.domains import Domains
from treerules.importers.sql.terms import function_name, unsupported
from treerules.model.algebra.boxes import Space
from treerules.model.events import with_event
from treerules.model.features import Kind, Label, Target
from treerules.model.rule_model import READ_FROM_SQL, RuleModel
from treerules.model.rules import Rule, Ruleset


def read_sql(
    text: str,
    options: Mapping[str, Any],
    like_model: RuleModel | None,
    path: str = "<sql>",
) -> RuleModel:
    """Rows for which the SQL gives NULL are left as gaps."""
    like = like_model.only_ruleset("reading SQL back") if like_model else None
    dialect = dialect_named(options["dialect"] or declared_dialect(text) or "duckdb")
    statement = parse_statement(without_dbt(text.removeprefix("\ufeff")), dialect, path)
    try:
        name, expression = _output(statement, options["column"])
        _normalise(expression, dialect)
        top = case_of(expression)
        cases = list(cases_in(top))
        comparisons = [
            c for case in cases for formula, _ in case.branches for c in comparisons_in(formula)
        ]
        domains = Domains(
            comparisons, like.feature_named if like else {}, dialect.names_ignore_case
        )
        features = tuple(domains.features.values())
        conditions = {id(comparison): domains.conditions(comparison) for comparison in comparisons}
        space = Space.spanning(features, chain(*conditions.values()))
        tests = {}
        for comparison in comparisons:
            axis, own = space.index[domains.feature_of(comparison).name], conditions[id(comparison)]
            tests[id(comparison)] = Tested(axis, own, boxes_of(space, own))
        branches = branches_of(top, space, tests)
        if not any(branch.boxes and branch.result is not None for branch in branches):
            raise SqlError("the expression is NULL on every row")
        results = [branch.result for branch in branches]
        target, label_for = _target(name, results, like, options["observed"])
    except SqlError as error:
        raise SqlError(f"{path}: {error}") from None
    except RecursionError:
        raise LimitError(f"{path} nests too deeply to read; flatten its conditions") from None
    if dialect.text_ignores_case and any(
        c.operand.hint != "text" and isinstance(value, str)
        for c in comparisons
        for value in c.values
    ):
        notify(
            f"{path}: the rules compare text exactly, but {dialect.name} by default ignores case"
        )
    for comparison in comparisons:
        is_date = (
            domains.feature_of(comparison).kind is Kind.DATE and comparison.operand.hint != "date"
        )
        if is_date and comparison.values and comparison.operator not in ("<", ">="):
            notify(
                f"{path}: the rules equal the SQL only if {comparison.operand.name!r} has no "
                f"time of day"
            )
    if given := [target.decision_named(own, "actions") for own in options["actions"]]:
        if not target.actions or sorted(map(str, given)) != sorted(map(str, target.actions)):
            raise SqlError(
                f"{path}: actions needs observed, and each of {list(target.decisions)} once"
            )
        target = replace(target, actions=tuple(given))
    elif options["observed"] and len(target.actions) > 2:
        notify(
            f"{path}: took {list(target.actions)} as the order of severity; --action gives another"
        )
    if options["event"] is not None:
        target = with_event(target, options["event"])
    rules = tuple(_rules(branches, space, label_for, path))
    ruleset = Ruleset(target, features, rules, path=path).without_unused_features()
    return RuleModel.of(ruleset, (READ_FROM_SQL,))


def _rules(
    branches: list[Branch], space: Space, label_for: dict[Any, Any], path: str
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


def _output(statement: Expression, column: str | None) -> tuple[str | None, Expression]:
    """The name, if it has one, and the expression of the output to read."""
    if not isinstance(statement, exp.Select):
        return statement.alias or None, statement.unalias()
    if statement.ctes or statement.find(exp.Subquery, exp.Join):
        raise SqlError(
            "a subquery, WITH or JOIN may change the columns; give just the CASE expression"
        )
    listed = [output for output in statement.expressions if not output.is_star]
    outputs = {output.alias or f"#{at}": output.unalias() for at, output in enumerate(listed, 1)}
    cases = [name for name, output in outputs.items() if output.find(exp.Case, exp.If)]
    name = column or next((n for n in outputs if n.lower() in ("prediction", "prediction_2")), None)
    if name is None and len(cases) != 1:
        raise SqlError(f"the query has {len(cases)} CASE outputs {cases}; choose one with --column")
    if (name := cases[0] if name is None else name) not in outputs:
        raise SqlError(f"the query has no output {name!r}{did_you_mean(name, outputs)}")
    computed = {
        key.lower() for key, output in outputs.items() if key != name and output.name != key
    }
    for used in outputs[name].find_all(exp.Column):
        if used.name.lower() in computed and not used.table:
            raise unsupported(used, "another output of the query computes it")
    return None if name.startswith("#") else name, outputs[name]


def _normalise(expression: Expression, dialect: Dialect) -> None:
    """Settles, in place, what the dialect means by a bare name, by FLOAT, and by an instant."""
    tables: dict[str, str] = {}
    for column in expression.find_all(exp.Column):
        if (
            isinstance(column.this, exp.Identifier)
            and not column.this.quoted
            and dialect.folds_bare_names
        ):
            column.this.set("this", column.name.lower())
        if (
            column.table
            and tables.setdefault(column.name.lower(), column.table.lower()) != column.table.lower()
        ):
            raise unsupported(column, "another table has a column of this name; rename one")
    for test in () if dialect.has_empty_string else expression.find_all(exp.EQ, exp.NEQ, exp.In):
        if any(own.is_string and not own.name for own in test.find_all(exp.Literal)):
            raise unsupported(test, f"{dialect.name} takes '' for NULL; write IS NULL")
    for call in list(expression.find_all(exp.TimestampAdd, exp.Anonymous)):
        is_shift = function_name(call).replace("_", "") == "TIMESTAMPADD"
        for column in list(call.find_all(exp.Column)) if is_shift else ():
            if call == parse_statement(MYSQL_IN_UTC.format(column.sql("mysql")), dialect):
                call.replace(column)
    for kind in expression.find_all(exp.DataType) if dialect.float_is_double else ():
        if kind.this == exp.DataType.Type.FLOAT and not kind.expressions:
            kind.set("this", exp.DataType.Type.DOUBLE)


def _target(
    name: str | None,
    results: list[Any],
    like: Ruleset | None,
    observed: Mapping[str, Sequence[Label]] | None,
) -> tuple[Target, dict[Any, Any]]:
    """The target, and the outcome for each of the SQL's results."""
    lent = like.target if like else None
    outcomes = (
        _observed(observed) if observed is not None else lent if lent and lent.actions else None
    )
    if outcomes is None:
        target, label_for = _said(name, results, lent)
        return replace(target, event=lent.event if lent else None), label_for
    said, label_for = _said(
        name, results, Target("", outcomes.actions) if outcomes.actions else None
    )
    if said.is_number:
        raise SqlError("its results are fractions, so they cannot be actions")
    # What ELSE gives is the action that is left for most rows, and so comes last.
    in_order = dict.fromkeys(label_for[own] for own in results if own not in (None, results[-1]))
    actions = dict.fromkeys([*outcomes.actions, *in_order, *said.labels])
    return Target(
        outcomes.name, outcomes.labels, event=outcomes.event, actions=tuple(actions)
    ), label_for


def _observed(given: Mapping[str, Sequence[Label]]) -> Target:
    name, labels = next(iter(given.items()), ("", ()))
    distinct = () if isinstance(labels, str) else tuple(dict.fromkeys(labels))
    kinds = set(map(type, distinct))
    if len(given) != 1 or len(distinct) < 2 or kinds not in ({str}, {int}, {bool}):
        raise SqlError(
            "observed must name one column with two or more labels of one type, as in "
            "{'risk': ['bad', 'good']} (--observed risk=bad,good)"
        )
    return Target(str(name), distinct)


def _said(
    name: str | None, results: list[Any], like: Target | None
) -> tuple[Target, dict[Any, Any]]:
    given = list(dict.fromkeys(result for result in results if result is not None))
    types = {type(result) for result in results if result is not None}
    name = like.name if like else name or "prediction"
    if types <= {int, float} and (like.is_number if like else float in types):
        if not all(abs(result) < float("inf") for result in given):
            raise SqlError("a prediction must be a finite number")
        return Target(name), {result: float(result) for result in given}
    known = like.labels if like else ()
    if known and isinstance(known[0], bool) and set(given) <= {0, 1}:
        return Target(name, known), {result: bool(result) for result in given}
    types.update(map(type, known))
    if (
        len(types) > 1
        or not types <= {str, int, bool}
        or any(isinstance(r, int) and abs(r) >= 2**63 for r in given)
    ):
        raise SqlError(
            f"the results {given[:4]} must be of one type: text, integer, boolean or number"
        )
    labels = dict.fromkeys([*known, *sorted(given)])
    return Target(name, tuple(labels)), {result: result for result in given}
