"""A SQL condition as a formula over comparisons, with SQL's three truth values."""

import math
from typing import NamedTuple

from sqlglot import exp

from treerules.data.sql.parsing import Expression
from treerules.importers.sql.terms import (
    Operand,
    constant_of,
    function_name,
    is_constant,
    operand_of,
    unsupported,
)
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


def formula_of(node: Expression, truth: bool = True, or_null: bool = False) -> Formula:
    """Holds where the condition has the value `truth`; with `or_null`, also where it is NULL."""
    while isinstance(node, exp.Paren | exp.Not):
        node, truth = node.this, truth != isinstance(node, exp.Not)
    if isinstance(node, exp.And | exp.Or):
        parts = [formula_of(part, truth, or_null) for part in node.flatten()]
        return Junction(isinstance(node, exp.And) == truth, parts)
    if isinstance(node, exp.Is):
        truth ^= bool(node.args.get("negate"))
        if isinstance(node.expression, exp.Boolean):
            return formula_of(node.this, node.expression.this == truth, or_null=not truth)
        if isinstance(node.expression, exp.Null):
            return Comparison(operand_of(node.this), "in" if truth else "not in", (), truth, node)
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        ends = (">=", node.args["low"]), ("<=", node.args["high"])
        return Junction(
            truth,
            [_compare(node, node.this, op, [end], truth, or_null) for op, end in ends],
        )
    if isinstance(node, exp.In) and node.expressions:
        return _compare(node, node.this, "in", node.expressions, truth, or_null)
    if type(node) in _OPERATORS or isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ):
        left, right, operator = node.this, node.expression, _OPERATORS.get(type(node), "in")
        if is_constant(left):
            left, right, operator = right, left, MIRRORED.get(operator, operator)
        if type(node) in _OPERATORS:
            return _compare(node, left, operator, [right], truth, or_null)
        truth ^= isinstance(node, exp.NullSafeNEQ)
        if constant_of(right) is None:
            return formula_of(exp.Is(this=left.copy(), expression=exp.Null()), truth)
        return _compare(node, left, "in", [right], truth, or_null=not truth)
    if function_name(node) in ("IS_NAN", "ISNAN"):
        # To rules, NaN is missing, so no present value is NaN.
        column = operand_of(node.expressions[0] if isinstance(node, exp.Anonymous) else node.this)
        return Comparison(
            column._replace(hint="number"), "in" if truth else "not in", (), or_null, node
        )
    if isinstance(node, exp.Boolean | exp.Null):
        return Junction(or_null if isinstance(node, exp.Null) else node.this == truth, [])
    if isinstance(node, exp.Column | exp.Coalesce):
        return _compare(node, node, "in", [exp.true()], truth, or_null)
    raise unsupported(node)


def _compare(
    node: Expression,
    side: Expression,
    operator: str,
    constants: list[Expression],
    truth: bool,
    or_null: bool,
) -> Formula:
    if operator == "in" and all(
        isinstance(part, exp.Literal) and part.is_int for part in (side, *constants)
    ):
        # Such as the 1 = 1 that query builders start with.
        return Junction((constant_of(side) in map(constant_of, constants)) == truth, [])
    if is_constant(side) or not all(map(is_constant, constants)):
        raise unsupported(node)
    operand, values = operand_of(side), [constant_of(constant) for constant in constants]
    operator = operator if truth else _OPPOSITE[operator]
    if operand.hint == "number":
        values = [_number(value, node) if isinstance(value, str) else value for value in values]
        if operator in MIRRORED and values[0] != values[0]:
            raise unsupported(node, "engines order NaN differently")
        values = [value for value in values if value == value]
    if None in values:
        # Against NULL a comparison is NULL, unless another value in a list equals the column's.
        values = [value for value in values if value is not None]
        if operator in MIRRORED or (operator == "in") == or_null:
            return Junction(True, []) if or_null else Comparison(operand, "in", (), False, node)
    return Comparison(operand, operator, tuple(values), or_null, node)


def _number(text: str, node: Expression) -> float:
    try:
        return math.nan if text == "NaN" else float(text)
    except ValueError:
        raise unsupported(node, "a number is compared with text") from None
