import inspect
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.artefacts import ALL_ENGINES, engine_url, run_sql
from support.imports import assert_same, notices_of, training_table, with_probes

import treerules as tr

FEW = {"n_estimators": 7, "max_depth": 3, "random_state": 0}
MODELS = [
    (tree.DecisionTreeClassifier(max_depth=6), 2),
    (tree.DecisionTreeClassifier(max_depth=4, class_weight="balanced"), 3),
    (tree.DecisionTreeClassifier(min_samples_split=9999), 3),
    (tree.ExtraTreeRegressor(max_depth=5, random_state=0), 0),
    (ensemble.RandomForestClassifier(**FEW), 3),
    (ensemble.RandomForestClassifier(4, min_samples_leaf=1, max_samples=20, random_state=0), 2),
    (ensemble.ExtraTreesRegressor(**FEW), 0),
    (ensemble.GradientBoostingClassifier(**FEW), 3),
    (ensemble.GradientBoostingClassifier(loss="exponential", **FEW), 2),
    (ensemble.GradientBoostingRegressor(n_estimators=230, max_depth=1, loss="huber"), 0),
    (ensemble.GradientBoostingClassifier(n_iter_no_change=1, learning_rate=1, random_state=0), 2),
    (ensemble.HistGradientBoostingClassifier(max_iter=5), 3),
    (
        ensemble.HistGradientBoostingClassifier(
            early_stopping=True, n_iter_no_change=1, learning_rate=1, random_state=0
        ),
        2,
    ),
    (ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), 0),
]


def target(signal, n_classes):
    return (
        1 + np.digitize(signal, [1.5, 2.5][: n_classes - 1])
        if n_classes
        else 1e6 * np.exp(signal / 3)
    )


@pytest.mark.parametrize(("source", "n_classes"), MODELS, ids=lambda value: type(value).__name__)
@pytest.mark.parametrize("gaps", [False, True])
def test_a_model_is_imported_exactly(source, n_classes, gaps):
    takes_nan = not type(source).__name__.startswith("GradientBoosting")
    table, signal = training_table(gaps=gaps and takes_nan)
    model = tr.from_model(
        source.fit(table := table.drop(columns="plan"), target(signal, n_classes))
    )
    assert_same(model, source, with_probes(model, table, takes_nan))
    assert model.check().ok


