"""Chooses between verifying on probe rows, and on a user's own table where it lives."""

from collections.abc import Mapping, Sequence
from typing import Any

from treerules.common.files import PathLike, read_text
from treerules.common.options import settled
from treerules.data.databases.locating import source_of
from treerules.data.files import read_table
from treerules.data.options import read_options
from treerules.exporters.sql.options import SqlStyle
from treerules.model.runtime.predictor import Predictor
from treerules.review.verify import Verification, is_sql, verify


def verified(
    predictor: Predictor,
    engines: Sequence[str],
    table: Any,
    against: PathLike | None,
    options: Mapping[str, Any],
    threads: int,
) -> Verification:
    reading, style = read_options(options), settled(SqlStyle, options)
    runs_elsewhere = engines or (against is not None and not is_sql(against))
    database = None if runs_elsewhere else source_of(table, reading)[0]
    if database is None or database.engine == "parquet":
        rows = None if table is None else read_table(table, reading)
        return verify(predictor, engines, against, rows, style)
    from treerules.data.databases.opening import opened
    from treerules.review.verify_in_place import verify_in_place

    code = None if against is None else read_text(against)
    with opened(database, reading, threads) as session:
        return verify_in_place(predictor, session, code, style)
