"""Importing from wherever a CASE stands in a file, and sums of CASEs."""

import itertools
import math

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)

import treerules as tr

BAND = "CASE WHEN age < 30 THEN 'young' ELSE 'old' END"
PEOPLE = pd.DataFrame(
    itertools.product([None, 2.0, 29.0, 30.0, 70.0], [None, 0.0, 900.0, 5000.0]),
    columns=["age", "income"],
).assign(id=range(20))


def said_by_duckdb(sql, column):
    connection = duckdb.connect()
    connection.register("people", PEOPLE)
    return connection.sql(sql).df().sort_values("id")[column].tolist()


@pytest.mark.parametrize(
    "sql",
    [
        f"WITH a AS (SELECT *, {BAND} AS band FROM t), b AS (SELECT * FROM a) SELECT band FROM b",
        f"SELECT x.band FROM (SELECT {BAND} band FROM t JOIN u USING (id)) x",
        f"DROP TABLE IF EXISTS b; this is not SQL; CREATE TABLE b AS SELECT {BAND} AS band FROM t",
        f"INSERT INTO b SELECT 'it''s;', ({BAND}) AS Band FROM t",
        f"UPDATE t SET seen = 1, band = {BAND} WHERE id > 0;",
        f"SELECT 'unclosed;\nSELECT {BAND} AS band FROM t;\n",
        f"USE shop\nGO\nCREATE VIEW v AS SELECT band = {BAND} FROM [my table]\nGO\n",
        f"CREATE PROCEDURE p AS BEGIN TRY SELECT id, {BAND} AS band INTO #t FROM t END TRY",
        f"CREATE FUNCTION f() RETURNS text AS $$ SELECT {BAND} AS band FROM t $$ LANGUAGE sql",
        f"SELECT {BAND} AS band FROM `project.data.t`",
        """{{ config(materialized='table',\n post_hook="{{ grant() }}") }} {# it's a model #}
        {%- set limit = 30 -%}
        SELECT CASE WHEN age < {{ limit }} THEN 'young' ELSE 'old' END AS band
        FROM {{ ref('people') }} JOIN {{ source("crm", "calls") }} USING (id)""",
        f"SELECT {{{{ surrogate_key('id') }}}} AS id, {BAND} AS band FROM {{{{ ref('t') }}}}",
    ],
)
def test_a_column_is_found_wherever_it_stands(sql):
    model = tr.from_sql(sql, column="band")
    assert model.predict({"age": [29, 30, None]}).tolist() == ["young", "old", "old"]


def test_lines_choose_among_outputs_of_one_name_and_cases_of_none():
    other = BAND.replace("30", "40")
    sql = f"SELECT {BAND} AS band FROM t;\nSELECT {other} AS band FROM t\nWHERE {other} = 'old';"
    with pytest.raises(tr.TreerulesError, match="band:1, band:2"):
        tr.from_sql(sql, column="band")
    for column, said in ("band:1", "old"), ("band:2", "young"), (":3", "young"):
        assert tr.from_sql(sql, column=column).predict({"age": [35]}).tolist() == [said]
    with pytest.raises(tr.TreerulesError, match="did you mean 'band'"):
        tr.from_sql(sql, column="bnad")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT CASE WHEN age < {{ var('limit') }} THEN 1 ELSE 0 END AS band FROM t",
        "{% set n = 1 %}{% set n = 2 %} SELECT CASE WHEN age < {{ n }} THEN 1 END AS band",
        "{% set n = 1 %}{% for n in ns %} SELECT CASE WHEN age < {{ n }} THEN 1 END AS band",
        "SELECT {{ bonus() }} + CASE WHEN age < 3 THEN 1 ELSE 0 END AS band FROM t",
    ],
)
def test_more_jinja_must_be_compiled_first(sql):
    with pytest.raises(tr.TreerulesError, match=r"<sql>:1: .*dbt compile"):
        tr.from_sql(sql, column="band")


def test_braces_in_text_are_not_jinja():
    model = tr.from_sql("CASE WHEN k = '{{ ref(\"a\") }}' THEN '{% x %}' ELSE '{{' END")
    assert model.predict({"k": ['{{ ref("a") }}', "b"]}).tolist() == ["{% x %}", "{{"]


def test_columns_of_one_name_stay_apart():
    joined = "SELECT CASE WHEN home.zip > 1 AND work.zip < 0 THEN 1 ELSE 0 END FROM z home, z work"
    assert [own.name for own in tr.from_sql(joined).features] == ["home.zip", "work.zip"]
    twice = """WITH c AS (SELECT id, CASE WHEN age > 1 THEN 1 ELSE 0 END AS points FROM t)
        SELECT a.points + b.points AS total FROM c a JOIN c b ON a.id = b.id + 1"""
    assert [own.name for own in tr.from_sql(twice).features] == ["a.t.age", "b.t.age"]


@pytest.mark.parametrize(
    ("source", "feature"),
    [
        ("(SELECT age * 12 AS age FROM people) a", "a.age"),
        ("people LEFT JOIN (SELECT id, COALESCE(age, 0) age FROM b) a USING (id)", "a.age"),
        ("(SELECT age * 12 FROM people) a(age)", "a.age"),
        ("(SELECT * RENAME (age AS income, income AS age) FROM people) a", "a.age"),
        ("(SELECT age AS income, income AS age FROM people) a", "a.age"),
        ("(SELECT age FROM people UNION ALL SELECT age * 12 AS age FROM b) a", "a.age"),
        ("(SELECT age FROM people UNION ALL SELECT age FROM b) a", "age"),
        ("(SELECT years AS age FROM people) a", "age"),
    ],
)
def test_a_column_that_the_query_redefines_is_not_taken_for_the_tables(source, feature):
    assert [own.name for own in tr.from_sql(f"SELECT {BAND} FROM {source}").features] == [feature]