@pytest.mark.parametrize(
    ("x", "probes"),
    [
        ([0.1, 0.2], [0.15]),
        ([20180130, 20180131], [20180130, 20180131, 20180132]),
        ([1, 2, np.nan, np.nan], [1, 9e9, np.nan]),
        ([1, 1, 1, 1], [1]),
    ],
)
def test_known_traps(x, probes):
    source = tree.DecisionTreeClassifier().fit(
        pd.DataFrame({"x": x}), [0] * (len(x) // 2) + [1] * (len(x) // 2)
    )
    assert_same(tr.from_model(source), source, pd.DataFrame({"x": [*probes, np.nan]}))


def test_native_categories_reordered_unseen_and_null():
    table, signal = training_table()
    source = ensemble.HistGradientBoostingRegressor(max_iter=6).fit(
        table.astype({"plan": "category"}), signal
    )
    rows = with_probes(model := tr.from_model(source), table)
    assert_same(
        model,
        source,
        rows,
        rows.astype({"plan": pd.CategoricalDtype(sorted(set(rows.plan.dropna()), reverse=True))}),
    )


@pytest.mark.parametrize(
    ("numbers", "categories"),
    [
        (
            [SimpleImputer(strategy="median"), preprocessing.StandardScaler()],
            [preprocessing.OneHotEncoder(handle_unknown="ignore")],
        ),
        (
            [preprocessing.MinMaxScaler(clip=True), SimpleImputer(add_indicator=True)],
            [
                SimpleImputer(strategy="most_frequent"),
                preprocessing.OneHotEncoder(
                    handle_unknown="infrequent_if_exist", max_categories=3, drop="first"
                ),
            ],
        ),
        (
            [preprocessing.RobustScaler(), preprocessing.MaxAbsScaler()],
            [
                preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
                preprocessing.StandardScaler(),
            ],
        ),
    ],
)
@pytest.mark.parametrize(
    "final",
    [tree.DecisionTreeClassifier(max_depth=7), ensemble.RandomForestClassifier(**FEW)],
    ids=["tree", "forest"],
)
@pytest.mark.filterwarnings("ignore:Found unknown categories")
def test_a_pipeline_is_folded_into_the_original_columns(numbers, categories, final):
    table, signal = training_table()
    columns = make_column_transformer(
        (make_pipeline(*categories), ["plan"]),
        (make_pipeline(*numbers), ["a", "income"]),
        remainder="passthrough",
    )
    source = GridSearchCV(make_pipeline(columns, final), {}, cv=2).fit(
        table, np.where(signal > 2, "yes", "no")
    )
    model = tr.from_model(source, target="churn")
    assert {f.name: f.kind for f in model.features} == {
        "plan": "category",
        "a": "number",
        "income": "number",
        "b c": "number",
    }
    assert_same(model, source, with_probes(model, table))


def test_thresholds_are_shortened_only_as_far_as_changes_no_row():
    table, signal = training_table()
    source = tree.DecisionTreeRegressor(max_depth=6).fit(
        table := table.drop(columns="plan"), signal
    )
    exact, short = tr.from_model(source), tr.from_model(source, table=table, shorten=True)
    assert short.predict(table).tolist() == source.predict(table).tolist()
    assert len(short.to_text()) < 0.7 * len(exact.to_text())


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (LinearRegression(), "LinearRegression"),
        (make_pipeline(PCA(1), tree.DecisionTreeRegressor()), "PCA"),
        (
            ensemble.GradientBoostingRegressor(init=LinearRegression(), n_estimators=1),
            "starts from a LinearRegression",
        ),
        (tree.DecisionTreeRegressor(), "several outputs"),
    ],
)
def test_anything_inexact_is_refused_by_name(source, name):
    X = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(tr.TreerulesError, match=name):
        tr.from_model(source.fit(X, X if "outputs" in name else X[:, 0]))


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_ensembles_verify_on_every_engine(engine):
    table, signal = training_table(gaps=False)
    for source, n_classes in (MODELS[at] for at in (4, 7, 8, 9, 13)):
        model = tr.from_model(
            source.fit(table.drop(columns="plan")[:200], target(signal, n_classes)[:200])
        )
        result = model.verify([engine_url(engine), "python"])
        assert result.ok, str(result)


def test_an_ensemble_says_what_it_cannot_do_and_simplifies_by_member():
    table, signal = training_table()
    model = tr.from_model(
        ensemble.RandomForestClassifier(3, random_state=0).fit(
            table := table.drop(columns="plan"), signal > 2
        )
    )
    for action in (lambda: model.apply(table), lambda: model.reasons(table), model.to_svg):
        with pytest.raises(tr.TreerulesError, match="no exact meaning for an ensemble"):
            action()
    assert model.simplify().n_rules < model.n_rules
    assert model.simplify().predict_proba(table).tolist() == model.predict_proba(table).tolist()


@pytest.mark.parametrize("is_number", [False, True])
def test_distill_imitates_any_model_and_reports_honest_agreement(is_number):
    (table, signal), fresh = (
        training_table(3000, gaps=False),
        training_table(3000, gaps=False, seed=1)[0].drop(columns="plan"),
    )
    teacher = (LinearRegression() if is_number else LogisticRegression(max_iter=999)).fit(
        table := table.drop(columns="plan"), signal if is_number else signal > 2
    )
    with pytest.warns(tr.Notice, match="600 held-out rows"):
        model = tr.distill(teacher, table, max_rules=12)
    assert model.n_rules <= 12
    assert (
        0.8
        < model.agreement
        == pytest.approx(
            model.evaluate(fresh, teacher.predict(fresh))["r2" if is_number else "accuracy"],
            abs=0.04,
        )
    )


