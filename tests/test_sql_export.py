import os
import random
import re
import sqlite3
from bisect import bisect_left
from contextlib import closing

import duckdb
import jinja2
import numpy as np
import pytest
import sqlglot
from support.artefacts import ALL_ENGINES, engine_url, run_sql
from support.random_rules import NAMES, model_of, random_ruleset

import treerules as tr
from treerules.data.sql.connections import EngineError
from treerules.data.sql.dialects import DIALECTS
from treerules.data.sql.engines import TABLE, engine_named
from treerules.data.sql.literals import result_literal
from treerules.review.probes import probe_table

# For each engine: how to spell a value as each type of column, and whether `x <= 0.1` holds.
TYPED_NUMBERS = {
    "sqlite": {"0.1": 1, "'0.1'": 1, "'10'": 0, "''": 2, "0": 1},
    "duckdb": {
        "0.1::FLOAT": 0,
        "0.1::DECIMAL(9,3)": 1,
        "0::UTINYINT": 1,
        "true": 0,
        "'NaN'::FLOAT": 2,
    },
    "postgres": {
        "0.1::float4": 0,
        "0.1000000000000000055::numeric": 1,
        "0::int2": 1,
        "'NaN'::numeric": 2,
    },
    "mysql": {
        "CAST(0.1 AS FLOAT)": 0,
        "CAST(0.1 AS DECIMAL(9,3))": 1,
        "CAST(0 AS UNSIGNED)": 1,
        "true": 0,
    },
    "clickhouse": {
        "toFloat32(0.1)": 0,
        "toDecimal64('0.1', 3)": 1,
        "toUInt8(0)": 1,
        "true": 0,
        "toFloat32(nan)": 2,
    },
    "spark": {
        "CAST(0.1 AS FLOAT)": 0,
        "CAST(0.1 AS DECIMAL(9,3))": 1,
        "0Y": 1,
        "true": 0,
        "CAST('NaN' AS FLOAT)": 2,
    },
    "trino": {"REAL '0.1'": 0, "DECIMAL '0.100'": 1, "TINYINT '0'": 1, "true": 0, "nan()": 2},
}
TYPED_NUMBERS["mariadb"] = TYPED_NUMBERS["mysql"]


def evaluate(engine, rules, column):
    """The bare expression, on one row whose `x` is the given SQL."""
    model = tr.parse(f"treerules 1 target y: 0, 1, 2 feature x: {rules}")
    sql = model.to_sql(engine_named(engine_url(engine)).dialect)
    query = f"SELECT {sql} AS y FROM (SELECT {column} AS x FROM {TABLE}) q"
    return engine_named(engine_url(engine)).run(
        probe_table([model.ruleset], model.features).rename_columns(["other"])[:1], query
    )[1][0][0]


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_the_type_of_a_column_makes_no_difference(engine):
    rules = (
        "number rule a: if x > 0.1 then 0 rule b: if x <= 0.1 then 1 rule c: if x is missing then 2"
    )
    assert {
        column: evaluate(engine, rules, column) for column in TYPED_NUMBERS[engine]
    } == TYPED_NUMBERS[engine]
    assert (
        evaluate(
            engine,
            "number rule a: if x <= 9007199254740992 then 1 otherwise: 0",
            "9007199254740993",
        )
        == 1
    )
    flag = "boolean rule a: if x = true then 1 otherwise: 0"
    assert [evaluate(engine, flag, column) for column in ("true", "1", "false", "0")] == [
        1,
        1,
        0,
        0,
    ]
    late = {
        "sqlite": "'2024-01-31T23:00:00'",
        "clickhouse": "toDateTime('2024-01-31 23:00:00')",
        "spark": "TIMESTAMP_NTZ '2024-01-31 23:00:00'",
    }.get(engine, "TIMESTAMP '2024-01-31 23:00:00'")
    assert evaluate(engine, 'date rule a: if x <= date "2024-01-31" then 1 otherwise: 0', late) == 1
    day = "'2024-01-31'" if engine == "sqlite" else "DATE '2024-01-31'"
    for time, expected in (("00:00:00", 0), ("00:00:01", 1)):
        assert (
            evaluate(
                engine,
                f'timestamp rule a: if x < timestamp "2024-01-31 {time}" then 1 otherwise: 0',
                day,
            )
            == expected
        )


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_a_collation_that_ignores_case_makes_no_difference(engine):
    collation = {
        "sqlite": "COLLATE NOCASE",
        "duckdb": "COLLATE NOCASE",
        "postgres": "COLLATE ignore_case",
        "mysql": "COLLATE utf8mb4_general_ci",
        "mariadb": "COLLATE utf8mb4_general_ci",
        "clickhouse": "",
        "trino": "",
        "spark": "COLLATE UTF8_LCASE",
    }[engine]
    if engine == "postgres":
        import psycopg

        with psycopg.connect(engine_url(engine)) as connection:
            connection.execute(
                "CREATE COLLATION IF NOT EXISTS ignore_case (provider = icu, locale = "
                "'und-u-ks-level2', deterministic = false)"
            )
    rules = 'category {"a"} rule a: if x = "a" then 1 otherwise: 0'
    assert [evaluate(engine, rules, f"'{text}' {collation}") for text in ("a", "A", "a ")] == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize("engine", ALL_ENGINES)
