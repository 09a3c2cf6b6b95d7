"""Runs exported code, and compares it with the naive reference."""

import os
import re

import pyarrow as pa
import pytest

from support import reference
from treerules.data.sql.engines import TABLE, engine_named
from treerules.exporters.code.python_runner import run_python
from treerules.model.runtime.runner import Runner
from treerules.review.probes import arrow_type

EMBEDDED = ["sqlite", "duckdb"]
SERVERS = ("postgres", "mysql", "mariadb", "trino")
ALL_ENGINES = EMBEDDED + [
    pytest.param(name, marks=pytest.mark.engines) for name in (*SERVERS, "clickhouse", "spark")
]


def engine_url(name):
    """A server that is not there is a failure, never a skip."""
    return os.environ[f"TREERULES_TEST_{name.upper()}"] if name in SERVERS else name


def table_of(features, rows):
    columns = {f.name: pa.array([row[f.name] for row in rows], arrow_type(f)) for f in features}
    return pa.table(columns | {"position": pa.array(range(len(rows)), pa.int64())})


def run_sql(engine_name, model, rows, **options):
    """The rows that the engine can store, and the added columns for each."""
    engine = engine_named(engine_url(engine_name))
    rows = [row for row in rows if all(map(engine.can_store, row.values()))]
    table = table_of(model.features, rows)
    names, found = engine.run(table, model.to_sql(engine.dialect, TABLE, **options))
    shown = [at for at, name in enumerate(names) if not re.match(r"total_\d", name)]
    found, width = [[row[at] for at in shown] for row in found], table.num_columns
    return rows, [row[width:] for row in sorted(found, key=lambda row: row[width - 1])]


def python_answers(model, rows):
    return answers_in(run_python(model.to_python(), table_of(model.features, rows)))


def answers_in(returned):
    """For each row, its prediction, any rule and reason, and its scores."""
    columns = [returned[name] for name in ("predict", "rule", "reason") if name in returned]
    scores = returned.get("predict_proba", [{}] * len(returned["predict"]))
    return [[*own, *p.values()] for *own, p in zip(*columns, scores, strict=True)]


def expected_answers(ruleset, rows):
    rules = [reference.the_rule(ruleset, row) for row in rows]
    return [[rule.outcome, rule.name, *reference.scores(rule, ruleset.target)] for rule in rules]


def use_kernels(monkeypatch, way):
    """Makes every prediction run "compiled" or "interpreted"."""
    choose = {"compiled": lambda kernel: kernel, "interpreted": lambda kernel: kernel.interpreted}
    monkeypatch.setattr(Runner, "_chosen", lambda _, kernel, rows: choose[way](kernel))
