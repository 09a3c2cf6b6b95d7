"""Whether an engine reads a column as we would, and a copy that it does read so if not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from treerules.data.databases.opening import spilled
from treerules.data.databases.sessions import Session
from treerules.data.distinct import Distinct
from treerules.data.encoding import Encoder
from treerules.data.ordered import read_ordered
from treerules.data.sql.storage import natural_storages
from treerules.data.table import Table, to_arrow
from treerules.model.dataset import Column
from treerules.model.features import Feature, Kind

MAX_UNSEEN = 200_000


def is_stored_naturally(session: Session, feature: Feature) -> bool:
    name = session.heading.require(feature.name)
    return session.storage[name] in natural_storages(feature) and not session.heading.missing_in(
        name
    )


def is_read_alike(session: Session, feature: Feature, is_unseen: str, encoder: Encoder) -> bool:
    """Whether the values that SQL takes for `other` are that to us too. The encoder notes them."""
    name = session.heading.require(feature.name)
    found = session.fetch(
        f"SELECT v, COUNT(*) AS n FROM (SELECT {session.key(name)} AS v FROM {session.source} "
        f"WHERE {is_unseen}) q GROUP BY v LIMIT {MAX_UNSEEN + 1}"
    )
    values = session.typed(name, found["v"])
    column = Distinct(
        Table([name], lambda _: values, found.num_rows, session.origin), name, feature
    )
    column.stand_for(found["n"].cast(pa.int64()).to_numpy())
    return found.num_rows <= MAX_UNSEEN and bool(
        (encoder.codes(column, feature) == feature.other_code).all()
    )


@contextmanager
def normalised(
    session: Session, features: Sequence[Feature], numbers: Sequence[Feature], keys: Sequence[str]
) -> Iterator[Session]:
    """Its columns are named "feature NAME", "number NAME" and "key NAME"."""
    encoder, require = Encoder(features), session.heading.require

    def converted(table: Table) -> pa.Table:
        pairs = zip(features, encoder.encode(table), strict=True)
        columns = {f"feature {own.name}": decoded(own, codes) for own, codes in pairs}
        for own in numbers:
            columns[f"number {own.name}"] = decoded(
                own, read_ordered(table, require(own.name), own)
            )
        columns |= {f"key {name}": to_arrow(table.cells(require(name))) for name in keys}
        return pa.table(columns or {"": pa.nulls(table.n_rows, pa.int8())})

    names = {require(name) for name in (*(own.name for own in (*features, *numbers)), *keys)}
    batches = map(converted, session.tables(names))
    with spilled(batches, str(session.origin), session.origin.options, session.threads) as plain:
        encoder.report()
        plain.origin = replace(session.origin)
        yield plain


def decoded(feature: Feature, column: Column) -> pa.Array:
    """Positions or codes as values. Every unseen category becomes the same one."""
    if feature.kind is Kind.NUMBER:
        return pa.array(column.astype(np.float64), from_pandas=True)
    if feature.is_ordered:
        ticks = pa.array(np.nan_to_num(column).astype(np.int64), mask=np.isnan(column))
        is_date = feature.kind is Kind.DATE
        return (
            ticks.cast(pa.int32()).cast(pa.date32())
            if is_date
            else ticks.cast(pa.timestamp("us", "UTC" if feature.utc else None))
        )
    unseen = None if feature.kind is Kind.BOOLEAN else feature.unseen_value
    return pa.array([*feature.categories, unseen, None]).take(column)
