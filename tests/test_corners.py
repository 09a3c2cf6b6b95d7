"""Odd inputs and interruptions, each of which once gave a wrong answer or a traceback."""

import json
import random
import re
import time

import duckdb
import pyarrow as pa
import pytest
from support.damage import parses_soundly

import treerules as tr
from treerules.common.threads import as_they_come, started
from treerules.data.files import read_table
from treerules.data.options import read_options
from treerules.data.sql.engines import TABLE, engine_named

RULES = 'treerules 1 target y: "a", "b" feature x: number rule r: if x > 1 then "a" otherwise: "b"'


def test_json_objects_that_straddle_lines_are_refused(tmp_path):
    # There are as many objects as lines, and they come after the lines that are sampled.
    (path := tmp_path / "d.jsonl").write_text('{"x": 1}\n' * 100 + '{"x": 2}{"x": 3}\n{"x":\n4}\n')
    with pytest.raises(tr.DataError, match="row 101"):
        tr.parse(RULES).predict(path)


@pytest.mark.parametrize(
    ("value", "expected"), [("2.5", 2.5), ("null", None), ('"7"', "7"), ("3", 3)]
)
def test_a_folder_of_json_lines_reads_as_one_file_would(tmp_path, value, expected):
    (tmp_path / "a.jsonl").write_text('{"x": 1, "y": "a"}\n')
    (tmp_path / "b.jsonl").write_text(f'{{"x": {value}, "y": "b"}}\n')
    for place in (tmp_path, tmp_path / "*.jsonl"):
        cells = read_table(place, read_options({})).cells("x")
        assert cells.to_pylist() == ["1" if expected == "7" else 1, expected]


def test_json_lines_beside_csv_files_are_not_part_of_the_table(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n2,a\n")
    (tmp_path / "log.jsonl").write_text('{"written": 1}\n')
    assert tr.parse(RULES).predict(tmp_path).tolist() == ["a"]


def test_half_an_emoji_passes_through_json_lines(cli, tmp_path):
    (tmp_path / "m.rules").write_text(RULES)
    (tmp_path / "d.jsonl").write_text('{"x": 2, "note": "cut \\ud83d"}\n')
    assert cli("predict", "m.rules", "d.jsonl", "-o", "out.jsonl").code == 0
    assert json.loads((tmp_path / "out.jsonl").read_text())["note"] == "cut \ud83d"


def test_a_column_named_like_the_hidden_one_changes_no_answer_on_duckdb():
    rules = "".join(f'rule r{at}: if x <= {at} then "{"ab"[at % 2]}"\n' for at in range(14))
    model = tr.parse(
        f'treerules 2 target y: "a", "b" feature x: number in order: {rules} otherwise: "a"'
    )
    with duckdb.connect() as connection:
        connection.sql("CREATE TABLE t AS SELECT 0.5::DOUBLE AS x, 3 AS treerules_rule_number")
        assert connection.sql(model.to_sql("duckdb", "t")).fetchall() == [(0.5, 3, "b", "r1")]


@pytest.mark.parametrize(
    "text",
    [
        "{rules}",
        "{rules}# The end.\n",
        "ensemble: sum\nmember a:\n{rules}# Next.\nmember b:\n{rules}",
    ],
)
def test_the_comments_of_an_empty_heading_settle_in_one_formatting(text):
    rules = "in order:\nrule r: if x > 1 then 1\nrule s: if x <= 1 then 2\n# Rest.\nin any order:\n"
    head = "treerules 2\ntarget y: number\nfeature x: number, missing as 0\n"
    once = tr.parse(head + text.format(rules=rules)).to_text()
    assert once.count("# Rest.") == text.count("{rules}")
    assert tr.parse(once).to_text() == once


def test_damaged_strategies_give_our_own_errors_or_round_trip(root):
    texts = [path.read_text("utf-8") for path in sorted(root.glob("tests/formats/2-*.rules"))]
    texts += [re.sub(r'then "\w+" \[190, 6200]', "then learn", text) for text in texts]
    assert all(word in "".join(texts) for word in ("in order", "actions", "because", "then learn"))
    rng, n_parsed = random.Random(0), 0
    for _ in range(1500):
        separator = rng.choice(" \n")
        parts, others = (rng.choice(texts).split(separator) for _ in range(2))
        at = rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 2)] = rng.sample(others, rng.randint(0, 2))
        n_parsed += parses_soundly(separator.join(parts))
    assert n_parsed > 100


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interruption_stops_the_work_in_the_background(threads):
    steps = iter(range(2000))

    def work():
        return list(as_they_come(lambda _: time.sleep(0.005), lambda: next(steps, None), threads))

    with pytest.raises(KeyboardInterrupt), started(work, in_background=True):
        raise KeyboardInterrupt
    assert next(steps, None) is not None


@pytest.mark.parametrize(
    "dialect", ["duckdb", "sqlite", pytest.param("clickhouse", marks=pytest.mark.engines)]
)
def test_a_table_that_was_scored_before_is_scored_afresh(dialect):
    model = tr.parse(
        'treerules 1 target y: "a", "b" feature x: number ensemble: logistic '
        "member m: rule r: if x > 0 then 2 otherwise: -2"
    )
    scored = pa.table({"x": [1.5], "total_0": [-9.0]})
    sql = model.to_sql(dialect, TABLE, probabilities=True)
    _, rows = engine_named(dialect).run(scored, f"SELECT prediction FROM ({sql})")
    assert [row[0] for row in rows] == ["b"]
