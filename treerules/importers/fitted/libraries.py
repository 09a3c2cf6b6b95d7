"""Finds the reader for a fitted object or a model file."""

import os
from dataclasses import replace
from typing import Any

from treerules.common.errors import TreerulesError
from treerules.importers.fitted.boosters import BOOSTERS
from treerules.importers.fitted.hints import Hints
from treerules.importers.fitted.known import require_known_parameters
from treerules.importers.fitted.model_files import read_file
from treerules.importers.fitted.neutral import FittedModel, NotExact, categories_of
from treerules.importers.fitted.pipelines import is_sklearn, transformed
from treerules.importers.fitted.scikit import read_sklearn


def read_model(fitted: Any, hints: Hints) -> FittedModel:
    while hasattr(fitted, "best_estimator_") or is_sklearn(fitted, "FrozenEstimator"):
        fitted = (
            fitted.estimator if is_sklearn(fitted, "FrozenEstimator") else fitted.best_estimator_
        )
    if isinstance(fitted, str | os.PathLike):
        return read_file(fitted, hints)
    final, steps = fitted, []
    while is_sklearn(final, "Pipeline") or hasattr(final, "best_estimator_"):
        if is_sklearn(final, "Pipeline"):
            require_known_parameters(final)
        steps += [step for _, step in getattr(final, "steps", [])[:-1]]
        final = final.best_estimator_ if hasattr(final, "best_estimator_") else final.steps[-1][1]
    library = type(final).__module__.partition(".")[0]
    if library not in ("sklearn", *BOOSTERS):
        raise NotExact(f"a {type(final).__name__}")
    is_wrapper = type(final).__name__ != "Booster"
    if is_wrapper and not hasattr(final, "n_features_in_"):
        raise TreerulesError(f"this {type(final).__name__} is not fitted; call its fit first")
    file = None if library == "sklearn" else BOOSTERS[library].of_fitted(final)
    first = next((step for step in steps if step not in (None, "passthrough")), final)
    if first is final and file:
        columns = hints.inputs(file.names)
    else:
        positions = [f"x{at}" for at in range(first.n_features_in_)]
        columns = hints.inputs(getattr(first, "feature_names_in_", positions))
    inputs = hints.typed(columns) if steps else columns
    if not hints.has_rows and is_wrapper and hasattr(first, "feature_names_in_"):
        # Only a frame has names.
        inputs = [replace(source, is_sparse=False) for source in inputs]
    for step in steps:
        inputs = transformed(inputs, step)
    if file is None:
        if hints.categories or hints.missing_value is not None:
            raise TreerulesError(
                "categories and missing_value are for boosters; scikit-learn records its own"
            )
        return read_sklearn(final, inputs).named(columns)
    labels = (
        categories_of(final.classes_, "the labels")
        if type(final).__name__.endswith("Classifier")
        else ()
    )
    model = file.model(inputs, labels, hints)
    if is_wrapper and bool(labels) != (model.link.label is not None):
        raise NotExact(f"a {type(final).__name__} with this objective")
    return model.named(columns)


def own_columns(fitted: Any, table: Any) -> Any:
    """The columns of a pandas frame that an estimator was fitted on."""
    by_name = {str(name).replace(" ", "_"): name for name in getattr(table, "columns", ())}
    wanted = [
        by_name.get(name.replace(" ", "_")) for name in getattr(fitted, "feature_names_in_", ())
    ]
    return table[wanted] if wanted and None not in wanted and hasattr(table, "iloc") else table
