"""Round thresholds.

Values are raised to the next multiple of their step before learning. A threshold found between two
such values is lowered to a multiple, which divides the raw values in the same way.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from numbers import Real

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError, did_you_mean
from treerules.model.dataset import Dataset
from treerules.model.features import Kind
from treerules.model.splits import LEAF
from treerules.model.tree import Tree

Steps = Mapping[str, float]


def checked_steps(rows: Dataset, given: Steps | None) -> dict[str, float]:
    kinds = {feature.name: feature.kind for feature in rows.features}
    for name, step in (given or {}).items():
        if name not in kinds and name not in rows.left_out:
            raise TreerulesError(f"steps names {name!r}, not a feature{did_you_mean(name, kinds)}")
        if kinds.get(name, Kind.NUMBER) is not Kind.NUMBER:
            raise TreerulesError(f"{name!r} is a {kinds[name]}; only a number can have a step")
        if not (isinstance(step, Real) and 1e-15 <= step < math.inf):
            raise TreerulesError(f"the step of {name!r} is {step!r} but must be a number above 0")
    return {name: float(step) for name, step in (given or {}).items()}


def raised(values: Array, step: float) -> Array:
    """The least multiple that is at or above each value. Three steps of 0.1 are 0.3."""
    top, bottom = Decimal(repr(step)).as_integer_ratio()
    values = values.astype(np.float64)
    with np.errstate(over="ignore"):
        nearest = np.rint(values / step)
        return np.asarray((nearest + (nearest * top / bottom < values)) * top / bottom + 0.0)


def lowered(cuts: Array, step: float | None) -> Array:
    return cuts if step is None else 0.0 - raised(-cuts, step)


def rows_on_steps(rows: Dataset, steps: Steps) -> Dataset:
    columns = (
        raised(column, steps[feature.name]) if feature.name in steps else column
        for feature, column in zip(rows.features, rows.columns, strict=True)
    )
    return replace(rows, columns=tuple(columns)) if steps else rows


def tree_on_steps(tree: Tree, steps: Steps) -> Tree:
    if not steps:
        return tree
    splits, upper = tree.splits, tree.splits.upper.copy()
    tested = np.append(LEAF, splits.feature[tree.parent[1:]])
    missing_branch = splits.missing_branch.copy()
    for at, feature in enumerate(tree.features):
        if feature.name in steps:
            upper[tested == at] = lowered(upper[tested == at], steps[feature.name])
            if feature.missing_as is not None:
                own = splits.feature == at
                missing_branch[own] = upper[splits.first_child[own]] < float(feature.missing_as)
    return replace(tree, splits=splits._replace(upper=upper, missing_branch=missing_branch))
