"""The two sides of a SQL comparison: a column as it is read, and a constant."""

import math
import re
from datetime import date, datetime
from typing import NamedTuple

from sqlglot import exp

from treerules.data.sql.parsing import Expression, SqlError
from treerules.model.features import Value

_TYPE = exp.DataType.Type
# Casts that change no value that a rule could tell apart.
_TEXTS = {_TYPE.TEXT, _TYPE.VARCHAR, _TYPE.NVARCHAR, _TYPE.BINARY, _TYPE.VARBINARY}
_WHOLES = {_TYPE.INT, _TYPE.BIGINT}
_DATES = {_TYPE.DATE, _TYPE.DATE32}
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
    **dict.fromkeys(("TOFLOAT64",), "number"),
    **dict.fromkeys(("TOSTRING",), "text"),
    **dict.fromkeys(("TOINT64",), "boolean"),
    **dict.fromkeys(("TODATE32", "TODATE", "DATE", "TS_OR_DS_TO_DATE"), "date"),
}


def unsupported(node: Expression, why: str = "") -> SqlError:
    line = next((n.meta["line"] for n in node.walk() if "line" in n.meta), None)
    try:
        shown = node.sql(comments=False)[:80]
    except Exception:  # sqlglot cannot always write what it has read.
        shown = "…"
    return SqlError(
        f"{f'line {line}: ' if line else ''}cannot represent {function_name(node)} in {shown}: "
        + (why or "a rule compares one column with constants")
    )


def function_name(node: Expression) -> str:
    if isinstance(node, exp.Anonymous):
        return str(node.name).upper()
    return str(node.sql_name() if isinstance(node, exp.Func) else node.key.upper())


def _arguments(node: Expression) -> list[Expression]:
    return list(node.expressions if isinstance(node, exp.Anonymous) else [node.this])


class Operand(NamedTuple):
    """`hint` is the type that the wrappers imply. A missing value is read as `fallback`."""

    name: str
    hint: str | None = None
    is_negated: bool = False
    fallback: Value = None
    empty_is_null: bool = False


def operand_of(node: Expression) -> Operand:
    wrappers = []
    while not isinstance(node, exp.Column | exp.Identifier):
        if function_name(node) == "IDENTIFIER":
            node = exp.to_identifier(str(constant_of(node.expressions[0]))[1:-1].replace("``", "`"))
        elif (
            isinstance(node, exp.Expression)
            and _arguments(node)
            and isinstance(_arguments(node)[0], exp.Expression)
        ):
            wrappers.append(node)
            node = _arguments(node)[0]
        else:
            raise unsupported(wrappers[0] if wrappers else node)
    operand = Operand(node.name)
    for wrapper in reversed(wrappers):
        operand = _wrapped(operand, wrapper)
    return operand


def _wrapped(operand: Operand, node: Expression) -> Operand:
    name, other = function_name(node), node.args.get("expression")
    adds_no_time = (
        isinstance(node, exp.Add) and isinstance(other, exp.Interval) and other.name == "0"
    )
    if isinstance(node, exp.Paren) or adds_no_time:
        return operand
    if isinstance(node, exp.Neg) and operand.fallback is None:
        return operand._replace(is_negated=not operand.is_negated, hint="number")
    if isinstance(node, exp.Cast):
        return operand._replace(hint=_cast_hint(node))
    if name in _CONVERSIONS and len(_arguments(node)) == 1 and not node.args.get("zone"):
        return operand._replace(hint=_CONVERSIONS[name])
    if isinstance(node, exp.Collate):
        if other.name.lower() not in _EXACT_COLLATIONS:
            raise unsupported(node, "rules compare text exactly")
        return operand._replace(hint="text")
    if isinstance(node, exp.Coalesce) and len(node.expressions) == 1 and not operand.is_negated:
        fallback = constant_of(node.expressions[0])
        return operand if operand.fallback is not None else operand._replace(fallback=fallback)
    if isinstance(node, exp.Nullif) and operand.fallback is None:
        if (value := constant_of(other)) != value:
            return operand
        if value == "":
            return operand._replace(empty_is_null=True, hint=operand.hint or "written")
    # The form in which timestamps are compared in SQLite.
    if name == "REPLACE" and (other.name, getattr(node.args.get("replacement"), "name", None)) == (
        "T",
        " ",
    ):
        return operand._replace(hint="timestamp")
    if (
        isinstance(node, exp.Trim)
        and operand.hint == "timestamp"
        and getattr(other, "name", None) == "Z"
    ):
        return operand
    raise unsupported(node)


def _is_double(cast: Expression) -> bool:
    return bool(cast.to.this == _TYPE.DOUBLE or cast.to.sql().upper() == "BINARY_DOUBLE")


