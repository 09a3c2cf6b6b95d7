"""Finds the reader for a fitted object or a model file."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from treerules.core.errors import TreerulesError
from treerules.core.files import PathLike, read_text
from treerules.importing.foreign import (
    Array,
    ForeignModel,
    Input,
    NotExact,
    categories_of,
    plain_inputs,
)
from treerules.importing.lightgbm_models import LightGBMFile
from treerules.importing.pipelines import gives_sparse, is_missing, is_sklearn, transformed
from treerules.importing.scikit import read_sklearn
from treerules.importing.xgboost_models import XGBoostFile

# Well above the rounding of a library that adds in float32.
SELF_CHECK = 1e-4
# How pickles, and the compressed forms that joblib writes, begin.
_PICKLED = (b"\x80", b"\x78\x9c", b"\x78\x5e", b"\x78\x01", b"\x78\xda", b"\x1f\x8b")


def read_model(fitted: Any, names: Sequence[str] | None, table: Any) -> ForeignModel:
    """`table` is the pandas frame that it was fitted on, for what the model does not record."""
    while hasattr(fitted, "best_estimator_") or is_sklearn(fitted, "FrozenEstimator"):
        fitted = (
            fitted.estimator if is_sklearn(fitted, "FrozenEstimator") else fitted.best_estimator_
        )
    if isinstance(fitted, str | os.PathLike):
        return _read_file(fitted, names, table)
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
    if library == "xgboost" and any(map(gives_sparse, steps)):
        raise NotExact(
            "XGBoost on sparse input, where zeros count as missing,",
            "refit with dense output (sparse_threshold=0)",
        )
    labels = (
        categories_of(final.classes_, "the labels")
        if type(final).__name__.endswith("Classifier")
        else ()
    )
    model = file.model(inputs, labels, {} if steps else _categories(inputs, table))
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
        f"x{at}" if name in (f"Column_{at}", str(at)) else str(name)
        for at, name in enumerate(recorded)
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


def _categories(inputs: Sequence[Input], table: Any) -> dict[int, Sequence[Any]]:
    """The values of each input that is a category column in a pandas frame."""
    dtypes = (
        {str(name): dtype for name, dtype in table.dtypes.items()} if hasattr(table, "iloc") else {}
    )
    found = (dtypes.get(source.feature.name) for source in inputs)
    return {
        at: list(dtype.categories)
        for at, dtype in enumerate(found)
        if dtype is not None and hasattr(dtype, "categories")
    }


def _read_file(path: PathLike, names: Sequence[str] | None, table: Any) -> ForeignModel:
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
        inputs = _inputs(file.names, names, table)
        model = file.model(inputs, (), _categories(inputs, table))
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


def own_columns(fitted: Any, table: Any) -> Any:
    """The columns of a pandas frame that an estimator was fitted on."""
    by_name = {str(name).replace(" ", "_"): name for name in getattr(table, "columns", ())}
    wanted = [
        by_name.get(name.replace(" ", "_")) for name in getattr(fitted, "feature_names_in_", ())
    ]
    return table[wanted] if wanted and None not in wanted and hasattr(table, "iloc") else table


def require_same(fitted: Any, method: str, ours: Array, table: Any) -> None:
    """Catches what a fitted object does not record, such as having been given float32 columns."""
    try:
        theirs = np.asarray(getattr(fitted, method)(own_columns(fitted, table)), np.float64)
    except (ValueError, TypeError, AttributeError):
        return
    scale = SELF_CHECK * max(1.0, np.abs(theirs).max(initial=0))
    if (
        theirs.shape == ours.shape
        and (wrong := (np.abs(theirs - ours) > scale).reshape(len(ours), -1).any(axis=1)).any()
    ):
        raise NotExact(
            f"this model, which answers otherwise on {wrong.sum():,} rows of the table,",
            "refit it on float64 columns, with NaN for every missing value",
        )
