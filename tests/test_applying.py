"""Predicting: one output per record, and an answer that depends on that row and the file alone."""

import csv
import gzip
import io
import json
import random
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from support.artefacts import ALL_ENGINES, engine_url

import treerules as tr
from treerules.data import records

FULL = {"algorithm": "cart", "prune": "none"}
SIGN = """treerules 1 target y: "low", "high", "none" feature a: number
rule low: if a <= 2 then "low" rule high: if a > 2 then "high" otherwise: "none" """


@pytest.fixture
def predict(cli):
    Path("m.rules").write_text(SIGN)

    def run(content, *options, name="t.csv"):
        Path(name).write_text(content, newline="")
        done = cli("predict", "m.rules", name, *options)
        assert done.code == 0, done.err
        return list(csv.reader(io.StringIO(done.out, newline="")))[1:]

    return run


@pytest.mark.parametrize("block", [16, 1 << 20])
@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a,b\n1,2\n,\n3,4\n", "low none high"),
        (
            "a,b\r\n\r\n,\r\n1,2\r\n\r\n  \r\n,\r\n , \r\n\r\n3,4\r\n,\r\n\r\n",
            "none low none none high",
        ),
        ("Title\n\na,b\n1,2\n" + ",\n\n" * 40 + "3,4,,\n" + ",\n" * 40, f"low {'none ' * 40}high"),
        ('a\n1\n\n""\n3\n\n', "low none high"),
        ('{"a": 1}\n\n{"a": null}\n{}\n{"a": 3}\n{"a": null}\n', "low none none high none"),
        ("a,b\n1,x\n2,y\n3,Total\n", "low low high"),
    ],
    ids=range(6),
)
def test_there_is_one_output_per_record(predict, monkeypatch, block, content, said):
    monkeypatch.setattr(records, "BLOCK_BYTES", block)
    assert [row[-2] for row in predict(content)] == said.split()


def test_a_blank_row_inside_a_sheet_is_a_record(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [], [3, 4], [], [None, ""]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert tr.parse(SIGN).predict(tmp_path / "t.xlsx").tolist() == ["low", "none", "high"]


@pytest.mark.parametrize("seed", range(20))
def test_any_valid_csv_comes_out_cell_for_cell(predict, monkeypatch, seed):
    monkeypatch.setattr(records, "BLOCK_BYTES", 200)
    rng = random.Random(seed)
    cells = [
        'he said, "hi"',
        " padded ",
        "two\nlines",
        "\n\n",
        '5" pipe',
        "",
        "a;b",
        ', "',
        "x\r\ny",
    ]
    rows = [[str(at % 5), rng.choice(cells), rng.choice(cells)] for at in range(300)]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, quoting=quoting).writerows([["a", "b", "c"], *rows])
    assert [row[:3] for row in predict(text.getvalue())] == rows


def test_nested_json_stays_json(predict):
    record = {"a": 1, "b": {"k": [1, None, "é"]}, "c": ""}
    assert json.loads(predict(json.dumps(record))[0][1]) == record["b"]
    predict(json.dumps(record), "-o", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text("utf-8")) == record | {
        "prediction": "low",
        "rule": "low",
    }


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("o.parquet", pd.read_parquet),
        ("o.XLSX", lambda name: pd.read_excel(name, dtype=object)),
        ("o.jsonl", lambda name: pd.read_json(name, lines=True, dtype=False)),
        ("o.tsv", lambda name: pd.read_csv(name, sep="\t", dtype={"b": str})),
        ("o.csv.gz", lambda name: pd.read_csv(gzip.open(name), dtype={"b": str})),  # noqa: SIM115
    ],
)
def test_the_output_has_the_format_of_its_name(predict, name, read):
    predict('a,b\n1.5,007\n3,=1+1\n3,"x\ty"\n', "-o", name, "--probabilities", "--reasons")
    table = read(name)
    assert table.a.astype(float).tolist() == [1.5, 3, 3]
    assert table.b.tolist() == ["007", "=1+1", "x\ty"]
    assert (table.prediction.tolist(), table.p_high.tolist()) == (
        ["low", "high", "high"],
        [0, 1, 1],
    )
    predict("a,b\n", "-o", name)
    assert len(read(name)) == 0


def test_a_format_that_is_not_written_is_refused(predict, cli):
    predict("a\n1\n")
    assert ".xlsx" in cli("predict", "m.rules", "t.csv", "-o", "o.xls").err
    assert not Path("o.xls").exists()


