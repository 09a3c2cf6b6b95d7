import itertools
import json
import random
import sqlite3
from contextlib import closing

import pytest
from support.sql_cases import random_case, random_condition

import treerules as tr

NUMBERS = [None, *(n / 2 for n in range(-1, 8))]
OPAQUE = ["k LIKE 'u%'", "a > b", "a + b > 2", "ABS(a) <= 1", "UPPER(k) = 'U'", "k = 'U'", "a"]


def found(sql, **options):
    return [(own.kind, own.line) for own in tr.check_sql(sql, **options).findings]


def case(*tests, otherwise=None):
    """The nth test is on line n, and gives n."""
    arms = "\n".join(f"WHEN {test} THEN {n}" for n, test in enumerate(tests, 1))
    return f"CASE {arms}\n{f'ELSE {otherwise}' if otherwise else ''} END"


def errors(*tests, otherwise=None):
    check = tr.check_sql(case(*tests, otherwise=otherwise))
    assert check.n_analysed == 1
    return [(own.kind, own.line) for own in check.findings if own.severity == "error"]


def results_in_sqlite(sql, rows, collation="BINARY"):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t (a, b, k COLLATE {collation})")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        return {said for (said,) in connection.execute(f"SELECT {sql} FROM t")}


@pytest.mark.parametrize("has_opaque", [False, True])
def test_never_fires_is_what_running_every_row_shows(has_opaque):
    rows = list(itertools.product(NUMBERS, NUMBERS, [None, "u", "U", "v", "w", "new"]))
    n_dead = 0
    for seed in range(70):
        rng = random.Random(seed)
        tests = [random_condition(rng, 2) for _ in range(6)]
        if has_opaque:
            tests = [f"{own} {rng.choice(['AND', 'OR NOT'])} {rng.choice(OPAQUE)}" for own in tests]
        sql = case(*tests)
        dead = {line for kind, line in found(sql) if kind == "never_fires"}
        # Other engines carry a column's collation through COALESCE.
        loose = sql.replace("COALESCE(k, 'u')", "COALESCE(k, 'u') COLLATE NOCASE")
        fired = results_in_sqlite(sql, rows) | results_in_sqlite(loose, rows, "NOCASE")
        assert not dead & fired, sql
        assert has_opaque or dead == set(range(1, 7)) - fired, sql
        in_sqlite = {line for kind, line in found(sql, dialect="sqlite") if kind == "never_fires"}
        assert not in_sqlite & results_in_sqlite(sql, rows, "NOCASE"), sql
        n_dead += len(dead)
    assert n_dead > 50


def test_each_example_of_a_hole_or_a_null_reaches_the_else():
    n_examples = 0
    for seed in range(200):
        rng = random.Random(seed)
        bands = [f"a BETWEEN {n} AND {n + rng.randint(0, 3)}" for n in rng.sample(range(9), 3)]
        tests = [own + rng.choice(["", "", " AND k = 'u'"]) for own in bands]
        sql = case(*tests, rng.choice([*OPAQUE[1:4], "b > 2", "a IS NULL"]), otherwise=seed % 2 * 9)
        for finding in tr.check_sql(sql).findings:
            if ("hole" in finding.kind or "null" in finding.kind) and {*finding.row} <= {*"abk"}:
                row = [finding.row.get(name, 1) for name in "abk"]
                assert results_in_sqlite(sql, [row]) <= {None, 9}, (sql, finding)
                n_examples += 1
    assert n_examples > 50


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        (["x > 1", "x > 5"], "line 1 takes"),
        (["x < 3", "x >= 3", "x = 3 OR x = 0"], "lines 1, 2 take"),
        (["x > 1", "y = NULL"], "IS NULL"),
        (["x > 1", "y NOT IN (1, NULL)"], "NULL in its list"),
        (["x > 1", "y BETWEEN 9 AND 2"], "swap the ends"),
        (["x > 1", "d BETWEEN '2024-02-01' AND '2024-01-01'"], "swap the ends"),
        (["x > 1", "y = 'a' AND y = 'b'"], "should be OR"),
        (["x > 1", "COALESCE(y, 0) IS NULL"], "never NULL"),
        (["debt / income > 0.3", "DEBT/income > 0.4"], "line 1 takes"),
        (["name LIKE 'a%'", "name like 'a%' AND x > 1"], "line 1 takes"),
        (["COUNT(*) >= 2", "count(*) >= 10"], "line 1 takes"),
        (["k IN ('a', 'A')", "k = 'A'"], "line 1 takes"),
        ([f"x IN {tuple(range(400))} AND y IN {tuple(range(400))}", "x = 3 AND y = 4"], "line 1"),
    ],
)
def test_a_branch_that_never_fires_is_named_with_its_cause(tests, cause):
    check = tr.check_sql(case(*tests, otherwise="'other'"))
    (finding,) = check.findings
    assert (finding.kind, finding.line, check.ok) == ("never_fires", len(tests), False)
    assert cause in finding.message


