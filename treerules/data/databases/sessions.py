"""One table in an engine, open for reading. Each engine's own ways are in a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import Any

import pyarrow as pa

from treerules.common.errors import DataError, did_you_mean
from treerules.common.wording import first_few
from treerules.data.databases.locating import Database
from treerules.data.options import ReadOptions
from treerules.data.sql.connections import EngineError, translated
from treerules.data.sql.dialects import DIALECTS
from treerules.data.sql.literals import LINE_BREAK_IN_NAME, quote_name, quote_table
from treerules.data.sql.storage import Storage, storage_of
from treerules.data.table import Origin, Table

BATCH_ROWS = 100_000
ARROW_TYPES = {
    Storage.NUMBER: pa.float64(),
    Storage.INTEGER: pa.int64(),
    Storage.DATE: pa.date32(),
    Storage.TIMESTAMP: pa.timestamp("us"),
    Storage.INSTANT: pa.timestamp("us", "UTC"),
}


class Session(ABC):
    """Its queries call the table `t`. What it opens is closed by `cleanup`."""

    engine: str
    # What to add to the message if the table is not there.
    _hint = ""

    def __init__(
        self, database: Database, options: ReadOptions, threads: int, cleanup: ExitStack
    ) -> None:
        self.dialect, self.threads, self.cleanup = DIALECTS[self.engine], threads, cleanup
        self._url = database.place if isinstance(database.place, str) else ""
        self.origin = Origin(database.name, options, has_row_order=False)
        with translated(database.name, self._url):
            self.relation = self._open(database) or self._chosen(database)

    @abstractmethod
    def _open(self, database: Database) -> str | None:
        """Gives the relation, if the database is just one."""

    @abstractmethod
    def _types(self) -> list[tuple[str, str]]:
        """Each column's name, and its SQL type."""

    @abstractmethod
    def _batches(self, query: str) -> Iterator[pa.Table]:
        """At least one."""

    @abstractmethod
    def _table_names(self) -> list[str]: ...

    def _chosen(self, database: Database) -> str:
        if database.query is not None:
            return f"(\n{_one_query(database.query, self.dialect.grammar)}\n)"
        table, names = database.table, self._table_names()
        listed = (
            first_few(list(map(repr, names)), 15) or "in other schemas, if any: give SCHEMA.TABLE"
        )
        if table is None and len(names) != 1:
            raise DataError(
                f"{self.origin}: say what to read, with --table or --query (in Python, "
                f"treerules.database); its tables are {listed}"
            )
        table = names[0] if table is None else table
        self._hint = (
            "" if table in names else did_you_mean(table, names) or f"; its tables are {listed}"
        )
        self.origin.path = f"{self.origin}#{table if isinstance(table, str) else '.'.join(table)}"
        return quote_table([str(table)] if table in names else table, self.dialect)

    @property
    def source(self) -> str:
        return f"{self.relation} t"

    @cached_property
    def types(self) -> dict[str, str]:
        try:
            with self.translating():
                found = self._types()
        except EngineError as error:
            raise EngineError(
                f"{str(error).splitlines()[0]}{self._hint}" if self._hint else str(error)
            ) from None
        # This refuses a name that comes twice.
        Table([name for name, _ in found], lambda _: None, 0, self.origin)
        return dict(found)

    @cached_property
    def storage(self) -> dict[str, Storage]:
        return {name: storage_of(own, self.engine) for name, own in self.types.items()}

    @cached_property
    def heading(self) -> Table:
        """With the columns, and no rows."""
        return self.table_of(pa.table({}))

    @cached_property
    def n_rows(self) -> int:
        return int(self.fetch(f"SELECT COUNT(*) FROM {self.source}")[0][0].as_py())

    def translating(self) -> AbstractContextManager[None]:
        return translated(str(self.origin), self._url)

    def column(self, name: str) -> str:
        quoted = quote_name(name, self.dialect)
        return quoted if quoted.startswith("IDENTIFIER") else f"t.{quoted}"

    def read(self, name: str) -> str:
        """The column, as it must be asked for to arrive as exported SQL sees it."""
        is_padded = self.storage[name] is Storage.CHAR
        return (
            f"RTRIM({self.dialect.as_text.format(self.column(name))})"
            if is_padded
            else self.column(name)
        )

    def key(self, name: str) -> str:
        """To group by, so that no collation joins two values."""
        is_text = self.storage[name] in (Storage.TEXT, Storage.CHAR)
        return self.dialect.text.format(self.read(name)) if is_text else self.read(name)

    def typed(self, name: str, cells: Any) -> Any:
        """The cells of a column, where the driver does not give their type."""
        return cells

    def lottery(self, seed: int) -> tuple[str, str]:
        """A source, and a number from 0 to 1 for each of its rows that is the same every time."""
        # Multiples of the golden ratio spread evenly over any run of rows.
        place = f"(t.treerules_row + {seed * 7919 % 1_000_003}) % 2147483648"
        turn = f"({place} * 2654435761) % 4294967296"
        numbered = f"(SELECT t.*, ROW_NUMBER() OVER () AS treerules_row FROM {self.source}) t"
        return numbered, f"{turn} / 4294967296e0"

    def batches(self, query: str) -> Iterator[pa.Table]:
        with self.translating():
            yield from self._batches(query.replace(LINE_BREAK_IN_NAME, "\n"))

    def fetch(self, query: str) -> pa.Table:
        first, *others = self.batches(query)
        return pa.concat_tables([first, *others], promote_options="permissive") if others else first

    def tables(self, names: Collection[str] | None = None) -> Iterator[Table]:
        """A batch at a time."""
        wanted = self._wanted(names)
        for batch in self.batches(self._select(wanted, {}, self.source)):
            yield self.table_of(self._named(batch, wanted, ()))

    def whole(
        self,
        names: Collection[str] | None = None,
        added: Mapping[str, str] | None = None,
        source: str = "",
    ) -> Table:
        """Columns that are not among the `names` are empty. Those `added` come from expressions."""
        wanted, added = self._wanted(names), added or {}
        rows = self.fetch(self._select(wanted, added, source or self.source))
        return self.table_of(self._named(rows, wanted, list(added)))

    def table_of(self, rows: pa.Table) -> Table:
        """With every column of the table, and any others that the rows have."""
        given = dict(zip(rows.column_names, rows.columns, strict=True))
        names, n_rows = list(self.types | given), rows.num_rows
        return Table(
            names,
            lambda at: given[names[at]] if names[at] in given else pa.nulls(n_rows),
            n_rows,
            self.origin,
        )

    def _wanted(self, names: Collection[str] | None) -> list[str]:
        wanted = [name for name in self.types if names is None or name in names]
        return wanted or list(self.types)[:1]

    def _select(self, names: Sequence[str], added: Mapping[str, str], source: str) -> str:
        columns = (
            f"{own} AS c{at}" for at, own in enumerate([*map(self.read, names), *added.values()])
        )
        return f"SELECT {', '.join(columns)} FROM {source}"

    def _named(self, rows: pa.Table, names: Sequence[str], added: Sequence[str]) -> pa.Table:
        with self.translating():
            columns = list(map(self.typed, names, rows.columns))
        return pa.table([*columns, *rows.columns[len(names) :]], [*names, *added])


