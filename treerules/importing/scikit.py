"""scikit-learn's trees, forests and boosters."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from treerules.core.ensemble import Link
from treerules.importing.foreign import (
    Array,
    ForeignModel,
    ForeignTree,
    Input,
    NotExact,
    categories_of,
    codes_in,
)
from treerules.importing.pipelines import is_sklearn, transformed


def _both(*stems: str) -> list[str]:
    return [stem + kind for stem in stems for kind in ("Classifier", "Regressor")]


TREES, FORESTS = _both("DecisionTree", "ExtraTree"), _both("RandomForest", "ExtraTrees")
BOOSTERS, HISTOGRAM_BOOSTERS = _both("GradientBoosting"), _both("HistGradientBoosting")
PLAIN_LOSSES = ("squared_error", "absolute_error", "huber", "quantile")


def _after_rounding(values: Array, thresholds: Array) -> Array:
    return np.asarray(values.astype(np.float32).astype(np.float64) <= thresholds)


def read_sklearn(model: Any, inputs: Sequence[Input]) -> ForeignModel:
    if not is_sklearn(model, *TREES, *FORESTS, *BOOSTERS, *HISTOGRAM_BOOSTERS):
        raise NotExact(f"a {type(model).__name__}")
    if getattr(model, "n_outputs_", 1) > 1:
        raise NotExact("a model with several outputs")
    labels = categories_of(getattr(model, "classes_", ()), "the labels")
    if is_sklearn(model, *TREES):
        return ForeignModel(
            inputs, [_tree(model.tree_, bool(labels), with_counts=True)], _after_rounding, labels
        )
    if is_sklearn(model, *FORESTS):
        trees = [_tree(member.tree_, bool(labels)) for member in model.estimators_]
        return ForeignModel(
            inputs, trees, _after_rounding, labels, Link.MEAN, (0.0,) * (len(labels) or 1)
        )
    links = dict.fromkeys(PLAIN_LOSSES, Link.SUM) | dict.fromkeys(("poisson", "gamma"), Link.EXP)
    links |= dict.fromkeys(
        ("log_loss", "exponential"), Link.LOGISTIC if len(labels) == 2 else Link.SOFTMAX
    )
    if not isinstance(model.loss, str) or model.loss not in links or len(labels) == 1:
        raise NotExact(
            f"the loss {model.loss!r}" if len(labels) != 1 else "a booster with one class"
        )
    if is_sklearn(model, *HISTOGRAM_BOOSTERS):
        if model._preprocessor is not None:
            inputs = transformed(inputs, _without_checks(model._preprocessor))
        trees = [
            _histogram_tree(p, total)
            for stage in model._predictors
            for total, p in enumerate(stage)
        ]
        base = tuple(model._baseline_prediction.ravel().tolist())
        return ForeignModel(inputs, trees, np.less_equal, labels, links[model.loss], base)
    if model.init not in (None, "zero"):
        raise NotExact(f"a booster that starts from a {type(model.init).__name__}")
    # The exponential loss works in half log-odds.
    scale = 2.0 if model.loss == "exponential" else 1.0
    base = tuple(
        (scale * model._raw_predict_init(np.zeros((1, len(inputs)), np.float32))[0]).tolist()
    )
    trees = [
        _tree(member.tree_, False, scale=scale * model.learning_rate, total=total)
        for stage in model.estimators_
        for total, member in enumerate(stage)
    ]
    return ForeignModel(
        inputs, trees, _after_rounding, labels, links[model.loss], base, len(labels) == 2
    )


def _without_checks(preprocessor: Any) -> Any:
    """Its numbers pass through a function that only validates them."""
    plain = copy.copy(preprocessor)
    plain.transformers_ = [
        (name, step if name == "encoder" else "passthrough", columns)
        for name, step, columns in plain.transformers_
    ]
    return plain


def _tree(
    tree: Any, has_labels: bool, with_counts: bool = False, scale: float = 1.0, total: int = 0
) -> ForeignTree:
    values, counts = tree.value[:, 0, :] * scale, None
    if with_counts and not has_labels:
        counts = tree.n_node_samples[:, None].astype(np.float64)
    elif with_counts:
        # Where weights or constraints have moved the scores, counts would tell other ones.
        rows = np.round(values * tree.n_node_samples[:, None])
        is_plain = np.array_equal(tree.n_node_samples, tree.weighted_n_node_samples)
        counts = (
            rows
            if is_plain and np.array_equal(rows / tree.n_node_samples[:, None], values)
            else None
        )
    return ForeignTree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        values,
        counts=counts,
        total=total,
    )


def _histogram_tree(predictor: Any, total: int) -> ForeignTree:
    nodes = predictor.nodes
    on_categories = np.flatnonzero(
        nodes["is_categorical"].astype(bool) & ~nodes["is_leaf"].astype(bool)
    )
    return ForeignTree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
        nodes["right"].astype(np.intp),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"],
        {
            at: codes_in(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]])
            for at in on_categories.tolist()
        },
        total=total,
    )
