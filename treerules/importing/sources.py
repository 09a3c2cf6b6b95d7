"""Finds the reader for a fitted object or a model file."""

import json
import os
from dataclasses import replace
from typing import Any

from treerules.core.errors import TreerulesError
from treerules.importing.foreign import ForeignModel, NotExact, categories_of
from treerules.importing.given import Given
from treerules.importing.known import require_known_parameters
from treerules.importing.lightgbm_models import LightGBMFile
from treerules.importing.model_files import read_file
from treerules.importing.pipelines import is_sklearn, transformed
from treerules.importing.scikit import read_sklearn
from treerules.importing.xgboost_models import XGBoostFile

# A LightGBM wrapper hands its parameters to every prediction, and these change the answers.
_PREDICTION_SETTINGS = """pred_early_stop predict_raw_score is_predict_raw_score predict_rawscore
    raw_score predict_leaf_index is_predict_leaf_index leaf_index predict_contrib
    is_predict_contrib contrib"""


def read_model(fitted: Any, given: Given) -> ForeignModel:
    while hasattr(fitted, "best_estimator_") or is_sklearn(fitted, "FrozenEstimator"):
        fitted = (
            fitted.estimator if is_sklearn(fitted, "FrozenEstimator") else fitted.best_estimator_
        )
    if isinstance(fitted, str | os.PathLike):
        return read_file(fitted, given)
    final, steps = fitted, []
    while is_sklearn(final, "Pipeline") or hasattr(final, "best_estimator_"):
        if is_sklearn(final, "Pipeline"):
            require_known_parameters(final)
        steps += [step for _, step in getattr(final, "steps", [])[:-1]]
        final = final.best_estimator_ if hasattr(final, "best_estimator_") else final.steps[-1][1]
    library = type(final).__module__.partition(".")[0]
    if library not in ("sklearn", "lightgbm", "xgboost"):
        raise NotExact(f"a {type(final).__name__}")
    is_wrapper = type(final).__name__ != "Booster"
    if is_wrapper and not hasattr(final, "n_features_in_"):
        raise TreerulesError(f"this {type(final).__name__} is not fitted; call its fit first")
    file = None if library == "sklearn" else _file_of(final, library)
    first = next((step for step in steps if step not in (None, "passthrough")), final)
    if first is final and file:
        columns = given.inputs(file.names)
    else:
        positions = [f"x{at}" for at in range(first.n_features_in_)]
        columns = given.inputs(getattr(first, "feature_names_in_", positions))
    inputs = given.typed(columns) if steps else columns
    if not given.has_rows and is_wrapper and hasattr(first, "feature_names_in_"):
        # Only a frame has names.
        inputs = [replace(source, is_sparse=False) for source in inputs]
    for step in steps:
        inputs = transformed(inputs, step)
    if file is None:
        if given.categories or given.missing_value is not None:
            raise TreerulesError(
                "categories and missing_value are for boosters; scikit-learn records its own"
            )
        return read_sklearn(final, inputs).named(columns)
    labels = (
        categories_of(final.classes_, "the labels")
        if type(final).__name__.endswith("Classifier")
        else ()
    )
    model = file.model(inputs, labels, given)
    if is_wrapper and bool(labels) != (model.link in ("logistic", "softmax")):
        raise NotExact(f"a {type(final).__name__} with this objective")
    return model.named(columns)


def _file_of(model: Any, library: str) -> LightGBMFile | XGBoostFile:
    settings = model.get_params() if hasattr(model, "get_params") else {}
    if library == "lightgbm":
        for name in _PREDICTION_SETTINGS.split():
            if str(settings.get(name)).lower() not in ("none", "false", "0"):
                raise NotExact(f"LightGBM with {name}", f"turn it off: set_params({name}=False)")
        return LightGBMFile(getattr(model, "booster_", model).model_to_string())
    booster = model.get_booster() if settings else model
    return XGBoostFile(json.loads(booster.save_raw("json")), settings)


def own_columns(fitted: Any, table: Any) -> Any:
    """The columns of a pandas frame that an estimator was fitted on."""
    by_name = {str(name).replace(" ", "_"): name for name in getattr(table, "columns", ())}
    wanted = [
        by_name.get(name.replace(" ", "_")) for name in getattr(fitted, "feature_names_in_", ())
    ]
    return table[wanted] if wanted and None not in wanted and hasattr(table, "iloc") else table
