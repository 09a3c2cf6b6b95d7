"""PostgreSQL, MySQL and Spark. A user's own connection is left as it was found."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.csv

from treerules.data.databases.locating import Database
from treerules.data.databases.sessions import ARROW_TYPES, Session, batches_from
from treerules.data.sql.connections import connect_mysql, connect_postgres, driver
from treerules.data.sql.dialects import MYSQL_REAL_DATE
from treerules.data.sql.storage import MYSQL_IN_UTC, Storage, storage_of

BATCH_BYTES = 1 << 24
_POSTGRES_SETTINGS = {
    "transaction_read_only": "on",
    "jit": "off",
    "extra_float_digits": "3",
    "DateStyle": "'ISO, YMD'",
    # So that the rows come in one order each time, and a sample can be drawn again.
    "synchronize_seqscans": "off",
}
_MYSQL_TYPES = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), "integer"),
    **{0: "decimal", 246: "decimal", 4: "float", 5: "double", 7: "timestamp", 10: "date"},
    **{12: "datetime", 16: "bit", 11: "time", 245: "json", 255: "geometry"},
}
_IN_TRANSACTION, _BINARY = 1, 63


def _quietly(action: Any, *arguments: Any) -> None:
    """After a connection has dropped, the server has undone everything already."""
    with suppress(Exception):
        action(*arguments)


def _as_far_as_possible(cells: Any, kind: pa.DataType) -> Any:
    """A value such as the date 'infinity' is left for our readers to name, if it is ever needed."""
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return cells.cast(pa.string())


class PostgresSession(Session):
    engine = "postgres"

    def _open(self, database: Database) -> None:
        self._connection = connection = connect_postgres(self._url) if self._url else database.place
        if self._url:
            self.cleanup.callback(connection.close)
        is_idle = connection.info.transaction_status.name == "IDLE"
        transaction = ExitStack()
        self.cleanup.callback(_quietly, transaction.close)
        transaction.enter_context(connection.transaction(force_rollback=True))
        settings = [f"SET LOCAL {name} = {own}" for name, own in _POSTGRES_SETTINGS.items()]
        if is_idle:
            settings.insert(0, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self._cursor().execute("; ".join(settings))

    def _cursor(self) -> Any:
        return self._connection.cursor(row_factory=driver("psycopg.rows", "psycopg").tuple_row)

    def _table_names(self) -> list[str]:
        schemas = "table_schema = ANY(current_schemas(false))"
        listed = self._cursor().execute(
            f"SELECT table_name FROM information_schema.tables WHERE {schemas}"
        )
        return sorted(name for (name,) in listed)

    def _described(self, query: str) -> list[tuple[str, str]]:
        columns = self._cursor().execute(f"SELECT * FROM ({query}) q LIMIT 0").description
        names = (
            "SELECT oid, CASE typtype WHEN 'e' THEN 'enum' ELSE CAST(typname AS text) END FROM "
            "pg_type WHERE oid = ANY(%s)"
        )
        known = dict(self._cursor().execute(names, [[own.type_code for own in columns]]))
        return [(own.name, known[own.type_code]) for own in columns]

    def _types(self) -> list[tuple[str, str]]:
        return self._described(f"SELECT * FROM {self.source}")

    def read(self, name: str) -> str:
        is_other = self.storage[name] is Storage.OTHER
        return f"CAST({self.column(name)} AS text)" if is_other else super().read(name)

    def typed(self, name: str, cells: Any) -> Any:
        is_time = self.storage[name] in (Storage.DATE, Storage.TIMESTAMP, Storage.INSTANT)
        return _as_far_as_possible(cells, ARROW_TYPES[self.storage[name]]) if is_time else cells

    def lottery(self, seed: int) -> tuple[str, str]:
        with self.translating():
            self._cursor().execute("SET LOCAL max_parallel_workers_per_gather = 0")
        return super().lottery(seed)

    def _batches(self, query: str) -> Iterator[pa.Table]:
        """As CSV, which Arrow reads many times faster than Python builds rows."""
        described = self._described(query)
        kinds = {own: ARROW_TYPES[own] for own in (Storage.NUMBER, Storage.INTEGER)}
        kinds[Storage.BOOLEAN] = pa.bool_()
        types = [
            pa.float32()
            if own == "float4"
            else kinds.get(storage_of(own, self.engine), pa.string())
            for _, own in described
        ]
        schema = pa.schema([(f"c{at}", own) for at, own in enumerate(types)])
        converting = pyarrow.csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )

        def parsed(text: bytearray) -> pa.Table:
            rows = schema.empty_table()
            if text:
                reading = pyarrow.csv.ReadOptions(
                    column_names=schema.names, block_size=len(text) + 1
                )
                parsing = pyarrow.csv.ParseOptions(
                    newlines_in_values=True, ignore_empty_lines=False
                )
                rows = pyarrow.csv.read_csv(io.BytesIO(text), reading, parsing, converting)
            return rows.rename_columns([name for name, _ in described])

        text = bytearray()
        with self._cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')") as copy:
            for row in copy:
                if len(text) > BATCH_BYTES:
                    yield parsed(text)
                    text = bytearray()
                text += row
        yield parsed(text)


class MysqlSession(Session):
    engine = "mysql"

    def _open(self, database: Database) -> None:
        self._connection = connection = connect_mysql(self._url) if self._url else database.place
        if self._url:
            self.cleanup.callback(_quietly, connection.close)
            # A reader may pause for long between batches.
            connection.query("SET SESSION net_write_timeout = 3600")
        else:
            # Only a statement brings the driver's idea of this up to date.
            connection.query("DO 0")
        if not connection.server_status & _IN_TRANSACTION:
            connection.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            self.cleanup.callback(_quietly, connection.rollback)

    def _cursor(self, query: str) -> Any:
        cursor = self._connection.cursor(driver("pymysql.cursors", "pymysql").SSCursor)
        cursor.execute(query)
        return cursor

    def _table_names(self) -> list[str]:
        if not self._connection.db:
            return []
        return [name for (name,) in self._cursor("SHOW TABLES").fetchall()]

    def _types(self) -> list[tuple[str, str]]:
        (cursor := self._cursor(f"SELECT * FROM {self.source} LIMIT 0")).fetchall()
        return [
            (
                own.name,
                _MYSQL_TYPES.get(own.type_code, "blob" if own.charsetnr == _BINARY else "text"),
            )
            for own in cursor._result.fields
        ]

    def read(self, name: str) -> str:
        patterns = {
            # It would send only six digits.
            "float": "CAST({} AS DOUBLE)",
            "timestamp": MYSQL_IN_UTC,
            **dict.fromkeys(("date", "datetime"), MYSQL_REAL_DATE),
            "bit": "{} + 0",
            "blob": "HEX({})",
        }
        is_other = self.storage[name] is Storage.OTHER
        return patterns.get(self.types[name], "CAST({} AS CHAR)" if is_other else "{}").format(
            self.column(name)
        )

    def typed(self, name: str, cells: Any) -> Any:
        kinds = ARROW_TYPES | {Storage.BOOLEAN: pa.bool_()}
        return _as_far_as_possible(cells, kinds.get(self.storage[name], pa.string()))

    def lottery(self, seed: int) -> tuple[str, str]:
        return self.source, f"RAND({seed % 2**31})"

    def _batches(self, query: str) -> Iterator[pa.Table]:
        thread = self._connection.thread_id()
        try:
            yield from batches_from(self._cursor(query))
        except (KeyboardInterrupt, GeneratorExit):
            # The server would go on until it next had a row to send.
            if self._url:
                with suppress(Exception), connect_mysql(self._url) as other:
                    other.query(f"KILL {thread}")
            raise


class SparkSession(Session):
    engine = "spark"

    def _open(self, database: Database) -> str | None:
        frame = database.place
        self._spark = getattr(frame, "sparkSession", frame)
        if frame is self._spark:
            return None
        view = f"treerules_{uuid4().hex}"
        frame.createTempView(view)
        self.cleanup.callback(_quietly, self._forget, view, frame)
        return view

    def _forget(self, view: str, frame: Any) -> None:
        """Dropping a view also takes its frame out of the cache."""
        level = frame.storageLevel
        self._spark.catalog.dropTempView(view)
        if level.useMemory or level.useDisk:
            frame.persist(level)

    def _table_names(self) -> list[str]:
        return [own.name for own in self._spark.catalog.listTables()]

    def _types(self) -> list[tuple[str, str]]:
        fields = self._spark.sql(f"SELECT * FROM {self.source}").schema.fields
        return [
            (
                own.name,
                own.metadata.get("__CHAR_VARCHAR_TYPE_STRING") or own.dataType.simpleString(),
            )
            for own in fields
        ]

    def lottery(self, seed: int) -> tuple[str, str]:
        return self.source, f"rand({seed % 2**31})"

    def _batches(self, query: str) -> Iterator[pa.Table]:
        yield self._spark.sql(query).toArrow()
