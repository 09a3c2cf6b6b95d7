"""LightGBM's text models and JSON dumps."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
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
    codes_in,
)

# It reads anything this small as zero.
ZERO = 1.0000000180025095e-35
AS_ZERO, ZERO_IS_MISSING, NAN_IS_MISSING = range(3)
LINKS = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), Link.SUM),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), Link.EXP),
    "binary": Link.LOGISTIC,
    "multiclass": Link.SOFTMAX,
}

# One split: column, threshold or codes, default_left, missing type, left and right.
Split = tuple[int, Any, bool, int, int, int]


def _goes_left(values: Array, thresholds: Array) -> Array:
    return np.asarray(np.where(np.abs(values) <= ZERO, 0.0, values) <= thresholds)


class LightGBMFile:
    def __init__(self, content: str | Mapping[str, Any]) -> None:
        if isinstance(content, str):
            self._read_text(content.replace("\r\n", "\n"))
        else:
            self._read_dump(content)

    def _read_text(self, text: str) -> None:
        body, ending, tail = text.partition("\nend of trees")
        if not ending:
            raise ValueError("it is cut short")
        header, *blocks = (
            dict(line.partition("=")[::2] for line in part.splitlines())
            for part in body.split("\nTree=")
        )
        self.names, self.objective = (
            header["feature_names"].split(" "),
            header.get("objective", "custom"),
        )
        self.n_totals, self.averages = (
            int(header["num_tree_per_iteration"]),
            "average_output" in header,
        )
        infos = header["feature_infos"].split(" ")
        declared = re.search(r"\[categorical_feature: ([\d,]*)\]", tail)
        self.coded = {at for at, info in enumerate(infos) if info != "none" and info[0] != "["}
        self.coded |= {int(at) for at in (declared[1] if declared else "").split(",") if at}
        self.category_lists = (
            json.loads(
                tail.rpartition("pandas_categorical:")[2]
                if "pandas_categorical:" in tail
                else "null"
            )
            or []
        )
        self.trees = [_tree_in_text(block) for block in blocks]

    def _read_dump(self, dump: Mapping[str, Any]) -> None:
        self.names, self.objective = dump["feature_names"], dump.get("objective", "custom")
        self.n_totals, self.averages = dump["num_tree_per_iteration"], dump["average_output"]
        self.coded = {
            self.names.index(name) for name, info in dump["feature_infos"].items() if info["values"]
        }
        self.category_lists = dump.get("pandas_categorical") or []
        self.trees = [_tree_in_dump(tree["tree_structure"]) for tree in dump["tree_info"]]

    def model(
        self,
        inputs: Sequence[Input],
        labels: tuple[Label, ...],
        categories: Mapping[int, Sequence[Any]],
    ) -> ForeignModel:
        """`categories` has the values of the category columns of the user's table, if given."""
        name, *settings = self.objective.split(" ")
        if name not in LINKS or "sqrt" in settings:
            raise NotExact(f"the objective {self.objective!r}")
        link, scale = (
            LINKS[name],
            next((float(s[8:]) for s in settings if s.startswith("sigmoid:")), 1.0),
        )
        if self.averages:
            scale *= self.n_totals / len(self.trees)
        trees = [
            replace(t, values=t.values * scale, total=at % self.n_totals)
            for at, t in enumerate(self.trees)
        ]
        if link in (Link.LOGISTIC, Link.SOFTMAX):
            labels = labels or tuple(range(max(2, self.n_totals)))
        return ForeignModel(
            self._inputs(list(inputs), categories),
            trees,
            _goes_left,
            labels,
            link,
            (0.0,) * self.n_totals,
        )

    def _inputs(self, inputs: list[Input], categories: Mapping[int, Sequence[Any]]) -> list[Input]:
        used: dict[int, set[int]] = {at: set() for at in self.coded}
        for tree in self.trees:
            for node, codes in tree.left_codes.items():
                used.setdefault(int(tree.column[node]), set()).update(codes.tolist())
        # The file lists the labels of pandas' category columns, but not which columns those were.
        owners = sorted(categories or used) if self.category_lists else []
        lists = dict(zip(owners, self.category_lists, strict=False))
        if len(owners) != len(self.category_lists) or any(
            max(used.get(at, ()), default=0) >= max(1, len(own)) for at, own in lists.items()
        ):
            raise NotExact(
                "the category columns of this LightGBM model",
                "give the data frame it was fitted on as table=",
            )
        for at, values in lists.items():
            inputs[at] = coded_input(inputs[at], values, range(len(values)), np.nan, np.nan)
        for at, codes_used in used.items():
            if at not in lists and inputs[at].table is None:
                inputs[at] = coded_input(
                    inputs[at], sorted(codes_used) or [0], sorted(codes_used) or [0], np.nan, np.nan
                )
        return inputs