@pytest.mark.parametrize(
    "tests",
    [
        ["random() < 0.5", "random() < 0.3"],
        ["x > ?", "x > ?"],
        ["a.x > 1", "b.x > 5"],
        ["name LIKE 'a%'", "name LIKE 'A%'"],
        ["d > '2024-01-01' AND d < '2024-01-02'"],
        ["k <> 'a'", "k = 'A'"],
        ["k = '1' AND k = '01'"],
        ["k = 1 AND k = '1'"],
        ["k BETWEEN 'a' AND 'B'"],
        ["CAST(x AS INT) = 0", "CAST(x AS INT) = 1", "x IS NOT NULL"],
        ["TRY_CAST(x AS DOUBLE) IS NULL AND x IS NOT NULL"],
        ["flag = 1", "flag"],
        ["isnan(x)"],
        ["(a, b) IS NULL", "(a, b) IS NOT NULL", "a = 1"],
        ["s.nextval > 5", "s.nextval > 6"],
        ["(@n := @n + 1) > 5", "(@n := @n + 1) > 6"],
        ["ym BETWEEN 202301 AND 202312", "ym >= 202401"],
        ["day <= 20240131", "day >= 20240201"],
        ["id > 9007199254740992 AND id < 9007199254740994"],
        ["COALESCE(a, b) IS NULL", "a IS NULL"],
    ],
)
def test_what_could_fire_on_some_engine_or_column_is_no_alarm(tests):
    assert errors(*tests) == []


def test_the_branches_around_a_nested_case_count():
    sql = """CASE WHEN x < 0 THEN 0
        WHEN x < 10 THEN (CASE WHEN x > 20 THEN 1
                               WHEN x < -5 THEN 2
                               WHEN x = 3 THEN 3 ELSE x END)
        ELSE CASE WHEN x = 5 THEN 4
                  ELSE SUM(CASE WHEN x = 5 THEN 1 END) END END"""
    assert found(sql) == [("never_fires", 2), ("never_fires", 3), ("never_fires", 5)]
    assert tr.check_sql(sql).n_analysed == 4
    assert found("CASE k WHEN 1 THEN 1\nWHEN NULL THEN 2\nWHEN 1 THEN 3 END") == [
        ("never_fires", 2),
        ("never_fires", 3),
    ]


@pytest.mark.parametrize(
    ("tests", "otherwise", "kind", "row"),
    [
        (["x < 600", "x > 600"], None, "hole", {"x": 600}),
        (["x < 600", "x > 600"], "'unknown'", "hole", {"x": 600}),
        (["x < 10", "x > 20"], None, "hole", {"x": 20}),
        (["x BETWEEN 18 AND 25", "x BETWEEN 27 AND 35"], "'rest'", "hole_into_else", {"x": 26}),
        (["x < 600", "x > 600 AND x < 700", "x >= 700"], "0", "hole", {"x": 600}),
        (["k = 'a' AND x < 1", "k = 'a' AND x > 1"], None, "hole", {"k": "a", "x": 1}),
        (["a / b < 0.3", "a / b > 0.3"], None, "hole", {"a / b": 0.3}),
        (["x BETWEEN 0 AND 17", "x >= 18"], None, "fraction_hole", {"x": 17.5}),
        (["x <= 24.9", "x >= 25"], None, "fraction_hole", {"x": 24.95}),
        (["x < 10", "x > 20"], "'other'", "hole_into_else", {"x": 20}),
        (["x BETWEEN 0 AND 10", "x BETWEEN 10 AND 20"], None, "partly_hidden", {"x": 10}),
        (["k IN ('a', 'b')", "k IN ('b', 'c')"], None, "partly_hidden", {"k": "b"}),
        (["x > 1", "k = '' OR k = NULL"], None, "partly_hidden", {"k": None}),
        (["x < 10", "x < 20"], "'high'", "null_into_else", {"x": None}),
    ],
)
def test_holes_and_notes(tests, otherwise, kind, row):
    check = tr.check_sql(case(*tests, otherwise=otherwise))
    assert (kind, row) in [(own.kind, own.row) for own in check.findings]
    assert check.ok == (kind != "hole")


def test_a_hole_between_days():
    assert errors("d < '2024-01-31'", "d >= '2024-02-01'") == [("hole", 2)]
    assert found(case("d <= '2024-01-31'", "d >= '2024-02-01'")) == [("fraction_hole", 2)]


