import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import treerules as tr
from treerules.data import records

COMMAND = [sys.executable, "-m", "treerules"]
ROWS = 'id,Tenure,income,plan,churn\n007,3,1.50,basic,yes\n"a,""b",30,,pro,no\n9,10,2e4,new,no\n'


@pytest.fixture(autouse=True)
def files(cli, churn_text):
    Path("m.rules").write_text(churn_text)
    Path("t.csv").write_text(ROWS)


def test_learn_prints_rules_and_says_what_it_did(cli, data):
    done = cli(
        "learn",
        data / "penguins.csv",
        "--target",
        "Species",
        "--ignore",
        "year",
        "--algorithm",
        "c45",
        "--frontier",
        "f.csv",
    )
    assert tr.parse(done.out).labels == ("Adelie", "Chinstrap", "Gentoo")
    for fact in (
        "344 rows",
        "Category:",
        "Left out:  'year'",
        "before simplifying",
        "accuracy 0.9",
        "baseline 0.44",
    ):
        assert fact in done.err
    assert Path("f.csv").read_text().startswith("alpha,leaves,")
    options = (
        "--class-weight bad=2 --cost bad:good=2.5 --monotone duration=-1 --max-rules 4 "
        "--min-samples-leaf 20 -o c.rules --json"
    )
    assert (
        json.loads(cli("learn", data / "credit.csv", "--target", "risk", *options.split()).out)[
            "n_rules"
        ]
        <= 4
    )
    assert "proved: monotone_duration" in cli("check", "c.rules").out
    assert "0.4200" in cli("gains", data / "loan.csv", "--target", "approved").out


def test_predict_keeps_cells_and_order(cli):
    done = cli("predict", "m.rules", "t.csv")
    added = [",prediction,rule", ",yes,new_basic", ",no,loyal", ",yes,stretched"]
    assert done.out.splitlines() == [
        line + more for line, more in zip(ROWS.splitlines(), added, strict=True)
    ]
    assert "1 row has a value that the model has not seen ('new')" in done.err
    cli(
        "predict",
        "m.rules",
        "t.csv",
        "--probabilities",
        "--reasons",
        "--fixed",
        "tenure",
        "-o",
        "p.csv",
    )
    first = next(csv.DictReader(io.StringIO(Path("p.csv").read_text())))
    assert (float(first["p_yes"]), first["reason"], first["change"]) == (
        212 / 253,
        'tenure = 3, plan = "basic"',
        'plan != "basic" gives "no"',
    )
    assert cli("predict", "m.rules", "p.csv").out.splitlines()[0].endswith("prediction_2,rule_2")


def test_streaming_gives_each_row_once_and_a_late_failure_harms_nothing(cli, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 256)
    rows = [f"{n},{n % 40},{n * 9},basic" for n in range(4000)]
    rows[2500] = '2500,1,1,"two\nlines"'
    Path("big.csv").write_text("n,tenure,income,plan\n" + "\n".join(rows))
    assert cli("predict", "m.rules", "big.csv", "-o", "out.csv").code == 0
    before = Path("out.csv").read_text()
    assert [row["n"] for row in csv.DictReader(io.StringIO(before))] == list(map(str, range(4000)))
    Path("big.csv").write_text("n,tenure,income,plan\n" + "\n".join([*rows, "1,oops,1,pro"]))
    for destination in (["-o", "out.csv"], []):
        done = cli("predict", "m.rules", "big.csv", *destination)
        assert (done.code, done.out) == (2, "")
        assert "big.csv, row 4002, column 'tenure': 'oops'" in done.err
    assert Path("out.csv").read_text() == before
    assert sorted(path.name for path in Path().iterdir()) == [
        "big.csv",
        "m.rules",
        "out.csv",
        "t.csv",
    ]