@pytest.mark.parametrize("column", [None, "band"])
@pytest.mark.parametrize(
    "sql",
    [
        f"WITH a AS (SELECT {BAND} AS band FROM t)\nSELECT UPPER(band) AS band FROM a",
        f"SELECT {BAND} AS band FROM t UNION ALL\nSELECT {BAND.replace('30', '40')} FROM u",
    ],
)
def test_a_part_of_an_output_is_not_taken_for_the_whole(sql, column):
    with pytest.raises(tr.TreerulesError, match="band:1, band:2"):
        tr.from_sql(sql, column=column)


def test_the_command_reads_other_encodings_and_says_when_rules_have_faults(cli, tmp_path):
    sql = "CASE WHEN x > 1 THEN 'é' WHEN x > 2 THEN 'b' ELSE 'c' END"
    (tmp_path / "a.sql").write_text(sql, "utf-16")
    done = cli("import", "a.sql", "--encoding", "utf-16")
    assert done.code == 0 and '"é"' in done.out and "has 1 finding" in done.err
    assert cli("check", "a.sql", "--encoding", "utf-16").code == 1


def test_a_points_card_over_several_ctes_is_an_ensemble():
    sql = """WITH parts AS (
        SELECT id,
          CASE WHEN age IS NULL THEN NULL WHEN age < 30 THEN 5 ELSE 20 END AS age_points,
          CASE WHEN income >= 1000 THEN 7 ELSE 0 END AS income_points
        FROM people
    ), scored AS (
        SELECT *, 600 + COALESCE(age_points, -3) - 2 * p.income_points AS score FROM parts p
    ) SELECT id, score FROM scored"""
    model = tr.parse(tr.from_sql(sql).to_text())
    assert "member age_points:" in model.to_text() and "base [600]" in model.to_text()
    assert model.predict(PEOPLE).tolist() == said_by_duckdb(sql, "score")
    assert model.verify().ok


ONE = "(CASE WHEN ((age < 29.5 OR (age IS NULL))) THEN (0.25) WHEN (age >= 29.5) THEN (-0.5) END)"
TWO = "IF(income > 100, 0.125, 2.0)"


@pytest.mark.parametrize(
    ("shape", "link"),
    [
        ("0.0 + {} + {} + 0.5", "sum"),
        ("({} + {}) / 2.0", "mean"),
        ("({} - {} + 1) / 4", "sum"),
        ("3.0 * EXP({} + {})", "exp"),
        ("1.0 / (1.0 + EXP(-(0.0 + {} + {} + LN(0.3 / (1.0 - 0.3)))))", "logistic"),
        ("1.0 - 1.0 / (1.0 + EXP({} + {}))", "logistic"),
    ],
)
def test_the_shapes_that_models_are_written_in(shape, link):
    sql = f"SELECT id, {shape.format(ONE, TWO)} AS fit FROM people"
    model = tr.parse(tr.from_sql(sql).to_text())
    assert f"ensemble: {link}" in model.to_text()
    ours = model.predict_proba(PEOPLE)[:, 1] if link == "logistic" else model.predict(PEOPLE)
    np.testing.assert_allclose(ours, said_by_duckdb(sql, "fit"), rtol=1e-14)


def test_a_division_that_drops_the_remainder_is_refused():
    sql = "(CASE WHEN a > 1 THEN 1 ELSE 0 END + CASE WHEN b > 1 THEN 1 ELSE 0 END) / 2"
    with pytest.raises(tr.TreerulesError, match="drops the remainder"):
        tr.from_sql(sql, dialect="postgres")
    assert tr.from_sql(sql + ".0", dialect="postgres").predict({"a": [2], "b": [0]})[0] == 0.5


@pytest.mark.slow
def test_a_long_sum_is_read_and_an_endless_one_refused():
    sql = " + ".join(f"CASE WHEN x > {n} THEN 1 ELSE 0 END" for n in range(1100))
    assert tr.from_sql(sql).predict({"x": [10.5, math.inf]}).tolist() == [11, 1100]
    steps = ", ".join(f"c{n + 1} AS (SELECT s + s AS s FROM c{n})" for n in range(40))
    with pytest.raises(tr.LimitError, match="parts"):
        tr.from_sql(f"WITH c0 AS (SELECT IF(x > 1, 1, 0) AS s), {steps} SELECT s FROM c40")


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_our_own_ensembles_read_back(dialect):
    table = PEOPLE.fillna(1)[["age", "income"]]
    amount = table.age * 2 + (table.income > 100)
    for fitted in (
        GradientBoostingClassifier(n_estimators=3).fit(table, np.where(amount > 59, "a", "b")),
        RandomForestRegressor(3, random_state=0).fit(table, amount),
        HistGradientBoostingRegressor(loss="poisson", max_iter=3, min_samples_leaf=2).fit(
            table, amount
        ),
    ):
        model = tr.from_model(fitted)
        sql = model.to_sql(dialect, "t", probabilities=bool(model.labels))
        assert tr.from_sql(sql).predict(PEOPLE).tolist() == model.predict(PEOPLE).tolist()
    three = tr.from_model(GradientBoostingClassifier(n_estimators=2).fit(table, amount % 3 // 1))
    with pytest.raises(tr.TreerulesError, match="a total for each label"):
        tr.from_sql(three.to_sql(dialect, "t"))
