"""SQLite and DuckDB, which also serves Parquet files."""

import glob
import re
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet

from treerules.common.errors import DataError
from treerules.data.databases.locating import Database
from treerules.data.databases.sessions import ARROW_TYPES, BATCH_ROWS, Session, batches_from
from treerules.data.folders import keys_of, odd_column
from treerules.data.sql.connections import driver
from treerules.data.sql.literals import LINE_BREAK_IN_NAME, string_literal
from treerules.data.sql.storage import Storage

# Past this, DuckDB works on disk.
DUCKDB_MEMORY = "1GB"
STEPS_BETWEEN_SIGNALS = 100_000
_KEY_FORMS = {
    "BIGINT": re.compile(r"0|-?[1-9][0-9]{0,17}"),
    "BOOLEAN": re.compile("(?i)true|false"),
    "DATE": re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}"),
}


class SqliteSession(Session):
    """Any cell may hold any type, so its text is read as a CSV file's is."""

    engine = "sqlite"

    def _open(self, database: Database) -> None:
        self.origin.is_untyped, self._connection = True, database.place
        if isinstance(database.place, Path):
            path = database.place.resolve()
            # In WAL mode any reader makes two files, and only one that may write can remove them.
            is_in_use = any(Path(f"{path}-{own}").exists() for own in ("wal", "journal"))
            mode = "ro" if is_in_use else "rw"
            self._connection = sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True)
            self.cleanup.callback(self._connection.close)
            self._connection.execute("PRAGMA query_only = ON")
            # Python sees Ctrl-C only when it is called.
            self._connection.set_progress_handler(lambda: 0, STEPS_BETWEEN_SIGNALS)
            self._connection.execute("BEGIN")
        elif not self._values("PRAGMA query_only")[0][0]:
            self._connection.execute("PRAGMA query_only = ON")
            self.cleanup.callback(self._connection.execute, "PRAGMA query_only = OFF")

    def _cursor(self, query: str) -> Any:
        cursor = self._connection.cursor()
        cursor.row_factory = None
        return closing(cursor.execute(query))

    def _values(self, query: str) -> list[Any]:
        with self._cursor(query) as cursor:
            return list(cursor)

    def _table_names(self) -> list[str]:
        listed = self._values("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return [name for (name,) in listed if not name.startswith("sqlite_")]

    def _types(self) -> list[tuple[str, str]]:
        with self._cursor(f"SELECT * FROM {self.source} LIMIT 0") as cursor:
            names = [own[0] for own in cursor.description]
        widest = (
            "MAX(CASE typeof({}) WHEN 'blob' THEN 3 WHEN 'text' THEN 2 WHEN 'real' THEN 1 ELSE 0 "
            "END)"
        )
        (found,) = self._values(
            f"SELECT {', '.join(map(widest.format, map(self.column, names)))} FROM {self.source}"
        )
        return [
            (name, ("integer", "real", "text", "blob")[own or 0])
            for name, own in zip(names, found, strict=True)
        ]

    def read(self, name: str) -> str:
        column = self.column(name)
        if self.storage[name] is not Storage.TEXT:
            return column
        # Only `quote` keeps all the digits.
        as_text = f"CAST({column} AS TEXT)"
        return f"CASE typeof({column}) WHEN 'real' THEN quote({column}) ELSE {as_text} END"

    def typed(self, name: str, cells: Any) -> Any:
        kind = (ARROW_TYPES | {Storage.TEXT: pa.string()}).get(self.storage[name])
        return cells if kind is None else cells.cast(kind, safe=False)

    def _batches(self, query: str) -> Iterator[pa.Table]:
        with self._cursor(query) as cursor:
            yield from batches_from(cursor)


def _require_same_columns(files: list[str]) -> None:
    """DuckDB would take a column that a file lacks as empty there."""
    first = pyarrow.parquet.read_schema(files[0]).names
    for file in files[1:]:
        if odd := set(first).symmetric_difference(pyarrow.parquet.read_schema(file).names):
            raise odd_column(files[0], file, min(odd))


def _key_types(files: list[str], folder: str) -> dict[str, str]:
    """As they would be read beside CSV files. DuckDB's own guess differs among its versions."""
    keys, types = [keys_of(own, folder) for own in files], {}
    for key in keys[0]:
        values = {value for own in keys if (value := own.get(key)) is not None}
        fitting = (name for name, form in _KEY_FORMS.items() if all(map(form.fullmatch, values)))
        types[key] = next(fitting, "VARCHAR")
    return types


class DuckdbSession(Session):
    engine = "duckdb"
    _files = ""
    _sql: Callable[[str], Any]
    _connection: Any = None

    def _open(self, database: Database) -> str | None:
        place = database.place
        if hasattr(place, "select_dtypes"):
            view = f"treerules_{uuid4().hex}"
            self._sql = lambda query: place.query(view, query)
            self.cleanup.callback(self._sql, f"DROP VIEW IF EXISTS {view}")
            return view
        if not isinstance(place, Path | list):
            self._connection, self._sql = place, place.sql
            return None
        settings = {
            "temp_directory": self.cleanup.enter_context(TemporaryDirectory()),
            "memory_limit": DUCKDB_MEMORY,
            "threads": self.threads,
            "autoinstall_known_extensions": False,
        }
        connection = self.cleanup.enter_context(
            closing(driver("duckdb", "duckdb").connect(config=settings))
        )
        connection.execute("SET enable_progress_bar = false")
        self._connection, self._sql = connection, connection.sql
        if isinstance(place, Path):
            connection.execute(
                f"ATTACH {string_literal(str(place), self.dialect)} AS file (READ_ONLY); USE file"
            )
            return None
        _require_same_columns(place)
        # It would keep every byte that it reads, up to its limit.
        connection.execute("SET enable_external_file_cache = false")
        listed = ", ".join(string_literal(glob.escape(own), self.dialect) for own in place)
        types = _key_types(place, database.name)
        named = (f"{string_literal(key, self.dialect)}: '{own}'" for key, own in types.items())
        keys = f"hive_types = {{{', '.join(named)}}}" if types else "hive_partitioning = false"
        self._files = f"read_parquet([{listed}], union_by_name = true, {keys})"
        return self._files

    def _table_names(self) -> list[str]:
        return [name for (name,) in self._sql("SHOW TABLES").fetchall()]

    def _types(self) -> list[tuple[str, str]]:
        found = self._sql(f"SELECT * FROM {self.source}")
        if found is None:
            raise DataError("the query must be one SELECT")
        return list(zip(found.columns, map(str, found.types), strict=True))

    def read(self, name: str) -> str:
        is_text = self.types[name] in ("UUID", "INTERVAL", "BIT") or self.types[name][:4] == "ENUM"
        return f"CAST({self.column(name)} AS VARCHAR)" if is_text else super().read(name)

    def lottery(self, seed: int) -> tuple[str, str]:
        if not self._files or self.types.keys() & {"file_index", "file_row_number"}:
            return super().lottery(seed)
        # Numbering the rows in turn would take one thread.
        place = f"t.file_row_number + (CAST(t.file_index AS BIGINT) << 40) + {seed % 128 << 56}"
        return self.source, f"hash({place}) / 18446744073709551616e0"

    def fetch(self, query: str) -> pa.Table:
        with self.translating(), ThreadPoolExecutor(1) as pool:
            # This way of asking uses every thread.
            work = self._sql(query.replace(LINE_BREAK_IN_NAME, "\n")).to_arrow_table
            if self._connection is None:
                return work()
            try:
                return pool.submit(work).result()
            except KeyboardInterrupt:
                # By itself it would first finish a piece of work, which in a join may take minutes.
                self._connection.interrupt()
                raise

    def _batches(self, query: str) -> Iterator[pa.Table]:
        reader = self._sql(query).to_arrow_reader(BATCH_ROWS)
        yield pa.Table.from_batches(islice(reader, 1), reader.schema)
        yield from (pa.table(batch) for batch in reader)