@pytest.mark.parametrize("name", ["plan", "user"])
def test_an_absent_column_is_an_error(engine, name, churn):
    model = tr.parse(
        f'treerules 1 target y: 0, 1 feature {name}: category {{"a"}} rule a: if {name} = '
        f'"a" then 1 otherwise: 0'
    )
    table = probe_table([churn.ruleset], churn.features).drop_columns("plan")
    runner = engine_named(engine_url(engine))
    with pytest.raises(EngineError, match=name):
        runner.run(table[:1], model.to_sql(runner.dialect, TABLE))


@pytest.mark.parametrize("engine", ALL_ENGINES)
@pytest.mark.slow
def test_ten_thousand_rules_run_or_are_refused(engine):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 99, (10_000, 4)) / 8, rng.normal(size=10_000)
    model = tr.learn(X, y, algorithm="cart", prune="none", simplify=False)
    rows = [{f"x{at}": value for at, value in enumerate(row)} for row in X[:200].tolist()]
    assert model.n_rules > 9990
    if engine in ("clickhouse", "trino"):
        with pytest.raises(tr.LimitError, match=engine):
            model.to_sql(engine)
    else:
        assert [
            row[0] for row in run_sql(engine, model, rows, rule_column=None)[1]
        ] == model.predict(X[:200]).tolist()


@pytest.mark.engines
@pytest.mark.parametrize("style", ["fast", "review"])
@pytest.mark.parametrize("n_values", [2, 12, 0])
def test_the_largest_model_that_is_exported_for_trino_runs(style, n_values):
    rng = np.random.default_rng(0)
    cells = (
        rng.integers(n_values, size=(12, 3000)).astype(str) if n_values else rng.random((12, 3000))
    )
    table = {f"x{at}": np.char.add("v", own) if n_values else own for at, own in enumerate(cells)}
    y, options = rng.normal(size=3000), {"algorithm": "cart", "prune": "none", "simplify": False}

    def learned(size):
        return tr.learn(table, y, max_leaf_nodes=size, **options)

    def is_refused(size):
        try:
            return not learned(size).to_sql("trino", style=style)
        except tr.LimitError:
            return True

    model = learned(bisect_left(range(1000), True, 2, key=is_refused) - 1)
    rows = [{name: own[at].item() for name, own in table.items()} for at in range(20)]
    found = run_sql("trino", model, rows, style=style)[1]
    assert [row[0] for row in found] == model.predict(rows).tolist() and 10 < model.n_rules < 999


def test_a_balanced_tree_past_the_nesting_limit_still_runs_on_sqlite():
    X = (np.arange(2**12)[:, None] >> np.arange(12) & 1).astype(float)
    model = tr.learn(X, np.arange(2.0**12) + 0.5, algorithm="cart", prune="none", simplify=False)
    sql = model.to_sql("sqlite")
    assert max(len(line) - len(line.lstrip()) for line in sql.splitlines()) == 2 * 9
    rows = [{f"x{at}": value for at, value in enumerate(row)} for row in X[::7].tolist()]
    assert [row[0] for row in run_sql("sqlite", model, rows)[1]] == model.predict(X[::7]).tolist()


def test_sqlite_reads_every_threshold_exactly():
    rng = random.Random(0)
    numbers = [
        round(rng.uniform(-1, 1) * 10 ** rng.randint(-3, 9), rng.randint(3, 17))
        for _ in range(20_000)
    ]
    numbers += [rng.random() * 10.0 ** rng.randint(-323, 308) for _ in range(5000)]
    with closing(sqlite3.connect(":memory:")) as connection:
        assert [
            connection.execute(f"SELECT {result_literal(n, DIALECTS['sqlite'])}").fetchone()[0]
            for n in numbers
        ] == numbers


