"""scikit-learn's scalers, which round differently by version, number type and sparseness."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.importers.fitted.neutral import Input, joined

FLOAT64_ASSUMED = (
    "that the {} was given float64 columns, as it rounds float32 otherwise "
    "(give the training data as table=)"
)


def scaled(inputs: Sequence[Input], scaler: Any) -> list[Input]:
    # All but StandardScaler keep some statistic in the type that they were fitted on.
    kept = (getattr(scaler, name, None) for name in ("data_min_", "max_abs_", "center_"))
    recorded = next((array.dtype for array in kept if array is not None), None)
    outputs = []
    for at, source in enumerate(joined(inputs)):
        dtype = recorded if source.dtype is None else source.dtype
        if dtype is None and source.table is None:
            assumed = FLOAT64_ASSUMED.format(type(scaler).__name__)
            source = replace(source, assumed=(*source.assumed, assumed))
        working = dtype if dtype is not None and dtype.kind == "f" else np.dtype(np.float64)
        step = partial(_transform, scaler, at, working, bool(source.is_sparse))
        outputs.append(replace(source.then(step), dtype=None if dtype is None else working))
    return outputs


def _transform(scaler: Any, at: int, dtype: np.dtype[Any], is_sparse: bool, values: Array) -> Array:
    """Asks a copy of the scaler that has just the one column."""
    from sklearn import config_context

    single = copy.copy(scaler)
    for name, value in vars(scaler).items():
        if name.endswith("_") and isinstance(value, np.ndarray) and value.ndim == 1:
            setattr(single, name, value[at : at + 1])
    vars(single).pop("feature_names_in_", None)
    single.n_features_in_, single._sklearn_output_config = 1, {"transform": "default"}
    column = values.astype(dtype)[:, None]
    if is_sparse:
        column = import_module("scipy.sparse").csr_matrix(column)
    # The search for a boundary goes as far as infinity, which the scaler would refuse.
    with config_context(assume_finite=True):
        result = single.transform(column)
    result = np.asarray(result.toarray() if is_sparse else result, np.float64)[:, 0]
    # An entry that underflows is still stored, which XGBoost tells from an absent zero.
    is_lost = is_sparse & (result == 0) & (values != 0)
    return np.where(is_lost, np.nextafter(0.0, values), result)
