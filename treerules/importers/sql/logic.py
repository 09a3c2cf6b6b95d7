"""A SQL condition as a formula over comparisons, with SQL's three truth values."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from treerules.data.sql.parsing import Expression
from treerules.importers.sql.constants import arguments, constant_of, function_name, is_constant
from treerules.importers.sql.inputs import Inputs, Operand
from treerules.importers.sql.operands import compares_inexactly, operand_of
from treerules.model.features import Value

_OPERATORS = {
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.EQ: "in",
    exp.NEQ: "not in",
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "in": "not in", "not in": "in"}


class Comparison(NamedTuple):
    """True on present values that pass, and on a missing one if `on_null`.

    The operator is an order's, "in" or "not in". With no values, the last two mean none and all.
    """

    operand: Operand
    operator: str
    values: tuple[Value, ...]
    on_null: bool
    node: Expression


class Junction(NamedTuple):
    """Of no parts, a conjunction is true and a disjunction false."""

    is_conjunction: bool
    parts: list["Formula"]


Formula = Comparison | Junction


def comparisons_in(formula: Formula) -> Iterator[Comparison]:
    if isinstance(formula, Comparison):
        yield formula
    else:
        for part in formula.parts:
            yield from comparisons_in(part)


def is_like_date(text: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d", text))


def formula_of(
    node: Expression, inputs: Inputs, truth: bool = True, or_null: bool = False
) -> Formula:
    """Holds where the condition has the value `truth`; with `or_null`, also where it is NULL.

    A test that is not understood becomes an input of its own, which is true, false or NULL.
    """
    while isinstance(node, exp.Paren | exp.Not):
        node, truth = node.this, truth != isinstance(node, exp.Not)
    if isinstance(node, exp.And | exp.Or):
        parts = [formula_of(part, inputs, truth, or_null) for part in node.flatten(unnest=False)]
        return Junction(isinstance(node, exp.And) == truth, parts)
    if formula := _understood(node, inputs, truth, or_null):
        return formula
    return Comparison(inputs.computed(node), "not in" if truth else "in", (False,), or_null, node)


def _understood(node: Expression, inputs: Inputs, truth: bool, or_null: bool) -> Formula | None:
    def compare(
        side: Expression, operator: str, constants: list[Expression], is_null_true: bool = or_null
    ) -> Formula | None:
        operator = operator if truth else _OPPOSITE[operator]
        return _compare(node, inputs, side, operator, constants, is_null_true)

    if isinstance(node, exp.Is):
        truth ^= bool(node.args.get("negate"))
        if isinstance(node.expression, exp.Boolean):
            return formula_of(node.this, inputs, node.expression.this == truth, or_null=not truth)
        if isinstance(node.expression, exp.Null):
            return compare(node.this, "in", [], is_null_true=truth)
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        low = compare(node.this, ">=", [node.args["low"]])
        high = compare(node.this, "<=", [node.args["high"]])
        return Junction(truth, [low, high]) if low and high else None
    if isinstance(node, exp.In) and node.expressions:
        return compare(node.this, "in", node.expressions)
    if type(node) in _OPERATORS or isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ):
        left, right, operator = node.this, node.expression, _OPERATORS.get(type(node), "in")
        if is_constant(left):
            left, right, operator = right, left, MIRRORED.get(operator, operator)
        if type(node) in _OPERATORS:
            return compare(left, operator, [right])
        truth ^= isinstance(node, exp.NullSafeNEQ)
        if is_constant(right) and constant_of(right) is None:
            return compare(left, "in", [], is_null_true=truth)
        return compare(left, "in", [right], is_null_true=not truth)
    if function_name(node) in ("IS_NAN", "ISNAN") and arguments(node) and not inputs.is_wary:
        # To rules, NaN is missing, so no present value is NaN.
        column = operand_of(arguments(node)[0], inputs)._replace(hint="number")
        return Comparison(column, "in" if truth else "not in", (), or_null, node)
    if isinstance(node, exp.Boolean | exp.Null):
        return Junction(or_null if isinstance(node, exp.Null) else node.this == truth, [])
    if isinstance(node, exp.Column | exp.Coalesce):
        # Where a number may stand as a condition, any but zero is true.
        return compare(node, "not in", [exp.false()])
    return None


def _compare(
    node: Expression,
    inputs: Inputs,
    side: Expression,
    operator: str,
    constants: list[Expression],
    or_null: bool,
) -> Formula | None:
    if not all(map(is_constant, constants)) or (constants and compares_inexactly(side)):
        return None
    values = [constant_of(constant) for constant in constants]
    if is_constant(side):
        # Such as the 1 = 1 that query builders start with.
        are_whole = {type(own) for own in (constant_of(side), *values)} == {int}
        holds = (constant_of(side) in values) == (operator == "in")
        return Junction(holds, []) if are_whole and operator not in MIRRORED else None
    operand = operand_of(side, inputs)
    if (operand.name in inputs.misfits and values) or (
        "" in (*values, operand.fallback) and not inputs.dialect.has_empty_string
    ):
        return None
    if operand.hint == "number":
        try:
            values = [float(value) if isinstance(value, str) else value for value in values]
        except ValueError:
            return None
        if operator in MIRRORED and values[0] != values[0]:
            # Engines order NaN differently.
            return None
        values = [value for value in values if value == value]
    if operator in MIRRORED and isinstance(values[0], str) and not is_like_date(values[0]):
        # The order of text depends on the collation.
        return None
    if None in values:
        # Against NULL a comparison is NULL, unless another value in a list equals the column's.
        values = [value for value in values if value is not None]
        if operator in MIRRORED or (operator == "in") == or_null:
            return Junction(True, []) if or_null else Comparison(operand, "in", (), False, node)
    return Comparison(operand, operator, tuple(values), or_null, node)
