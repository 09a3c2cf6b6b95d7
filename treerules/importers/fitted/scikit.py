"""scikit-learn's trees, forests and boosters."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.importers.fitted.known import require_known, require_known_parameters
from treerules.importers.fitted.neutral import (
    FittedModel,
    FittedTree,
    Input,
    NotExact,
    categories_of,
    codes_in,
)
from treerules.importers.fitted.pipelines import is_sklearn, transformed
from treerules.model.links import LinkKind


def _both(*stems: str) -> list[str]:
    return [stem + kind for stem in stems for kind in ("Classifier", "Regressor")]


TREES, FORESTS = _both("DecisionTree", "ExtraTree"), _both("RandomForest", "ExtraTrees")
BOOSTERS, HISTOGRAM_BOOSTERS = _both("GradientBoosting"), _both("HistGradientBoosting")
PLAIN_LOSSES = ("squared_error", "absolute_error", "huber", "quantile")
NODE_FIELDS = """left_child right_child feature threshold impurity n_node_samples
    weighted_n_node_samples missing_go_to_left left_cat_bitset split_kind"""
HISTOGRAM_NODE_FIELDS = """value count feature_idx num_threshold missing_go_to_left left right gain
    depth is_leaf bin_threshold is_categorical bitset_idx"""
# The values of `split_kind`. Extra trees choose their categories by a hash.
BY_THRESHOLD, BY_LIST, BY_HASH = range(3)


def _after_rounding(values: Array, thresholds: Array) -> Array:
    return np.asarray(values.astype(np.float32).astype(np.float64) <= thresholds)


def read_sklearn(model: Any, inputs: Sequence[Input]) -> FittedModel:
    if not is_sklearn(model, *TREES, *FORESTS, *BOOSTERS, *HISTOGRAM_BOOSTERS):
        raise NotExact(f"a {type(model).__name__}")
    if getattr(model, "n_outputs_", 1) > 1:
        raise NotExact("a model with several outputs")
    labels = categories_of(getattr(model, "classes_", ()), "the labels")
    require_known_parameters(model)
    if not is_sklearn(model, *HISTOGRAM_BOOSTERS):
        inputs = _with_categories(model, inputs)
    if is_sklearn(model, *TREES):
        return FittedModel(
            inputs, [_tree(model.tree_, bool(labels), with_counts=True)], _after_rounding, labels
        )
    if is_sklearn(model, *FORESTS):
        trees = [_tree(member.tree_, bool(labels)) for member in model.estimators_]
        return FittedModel(
            inputs, trees, _after_rounding, labels, LinkKind.MEAN, (0.0,) * (len(labels) or 1)
        )
    links = dict.fromkeys(PLAIN_LOSSES, LinkKind.SUM) | dict.fromkeys(
        ("poisson", "gamma"), LinkKind.EXP
    )
    links |= dict.fromkeys(
        ("log_loss", "exponential"), LinkKind.LOGISTIC if len(labels) == 2 else LinkKind.SOFTMAX
    )
    if not isinstance(model.loss, str) or model.loss not in links or len(labels) == 1:
        raise NotExact(
            f"the loss {model.loss!r}" if len(labels) != 1 else "a booster with one class"
        )
    if is_sklearn(model, *HISTOGRAM_BOOSTERS):
        if model._preprocessor is not None:
            inputs = transformed(inputs, _without_checks(model._preprocessor, "encoder"))
        trees = [
            _histogram_tree(p, total)
            for stage in model._predictors
            for total, p in enumerate(stage)
        ]
        base = tuple(model._baseline_prediction.ravel().tolist())
        return FittedModel(inputs, trees, np.less_equal, labels, links[model.loss], base)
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
    return FittedModel(
        inputs, trees, _after_rounding, labels, links[model.loss], base, len(labels) == 2
    )


def _with_categories(model: Any, inputs: Sequence[Input]) -> Sequence[Input]:
    """From 1.10, trees and forests encode their `categorical_features`, each in its own place."""
    if getattr(model, "_preprocessor", None) is None:
        return inputs
    outputs = transformed(inputs, _without_checks(model._preprocessor, "categorical"))
    places = np.argsort(~model.is_categorical_, kind="stable")
    return [outputs[at] for at in np.argsort(places)]


def _without_checks(preprocessor: Any, encoder: str) -> Any:
    """Its numbers pass through a function that only validates them."""
    names = (
        name for name, columns in preprocessor._transformer_to_input_indices.items() if columns
    )
    require_known("scikit-learn's preprocessing step", names, (encoder, "numerical"))
    plain = copy.copy(preprocessor)
    plain.transformers_ = [
        (name, step if name == encoder else "passthrough", columns)
        for name, step, columns in plain.transformers_
    ]
    return plain


def _left_codes(tree: Any) -> dict[int, Array]:
    """Asks a copy of each split by category where each code goes, which covers both its kinds."""
    state = tree.__getstate__()
    nodes = state["nodes"]
    require_known("scikit-learn's tree field", state, "max_depth node_count nodes values")
    require_known("scikit-learn's node field", nodes.dtype.names, NODE_FIELDS)
    if "split_kind" not in nodes.dtype.names:
        return {}
    inner = nodes["left_child"] >= 0
    kinds = np.unique(nodes["split_kind"][inner]).tolist()
    require_known("scikit-learn's kind of split", kinds, (BY_THRESHOLD, BY_LIST, BY_HASH))
    make, arguments, _ = tree.__reduce__()
    leaf, found = int(inner.argmin()), {}
    for node in np.flatnonzero(inner & (nodes["split_kind"] != BY_THRESHOLD)).tolist():
        kept, column = [node, leaf, leaf], nodes["feature"][node]
        three, stump = nodes[kept], make(*arguments)
        three["left_child"][0], three["right_child"][0] = 1, 2
        stump.__setstate__(
            {"max_depth": 1, "node_count": 3, "nodes": three, "values": state["values"][kept]}
        )
        codes = np.arange(tree._n_categories[column], dtype=np.float32)
        rows = np.broadcast_to(codes[:, None], (len(codes), tree.n_features))
        found[node] = codes[stump.apply(rows) == 1]
    return found


def _tree(
    tree: Any, has_labels: bool, with_counts: bool = False, scale: float = 1.0, total: int = 0
) -> FittedTree:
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
    return FittedTree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        values,
        _left_codes(tree),
        counts=counts,
        total=total,
    )


def _histogram_tree(predictor: Any, total: int) -> FittedTree:
    nodes = predictor.nodes
    require_known("scikit-learn's node field", nodes.dtype.names, HISTOGRAM_NODE_FIELDS)
    on_categories = np.flatnonzero(
        nodes["is_categorical"].astype(bool) & ~nodes["is_leaf"].astype(bool)
    )
    return FittedTree(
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
