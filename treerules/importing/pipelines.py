"""Folds scikit-learn's transformers into the inputs, so that rules test the original columns."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treerules.importing.foreign import Array, Input, NotExact, coded_input


def is_sklearn(thing: Any, *names: str) -> bool:
    """A subclass from elsewhere may behave differently, so only the class itself will do."""
    return type(thing).__module__.startswith("sklearn.") and type(thing).__name__ in names


def transformed(inputs: Sequence[Input], step: Any) -> list[Input]:
    if (
        step is None
        or step == "passthrough"
        or (is_sklearn(step, "FunctionTransformer") and step.func is None)
    ):
        return list(inputs)
    if step == "drop" or not inputs:
        return []
    if is_sklearn(step, "Pipeline"):
        for _, inner in step.steps:
            inputs = transformed(inputs, inner)
        return list(inputs)
    if is_sklearn(step, "ColumnTransformer"):
        return _by_column(inputs, step)
    if is_sklearn(step, "SimpleImputer"):
        return _imputed(inputs, step)
    if is_sklearn(step, "OneHotEncoder", "OrdinalEncoder"):
        return _encoded(inputs, step)
    if is_sklearn(step, "StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"):
        return [source.then(partial(_scaled, step, at)) for at, source in enumerate(inputs)]
    if is_sklearn(
        step,
        "VarianceThreshold",
        "SelectKBest",
        "SelectPercentile",
        "SelectFromModel",
        "RFE",
        "RFECV",
    ):
        return [inputs[at] for at in step.get_support(indices=True)]
    raise NotExact(f"the transformer {type(step).__name__}")


def gives_sparse(step: Any) -> bool:
    if is_sklearn(step, "Pipeline"):
        return any(gives_sparse(inner) for _, inner in step.steps)
    return bool(getattr(step, "sparse_output_", getattr(step, "sparse_output", False)))


def _by_column(inputs: Sequence[Input], step: Any) -> list[Input]:
    if step.transformer_weights:
        raise NotExact("a ColumnTransformer with transformer_weights")
    columns = step._transformer_to_input_indices
    return [
        out
        for name, inner, _ in step.transformers_
        for out in transformed([inputs[at] for at in columns[name]], inner)
    ]


def _scaled(scaler: Any, at: int, values: Array) -> Array:
    """The scaler's own operations, in its own order, so that it rounds the same."""
    fitted = (getattr(scaler, name, None) for name in ("data_min_", "max_abs_", "center_"))
    if any(array is not None and array.dtype == np.float32 for array in fitted):
        values = values.astype(np.float32)
    if is_sklearn(scaler, "MinMaxScaler"):
        values = values * scaler.scale_[at] + scaler.min_[at]
        return np.asarray(np.clip(values, *scaler.feature_range)) if scaler.clip else values
    if getattr(scaler, "with_mean", False) or getattr(scaler, "with_centering", False):
        values = (
            values - (scaler.mean_ if is_sklearn(scaler, "StandardScaler") else scaler.center_)[at]
        )
    if scaler.scale_ is not None:
        values = values / scaler.scale_[at]
    return np.clip(values, -1.0, 1.0) if getattr(scaler, "clip", False) else values


def is_missing(value: Any) -> bool:
    return value is None or str(type(value)).endswith("NAType'>") or value != value


def _imputed(inputs: Sequence[Input], imputer: Any) -> list[Input]:
    if not is_missing(imputer.missing_values):
        raise NotExact(f"a SimpleImputer with missing_values={imputer.missing_values!r}")
    outputs = []
    for source, fill in zip(inputs, imputer.statistics_.tolist(), strict=True):
        if is_missing(fill):
            continue
        if not isinstance(fill, str):
            # It fills in the type that it was fitted on.
            is_float = getattr(imputer, "_fill_dtype", np.dtype(float)).kind == "f"
            fill = (
                imputer._fill_dtype.type(fill).item()
                if is_float and hasattr(imputer, "_fill_dtype")
                else fill
            )
            filled = source.then(partial(_filled, float(fill)))
            source = replace(filled, is_raw=source.is_raw)
        outputs.append(
            replace(source, fill=fill) if source.is_raw and source.fill is None else source
        )
    for at in imputer.indicator_.features_ if imputer.add_indicator else ():
        indicator = inputs[at].then(lambda values: np.isnan(values).astype(np.float64))
        outputs.append(replace(indicator, is_indicator=indicator.table is None))
    return outputs


def _filled(fill: float, values: Array) -> Array:
    return np.where(np.isnan(values), fill, values)


def _encoded(inputs: Sequence[Input], fitted: Any) -> list[Input]:
    """Asks the encoder itself what each value becomes, which covers all of its options."""
    encoder, is_one_hot = copy.copy(fitted), is_sklearn(fitted, "OneHotEncoder")
    encoder.__dict__.pop("feature_names_in_", None)
    encoder._sklearn_output_config = {"transform": "default"}
    owners = np.arange(len(inputs))
    if is_one_hot:
        encoder.feature_name_combiner = "concat"
        owners = np.array(
            [int(name.partition("_")[0][1:]) for name in encoder.get_feature_names_out()]
        )

    def encode(at: int, values: Sequence[Any]) -> Array:
        rows = np.array([[known[0] for known in encoder.categories_]] * len(values), dtype=object)
        rows[:, at] = values
        with warnings.catch_warnings(action="ignore"):
            try:
                result = encoder.transform(rows)
            except ValueError:
                # The pipeline refuses this value, but rules must answer: as if nothing were known.
                return np.full((len(values), (owners == at).sum()), 0.0 if is_one_hot else np.nan)
        return np.asarray(
            (result.toarray() if hasattr(result, "toarray") else result)[:, owners == at],
            np.float64,
        )

    outputs = []
    for at, (source, known) in enumerate(zip(inputs, encoder.categories_, strict=True)):
        values, gaps = (
            [v for v in known.tolist() if is_missing(v) == wanted] for wanted in (False, True)
        )
        if len(gaps) > 1 or (gaps and source.fill is not None):
            raise NotExact(
                f"{source.feature.name!r}, where None and NaN are two categories,", "make them one"
            )
        unseen = (
            max(map(str, values), default="") + "?"
            if known.dtype.kind in "OUS" and all(isinstance(v, str) for v in values)
            else max(values, default=0) + 2
        )
        other = encode(at, [unseen])[0]
        missing = encode(at, gaps)[0] if gaps else other
        codes = encode(at, values) if values else np.empty((0, len(other)))
        outputs += [
            coded_input(source, values, *column)
            for column in zip(codes.T, other, missing, strict=True)
        ]
    return outputs