def test_scores_for_many_labels_take_little_memory(cli):
    tr.learn({"a": range(600)}, np.arange(600) % 600, task="classification", **FULL).save("m.rules")
    Path("t.csv").write_text("a\n" + "7\n" * 40_000)
    before = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(before))
    try:
        assert cli("predict", "m.rules", "t.csv", "--probabilities", "-o", "o.csv").code == 0
        assert pool.max_memory() < 60e6
    finally:
        pa.set_memory_pool(before)
        KEPT_ALIVE.append(pool)


# Buffers may outlive the test, and must not outlive their pool.
KEPT_ALIVE = []


def test_a_decimal_mark_is_learned_once_and_then_applied(tmp_path):
    def said(model, content, **options):
        (tmp_path / "p.txt").write_text(content)
        return model.predict(tmp_path / "p.txt", **options).tolist()

    (tmp_path / "t.tsv").write_text("a\tb\ty\n1.250\t1\thigh\n2,5\t2\tlow\n")
    model = tr.parse(tr.learn(tmp_path / "t.tsv", target="y", features=["a"], **FULL).to_text())
    assert "treerules 2" in model.to_text() and "decimal comma" in model.to_text()
    assert said(model, "a\tb\n1.250\t1\n") == said(model, "a;b\n1.250;1\n") == ["high"]
    for clean in ("a,b\n1.250,1\n", "a\tb\n1.250\t1\n2.5\t1\n"):
        with pytest.raises(tr.DataError, match="--decimal point"):
            said(model, clean)
        assert said(model, clean, decimal="point")[0] == "low"
    with pytest.raises(tr.DataError, match="--decimal comma"):
        said(tr.parse(SIGN), "a\tb\n1.250\t1\n2,5\t1\n")


def test_the_order_of_a_date_is_learned_once_and_never_guessed_again(tmp_path):
    (tmp_path / "t.csv").write_text("d,y\n13/01/2024,early\n13/03/2024,late\n")
    model = tr.parse(tr.learn(tmp_path / "t.csv", target="y", **FULL).to_text())
    assert model.predict({"d": ["01/04/2024", "04/01/2024"]}).tolist() == ["late", "early"]
    silent = tr.parse(model.to_text().replace(", day first", ""))
    for own, cells in (
        (model, ["01/04/2024", "01/13/2024"]),
        (silent, ["01/04/2024", "13/01/2024"]),
    ):
        with pytest.raises(tr.DataError, match="date_order="):
            own.predict({"d": cells})


def test_codes_for_missing_are_recorded_for_each_feature(cli):
    Path("t.csv").write_text("a,k,y\n" + "1,u,low\n5,u,high\n-999,u,high\nunknown,v,high\n" * 3)
    options = ("--missing", "-999", "--missing", "unknown", "--prune", "none")
    text = cli("learn", "t.csv", "--target", "y", *options).out
    assert 'feature a: number, missing if {-999, "unknown"}  # 50% missing\n' in text
    model, expected = tr.parse(text), ["low", "high", "high", "high"]
    assert model.predict("t.csv").tolist() == expected * 3
    exec(model.to_python(), module := {})
    assert [module["predict"]({"a": a}) for a in (1, 5, -999, "unknown")] == expected
    table = {"x0": [-1, 0, 5], "x1": [-1, -1, 3]}
    by_column = tr.learn(table, list("bab"), missing={"x0": ["-1"]}, **FULL)
    assert [f.missing_codes for f in by_column.training.features] == [(-1,), ()]
    assert by_column.predict(np.array([[-1.0, 0], [-2, 0]])).tolist() == list("ba")
    with pytest.raises(tr.DataError, match="no column 'z'"):
        tr.learn(table, list("bab"), missing={"z": [-1]})


@pytest.fixture
def coded(root):
    return tr.load(root / "tests" / "formats" / "2-ruleset.rules")


@pytest.mark.parametrize("style", ["fast", "review"])
@pytest.mark.parametrize("engine", [*ALL_ENGINES, "python"])
def test_every_target_honours_the_codes(coded, engine, style):
    if engine == "clickhouse":
        with pytest.raises(tr.TreerulesError, match="cannot hold a date in the year 9999"):
            coded.to_sql(engine, style=style)
        coded = tr.parse(coded.to_text().replace("9999-12-31", "2200-12-31"))
    assert coded.verify(engine_url(engine), style=style).ok


