"""What each algorithm means in terms of the engine, and which combinations make sense."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from treerules.core.dataset import Dataset
from treerules.core.errors import TreerulesError, did_you_mean
from treerules.core.evidence import weighted
from treerules.core.policies import MonotonePolicy
from treerules.grow.layout import MULTIWAY, ONE_VALUE, SUBSET
from treerules.grow.settings import Growth
from treerules.learning.options import Options
from treerules.prune.cost_complexity import COSTS, Cost

# Criterion for classes, way of splitting categories, pruning, and rows per leaf.
DEFAULTS = {
    "auto": ("entropy", "subsets", "ccp", 1),
    "id3": ("entropy", "multiway", "none", 1),
    "c45": ("gain_ratio", "multiway", "ebp", 2),
    "cart": ("gini", "subsets", "ccp", 1),
}
STYLES = {"subsets": SUBSET, "one_vs_rest": ONE_VALUE, "multiway": MULTIWAY}
RARE = 0.1
# The default learner charges this share of the description length that C4.5 charges for a cut.
CHOICE_COST = 0.3
# Errors come in whole rows and tie often; a little impurity ranks the ties.
ERRORS_THEN_IMPURITY = Cost(1.0, 0.05)


@dataclass(frozen=True)
class Recipe:
    """The options with every `auto` settled."""

    options: Options
    growth: Growth
    prune: str
    objective: str
    is_regression: bool
    policies: tuple[MonotonePolicy, ...]

    @property
    def validates_size(self) -> bool:
        return self.prune == "ccp" and self.options.ccp_alpha is None

    @property
    def searches(self) -> bool:
        return self.options.algorithm == "auto" and self.validates_size

    @property
    def loss(self) -> str:
        """What held-out rows are judged by."""
        if self.is_regression:
            return self.growth.criterion
        return "log_loss" if self.objective == "scores" else "errors"

    @property
    def cost(self) -> Cost:
        """What cost-complexity pruning weighs against size."""
        if self.options.ccp_cost != "auto":
            return COSTS[self.options.ccp_cost]
        if self.objective == "scores" or self.options.ccp_alpha is not None:
            return COSTS["impurity"]
        return ERRORS_THEN_IMPURITY if self.searches else COSTS["errors"]

    def for_scores(self) -> "Recipe":
        return replace(self, objective="scores")


def recipe_for(dataset: Dataset, options: Options) -> Recipe:
    target = dataset.target
    criterion, category_splits, prune, min_leaf = DEFAULTS[options.algorithm]
    if target.is_number:
        _refuse(
            options.algorithm in ("id3", "c45"), f"{options.algorithm} learns classes", target.name
        )
        criterion = "squared_error"
    criterion = criterion if options.criterion == "auto" else options.criterion
    _refuse(
        criterion.endswith("error") != target.is_number,
        f"the criterion {criterion} does not fit",
        target.name,
    )
    if options.category_splits != "auto":
        category_splits = options.category_splits
    if options.prune != "auto":
        prune = options.prune
    elif options.ccp_alpha is not None or (target.costs and prune == "ebp"):
        prune = "ccp"
    _refuse(
        target.is_number and prune in ("pep", "ebp"), f"{prune} counts wrong labels", target.name
    )
    monotone = _directions(dataset, options.monotonic_cst)
    _check_pairs(options, prune, criterion, category_splits, bool(monotone), dataset)
    choice_cost = CHOICE_COST if options.algorithm == "auto" else 0.0
    growth = Growth(
        criterion="entropy" if criterion in ("log_loss", "gain_ratio") else criterion,
        category_style=STYLES[category_splits],
        by_gain_ratio=criterion == "gain_ratio",
        cut_cost=1.0 if options.algorithm == "c45" else choice_cost,
        subset_cost=choice_cost,
        max_depth=_depth_limit(options),
        min_samples_split=_rows(options.min_samples_split, len(dataset)),
        min_samples_leaf=_rows(options.min_samples_leaf or min_leaf, len(dataset)),
        min_impurity=options.min_impurity,
        min_impurity_decrease=options.min_impurity_decrease,
        min_gain=options.min_gain,
        monotone=monotone,
    )
    label = target.labels[-1] if target.labels else None
    policies = tuple(
        MonotonePolicy(f"monotone_{name}", name, label, direction > 0)
        for name, direction in monotone.items()
    )
    return Recipe(options, growth, prune, _objective(dataset, options), target.is_number, policies)


def _refuse(is_wrong: bool, problem: str, target: str) -> None:
    if is_wrong:
        raise TreerulesError(
            f"{problem}, given what the target {target!r} holds; choose another, or set task to "
            "'classification' or 'regression'"
        )


def _check_pairs(
    options: Options,
    prune: str,
    criterion: str,
    category_splits: str,
    is_monotone: bool,
    dataset: Dataset,
) -> None:
    target, is_multiway = dataset.target, category_splits == "multiway"
    clashes = {
        "ccp_alpha needs prune='ccp'": options.ccp_alpha and prune != "ccp",
        "bins need algorithm='id3'": options.bins is not None and options.algorithm != "id3",
        "id3 gives each category a branch; for other splits use algorithm='cart'": (
            options.algorithm == "id3" and not is_multiway
        ),
        f"{prune} counts errors and cannot weigh costs; use prune='ccp' or 'rep'": (
            target.costs and prune in ("pep", "ebp")
        ),
        "monotonic_cst needs a number or two classes as the target": is_monotone
        and len(target.labels) > 2,
        "monotonic_cst needs category_splits='subsets' and not id3 or absolute_error": (
            is_monotone and (is_multiway or criterion == "absolute_error")
        ),
        "raising a subtree could break monotonic_cst; give subtree_raising=False": (
            is_monotone and prune == "ebp" and options.subtree_raising
        ),
    }
    for problem, applies in clashes.items():
        if applies:
            raise TreerulesError(problem)


def _rows(amount: float, n_rows: int) -> int:
    return int(amount) if amount >= 1 else math.ceil(amount * n_rows)


def _depth_limit(options: Options) -> int | None:
    """The least depth that the size limits imply. Tests of one feature can share a condition."""
    limits = [
        options.max_depth,
        options.max_leaf_nodes and options.max_leaf_nodes - 1,
        options.max_conditions and 3 * options.max_conditions,
    ]
    return min((limit for limit in limits if limit is not None), default=None)


def _objective(dataset: Dataset, options: Options) -> str:
    if dataset.target.is_number:
        return "scores"
    if options.objective != "auto" or len(dataset.target.labels) != 2:
        return "labels" if options.objective == "auto" else options.objective
    mass = weighted(dataset.target, np.bincount(dataset.outcomes, dataset.weights, 2))
    return "scores" if mass.min() < RARE * mass.sum() and not dataset.target.costs else "labels"


def _directions(dataset: Dataset, given: object) -> dict[str, int]:
    """`given` has been keyed by name already."""
    if not isinstance(given, Mapping):
        return {}
    features = {feature.name: feature for feature in dataset.features}
    for name, direction in given.items():
        if direction not in (-1, 0, 1):
            raise TreerulesError(
                f"monotonic_cst for {name!r} is {direction!r} but must be 1, -1 or 0"
            )
        if name not in features and name not in dataset.left_out:
            raise TreerulesError(
                f"monotonic_cst names {name!r}, not a feature{did_you_mean(name, features)}"
            )
        if direction and name in features and not features[name].is_ordered:
            raise TreerulesError(
                f"{name!r} is a {features[name].kind}; only numbers and dates can be monotone"
            )
    return {
        name: int(direction) for name, direction in given.items() if direction and name in features
    }
