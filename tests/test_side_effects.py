"""The library leaves the process as it found it, even for a moment."""

import csv
import gc
import logging
import random
import sqlite3
import sys
from functools import reduce
from operator import add

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import reference
from support.artefacts import table_of, use_kernels
from support.random_rules import model_of, random_ruleset

import treerules as tr
from treerules.model.runtime import runner, sieve

DEPTH = 140
NESTED = {
    "case": ("CASE WHEN x > {} THEN ", "'deep'", " ELSE 'r{}' END"),
    "else": ("CASE WHEN x <= {0} THEN 'r{0}' ELSE ", "'deep'", " END"),
    "call": ("IIF(x > {}, ", "'deep'", ", 'r{}')"),
}


@pytest.fixture
def untouchable(monkeypatch):
    def refuse(*_):
        raise AssertionError("a setting of the whole process was changed")

    for owner, names in (
        (sys, ["setrecursionlimit"]),
        (gc, ["disable", "freeze", "set_threshold"]),
        (csv, ["field_size_limit"]),
        (logging, ["disable"]),
    ):
        for name in names:
            monkeypatch.setattr(owner, name, refuse)


@pytest.mark.usefixtures("untouchable")
def test_no_stage_changes_a_setting(data):
    model = tr.parse(tr.learn(data / "penguins.csv", target="species").simplify().to_text())
    assert model.check().ok and model.verify("sqlite").ok and model.to_python()
    assert model.diff(tr.from_sql(model.to_sql(), model)).equivalent


@pytest.mark.usefixtures("untouchable")
@pytest.mark.parametrize("shape", NESTED)
def test_deep_sql_is_read_within_the_recursion_limit(shape):
    opening, middle, closing = NESTED[shape]
    sql = "".join(map(opening.format, range(DEPTH))) + middle
    sql += "".join(map(closing.format, reversed(range(DEPTH))))
    expected = [f"r{at}" for at in range(DEPTH)] + ["deep"]
    assert tr.from_sql(sql).predict({"x": range(DEPTH + 1)}).tolist() == expected


@pytest.mark.usefixtures("untouchable")
def test_deep_brackets_keep_their_meaning():
    test = "x = 0"
    for at in range(1, 26):
        test = f"NOT (x IN ({at}, -{at}) {'OR' if at % 3 else 'AND'} {test})"
    sql = f"CASE WHEN {test} THEN 1 ELSE 0 END"
    value = {x: x == 0 for x in range(-30, 30)}
    for at in range(1, 26):
        join = any if at % 3 else all
        value = {x: not join([abs(x) == at, value[x]]) for x in value}
    assert tr.from_sql(sql).predict({"x": list(value)}).tolist() == list(value.values())
    shallow = "CASE WHEN " + "(" * 12 + "x > 1" + ")" * 12 + " THEN 1 ELSE 0 END"
    (said,) = sqlite3.connect(":memory:").execute(f"SELECT {shallow} FROM (SELECT 2 x)").fetchone()
    assert tr.from_sql(shallow).predict({"x": [2]}).tolist() == [said]


def sum_of(texts):
    """One rule file that adds up several with the same header."""
    header = texts[0].rpartition("\n\n")[0]
    members = (f"member m{at}:\n" + text.rpartition("\n\n")[2] for at, text in enumerate(texts))
    return f"{header}\nensemble: sum\n{''.join(members)}"


@pytest.mark.parametrize("seed", range(12))
def test_interpreted_kernels_give_what_compiled_ones_do(seed, monkeypatch):
    rulesets = [random_ruleset(seed + k, labels=(), features_seed=seed) for k in (0, 100, 200)]
    rows = reference.probe_rows(rulesets[0], random.Random(seed), 2)
    table, texts = table_of(rulesets[0].features, rows), [model_of(r).to_text() for r in rulesets]
    ensemble = sum_of(texts)
    fired = [[reference.the_rule(own, row).outcome for own in rulesets] for row in rows]
    for way in ("compiled", "interpreted"):
        use_kernels(monkeypatch, way)
        assert tr.parse(texts[0]).predict(table, strict=False).tolist() == [f[0] for f in fired]
        sums = [a + b + c for a, b, c in fired]
        assert tr.parse(ensemble).predict(table, strict=False).tolist() == sums


@pytest.mark.parametrize("seed", range(8))
def test_sifting_gives_the_same_bits_as_descending(seed, monkeypatch):
    rulesets = [random_ruleset(seed + 100 * k, labels=(), features_seed=seed) for k in range(4)]
    rows = reference.probe_rows(rulesets[0], random.Random(seed), 2)
    model = tr.parse(sum_of([model_of(own).to_text() for own in rulesets]))
    times = 1 + sieve.SIEVE_ROWS // len(rows)
    sums = [reduce(add, (reference.the_rule(own, row).outcome for own in rulesets)) for row in rows]
    monkeypatch.setattr(runner, "MIN_WORK_TO_SIFT", 0)
    for cost in ("TEST_COST", "CODE_COST", "COLUMN_COST"):
        monkeypatch.setattr(sieve, cost, 0)
    table = table_of(rulesets[0].features, rows * times)
    assert model.predict(table, strict=False).tolist() == sums * times
    assert model.predictor._runner._sieve is not None


def test_a_forest_with_more_thresholds_than_a_byte_holds_is_sifted_exactly():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((14_000, 2)) < 0.1, np.nan, rng.normal(size=(14_000, 2)))
    forest = RandomForestClassifier(40, max_depth=6, random_state=0)
    model = tr.from_model(forest.fit(X[:1500], rng.integers(0, 3, 1500)))
    few = np.concatenate([model.predict_proba(X[at : at + 500]) for at in range(0, len(X), 500)])
    assert (model.predict_proba(X) == few).all()
    assert model.predictor._runner._sieve.codes["start"].max() > 0
    np.testing.assert_allclose(few, forest.predict_proba(X))