@pytest.mark.parametrize("style", ["fast", pytest.param("review", marks=pytest.mark.slow)])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_and_reads_back_as_the_same_rules(dialect, style):
    n_exported = 0
    names = [name for name in NAMES if not re.search(DIALECTS[dialect].forbidden_in_names, name)]
    for seed in range(9):
        model = model_of(random_ruleset(seed, names=names))
        types = {
            own.name: f"timestamp {'with' if own.utc else 'without'} time zone"
            for own in model.features
            if own.kind == "timestamp"
            and (seed % 2 or dialect in ("snowflake", "oracle", "redshift"))
        }
        try:
            sql = model.to_sql(
                dialect, "s.t", style=style, probabilities=bool(model.labels), view="v", types=types
            )
        except tr.TreerulesError as error:
            assert "cannot hold" in str(error)
            continue
        n_exported += 1
        assert isinstance(
            sqlglot.parse_one(sql, read=DIALECTS[dialect].grammar), sqlglot.exp.Create
        )
        assert model.diff(tr.from_sql(sql, like=model)).equivalent, seed
    assert n_exported >= 4


def test_shapes(churn):
    connection = duckdb.connect()
    connection.execute(
        'CREATE SCHEMA "my.s"; '
        """CREATE TABLE "my.s".c AS SELECT 3 AS tenure, 1 AS income, 'basic' AS plan"""
    )
    connection.execute(
        churn.to_sql(
            "duckdb",
            '"my.s".c',
            view="scored",
            probabilities=True,
            prediction_column="says",
            rule_column=None,
        )
    )
    assert connection.sql("FROM scored").columns == [
        "tenure",
        "income",
        "plan",
        "says",
        "p_no",
        "p_yes",
    ]
    outputs = ", ".join(
        churn.to_sql(output=output) for output in ("prediction", "rule", "probability")
    )
    assert connection.sql(f"SELECT {outputs} FROM scored").fetchall() == [
        ("yes", "new_basic", 212 / 253)
    ]
    assert churn.to_sql().startswith(f"/* treerules model {churn.fingerprint}")
    assert "  -- new_basic\n  WHEN" in churn.to_sql(style="review")


def test_a_dbt_model_renders_to_the_plain_query():
    model = tr.parse(
        'treerules 1 target y: 0, 1 feature `{{ x }}`: category {"{% if", "{#"} rule a: if '
        '`{{ x }}` in {"{% if", "{#"} then 1 otherwise: 0'
    )
    rendered = jinja2.Template(
        model.to_sql("postgres", "raw.c", dbt=True), keep_trailing_newline=True
    ).render(source=lambda *parts: '"{}"."{}"'.format(*parts))
    assert rendered == model.to_sql("postgres", "raw.c")


def test_a_feature_is_never_shadowed_by_an_output():
    model = tr.parse(
        "treerules 1 target y: 0, 1 feature Prediction: number rule a: if Prediction <= 1 "
        "then 1 otherwise: 0"
    )
    with pytest.warns(tr.Notice, match="prediction_2"):
        sql = model.to_sql("duckdb", "t")
    assert duckdb.sql(f"WITH t AS (SELECT 5 AS Prediction) {sql}").columns == [
        "Prediction",
        "prediction_2",
        "rule",
    ]


def test_names_that_an_engine_would_confuse_are_refused():
    model = tr.parse(
        "treerules 1 target y: 0, 1 feature a: number feature A: number rule r: if a > 1 "
        "and A > 1 then 1 otherwise: 0"
    )
    assert model.to_sql("postgres")
    with pytest.raises(tr.TreerulesError, match="one column"):
        model.to_sql("duckdb")


@pytest.mark.engines
def test_verify_leaves_nothing_on_a_server(credit):
    import psycopg

    url = os.environ["TREERULES_TEST_POSTGRES"]
    with psycopg.connect(url, autocommit=True) as connection:
        before = connection.execute("SELECT count(*) FROM pg_class").fetchone()
        assert credit.verify([url, os.environ["TREERULES_TEST_MYSQL"], "clickhouse", "spark"]).ok
        assert connection.execute("SELECT count(*) FROM pg_class").fetchone() == before
