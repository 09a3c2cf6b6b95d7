"""The quick ways to read and write JSON Lines, against the standard library."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

from treerules.data import json_lines
from treerules.data.files import read_batches
from treerules.data.options import read_options

KINDS = [
    [1, -7, None],
    [1, 2.5, 1e-300, 3.0],
    [2**53, 5, -(2**62)],
    [2**70, 0.5],
    [True, False, None],
    ["a", "", " é\n", 'say "so"', None],
    ["2024-01-31", "2024-02-01 10:00:00"],
    [None],
    ["a", 1, True],
    [[1], {"k": None}],
]
RULES = """treerules 1
target y: "a", "b"
feature x: number
rule r: if x > 1 then "a"
otherwise s: "b"
"""


def random_records(rng):
    kinds = rng.sample(KINDS, 2)
    return [
        {"x": rng.choice(KINDS[1])}
        | {
            key: rng.choice(kind)
            for key, kind in zip("bc", kinds, strict=True)
            if rng.random() < 0.8
        }
        for _ in range(12)
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_blocks_give_what_single_lines_do(stream, tmp_path, monkeypatch):
    path, n_quick = tmp_path / "rows.jsonl", 0
    for name, value in ("SAMPLE_LINES", 2), ("BATCH_CELLS", 8), ("BLOCKS_KEPT", 2):
        monkeypatch.setattr(json_lines, name, value)

    def read():
        tables = list(read_batches(path, read_options({}), stream))
        return tables, [
            (
                own.row_numbers.tolist(),
                [(n, own.cells(n).type, own.cells(n).to_pylist()) for n in own.names],
            )
            for own in tables
        ]

    for seed in range(60):
        rng = random.Random(seed)
        lines = [json.dumps(own) + "\n" * rng.choice([1] * 20 + [2]) for own in random_records(rng)]
        path.write_text("".join(lines))
        tables, quick = read()
        n_quick += any(own.json_lines for own in tables)
        assert sum(own.n_rows for own in tables) == 12
        with monkeypatch.context() as slowly:
            slowly.setattr(json_lines.LineBlock, "_columns", None)
            assert read()[1] == quick, seed
    assert n_quick > 10


def test_records_are_written_back_whole(cli):
    Path("m.rules").write_text(RULES)
    for seed in range(20):
        records = random_records(random.Random(seed))
        Path("in.jsonl").write_text("".join(json.dumps(own) + " \r\n" for own in records))
        assert cli("predict", "m.rules", "in.jsonl", "-o", "out.jsonl").code == 0
        for record, line in zip(records, Path("out.jsonl").read_bytes().splitlines(), strict=True):
            written = json.loads(line)
            assert repr([written[key] for key in record]) == repr(list(record.values()))
            assert written["prediction"] == ("a" if record["x"] > 1 else "b")


def test_typed_columns_are_written_as_json(cli):
    Path("m.rules").write_text(RULES)
    columns = {
        "x": [2.0, 1e22, -0.1],
        "gap": [None, 0.5, 1.0],
        'the "text"': ["é\t\\", None, ""],
        "plain": ["a", "b", None],
        "flag": [True, None, False],
    }
    pd.DataFrame(columns | {"far": [float("inf"), 1, 2]}).to_parquet("in.parquet")
    assert cli("predict", "m.rules", "in.parquet", "-o", "out.jsonl").code == 0
    written = [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]
    assert repr({key: [own[key] for own in written] for key in columns}) == repr(columns)
    assert [own["far"] for own in written] == ["inf", 1, 2]
