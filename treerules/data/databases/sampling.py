"""Has an engine draw a sample that can be drawn again, keeps rare labels, and is weighted back."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from treerules.common.errors import DataError
from treerules.common.names import unused_name
from treerules.data.databases.sessions import Session
from treerules.data.roles import read_weights
from treerules.data.sql.literals import result_literal, string_literal
from treerules.data.sql.storage import Storage
from treerules.data.table import Table
from treerules.model.dataset import MAX_LABELS

# A target with more values than this among its first rows is a number, with nothing rare to keep.
FIRST_ROWS, MANY_VALUES = 10_000, 256
# Each label gets at least this share of what it would if all had as many rows.
SHARE_OF_EVEN = 0.25


@dataclass(frozen=True)
class Population:
    """`sizes` are the rows with each value of the target, if it has few."""

    session: Session
    target: str
    n_rows: int
    sizes: dict[Any, int]

    @classmethod
    def of(cls, session: Session, target: str) -> "Population":
        key, source = session.key(target), session.source
        first = (
            f"SELECT COUNT(DISTINCT v) FROM (SELECT {key} AS v FROM {source} LIMIT {FIRST_ROWS}) q"
        )
        if session.fetch(first)[0][0].as_py() <= MANY_VALUES:
            rows = f"(SELECT {key} AS v FROM {source}) q"
            found = session.fetch(
                f"SELECT v, COUNT(*) AS n FROM {rows} GROUP BY v LIMIT {MAX_LABELS + 2}"
            )
            labels = session.typed(target, found["v"]).to_pylist()
            sizes = dict(zip(labels, found["n"].to_pylist(), strict=True))
            if found.num_rows <= MAX_LABELS + 1:
                return cls(session, target, sum(sizes.values()), sizes)
        return cls(session, target, session.n_rows, {})

    def rates(self, n_wanted: int) -> tuple[float, dict[Any, float]]:
        """The usual chance of a row's being drawn, and the higher one of each rare label."""
        usual = min(1.0, n_wanted / max(1, self.n_rows - self.sizes.get(None, 0)))
        labels = sorted(own for own in self.sizes if own is not None and own == own)
        least = SHARE_OF_EVEN * n_wanted / max(1, len(labels))
        rates = {own: min(1.0, least / self.sizes[own]) for own in labels}
        return usual, {own: rate for own, rate in rates.items() if rate > usual}

    def sample(
        self, n_wanted: int, seed: int, names: Collection[str], weights: str | None
    ) -> tuple[Table, str | None]:
        """Also gives the column of weights, if there is one."""
        session, known = self.session, self.n_rows - self.sizes.get(None, 0)
        if not known:
            raise DataError(
                f"{session.heading.place(self.target)}: every value of the target is missing"
            )
        usual, rates = self.rates(n_wanted)
        rate = result_literal(usual, session.dialect)
        if rates:
            ways = (
                f"WHEN {self._is(own)} THEN {result_literal(r, session.dialect)}"
                for own, r in rates.items()
            )
            rate = f"CASE {' '.join(ways)} ELSE {rate} END"
        source, ticket = session.lottery(seed)
        source += f" WHERE {ticket} < {rate} AND {session.column(self.target)} IS NOT NULL"
        chance = unused_name("chance", session.types)
        table = session.whole(names, {chance: rate} if rates else {}, source)
        if not rates:
            return table, weights
        scaled = (read_weights(table, weights) if weights else 1.0) / table.cells(chance).to_numpy()
        return _with_weights(table, weights or chance, scaled, chance), weights or chance

    def _is(self, label: Any) -> str:
        session, dialect = self.session, self.session.dialect
        if isinstance(label, str):
            return f"{session.key(self.target)} = {string_literal(label, dialect)}"
        is_whole = session.storage[self.target] in (Storage.INTEGER, Storage.BOOLEAN)
        read = session.read(self.target)
        if not is_whole:
            read, label = dialect.number.format(read), float(label)
        return f"{read} = {result_literal(label, dialect)}"


def _with_weights(table: Table, name: str, weights: Any, chance: str) -> Table:
    names = [own for own in table.names if own != chance or own == name]
    return Table(
        names,
        lambda at: pa.array(weights) if names[at] == name else table.cells(names[at]),
        table.n_rows,
        table.origin,
    )
