"""Class weights and costs, from the forms users give to the target's header."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from treerules.common.errors import TreerulesError
from treerules.learning.options import LearnOptions
from treerules.model.dataset import Dataset
from treerules.model.features import Target


def weighted_target(dataset: Dataset, options: LearnOptions) -> Target:
    target = dataset.target
    if options["class_weight"] is None and options["costs"] is None:
        return target
    if target.is_number:
        raise TreerulesError(f"{target.name!r} is a number, so class_weight and costs do not apply")
    return replace(
        target,
        class_weights=None
        if options["class_weight"] is None
        else _class_weights(dataset, options["class_weight"]),
        costs=None if options["costs"] is None else _costs(target, options["costs"]),
    )


def _class_weights(dataset: Dataset, given: Any) -> tuple[float, ...]:
    if isinstance(given, str) and given == "balanced":
        counts = dataset.tally(np.zeros(len(dataset), np.intp), 1)[0]
        balanced = counts.sum() / (
            np.count_nonzero(counts) * np.where(counts > 0, counts, counts.sum())
        )
        return tuple(float(f"{weight:.6g}") for weight in balanced)
    if not isinstance(given, Mapping):
        raise TreerulesError(
            f"class_weight is {given!r} but must be 'balanced' or map labels to weights"
        )
    weights = [1.0] * len(dataset.target.labels)
    for label, weight in given.items():
        if not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
            raise TreerulesError(
                f"the class weight of {label!r} is {weight!r} but must be a number above 0"
            )
        weights[dataset.target.index_of(label, "class_weight")] = float(weight)
    return tuple(weights)


def _costs(target: Target, given: Any) -> tuple[tuple[float, ...], ...]:
    size = len(target.labels)
    matrix = 1 - np.eye(size)
    try:
        if isinstance(given, Mapping):
            for truth, row in given.items():
                for said, cost in row.items():
                    matrix[target.index_of(truth, "costs"), target.index_of(said, "costs")] = cost
        else:
            matrix = np.array(given, np.float64).reshape(size, size)
    except TreerulesError:
        raise
    except (ValueError, AttributeError, TypeError):
        raise TreerulesError(
            f"costs must be {size} rows of {size} numbers (true label by predicted label, in the "
            f"order {list(target.labels)}), or a dict like {{true: {{predicted: cost}}}}"
        ) from None
    if not (np.isfinite(matrix).all() and matrix.min() >= 0 and matrix.any()):
        raise TreerulesError("costs must be finite and not negative, and not all zero")
    return tuple(map(tuple, matrix.tolist()))
