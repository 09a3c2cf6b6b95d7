"""Tells whether what a user gave as a table is in a database or in many files, and where."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treerules.common.errors import ArgumentError, DataError
from treerules.data.frames import is_from
from treerules.data.sql.connections import SCHEMES, require_escaped, shown_url

_MARKS = {"sqlite": (0, b"SQLite format 3\0"), "duckdb": (8, b"DUCK")}
_LIBRARIES = {
    "sqlite3": "sqlite",
    **dict.fromkeys(("duckdb", "_duckdb"), "duckdb"),
    "psycopg": "postgres",
    "pymysql": "mysql",
    "pyspark": "spark",
}
_DATA_FILE = re.compile(r"(?i).*\.(parquet|pq|[ct]sv(\.gz)?)")
_JSON_LINES_FILE = re.compile(r"(?i).*\.(jsonl|ndjson)(\.gz)?")


@dataclass(frozen=True)
class Database:
    """A table or a query that stays in its database. Make one with `treerules.database`.

    `place` is a URL, a path, a connection, a relation, a data frame, or a list of Parquet files.
    """

    engine: str
    place: Any = field(repr=False)
    name: str
    table: str | Sequence[str] | None = None
    query: str | None = field(default=None, repr=False)


def located(place: Any, table: str | Sequence[str] | None, query: str | None) -> Database | None:
    """None for anything that is not a database. A path or a URL may end in #TABLE."""
    if table is not None and query is not None:
        raise ArgumentError("give a table or a query, not both")
    if isinstance(place, Database):
        return place
    if is_from("sqlalchemy", place):
        url = getattr(place, "engine", place).url
        url = url.set(drivername=url.get_backend_name())
        place = url.database if url.drivername in _MARKS else url.render_as_string(False)
    if not isinstance(place, str | os.PathLike):
        engine = next((own for name, own in _LIBRARIES.items() if is_from(name, place)), None)
        if engine is None and hasattr(place, "cursor") and hasattr(place, "rollback"):
            raise ArgumentError(
                "a connection must be sqlite3's, duckdb's, psycopg 3's or pymysql's; or give a URL"
            )
        return Database(engine, place, f"the {engine} table", table, query) if engine else None
    text = os.fspath(place)
    if "#" in text.rpartition("@")[2] and not os.path.exists(text):  # noqa: PTH110
        before, _, named = text.rpartition("#")
        if found := located(before, named, None):
            return found
    if match := re.match(r"([A-Za-z][\w+]+)://", text):
        scheme = match[1].lower().partition("+")[0]
        if scheme in _MARKS:
            return located(text[match.end() + 1 :], table, query)
        if SCHEMES.get(scheme) not in ("postgres", "mysql"):
            raise DataError(
                f"cannot read a {scheme}:// URL; give a postgres:// or mysql:// one, or a file"
            )
        require_escaped(url := scheme + text[match.end(1) :])
        return Database(SCHEMES[scheme], url, shown_url(url), table, query)
    start = _start_of(text)
    engine = next((own for own, (at, mark) in _MARKS.items() if start[at:].startswith(mark)), None)
    return Database(engine, Path(text), text, table, query) if engine else None


def _start_of(path: str) -> bytes:
    """Nothing for a pipe, which must not be read twice; reading will name any fault."""
    try:
        if not Path(path).is_file():
            return b""
        with Path(path).open("rb") as file:
            return file.read(16)
    except (OSError, ValueError):
        return b""


def is_parquet(path: str) -> bool:
    return _start_of(path).startswith(b"PAR1")


def files_in(place: Any) -> list[str] | None:
    """Of a folder or a glob, in the order of their names. None for anything else."""
    if not isinstance(place, str | os.PathLike) or (name := os.fspath(place)) == "-":
        return None
    if os.path.isdir(name):  # noqa: PTH112
        inside = (own.relative_to(name) for own in Path(name).rglob("*") if own.is_file())
        # Writers keep their logs and unfinished files under such names.
        shown = [
            str(Path(name, own)) for own in inside if not any(part[0] in "._" for part in own.parts)
        ]
        # Beside other tables, JSON Lines is more likely a log than a part.
        found = [*filter(_DATA_FILE.fullmatch, shown)] or [
            *filter(_JSON_LINES_FILE.fullmatch, shown)
        ]
        if Path(name, "_delta_log").exists():
            raise DataError(
                f"{name} is a Delta table, whose files include deleted rows; read it through Spark"
            )
    elif re.search(r"[*?\[]", name) and not os.path.exists(name):  # noqa: PTH110
        found = [own for own in glob.glob(name, recursive=True) if Path(own).is_file()]  # noqa: PTH207
    else:
        return None
    if not found:
        raise DataError(f"{name} has no Parquet or CSV files, and no JSON Lines")
    if 0 < len(others := [own for own in found if not is_parquet(own)]) < len(found):
        raise DataError(
            f"{name} has Parquet files, but {min(others)} is not one; remove it, or give a glob "
            "that leaves it out"
        )
    return sorted(found)


def source_of(data: Any, options: Mapping[str, Any]) -> tuple[Database | None, list[str]]:
    """A database, or else the text files of a folder or a glob; neither for anything else.

    Many Parquet files are a database too, which DuckDB reads.
    """
    table, query = options["from_table"], options["query"]
    if found := located(data, table, query):
        return found, []
    if (table or query) and isinstance(data, str | os.PathLike) and os.path.exists(data):  # noqa: PTH110
        raise DataError(
            f"{data} is not a SQLite or DuckDB file, so it has no table or query to choose"
        )
    files = files_in(data) or []
    if files and is_parquet(files[0]):
        return Database("parquet", files, os.fspath(data)), []
    return None, files


def for_second_table(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of the first, less those that name it."""
    return {name: value for name, value in options.items() if name not in ("from_table", "query")}
