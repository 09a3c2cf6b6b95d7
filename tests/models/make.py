"""Saves tiny models, and the library's own predictions, with the installed version of a library.

    python tests/models/make.py xgboost
    python tests/models/make.py lightgbm

It needs pandas and scikit-learn, and runs on Python 3.8, which the oldest versions need. Each run
writes LIBRARY-VERSION.json.gz, with the text of each saved model. The data is made up.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

HERE = Path(__file__).parent
LEVELS = {
    "plan": ["pro", "basic", "plus", "free"],
    "shop": [7, 3, 5, 1],
    "city": ["Köln", "Oslo", "東京"],
    "size": ["s", "m", "l", "xl"],
}
N_ASKED = 40


def made_up(n=400):
    rng = np.random.RandomState(0)
    table = pd.DataFrame({"a": rng.randint(-20, 21, n) / 10, "b": rng.randint(-2, 7, n) * 1.0})
    table["code"] = rng.randint(0, 4, n) * 1.0
    signal = table.a + 2 * (table.b == 0) + 2 * table.code.isin([0, 2]) + rng.normal(size=n) / 3
    for name, levels in LEVELS.items():
        table[name] = pd.Categorical.from_codes(
            rng.randint(0, len(levels), n), levels, ordered=name == "size"
        )
        signal += 2 * table[name].isin(levels[::2])
    for name in ("a", "code", "plan"):
        table.loc[rng.rand(n) < 0.1, name] = np.nan
    table["marked"] = table.a.where(table.b != 0, -999.0)
    # Over 32 codes, of which the later ones have the lower targets.
    table["branch"] = pd.Categorical(69 - signal.rank(method="first").astype(int) * 69 // n)
    table.loc[rng.rand(n) < 0.1, "branch"] = np.nan
    return table, (signal - signal.min() + 1).to_numpy()


TABLE, SIGNAL = made_up()
TWO, THREE = (np.median(SIGNAL) < SIGNAL) * 1, pd.qcut(SIGNAL, 3, labels=False)
ASKED = TABLE[:N_ASKED].copy()
# Codes that no model has seen.
ASKED.loc[:8, "code"] = [9.0, 99.0, -1.0] * 3


def saved(model, suffix):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("model" + suffix)
        model.save_model(str(path))
        return path.read_text("utf-8")


def case(columns, predictions, **more):
    return dict(columns=columns, predictions=np.asarray(predictions, float).tolist(), **more)


def xgboost_cases(xgb, version):
    def wrapper(y, columns=("a", "b"), form=lambda rows: rows, fit=None, **options):
        columns, is_number = list(columns), y is SIGNAL
        kind = xgb.XGBRegressor if is_number else xgb.XGBClassifier
        model = kind(**{"n_estimators": 2, "max_depth": 2, "n_jobs": 1, **options})
        model.fit(form(TABLE[columns]), y, **(fit or {}))
        said = (model.predict if is_number else model.predict_proba)(form(ASKED[columns]))
        return case(columns, said, file=saved(model, ".json"))

    yield "regression", wrapper(SIGNAL)
    yield "poisson", wrapper(SIGNAL, objective="count:poisson", base_score=7)
    yield "binary", wrapper(TWO, base_score=0.3)
    yield "multiclass", wrapper(THREE, max_depth=1)
    yield "dart", wrapper(SIGNAL, booster="dart", rate_drop=0.9, n_estimators=3, max_depth=1)
    yield "pruned", wrapper(SIGNAL, tree_method="exact", gamma=60, max_depth=3, n_estimators=1)
    yield "missing", wrapper(SIGNAL, ["marked"], missing=-999, max_depth=3)
    yield "sparse", wrapper(SIGNAL, form=lambda rows: sparse.csr_matrix(rows.to_numpy()))
    # The labels that it stops on are wrong, so that it stops at once.
    fit = {"eval_set": [(TABLE[["a", "b"]], 2 - THREE)], "verbose": False}
    options = {"n_estimators": 9, "max_depth": 1, "num_parallel_tree": 2}
    (fit if version < (1, 6) else options)["early_stopping_rounds"] = 1
    yield "stopped", wrapper(THREE, fit=fit, **options)
    if version < (1, 6):
        yield "labels", wrapper(np.array(["no", "yes"])[TWO])
        return
    native = {"enable_categorical": True, "tree_method": "hist", "max_cat_to_onehot": 1}
    yield "categories", wrapper(SIGNAL, ["a", "plan", "shop"], max_depth=3, **native)
    yield "many", wrapper(SIGNAL, ["branch"], **native)
    yield "unicode", wrapper(SIGNAL, ["city"], **native)

    def matrix(rows, **more):
        array = rows[["a", "code"]].to_numpy()
        return xgb.DMatrix(array, feature_types=["q", "c"], enable_categorical=True, **more)

    options = {"tree_method": "hist", "max_depth": 2, "nthread": 1}
    booster = xgb.train(options, matrix(TABLE, label=SIGNAL), 2)
    yield "codes", case(["a", "code"], booster.predict(matrix(ASKED)), file=saved(booster, ".json"))


def lightgbm_cases(lgb, version):
    def booster(y, columns=("a", "b"), coded="auto", **options):
        columns = list(columns)
        small = {"num_leaves": 4, "min_data_per_group": 5, "verbose": -1, "num_threads": 1}
        rows = lgb.Dataset(TABLE[columns], y, categorical_feature=coded)
        more = {"categorical_feature": coded} if version < (4, 0) else {}
        model = lgb.train({"objective": "regression", **small, **options}, rows, 2, **more)
        said = model.predict(ASKED[columns])
        return case(columns, said, file=saved(model, ".txt"), dump=json.dumps(model.dump_model()))

    yield "regression", booster(SIGNAL)
    yield "poisson", booster(SIGNAL, objective="poisson")
    yield "binary", booster(TWO, objective="binary", sigmoid=0.7)
    yield "multiclass", booster(THREE, objective="multiclass", num_class=3, num_leaves=2)
    yield "zero", booster(SIGNAL, zero_as_missing=True)
    bagged = {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.9}
    yield "forest", booster(SIGNAL, **bagged)
    yield "binary forest", booster(TWO, objective="binary", **bagged)
    yield "categories", booster(SIGNAL, ["a", "plan", "shop"], num_leaves=6)
    yield "codes", booster(SIGNAL, ["a", "code"], ["code"])
    yield "mixed", booster(SIGNAL, ["size", "code"], ["code"], num_leaves=6)


def main(name):
    library = __import__(name)
    version = tuple(map(int, library.__version__.split(".")[:2]))
    cases = {"xgboost": xgboost_cases, "lightgbm": lightgbm_cases}[name](library, version)
    packed = gzip.compress(json.dumps(dict(cases)).encode(), mtime=0)
    (HERE / f"{name}-{library.__version__}.json.gz").write_bytes(packed)
    ASKED.to_csv(HERE / "rows.csv", index=False)


if __name__ == "__main__":
    main(sys.argv[1])