def test_exit_codes(cli, churn_text):
    Path("gap.rules").write_text(
        churn_text.replace("otherwise loyal:", "rule loyal: if tenure > 24 then")
    )
    Path("moved.rules").write_text(churn_text.replace("31000", "19000"))
    Path("untidy.rules").write_text(untidy := churn_text.replace(" and plan", "\n and plan"))
    Path("old.sql").write_text(tr.load("moved.rules").to_sql("sqlite"))
    expected = {
        0: [
            "check m.rules moved.rules",
            "diff m.rules untidy.rules",
            "fmt --check m.rules",
            "verify m.rules --data t.csv",
            "--version",
        ],
        1: [
            "check m.rules gap.rules",
            "diff m.rules moved.rules",
            "fmt --check untidy.rules",
            "verify m.rules --against old.sql",
        ],
        2: [
            *(
                "check none.rules",
                "check t.csv",
                "predict gap.rules t.csv",
                "export gap.rules --to sql",
                "export m.rules --to cobol",
            ),
            *(
                "predict m.rules t.csv -o t.csv",
                "predict m.rules t.csv -o no/such.csv",
                "explain m.rules t.csv --row 4",
                "learn t.csv",
            ),
            *(
                "learn t.csv --target churn --cost x",
                "export m.rules --to python --table t",
                "verify m.rules --engine postgres",
            ),
        ],
    }
    for code, lines in expected.items():
        for line in lines:
            assert cli(*line.split()).code == code, line
    assert (Path("t.csv").read_text(), Path("untidy.rules").read_text()) == (ROWS, untidy)
    assert cli("fmt", "untidy.rules").code == 0
    assert Path("untidy.rules").read_text() == churn_text


def test_reports_are_also_json(cli, data, churn_text):
    Path("moved.rules").write_text(churn_text.replace("31000", "19000"))

    def result(*arguments):
        return json.loads(cli(*arguments, "--json").out)

    assert result("check", "m.rules")["ok"]
    assert result("diff", "m.rules", "moved.rules", "--data", "t.csv")["moves"] == [
        {"old": "yes", "new": "no", "n_rows": 1, "share": 1 / 3, "n_known": 1, "observed": 0}
    ]
    assert result("explain", "m.rules", "t.csv", "--row", "2")["reason"] == {"tenure": 30}
    assert result("evaluate", "m.rules", "t.csv")["confusion"] == [[1, 1], [0, 1]]
    assert result("verify", "m.rules", "--engine", "sqlite")["ok"]
    assert result("gains", data / "loan.csv", "--target", "approved")["n_rows"] == 15


def test_update_rewrites_only_counts(cli, churn_text):
    assert (
        'stretched: {"no": 0.24, "yes": 0.76} -> {"no": 1}'
        in cli("evaluate", "m.rules", "t.csv", "--update").out
    )
    expected = (
        churn_text.replace("[41, 212]", "[0, 1]")
        .replace("[30, 95]", "[1, 0]")
        .replace("[3900, 310]", "[1, 0]")
        .replace("income: number", "income: number  # 33.3% missing")
        .replace("other as missing", "other as missing  # 33.3% unlisted")
    )
    checksum, _, text = Path("m.rules").read_text().partition("\n")
    assert (text, checksum.startswith("# The counts belong")) == (expected, True)


def test_standard_input_and_a_closed_pipe():
    rows = b"tenure,income,plan\n" + b"1,1,pro\n" * 50_000
    with subprocess.Popen(
        [*COMMAND, "predict", "m.rules", "-"], stdin=-1, stdout=-1, stderr=-1
    ) as process:
        process.stdin.write(rows)
        process.stdin.close()
        assert process.stdout.readline() == b"tenure,income,plan,prediction,rule\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_old_file(stop):
    Path("out.csv").write_text("old")
    with subprocess.Popen(
        [*COMMAND, "predict", "m.rules", "-", "-o", "out.csv"], stdin=-1, stderr=-1
    ) as process:
        while not list(Path().glob(".*out.csv")) and process.poll() is None:
            time.sleep(0.02)
        time.sleep(0.1)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, Path("out.csv").read_text()) == (130, "old")
    assert not list(Path().glob(".*out.csv"))


@pytest.mark.parametrize(
    "arguments", ["check m.rules", "export m.rules --to sql", "predict m.rules t.csv"]
)
def test_small_jobs_load_no_heavy_library(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "jinja2" in loaded or "pyarrow" in loaded
    assert not loaded & {"numba", "pandas.core", "sklearn", "duckdb", "sqlglot"}
