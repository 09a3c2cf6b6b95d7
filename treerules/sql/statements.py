"""Parses a SQL file that holds one expression or one query."""

import logging
import re
import sys
from itertools import accumulate
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from treerules.core.errors import LimitError, TreerulesError
from treerules.sql.dialects import DIALECTS, Dialect

MAX_SQL_CHARACTERS = 20_000_000
MAX_NESTING = 150
_NESTING = {"CASE": 1, "L_PAREN": 1, "END": -1, "R_PAREN": -1}
Expression = Any


class SqlError(TreerulesError):
    """SQL is malformed, or says something that rules cannot."""


def declared_dialect(text: str) -> str | None:
    """The dialect that one of our exports names on its first line."""
    match = re.search(r"/\* treerules model \w+, (\w+) \*/", text[:2000])
    return match[1] if match and match[1] in DIALECTS else None


def without_dbt(text: str) -> str:
    text = re.sub(r"""\{\{ *(?:ref|source)\([\w'", -]*\) *\}\}""", "dbt_source", text)
    return re.sub(r"(?m)^\{\{ *config\(.*\) *\}\}", "", text).replace('{{ "{" }}', "{")


def parse_statement(text: str, dialect: Dialect, path: str = "<sql>") -> Expression:
    """A bare expression, or a SELECT, which may have stood in a CREATE VIEW."""
    if len(text) > MAX_SQL_CHARACTERS:
        raise LimitError(f"{path} is over the limit of {MAX_SQL_CHARACTERS:,} characters of SQL")
    chatter = logging.getLogger("sqlglot")
    was_disabled, chatter.disabled = chatter.disabled, True
    try:
        grammar = sqlglot.Dialect.get_or_raise(dialect.grammar)
        tokens = grammar.tokenize(text)
        depths = accumulate(_NESTING.get(token.token_type.name, 0) for token in tokens)
        if max(depths, default=0) > MAX_NESTING:
            raise RecursionError
        # Its parser takes some twenty frames for each level.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 40 * MAX_NESTING))
        parsed = grammar.parser().parse(tokens, text)
    except RecursionError:
        raise LimitError(
            f"{path} nests too deeply (limit {MAX_NESTING}); join nested CASEs into chains of WHEN"
        ) from None
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        place = f"{path}:{first.get('line', 1)}:{first.get('col', 1)}"
        near = str(first.get("highlight", ""))[:40]
        raise SqlError(
            f"{place}: not valid {dialect.name} SQL near {near!r}; correct it, or give --dialect"
        ) from None
    except (SqlglotError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # sqlglot's parsers of single functions fail in their own ways on malformed arguments.
        raise SqlError(
            f"{path} is not valid {dialect.name} SQL; look for an unclosed quote or comment"
        ) from None
    finally:
        chatter.disabled = was_disabled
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


def retargeted(text: str, dialect: Dialect, table: str, key: str, alias: str) -> str:
    """The user's own characters as a query of `table` that also gives its `key` column."""
    text = without_dbt(text)
    statement = parse_statement(text, dialect)
    tokens = [
        token
        for token in sqlglot.tokenize(text, read=dialect.grammar)
        if token.token_type.name != "SEMICOLON"
    ]
    stop = tokens[-1].end + 1
    if not isinstance(statement, exp.Select):
        if isinstance(statement, exp.Alias):
            stop = tokens[-3 if tokens[-2].token_type.name == "ALIAS" else -2].end + 1
        return f"SELECT {key}, {text[:stop]} AS {alias} FROM {table}"
    sources = list(statement.find_all(exp.Table))
    if len(sources) != 1 or statement.ctes:
        raise SqlError(
            "the query must read one table, with no WITH; give just its CASE expression instead"
        )
    (source,) = sources
    start = next(token for token in tokens if token.token_type.name == "SELECT")
    name_start, name_stop = source.parts[0].meta["start"], source.parts[-1].meta["end"] + 1
    own_name = "" if source.alias else " " + text[source.parts[-1].meta["start"] : name_stop]
    has_all_columns = any(column.is_star for column in statement.expressions)
    columns = ("" if has_all_columns else f" {key},") + text[start.end + 1 : name_start]
    return f"SELECT{columns}{table}{own_name}{text[name_stop:stop]}"
