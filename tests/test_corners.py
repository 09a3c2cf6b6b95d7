"""Odd inputs and interruptions, each of which once gave a wrong answer or a traceback."""

import pytest

import treerules as tr

RULES = 'treerules 1 target y: "a", "b" feature x: number rule r: if x > 1 then "a" otherwise: "b"'


def test_json_objects_that_straddle_lines_are_refused(tmp_path):
    # There are as many objects as lines, and they come after the lines that are sampled.
    (path := tmp_path / "d.jsonl").write_text('{"x": 1}\n' * 100 + '{"x": 2}{"x": 3}\n{"x":\n4}\n')
    with pytest.raises(tr.DataError, match="row 101"):
        tr.parse(RULES).predict(path)