@pytest.mark.parametrize(
    "sql",
    [
        "CASE WHEN x IS NULL THEN NULL WHEN x < 0 THEN -1 WHEN x > 0 THEN 1 ELSE 0 END",
        "CASE WHEN x < 5 THEN 'a' WHEN x = 5 THEN NULL WHEN x > 5 THEN 'b' END",
        "CASE WHEN x < 10 THEN 'a' WHEN x < 20 THEN 'b' WHEN x >= 20 THEN 'c' ELSE 'd' END",
        "CASE WHEN x < 40 THEN 1 WHEN x > 160 THEN 1 END",
        "CASE WHEN x = 1 THEN a WHEN x = 3 THEN b END",
        "CASE WHEN x < 0 THEN 0 WHEN x > 1 THEN 1 ELSE x END",
        "CASE WHEN x < 5 THEN 'a' WHEN x > 5 THEN 'b' WHEN x % 5 = 0 THEN 'c' END",
        "CASE WHEN k = 'a' THEN 1 ELSE 0 END",
        "COALESCE(CASE WHEN x < 3 THEN 'low' WHEN x > 5 THEN 'high' END, 'normal')",
        "\\echo it's loading\nSELECT CASE WHEN x > 1 THEN 1 END",
        "CASE WHEN x > 1 THEN 1 WHEN x > 5 THEN 2 END -- treerules: ignore",
        "SELECT 'CASE WHEN 1 = 0 THEN 1 END', t.case /* CASE WHEN 1 = 0 THEN 1 END */",
        "BEGIN CASE x WHEN 1, 2 THEN y := 1; ELSE y := 2; END CASE; END",
    ],
)
def test_what_is_deliberate_has_no_finding(sql):
    assert found(sql) == []


DEAD = "CASE WHEN x > 1 THEN 1\nWHEN x > 2 THEN 2 END"


@pytest.mark.parametrize(
    "shape",
    [
        "WITH a AS (SELECT @ FROM t) SELECT * FROM a",
        "SELECT 1 FROM a JOIN b ON @ = b.k",
        "UPDATE t SET y = @",
        "CREATE TABLE u AS SELECT SUM(@) OVER () FROM `p.d.t` # it's a comment",
        "EXECUTE p; SELECT TOP 5 [End], @ INTO #t FROM [Case]",
        "CREATE FUNCTION f() RETURNS int AS $body$ BEGIN RETURN @; END $body$",
        "SELECT 'it\\'s', CASE WHEN v:\"a-b\"::int > 0 THEN 1 END, @",
        "{{ config(tags=['a']) }} SELECT {{ star() }}, @ FROM {{ ref('t') }} {% if a %}{% endif %}",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_case_is_audited_wherever_it_stands(shape, newline):
    sql = "\ufeff-- é\n" + shape.replace("@", DEAD)
    assert found(sql.replace("\n", newline)) == [("never_fires", 3)]


@pytest.mark.parametrize(
    "bad", ["SELECT CASE WHEN x > THEN 1 END", "SELECT CASE WHEN x THEN 1", "SELECT 'unclosed"]
)
def test_one_bad_statement_does_not_hide_the_rest(bad):
    sql = f"SELECT {DEAD};\n{bad};\nSELECT {DEAD};"
    assert found(sql) == [("never_fires", 2), ("unreadable", 3), ("never_fires", 5)]


def test_dbt_settings_are_filled_in_and_more_jinja_is_left_to_dbt():
    sql = """{% set low = 1 %} {#
        #} SELECT CASE WHEN x > {{ low }} THEN 1
        WHEN x > 2 THEN 2 END,
        CASE {% if a %} WHEN x > 1 THEN 1 {% else %} WHEN x > 1 THEN 2 {% endif %} END"""
    check = tr.check_sql(sql)
    assert found(sql) == [("never_fires", 3), ("needs_compiling", 4)]
    assert (check.n_analysed, check.n_cases) == (1, 2) and "dbt compile" in str(check)


def test_damaged_sql_never_stops_the_audit():
    rng, n_unreadable = random.Random(1), 0
    texts = [random_case(rng, 1) for _ in range(20)]
    words = [word for text in texts for word in text.split()]
    words += [
        "'",
        "{{",
        "{%",
        "$$",
        ";",
        "1e999",
        "DATE",
        "TRUE",
        "'2024-01-01'",
        "`",
        "/*",
        "*",
    ] * 9
    for _ in range(300):
        parts = rng.choice(texts).split()
        at = rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 2)] = rng.sample(words, rng.randint(0, 2))
        check = tr.check_sql("\n".join(parts), rng.choice(["duckdb", "mysql", "sqlserver"]))
        assert json.dumps(check.to_dict()) and str(check).endswith(("expression", "expressions"))
        assert check.n_analysed == check.n_cases or check.findings
        n_unreadable += check.has_unreadable
    assert 50 < n_unreadable < 280


def test_the_command_takes_files_and_folders(tmp_path, cli):
    files = {
        "dbt_project.yml": "",
        "models/dead.SQL": DEAD,
        "models/noted.sql": "CASE WHEN x > 1 THEN 'a' ELSE 'b' END",
        "target/dead.sql": DEAD,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    all_of = cli("check", ".")
    assert all_of.code == 1 and "dead.SQL:2: error: never fires" in all_of.out
    assert all_of.out.endswith(
        "for example: x = 3\n2 SQL files: 1 error, with 1 note; analysed 2 of 2 CASE expressions\n"
    )
    one = cli("check", "models/noted.sql", "--no-notes")
    assert (one.code, one.out) == (0, "models/noted.sql: ok; analysed 1 of 1 CASE expression\n")
    (tmp_path / "models/a.sql").write_bytes(DEAD.encode("utf-16"))
    rest = cli("check", "models", "--json")
    assert rest.code == 2 and "save it as UTF-8" in rest.err
    assert [own["ok"] for own in json.loads(rest.out)] == [False, True]
