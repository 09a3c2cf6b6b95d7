import itertools
import random
import sqlite3
from contextlib import closing

import duckdb
import pytest
from support import reference
from support.sql_cases import random_case

import treerules as tr


@pytest.mark.parametrize("seed", range(80))
def test_handwritten_sql_means_what_sqlite_says(seed):
    sql = f"CASE WHEN k = 'w' AND a = 3 THEN 'x' ELSE {random_case(random.Random(seed), 2)} END"
    ruleset = tr.from_sql(sql, dialect="sqlite").ruleset
    numbers = [None, *(n / 2 for n in range(-1, 8))]
    with closing(sqlite3.connect(":memory:")) as connection:
        for a, b, k in itertools.product(numbers, numbers, [None, "u", "v", "w", "new"]):
            (said,) = connection.execute(
                f"SELECT {sql} FROM (SELECT ? a, ? b, ? k)", (a, b, k)
            ).fetchone()
            fired = reference.firing(ruleset, {"a": a, "b": b, "k": k})
            assert [rule.outcome for rule in fired] == [said] * (said is not None)


def test_deployed_sql_is_compared_with_the_reviewed_file(churn):
    sql = churn.to_sql("postgres", "customers")
    assert churn.diff(tr.from_sql(sql, like=churn)).equivalent
    assert churn.diff(tr.from_sql(sql)).equivalent
    (change,) = churn.diff(tr.from_sql(sql.replace("31000", "30000"), like=churn)).changes
    assert "30000 < income <= 31000" in change.conditions


@pytest.mark.parametrize(
    ("condition", "feature"),
    [
        ("name LIKE 'a%'", "name LIKE 'a%'"),
        ("a + b > 1", "a + b"),
        ("COALESCE(a/b, 0) > 1", "a/b"),
        ("a > b", "a > b"),
        ("a > CAST(0.1 AS FLOAT)", "a > CAST(0.1 AS FLOAT)"),
        ("day > STRPTIME('2024-02-01', '%Y-%d-%m')", "day > STRPTIME('2024-02-01', '%Y-%d-%m')"),
        ("lower(name) = 'a'", "lower(name)"),
        ("CAST(a AS REAL) <= 0.1", "CAST(a AS REAL) <= 0.1"),
        ("CAST(a AS INTEGER) <= 1", "CAST(a AS INTEGER)"),
        ("TRY_CAST(name AS INTEGER) IS NULL", "TRY_CAST(name AS INTEGER)"),
        ("name > 'a'", "name > 'a'"),
        ("a IN (SELECT 1)", "a IN (SELECT 1)"),
        ("day > CURRENT_DATE", "day > CURRENT_DATE"),
        ("name COLLATE NOCASE = 'a'", "name COLLATE NOCASE = 'a'"),
        ("a BETWEEN 1 AND b", "a BETWEEN 1 AND b"),
        ("datediff('day', day, DATE '2024-03-01') > 3", "datediff('day', day, DATE '2024-03-01')"),
    ],
)
def test_what_rules_cannot_work_out_is_a_feature_named_by_its_text(condition, feature):
    case = f"CASE WHEN {condition} THEN 1 WHEN NOT ({condition}) THEN 2 ELSE 3 END"
    with pytest.warns(tr.Notice, match="named by its text"):
        model = tr.parse(tr.from_sql(case).to_text())
    assert [own.name for own in model.features] == [feature]
    rows = """(VALUES (1.4, 2, 'A', DATE '2024-01-01'), (0.1, 0.05, 'ab', DATE '2999-01-01'),
        (1, -1, '7', NULL), (NULL, 1, NULL, DATE '2024-01-03'), (3, 4, 'a', DATE '2024-03-01')
    ) t(a, b, name, day)"""
    values, said = zip(*duckdb.sql(f"SELECT {feature}, {case} FROM {rows}").fetchall(), strict=True)
    assert model.predict({feature: list(values)}).tolist() == list(said)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("CASE WHEN a > 1 THEN a * 2 ELSE 0 END", "`a . 2`: a rule gives a constant"),
        ("CASE WHEN random() < 0.5 THEN 1 ELSE 0 END", "the same answer each time"),
        ("CASE WHEN a = 'x' THEN 1 WHEN a > 3 THEN 2 END", "no order"),
        ("b + CASE WHEN a > 1 THEN 1 ELSE 0 END", "`b`: rules give"),
    ],
)
def test_what_rules_cannot_say_is_refused_by_name(sql, message):
    with pytest.raises(tr.TreerulesError, match=f"cannot represent .*{message}"):
        tr.from_sql(sql)


@pytest.mark.slow
def test_damaged_sql_gives_our_own_errors_or_a_file_that_parses(churn):
    rng, n_read = random.Random(0), 0
    texts = [random_case(rng, 1) for _ in range(20)] + [
        churn.to_sql(d, "t") for d in ("mysql", "sqlite", "clickhouse")
    ]
    words = [word for text in texts for word in text.split()] + [
        "'",
        "1e999",
        "DATE",
        "*",
        ";",
        "TRUE",
        "AS",
        "chr(99999999)",
    ]
    for _ in range(1200):
        parts = rng.choice(texts).split()
        at = rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 2)] = rng.sample(words, rng.randint(0, 2))
        try:
            model = tr.from_sql(" ".join(parts))
        except tr.TreerulesError:
            continue
        n_read += 1
        assert tr.parse(model.to_text()).ruleset == model.ruleset
    assert n_read > 100


def test_deep_nesting_is_refused():
    with pytest.raises(tr.LimitError, match="too deeply"):
        tr.from_sql("CASE WHEN a > 1 THEN " * 3000 + "1" + " END" * 3000)


def test_the_outputs_and_names_of_a_query_are_not_confused():
    case = "CASE WHEN 1 = 1 AND Age > 1 THEN 'a' WHEN AGE < 0 THEN 'b' ELSE 'c' END"
    assert list(tr.from_sql(case, dialect="postgres").ruleset.feature_named) == ["age"]
    with pytest.raises(tr.TreerulesError, match="2 CASE outputs"):
        tr.from_sql(f"SELECT {case}, {case} FROM t")
    with pytest.warns(tr.Notice, match="the query itself computes Age"):
        tr.from_sql(f"SELECT x * 2 AS age, {case} FROM t")