def test_sqlite_honours_words_among_numbers_and_dates(coded):
    import sqlite3

    with sqlite3.connect(":memory:") as database:
        database.execute("CREATE TABLE t (amount REAL, age, ends, seen, plan, zone)")
        database.execute("INSERT INTO t VALUES ('unknown', 999, 'never', NULL, 'none', 99)")
        assert database.execute(coded.to_sql("sqlite", "t")).fetchone()[-1] == "b"
    database.close()


def test_diff_sees_codes(coded):
    changed = coded.diff(tr.parse(coded.to_text().replace("-999, ", "").replace(', "none"', "")))
    assert all("-999" in c.conditions or '"none"' in c.conditions for c in changed.changes)
    assert any(c.row["amount"] == -999 for c in changed.changes)
    assert any(c.row["plan"] == "none" for c in changed.changes)
    plain = tr.parse(SIGN.replace("1", "2", 1).replace("number", "number, missing if {-9, 7}"))
    assert plain.diff(tr.from_sql(plain.to_sql(), like=plain)).equivalent
    assert not plain.diff(tr.from_sql(tr.parse(SIGN).to_sql(), like=plain)).equivalent


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("treerules 2", "treerules 1", "needs format 2"),
        ("missing as 40", "missing as 999", "cannot stand in"),
        ('"none"}', '"pro"}', "is a declared value"),
        ("day first", "decimal point", "does not apply to a date"),
    ],
)
def test_a_mistaken_declaration_is_named(coded, old, new, message):
    with pytest.raises(tr.RuleFileError, match=message):
        tr.parse(coded.to_text().replace(old, new))


def test_a_column_that_has_gone_empty_is_reported(churn):
    with pytest.warns(tr.Notice, match="'tenure': 3 of 3 rows have no value.*treated as 24"):
        churn.predict({"tenure": [None] * 3, "income": [1, 2, 3], "plan": ["pro"] * 3})
    with pytest.warns(tr.Notice, match="'x0': 500 of 500 rows"):
        tr.learn(np.eye(2)[:, :1], [0, 1], **FULL).predict(np.full((500, 1), np.nan))


def in_every_format(frame, folder):
    yield frame
    yield pa.Table.from_pandas(frame, preserve_index=False)
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_csv(folder / "b.tsv.gz", index=False, sep="\t")
    frame.to_parquet(folder / "c.parquet", index=False)
    frame.to_excel(folder / "d.xlsx", index=False, engine="xlsxwriter")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    (folder / "e.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    yield from (folder / name for name in ("a.csv", "b.tsv.gz", "c.parquet", "d.xlsx", "e.jsonl"))


@pytest.mark.parametrize("seed", range(6))
def test_a_row_has_one_answer_alone_in_any_batch_and_in_any_format(seed, tmp_path):
    rng, n = random.Random(seed), 400
    words = ["", " ", "N/A", "NA", "None", "?", "Average", "x", "a, b", "007", "true", "é", "gone"]
    pools = {
        "number": [None, -999, 1.25, 1.125, 1250, 0.5, 12.345, -3, 1e-7, 123456.789],
        "day": [None, *(date(2024, 1, 1) + timedelta(17 * at) for at in range(9))],
        "flag": [None, True, False],
        "word": [None, *words[:9], *words[9:] * 3],
        "code": [
            None,
            *words * 2,
            *(f"c{rng.randrange(400)}" for _ in range(60)),
            *"ABCDEFGHIJKLMN" * 8,
        ],
    }
    frame = pd.DataFrame({name: rng.choices(pool, k=n) for name, pool in pools.items()})
    frame.insert(0, "row", "r")
    sizes = dict.fromkeys(pools, 1) | {"code": 3}
    effect = {(n, str(value)): rng.gauss(0, sizes[n]) for n in pools for value in frame[n]}
    y = sum(frame[name].map(lambda value, name=name: effect[name, str(value)]) for name in pools)
    source = list(in_every_format(frame, tmp_path))[seed]
    options = {"missing": [-999, "gone"], "many_valued": "screen", "max_depth": 7, **FULL}
    model = tr.parse(tr.learn(source, y.to_numpy(), **options).to_text())
    assert len(model.ruleset.used_features) == len(pools)
    assert model.ruleset.feature_named["code"].keeps_other
    assert model.recount(source, y.to_numpy()).ruleset == model.ruleset
    frame.loc[::9, "code"] = rng.choices(["NULL", "  ", "new"], k=len(frame[::9]))
    expected = model.apply(frame)
    for size in (n, 5, 5, 1, 1, 1):
        chosen = rng.sample(range(n), size)
        for table in in_every_format(frame.iloc[chosen], tmp_path):
            assert model.apply(table).tolist() == expected[chosen].tolist(), table
