"""Points a user's own SQL at the table of probes."""

import sqlglot
from sqlglot import exp

from treerules.data.sql.dbt import without_dbt
from treerules.data.sql.dialects import Dialect
from treerules.data.sql.parsing import SqlError, parse_statement


def retargeted(text: str, dialect: Dialect, table: str, key: str, alias: str) -> str:
    """The user's own characters as a query of `table` that also gives its `key` column."""
    text = without_dbt(text, sqlglot.Dialect.get_or_raise(dialect.grammar))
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
