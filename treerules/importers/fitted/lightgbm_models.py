"""LightGBM's text models and JSON dumps."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError
from treerules.importers.fitted.hints import Hints, require_enough
from treerules.importers.fitted.known import require_known
from treerules.importers.fitted.lightgbm_categories import Seen, owners_of
from treerules.importers.fitted.neutral import (
    FittedModel,
    FittedTree,
    Input,
    NotExact,
    coded_input,
    codes_in,
)
from treerules.model.features import Label
from treerules.model.links import LinkKind

# It reads anything this small as zero.
ZERO = 1.0000000180025095e-35
AS_ZERO, ZERO_IS_MISSING, NAN_IS_MISSING = range(3)
LINKS = {
    **dict.fromkeys(
        ("regression", "regression_l1", "huber", "fair", "quantile", "mape"), LinkKind.SUM
    ),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), LinkKind.EXP),
    "binary": LinkKind.LOGISTIC,
    "multiclass": LinkKind.SOFTMAX,
}

# Every field, up to version 4.7, that is either read or changes no answer.
_SHARED = """version num_class num_tree_per_iteration label_index max_feature_idx objective
    average_output feature_names feature_infos monotone_constraints"""
HEADER_FIELDS = f"{_SHARED} tree tree_sizes"
DUMP_FIELDS = f"{_SHARED} name tree_info feature_importances pandas_categorical"
_STATISTICS = """split_feature split_gain threshold decision_type left_child right_child leaf_value
    leaf_weight leaf_count internal_value internal_weight internal_count"""
TREE_FIELDS = f"{_STATISTICS} num_leaves num_cat cat_boundaries cat_threshold is_linear shrinkage"
DUMP_TREE_FIELDS = "tree_index num_leaves num_cat shrinkage tree_structure"
DUMP_NODE_FIELDS = f"{_STATISTICS} split_index leaf_index default_left missing_type".split()
VERSIONS, MISSING_TYPES = ("v2", "v3", "v4"), ("None", "Zero", "NaN")

# One split: column, threshold or codes, default_left, missing type, left and right.
Split = tuple[int, Any, bool, int, int, int]


# A LightGBM wrapper hands its parameters to every prediction, and these change the answers.
_PREDICTION_SETTINGS = """pred_early_stop predict_raw_score is_predict_raw_score predict_rawscore
    raw_score predict_leaf_index is_predict_leaf_index leaf_index predict_contrib
    is_predict_contrib contrib"""


def _goes_left(values: Array, thresholds: Array) -> Array:
    return np.asarray(np.where(np.abs(values) <= ZERO, 0.0, values) <= thresholds)


class LightGBMFile:
    def __init__(self, content: str | Mapping[str, Any]) -> None:
        if isinstance(content, str):
            self._read_text(content.replace("\r\n", "\n"))
        else:
            self._read_dump(content)

    @classmethod
    def of_fitted(cls, model: Any) -> Self:
        settings = model.get_params() if hasattr(model, "get_params") else {}
        for name in _PREDICTION_SETTINGS.split():
            if str(settings.get(name)).lower() not in ("none", "false", "0"):
                raise NotExact(f"LightGBM with {name}", f"turn it off: set_params({name}=False)")
        return cls(getattr(model, "booster_", model).model_to_string())

    @classmethod
    def of_document(cls, document: Any) -> Self | None:
        return cls(document) if isinstance(document, str) or "tree_info" in document else None

    def _read_text(self, text: str) -> None:
        # Before version 2.2 nothing marks the end of the trees.
        body, *rest = re.split(r"\n(?:end of trees|feature importances:)", text, maxsplit=1)
        if not rest or ("\nparameters:" in rest[0] and "\nend of parameters" not in rest[0]):
            raise ValueError("it is cut short")
        first, *parts = re.split(r"\nTree=\d+", body)
        header, *blocks = (
            dict(line.partition("=")[::2] for line in part.splitlines() if line)
            for part in (first, *parts)
        )
        if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(blocks):
            raise ValueError("some trees are lost")
        self.names, self.objective = (
            header["feature_names"].split(" "),
            header.get("objective", "custom"),
        )
        self.n_totals, self.averages = (
            int(header["num_tree_per_iteration"]),
            "average_output" in header,
        )
        require_known("LightGBM's field", header, HEADER_FIELDS)
        self.version = header.get("version", "v2")
        self.seen = [_seen_in_text(info) for info in header["feature_infos"].split(" ")]
        declared = re.search(r"\[categorical_feature: ([\d,]+)\]", rest[0])
        for at in declared[1].split(",") if declared else ():
            self.seen[int(at)].is_coded = True
        _, has_lists, lists = rest[0].rpartition("pandas_categorical:")
        self.category_lists = (json.loads(lists) or []) if has_lists else None
        self.trees = [_tree_in_text(block) for block in blocks]

    def _read_dump(self, dump: Mapping[str, Any]) -> None:
        roots = [tree["tree_structure"] for tree in dump["tree_info"]]
        if "average_output" not in dump:
            raise NotExact(
                "this dump from an early LightGBM 2, which does not record the objective,",
                'save the model as text, with booster.save_model("model.txt"), and import that',
            )
        require_known("LightGBM's field", dump, DUMP_FIELDS)
        for tree in dump["tree_info"]:
            require_known("LightGBM's field", tree, DUMP_TREE_FIELDS)
        self.names, self.objective = dump["feature_names"], dump.get("objective", "custom")
        self.n_totals, self.averages = dump["num_tree_per_iteration"], dump["average_output"]
        self.version = dump["version"]
        self.seen = [_seen_in_dump(dump.get("feature_infos", {}).get(name)) for name in self.names]
        self.category_lists = (
            (dump["pandas_categorical"] or []) if "pandas_categorical" in dump else None
        )
        self.trees = [_tree_in_dump(root) for root in roots]

    def model(
        self, inputs: Sequence[Input], labels: tuple[Label, ...], hints: Hints
    ) -> FittedModel:
        if hints.missing_value is not None:
            raise TreerulesError("missing_value is for XGBoost; LightGBM records what is missing")
        require_known("LightGBM's format", [self.version], VERSIONS)
        name, *settings = self.objective.split(" ")
        if name not in LINKS or "sqrt" in settings:
            raise NotExact(f"the objective {self.objective!r}")
        keys = (setting.partition(":")[0] for setting in settings if setting)
        require_known("LightGBM's objective setting", keys, "sigmoid num_class")
        link, scale = (
            LINKS[name],
            next((float(s[8:]) for s in settings if s.startswith("sigmoid:")), 1.0),
        )
        if self.averages and self.version == "v2" and link is not LinkKind.SUM:
            raise NotExact(
                f"a {name} random forest from LightGBM 2.2 or older",
                "those versions differ in what they average, and the file does not say which "
                "saved it. Refit it with a later one",
            )
        if self.averages:
            scale *= self.n_totals / len(self.trees)
        trees = [
            replace(t, values=t.values * scale, total=at % self.n_totals)
            for at, t in enumerate(self.trees)
        ]
        if link in (LinkKind.LOGISTIC, LinkKind.SOFTMAX):
            labels = labels or tuple(range(max(2, self.n_totals)))
        inputs, assumed = self._inputs(list(inputs), hints)
        base = (0.0,) * self.n_totals
        return FittedModel(inputs, trees, _goes_left, labels, link, base, assumed=assumed)

    def _inputs(self, inputs: list[Input], hints: Hints) -> tuple[list[Input], tuple[str, ...]]:
        """Also what that assumed."""
        used: dict[int, set[int]] = {}
        for tree in self.trees:
            for node in np.flatnonzero(tree.left >= 0).tolist():
                column = self.seen[at := int(tree.column[node])]
                if node in tree.left_codes:
                    used.setdefault(at, set()).update(tree.left_codes[node].tolist())
                    column.is_coded = True
                    column.codes |= used[at]
                elif np.isfinite(tree.threshold[node]):
                    column.thresholds.add(float(tree.threshold[node]))
        lists, assumed = self._lists(inputs, hints, sorted(used))
        for at, values in lists.items():
            inputs[at] = coded_input(inputs[at], values, range(len(values)), np.nan, np.nan)
        for at, codes in used.items():
            if inputs[at].table is None:
                whole = sorted(codes) or [0]
                inputs[at] = coded_input(inputs[at], whole, whole, np.nan, np.nan)
        return inputs, assumed

    def _lists(
        self, inputs: Sequence[Input], hints: Hints, used: Sequence[int]
    ) -> tuple[Mapping[int, Sequence[Any]], tuple[str, ...]]:
        """The labels of each column that had them, and what that assumed."""

        def names(columns: Sequence[int]) -> str:
            return ", ".join(repr(inputs[at].feature.name) for at in columns)

        stated, in_table = hints.stated(inputs), hints.in_table(inputs)
        remedy = "(give the training frame as table=, or categories= or --categories)"
        if self.category_lists is None:
            # Only LightGBM's Python package writes the lists.
            lists = {at: own for at, own in {**in_table, **stated}.items() if own is not None}
            for at, own in lists.items():
                require_enough(inputs[at].feature.name, own, self.seen[at].codes)
            unsure = [at for at in used if at not in lists and at not in stated]
            return lists, (f"that {names(unsure)} held plain codes {remedy}",) if unsure else ()
        owners, is_certain = owners_of(self.category_lists, self.seen, stated, sorted(in_table))
        assumed = f"that LightGBM's lists of categories belong to {names(owners)} {remedy}"
        return dict(zip(owners, self.category_lists, strict=True)), () if is_certain else (assumed,)


def _seen_in_text(info: str) -> Seen:
    if info == "none":
        return Seen()
    if info.startswith("["):
        low, high = map(float, info.strip("[]").split(":"))
        return Seen(extent=(low, high))
    return Seen(is_coded=True, codes=set(map(int, info.split(":"))))


def _seen_in_dump(info: Mapping[str, Any] | None) -> Seen:
    if info is None:
        return Seen()
    if info["values"]:
        return Seen(is_coded=True, codes=set(info["values"]))
    return Seen(extent=(info["min_value"], info["max_value"]))


def _tree_in_text(block: Mapping[str, str]) -> FittedTree:
    if block.get("is_linear", "0") != "0":
        raise NotExact("linear leaves (linear_tree)")
    require_known("LightGBM's field", block, TREE_FIELDS)

    def integers(key: str) -> list[int]:
        return list(map(int, block.get(key, "").split()))

    # Two bits for a category split and the default side, and above them the missing type.
    require_known(
        "LightGBM's kind of split", integers("decision_type"), range(4 * len(MISSING_TYPES))
    )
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


def _tree_in_dump(root: Mapping[str, Any]) -> FittedTree:
    splits, leaves, nodes = dict[int, Split](), dict[int, float](), [root]
    for node in nodes:
        if "leaf_coeff" in node:
            raise NotExact("linear leaves (linear_tree)")
        require_known("LightGBM's field", node, DUMP_NODE_FIELDS)
        if "leaf_value" in node:
            leaves[node.get("leaf_index", 0)] = node["leaf_value"]
            continue
        nodes += (children := (node["left_child"], node["right_child"]))
        left, right = (
            child["split_index"] if "split_index" in child else ~child["leaf_index"]
            for child in children
        )
        require_known("LightGBM's kind of split", [node["decision_type"]], ("<=", "=="))
        require_known("LightGBM's missing type", [node["missing_type"]], MISSING_TYPES)
        test = node["threshold"]
        if node["decision_type"] == "==":
            test = np.array(str(test).split("||"), np.intp)
        elif abs(test) >= 1e300:
            test = np.copysign(np.inf, test)
        missing = MISSING_TYPES.index(node["missing_type"])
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


def _tree(splits: list[Split], leaves: list[float]) -> FittedTree:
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
    return FittedTree(lefts, rights, columns, thresholds, missing_left, values, left_codes)
