"""Compares an imported model with its source."""

import random
import warnings

import numpy as np
import pandas as pd
import pytest

import treerules as tr
from support import reference
from support.artefacts import run_sql, table_of
from treerules.exporters.code.python_runner import run_python


def training_table(n=500, gaps=True, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b c": rng.integers(0, 5, n) * 1.0,
            "income": rng.uniform(0, 9e4, n).round(2),
        }
    )
    signal = table.a + (table["b c"] == 0) + table.income / 4e4 + rng.normal(size=n) / 2
    table["plan"] = rng.choice(["basic", "plus", "pro", "晴"], n)
    signal += table.plan.isin(["basic", "pro"])
    if gaps:
        table.loc[rng.random(n) < 0.15, "a"], table.loc[rng.random(n) < 0.1, "plan"] = (
            np.nan,
            np.nan,
        )
    return table, signal.to_numpy()


def notices_of(*arguments, **options):
    """What an import says, as one text."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        tr.from_model(*arguments, **options)
    return " ".join(str(notice.message) for notice in caught if notice.category is tr.Notice)


def with_probes(model, table, gaps=True):
    """The table, and rows at its model's boundaries; in range for libraries that use float32."""
    rulesets = model.content.rulesets[:6]
    rows = [
        row for ruleset in rulesets for row in reference.probe_rows(ruleset, random.Random(0), 4)
    ]
    probes = table.sample(len(rows), replace=True, random_state=0).reset_index(drop=True)
    for name, column in pd.DataFrame(rows).items():
        probes[name] = (
            column.astype(float).clip(-1e30, 1e30)
            if table[name].dtype.kind in "fi"
            else column.astype(object).where(column.notna(), np.nan)
        )
    both = pd.concat(
        [
            table.astype({name: object for name in table if table[name].dtype.kind not in "fi"}),
            probes,
        ],
        ignore_index=True,
    )
    return both if gaps else both.dropna()


def assert_same(model, source, rows, source_rows=None, tolerance=1e-12):
    """In predict, the saved file, Python and SQL."""
    source_rows = rows if source_rows is None else source_rows
    said = source.predict(source_rows)
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    ours = model.predict(rows, strict=False).tolist()
    assert tr.parse(model.to_text()).predict(rows, strict=False).tolist() == ours
    same = ours if model.labels else pytest.approx(ours, rel=1e-12)
    assert run_python(model.to_python(), table_of(model.features, records))["predict"] == same
    for engine in ("sqlite", "duckdb"):
        assert [row[0] for row in run_sql(engine, model, records)[1]] == same
    if not model.labels:
        assert ours == pytest.approx(said, rel=tolerance, abs=tolerance)
        return
    scores = source.predict_proba(source_rows)
    assert model.predict_proba(rows, strict=False) == pytest.approx(scores, abs=tolerance)
    top = np.sort(scores, axis=1)
    is_clear = (top[:, -1] - top[:, -2] > 2 * tolerance) | (tolerance < 1e-9)
    assert np.array(ours, object)[is_clear].tolist() == said[is_clear].tolist()
