"""Tables that stay where they live give what the same rows give from memory."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from support.artefacts import engine_url
from support.databases import PLACES, SERVERS, assert_alike, connect, loans, spark, stored

import treerules as tr
from treerules.data.databases.sessions import Session

ROWS = loans()
FEATURES = ['net "income"', "age", "plan", "since", "seen"]
QUICK = {"features": FEATURES, "cross_validate": False, "max_rules": 12}
SHARES = {"decline": 0.1, "refer": 0.2, "accept": None}


@pytest.fixture(scope="module", params=PLACES)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def place(engine, tmp_path_factory):
    return stored(engine, ROWS, tmp_path_factory.mktemp(engine))


@pytest.fixture(scope="module")
def models():
    other = loans(seed=1)
    return {
        "labels": tr.learn(other, target="bad", **QUICK),
        "actions": tr.learn(other, target="bad", actions=SHARES, form="list", **QUICK),
        "number": tr.learn(other, target="loss", **QUICK),
    }


@pytest.fixture
def only_aggregates(monkeypatch):
    monkeypatch.setattr(Session, "whole", lambda *_: pytest.fail("the rows were fetched"))


def test_a_table_that_fits_gives_the_model_of_its_file(place, tmp_path):
    pyarrow.parquet.write_table(ROWS, tmp_path / "rows.parquet")
    options = {"target": "bad", "ignore": ["loss"], "sample_weight": "weight"}
    assert str(tr.learn(place, **options)) == str(tr.learn(tmp_path / "rows.parquet", **options))


def test_predictions(place, models):
    for model in models.values():
        assert sorted(model.apply(place)) == sorted(model.apply(ROWS))


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize("kind", ["labels", "actions", "number"])
def test_evaluating_in_the_engine(place, models, kind, weights, only_aggregates):
    options = {"sample_weight": weights, "by": "region", "sums": ["age"]}
    found, wanted = (models[kind].evaluate(own, **options) for own in (place, ROWS))
    assert_alike(found, wanted)
    assert [own.group for own in found.groups] == ["north", "south", None]


def test_monitoring_comparing_and_reporting_in_the_engine(place, models, only_aggregates):
    old, new = models["labels"], tr.learn(ROWS, target="bad", **QUICK)
    for measure in (
        lambda rows: old.monitor(rows, by="region"),
        lambda rows: old.monitor(ROWS[:500], baseline=rows),
        lambda rows: old.diff(new, rows, sample_weight="weight"),
    ):
        assert_alike(measure(place), measure(ROWS))
    assert str(old.recount(place, refit=True)) == str(old.recount(ROWS, refit=True))
    assert new.report(place, old, name="loans") == new.report(ROWS, old, name="loans")


def test_a_sample_is_repeatable_and_its_counts_are_of_every_row(place):
    with pytest.warns(tr.Notice, match=r"learned from [\d,]+ of 2,907 rows"):
        model = tr.learn(place, target="bad", sample_rows=1000, **QUICK)
    assert str(model) == str(tr.learn(place, target="bad", sample_rows=1000, **QUICK))
    assert str(model) != str(
        tr.learn(place, target="bad", sample_rows=1000, random_state=1, **QUICK)
    )
    fired = list(zip(model.apply(ROWS), ROWS["bad"].to_pylist(), strict=True))
    for rule in model.ruleset.rules:
        assert list(rule.counts) == [fired.count((rule.name, label)) for label in model.labels]
        assert rule.counts[model.labels.index(rule.outcome)] == max(rule.counts)
    assert model.evaluate(loans(seed=2))["accuracy"] > 0.8


def test_a_stray_target_outside_the_sample_is_named_and_left_out(engine, tmp_path):
    losses = [1e12, *ROWS["loss"].to_pylist()[1:]]
    place = stored(engine, ROWS.set_column(7, "loss", pa.array(losses)), tmp_path, "stray")
    with pytest.warns(tr.Notice, match=r"left out this row, because its target, 1e\+12"):
        model = tr.learn(place, target="loss", sample_rows=300, **QUICK)
    assert str(model.recount(ROWS[1:], refit=True).ruleset.rules) == str(model.ruleset.rules)


def test_verifying_on_the_table_itself(engine, place, models, tmp_path):
    result = models["actions"].verify(table=place)
    assert result.ok, result
    if engine != "parquet":
        assert f"{len(ROWS):,} rows" in str(result)
        dialect = engine.replace("mariadb", "mysql")
        models["labels"].export("sql", tmp_path / "m.sql", dialect=dialect, table="scored")
        assert models["labels"].verify(table=place, against=tmp_path / "m.sql").ok
        other = tr.learn(ROWS, target="bad", **QUICK)
        assert not other.verify(table=place, against=tmp_path / "m.sql").ok


def test_unseen_values_are_noted_as_from_a_file(engine, models, tmp_path):
    plans = ["gold", "Basic ", *ROWS["plan"].to_pylist()[2:]]
    rows = ROWS.set_column(2, "plan", pa.array(plans))[:200]
    place = stored(engine, rows, tmp_path, "unseen")
    pyarrow.parquet.write_table(rows, tmp_path / "rows.parquet")
    with pytest.warns(tr.Notice, match="gold"):
        found = models["labels"].evaluate(place)
    assert_alike(found, models["labels"].evaluate(tmp_path / "rows.parquet"))


def test_a_csv_file_imported_as_text_reads_as_the_file_does(data, credit, tmp_path):
    lines = pyarrow.csv.read_csv(data / "credit.csv")
    text = lines.cast(pa.schema([(name, pa.string()) for name in lines.column_names]))
    place = stored("sqlite", text, tmp_path)
    assert str(tr.learn(place, target="risk")) == str(credit)
    assert_alike(credit.evaluate(place), credit.evaluate(data / "credit.csv"))


def test_every_command_takes_a_database(cli, tmp_path):
    stored("duckdb", ROWS, tmp_path, "crm")
    before = Path("crm.duckdb").read_bytes()
    learn = ("learn", "crm.duckdb", "--target", "bad", "--ignore", "loss", "--max-rules", 5)
    assert cli(*learn, "-o", "m.rules").code == 0
    assert cli(*learn, "--query", "FROM crm WHERE age > 40;", "-o", "old.rules").code == 0
    assert cli("predict", "m.rules", "crm.duckdb#crm").out.count("\n") == len(ROWS) + 1
    for arguments in (
        ("evaluate", "m.rules", "crm.duckdb", "--table", "main.crm"),
        ("monitor", "m.rules", "crm.duckdb", "--table", "crm", "--baseline", "crm.duckdb#crm"),
        ("explain", "m.rules", "crm.duckdb", "--row", 3),
        ("gains", "crm.duckdb", "--target", "bad"),
        ("importances", "m.rules", "crm.duckdb"),
        ("distill", "m.rules", "crm.duckdb"),
        ("report", "m.rules", "--data", "crm.duckdb", "-o", "m.html"),
        ("verify", "m.rules", "--data", "crm.duckdb"),
    ):
        assert (result := cli(*arguments)).code == 0, result.err
    moves = cli("diff", "old.rules", "m.rules", "--data", "crm.duckdb", "--json").out
    assert json.loads(moves)["moves"]
    for place in ("crm.duckdb#crm", "duckdb:///crm.duckdb"):
        assert "also an input" in cli("predict", "m.rules", place, "-o", "crm.duckdb").err
        assert "also an input" in cli("learn", place, "--target", "bad", "-o", "crm.duckdb").err
    assert Path("crm.duckdb").read_bytes() == before
    assert sorted(os.listdir()) == ["crm.duckdb", "m.html", "m.rules", "old.rules"]  # noqa: PTH208


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_wrong_choice_names_the_remedy(cli, kind):
    with closing({"sqlite": sqlite3, "duckdb": duckdb}[kind].connect("db")) as connection:
        connection.execute("CREATE TABLE loans AS SELECT 1 AS x, 0 AS y")
        connection.execute("CREATE TABLE cards AS SELECT 1 AS x, 0 AS y")
    before = Path("db").read_bytes()
    for options, wanted in {
        (): "--table or --query",
        ("--table", "loan"): "did you mean 'loans'",
        ("--table", "loans; DROP TABLE cards"): "table",
        ("--query", "SELECT 1; DROP TABLE cards"): "one SELECT",
        ("--query", "SELECT 1) t; DROP TABLE cards; SELECT (1"): "one SELECT",
        ("--query", "DELETE FROM cards RETURNING *"): "one SELECT",
        ("--query", "SELECT 'x"): "db: ",
        ("--query", "SELECT x, y, y FROM loans WHERE 0"): "db",
        ("--table", "loans", "--query", "SELECT 1"): "not both",
    }.items():
        result = cli("learn", "db", "--target", "y", *options)
        assert result.code == 2 and wanted in result.err, (options, result.err)
    assert Path("db").read_bytes() == before


def test_connections_and_relations_are_left_as_they_were(models, tmp_path):
    model, wanted = models["labels"], models["labels"].evaluate(ROWS)
    with duckdb.connect() as connection:
        connection.from_arrow(ROWS).create("loans")
        for place in (connection, connection.table("loans").filter("true")):
            assert_alike(model.evaluate(place), wanted)
        assert connection.sql("SHOW ALL TABLES").select("name").fetchall() == [("loans",)]
    with closing(sqlite3.connect(stored("sqlite", ROWS, tmp_path).place)) as connection:
        connection.row_factory = sqlite3.Row
        assert_alike(model.evaluate(connection), wanted)
        assert not connection.in_transaction
        assert connection.execute('DELETE FROM "my loans"').rowcount == len(ROWS)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_folders_and_globs(cli, models, suffix):
    write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
    for year, part in ((2023, ROWS[:1000]), (2024, ROWS[1000:].select(ROWS.column_names[::-1]))):
        Path(f"d/year={year}").mkdir(parents=True)
        write(part, f"d/year={year}/part.{suffix}")
    Path("d/_SUCCESS").touch()
    model = models["labels"]
    for place in ("d", f"d/*/*.{suffix}"):
        assert model.apply(place).tolist() == model.apply(ROWS).tolist()
        found = model.evaluate(place, by="year")
        assert [own.group for own in found.groups] == [2023, 2024]
        assert_alike(found.metrics, model.evaluate(ROWS).metrics)
    model.save("m.rules")
    assert "also an input" in cli("predict", "m.rules", "d", "-o", f"d/year=2023/part.{suffix}").err
    Path("d/year=__HIVE_DEFAULT_PARTITION__").mkdir()
    write(ROWS[:0], f"d/year=2023/empty.{suffix}")
    write(ROWS[:1], f"d/year=__HIVE_DEFAULT_PARTITION__/part.{suffix}")
    assert [own.group for own in model.evaluate("d", by="year").groups] == [2023, 2024, None]
    Path(f"d/year=__HIVE_DEFAULT_PARTITION__/part.{suffix}").unlink()
    sampled = tr.learn("d", target="bad", sample_rows=500, **QUICK)
    assert str(sampled.recount(ROWS).ruleset.rules) == str(sampled.ruleset.rules)
    write(ROWS.drop_columns("age"), f"d/year=2024/z.{suffix}")
    with pytest.raises(tr.DataError, match=rf"z\.{suffix}.*'age'"):
        model.predict("d")
    with pytest.raises(tr.DataError, match="no Parquet or CSV"):
        model.predict("e/*.csv")


@pytest.mark.parametrize("sample_rows", [None, 100])
def test_a_row_of_totals_in_any_file_of_a_folder_is_refused(tmp_path, sample_rows):
    rows = "shop,sales\n" + "".join(f"s{at % 2},{at}\n" for at in range(10))
    (tmp_path / "a.csv").write_text(f"{rows}Total,45\n")
    (tmp_path / "b.csv").write_text(rows)
    with pytest.raises(tr.DataError, match=r"a\.csv, row 12.*totals"):
        tr.learn(tmp_path, target="sales", sample_rows=sample_rows)


def test_decimals_blank_labels_and_intervals(cli):
    with duckdb.connect("odd.duckdb") as connection:
        connection.execute(
            "CREATE TABLE t AS SELECT range AS x, CAST(range > 99 AS DECIMAL(2, 1)) AS y, "
            "['a', 'b', ''][range // 99 + 1] AS label, CAST(range % 2 / 4 AS DECIMAL(3, 2)) AS "
            "rate, "
            "to_days(3) AS wait FROM range(200)"
        )
    for target, n_rows in (("y", 200), ("label", 198)):
        model = tr.learn("odd.duckdb", target=target, features=["x"], sample_rows=100)
        found = model.evaluate("odd.duckdb", by="rate")
        assert (found.n_rows, [own.group for own in found.groups]) == (n_rows, ["0.00", "0.25"])
    model.save("m.rules")
    assert cli("predict", "m.rules", "odd.duckdb", "-o", "p.parquet").code == 0
    assert pyarrow.parquet.read_table("p.parquet")["wait"][0].as_py() == "3 days"


def test_nothing_is_left_beside_a_sqlite_file_in_wal_mode(models, tmp_path):
    path = stored("sqlite", ROWS, tmp_path).place
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    assert models["labels"].evaluate(path).n_rows
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


@pytest.mark.parametrize("server", SERVERS)
def test_dates_that_are_not_days(server):
    is_postgres = server == "postgres"
    model = tr.parse(
        'treerules 1 target y: 0, 1 feature d: date rule a: if d <= date "2024-01-31" then 0 '
        "otherwise: 1"
    )
    with closing(connect(server)) as connection:
        cursor, odd = connection.cursor(), "infinity" if is_postgres else "0000-00-00"
        cursor.execute("SET jit = off" if is_postgres else "SET sql_mode = ''")
        cursor.execute("CREATE TEMPORARY TABLE odd (d date, y integer)")
        cursor.execute(f"INSERT INTO odd VALUES ('2020-01-01', 0), ('{odd}', 1)")
        place = tr.database(connection, table="odd")
        assert model.evaluate(place)["accuracy"] == 1
        if is_postgres:
            with pytest.raises(tr.DataError, match=r"column 'd': 'infinity'.*--missing"):
                model.predict(place)
        else:
            assert model.predict(place).tolist() == [0, 1] and model.verify(table=place).ok


@pytest.mark.parametrize(
    "login", ["postgres://me:s3cret@/db", "postgres:/me:s3cret@/db", "dbname=db password=s3cret"]
)
def test_a_password_in_the_wrong_place_is_not_shown(cli, churn, login):
    churn.save("m.rules")
    for arguments in (
        (login, "m.rules"),
        ("m.rules", "a.csv", login),
        ("m.rules", f"jdbc:{login}"),
    ):
        result = cli("evaluate", *arguments)
        assert result.code == 2 and "***" in result.err and "s3cret" not in result.err


@pytest.mark.parametrize("server", SERVERS)
def test_a_server_is_only_read(server, models, tmp_path):
    stored(server, ROWS, tmp_path, "kept")
    body = (
        "RETURNS int LANGUAGE sql AS 'DELETE FROM kept RETURNING 1'"
        if server == "postgres"
        else "RETURNS int BEGIN DELETE FROM kept; RETURN 1; END"
    )
    with closing(connect(server)) as connection:
        cursor = connection.cursor()
        cursor.execute("DROP FUNCTION IF EXISTS clear")
        cursor.execute(f"CREATE FUNCTION clear() {body}")
        connection.commit()
        for place in (engine_url(server), connection):
            with pytest.raises(tr.TreerulesError, match=r"(?i)read.only"):
                tr.learn(tr.database(place, query="SELECT clear() AS x, 1 AS y"), target="y")
        # A transaction of the user's own is seen, and stays open.
        cursor.execute("DELETE FROM kept WHERE age > 30")
        assert 0 < len(models["labels"].predict(tr.database(connection, table="kept"))) < 1500
        assert cursor.execute("DELETE FROM kept")
        connection.rollback()
        assert len(models["labels"].predict(tr.database(connection, table="kept"))) == len(ROWS)


@pytest.mark.engines
@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
@pytest.mark.parametrize("password", ["s3cret", "s3cret%40x", "s3cret@x/y#z", "s3cret%zz"])
def test_a_password_is_never_shown(cli, scheme, password, tmp_path):
    where = f"?{'host' if scheme == 'postgres' else 'unix_socket'}={tmp_path}/none"
    url = f"{scheme}://me:{password}@{'' if scheme == 'postgres' else 'localhost'}/crm{where}"
    # One that is not escaped would send the driver to another host.
    if "@" in password:
        with pytest.raises(tr.TreerulesError, match="%40") as refusal:
            tr.database(url, table="t")
        assert "s3cret" not in str(refusal.value)
        return
    result = cli("learn", url, "--table", "t", "--target", "y")
    assert result.code == 2 and "crm" in result.err and "s3cret" not in result.err + result.out
    with pytest.raises(tr.TreerulesError) as failure:
        tr.learn(place := tr.database(url, table="t"), target="y")
    assert "s3cret" not in "".join([repr(place), *traceback.format_exception(failure.value)])


@pytest.mark.engines
def test_a_password_from_the_environment_and_none_in_what_is_written(cli, monkeypatch, tmp_path):
    stored("mysql", ROWS, tmp_path, "crm")
    url = engine_url("mysql")
    learn = ("--table", "crm", "--target", "bad", "--max-rules", 4, "--sample-rows", 500)
    learned = cli("learn", url, *learn, "-o", "m.rules")
    page = cli("report", "m.rules", "--data", url, "--table", "crm").out
    written = learned.err + learned.out + page + Path("m.rules").read_text()
    assert "#crm" in page and not re.search("55(%20| )w", written)
    bare = re.sub(r"test:[^@]*", "test", url)
    assert "denied" in cli("learn", bare, *learn).err
    monkeypatch.setenv("MYSQL_PWD", "pä55 w@rd")
    assert cli("learn", bare, *learn).out == Path("m.rules").read_text()


@pytest.fixture
def started(tmp_path):
    """Starts a command, whose temporary files go in the test's folder too."""
    commands = []

    def start(*arguments):
        command = subprocess.Popen(
            [sys.executable, "-m", "treerules", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stderr=subprocess.PIPE,
            text=True,
            # A job in the background would hand down that it ignores Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        commands.append(command)
        return command

    yield start
    for command in commands:
        command.terminate()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
@pytest.mark.slow
def test_ctrl_c_stops_a_file_s_engine(kind, started, tmp_path):
    path = stored(kind, ROWS, tmp_path, "t").place
    query = "SELECT a.age + b.age + c.age AS x, a.bad FROM t a, t b, t c"
    command = started("learn", path, "--query", query, "--target", "bad", "-o", "m.rules")
    ticks = lambda: int(Path(f"/proc/{command.pid}/stat").read_text().split()[13])  # noqa: E731
    until(lambda: ticks() > 200) if sys.platform == "linux" else time.sleep(3)
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in command.communicate(timeout=30)[1]
    assert command.returncode == 130 and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("how", ["Ctrl-C", "dropped"])
@pytest.mark.parametrize("server", SERVERS)
def test_an_interruption_leaves_nothing_on_a_server(server, how, models, started, tmp_path):
    stored(server, ROWS, tmp_path, "t")
    models["labels"].save(tmp_path / "m.rules")
    is_postgres = server == "postgres"
    query = "SELECT a.* FROM t a, t b, t c WHERE a.age + b.age + c.age > 0"
    running = (
        "SELECT pid FROM pg_stat_activity WHERE query ~ 'SUM' AND pid <> pg_backend_pid()"
        if is_postgres
        else "SELECT id FROM information_schema.processlist WHERE info LIKE '%SUM%' "
        "AND id <> CONNECTION_ID()"
    )
    with closing(connect(server)) as connection:

        def ask(statement):
            (cursor := connection.cursor()).execute(statement)
            found = cursor.description and cursor.fetchall()
            connection.rollback()
            return found

        arguments = ("--data", engine_url(server), "--query", query, "-o", "m.html")
        command = started("report", "m.rules", *arguments)
        found = until(lambda: ask(running))
        if how == "Ctrl-C":
            command.send_signal(signal.SIGINT)
        for (own,) in found if how == "dropped" else ():
            ask(f"SELECT pg_terminate_backend({own})" if is_postgres else f"KILL {own}")
        errors = command.communicate(timeout=30)[1]
        assert command.returncode == (130 if how == "Ctrl-C" else 2), errors
        assert "Traceback" not in errors and (how == "Ctrl-C" or "connection" in errors.lower())
        until(lambda: not ask(running), 10)
    assert [own.name for own in tmp_path.iterdir()] == ["m.rules"]


@pytest.mark.engines
def test_spark_is_left_as_it_was_even_after_ctrl_c(models, tmp_path):
    session, model = spark(), models["labels"]
    frame = stored("spark", ROWS, tmp_path).cache()
    views = session.catalog.listTables()
    assert model.evaluate(frame).n_rows and frame.storageLevel.useMemory
    endless = frame.crossJoin(session.range(10**6).withColumnRenamed("id", "turn"))
    running = session.sparkContext.statusTracker().getActiveJobsIds

    def interrupt():
        until(running)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.evaluate(endless)
        until(lambda: not running())
    finally:
        session.sparkContext.cancelAllJobs()
    assert session.catalog.listTables() == views


def test_no_rows_and_bad_weights_are_named(engine, models, tmp_path):
    rows = ROWS[:50].set_column(6, "weight", pa.array([-1.0] + [1.0] * 49))
    with pytest.raises(tr.DataError, match="'weight': a weight is"):
        models["labels"].evaluate(
            stored(engine, rows, tmp_path, "negative"), sample_weight="weight"
        )
    empty = stored(engine, ROWS[:0], tmp_path, "empty")
    for model in models.values():
        assert not len(model.predict(empty))
        with pytest.raises(tr.DataError, match="no row has a target"):
            model.evaluate(empty)
    with pytest.raises(tr.DataError, match="no rows"):
        models["labels"].monitor(empty)
    with pytest.raises(tr.DataError, match="no rows"):
        tr.learn(empty, target="bad")
