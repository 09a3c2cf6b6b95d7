"""Folds scikit-learn's transformers into the inputs, so that rules test the original columns."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.importers.fitted.known import require_known_parameters
from treerules.importers.fitted.neutral import Input, NotExact, coded_input, joined
from treerules.importers.fitted.scalers import scaled


def is_sklearn(thing: Any, *names: str) -> bool:
    """A subclass from elsewhere may behave differently, so only the class itself will do."""
    return type(thing).__module__.startswith("sklearn.") and type(thing).__name__ in names


def transformed(inputs: Sequence[Input], step: Any) -> list[Input]:
    outputs = _outputs(inputs, step)
    if outputs and type(step).__module__.startswith("sklearn."):
        require_known_parameters(step)
    return outputs


def _outputs(inputs: Sequence[Input], step: Any) -> list[Input]:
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
        return _imputed(joined(inputs), step)
    if is_sklearn(step, "OneHotEncoder", "OrdinalEncoder"):
        form = getattr(step, "sparse_output", False)
        return [
            replace(source, dtype=np.dtype(step.dtype), is_sparse=form)
            for source in _encoded(inputs, step)
        ]
    if is_sklearn(step, "StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"):
        return scaled(inputs, step)
    if is_sklearn(
        step,
        "VarianceThreshold",
        "SelectKBest",
        "SelectPercentile",
        "SelectFromModel",
        "RFE",
        "RFECV",
    ):
        inputs = _as_output(inputs, step)
        return [inputs[at] for at in step.get_support(indices=True)]
    raise NotExact(f"the transformer {type(step).__name__}")


def _as_output(inputs: Sequence[Input], step: Any) -> list[Input]:
    """A frame keeps each column's type, and an array has one for all."""
    from sklearn import get_config

    chosen = getattr(step, "_sklearn_output_config", {})
    is_array = chosen.get("transform", get_config()["transform_output"]) == "default"
    return joined(inputs) if is_array else list(inputs)


def _by_column(inputs: Sequence[Input], step: Any) -> list[Input]:
    if step.transformer_weights:
        raise NotExact("a ColumnTransformer with transformer_weights")
    columns = step._transformer_to_input_indices
    outputs = [
        replace(out, is_sparse=step.sparse_output_)
        for name, inner, _ in step.transformers_
        for out in transformed([inputs[at] for at in columns[name]], inner)
    ]
    return _as_output(outputs, step)


def is_missing(value: Any) -> bool:
    return value is None or str(type(value)).endswith("NAType'>") or value != value


def _imputed(inputs: Sequence[Input], imputer: Any) -> list[Input]:
    if not is_missing(imputer.missing_values):
        raise NotExact(f"a SimpleImputer with missing_values={imputer.missing_values!r}")
    outputs, dtype = [], inputs[0].dtype
    dtype = getattr(imputer, "_fit_dtype", None) if dtype is None else dtype
    if dtype is not None and dtype.kind != "f" and imputer.strategy in ("mean", "median"):
        dtype = np.dtype(np.float64)
    inputs = [replace(source, dtype=dtype) for source in inputs]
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
            stores_zeros = source.stores_zeros or (bool(source.is_sparse) and fill == 0)
            source = replace(filled, is_raw=source.is_raw, stores_zeros=stores_zeros)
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
