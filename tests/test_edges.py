"""Extreme values, very large models, and machines that are short of something."""

import json
import math
import os
import random
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import reference
from support.artefacts import ALL_ENGINES, engine_url, run_sql, table_of, use_kernels
from support.random_rules import model_of, random_ruleset

import treerules as tr
from treerules.common.files import replacing
from treerules.exporters.code.python_runner import run_python
from treerules.model.algebra import boxes
from treerules.model.algebra.coverage import Coverage
from treerules.model.conditions import Bound, Interval
from treerules.model.features import Feature, Kind, Target
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.plan import Plan

HEADER = 'treerules 1\ntarget y: "a", "b"\n'
LARGEST = sys.float_info.max


def python(code, *arguments, env=(), **options):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | dict(env),
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("threshold", [math.inf, LARGEST, 1e300, 2.0**63, 5e-324])
@pytest.mark.parametrize("test", ["< ", "<= ", ">= ", "> -", ">= -", "<= -", "= ", "= -"])
def test_an_extreme_threshold_is_explained(test, threshold):
    rules = f'feature x: number\nrule r: if x {test}{threshold!r} then "a"\notherwise: "b"'
    model = tr.parse(HEADER + rules)
    for x in (math.inf, -math.inf, LARGEST, -LARGEST, 0.0, None):
        found = model.explain({"x": x})
        assert model.predict([found.change.values]).tolist() == [found.change.outcome]
        assert found.change.outcome != found.outcome
        assert "Change:" in str(found)
        json.dumps(found.to_dict(), allow_nan=False)


POWERS = [-1e300, -800.0, -720.0, -699.0, 1.5, 699.0, 705.0, 800.0, 1e300]
POWER_ROWS = [{"x": float(at)} for at in range(len(POWERS))]
HELD_POWERS = pytest.approx([math.exp(min(max(p, -700), 700)) for p in POWERS], rel=1e-12, abs=0)


@pytest.fixture
def powers():
    rules = "".join(f"rule r{at}: if x = {at} then {power}\n" for at, power in enumerate(POWERS))
    return tr.parse(
        "treerules 1\ntarget y: number\nfeature x: number\nensemble: exp, base [0]\n"
        f"member m:\n{rules}otherwise: 0"
    )


def test_exp_is_held_within_its_range(powers):
    assert powers.predict(POWER_ROWS).tolist() == HELD_POWERS
    table = table_of(powers.features, POWER_ROWS)
    assert run_python(powers.to_python(), table)["predict"] == HELD_POWERS


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_exp_is_held_within_its_range_in_sql(engine, powers):
    assert [row[0] for row in run_sql(engine, powers, POWER_ROWS)[1]] == HELD_POWERS
    assert powers.verify([engine_url(engine)]).ok


@pytest.fixture(params=["compiled", "interpreted"])
def either_way(request, monkeypatch):
    use_kernels(monkeypatch, request.param)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("shape", "order"), [((3, 65_536), "C"), ((3, 66_001), "C"), ((400, 300), "F")]
)
def test_a_far_column_is_the_one_read(shape, order):
    name = f"x{shape[1] - 1}"
    model = tr.parse(
        f'{HEADER}feature {name}: number\nrule r: if {name} > 0 then "a"\notherwise: "b"'
    )
    matrix = np.zeros(shape, order=order)
    matrix[1, -1] = 1
    assert model.predict(matrix).tolist() == ["b", "a"] + ["b"] * (shape[0] - 2)


@pytest.mark.usefixtures("either_way")
def test_an_ensemble_reads_the_right_one_of_many_columns():
    names = [f"x{at}" for at in range(300)]
    model = tr.parse(
        "treerules 1\ntarget y: number\n"
        + "".join(f"feature {name}: number\n" for name in names)
        + "ensemble: sum, base [0]\nmember m:\n"
        + f"rule r: if {' and '.join(f'{name} > 0' for name in names)} then 1\notherwise: 0"
    )
    matrix = np.ones((256, 300))
    matrix[1, -1] = 0
    assert model.predict(matrix).tolist() == [1, 0] + [1] * 254


