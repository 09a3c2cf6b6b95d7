import math
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from support.random_rules import both_forms, either_ruleset, model_of

import treerules as tr
from treerules.data.sql.dialects import DIALECTS
from treerules.data.sql.literals import threshold_literal


def faults(sql):
    """Each flipped operator, threshold moved by one ulp, dropped NULL test and swapped label."""
    changes = [
        (r"<=", ["<", ">"]),
        (r" > (?!CAST\(9e999)", [" >= ", " <= "]),
        (r"NOT IN", ["IN"]),
        (r" OR `\w+` IS NULL", [""]),
        (r"'yes'", ["'no'"]),
        (r"'no'", ["'yes'"]),
    ]
    for pattern, replacements in changes:
        for match in re.finditer(pattern, sql):
            yield from (sql[: match.start()] + new + sql[match.end() :] for new in replacements)
    for match in re.finditer(r"CAST\((-?[\d.]+(?:e0)?) AS REAL\)", sql):
        for towards in (-math.inf, math.inf):
            moved = threshold_literal(math.nextafter(float(match[1]), towards), DIALECTS["sqlite"])
            yield sql[: match.start()] + moved + sql[match.end() :]


@pytest.mark.parametrize("style", ["fast", "review"])
@pytest.mark.slow
def test_every_fault_that_changes_an_output_is_caught(style, tmp_path):
    rng, n = np.random.default_rng(0), 300
    table = {
        name: np.where(rng.random(n) < 0.15, np.nan, rng.normal(size=n).round(1)) for name in "abc"
    }
    table["k"] = rng.choice(np.array([*"uvwx", None], object), n)
    model = tr.learn(
        table,
        rng.choice(["no", "yes"], n),
        algorithm="cart",
        prune="none",
        max_leaf_nodes=24,
        simplify=False,
    )
    seeded = list(faults(model.to_sql("sqlite", style=style)))
    n_harmful = 0
    for sql in random.Random(0).sample(seeded, min(len(seeded), 90)):
        (tmp_path / "m.sql").write_text(sql)
        # Reading the SQL back tells exactly whether the fault changes any row.
        is_harmless = model.diff(tr.from_sql(sql, like=model)).equivalent
        n_harmful += not is_harmless
        assert model.verify(against=tmp_path / "m.sql").ok == is_harmless, sql
    assert n_harmful > 30


@pytest.mark.parametrize("seed", both_forms(10))
def test_a_faithful_export_passes(seed):
    result = model_of(either_ruleset(seed)).verify()
    assert [run.engine for run in result.runs] == ["python", "sqlite", "duckdb"]
    assert result.ok, str(result)


@pytest.mark.parametrize(
    "options",
    [{}, {"table": "a.b"}, {"table": "c", "view": "v"}, {"table": "c", "dbt": True}],
    ids=str,
)
def test_any_shape_of_file_is_run(churn, tmp_path, options):
    sql = churn.to_sql("duckdb", **options)
    for text, is_faithful in ((sql + ";", True), (sql.replace("31000", "31001"), False)):
        (tmp_path / "m.sql").write_text(text)
        assert churn.verify(against=tmp_path / "m.sql").ok == is_faithful


def test_a_stale_python_file_is_caught(churn, tmp_path):
    (tmp_path / "m.py").write_text(churn.to_python().replace("31000.0", "31000.000000000004"))
    (mismatch, *_) = churn.verify(against=tmp_path / "m.py").runs[0].mismatches
    assert (mismatch.expected, mismatch.got, mismatch.row["income"]) == (
        "no",
        "yes",
        31000.000000000004,
    )


def test_no_database_code_is_loaded_without_a_database(churn_text):
    script = (
        "import sys, treerules; assert treerules.parse(sys.argv[1]).verify('python').ok; "
        "assert 'treerules.data.databases.sessions' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, churn_text], check=True)


def test_only_a_query_is_ever_run(churn, tmp_path):
    for text in ("DROP TABLE customers", churn.to_sql(table="c") + "; DELETE FROM c"):
        (tmp_path / "m.sql").write_text(text)
        with pytest.raises(tr.TreerulesError, match="must h"):
            churn.verify(against=tmp_path / "m.sql")


@pytest.mark.parametrize(
    "url",
    [
        pytest.param("postgres://me:s3cret@/db?host={}&nonsense", marks=pytest.mark.engines),
        pytest.param("postgres://me:s3cret%zz@/db?host={}", marks=pytest.mark.engines),
        pytest.param(
            "mysql://me:s3cret@localhost/db?unix_socket={}/none", marks=pytest.mark.engines
        ),
        "oracle://me:s3cret@localhost/db",
    ],
)
def test_a_password_is_never_shown(churn, url, tmp_path):
    with pytest.raises(tr.TreerulesError) as caught:
        churn.verify(url.format(tmp_path))
    assert "s3cret" not in str(caught.value)
    assert caught.value.__context__ is None


def test_an_empty_file_does_not_pass(churn, tmp_path):
    (tmp_path / "m.py").touch()
    with pytest.raises(tr.TreerulesError, match="no predict"):
        churn.verify(against=tmp_path / "m.py")


def test_real_rows_keep_their_unseen_values(churn, tmp_path):
    sql = f"CASE WHEN plan = 'vip' THEN 'no' ELSE {churn.to_sql()} END"
    (tmp_path / "m.sql").write_text(sql)
    assert churn.verify(against=tmp_path / "m.sql").ok
    rows = {"tenure": [1], "income": [1], "plan": ["vip"]}
    assert not churn.verify(against=tmp_path / "m.sql", table=rows).ok
