"""How `verify` runs SQL."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.common.errors import TreerulesError
from treerules.common.names import unused_name
from treerules.data.sql.connections import SCHEMES
from treerules.data.sql.dialects import DIALECTS, Dialect
from treerules.data.sql.engines import EMBEDDED, TABLE, engine_named
from treerules.data.sql.literals import LINE_BREAK_IN_NAME, quote_name
from treerules.data.sql.parsing import declared_dialect
from treerules.data.table import values_of
from treerules.exporters.exporter import Output, RunResults, Verifier
from treerules.exporters.sql.options import sql_options
from treerules.exporters.sql.retargeting import retargeted
from treerules.exporters.sql.writer import output_names, write_sql
from treerules.model.runtime.program import Program

MAX_LABELS_WITH_SCORES = 10


def query_for(
    program: Program, dialect: Dialect, code: str | None, key: str, style: Mapping[str, Any]
) -> tuple[str, dict[Output, str]]:
    """Of `TABLE`, which also gives its `key`; and the names that the outputs would have."""
    options, n_labels = (
        {**style, "dialect": dialect.name, "table": TABLE},
        len(program.target.labels),
    )
    names = output_names(program, dialect, sql_options(options | {"probabilities": n_labels > 0}))
    if code is None:
        has_scores = 0 < n_labels <= MAX_LABELS_WITH_SCORES
        return write_sql(program, options | {"probabilities": has_scores}), names
    alias = quote_name(names["prediction"], dialect).replace(LINE_BREAK_IN_NAME, "\n")
    return retargeted(code, dialect, TABLE, key, alias), names


def outputs_in(header: Sequence[str], names: Mapping[Output, str]) -> dict[Output, int]:
    """The place of each output that is there."""
    place = {column.casefold(): at for at, column in enumerate(header)}
    if names["prediction"].casefold() not in place:
        raise TreerulesError(
            f"the query has no output {names['prediction']!r}; name it with --prediction-column"
        )
    return {out: place[own.casefold()] for out, own in names.items() if own.casefold() in place}


def _run(
    program: Program, name: str, probes: pa.Table, code: str | None, style: Mapping[str, Any]
) -> RunResults:
    engine = engine_named(name)
    dialect, storable = DIALECTS[engine.dialect], np.ones(probes.num_rows, np.bool_)
    for column in probes.columns:
        if unfit := [value for value in values_of(column.unique()) if not engine.can_store(value)]:
            storable &= ~pc.is_in(column, pa.array(unfit, column.type)).to_numpy()
    key = unused_name("treerules_row", probes.column_names)
    table = probes.append_column(key, pa.array(np.arange(probes.num_rows))).filter(storable)
    query, names = query_for(program, dialect, code, key, style)
    header, rows = engine.run(table, query)
    found = outputs_in(header, names)
    place = [column.casefold() for column in header].index(key.casefold())
    numbers = [row[place] for row in rows]
    if sorted(numbers) != np.flatnonzero(storable).tolist():
        raise TreerulesError("the query drops or repeats rows; remove its WHERE, JOIN or LIMIT")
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
