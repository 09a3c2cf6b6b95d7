"""Runs one query on a throwaway table of rows. Nothing outlasts the call."""

import importlib
import json
import math
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet

from treerules.common.errors import TreerulesError
from treerules.data.sql.dialects import DIALECTS
from treerules.data.sql.literals import LINE_BREAK_IN_NAME, quote_name
from treerules.data.table import tuples_of

TABLE = "treerules_probe"
# Column names, and rows.
Answer = tuple[list[str], list[tuple[Any, ...]]]

_COLUMN_TYPES = {
    "sqlite": ("REAL", "INTEGER", "INTEGER", "TEXT", "TEXT", "TEXT", "TEXT"),
    "postgres": ("float8", "bigint", "boolean", "text", "date", "timestamp", "timestamptz"),
    "mysql": (
        "DOUBLE",
        "BIGINT",
        "BOOLEAN",
        "TEXT CHARACTER SET utf8mb4",
        "DATE",
        "DATETIME(6)",
        "DATETIME(6)",
    ),
}
_ARROW_TYPES = (
    pa.float64(),
    pa.int64(),
    pa.bool_(),
    pa.string(),
    pa.date32(),
    pa.timestamp("us"),
    pa.timestamp("us", "UTC"),
)


class EngineError(TreerulesError):
    """An engine could not be reached, or refused the code."""


def _driver(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise EngineError(f"this engine needs a driver: pip install '{package}'") from None


def _create(table: pa.Table, dialect: str) -> str:
    types = dict(zip(_ARROW_TYPES, _COLUMN_TYPES[dialect], strict=True))
    columns = ", ".join(
        f"{quote_name(f.name, DIALECTS[dialect])} {types[f.type]}" for f in table.schema
    )
    return f"CREATE TEMPORARY TABLE {TABLE} ({columns})".replace(LINE_BREAK_IN_NAME, "\n")


def _fetch(cursor: Any, query: str) -> Answer:
    cursor.execute(query)
    return [column[0] for column in cursor.description], list(cursor.fetchall())


def _as_text(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    return value.isoformat() if isinstance(value, date) else value


def _sqlite(table: pa.Table, query: str, url: str) -> Answer:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(_create(table, "sqlite"))
        marks = ", ".join("?" * table.num_columns)
        connection.executemany(
            f"INSERT INTO {TABLE} VALUES ({marks})",
            (tuple(map(_as_text, row)) for row in tuples_of(table)),
        )
        return _fetch(connection.cursor(), query)


def _duckdb(table: pa.Table, query: str, url: str) -> Answer:
    with _driver("duckdb", "duckdb").connect(
        config={"enable_external_access": False}
    ) as connection:
        connection.register(TABLE, table)
        result = pa.table(connection.sql(query))
        return result.column_names, tuples_of(result)


def _postgres(table: pa.Table, query: str, url: str) -> Answer:
    psycopg = _driver("psycopg", "psycopg[binary]")
    # Closing without a commit rolls everything back.
    with closing(psycopg.connect(url, connect_timeout=15, client_encoding="utf8")) as connection:
        cursor = connection.cursor()
        cursor.execute(_create(table, "postgres"))
        with cursor.copy(f"COPY {TABLE} FROM STDIN") as copy:
            for row in tuples_of(table):
                copy.write_row(row)
        cursor.execute(
            "SET LOCAL jit = off; SET LOCAL extra_float_digits = 3; SET TRANSACTION READ ONLY"
        )
        return _fetch(cursor, query)


def _mysql(table: pa.Table, query: str, url: str) -> Answer:
    parts = urlsplit(url)
    settings = {
        name: value for name, value in parse_qsl(parts.query) if name in ("unix_socket", "ssl_ca")
    }
    connection = _driver("pymysql", "pymysql").connect(
        host=parts.hostname,
        port=parts.port or 3306,
        user=unquote(parts.username or ""),
        password=unquote(parts.password or ""),
        database=unquote(parts.path.lstrip("/")) or None,
        charset="utf8mb4",
        connect_timeout=15,
        **settings,
    )
    with closing(connection):
        cursor = connection.cursor()
        cursor.execute(_create(table, "mysql"))
        cursor.executemany(
            f"INSERT INTO {TABLE} VALUES ({', '.join(['%s'] * table.num_columns)})",
            tuples_of(table),
        )
        cursor.execute("START TRANSACTION READ ONLY")
        return _fetch(cursor, query)


@contextmanager
def _as_parquet(table: pa.Table) -> Iterator[str]:
    """With plain column names, which the engine then renames."""
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "rows.parquet"))
        pyarrow.parquet.write_table(
            table.rename_columns([f"c{at}" for at in range(table.num_columns)]), path
        )
        yield path


