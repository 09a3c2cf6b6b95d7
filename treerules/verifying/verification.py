"""Compares what exported code gives with what the model gives."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.core.boxes import Row
from treerules.core.ensemble import Ensemble, Link
from treerules.core.errors import TreerulesError
from treerules.core.features import Feature
from treerules.core.files import PathLike, read_text
from treerules.core.names import unused_name
from treerules.core.program import Program
from treerules.data.encoding import Encoder, with_values_in
from treerules.data.frames import table_of
from treerules.data.options import ReadOptions
from treerules.data.table import Table, values_of
from treerules.emit.python import write_python
from treerules.language.results import Result
from treerules.runtime.predictor import Predictor
from treerules.sql.dialects import DIALECTS
from treerules.sql.literals import LINE_BREAK_IN_NAME, quote_name
from treerules.sql.statements import declared_dialect, retargeted
from treerules.sql.writer import SqlOptions, output_names, write_sql
from treerules.verifying.engines import TABLE, Engine, engine_named
from treerules.verifying.probes import arrow_type, probe_table
from treerules.verifying.standalone import run_python
from treerules.verifying.values import dicts_of

DEFAULT_ENGINES = ("python", "sqlite", "duckdb")
MAX_LISTED = 20
MAX_LABELS_WITH_SCORES = 10
# For the one inexact step, the `exp` in an ensemble's link.
EXP_TOLERANCE = 1e-12

# By output: "prediction", "rule" or a label's index.
Outputs = dict[str | int, Sequence[Any]]


@dataclass(frozen=True)
class Mismatch:
    output: str
    expected: Any
    got: Any
    row: Row


@dataclass(frozen=True)
class Run:
    """`n_skipped` rows had a value that the engine cannot store. `mismatches` are the first few."""

    engine: str
    n_rows: int
    n_skipped: int
    outputs: tuple[str, ...]
    n_mismatches: int
    mismatches: tuple[Mismatch, ...]


@dataclass(frozen=True)
class Verification(Result):
    runs: tuple[Run, ...]
    ok: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ok", not any(run.n_mismatches for run in self.runs))

    def __bool__(self) -> bool:
        return self.ok


def verify(
    predictor: Predictor,
    engines: Sequence[str],
    against: PathLike | None,
    data: Table | None,
    options: SqlOptions,
) -> Verification:
    """`options` name the output columns."""
    model = predictor.model
    code = None if against is None else read_text(against)
    if not engines:
        is_python = against is not None and Path(against).suffix.lower() == ".py"
        engines = (
            DEFAULT_ENGINES
            if code is None
            else ["python" if is_python else declared_dialect(code) or "duckdb"]
        )
    chosen = [None if name == "python" else engine_named(name) for name in engines]
    features = model.features if isinstance(model, Ensemble) else model.ruleset.features
    programs = (
        [member.program for member in model.members] if isinstance(model, Ensemble) else [model]
    )
    table = probe_table(programs, features)
    if data is not None and predictor.features:
        table = pa.concat_tables([table, _as_probes(data, features, predictor.features)])
    checker = _Checker(predictor, table, options)
    return Verification(
        tuple(checker.on_python(code) if e is None else checker.on(e, code) for e in chosen)
    )


def _as_probes(data: Table, features: Sequence[Feature], needed: Sequence[Feature]) -> pa.Table:
    """The user's rows in the features' types. Unseen categories keep their own spelling."""
    widened = {f.name: f if f.is_ordered else with_values_in(data, f) for f in needed}
    encoded = dict(zip(widened, Encoder(list(widened.values())).encode(data), strict=True))
    columns = {}
    for feature in features:
        distinct, index = np.unique(
            encoded.get(feature.name, np.zeros(data.n_rows)), return_inverse=True
        )
        values = map(widened.get(feature.name, feature).decode, distinct.tolist())
        columns[feature.name] = pa.array(values, arrow_type(feature)).take(index)
    return pa.table(columns)


class _Checker:
    def __init__(self, predictor: Predictor, table: pa.Table, options: SqlOptions) -> None:
        model = self.model = predictor.model
        self.table, self.labels = table, model.target.labels
        has_scores = 0 < len(self.labels) <= MAX_LABELS_WITH_SCORES
        self.options = replace(options, table=TABLE, probabilities=has_scores)
        rows = Encoder(predictor.features, strict=False).rows(table_of(table, ReadOptions()))
        self.expected: Outputs = {"prediction": predictor.outcomes(rows).tolist()}
        if isinstance(model, Program):
            self.expected["rule"] = [
                model.ruleset.rules[at].name for at in predictor.rules(rows).tolist()
            ]
        if self.labels:
            self.expected |= dict(enumerate(predictor.scores(rows).T.tolist()))
        has_exp = isinstance(model, Ensemble) and model.link not in (Link.SUM, Link.MEAN)
        self._tolerance = EXP_TOLERANCE * has_exp

    def on_python(self, code: str | None) -> Run:
        results = run_python(write_python(self.model) if code is None else code, self.table)
        got: Outputs = {"prediction": results["predict"]}
        if "rule" in results:
            got["rule"] = results["rule"]
        for at, label in enumerate(self.labels if "predict_proba" in results else ()):
            got[at] = [p.get(label) if isinstance(p, dict) else p for p in results["predict_proba"]]
        return self._compare("python", range(self.table.num_rows), got)

    def on(self, engine: Engine, code: str | None) -> Run:
        dialect, storable = DIALECTS[engine.dialect], np.ones(self.table.num_rows, np.bool_)
        for column in self.table.columns:
            if unfit := [
                value for value in values_of(column.unique()) if not engine.can_store(value)
            ]:
                storable &= ~pc.is_in(column, pa.array(unfit, column.type)).to_numpy()
        key = unused_name("treerules_row", self.table.column_names)
        table = self.table.append_column(key, pa.array(np.arange(self.table.num_rows))).filter(
            storable
        )
        names = output_names(
            self.model, dialect, replace(self.options, probabilities=bool(self.labels))
        )
        if code is None:
            query = write_sql(self.model, engine.dialect, self.options)
        else:
            alias = quote_name(names["prediction"], dialect).replace(LINE_BREAK_IN_NAME, "\n")
            query = retargeted(code, dialect, TABLE, key, alias)
        header, rows = engine.run(table, query)
        folded = {name.casefold(): at for at, name in enumerate(header)}
        place = {
            name: folded[name.casefold()]
            for name in (key, *names.values())
            if name.casefold() in folded
        }
        if names["prediction"] not in place:
            raise TreerulesError(
                f"the query has no output {names['prediction']!r}; name it with --prediction-column"
            )
        if sorted(row[place[key]] for row in rows) != np.flatnonzero(storable).tolist():
            raise TreerulesError("the query drops or repeats rows; remove its WHERE, JOIN or LIMIT")
        got: Outputs = {
            out: [row[place[name]] for row in rows] for out, name in names.items() if name in place
        }
        return self._compare(engine.dialect, [row[place[key]] for row in rows], got)

    def _compare(self, engine: str, rows: Sequence[int], got: Outputs) -> Run:
        wrong: dict[int, tuple[str | int, Any]] = {}
        for output in got.keys() & self.expected.keys():
            for row, value in self._differences(output, rows, got[output]):
                if row not in wrong or output == "prediction":
                    wrong[row] = output, value
        listed = sorted(wrong, key=lambda row: (wrong[row][0] != "prediction", row))[:MAX_LISTED]
        mismatches = tuple(
            Mismatch(
                self._title(output),
                self.expected[output][row],
                value,
                dicts_of(self.table.slice(row, 1))[0],
            )
            for row in listed
            for output, value in [wrong[row]]
        )
        outputs = tuple(
            dict.fromkeys(output if isinstance(output, str) else "scores" for output in got)
        )
        return Run(
            engine, len(rows), self.table.num_rows - len(rows), outputs, len(wrong), mismatches
        )

    def _differences(
        self, output: str | int, rows: Sequence[int], values: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        expected, tolerance = self.expected[output], self._tolerance
        for row, value in zip(rows, values, strict=True):
            wanted = expected[row]
            value = float(value) if isinstance(value, Decimal) else value
            if value != wanted and not (
                isinstance(wanted, float)
                and isinstance(value, float | int)
                and math.isclose(
                    value, wanted, rel_tol=tolerance, abs_tol=tolerance * isinstance(output, int)
                )
            ):
                yield row, value

    def _title(self, output: str | int) -> str:
        return output if isinstance(output, str) else f"score of {self.labels[output]!r}"
