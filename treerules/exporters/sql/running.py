"""How `verify` runs SQL."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.common.errors import TreerulesError
from treerules.common.names import unused_name
from treerules.data.sql.dialects import DIALECTS
from treerules.data.sql.engines import EMBEDDED, SCHEMES, TABLE, engine_named
from treerules.data.sql.literals import LINE_BREAK_IN_NAME, quote_name
from treerules.data.sql.parsing import declared_dialect
from treerules.data.table import values_of
from treerules.exporters.exporter import RunResults, Verifier
from treerules.exporters.sql.options import sql_options
from treerules.exporters.sql.retargeting import retargeted
from treerules.exporters.sql.writer import output_names, write_sql
from treerules.model.runtime.program import Program

MAX_LABELS_WITH_SCORES = 10


def _run(
    program: Program, name: str, probes: pa.Table, code: str | None, style: Mapping[str, Any]
) -> RunResults:
    engine, n_labels = engine_named(name), len(program.target.labels)
    dialect, storable = DIALECTS[engine.dialect], np.ones(probes.num_rows, np.bool_)
    for column in probes.columns:
        if unfit := [value for value in values_of(column.unique()) if not engine.can_store(value)]:
            storable &= ~pc.is_in(column, pa.array(unfit, column.type)).to_numpy()
    key = unused_name("treerules_row", probes.column_names)
    table = probes.append_column(key, pa.array(np.arange(probes.num_rows))).filter(storable)
    options = {**style, "dialect": engine.dialect, "table": TABLE}
    names = output_names(program, dialect, sql_options(options | {"probabilities": n_labels > 0}))
    if code is None:
        has_scores = 0 < n_labels <= MAX_LABELS_WITH_SCORES
        query = write_sql(program, options | {"probabilities": has_scores})
    else:
        alias = quote_name(names["prediction"], dialect).replace(LINE_BREAK_IN_NAME, "\n")
        query = retargeted(code, dialect, TABLE, key, alias)
    header, rows = engine.run(table, query)
    place = {column.casefold(): at for at, column in enumerate(header)}
    if names["prediction"].casefold() not in place:
        raise TreerulesError(
            f"the query has no output {names['prediction']!r}; name it with --prediction-column"
        )
    numbers = [row[place[key.casefold()]] for row in rows]
    if sorted(numbers) != np.flatnonzero(storable).tolist():
        raise TreerulesError("the query drops or repeats rows; remove its WHERE, JOIN or LIMIT")
    found = {out: place[own.casefold()] for out, own in names.items() if own.casefold() in place}
    return RunResults(
        engine.dialect, numbers, {out: [row[at] for row in rows] for out, at in found.items()}
    )


VERIFIER = Verifier(
    ".sql",
    EMBEDDED,
    ("sqlite", "duckdb"),
    lambda code: declared_dialect(code) or "duckdb",
    _run,
    tuple(SCHEMES),
)