def _clickhouse(table: pa.Table, query: str, url: str) -> Answer:
    dialect = DIALECTS["clickhouse"]
    session = _driver("chdb.session", "chdb").Session()
    with closing(session), _as_parquet(table) as path:
        session.query("SET session_timezone = 'UTC', prefer_column_name_to_alias = 1")
        columns = ", ".join(
            f"c{at} AS {quote_name(n, dialect)}" for at, n in enumerate(table.column_names)
        )
        session.query(f"CREATE TEMPORARY TABLE {TABLE} AS SELECT {columns} FROM file('{path}')")
        session.query(
            "SET prefer_column_name_to_alias = 0, output_format_json_quote_64bit_integers = 0"
        )
        result = json.loads(session.query(query, "JSONCompact").bytes(), parse_int=_json_integer)
    is_float = ["Float" in column["type"] for column in result["meta"]]
    rows = [
        tuple(float(v) if f and v is not None else v for v, f in zip(row, is_float, strict=True))
        for row in result["data"]
    ]
    return [column["name"] for column in result["meta"]], rows


def _json_integer(text: str) -> float:
    return int(text) if len(text) < 21 else float(text)


def _spark(table: pa.Table, query: str, url: str) -> Answer:
    sessions = _driver("pyspark.sql", "pyspark").SparkSession
    builder = sessions.builder.master("local[*]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.host", "127.0.0.1").config(
        "spark.ui.showConsoleProgress", "false"
    )
    # A session of its own, so that the view is not seen by any that the caller has open.
    session = (sessions.getActiveSession() or builder.getOrCreate()).newSession()
    with _as_parquet(table) as path:
        session.read.parquet(path).toDF(*table.column_names).createOrReplaceTempView(TABLE)
        result = session.sql(query)
        return result.columns, [tuple(row) for row in result.collect()]


@dataclass(frozen=True)
class Engine:
    """`dialect` also names it in messages, so that a URL and its password never appear."""

    dialect: str
    url: str = ""

    def __repr__(self) -> str:
        return f"Engine({self.dialect!r})"

    def run(self, table: pa.Table, query: str) -> Answer:
        try:
            return _RUNNERS[self.dialect](table, query, self.url)
        except TreerulesError:
            raise
        except Exception as error:  # Each driver has its own family of errors.
            message = self._without_password(str(error).strip())[:600]
        raise EngineError(f"{self.dialect}: {message}")

    def _without_password(self, message: str) -> str:
        secrets = re.findall(r"(?<=://)[^:/]*:(.*)@|password=([^&]*)", self.url)
        for secret in filter(None, (part for found in secrets for part in found)):
            # A driver may quote a malformed URL whole, or the pieces that it took it for.
            for piece in (secret, unquote(secret), *re.split("[@/?#:]", secret)):
                message = message.replace(piece, "***") if piece else message
        return message

    def can_store(self, value: object) -> bool:
        dialect = DIALECTS[self.dialect]
        if isinstance(value, float):
            return self.dialect != "mysql" or math.isfinite(value)
        if isinstance(value, date):
            return dialect.years[0] <= value.year <= dialect.years[1]
        return not (isinstance(value, str) and set(value) & set(dialect.forbidden))


_RUNNERS: dict[str, Callable[[pa.Table, str, str], Answer]] = {
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    "postgres": _postgres,
    "mysql": _mysql,
    "clickhouse": _clickhouse,
    "spark": _spark,
}
SCHEMES = {"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}
EMBEDDED = tuple(dialect for dialect in _RUNNERS if dialect not in SCHEMES)


def engine_named(name: str) -> Engine:
    """For one of `EMBEDDED`, or a URL with one of `SCHEMES`."""
    scheme, is_url, _ = name.partition("://")
    if is_url and scheme in SCHEMES:
        return Engine(SCHEMES[scheme], name)
    if name in SCHEMES:
        raise EngineError(
            f"{name} is a server, so give its URL: {name}://user:password@host/database"
        )
    return Engine(name)
