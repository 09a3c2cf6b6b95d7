"""Names and values as SQL that reads back as exactly the same thing."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from fractions import Fraction

from treerules.common.errors import TreerulesError
from treerules.data.sql.dialects import Dialect, Escapes
from treerules.model.features import Category
from treerules.model.language.spelling import visible

# Stands in until the text is laid out, so that indenting never changes a name.
LINE_BREAK_IN_NAME = "\ud800"
# Starts the text in a branch of ours that is never taken.
GUARD = "treerules: "
_TABLE_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[[^\]]+\]|[^."`]+'


def cannot_hold(dialect: Dialect, what: str) -> TreerulesError:
    return TreerulesError(f"{dialect.name} cannot hold {what}; change it in the rule file")


def quote_name(name: str, dialect: Dialect) -> str:
    if not name or re.search(dialect.forbidden_in_names, name):
        raise cannot_hold(dialect, f"the name {name!r}")
    if re.fullmatch(dialect.capitalised, name):
        name = name.upper()
    opening, closing = dialect.name_quotes[0], dialect.name_quotes[1]
    if dialect.names_take_backslashes:
        return opening + _with_backslashes(name, closing, dialect) + closing
    quoted = opening + name.replace(closing, closing * 2) + closing
    if "${" in name and "$" in dialect.unsafe:
        return f"IDENTIFIER({string_literal(quoted, dialect)})"
    return quoted.replace("\n", LINE_BREAK_IN_NAME)


def quote_table(table: str | Sequence[str], dialect: Dialect) -> str:
    """Dots separate a schema from a table, except inside quotes or between a sequence's parts."""
    parts = table
    if isinstance(table, str):
        if not re.fullmatch(rf"(?:{_TABLE_PART})(?:\.(?:{_TABLE_PART}))*", table):
            raise TreerulesError(
                f"{table!r} is not a table name; write it as table or schema.table"
            )
        parts = [
            part[1:-1].replace(part[-1] * 2, part[-1])
            if part[0] + part[-1] in ('""', "``", "[]")
            else part
            for part in re.findall(_TABLE_PART, table)
        ]
    if dialect.forbidden_in_tables:
        dialect = replace(dialect, forbidden_in_names=dialect.forbidden_in_tables)
    return ".".join(quote_name(part, dialect) for part in parts)


def require_distinct(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        quoted = quote_name(name, dialect)[1:-1].replace(LINE_BREAK_IN_NAME, "\n")
        key = quoted.encode().lower() if dialect.names_ignore_case else quoted.encode()
        if (other := seen.setdefault(key[: dialect.max_name_bytes], name)) != name:
            raise cannot_hold(dialect, f"both {other!r} and {name!r}, which to it are one column")


def _with_backslashes(text: str, quote: str, dialect: Dialect) -> str:
    def escape(match: re.Match[str]) -> str:
        return (
            "\\" + match[0]
            if match[0] in ("\\", quote)
            else dialect.character.format(ord(match[0]))
        )

    return re.sub(rf"[\x00-\x1f\x7f\\{quote}{re.escape(dialect.unsafe)}]", escape, text)


def string_literal(text: str, dialect: Dialect) -> str:
    if set(text) & set(dialect.forbidden) or not (text or dialect.has_empty_string):
        raise cannot_hold(dialect, f"the text {text!r}")
    if dialect.escapes is Escapes.BACKSLASH:
        return "'" + _with_backslashes(text, "'", dialect) + "'"
    pieces = re.split(rf"([\x00-\x1f\x7f{re.escape(dialect.unsafe)}])", text)
    if len(pieces) > 1 and dialect.escapes is Escapes.HEX:
        return dialect.string.format(f" X'{text.encode().hex()}'")
    spelled = [
        dialect.character.format(ord(piece))
        if at % 2
        else dialect.string.format("'" + piece.replace("'", "''") + "'")
        for at, piece in enumerate(pieces)
        if piece or len(pieces) == 1
    ]
    return spelled[0] if len(spelled) == 1 else f"({dialect.concatenation.join(spelled)})"


def _digits(number: float, dialect: Dialect) -> str:
    """With an exponent, since a bare decimal is a fixed-point number to most engines."""
    if number and not dialect.magnitudes[0] <= abs(number) <= dialect.magnitudes[1]:
        raise cannot_hold(dialect, f"the number {number!r}")
    text = repr(number)
    if dialect.rounds_twice and not (number.is_integer() and abs(number) < 2**53):
        # SQLite before 3.43 does, which is harmless only well away from halfway to the next.
        if abs(number) < 1e-290:
            return f"({_digits(number * 2.0**248, dialect)}{' / 4611686018427387904' * 4})"
        gap = min(math.ulp(number), abs(number - math.nextafter(number, 0)))
        if abs(Fraction(text) - Fraction(number)) > Fraction(gap) * Fraction(9, 20):
            text = f"{number:.16e}"
    return text.replace("e+", "e") if "e" in text else text.removesuffix(".0") + "e0"


def threshold_literal(number: float, dialect: Dialect) -> str:
    is_small_integer = number.is_integer() and abs(number) < 2**31
    return dialect.threshold.format(int(number) if is_small_integer else _digits(number, dialect))


def moment_literal(moment: date | datetime, dialect: Dialect) -> str:
    if not dialect.years[0] <= moment.year <= dialect.years[1]:
        raise cannot_hold(dialect, f"a date in the year {moment.year}")
    if not isinstance(moment, datetime):
        return dialect.date_literal.format(moment.isoformat())
    text = moment.replace(tzinfo=None).isoformat(" ")
    if dialect.timestamps_are_text:
        # It compares text, so a moment must be spelled no longer than any equal one.
        text = (
            text.rstrip("0")
            if moment.microsecond
            else text.removesuffix(":00").removesuffix(" 00:00")
        )
    return (dialect.utc_literal if moment.tzinfo else dialect.timestamp_literal).format(text)


def result_literal(value: Category | float, dialect: Dialect) -> str:
    if isinstance(value, str):
        return string_literal(value, dialect)
    if isinstance(value, bool):
        return dialect.booleans[value]
    return (
        dialect.double.format(_digits(value, dialect)) if isinstance(value, float) else str(value)
    )


def comment(text: str) -> str:
    """Safe after `--`: one line, with no variable for Spark and no backslash to continue it."""
    return visible(text).replace("${", "$ {").rstrip("\\")
