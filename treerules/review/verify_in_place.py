"""Runs exported SQL on the user's own table, and checks how its columns are stored."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from treerules.common.errors import DataError, TreerulesError
from treerules.data.databases.sessions import Session
from treerules.data.encoding import Encoder
from treerules.data.sql.connections import EngineError
from treerules.data.sql.engines import TABLE
from treerules.data.sql.literals import GUARD, result_literal
from treerules.data.sql.storage import Storage, natural_storages
from treerules.data.table import Table, values_of
from treerules.exporters.exporter import RunResults
from treerules.exporters.sql.columns import told_storages
from treerules.exporters.sql.running import outputs_in, query_for
from treerules.model.features import Feature, Kind
from treerules.model.runtime.predictor import Predictor
from treerules.review.verify import Judge, Verification

MAX_ROWS = 1_000_000


def verify_in_place(
    predictor: Predictor, session: Session, code: str | None, style: Mapping[str, Any]
) -> Verification:
    """On every row, or on a sample of a larger table."""
    program, dialect = predictor.program, session.dialect
    told = told_storages(style["types"], program.model.header.features, dialect)

    def problems(is_strict: bool) -> tuple[str, ...]:
        each = (_problems(f, session, told.get(f.name), is_strict) for f in program.features)
        return tuple(chain.from_iterable(each))

    # Earlier code may have been told the types, and SQLite's say little; so the answers must show.
    if found_first := problems(code is None and not dialect.mixes_types):
        return Verification((), found_first)
    names = [session.heading.require(feature.name) for feature in program.features]
    copies = [f"treerules_{at}" for at in range(len(names))]
    columns = ["t.*"] if code else list(map(session.column, names))
    columns += (f"{session.read(name)} AS {own}" for name, own in zip(names, copies, strict=True))
    source = session.source
    if session.n_rows > MAX_ROWS:
        source, ticket = session.lottery(0)
        source += f" WHERE {ticket} < {result_literal(MAX_ROWS / session.n_rows, dialect)}"
    query, outputs = query_for(program, dialect, code, ", ".join(copies) or "0", style)
    try:
        found = session.fetch(
            f"WITH {TABLE} AS (SELECT {', '.join(columns) or '0 AS c'} FROM {source})\n{query}"
        )
        places = outputs_in(found.column_names, outputs)
        cells = [
            _in_zone_of(feature, session.typed(name, found[own]))
            for feature, name, own in zip(program.features, names, copies, strict=True)
        ]
        rows = Encoder(program.features).rows(
            Table(names, cells.__getitem__, found.num_rows, session.origin)
        )
    except (EngineError, DataError) as error:
        return Verification((), (GUARD in str(error) and problems(True)) or (str(error),))
    if not found.num_rows:
        raise TreerulesError(f"{session.origin} has no rows to compare")
    shown = pa.table(cells or [pa.nulls(found.num_rows)], names or [""])
    answers: dict[str | int, Sequence[Any]] = {
        output: values_of(found.column(at)) for output, at in places.items()
    }
    results = RunResults(f"{session.engine}, on {session.origin}", range(found.num_rows), answers)
    return Verification((Judge(predictor, shown, rows).judged(results),))


def _problems(
    feature: Feature, session: Session, told: Storage | None, is_strict: bool
) -> Iterator[str]:
    """If it `is_strict`, a column that the export was not told about must have the usual type."""
    name = session.heading.find(feature.name)
    if name is None or not (name == feature.name or session.dialect.names_ignore_case):
        hint = f"; it has {name!r}, which to {session.engine} is another name" if name else ""
        yield f"{session.origin} has no column {feature.name!r}{hint}"
        return
    storage, stored = (
        session.storage[name],
        f"{session.heading.place(name)} is {session.types[name]}",
    )
    is_time = feature.kind in (Kind.DATE, Kind.TIMESTAMP)
    is_fit = storage in natural_storages(feature) or (
        session.dialect.timestamps_are_text and is_time and storage is Storage.TEXT
    )
    if (
        told is not None
        and told is not storage
        and not (is_fit and told in natural_storages(feature))
    ):
        yield f"{stored}, but the export was told that it is {told}"
    elif told is None and is_strict and not is_fit:
        usual = natural_storages(feature)[0]
        yield (
            f"{stored}, where the rules take {usual}; export with --type "
            f"'{feature.name}={session.types[name]}', or cast it"
        )


def _in_zone_of(feature: Feature, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Where the column and the feature differ in having a time zone, that zone is UTC."""
    if not (feature.kind in (Kind.DATE, Kind.TIMESTAMP) and pa.types.is_temporal(cells.type)):
        return cells
    return cells.cast(pa.timestamp("us", "UTC" if feature.utc else None), safe=False)
