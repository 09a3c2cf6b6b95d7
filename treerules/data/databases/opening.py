"""Opens a database, or makes one of rows that come in batches."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet

from treerules.data.databases.embedded import DuckdbSession, SqliteSession
from treerules.data.databases.locating import Database
from treerules.data.databases.servers import MysqlSession, PostgresSession, SparkSession
from treerules.data.databases.sessions import Session
from treerules.data.options import ReadOptions

SESSIONS: dict[str, type[Session]] = {
    "sqlite": SqliteSession,
    "duckdb": DuckdbSession,
    "parquet": DuckdbSession,
    "postgres": PostgresSession,
    "mysql": MysqlSession,
    "spark": SparkSession,
}


@contextmanager
def opened(database: Database, options: ReadOptions, threads: int) -> Iterator[Session]:
    with ExitStack() as cleanup:
        yield SESSIONS[database.engine](database, options, threads, cleanup)


@contextmanager
def spilled(
    batches: Iterable[pa.Table], name: str, options: ReadOptions, threads: int
) -> Iterator[Session]:
    """For rows that only our own readers can read. They are kept in a private folder meanwhile."""
    with TemporaryDirectory() as folder:
        files = []
        for at, batch in enumerate(batches):
            files.append(str(Path(folder, f"{at}.parquet")))
            pyarrow.parquet.write_table(batch, files[-1])
        with opened(Database("parquet", files, name), options, threads) as session:
            yield session
