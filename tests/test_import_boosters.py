import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from support.artefacts import run_sql, table_of
from support.imports import assert_same, notices_of, training_table, with_probes

import treerules as tr
from treerules.exporters.code.python_runner import run_python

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
        ("xgboost", 0, {"missing": 0}),
        ("xgboost", 2, {"missing": 2.0}),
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
        ("lightgbm", {"pred_early_stop": True}, "pred_early_stop"),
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
    encoded = make_pipeline(make_pipeline(OneHotEncoder()), booster("xgboost", 2)).fit(flags, y)
    assert tr.from_model(encoded).predict_proba(flags) == pytest.approx(
        encoded.predict_proba(flags), abs=1e-5
    )
    source = booster("xgboost", 2).fit(flags, flags[:, 0])
    source.predict_proba = lambda rows: np.full((len(rows), 2), 0.5)
    with pytest.raises(tr.TreerulesError, match="answers otherwise on 400 rows"):
        tr.from_model(source, table=flags)


def mostly_zeros():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)).round(1) * (rng.random((400, 3)) < 0.5) + 0.0
    return X, 3 * (X[:, 0] == 0) + X[:, 1] - 2 * (X[:, 2] > 0.5)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_a_sparse_table_is_imported_and_compared(library, form, monkeypatch):
    monkeypatch.setattr("treerules.importers.fitted.comparing.SPARSE_ROWS", 150)
    X, y = mostly_zeros()
    source = booster(library, 0).fit(matrix := form(X), y)
    assert notices_of(source, table=matrix) == ""
    assert ("sparse matrix" in notices_of(source)) == (library == "xgboost")
    model = tr.from_model(source, table=matrix, shorten=True, feature_names=list("abc"))
    rows = pd.DataFrame(X, columns=list("abc"))
    assert_same(model, source, rows, matrix.tocsr(), 1e-5)
    source.predict = lambda _: np.zeros(400)
    with pytest.raises(tr.TreerulesError, match="answers otherwise"):
        tr.from_model(source, table=matrix)


def test_zeros_stored_in_a_sparse_matrix_are_named():
    X, y = mostly_zeros()
    matrix = sparse.csr_matrix(X)
    matrix.data[::3] = 0
    with pytest.raises(tr.TreerulesError, match="eliminate_zeros"):
        tr.from_model(booster("xgboost", 0).fit(matrix, y), table=matrix)
    filled = make_pipeline(SimpleImputer(strategy="constant"), booster("xgboost", 0))
    with pytest.raises(tr.TreerulesError, match="imputer that stores zeros"):
        tr.from_model(filled.fit(matrix, y), table=matrix)


def test_a_pipeline_that_hands_xgboost_a_sparse_matrix():
    table, signal = training_table()
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
        (SimpleImputer(strategy="constant"), ["a"]),
        remainder="passthrough",
        sparse_threshold=1,
    )
    steps = columns, StandardScaler(with_mean=False), booster("xgboost", 0)
    source = make_pipeline(*steps).fit(table, signal)
    assert columns.sparse_output_
    rows = with_probes(model := tr.from_model(source), table)
    assert_same(model, source, rows, tolerance=1e-5)


@pytest.mark.parametrize("missing", [-999, -1, 0.1, 1e10 + 1, np.inf])
def test_xgboost_has_its_own_missing_value(missing):
    X, y = mostly_zeros()
    X[X[:, 0] == 0, 0], X[::7, 1] = missing, missing
    source = booster("xgboost", 0, missing=missing).fit(X, y)
    rows = pd.DataFrame(X, columns=["x0", "x1", "x2"])
    rows = with_probes(model := tr.from_model(source), rows)
    assert_same(model, source, rows, rows.to_numpy(), 1e-5)
    bare = source.get_booster()
    assert notices_of(bare, table=X, missing_value=missing) == ""


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_bare_booster_is_compared_too(library, n_classes):
    table, signal = training_table()
    table = table.astype({"plan": PLANS})
    options = {"objective": "multi:softmax"} if (library, n_classes) == ("xgboost", 3) else {}
    source = booster(library, n_classes, **options).fit(table, target(signal, n_classes))
    bare = source.booster_ if library == "lightgbm" else source.get_booster()
    assert "compared" not in notices_of(bare, table=table.assign(y=signal))
    assert "could not be compared" in notices_of(
        bare, table=table.astype({"plan": object}), categories={"plan": PLANS.categories}
    )
    predict = bare.predict
    bare.predict = lambda *rows, **options: predict(*rows, **options)[::-1]
    with pytest.raises(tr.TreerulesError, match="answers otherwise"):
        tr.from_model(bare, table=table)


def test_lightgbm_with_ordered_and_coded_categories_needs_the_table():
    rng = np.random.default_rng(0)
    size, code = rng.integers(0, 4, (2, 400))
    table = pd.DataFrame(
        {"size": pd.Categorical.from_codes(size, [40, 10, 30, 20], ordered=True), "code": code}
    )
    source = booster("lightgbm", 0).fit(table, size + 3 * (code % 2), categorical_feature=["code"])
    with pytest.raises(tr.TreerulesError, match="does not say whose its lists"):
        tr.from_model(source)
    for hint in ({"table": table}, {"categories": {"code": "codes"}}):
        assert tr.from_model(source, **hint).predict(table) == pytest.approx(source.predict(table))


@pytest.mark.parametrize(
    "objective",
    [
        "reg:squaredlogerror",
        "reg:absoluteerror",
        "reg:pseudohubererror",
        "reg:quantileerror",
        "reg:gamma",
        "reg:tweedie",
    ],
)
def test_each_of_xgboosts_losses_has_only_known_fields(objective):
    X, y = mostly_zeros()
    options = {"quantile_alpha": 0.3} if "quantile" in objective else {}
    source = booster("xgboost", 0, objective=objective, **options).fit(X, y + 9)
    assert tr.from_model(source).predict(X) == pytest.approx(source.predict(X), rel=1e-5)


def test_trees_that_unfold_too_far_are_refused(monkeypatch):
    monkeypatch.setattr("treerules.importers.fitted.conversion.MAX_ADDED_NODES", 10)
    with pytest.raises(tr.TreerulesError, match="trees that unfold to over 10 nodes"):
        tr.from_model(booster("xgboost", 0, missing=0).fit(*mostly_zeros()))
