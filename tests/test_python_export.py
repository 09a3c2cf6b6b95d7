import ast
import os
import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from support.artefacts import python_answers
from support.code_cases import ENSEMBLES, long_members, random_ensemble
from support.random_rules import both_forms, either_ruleset, model_of

import treerules as tr


def module_of(model):
    exec(model.to_python(), namespace := {})
    return namespace


def one_rule(feature, condition):
    return tr.parse(
        f"treerules 1 target y: 0, 1 feature {feature} rule a: if {condition} then 1 otherwise: 0"
    )


def one_test(declaration, condition):
    return module_of(one_rule(f"x: {declaration}", condition))


@pytest.fixture
def modules(tmp_path, credit):
    X = np.random.default_rng(0).normal(size=(200, 3))
    ensembles = [
        kind(n_estimators=3, max_depth=3, random_state=0)
        for kind in (RandomForestClassifier, GradientBoostingClassifier)
    ]
    models = [
        credit,
        long_members(150).model,
        *(random_ensemble(name).model for name in ("mean", "softmax")),
        *(one_rule(f"{'x' * length}: number", f"{'x' * length} > 0") for length in (12, 16, 32)),
        *(
            tr.from_model(e.fit(X, np.digitize(X[:, 0], [-1, 1][:n])))
            for e in ensembles
            for n in (1, 2)
        ),
    ]
    for at, model in enumerate(
        [*models, *(model_of(either_ruleset(seed)) for seed in both_forms(12))]
    ):
        (tmp_path / f"model_{at}.py").write_text(model.to_python(), "utf-8")
    return tmp_path


def test_it_imports_nothing_and_passes_ruff_and_mypy(modules):
    for path in modules.glob("*.py"):
        tree = ast.parse(path.read_text("utf-8"), feature_version=(3, 8))
        assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(tree))
    for tool in (
        "ruff check --isolated .",
        "ruff format --isolated --diff .",
        "mypy --check-untyped-defs .",
    ):
        done = subprocess.run(
            [sys.executable, "-m", *tool.split()], cwd=modules, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout


@pytest.mark.install
def test_it_runs_on_the_oldest_python(modules):
    script = (
        "import sys; assert sys.version_info[:2] == (3, 8); m = __import__(sys.argv[1]); "
        "print(ascii(m.predict(dict.fromkeys(m.FEATURES))))"
    )
    for path in modules.glob("*.py"):
        exec(path.read_text("utf-8"), here := {})
        done = subprocess.run(
            [os.environ["TREERULES_TEST_PYTHON38"], "-S", "-c", script, path.stem],
            cwd=modules,
            capture_output=True,
            text=True,
        )
        assert done.stdout.strip() == ascii(here["predict"](dict.fromkeys(here["FEATURES"]))), (
            done.stderr
        )


@pytest.mark.parametrize("name", ENSEMBLES)
def test_every_link_agrees_with_the_reference(name):
    model, rows, expected = random_ensemble(name)
    assert python_answers(model, rows) == expected


def test_a_member_too_long_for_elif_is_added_in_its_turn():
    model, rows, expected = long_members(3200)
    assert python_answers(model, rows) == expected


def test_every_type_of_number_is_compared_as_a_float64():
    predict = one_test("number", "x <= 0.3")["predict"]
    values = [0.3, Decimal("0.3"), "0.3", 0, False, np.float32(0.3), 1, None, np.nan, pd.NA, ""]
    assert [predict({"x": value}) for value in values] == [1] * 5 + [0] * 6
    assert one_test("number", "x <= 9007199254740992")["predict"]({"x": 2**53 + 1}) == 1


def test_dates_and_times_of_every_usual_type():
    predict = one_test("date", 'x <= date "2024-01-31"')["predict"]
    last = [
        date(2024, 1, 31),
        datetime(2024, 1, 31, 23),
        pd.Timestamp("2024-01-31"),
        np.datetime64("2024-01-31"),
        "2024-01-31",
    ]
    assert [predict({"x": value}) for value in [*last, date(2024, 2, 1), pd.NaT]] == [1] * 5 + [
        0,
        0,
    ]
    predict = one_test("timestamp utc", 'x < timestamp "2024-01-31 12:00:00Z"')["predict"]
    east = timezone(timedelta(hours=2))
    assert [predict({"x": datetime(2024, 1, 31, hour, tzinfo=east)}) for hour in (13, 14)] == [1, 0]
    with pytest.raises(TypeError, match="time zone"):
        predict({"x": datetime(2024, 1, 31)})


def test_an_absent_key_or_a_wrong_type_raises(churn):
    module = module_of(churn)
    with pytest.raises(KeyError, match="income"):
        module["predict"]({"tenure": 99, "plan": "pro"})
    with pytest.raises(TypeError, match="expected text"):
        module["predict"]({"tenure": 1, "income": 1, "plan": 3})
    assert module["decide"](3, None, np.nan)[:2] == ("new_basic", "yes")
    assert churn.to_python().startswith(f"# treerules model {churn.fingerprint}\n")
