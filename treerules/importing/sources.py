"""Finds the reader for a fitted object or a model file."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treerules.core.errors import TreerulesError
from treerules.core.files import PathLike, read_text
from treerules.importing.foreign import ForeignModel, Input, NotExact, categories_of, plain_inputs
from treerules.importing.lightgbm_models import LightGBMFile
from treerules.importing.pipelines import is_missing, is_sklearn, transformed
from treerules.importing.scikit import read_sklearn
from treerules.importing.xgboost_models import XGBoostFile

# How pickles, and the compressed forms that joblib writes, begin.
_PICKLED = (b"\x80", b"\x78\x9c", b"\x78\x5e", b"\x78\x01", b"\x78\xda", b"\x1f\x8b")


def read_model(fitted: Any, names: Sequence[str] | None, table: Any) -> ForeignModel:
    """`table` is the pandas frame that it was fitted on, for what the model does not record."""
    while hasattr(fitted, "best_estimator_") or is_sklearn(fitted, "FrozenEstimator"):
        fitted = (
            fitted.estimator if is_sklearn(fitted, "FrozenEstimator") else fitted.best_estimator_
        )
    dtypes = list(table.dtypes) if hasattr(table, "iloc") else []
    categories = {
        at: list(dtype.categories)
        for at, dtype in enumerate(dtypes)
        if hasattr(dtype, "categories")
    }
    if isinstance(fitted, str | os.PathLike):
        return _read_file(fitted, names, table, categories)
    final, steps = fitted, []
    while is_sklearn(final, "Pipeline") or hasattr(final, "best_estimator_"):
        steps += [step for _, step in getattr(final, "steps", [])[:-1]]
        final = final.best_estimator_ if hasattr(final, "best_estimator_") else final.steps[-1][1]
    library = type(final).__module__.partition(".")[0]
    if library not in ("sklearn", "lightgbm", "xgboost"):
        raise NotExact(f"a {type(final).__name__}")
    if type(final).__name__ != "Booster" and not hasattr(final, "n_features_in_"):
        raise TreerulesError(f"this {type(final).__name__} is not fitted; call its fit first")
    file = None if library == "sklearn" else _file_of(final, library)
    first = next((step for step in steps if step not in (None, "passthrough")), None)
    if first is None and file:
        inputs = _inputs(file.names, names, table)
    else:
        first = final if first is None else first
        inputs = _inputs(
            getattr(first, "feature_names_in_", [f"x{at}" for at in range(first.n_features_in_)]),
            names,
            None,
        )
    for step in steps:
        inputs = transformed(inputs, step)
    if file is None:
        return read_sklearn(final, inputs)
    if library == "xgboost" and any(
        getattr(step, "sparse_output_", getattr(step, "sparse_output", False)) for step in steps
    ):
        raise NotExact(
            "XGBoost on sparse input, where zeros count as missing,",
            "refit with dense output (sparse_threshold=0)",
        )
    labels = (
        categories_of(final.classes_, "the labels")
        if type(final).__name__.endswith("Classifier")
        else ()
    )
    model = file.model(inputs, labels, {} if steps else categories)
    if type(final).__name__ != "Booster" and bool(labels) != (
        model.link in ("logistic", "softmax")
    ):
        raise NotExact(f"a {type(final).__name__} with this objective")
    return model


def _file_of(model: Any, library: str) -> LightGBMFile | XGBoostFile:
    if library == "lightgbm":
        return LightGBMFile(getattr(model, "booster_", model).model_to_string())
    is_wrapper = hasattr(model, "get_booster")
    if is_wrapper and not is_missing(model.missing):
        raise NotExact(
            f"XGBoost with missing={model.missing!r}", "turn that value into NaN and refit"
        )
    booster = model.get_booster() if is_wrapper else model
    return XGBoostFile(json.loads(booster.save_raw("json")), stops_at_best=is_wrapper)


def _inputs(recorded: Sequence[str], names: Sequence[str] | None, table: Any) -> list[Input]:
    recorded = [
        f"x{at}" if name == f"Column_{at}" else str(name) for at, name in enumerate(recorded)
    ]
    # LightGBM turns spaces in names into underscores.
    spaced = {
        str(name).replace(" ", "_"): str(name)
        for name in getattr(table, "columns", ())
        if isinstance(name, str)
    }
    chosen = [spaced.get(name, name) for name in recorded] if names is None else list(names)
    if len(set(chosen)) != len(recorded) or len(chosen) != len(recorded):
        raise TreerulesError(
            f"feature_names must be {len(recorded)} different names, one for each column"
        )
    return plain_inputs(chosen)


def _read_file(
    path: PathLike, names: Sequence[str] | None, table: Any, categories: Mapping[int, Sequence[Any]]
) -> ForeignModel:
    if Path(path).is_file():
        with Path(path).open("rb") as opened:
            start = opened.read(2)
        if start.startswith(_PICKLED):
            raise TreerulesError(
                f"{path} is a pickle, which can run any code and so is never opened here; load it "
                "in Python if you trust it, and pass the model to treerules.from_model"
            )
        if start == b"{L":
            raise TreerulesError(f"{path} is in XGBoost's binary format; save it with a .json name")
    text = read_text(path).lstrip()
    try:
        document = text if text.startswith("tree") else json.loads(text)
        file = (
            XGBoostFile(document)
            if isinstance(document, dict) and "learner" in document
            else LightGBMFile(document)
        )
        model = file.model(_inputs(file.names, names, table), (), categories)
        _require_well_formed(model)
    except TreerulesError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError):
        raise TreerulesError(
            f"{path} is not a whole LightGBM model (text or JSON) or XGBoost model (JSON); "
            "save it again with the library's save_model"
        ) from None
    return model


def _require_well_formed(model: ForeignModel) -> None:
    for tree in model.trees:
        inner, size = tree.left >= 0, len(tree.left)
        children, columns = (tree.left[inner], tree.right[inner]), tree.column[inner]
        lengths = set(map(len, (tree.right, tree.threshold, tree.missing_left, tree.values)))
        is_inside = (
            all(((own > 0) & (own < size)).all() for own in children)
            and ((columns >= 0) & (columns < len(model.inputs))).all()
        )
        if lengths != {size} or not is_inside or not 0 <= tree.total < len(model.base):
            raise ValueError
    if not model.trees:
        raise ValueError
