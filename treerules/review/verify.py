"""Compares what exported code gives with what the model gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.common.files import PathLike, read_text
from treerules.data.encoding import Encoder, with_values_in
from treerules.data.frames import table_of
from treerules.data.options import read_options
from treerules.data.table import Table, dicts_of
from treerules.exporters.exporter import Output, RunResults, Verifier
from treerules.exporters.registry import EXPORTERS
from treerules.model.algebra.boxes import Row
from treerules.model.features import Feature
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.rows import Rows
from treerules.review.probes import arrow_type, probe_table

MAX_LISTED = 20
# For the one inexact step, the `exp` in a link.
EXP_TOLERANCE = 1e-12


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
    """A run for each engine; `ok` if they all agree with the rules."""

    runs: tuple[Run, ...]
    # What is wrong with the columns of the user's own table, or why the engine stopped.
    problems: tuple[str, ...] = ()
    ok: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "ok", not (self.problems or any(run.n_mismatches for run in self.runs))
        )

    def __bool__(self) -> bool:
        return self.ok

    def _headline(self) -> str:
        return (
            "The code agrees with the rules." if self.ok else "The code disagrees with the rules."
        )

    def _columns(self) -> Columns:
        columns = columns_of(Run, self.runs, outputs=", ".join)
        del columns["mismatches"]
        return columns


def verify(
    predictor: Predictor,
    engines: Sequence[str],
    against: PathLike | None,
    data: Table | None,
    options: Mapping[str, Any],
) -> Verification:
    """`options` are handed to each target's verifier."""
    verifiers = _verifiers()
    program, code = predictor.program, None if against is None else read_text(against)
    if not engines and code is None:
        engines = [name for verifier in verifiers for name in verifier.default_engines]
    elif not engines and against is not None and code is not None:
        engines = [_verifier_of_file(against).engine_for(code)]
    chosen = [(_verifier_for(name, verifiers), name) for name in engines]
    features = program.model.header.features
    probes = probe_table(program.model.rulesets, features)
    if data is not None and program.features:
        probes = pa.concat_tables([probes, _as_probes(data, features, program.features)])
    encoder = Encoder(program.features, strict=False)
    judge = Judge(predictor, probes, encoder.rows(table_of(probes, read_options({}))))
    return Verification(
        tuple(judge.judged(own.run(program, name, probes, code, options)) for own, name in chosen)
    )


def is_sql(path: PathLike) -> bool:
    return _verifier_of_file(path).suffix == ".sql"


def _verifiers() -> list[Verifier]:
    return [exporter.verifier() for exporter in EXPORTERS.values() if exporter.verifier]


def _verifier_of_file(path: PathLike) -> Verifier:
    """A file with an unknown suffix is taken for SQL."""
    by_suffix = {end: own for own in _verifiers() for end in (own.suffix, *own.other_suffixes)}
    return by_suffix.get(Path(path).suffix.lower(), by_suffix[".sql"])


def _verifier_for(engine: str, verifiers: Sequence[Verifier]) -> Verifier:
    for verifier in verifiers:
        if engine in verifier.engines or engine.partition("://")[0] in verifier.schemes:
            return verifier
    known = [name for verifier in verifiers for name in verifier.engines]
    # Anything longer than a word might hold a password.
    shown = f"the engine {engine!r}" if engine.isalnum() else "that engine"
    raise TreerulesError(
        f"cannot run {shown}; give {', '.join(known)}, or a postgres://, mysql:// or trino:// URL"
        + (did_you_mean(engine, known) if engine.isalnum() else "")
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


class Judge:
    """Knows the right answers for the probes."""

    def __init__(self, predictor: Predictor, probes: pa.Table, rows: Rows) -> None:
        program = predictor.program
        self._probes, self._labels = probes, program.target.labels
        self._tolerance = 0.0 if program.is_exact else EXP_TOLERANCE
        index, outcomes, scores = predictor.answers(rows)
        self._expected: dict[Output, Sequence[Any]] = {
            "prediction": predictor.spelled(outcomes[index]).tolist()
        }
        if program.rule_names:
            self._expected["rule"] = [program.rule_names[at] for at in index.tolist()]
        if program.reasons:
            self._expected["reason"] = [program.reasons[at] for at in index.tolist()]
        if self._labels:
            known = np.where(np.isnan(scores), np.array(None), scores)
            self._expected |= dict(enumerate(known[index].T.tolist()))

    def judged(self, results: RunResults) -> Run:
        engine, rows, outputs = results
        wrong: dict[int, tuple[Output, Any]] = {}
        for output in filter(self._expected.__contains__, outputs):
            for row, value in zip(rows, outputs[output], strict=True):
                value = float(value) if isinstance(value, Decimal) else value
                if value != self._expected[output][row] and not self._is_close(output, row, value):
                    wrong.setdefault(row, (output, value))
        listed = sorted(wrong, key=lambda row: (wrong[row][0] != "prediction", row))[:MAX_LISTED]
        mismatches = tuple(self._mismatch(row, *wrong[row]) for row in listed)
        names = tuple(dict.fromkeys(own if isinstance(own, str) else "scores" for own in outputs))
        n_skipped = self._probes.num_rows - len(rows)
        return Run(engine, len(rows), n_skipped, names, len(wrong), mismatches)

    def _is_close(self, output: Output, row: int, value: Any) -> bool:
        wanted, slack = self._expected[output][row], self._tolerance
        if not (isinstance(wanted, float) and isinstance(value, float | int)):
            return False
        is_score = isinstance(output, int)
        return math.isclose(value, wanted, rel_tol=slack, abs_tol=slack if is_score else 0.0)

    def _mismatch(self, row: int, output: Output, value: Any) -> Mismatch:
        title = output if isinstance(output, str) else f"score of {self._labels[output]!r}"
        (probe,) = dicts_of(self._probes.slice(row, 1))
        return Mismatch(title, self._expected[output][row], value, probe)
