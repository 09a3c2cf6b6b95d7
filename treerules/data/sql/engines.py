"""Runs one query on a throwaway table of rows. Nothing outlasts the call."""

import json
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from treerules.data.sql.connections import (
    SCHEMES,
    EngineError,
    connect_mysql,
    connect_postgres,
    connect_trino,
    driver,
    require_escaped,
    translated,
)
from treerules.data.sql.dialects import DIALECTS
from treerules.data.sql.literals import LINE_BREAK_IN_NAME, quote_name
from treerules.data.table import tuples_of

TABLE = "treerules_probe"
# Column names, and rows.
Answer = tuple[list[str], list[tuple[Any, ...]]]

_COLUMN_TYPES = {
    "sqlite": ("REAL", "INTEGER", "INTEGER", "TEXT", "TEXT", "TEXT", "TEXT"),
    "postgres": ("float8", "bigint", "boolean", "text", "date", "timestamp", "timestamptz"),
    "trino": (
        *("DOUBLE", "BIGINT", "BOOLEAN", "VARCHAR", "DATE"),
        *("TIMESTAMP(6)", "TIMESTAMP(6) WITH TIME ZONE"),
    ),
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
    with driver("duckdb", "duckdb").connect(config={"enable_external_access": False}) as connection:
        connection.register(TABLE, table)
        result = pa.table(connection.sql(query))
        return result.column_names, tuples_of(result)


def _postgres(table: pa.Table, query: str, url: str) -> Answer:
    # Closing without a commit rolls everything back.
    with closing(connect_postgres(url)) as connection:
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
    with closing(connect_mysql(url)) as connection:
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
    session = driver("chdb.session", "chdb").Session()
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
    sessions = driver("pyspark.sql", "pyspark").SparkSession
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


def _trino(table: pa.Table, query: str, url: str) -> Answer:
    """It has no temporary tables, so the rows go in the query: as text, lest it fold them in."""
    dialect, types = DIALECTS["trino"], dict(zip(_ARROW_TYPES, _COLUMN_TYPES["trino"], strict=True))
    columns = ", ".join(
        f"CAST(cells[{at}] AS {types[own.type]}) AS {quote_name(own.name, dialect)}"
        for at, own in enumerate(table.schema, 1)
    ).replace(LINE_BREAK_IN_NAME, "\n")
    texts = [json.dumps(list(map(_as_trino_text, row))) for row in tuples_of(table)]
    room = (dialect.max_bytes or 0) - len(query) - len(columns) - 200
    size = max(1, room // (2 * max(map(len, texts), default=1)))
    rows: list[tuple[Any, ...]] = []
    with closing(connect_trino(url)) as connection:
        for start in range(0, max(1, len(texts)), size):
            listed = ",".join(texts[start : start + size]).replace("'", "''")
            source = f"UNNEST(CAST(JSON '[{listed}]' AS ARRAY(ARRAY(VARCHAR)))) u(cells)"
            names, found = _fetch(
                connection.cursor(), f"WITH {TABLE} AS (SELECT {columns} FROM {source}) {query}"
            )
            rows += map(tuple, found)
    return names, rows


def _as_trino_text(value: Any) -> str | None:
    if isinstance(value, float):
        return json.dumps(value)
    if isinstance(value, datetime) and value.tzinfo:
        return f"{_as_text(value)} UTC"
    return None if value is None else str(_as_text(value))


@dataclass(frozen=True)
class Engine:
    """`dialect` also names it in messages, so that a URL and its password never appear."""

    dialect: str
    url: str = ""

    def __repr__(self) -> str:
        return f"Engine({self.dialect!r})"

    def run(self, table: pa.Table, query: str) -> Answer:
        with translated(self.dialect, self.url):
            return _RUNNERS[self.dialect](table, query, self.url)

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
    "trino": _trino,
}
EMBEDDED = tuple(dialect for dialect in _RUNNERS if dialect not in SCHEMES)


def engine_named(name: str) -> Engine:
    """For one of `EMBEDDED`, or a URL with one of `SCHEMES`."""
    scheme, is_url, _ = name.partition("://")
    if is_url and scheme in SCHEMES:
        require_escaped(name)
        return Engine(SCHEMES[scheme], name)
    if name in SCHEMES:
        raise EngineError(
            f"{name} is a server, so give its URL: {name}://user:password@host/database"
        )
    return Engine(name)
