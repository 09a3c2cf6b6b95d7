"""Parses SQL, within limits and with errors that name the place."""

import re
from itertools import accumulate
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token

from treerules.common.errors import LimitError, TreerulesError
from treerules.data.sql.dialects import DIALECTS, Dialect
from treerules.data.sql.nesting import NESTING, parse_in_pieces

MAX_SQL_CHARACTERS = 20_000_000
MAX_NESTING = 150
Expression = Any


class SqlError(TreerulesError):
    """SQL is malformed, or says something that rules cannot."""


class SqlSyntaxError(SqlError):
    """Another dialect might read it."""


def declared_dialect(text: str) -> str | None:
    """The dialect that one of our exports names on its first line."""
    match = re.search(r"/\* treerules model \w+, (\w+) \*/", text[:2000])
    return match[1] if match and match[1] in DIALECTS else None


def require_short(text: str, path: str) -> None:
    if len(text) > MAX_SQL_CHARACTERS:
        raise LimitError(f"{path} is over the limit of {MAX_SQL_CHARACTERS:,} characters of SQL")


def unclosed_error(place: str, dialect: Dialect) -> SqlSyntaxError:
    return SqlSyntaxError(
        f"{place}: not valid {dialect.name} SQL; look for an unclosed quote or comment"
    )


def parse_tokens(tokens: list[Token], text: str, dialect: Dialect, path: str) -> list[Expression]:
    try:
        depths = accumulate(NESTING.get(token.token_type.name, 0) for token in tokens)
        if max(depths, default=0) > MAX_NESTING:
            raise RecursionError
        return parse_in_pieces(sqlglot.Dialect.get_or_raise(dialect.grammar), tokens, text)
    except RecursionError:
        raise LimitError(
            f"{path} nests too deeply (limit {MAX_NESTING}); join nested CASEs into chains of WHEN"
        ) from None
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        place = f"{path}:{first.get('line', 1)}:{first.get('col', 1)}"
        near = str(first.get("highlight", ""))[:40]
        raise SqlSyntaxError(
            f"{place}: not valid {dialect.name} SQL near {near!r}; correct it, or give --dialect"
        ) from None
    except (SqlglotError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # sqlglot's parsers of single functions fail in their own ways on malformed arguments.
        raise SqlSyntaxError(
            f"{path}:{tokens[-1].line}: a function before this has arguments that are not valid "
            f"{dialect.name} SQL; correct them, or give --dialect"
        ) from None


def parse_statement(text: str, dialect: Dialect, path: str = "<sql>") -> Expression:
    """A bare expression, or a SELECT, which may have stood in a CREATE VIEW."""
    require_short(text, path)
    try:
        tokens = sqlglot.tokenize(text, read=dialect.grammar)
    except SqlglotError:
        raise unclosed_error(path, dialect) from None
    parsed = parse_tokens(tokens, text, dialect, path)
    statements = [s for s in parsed if s is not None and not isinstance(s, exp.Semicolon)]
    if len(statements) != 1:
        raise SqlError(f"{path} has {len(statements)} statements, but must have one")
    (statement,) = statements
    if isinstance(statement, exp.Create) and statement.kind == "VIEW" and statement.expression:
        statement = statement.expression.unnest()
    if not isinstance(
        statement, exp.Select | exp.Condition | exp.Alias | exp.Paren
    ) or statement.find(exp.Into, exp.DML):
        raise SqlError(f"{path} must hold a CASE expression, a SELECT or a CREATE VIEW")
    return statement
