"""The constants in SQL, in each of the ways that engines spell them."""

import math
import re
from datetime import date, datetime

from sqlglot import exp

from treerules.data.sql.parsing import Expression
from treerules.model.features import Value

TYPE = exp.DataType.Type
# Casts that change no value that a rule could tell apart.
TEXTS = {TYPE.TEXT, TYPE.VARCHAR, TYPE.NVARCHAR, TYPE.BINARY, TYPE.VARBINARY}
WHOLES = {TYPE.INT, TYPE.BIGINT}
DATES = {TYPE.DATE, TYPE.DATE32}


def function_name(node: Expression) -> str:
    if isinstance(node, exp.Anonymous):
        return str(node.name).upper()
    return str(node.sql_name() if isinstance(node, exp.Func) else node.key.upper())


def arguments(node: Expression) -> list[Expression]:
    return list(node.expressions if isinstance(node, exp.Anonymous) else [node.this])


def is_double(cast: Expression) -> bool:
    return bool(cast.to.this == TYPE.DOUBLE or cast.to.sql().upper() == "BINARY_DOUBLE")


def is_constant(node: Expression) -> bool:
    """Whether `constant_of` can give its value."""
    try:
        constant_of(node)
    except (ValueError, TypeError, ArithmeticError, AttributeError, IndexError):
        return False
    return True


def constant_of(node: Expression) -> Value:
    """A literal's value. Whole numbers written without a point or an exponent are integers."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    name, form = function_name(node), node.args.get("format")
    if form and not re.fullmatch(r"%Y-%m-%d( %H:%M:%S(\.%f)?)?", form.name):
        raise ValueError
    if isinstance(node, exp.Null | exp.Boolean):
        return node.this if isinstance(node, exp.Boolean) else None
    if isinstance(node, exp.Literal) and node.is_number:
        return int(node.name) if node.name.isdigit() and len(node.name) < 300 else float(node.name)
    if isinstance(node, exp.Literal | exp.National | exp.RawString):
        return str(node.name)
    if isinstance(node, exp.Column) and node.name.upper() == "BINARY_DOUBLE_NAN":
        return math.nan
    if isinstance(node, exp.Introducer):
        value = node.expression
        return (
            bytes.fromhex(value.name).decode()
            if isinstance(value, exp.HexString)
            else constant_of(value)
        )
    if name in ("CHR", "CHAR", "NCHAR") and len(codes := node.expressions or [node.this]) == 1:
        return chr(int(str(constant_of(codes[0]))))
    if isinstance(node, exp.Neg | exp.Div | exp.DPipe | exp.Add):
        return _arithmetic(node)
    if isinstance(node, exp.Cast):
        return cast(constant_of(node.this), node)
    if name in (
        "TODATE32",
        "TODATE",
        "DATE",
        "DATE_STR_TO_DATE",
        "STR_TO_DATE",
        "TS_OR_DS_TO_DATE",
    ):
        return date.fromisoformat(str(constant_of(arguments(node)[0])))
    if name in ("TODATETIME64", "TIME_STR_TO_TIME", "STR_TO_TIME"):
        given = arguments(node)
        zone = "Z" if len(given) == 3 and given[2].name == "UTC" else ""
        if len(given) < 3 or zone:
            return moment_in(f"{constant_of(given[0])}{zone}")
    raise ValueError


def _arithmetic(node: Expression) -> Value:
    # The right side first, since a long sum of CASEs nests deeply on the left.
    right = None if isinstance(node, exp.Neg) else constant_of(node.expression)
    left = constant_of(node.this)
    if isinstance(node, exp.Neg) and type(left) in (int, float):
        return -left  # type: ignore[operator]
    if isinstance(left, str) and isinstance(right, str) and not isinstance(node, exp.Div):
        return left + right
    if isinstance(node, exp.Div) and isinstance(left, float) and isinstance(right, int):
        return left / right
    raise ValueError


def moment_in(text: str) -> datetime:
    return datetime.fromisoformat(text.replace(" UTC", "Z").replace(" +", "+"))


def cast(value: Value, node: Expression) -> Value:
    to = node.to.this
    if value is None:
        return None
    digits = len(found[1]) if (found := re.search(r"\.(\d+)", str(value))) else 0
    lossless = map(str, range(digits, 13)) if to in exp.DataType.TEMPORAL_TYPES else ["MAX"]
    sizes = {size.name.upper() for size in node.to.expressions} - set(lossless)
    if sizes and not (to in TEXTS and min(map(int, sizes)) >= len(str(value).encode())):
        raise ValueError
    if is_double(node) and isinstance(value, str | int | float):
        return float(value)
    if to in DATES:
        return date.fromisoformat(str(value))
    if to in exp.DataType.TEMPORAL_TYPES:
        return moment_in(str(value))
    if to in (TYPE.BIT, TYPE.BOOLEAN) and value in (0, 1):
        return bool(value)
    if (to in TEXTS and isinstance(value, str)) or (to in WHOLES and isinstance(value, int)):
        return value
    raise ValueError