def _cast_hint(node: Expression) -> str:
    to = node.to.this
    if _is_double(node):
        return "number"
    is_unbounded = all(size.name.upper() == "MAX" for size in node.to.expressions)
    if (to in _TEXTS and is_unbounded) or to == _TYPE.CHARACTER_SET:
        return "text"
    if to in _WHOLES:
        return "boolean"
    if to in _DATES:
        return "date"
    raise unsupported(node, "this cast may change values")


def is_constant(node: Expression) -> bool:
    if isinstance(node, exp.Column):
        return node.name.upper() == "BINARY_DOUBLE_NAN" and not node.this.quoted
    return node.find(exp.Column) is None and not any(
        function_name(n) == "IDENTIFIER" for n in node.walk()
    )


def constant_of(node: Expression) -> Value:
    """A literal's value. Whole numbers written without a point or an exponent are integers."""
    try:
        return _constant(node.unnest() if isinstance(node, exp.Paren) else node)
    except (ValueError, TypeError, ArithmeticError, AttributeError, IndexError) as error:
        if isinstance(error, SqlError):
            raise
        raise unsupported(node, "this is not a valid constant") from None


def _constant(node: Expression) -> Value:
    name, form = function_name(node), node.args.get("format")
    if form and not re.fullmatch(r"%Y-%m-%d( %H:%M:%S(\.%f)?)?", form.name):
        raise unsupported(node, "write the date as DATE '2024-01-31'")
    if isinstance(node, exp.Null | exp.Boolean):
        return node.this if isinstance(node, exp.Boolean) else None
    if isinstance(node, exp.Literal) and node.is_number:
        return int(node.name) if node.name.isdigit() and len(node.name) < 300 else float(node.name)
    if isinstance(node, exp.Literal | exp.National | exp.RawString):
        return str(node.name)
    if isinstance(node, exp.Column) and is_constant(node):
        return math.nan
    if isinstance(node, exp.Introducer):
        value = node.expression
        return (
            bytes.fromhex(value.name).decode()
            if isinstance(value, exp.HexString)
            else constant_of(value)
        )
    if name in ("CHR", "CHAR", "NCHAR") and len(codes := node.expressions or [node.this]) == 1:
        return chr(int(codes[0].name))
    if isinstance(node, exp.Neg | exp.Div | exp.DPipe | exp.Add):
        return _arithmetic(node)
    if isinstance(node, exp.Cast):
        return _cast(constant_of(node.this), node)
    if name in (
        "TODATE32",
        "TODATE",
        "DATE",
        "DATE_STR_TO_DATE",
        "STR_TO_DATE",
        "TS_OR_DS_TO_DATE",
    ):
        return date.fromisoformat(str(constant_of(_arguments(node)[0])))
    if name in ("TODATETIME64", "TIME_STR_TO_TIME", "STR_TO_TIME"):
        arguments = _arguments(node)
        zone = "Z" if len(arguments) == 3 and arguments[2].name == "UTC" else ""
        if len(arguments) < 3 or zone:
            return moment_in(f"{constant_of(arguments[0])}{zone}")
    raise unsupported(node, "only constants can be compared with or returned")


def _arithmetic(node: Expression) -> Value:
    left = constant_of(node.this)
    if isinstance(node, exp.Neg) and type(left) in (int, float):
        return -left  # type: ignore[operator]
    right = None if isinstance(node, exp.Neg) else constant_of(node.expression)
    if isinstance(left, str) and isinstance(right, str) and not isinstance(node, exp.Div):
        return left + right
    if isinstance(node, exp.Div) and isinstance(left, float) and isinstance(right, int):
        return left / right
    raise unsupported(node, "work the constant out and write its value")


def moment_in(text: str) -> datetime:
    return datetime.fromisoformat(text.replace(" UTC", "Z").replace(" +", "+"))


def _cast(value: Value, node: Expression) -> Value:
    to = node.to.this
    if value is None:
        return None
    digits = len(found[1]) if (found := re.search(r"\.(\d+)", str(value))) else 0
    lossless = map(str, range(digits, 13)) if to in exp.DataType.TEMPORAL_TYPES else ["MAX"]
    if {size.name.upper() for size in node.to.expressions} - set(lossless):
        raise unsupported(node, "write the constant without this cast")
    if _is_double(node) and isinstance(value, str | int | float):
        return float(value)
    if to in _DATES:
        return date.fromisoformat(str(value))
    if to in exp.DataType.TEMPORAL_TYPES:
        return moment_in(str(value))
    if to in (_TYPE.BIT, _TYPE.BOOLEAN) and value in (0, 1):
        return bool(value)
    if (to in _TEXTS and isinstance(value, str)) or (to in _WHOLES and isinstance(value, int)):
        return value
    raise unsupported(node, "write the constant without this cast")
