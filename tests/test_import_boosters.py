import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from support.artefacts import run_sql, table_of
from support.imports import assert_same, training_table, with_probes

import treerules as tr
from treerules.verifying.standalone import run_python

pytestmark = [pytest.mark.boosters, pytest.mark.filterwarnings("ignore")]
PLANS = pd.CategoricalDtype(["pro", "晴", "basic", "plus"])


def booster(library, n_classes, **options):
    kind = "Classifier" if n_classes else "Regressor"
    if library == "lightgbm":
        import lightgbm

        small = {"n_estimators": 6, "num_leaves": 9, "min_data_per_group": 5, "verbose": -1}
        return getattr(lightgbm, f"LGBM{kind}")(**small | options)
    import xgboost

    return getattr(xgboost, f"XGB{kind}")(
        **{"n_estimators": 6, "max_depth": 3, "enable_categorical": True} | options
    )


def target(signal, n_classes):
    return (
        np.digitize(signal, [1.5, 2.5][: n_classes - 1]) if n_classes else 1e6 * np.exp(signal / 3)
    )


@pytest.mark.parametrize(
    ("library", "n_classes", "options"),
    [
        *(
            (library, n_classes, {})
            for library in ("lightgbm", "xgboost")
            for n_classes in (0, 2, 3)
        ),
        ("lightgbm", 0, {"objective": "poisson"}),
        ("lightgbm", 2, {"sigmoid": 0.7, "zero_as_missing": True}),
        ("lightgbm", 0, {"zero_as_missing": True, "num_leaves": 20}),
        ("lightgbm", 2, {"use_missing": False}),
        ("lightgbm", 3, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        ("lightgbm", 2, {"min_child_samples": 9999}),
        ("xgboost", 0, {"objective": "count:poisson"}),
        ("xgboost", 2, {"booster": "dart", "rate_drop": 0.5, "gamma": 2}),
        ("xgboost", 3, {"num_parallel_tree": 2, "max_cat_to_onehot": 1}),
    ],
    ids=str,
)
@pytest.mark.parametrize("gaps", [False, True])
def test_a_booster_is_imported_exactly(library, n_classes, options, gaps):
    table, signal = training_table(gaps=gaps)
    table = table.astype({"plan": PLANS})
    table.loc[::6, "a"] = 0.0
    source = booster(library, n_classes, **options).fit(table, target(signal, n_classes))
    rows = with_probes(model := tr.from_model(source, table=table), table)
    known = rows.assign(plan=rows.plan.where(rows.plan.isin(PLANS.categories))).astype(
        {"plan": PLANS}
    )
    assert_same(model, source, rows, known, 1e-5 if library == "xgboost" else 1e-12)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_early_stopping_model_files_and_coded_categories(library, tmp_path, cli):
    table, signal = training_table()
    table, y = (
        table.rename(columns={"b c": "b"}).replace("晴", "sun").astype({"plan": "category"}),
        signal > 2,
    )
    source = booster(library, 2, n_estimators=99, learning_rate=0.9, early_stopping_rounds=3)
    extra = {"verbose": False} if library == "xgboost" else {}
    source.fit(table[:300], y[:300] * 1, eval_set=[(table[300:], y[300:] * 1)], **extra)
    if library == "lightgbm":
        source.booster_.save_model(tmp_path / "m.txt")
        (tmp_path / "m.json").write_text(json.dumps(source.booster_.dump_model()))
    else:
        source.save_model(tmp_path / "m.json")
    assert len(tr.from_model(source).content.members) < 20
    for path in tmp_path.glob("m.*"):
        assert cli("import", path, "-o", "out.rules").code == 0
        assert tr.load("out.rules").predict_proba(table) == pytest.approx(
            source.predict_proba(table), abs=1e-5
        )
        path.write_bytes(path.read_bytes()[:700])
        assert "is not a whole" in cli("import", path).err
    X = table.drop(columns="plan").to_numpy()
    coded = booster(
        library, 0, **({"feature_types": ["q", "c", "q"]} if library == "xgboost" else {})
    )
    coded.fit(X, signal, **({"categorical_feature": [1]} if library == "lightgbm" else {}))
    X[:20, 1], X[20:40, 1] = 9, np.nan
    assert tr.from_model(coded).predict(X) == pytest.approx(coded.predict(X), abs=1e-5)


@pytest.mark.parametrize(
    ("library", "options", "name"),
    [
        ("lightgbm", {"linear_tree": True}, "linear leaves"),
        ("lightgbm", {"reg_sqrt": True}, "sqrt"),
        ("xgboost", {"booster": "gblinear"}, "gblinear"),
        ("xgboost", {"missing": -1}, "missing=-1"),
        ("xgboost", {"objective": "survival:cox"}, "survival:cox"),
    ],
)
def test_anything_inexact_is_refused_by_name(library, options, name):
    X = np.random.default_rng(0).uniform(1, 2, (200, 2))
    with pytest.raises(tr.TreerulesError, match=name):
        tr.from_model(booster(library, 0, **options).fit(X, X[:, 0]))


def test_a_pickle_is_never_opened(cli, tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(booster("lightgbm", 0)))
    assert "is a pickle" in cli("import", "m.pkl").err


@pytest.mark.engines
def test_a_thousand_trees_run_everywhere():
    X = np.random.default_rng(0).normal(size=(4000, 8))
    source = booster(
        "lightgbm", 0, n_estimators=1000, max_depth=6, num_leaves=64, min_child_samples=2
    ).fit(X, np.sin(3 * X).sum(axis=1))
    model, expected = tr.from_model(source), pytest.approx(source.predict(X[:50]), abs=1e-12)
    rows = [{f"x{at}": value for at, value in enumerate(row)} for row in X[:50].tolist()]
    assert run_python(model.to_python(), table_of(model.features, rows))["predict"] == expected
    for engine in ("sqlite", "duckdb", "postgres"):
        assert [row[0] for row in run_sql(engine, model, rows)[1]] == expected


def test_float32_and_sparse_input_are_exact_or_refused():
    rng = np.random.default_rng(0)
    X, y = (1000 + 0.1 * rng.integers(0, 40, (400, 1))).astype(np.float32), rng.integers(0, 2, 400)
    scaled = make_pipeline(MinMaxScaler(), booster("xgboost", 2)).fit(X, y)
    assert tr.from_model(scaled).predict_proba(X) == pytest.approx(
        scaled.predict_proba(X), abs=1e-5
    )
    flags = rng.integers(0, 2, (400, 3)) * 1.0
    with pytest.raises(tr.TreerulesError, match="sparse"):
        tr.from_model(
            make_pipeline(make_pipeline(OneHotEncoder()), booster("xgboost", 2)).fit(flags, y)
        )
    source = booster("xgboost", 2).fit(flags, flags[:, 0])
    source.predict_proba = lambda rows: np.full((len(rows), 2), 0.5)
    with pytest.raises(tr.TreerulesError, match="answers otherwise on 400 rows"):
        tr.from_model(source, table=flags)