def _tree_in_text(block: Mapping[str, str]) -> ForeignTree:
    if block.get("is_linear", "0") != "0":
        raise NotExact("linear leaves (linear_tree)")

    def integers(key: str) -> list[int]:
        return list(map(int, block.get(key, "").split()))

    bounds, words, splits = integers("cat_boundaries"), integers("cat_threshold"), list[Split]()
    thresholds = map(float, block.get("threshold", "").split())
    rows = zip(
        *map(integers, ("split_feature", "decision_type", "left_child", "right_child")),
        thresholds,
        strict=True,
    )
    for column, kind, left, right, threshold in rows:
        test = (
            codes_in(words[bounds[int(threshold)] : bounds[int(threshold) + 1]])
            if kind & 1
            else threshold
        )
        splits.append((column, test, bool(kind & 2), kind >> 2 & 3, left, right))
    return _tree(splits, list(map(float, block["leaf_value"].split())))


def _tree_in_dump(root: Mapping[str, Any]) -> ForeignTree:
    splits, leaves, nodes = dict[int, Split](), dict[int, float](), [root]
    for node in nodes:
        if "leaf_coeff" in node:
            raise NotExact("linear leaves (linear_tree)")
        if "leaf_value" in node:
            leaves[node.get("leaf_index", 0)] = node["leaf_value"]
            continue
        nodes += (children := (node["left_child"], node["right_child"]))
        left, right = (
            child["split_index"] if "split_index" in child else ~child["leaf_index"]
            for child in children
        )
        test = node["threshold"]
        if node["decision_type"] == "==":
            test = np.array(str(test).split("||"), np.intp)
        elif abs(test) >= 1e300:
            test = np.copysign(np.inf, test)
        missing = ("None", "Zero", "NaN").index(node["missing_type"])
        splits[node["split_index"]] = (
            node["split_feature"],
            test,
            node["default_left"],
            missing,
            left,
            right,
        )
    return _tree(
        [splits[at] for at in range(len(splits))], [leaves[at] for at in range(len(leaves))]
    )


def _tree(splits: list[Split], leaves: list[float]) -> ForeignTree:
    """Children are as LightGBM numbers them, with a leaf as the complement of its index."""
    # Each row is: left, right, column, threshold, missing_left.
    rows: list[Any] = [None] * len(splits) + [(-1, -1, 0, 0.0, False)] * len(leaves)
    left_codes = {}
    for at, (column, test, default_left, missing, *children) in enumerate(splits):
        left, right = (child if child >= 0 else len(splits) + ~child for child in children)
        if isinstance(test, np.ndarray):
            rows[at], left_codes[at] = (left, right, column, 0.0, False), test
        elif missing == ZERO_IS_MISSING and default_left != (test >= 0):
            # Zero leaves its own side for the other, so that side is cut around it.
            own, other = (left, right) if test >= 0 else (right, left)
            around, rest = len(rows), len(rows) + 1
            rows[at] = (
                (around, right, column, test, True)
                if test >= 0
                else (left, around, column, test, False)
            )
            rows += [(own, rest, column, -ZERO, False), (other, own, column, 0.0, True)]
        else:
            rows[at] = left, right, column, test, test >= 0 if missing == AS_ZERO else default_left
    values = np.zeros(len(rows))
    values[len(splits) : len(splits) + len(leaves)] = leaves
    lefts, rights, columns, thresholds, missing_left = map(np.array, zip(*rows, strict=True))
    return ForeignTree(lefts, rights, columns, thresholds, missing_left, values, left_codes)
