"""The side of a comparison that varies: an input, through the wrappers that rules can undo."""

from sqlglot import exp

from treerules.data.sql.parsing import Expression
from treerules.importers.sql.constants import (
    DATES,
    TEXTS,
    TYPE,
    WHOLES,
    arguments,
    constant_of,
    function_name,
    is_constant,
    is_double,
)
from treerules.importers.sql.inputs import Inputs, Operand

_EXACT_COLLATIONS = (
    "",
    "c",
    "binary",
    "posix",
    "utf8_binary",
    "utf8mb4_nopad_bin",
    "utf8mb4_0900_bin",
)
_CONVERSIONS = {
    "TOFLOAT64": "number",
    "TOSTRING": "text",
    "TOINT64": "boolean",
    **dict.fromkeys(("TODATE32", "TODATE", "DATE", "TS_OR_DS_TO_DATE"), "date"),
}


def operand_of(node: Expression, inputs: Inputs) -> Operand:
    """Whatever is not understood is an input of its own."""
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.Neg):
        inner = operand_of(node.this, inputs)
        if inner.fallback is None:
            return inner._replace(is_negated=not inner.is_negated, hint="number")
    if _has_fallback(node):
        inner = operand_of(node.this, inputs)
        fallback = constant_of(node.expressions[0])
        # In SQLite a function's result does not keep its column's collation.
        may_differ = (
            inputs.is_wary and inputs.dialect.name == "sqlite" and isinstance(fallback, str)
        )
        if not (inner.is_negated or may_differ):
            return inner if inner.fallback is not None else inner._replace(fallback=fallback)
    return _column(node, inputs) or inputs.computed(node)


def compares_inexactly(side: Expression) -> bool:
    """Whether its value alone does not say how a comparison with it comes out."""
    return any(
        (isinstance(part, exp.Collate) and part.expression.name.lower() not in _EXACT_COLLATIONS)
        or (isinstance(part, exp.Cast) and part.to.this in (TYPE.FLOAT, TYPE.CHAR))
        for part in side.walk()
    )


def _has_fallback(node: Expression) -> bool:
    others = node.expressions if isinstance(node, exp.Coalesce) else []
    return len(others) == 1 and is_constant(others[0])


def _column(node: Expression, inputs: Inputs) -> Operand | None:
    """A column, in wrappers that only settle its type."""
    if isinstance(node, exp.Column):
        return inputs.column(node)
    inner = next(iter(arguments(node)), None)
    if inputs.is_wary or not isinstance(inner, exp.Expression):
        return None
    if function_name(node) == "IDENTIFIER" and is_constant(inner):
        return inputs.column(exp.column(str(constant_of(inner))[1:-1].replace("``", "`")))
    is_plain = isinstance(inner, exp.Paren | exp.Neg) or _has_fallback(inner)
    operand = operand_of(inner, inputs) if is_plain else _column(inner, inputs)
    if operand is None or operand.name in inputs.recast or inputs.is_computed(operand.name):
        return None
    return _wrapped(operand, node)


def _wrapped(operand: Operand, node: Expression) -> Operand | None:
    name, other = function_name(node), node.args.get("expression")
    if isinstance(node, exp.Add) and isinstance(other, exp.Interval) and other.name == "0":
        return operand
    if isinstance(node, exp.Cast) and not node.args.get("safe"):
        return operand._replace(hint=hint) if (hint := _cast_hint(node)) else None
    if name in _CONVERSIONS and len(arguments(node)) == 1:
        has_settings = node.args.get("zone") or node.args.get("format")
        return None if has_settings else operand._replace(hint=_CONVERSIONS[name])
    if isinstance(node, exp.Collate):
        return operand._replace(hint="text")
    if isinstance(node, exp.Nullif) and operand.fallback is None and is_constant(other):
        if (value := constant_of(other)) != value:
            return operand
        if value == "":
            return operand._replace(empty_is_null=True, hint=operand.hint or "written")
    # The form in which timestamps are compared in SQLite.
    texts = [getattr(own, "name", None) for own in (other, node.args.get("replacement"))]
    if name == "REPLACE" and texts == ["T", " "]:
        return operand._replace(hint="timestamp")
    is_trimmed = isinstance(node, exp.Trim) and operand.hint == "timestamp" and texts[0] == "Z"
    return operand if is_trimmed else None


def _cast_hint(node: Expression) -> str | None:
    to = node.to.this
    if is_double(node):
        return "number"
    is_unbounded = all(size.name.upper() == "MAX" for size in node.to.expressions)
    if (to in TEXTS and is_unbounded) or to == TYPE.CHARACTER_SET:
        return "text"
    return "boolean" if to in WHOLES else "date" if to in DATES else None