@pytest.mark.parametrize(
    ("test", "n_listed"), [("in", 1500), ("not in", 1500), ("in", 3000), ("not in", 3000)]
)
def test_explanations_stay_short_with_many_categories(test, n_listed, cli):
    towns = [f"town{at}" for at in range(3000)]
    listed = ", ".join(map(json.dumps, towns[:n_listed]))
    declared = f"{HEADER}feature town: category {{{', '.join(map(json.dumps, towns))}}}\n"
    text = f'{declared}rule r: if town {test} {{{listed}}} then "a"\notherwise: "b"'
    model, values = tr.parse(text), [*towns, "elsewhere", None]
    outcomes = model.predict({"town": values})
    for town in ("town7", "town2999", "elsewhere"):
        found = model.explain({"town": town})
        assert len(str(found)) < 350
        if found.rule == "r" and n_listed < len(towns):
            assert found.conditions.endswith('"town4", … 1,495 more}')
        change = f'{declared}rule r: if {found.change.conditions} then "a"\notherwise: "b"'
        meets = tr.parse(change).predict({"town": values}) == "a"
        assert set(outcomes[meets]) == {found.change.outcome}
        assert tr.parse(change).predict([found.change.values]).tolist() == ["a"]
    Path("m.rules").write_text(text)
    Path("towns.csv").write_text("\n".join(["town", *towns]))
    printed = cli("predict", "m.rules", "towns.csv", "--reasons").out.splitlines()
    assert len(printed) == 3001
    assert max(map(len, printed)) < 200


def test_weighted_scores_are_shown_beside_the_observed_rates():
    rows = {"x": [0] * 100 + [1] * 100, "y": ["a"] * 198 + ["b"] * 2}
    rows["y"][:25] = ["b"] * 25
    weighted = tr.learn(rows, target="y", class_weight={"a": 1, "b": 9}).explain({"x": 0})
    assert weighted.observed == {"a": 0.75, "b": 0.25}
    assert 'class-weighted scores {"a": 0.25, "b": 0.75}' in str(weighted)
    assert 'Observed:   {"a": 0.75, "b": 0.25}' in str(weighted)
    plain = tr.learn(rows, target="y").explain({"x": 0})
    assert (plain.is_weighted, plain.observed) == (False, None)
    assert "weighted" not in str(plain)


def bands(n_bands):
    ends = [None, *map(float, range(n_bands - 1)), None]
    rules = (
        Rule(
            f"r{at}",
            (
                Interval(
                    "x",
                    None if ends[at] is None else Bound(ends[at], False),
                    None if ends[at + 1] is None else Bound(ends[at + 1], True),
                    accepts_missing=at == 0,
                ),
            ),
            float(at),
        )
        for at in range(n_bands)
    )
    return Ruleset(Target("y"), (Feature("x", Kind.NUMBER),), tuple(rules))


@pytest.mark.slow
def test_the_memory_of_a_check_grows_in_step_with_the_bands(monkeypatch):
    # Lowered so that the test is quick. With masks, the larger takes over half as much again.
    monkeypatch.setattr(boxes, "LONG_AXIS", 500)
    assert model_of(bands(2)).check().ok

    def peak_per_band(n_bands):
        model = model_of(bands(n_bands))
        tracemalloc.start()
        try:
            assert model.check().ok
            return tracemalloc.get_traced_memory()[1] / n_bands
        finally:
            tracemalloc.stop()

    assert peak_per_band(6000) < 1.2 * peak_per_band(1000)


@pytest.mark.parametrize("seed", range(60))
def test_spans_give_what_masks_give(seed, monkeypatch):
    sound, rng = random_ruleset(seed), random.Random(seed)
    loosened = (
        replace(rule, conditions=rule.conditions[rng.random() < 0.2 :] or rule.conditions)
        for rule in sound.rules
        if rng.random() < 0.9 or rule is sound.rules[0]
    )
    faulty = replace(sound, rules=tuple(loosened))
    row = reference.probe_rows(sound, rng, 1)[0]

    def results():
        coverage, model = Coverage.of(faulty), model_of(sound)
        plan = Plan.of(Coverage.of(sound))
        return (
            [(cell.node, cell.region, cell.members) for cell in coverage.carving.cells],
            list(coverage.regions()),
            [
                list(coverage.carving.cells_meeting({at: mask}))
                for at, axis in enumerate(coverage.space.axes)
                for mask in range(1, min(axis.full + 1, 64))
            ],
            [array.tolist() for array in (*plan.splits, plan.answer)],
            str(model_of(faulty).check()),
            str(model.diff(model_of(random_ruleset(seed + 1, features_seed=seed)))),
            str(model.explain(row, strict=False)),
        )

    with_masks = results()
    monkeypatch.setattr(boxes, "LONG_AXIS", 0)
    assert results() == with_masks