def test_none_after_an_imputer_is_refused():
    steps = SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder()
    table = pd.DataFrame({"k": ["a", "a", "b", None]}, dtype=object)
    with pytest.raises(tr.TreerulesError, match="None and NaN"):
        tr.from_model(make_pipeline(*steps, tree.DecisionTreeClassifier()).fit(table, [0, 0, 1, 1]))


def test_encoded_columns_may_be_native_categories():
    table, signal = training_table(gaps=False)
    columns = make_column_transformer(
        (preprocessing.OrdinalEncoder(), ["plan"]), remainder="passthrough"
    )
    booster = ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[0])
    source = make_pipeline(columns, booster).fit(table, signal)
    assert_same(tr.from_model(source), source, table)


@pytest.mark.parametrize("at", [4, 7, 8, 9])
def test_an_ensemble_is_evaluated_as_its_source_scores(at):
    (source, n_classes), (table, signal) = MODELS[at], training_table(gaps=False)
    table, y = table.drop(columns="plan"), target(signal, n_classes)
    result = tr.from_model(source.fit(table, y)).evaluate(table, y)
    assert result["accuracy" if n_classes else "r2"] == pytest.approx(source.score(table, y))
    if n_classes:
        assert result["log_loss"] == pytest.approx(log_loss(y, source.predict_proba(table)))


@pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeClassifier().get_params(),
    reason="needs scikit-learn 1.10",
)
@pytest.mark.parametrize(
    ("kind", "n_classes", "options"),
    [
        (tree.DecisionTreeClassifier, 2, {"max_depth": 6}),
        (tree.DecisionTreeRegressor, 0, {"max_leaf_nodes": 30, "ccp_alpha": 1e8}),
        (tree.ExtraTreeClassifier, 3, {"max_depth": 6, "random_state": 0}),
        (ensemble.RandomForestClassifier, 2, FEW),
        (ensemble.ExtraTreesRegressor, 0, FEW),
    ],
)
@pytest.mark.parametrize("gaps", [False, True])
def test_trees_and_forests_with_categorical_features(kind, n_classes, options, gaps):
    table, signal = training_table(gaps=gaps)
    table["b c"] = 40 - 7 * table["b c"].astype(int)
    source = kind(categorical_features=["b c", "plan"], **options)
    model = tr.from_model(source.fit(table, target(signal, n_classes)), table=table)
    assert {f.name for f in model.features if f.kind == "category"} == {"b c", "plan"}
    assert_same(model, source, with_probes(model, table))


@pytest.mark.parametrize(
    "scaler", [preprocessing.StandardScaler, preprocessing.RobustScaler, preprocessing.MinMaxScaler]
)
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f4", "i2"), ("f4", "f8"), ("f8", "f8")])
def test_a_scaler_rounds_in_the_type_of_its_columns(scaler, dtypes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"u": 1000 + rng.random(300) / 100, "v": rng.integers(0, 9, 300)})
    table = table.astype(dict(zip(table, dtypes, strict=True)))
    source = make_pipeline(scaler(), tree.ExtraTreeRegressor(random_state=0))
    source.fit(table, rng.random(300))
    rows = table.sample(3000, replace=True, random_state=0)
    rows["u"] = (1000 + rng.random(3000) / 100).astype(dtypes[0])
    assert (tr.from_model(source, table=table).predict(rows) == source.predict(rows)).all()
    assert notices_of(source, table=table) == ""
    if scaler is preprocessing.StandardScaler:
        assert "unconfirmed: it assumes that the StandardScaler was given" in notices_of(source)
    else:
        assert notices_of(source) == ""
        assert (tr.from_model(source).predict(rows) == source.predict(rows)).all()


