"""XGBoost's JSON models."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from treerules.common.errors import TreerulesError
from treerules.importers.fitted.hints import Hints, require_enough
from treerules.importers.fitted.known import require_known
from treerules.importers.fitted.neutral import (
    FittedModel,
    FittedTree,
    Input,
    NotExact,
    categories_of,
    coded_input,
)
from treerules.importers.fitted.xgboost_categories import only_codes, stored_categories
from treerules.importers.fitted.xgboost_fields import require_known_fields
from treerules.importers.fitted.xgboost_missing import emptied, goes_left, strays, unfolded
from treerules.model.features import Label
from treerules.model.links import LinkKind

_PLAIN = ("squarederror", "squaredlogerror", "absoluteerror", "pseudohubererror", "quantileerror")
LINKS = {
    **{f"reg:{loss}": LinkKind.SUM for loss in _PLAIN},
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), LinkKind.EXP),
    "binary:logistic": LinkKind.LOGISTIC,
    **dict.fromkeys(("multi:softprob", "multi:softmax"), LinkKind.SOFTMAX),
}
BY_THRESHOLD, BY_CATEGORY = range(2)
# It adds in float32.
TOLERANCE = 1e-4

NAN_ASSUMED = (
    "that XGBoost's `missing` was NaN, which the model does not record "
    "(give missing_value= or --missing-value: nan, or the number)"
)
DENSE_ASSUMED = (
    "that XGBoost was not fitted on a sparse matrix, whose zeros it reads as missing "
    "(give the training data as table=; or missing_value= or --missing-value: 0 if it was, "
    "and nan if not)"
)


class XGBoostFile:
    """`settings` are the parameters of a scikit-learn wrapper, and empty for a bare booster.

    By default they are those in the file: all before version 2, and since then only a mark that
    a wrapper saved it. A wrapper stops at its best round.
    """

    def __init__(
        self, document: Mapping[str, Any], settings: Mapping[str, Any] | None = None
    ) -> None:
        self._learner = learner = document["learner"]
        parameters, self._booster = learner["learner_model_param"], learner["gradient_booster"]
        self.names = learner.get("feature_names") or [
            f"x{at}" for at in range(int(parameters["num_feature"]))
        ]
        if self._booster["name"] not in ("gbtree", "dart"):
            raise NotExact(f"the booster {self._booster['name']!r}")
        if int(parameters.get("num_target", 1)) > 1:
            raise NotExact("a model with several outputs")
        if (objective := learner["objective"]["name"]) not in LINKS:
            raise NotExact(f"the objective {objective!r}")
        self._link, self._n_totals = LINKS[objective], max(1, int(parameters["num_class"]))
        self._model = self._booster.get("gbtree", self._booster)["model"]
        self._trees, attributes = self._model["trees"], learner.get("attributes", {})
        if any(int(tree["tree_param"].get("size_leaf_vector", 1)) > 1 for tree in self._trees):
            raise NotExact("trees with several outputs (multi_output_tree)")
        require_known_fields(document)
        require_known("XGBoost's feature type", learner.get("feature_types", ()), "c q i int float")
        self._version = document["version"]
        # These versions send a code outside a split's bitset, or a negative one, the missing way.
        self._has_bounds = list(self._version) < [1, 7, 3]
        self._settings = (
            json.loads(attributes.get("scikit_learn", "{}")) if settings is None else settings
        )
        if self._settings and "best_iteration" in attributes:
            self._trees = self._trees[: self._n_best_trees(attributes)]

    def _n_best_trees(self, attributes: Mapping[str, str]) -> int:
        if "iteration_indptr" in self._model:
            return int(self._model["iteration_indptr"][int(attributes["best_iteration"]) + 1])
        # Before version 2. This counts parallel trees, but not the trees of each class.
        return int(attributes["best_ntree_limit"]) * self._n_totals

    @classmethod
    def of_fitted(cls, model: Any) -> Self:
        settings = model.get_params() if hasattr(model, "get_params") else {}
        booster = model.get_booster() if settings else model
        return cls(json.loads(booster.save_raw("json")), settings)

    @classmethod
    def of_document(cls, document: Any) -> Self | None:
        return cls(document) if isinstance(document, dict) and "learner" in document else None

    def model(
        self, inputs: Sequence[Input], labels: tuple[Label, ...], hints: Hints
    ) -> FittedModel:
        link, stored_base = self._link, self._learner["learner_model_param"]["base_score"]
        base = np.array(stored_base.strip("[]").split(","), np.float32).tolist()
        if len(base) not in (1, self._n_totals):
            raise NotExact(f"the base score {stored_base}")
        if link in (LinkKind.EXP, LinkKind.LOGISTIC):
            base = [math.log(base[0] if link is LinkKind.EXP else base[0] / (1 - base[0]))]
        if link in (LinkKind.LOGISTIC, LinkKind.SOFTMAX):
            labels = (
                labels
                or categories_of(self._settings.get("classes_", ()), "the labels")
                or tuple(range(max(2, self._n_totals)))
            )
        weights = (
            self._booster.get("weight_drop")
            or self._model.get("weight_drop")
            or [1.0] * len(self._trees)
        )
        marks, is_sparse = self._missing_values(hints), _is_sparse(inputs)
        gaps = [*marks, 0.0] if is_sparse else marks
        coded = self._inputs(list(inputs), hints, gaps)
        inputs = [emptied(source, gaps) for source in coded]
        totals = self._model["tree_info"]
        trees = [
            _tree(tree, totals[at], weights[at], inputs, self._has_bounds)
            for at, tree in enumerate(self._trees)
        ]
        numbers = np.flatnonzero([source.table is None for source in inputs])
        return FittedModel(
            inputs,
            [unfolded(tree, marks, is_sparse, numbers) for tree in trees] if gaps else trees,
            goes_left,
            labels,
            link,
            tuple(base * (self._n_totals // len(base))),
            tolerance=TOLERANCE,
            assumed=self._assumed(inputs, trees, hints, gaps),
        )

    def _missing_values(self, hints: Hints) -> list[float]:
        """The numbers that count as missing, as NaN always does."""
        found = (self._settings.get("missing"), hints.missing_value)
        return sorted({float(v) for v in found if v is not None and not math.isnan(v)})

    def _assumed(
        self,
        inputs: Sequence[Input],
        trees: Sequence[FittedTree],
        hints: Hints,
        gaps: Sequence[float],
    ) -> tuple[str, ...]:
        if hints.missing_value is not None:
            return ()
        assumed = [] if "missing" in self._settings else [NAN_ASSUMED]
        # A wrapper gets names only from a frame.
        is_frame = self._settings and self._learner.get("feature_names")
        unsure = np.flatnonzero([source.is_sparse is None for source in inputs])
        if not is_frame and 0 not in gaps and any(len(strays(t, 0.0, unsure)) for t in trees):
            assumed.append(DENSE_ASSUMED)
        return tuple(assumed)

    def _listed_codes(self) -> dict[int, set[int]]:
        """For each category column that some split tests, the codes that its splits list."""
        kinds = self._learner.get("feature_types", ())
        listed: dict[int, set[int]] = {}
        for tree in self._trees:
            codes = _right_codes(tree)
            for node, at in enumerate(tree["split_indices"]):
                if tree["left_children"][node] >= 0 and (
                    node in codes or (kinds and kinds[at] == "c")
                ):
                    listed.setdefault(at, set()).update(codes.get(node, ()))
        return listed

    def _inputs(self, inputs: list[Input], hints: Hints, gaps: Sequence[float]) -> list[Input]:
        stored, kinds = self._model.get("cats", {}).get("enc"), self._learner.get("feature_types")
        stated, in_table, listed = (
            hints.stated(inputs),
            hints.in_table(inputs),
            self._listed_codes(),
        )
        for at in stated.keys() - listed.keys():
            if not kinds or kinds[at] != "c":
                name = inputs[at].feature.name
                raise TreerulesError(f"categories names {name!r}, which the model takes as numbers")
        unknown = []
        for at, codes in sorted(listed.items()):
            if inputs[at].table is not None:
                continue
            name, offered = inputs[at].feature.name, stated.get(at, in_table.get(at))
            own = stored_categories(stored[at], offered, name, self._version) if stored else []
            if own and at in stated and own != list(offered or ()):
                raise TreerulesError(f"the model records the categories of {name!r} as {own}")
            if values := own or offered:
                require_enough(name, values, codes)
                inputs[at] = coded_input(inputs[at], values, range(len(values)), np.nan, np.nan)
            elif self._learner.get("feature_names") and not stored and at not in stated:
                # An array has no names, so this was a frame, whose categories became codes.
                unknown.append(name)
            elif codes:
                codes = set(range(_bitset_size(codes))) if self._has_bounds else codes
                whole = sorted(codes | {int(gap) for gap in gaps if gap.is_integer()})
                inputs[at] = coded_input(inputs[at], whole, whole, _unlisted(gaps), np.nan)
        if unknown:
            raise only_codes(unknown)
        return inputs


def _is_sparse(inputs: Sequence[Input]) -> bool:
    if any(source.is_sparse and source.stores_zeros for source in inputs):
        raise NotExact(
            "XGBoost after an imputer that stores zeros in a sparse matrix",
            "it tells those from absent zeros. Impute before the matrix becomes sparse",
        )
    return any(source.is_sparse for source in inputs)


def _bitset_size(codes: Iterable[int]) -> int:
    return 32 * (max(codes, default=-1) // 32 + 1)


def _unlisted(gaps: Sequence[float]) -> float:
    """A value that no split lists, and that does not count as missing."""
    return next(code for code in (-1.0, -2.0, -3.0, -4.0) if code not in gaps)


def _right_codes(tree: Mapping[str, Any]) -> dict[int, list[int]]:
    spans = zip(
        *(tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True
    )
    return {node: tree["categories"][start : start + size] for node, start, size in spans}


def _tree(
    tree: Mapping[str, Any], total: int, weight: float, inputs: Sequence[Input], has_bounds: bool
) -> FittedTree:
    kinds, right_codes = tree.get("split_type", ()), _right_codes(tree)
    require_known("XGBoost's kind of split", set(kinds), (BY_THRESHOLD, BY_CATEGORY))
    left_codes = {}
    for node, kind in enumerate(kinds):
        if kind == BY_CATEGORY and tree["left_children"][node] >= 0:
            values = inputs[tree["split_indices"][node]].table
            values = np.empty(0) if values is None else values
            is_left = ~np.isin(np.floor(values), right_codes[node])
            if has_bounds and not tree["default_left"][node]:
                is_left &= (values >= 0) & (values < _bitset_size(right_codes[node]))
            left_codes[node] = values[is_left]
    # A leaf keeps its value where a split keeps its threshold.
    numbers = np.array(tree["split_conditions"], np.float32).astype(np.float64)
    left = np.array(tree["left_children"])
    return FittedTree(
        left,
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.nan_to_num(numbers, posinf=np.inf, neginf=-np.inf),
        np.array(tree["default_left"]),
        np.where(left < 0, numbers * weight, 0.0),
        left_codes,
        total=total,
    )
