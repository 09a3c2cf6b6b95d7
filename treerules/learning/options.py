"""The learner's parameters, as users give them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from numbers import Integral, Real
from typing import Any

from treerules.core.errors import TreerulesError, require_choice
from treerules.core.features import Label

Bins = int | Mapping[str, int | Sequence[float | date]]

CHOICES: dict[str, tuple[str | None, ...]] = {
    "algorithm": ("auto", "id3", "c45", "cart"),
    "prune": ("auto", "none", "rep", "pep", "ebp", "ccp"),
    "objective": ("auto", "labels", "scores"),
    "criterion": (
        "auto",
        "gini",
        "entropy",
        "log_loss",
        "gain_ratio",
        "squared_error",
        "absolute_error",
    ),
    "category_splits": ("auto", "subsets", "one_vs_rest", "multiway"),
    "ccp_cost": ("auto", "errors", "impurity"),
    "weights_as": ("importance", "counts"),
    "many_valued": ("auto", "screen", "keep"),
    "outliers": ("auto", "resist", "keep"),
}
LEAST_WHOLE = {"max_depth": 0, "max_leaf_nodes": 1, "max_rules": 1, "max_conditions": 0}
NOT_NEGATIVE = ("min_impurity", "min_impurity_decrease", "min_gain", "ccp_alpha", "standard_errors")


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    """See docs/algorithms.md for what each one means."""

    algorithm: str = "auto"
    prune: str = "auto"
    objective: str = "auto"
    criterion: str = "auto"
    category_splits: str = "auto"
    bins: Bins | None = None
    simplify: bool = True
    otherwise: bool = False
    max_rules: int | None = None
    max_conditions: int | None = None
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float | None = None
    min_impurity: float = 0.0
    min_impurity_decrease: float = 0.0
    min_gain: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 1 / 3
    ccp_alpha: float | None = None
    ccp_cost: str = "auto"
    cv: Any = 5
    standard_errors: float | None = None
    cross_validate: bool | None = None
    confidence: float = 0.25
    subtree_raising: bool = True
    class_weight: str | Mapping[Label, float] | None = None
    costs: Mapping[Label, Mapping[Label, float]] | Sequence[Sequence[float]] | None = None
    weights_as: str = "importance"
    many_valued: str = "auto"
    outliers: str = "auto"
    monotonic_cst: Mapping[str, int] | Sequence[int] | None = None
    random_state: int | None = None
    n_jobs: int | None = None


@dataclass(eq=False, kw_only=True)
class Options(Parameters):
    """Parameters that have been checked."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        for name, least in LEAST_WHOLE.items():
            self._require(
                name, f"a whole number from {least}", _is_whole(getattr(self, name), least)
            )
        for name in NOT_NEGATIVE:
            self._require(
                name, "a number from 0", _is_between(getattr(self, name), -1e-300, math.inf)
            )
        for name in ("min_samples_split", "min_samples_leaf"):
            value = getattr(self, name)
            wanted = "a number of rows, or a fraction between 0 and 1"
            self._require(name, wanted, _is_whole(value, 1) or _is_between(value, 0, 1))
        self._require(
            "validation_fraction",
            "from 0.01 to 0.99",
            _is_between(self.validation_fraction, 0.009, 0.991),
        )
        self._require(
            "confidence", "above 0 and at most 0.5", _is_between(self.confidence, 1e-9, 0.5 + 1e-12)
        )
        has_splits = hasattr(self.cv, "split") or isinstance(self.cv, list | tuple)
        wanted = "a whole number from 2, a splitter, or a list of (train, test) rows"
        self._require(
            "cv", wanted, (has_splits and not isinstance(self.cv, str)) or _is_whole(self.cv, 2)
        )
        self._require("random_state", "a whole number from 0", _is_whole(self.random_state, 0))
        self._require("n_jobs", "a whole number", _is_whole(self.n_jobs, -math.inf))

    def _require(self, name: str, wanted: str, is_met: bool) -> None:
        value = getattr(self, name)
        if not is_met and not (value is None and getattr(Options, name) is None):
            raise TreerulesError(f"{name} is {value!r} but must be {wanted}")


def _is_whole(value: Any, least: float) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high
