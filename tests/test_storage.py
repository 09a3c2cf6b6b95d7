"""However a column is stored, and in any time zone, SQL is right or fails; told the type, right."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
from support.artefacts import engine_url
from support.databases import connect, spark

import treerules as tr
from treerules.data.sql.connections import connect_trino

# Each rule gives 1 for its first value below, and 0 for its second.
RULES = {
    "utc": 'timestamp utc rule a: if x >= timestamp "2024-01-31 12:00:00Z" then 1',
    "naive": 'timestamp rule a: if x >= timestamp "2024-01-31 12:00:00" then 1',
    "date": 'date rule a: if x >= date "2024-01-31" then 1',
    "flag": "boolean rule a: if x = true then 1",
    "number": "number rule a: if x <= 0.5 then 1",
    "code": "category {2, 7} rule a: if x = 2 then 1",
    "text": 'category {"ab", "cd"} rule a: if x = "ab" then 1',
}
NOON = ("2024-01-31 12:30:00", "2024-01-31 11:30:00")
MIDNIGHT = ("2024-01-31 00:30:00", "2024-01-30 23:30:00")
TZ = "timestamp with time zone"
# The engine, the rule, the column's type, and two values. An instant is given in UTC.
CASES = [
    *(
        case
        for engine, naive, instant in (
            ("duckdb", "timestamp", TZ),
            ("postgres", "timestamp", TZ),
            ("trino", "timestamp", TZ),
            ("mysql", "datetime", "timestamp"),
            ("mariadb", "datetime", "timestamp"),
            ("spark", "timestamp_ntz", "timestamp"),
        )
        for stored in (naive, instant)
        for case in (
            (engine, "utc", stored, NOON),
            (engine, "naive", stored, NOON),
            (engine, "date", stored, MIDNIGHT),
        )
    ),
    *(
        (engine, *case)
        for engine in ("mysql", "mariadb")
        for case in (
            ("flag", "enum('0', '1')", ("1", "0")),
            ("code", "enum('7', '5', '2')", ("2", "5")),
            ("number", "enum('9', '0')", ("0", "9")),
        )
    ),
    *(
        (engine, *case)
        for engine in ("sqlite", "mysql", "mariadb", "duckdb", "postgres")
        for case in (
            ("flag", "text", ("true", "false")),
            ("number", "text", ("0", "")),
            ("code", "text", ("2", "7")),
        )
    ),
    *((own, "text", "char(5)", ("ab", "cd")) for own in ("spark", "trino", "postgres", "mysql")),
    ("postgres", "number", "boolean", ("false", "true")),
]


def model_for(kind):
    return tr.parse(f"treerules 1 target y: 0, 1 feature x: {RULES[kind]} otherwise: 0")


def answers(engine, stored, values, expression, zone):
    """The table is filled in UTC, and asked in the zone."""
    rows = ", ".join(f"({at}, '{value}')" for at, value in enumerate(values))
    cast = ", ".join(f"({at}, CAST('{value}' AS {stored}))" for at, value in enumerate(values))
    query = f"SELECT {expression} FROM storage ORDER BY n"
    create = f"CREATE TEMPORARY TABLE storage (n integer, x {stored})"
    if engine == "trino":
        source = cast.replace(f"' AS {TZ}", f" UTC' AS {TZ}")
        with closing(connect_trino(f"{engine_url(engine)}?timezone={zone}")) as connection:
            cursor = connection.cursor()
            cursor.execute(f"WITH storage (n, x) AS (VALUES {source}) {query}")
            return [own for (own,) in cursor.fetchall()]
    if engine == "spark":
        session = spark().newSession()
        session.sql("SET TIME ZONE 'UTC'")
        session.sql("DROP TABLE IF EXISTS storage")
        session.sql(f"CREATE TABLE storage (n integer, x {stored}) USING parquet")
        session.sql(f"INSERT INTO storage VALUES {cast.replace('char(5)', 'string')}")
        session.sql(f"SET TIME ZONE '{zone}'")
        return [own for (own,) in session.sql(query).collect()]
    is_mysql = engine in ("mysql", "mariadb")
    embedded = {"sqlite": sqlite3, "duckdb": duckdb}.get(engine)
    with closing(embedded.connect(":memory:") if embedded else connect(engine)) as connection:
        cursor = connection.cursor()
        offset = {"Asia/Tokyo": "+09:00", "America/New_York": "-05:00"}[zone]
        first, then = (
            ("SET time_zone = '+00:00'", f"SET time_zone = '{offset}'")
            if is_mysql
            else ("SET TimeZone = 'UTC'", f"SET TimeZone = '{zone}'")
        )
        for statement in (first, create, f"INSERT INTO storage VALUES {rows}", then, query):
            if not (engine == "sqlite" and statement.startswith("SET")):
                cursor.execute(statement)
        return [own for (own,) in cursor.fetchall()]


@pytest.mark.parametrize(
    ("engine", "kind", "stored", "values"),
    [
        pytest.param(
            *case,
            marks=[] if case[0] in ("sqlite", "duckdb") else pytest.mark.engines,
            id="-".join(case[:3]),
        )
        for case in CASES
    ],
)
def test_no_answer_depends_silently_on_storage(engine, kind, stored, values):
    model, dialect = model_for(kind), engine.replace("mariadb", "mysql")
    told = model.to_sql(dialect, types={"x": stored})
    for zone in ("Asia/Tokyo", "America/New_York"):
        assert answers(engine, stored, values, told, zone) == [1, 0]
        try:
            found = answers(engine, stored, values, model.to_sql(dialect), zone)
        except Exception as error:
            # Ours, or the engine's own refusal to compare the two types.
            assert "--type" in str(error) or (stored in ("text", "boolean") and engine != "mysql")
        else:
            assert found == [1, 0]


@pytest.mark.engines
def test_clickhouse_in_another_zone():
    from chdb.session import Session

    with closing(Session()) as session:
        for kind, values in (("naive", NOON), ("utc", NOON), ("date", MIDNIGHT)):
            moments = (f"toTimeZone(toDateTime('{own}', 'UTC'), 'Asia/Tokyo')" for own in values)
            rows = f"FROM (SELECT arrayJoin([{', '.join(moments)}]) AS x)"
            told = model_for(kind).to_sql("clickhouse", types={"x": "DateTime('Asia/Tokyo')"})
            assert str(session.query(f"SELECT {told} {rows}", "CSV")).split() == ["1", "0"]
            if kind != "utc":
                with pytest.raises(RuntimeError, match="--type"):
                    session.query(f"SELECT {model_for(kind).to_sql('clickhouse')} {rows}")


@pytest.mark.engines
def test_spark_reads_text_alike_with_either_kind_of_escaping():
    texts = ["it's", "${x}", "a\\b", 'q"']
    listed = ", ".join(
        '"{}"'.format(own.replace("\\", "\\\\").replace('"', '\\"')) for own in texts
    )
    model = tr.parse(
        f"treerules 1 target y: 0, 1 feature x: category {{{listed}}} "
        f"rule a: if x in {{{listed}}} then 1 otherwise: 0"
    )
    session = spark().newSession()
    rows = session.range(1).selectExpr(
        "explode(array({})) AS x".format(
            ", ".join(f"decode(X'{own.encode().hex()}', 'UTF-8')" for own in [*texts, "its"])
        )
    )
    for setting in ("true", "false"):
        session.conf.set("spark.sql.parser.escapedStringLiterals", setting)
        assert [own for (own,) in rows.selectExpr(model.to_sql("spark")).collect()] == [1] * 4 + [0]


def test_verify_finds_booleans_that_were_imported_as_text(cli):
    model_for("flag").save("m.rules")
    with closing(sqlite3.connect("crm.db")) as connection:
        connection.executescript(
            "CREATE TABLE t (x TEXT); INSERT INTO t VALUES ('true'), ('false')"
        )
    result = cli("verify", "m.rules", "--data", "crm.db")
    assert result.code == 1 and "--type 'x=text'" in result.out
    assert cli("verify", "m.rules", "--data", "crm.db", "--type", "x=text").code == 0


def test_verify_names_a_column_that_is_absent_or_of_another_type():
    with duckdb.connect() as connection:
        naive = connection.sql("SELECT TIMESTAMP '2024-01-31 12:30:00' AS x")
        assert "--type 'x=TIMESTAMP'" in str(model_for("utc").verify(table=naive))
        assert model_for("utc").verify(table=naive, types={"x": "timestamp"}).ok
        assert "was told" in str(model_for("utc").verify(table=naive, types={"x": "timestamptz"}))
        assert "no column 'x'" in str(model_for("utc").verify(table=naive.select("1 AS z")))


@pytest.mark.parametrize("dialect", ["snowflake", "oracle", "redshift"])
def test_where_no_guard_was_run_the_export_must_be_told(dialect):
    with pytest.raises(tr.TreerulesError, match="--type"):
        model_for("utc").to_sql(dialect)
    sqls = {model_for("utc").to_sql(dialect, types={"x": own}) for own in ("timestamp", TZ)}
    assert len(sqls) == 2


def test_names_that_only_some_warehouses_have():
    model = model_for("number")
    assert "`proj.ds.t`" in model.to_sql("bigquery", "`proj.ds.t`")
    assert "`events_*`" in model.to_sql("bigquery", "ds.events_*")
    assert '"X"' in model.to_sql("snowflake", name_case="upper")
    assert '"x"' in model.to_sql("oracle", name_case="exact")


def test_a_slip_in_the_types_is_refused():
    model = tr.parse(str(model_for("number")).replace(" x", " income"))
    with pytest.raises(tr.TreerulesError, match="did you mean 'income'"):
        model.to_sql(types={"incom": "text"})
    with pytest.raises(tr.TreerulesError, match="SQL type"):
        model.to_sql(types={"income": "blob"})