KERNEL = """
import numpy as np
from treerules.common.jit import Kernel

@Kernel
def first(values):
    return values[0]

print(first(np.array([1.5])), first(np.array([7])))
"""


def _empty(path):
    path.write_bytes(b"")


def _truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def _block(path):
    # Permissions do not stop root, but a folder in the file's place does.
    path.unlink()
    path.mkdir()


def _swap(path):
    if path.name.endswith(".2.nbc"):
        path.write_bytes(path.with_name(path.name.replace(".2.nbc", ".1.nbc")).read_bytes())


@pytest.mark.parametrize(
    ("damage", "pattern"),
    [
        (_empty, "*.nb?"),
        (_truncate, "*.nbi"),
        (_truncate, "*.nbc"),
        (_block, "*.nbi"),
        (_swap, "*.nbc"),
    ],
)
@pytest.mark.slow
def test_a_damaged_cache_is_compiled_again(damage, pattern, tmp_path):
    (tmp_path / "own.py").write_text(KERNEL)

    def n_compiled():
        code = "import own; print(sum(own.first._compiled.stats.cache_misses.values()))"
        done = python(code, cwd=tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})
        *values, count = done.stdout.split()
        assert values == ["1.5", "7"]
        return int(count)

    assert n_compiled() == 2
    for path in list((tmp_path / "cache").rglob(pattern)):
        damage(path)
    assert n_compiled() > 0
    assert n_compiled() == (2 if damage is _block else 0)


posix_only = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd and owners")


@posix_only
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_output_to_a_redirected_stream_is_added_to_it(name, tmp_path):
    log = tmp_path / "log"
    log.write_text("old\n")
    (tmp_path / "link").symlink_to("/dev/stdout")
    code = (
        "import sys; from treerules.common.files import write_file as write_text\n"
        "print('before'); write_text(sys.argv[1], 'new\\n'); print('after')"
    )
    with log.open("a") as file:
        python(code, name, stdout=file, cwd=tmp_path)
    assert log.read_text() == "old\nbefore\nnew\nafter\n"


@posix_only
def test_a_failed_write_adds_nothing_to_a_stream(tmp_path):
    log = tmp_path / "log"
    log.write_text("old\n")
    with (
        log.open("a") as file,
        pytest.raises(KeyError),
        replacing(f"/dev/fd/{file.fileno()}") as to,
    ):
        to.write_text("half")
        raise KeyError
    assert log.read_text() == "old\n"


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
def test_an_overwritten_file_keeps_its_owner(churn, tmp_path):
    path = tmp_path / "m.rules"
    path.write_text("old")
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    churn.save(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)
    assert path.read_text() == churn.to_text()


WITHOUT_ZONES = """
import sys
class Absent:
    def find_spec(self, name, *rest):
        if name.partition(".")[0] in ("tzdata", "pytz", "pandas"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from treerules.cli import run
print(*(run(["verify", "m.rules", *more]) for more in ([], ["--data", "d.csv"], sys.argv[1:])))
"""


def test_verify_needs_no_database_of_time_zones(tmp_path):
    text = (
        f"{HEADER}feature at: timestamp utc\n"
        'rule r: if at <= timestamp "2024-03-01 12:00:00Z" then "a"\notherwise: "b"'
    )
    (tmp_path / "m.rules").write_text(text)
    (tmp_path / "d.csv").write_text("at\n2024-03-01T13:30:00+02:00\n")
    (tmp_path / "moved.py").write_text(tr.parse(text.replace("12:00", "13:00")).to_python())
    done = python(WITHOUT_ZONES, "--against", "moved.py", cwd=tmp_path, env={"PYTHONTZPATH": ""})
    assert done.stdout.splitlines()[-1] == "0 0 1", done.stderr
    assert '2024-03-01 12:00:01Z"' in done.stdout
