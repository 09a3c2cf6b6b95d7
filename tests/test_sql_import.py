import itertools
import random
import sqlite3
from contextlib import closing

import pytest
from support import reference

import treerules as tr


def random_condition(rng, depth):
    if depth and rng.random() < 0.6:
        one, other = (random_condition(rng, depth - 1) for _ in range(2))
        forms = ["({} AND {})", "({} OR {})", "NOT ({})", "({}) IS NOT TRUE", "({}) IS FALSE"]
        return rng.choice(forms).format(one, other)
    column, n, m = rng.choice("ab"), rng.randint(0, 3), rng.randint(0, 3)
    return rng.choice(
        [
            f"{column} {rng.choice(['<', '<=', '>', '>=', '=', '<>'])} {n}",
            f"{n} < {column}",
            f"-{column} < -{n}",
            f"{column} {rng.choice(['', 'NOT '])}BETWEEN {n} AND {m}",
            f"{column} {rng.choice(['', 'NOT '])}IN ({n}, {rng.choice([m, 'NULL'])})",
            f"COALESCE({column}, {m}) <= {n}",
            f"{rng.choice('abk')} IS {rng.choice(['', 'NOT '])}NULL",
            f"k {rng.choice(['=', '<>', 'IS DISTINCT FROM'])} '{rng.choice('uv')}'",
            "COALESCE(k, 'u') NOT IN ('u', 'w')",
            f"{column} = NULL",
        ]
    )


def random_case(rng, depth):
    def result():
        return (
            random_case(rng, depth - 1)
            if depth and rng.random() < 0.3
            else f"'{rng.choice('xyz')}'"
        )

    if rng.random() < 0.15:
        return f"CASE k WHEN 'u' THEN {result()} WHEN 'v' THEN {result()} ELSE {result()} END"
    arms = " ".join(
        f"WHEN {random_condition(rng, 2)} THEN {result()}" for _ in range(rng.randint(1, 4))
    )
    return f"CASE {arms} {f'ELSE {result()}' if rng.random() < 0.8 else ''} END"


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
    ("condition", "name"),
    [
        ("name LIKE 'a%'", "LIKE"),
        ("a + b > 1", "ADD"),
        ("a > b", "GT"),
        ("home.zip > 1 AND work.zip < 0", "another table"),
        ("a > CAST(0.1 AS FLOAT)", "without this cast"),
        ("seen > CAST('2024-01-31 10:00:00.7' AS TIMESTAMP(0))", "without this cast"),
        ("day > STRPTIME('2024-02-01', '%Y-%d-%m')", "write the date"),
        ("LOWER(name) = 'a'", "LOWER"),
        ("CAST(a AS REAL) <= 0.1", "CAST"),
        ("CAST(a AS INTEGER) <= 3", "may change"),
        ("name > 'm'", "no order"),
        ("a IN (SELECT 1)", "IN"),
        ("day > CURRENT_DATE", "CURRENT_DATE"),
        ("name COLLATE NOCASE = 'a'", "exactly"),
    ],
)
def test_what_rules_cannot_say_is_refused_by_name(condition, name):
    with pytest.raises(tr.TreerulesError, match=f"cannot represent .*{name}"):
        tr.from_sql(f"CASE WHEN {condition} THEN 1 ELSE 0 END")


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
    for outputs, message in (
        (f"{case}, {case}", "2 CASE outputs"),
        (f"x * 2 AS age, {case}", "computes"),
    ):
        with pytest.raises(tr.TreerulesError, match=message):
            tr.from_sql(f"SELECT {outputs} FROM t")