def _one_query(query: str, grammar: str) -> str:
    """In brackets, only a query can stand; so one statement can change nothing."""
    import sqlglot

    tokens = sqlglot.tokenize(query, read=grammar)
    while tokens and tokens[-1].token_type.name == "SEMICOLON":
        tokens.pop()
    is_one = tokens and not any(token.token_type.name == "SEMICOLON" for token in tokens)
    if not is_one or tokens[0].text.upper() in ("INSERT", "UPDATE", "DELETE", "CREATE", "DROP"):
        raise DataError("the query must be one SELECT")
    return query[: tokens[-1].end + 1]


def batches_from(cursor: Any) -> Iterator[pa.Table]:
    """For a driver that gives rows of Python values."""
    names = [own[0] for own in cursor.description]
    rows = cursor.fetchmany(BATCH_ROWS)
    while True:
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        yield pa.table(list(map(_cells, columns)), names)
        if not (rows := cursor.fetchmany(BATCH_ROWS)):
            return


def _cells(values: Sequence[Any]) -> pa.Array:
    try:
        cells = pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if own is None else str(own) for own in values], pa.string())
    # Through text, because only that rounds to the nearest float64.
    return cells.cast(pa.string()).cast(pa.float64()) if pa.types.is_decimal(cells.type) else cells
