"""Tables that stay in their databases."""

from collections.abc import Sequence
from typing import Any

from treerules.common.arguments import public
from treerules.common.errors import ArgumentError
from treerules.data.databases.locating import Database, located


@public
def database(
    place: Any, *, table: str | Sequence[str] | None = None, query: str | None = None
) -> Database:
    """A table or a SELECT, to give wherever a table is taken. It is only ever read.

    `place` is a SQLite or DuckDB file, a postgres:// or mysql:// URL, a connection of sqlite3,
    duckdb, psycopg or pymysql, a SQLAlchemy engine, or a Spark session. Nothing is opened until the
    table is used. A DuckDB relation and a Spark data frame are tables as they are.
    """
    if (found := located(place, table, query)) is None:
        raise ArgumentError(
            "database: that is not a SQLite or DuckDB file, a postgres:// or mysql:// URL, or a "
            "connection"
        )
    return found
