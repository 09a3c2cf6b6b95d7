import pickle

import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import treerules as tr


@parametrize_with_checks([tr.TreeClassifier(), tr.TreeRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_search_pipeline_clone_and_pickle_on_a_raw_frame(data):
    X = pd.read_csv(data / "penguins.csv")
    y = X.pop("species")
    keep = make_column_transformer(
        ("drop", ["year"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(keep.set_output(transform="pandas"), tr.TreeClassifier(max_rules=9))
    search = GridSearchCV(
        pipeline, {"treeclassifier__algorithm": ["auto", "id3", "c45", "cart"]}, cv=3
    ).fit(X, y)
    assert min(search.cv_results_["mean_test_score"]) > 0.85
    fitted = search.best_estimator_[-1]
    assert "target species:" in fitted.model_.to_text()
    assert clone(fitted).get_params() == fitted.get_params()
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == search.predict(X).tolist()
    rows = pl.from_pandas(X.drop(columns="year"))
    assert fitted.predict_proba(rows).tolist() == search.predict_proba(X).tolist()