def test_a_scaler_widens_nullable_float32():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"u": 1000 + rng.random(300)}, dtype="Float32")
    source = make_pipeline(
        preprocessing.StandardScaler(), ensemble.HistGradientBoostingRegressor(max_iter=3)
    ).fit(table, rng.random(300))
    wide = pd.DataFrame({"u": 1000 + rng.random(50_000)})
    assert tr.from_model(source, table=table).predict(wide) == pytest.approx(source.predict(wide))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sparse_table_is_scaled_as_the_scaler_does_it(dtype):
    X = sparse.random(200, 3, density=0.6, format="csr", dtype=dtype, random_state=0)
    steps = preprocessing.StandardScaler(with_mean=False), tree.DecisionTreeRegressor()
    source = make_pipeline(*steps).fit(X, np.arange(200.0))
    assert notices_of(source, table=X) == ""
    assert (tr.from_model(source, table=X).predict(X.toarray()) == source.predict(X)).all()
    with pytest.raises(tr.TreerulesError, match="has 2 columns, but the model has 3"):
        tr.from_model(source, table=X[:, :2])


def test_a_comparison_that_cannot_be_made_is_never_silent(tmp_path):
    table, signal = training_table(gaps=False)
    table = table.drop(columns="plan")
    source = ensemble.GradientBoostingRegressor(**FEW).fit(table, signal)
    assert notices_of(source, table=table.assign(y=signal)) == ""
    assert notices_of(source, table=table.set_axis(list("pqr"), axis=1), feature_names="pqr") == ""
    assert "the model raised ValueError" in notices_of(source, table=table.assign(a=np.nan))
    table.to_csv(tmp_path / "t.csv")
    assert "cannot read a file" in notices_of(source, table=tmp_path / "t.csv")
    said = source.predict(table)
    source.predict = lambda _: said[:5]
    assert "answers of shape (5,)" in notices_of(source, table=table)
    for wrong in (np.nan, said[7] + 1e-6):
        source.predict = lambda _, wrong=wrong: np.where(np.arange(len(said)) == 7, wrong, said)
        with pytest.raises(tr.TreerulesError, match="first on row 7"):
            tr.from_model(source, table=table)


@pytest.mark.parametrize("at", [0, 1])
def test_a_parameter_from_a_later_version_is_refused_once_it_is_set(at, monkeypatch):
    source = make_pipeline(SimpleImputer(), tree.DecisionTreeRegressor()).fit([[0], [1]], [0, 1])
    novel = inspect.Parameter("novel", inspect.Parameter.KEYWORD_ONLY, default=None)
    monkeypatch.setattr(type(source[at]), "__signature__", inspect.Signature([novel]), False)
    source[at].novel = None
    assert tr.from_model(source).n_rules == 2
    source[at].novel = 3
    with pytest.raises(tr.TreerulesError, match="parameter 'novel'"):
        tr.from_model(source)


@pytest.mark.parametrize(
    ("field", "problem"), [("slope", "node field 'slope'"), ("split_kind", "kind of split 7")]
)
def test_a_node_from_a_later_version_is_refused(field, problem):
    source = tree.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    real, state = source.tree_, source.tree_.__getstate__()
    state["nodes"] = np.array([(1, 7)], [("left_child", int), (field, int)])
    source.tree_ = SimpleNamespace(
        **{name: getattr(real, name) for name in dir(real) if name[0] != "_"},
        __getstate__=lambda: state,
    )
    with pytest.raises(tr.TreerulesError, match=problem):
        tr.from_model(source)


@pytest.mark.engines
def test_an_ensemble_far_larger_than_one_method_runs_on_trino():
    rng = np.random.default_rng(0)
    X, y = rng.random((2000, 8)), rng.normal(size=2000)
    model = tr.from_model(ensemble.HistGradientBoostingRegressor(max_iter=40).fit(X, y))
    assert len(model.to_sql("trino")) > 100_000
    rows = [{f"x{at}": value for at, value in enumerate(row)} for row in X[:20].tolist()]
    assert [row[0] for row in run_sql("trino", model, rows)[1]] == model.predict(X[:20]).tolist()
