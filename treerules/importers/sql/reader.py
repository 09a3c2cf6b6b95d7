"""Reads a CASE expression, with its first-match order and NULL logic, into exclusive rules."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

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
from treerules.importers.sql.domains import Domains
from treerules.importers.sql.logic import Comparison, Formula, formula_of
from treerules.importers.sql.terms import constant_of, is_constant, unsupported
from treerules.model.algebra.boxes import Box, Space, intersection, intersects, is_empty
from treerules.model.algebra.carving import carve
from treerules.model.features import Kind, Target, Value
from treerules.model.rule_model import READ_FROM_SQL, RuleModel
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.passes import fewest_boxes

MAX_ALTERNATIVES = 20_000
MAX_REGIONS = 200_000


class Case(NamedTuple):
    """Each result is another case, or a constant."""

    branches: list[tuple[Formula, Any]]
    otherwise: Any


def read_sql(
    text: str,
    dialect_name: str | None,
    like_model: RuleModel | None,
    column: str | None,
    path: str = "<sql>",
) -> RuleModel:
    """Rows for which the SQL gives NULL are left as gaps."""
    like = like_model.only_ruleset("reading SQL back") if like_model else None
    dialect = dialect_named(dialect_name or declared_dialect(text) or "duckdb")
    statement = parse_statement(without_dbt(text.removeprefix("\ufeff")), dialect, path)
    try:
        name, expression = _output(statement, column)
        _normalise(expression, dialect)
        top = _case_of(expression)
        cases = list(_cases_in(top))
        comparisons = [
            c for case in cases for formula, _ in case.branches for c in _comparisons(formula)
        ]
        domains = Domains(
            comparisons, like.feature_named if like else {}, dialect.names_ignore_case
        )
        features = tuple(domains.features.values())
        conditions = {id(comparison): domains.conditions(comparison) for comparison in comparisons}
        space = Space.spanning(features, chain(*conditions.values()))
        regions = _regions(
            top, space, {key: _boxes_of(space, own) for key, own in conditions.items()}
        )
        target, label_for = _target(name, [result for _, result in regions], like)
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
    answered = fewest_boxes(space, [(box, label_for[r]) for box, r in regions if r is not None])
    rules = tuple(
        Rule(f"r{at}", space.conditions(box), label) for at, (box, label) in enumerate(answered, 1)
    )
    ruleset = Ruleset(target, features, rules, path=path).without_unused_features()
    return RuleModel.of(ruleset, (READ_FROM_SQL,))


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
    """Settles, in place, what the dialect means by a bare name and by FLOAT."""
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
    for kind in expression.find_all(exp.DataType) if dialect.float_is_double else ():
        if kind.this == exp.DataType.Type.FLOAT and not kind.expressions:
            kind.set("this", exp.DataType.Type.DOUBLE)


def _case_of(node: Expression) -> Any:
    # A chain of ELSE CASE, the commonest deep shape, is read without recursion.
    branches: list[tuple[Formula, Any]] = []
    while isinstance(node := node.unnest(), exp.Case | exp.If):
        is_case = isinstance(node, exp.Case)
        for arm in node.args["ifs"] if is_case else [node]:
            test = (
                exp.EQ(this=node.this.copy(), expression=arm.this.copy())
                if is_case and node.this
                else arm.this
            )
            branches.append((formula_of(test), _case_of(arm.args.get("true") or exp.Null())))
        node = node.args.get("default" if is_case else "false") or exp.Null()
    if not is_constant(node):
        raise unsupported(node, "a rule gives a constant")
    return Case(branches, constant_of(node)) if branches else constant_of(node)


def _cases_in(top: Any) -> Iterator[Case]:
    pending = [top]
    while pending:
        if isinstance(case := pending.pop(), Case):
            yield case
            pending += [result for _, result in reversed(case.branches)]


def _comparisons(formula: Formula) -> Iterator[Comparison]:
    if isinstance(formula, Comparison):
        yield formula
    else:
        yield from chain(*map(_comparisons, formula.parts))


def _boxes_of(space: Space, conditions: list[Any]) -> list[Box]:
    return _joined(space, [space.box([condition]) for condition in conditions])


def _joined(space: Space, boxes: list[Box]) -> list[Box]:
    """Alternatives about one feature alone become as few as can be, which keeps products small."""
    masks: dict[int, int] = {}
    for box in boxes:
        for axis, mask in box.items() if len(box) == 1 else ():
            masks[axis] = masks.get(axis, 0) | mask
    single = [
        space.with_mask({}, a, piece)
        for a, mask in masks.items()
        for piece in space.axes[a].pieces(mask)
    ]
    return single + [box for box in boxes if len(box) != 1 and not is_empty(box)]


def _alternatives(formula: Formula, space: Space, boxes: dict[int, list[Box]]) -> list[Box]:
    """Boxes, which may overlap, whose union is where the formula holds."""
    if isinstance(formula, Comparison):
        return boxes[id(formula)]
    parts = [_alternatives(part, space, boxes) for part in formula.parts]
    if not formula.is_conjunction:
        return _joined(space, list(chain(*parts)))
    product: list[Box] = [{}]
    for part in parts:
        if len(product) * len(part) > MAX_ALTERNATIVES:
            raise LimitError(
                f"a condition has over {MAX_ALTERNATIVES:,} alternatives; write it with fewer ORs"
            )
        product = [
            intersection(one, other) for one in product for other in part if intersects(one, other)
        ]
    return product


def _regions(top: Any, space: Space, boxes: dict[int, list[Box]]) -> list[tuple[Box, Value]]:
    found, pending = [], [(dict[int, int](), top)]
    by_id = {id(case): case for case in _cases_in(top)}

    @cache
    def arms(key: int) -> list[tuple[Box, Any]]:
        return [
            (box, result)
            for test, result in by_id[key].branches
            for box in _alternatives(test, space, boxes)
        ]

    while pending:
        region, result = pending.pop()
        if not isinstance(result, Case):
            found.append((region, result))
            continue
        ordered = arms(id(result))
        cells = carve(space, [box for box, _ in ordered], within=region, first_match=True).cells
        pending += [
            (c.region, ordered[c.members[0]][1] if c.members else result.otherwise)
            for c in reversed(cells)
        ]
        if len(found) + len(pending) > MAX_REGIONS:
            raise LimitError(f"the SQL divides the rows into over {MAX_REGIONS:,} regions")
    return found


def _target(
    name: str | None, results: list[Any], like: Ruleset | None
) -> tuple[Target, dict[Any, Any]]:
    """The target, and the outcome for each of the SQL's results."""
    given = list(dict.fromkeys(result for result in results if result is not None))
    types = {type(result) for result in results if result is not None}
    name = like.target.name if like else name or "prediction"
    if not given:
        raise SqlError("the expression is NULL on every row")
    if types <= {int, float} and (like.target.is_number if like else float in types):
        if not all(abs(result) < float("inf") for result in given):
            raise SqlError("a prediction must be a finite number")
        return Target(name), {result: float(result) for result in given}
    known = like.target.labels if like else ()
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
