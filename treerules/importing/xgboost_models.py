"""XGBoost's JSON models."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from treerules.core.ensemble import Link
from treerules.core.features import Label
from treerules.importing.foreign import (
    Array,
    ForeignModel,
    ForeignTree,
    Input,
    NotExact,
    coded_input,
)

_PLAIN = ("squarederror", "squaredlogerror", "absoluteerror", "pseudohubererror", "quantileerror")
LINKS = {
    **{f"reg:{loss}": Link.SUM for loss in _PLAIN},
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), Link.EXP),
    "binary:logistic": Link.LOGISTIC,
    **dict.fromkeys(("multi:softprob", "multi:softmax"), Link.SOFTMAX),
}
# Stands for any code that no split lists.
UNLISTED = -1.0


def _goes_left(values: Array, thresholds: Array) -> Array:
    return np.asarray(values.astype(np.float32) < thresholds.astype(np.float32))


class XGBoostFile:
    """A model that a scikit-learn wrapper saved stops, as the wrapper does, at its best round."""

    def __init__(self, document: Mapping[str, Any], stops_at_best: bool | None = None) -> None:
        self._learner = learner = document["learner"]
        parameters, self._booster = learner["learner_model_param"], learner["gradient_booster"]
        self.names = learner.get("feature_names") or [
            f"x{at}" for at in range(int(parameters["num_feature"]))
        ]
        if self._booster["name"] not in ("gbtree", "dart"):
            raise NotExact(f"the booster {self._booster['name']!r}")
        if int(parameters.get("num_target", 1)) > 1:
            raise NotExact("a model with several outputs")
        self._model = self._booster.get("gbtree", self._booster)["model"]
        self._n_trees, attributes = len(self._model["trees"]), learner.get("attributes", {})
        if "best_iteration" in attributes and (
            "scikit_learn" in attributes if stops_at_best is None else stops_at_best
        ):
            self._n_trees = self._model["iteration_indptr"][int(attributes["best_iteration"]) + 1]

    def model(
        self,
        inputs: Sequence[Input],
        labels: tuple[Label, ...],
        categories: Mapping[int, Sequence[Any]],
    ) -> ForeignModel:
        """`categories` has the values of the category columns of the user's table, if given."""
        objective, parameters = (
            self._learner["objective"]["name"],
            self._learner["learner_model_param"],
        )
        if objective not in LINKS:
            raise NotExact(f"the objective {objective!r}")
        link, n_totals = LINKS[objective], max(1, int(parameters["num_class"]))
        base = np.array(parameters["base_score"].strip("[]").split(","), np.float32).tolist()
        if link in (Link.EXP, Link.LOGISTIC):
            base = [math.log(base[0] if link is Link.EXP else base[0] / (1 - base[0]))]
        if link in (Link.LOGISTIC, Link.SOFTMAX):
            labels = labels or tuple(range(max(2, n_totals)))
        weights = (
            self._booster.get("weight_drop")
            or self._model.get("weight_drop")
            or [1.0] * self._n_trees
        )
        parts = list(zip(self._model["trees"], self._model["tree_info"], weights, strict=False))[
            : self._n_trees
        ]
        inputs = self._inputs(list(inputs), categories, [tree for tree, _, _ in parts])
        n_codes = 1 + max((np.nanmax(s.table) for s in inputs if s.table is not None), default=0)
        trees = [
            _tree(tree, total, weight, np.arange(UNLISTED, n_codes))
            for tree, total, weight in parts
        ]
        return ForeignModel(
            inputs, trees, _goes_left, labels, link, tuple(base * (n_totals // len(base)))
        )

    def _inputs(
        self, inputs: list[Input], categories: Mapping[int, Sequence[Any]], trees: list[Any]
    ) -> list[Input]:
        stored = self._model.get("cats", {}).get("enc", [])
        for at, kind in enumerate(self._learner.get("feature_types", ())):
            if kind != "c" or inputs[at].table is not None:
                continue
            if values := _stored_labels(
                stored[at] if stored else {}, categories.get(at), self.names[at]
            ):
                inputs[at] = coded_input(inputs[at], values, range(len(values)), np.nan, np.nan)
            else:
                listed = {
                    c
                    for t in trees
                    for node, own in _right_codes(t).items()
                    if t["split_indices"][node] == at
                    for c in own
                }
                inputs[at] = coded_input(
                    inputs[at], sorted(listed) or [0], sorted(listed) or [0], UNLISTED, np.nan
                )
        return inputs


def _stored_labels(
    stored: Mapping[str, Any], given: Sequence[Any] | None, name: str
) -> Sequence[Any]:
    if not stored.get("offsets"):
        return list(stored.get("values") or given or ())
    text = bytes(byte % 256 for byte in stored["values"])
    if text.isascii():
        return [text[start:stop].decode() for start, stop in pairwise(stored["offsets"])]
    # It stores labels outside ASCII cut short, so they can only be recognised.
    if (
        given is None
        or not "".join(map(str, given)).encode().startswith(text)
        or len(given) != len(stored["offsets"]) - 1
    ):
        raise NotExact(
            f"the categories of {name!r}, which XGBoost stores cut short,",
            "give the data frame it was fitted on as table=",
        )
    return given


def _right_codes(tree: Mapping[str, Any]) -> dict[int, list[int]]:
    spans = zip(
        *(tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True
    )
    return {node: tree["categories"][start : start + size] for node, start, size in spans}


def _tree(tree: Mapping[str, Any], total: int, weight: float, all_codes: Array) -> ForeignTree:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise NotExact("trees with several outputs (multi_output_tree)")
    # A leaf keeps its value where a split keeps its threshold.
    numbers = np.array(tree["split_conditions"], np.float32).astype(np.float64)
    left = np.array(tree["left_children"])
    return ForeignTree(
        left,
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.nan_to_num(numbers, posinf=np.inf, neginf=-np.inf),
        np.array(tree["default_left"]),
        np.where(left < 0, numbers * weight, 0.0),
        {node: np.setdiff1d(all_codes, codes) for node, codes in _right_codes(tree).items()},
        total=total,
    )
