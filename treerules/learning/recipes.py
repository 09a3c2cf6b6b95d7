"""What each algorithm means in terms of the engine, and which combinations make sense."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.learning.grow.criteria import CRITERIA
from treerules.learning.grow.layout import MULTIWAY, ONE_VALUE, SUBSET
from treerules.learning.grow.settings import Growth
from treerules.learning.options import LearnOptions
from treerules.learning.prune.cost_complexity import COSTS, Cost
from treerules.learning.prune.pruners import PRUNERS
from treerules.learning.steps import Steps, checked_steps
from treerules.learning.strategy.start import Start
from treerules.model.dataset import Dataset
from treerules.model.evidence import weighted
from treerules.model.features import Target
from treerules.model.policies import MonotonePolicy

# Criterion for classes, way of splitting categories, pruning, and rows per leaf.
DEFAULTS = {
    "auto": ("entropy", "subsets", "ccp", 1),
    "id3": ("entropy", "multiway", "none", 1),
    "c45": ("gain_ratio", "multiway", "ebp", 2),
    "cart": ("gini", "subsets", "ccp", 1),
}
STYLES = {"subsets": SUBSET, "one_vs_rest": ONE_VALUE, "multiway": MULTIWAY}
RARE = 0.1
# With fewer distinct rows than this, folds cannot tell a pattern from chance.
TINY = 30
# The default learner's least rows in a leaf, where the table has enough of them.
ROWS_FOR_A_MEAN, ROWS_FOR_A_RATE = 5, 20
# Beyond either of these, lookahead costs too much.
MAX_ROWS_FOR_SEARCH = 60_000
MAX_CELLS_FOR_SEARCH = 1_000_000
# The default learner charges this share of the description length that C4.5 charges for a cut.
CHOICE_COST = 0.3
# Errors come in whole rows and tie often; a little impurity ranks the ties.
ERRORS_THEN_IMPURITY = Cost(1.0, 0.05)


@dataclass(frozen=True)
class Recipe:
    """The options with every `auto` settled. That is done once, so all folds follow it."""

    options: LearnOptions
    growth: Growth
    prune: str
    objective: str
    is_regression: bool
    policies: tuple[MonotonePolicy, ...]
    is_small: bool
    steps: Steps
    is_tiny: bool = False
    start: Start | None = None

    @property
    def is_strategy(self) -> bool:
        """Whether the rules are more than one tree's, or one list's."""
        return self.start is not None or self.options["actions"] is not None

    @property
    def validates_size(self) -> bool:
        return self.prune == "ccp" and self.options["ccp_alpha"] is None

    @property
    def searches(self) -> bool:
        return self.options["algorithm"] == "auto" and self.validates_size

    @property
    def searches_lists(self) -> bool:
        """Its price comes from the tree's, so the two must measure loss alike."""
        options = self.options
        is_usual = options["criterion"] == options["ccp_cost"] == "auto"
        return self.searches and is_usual and bool(options["simplify"])

    @property
    def looks_ahead(self) -> bool:
        return self.searches and self.is_small

    @property
    def screens(self) -> bool:
        """Whoever asks for no pruning wants the rows fitted as they are."""
        choice = self.options["many_valued"]
        return self.options["prune"] != "none" if choice == "auto" else choice == "screen"

    @property
    def resists_outliers(self) -> bool:
        choice = self.options["outliers"]
        is_wanted = self.validates_size if choice == "auto" else choice == "resist"
        return is_wanted and self.is_regression and not self.growth.criterion.uses_medians

    @property
    def is_scored(self) -> bool:
        asked = self.options["cross_validate"]
        return self.validates_size if asked is None else asked

    @property
    def holds_rows_out(self) -> bool:
        return PRUNERS[self.prune].needs_held_out_rows or self.options["early_stopping"]

    @property
    def seed(self) -> int:
        return self.options["random_state"] or 0

    @property
    def loss(self) -> str:
        """What held-out rows are judged by."""
        for_labels = "log_loss" if self.objective == "scores" else "errors"
        return self.growth.criterion.loss or for_labels

    @property
    def cost(self) -> Cost:
        """What cost-complexity pruning weighs against size."""
        if self.options["ccp_cost"] != "auto":
            return COSTS[self.options["ccp_cost"]]
        if self.objective == "scores" or self.options["ccp_alpha"] is not None:
            return COSTS["impurity"]
        return ERRORS_THEN_IMPURITY if self.searches else COSTS["errors"]

    def ranks_two(self, target: Target) -> bool:
        """Whether the aim is the area under the ROC curve."""
        return self.searches and self.loss == "log_loss" and len(target.labels) == 2

    def for_evidence_in(self, rows: Dataset) -> "Recipe":
        """Allows for how many distinct rows there are."""
        n_cases, growth = rows.n_cases(), self.growth
        if (
            self.searches
            and self.objective == "scores"
            and self.options["min_samples_leaf"] is None
        ):
            least = min(ROWS_FOR_A_MEAN, n_cases // 60)
            if rows.target.labels:
                counts = np.bincount(rows.outcomes)
                n_rarest = counts[counts > 0].min() * n_cases // len(rows)
                least = min(ROWS_FOR_A_RATE, n_cases // 18, int(n_rarest) // 6)
            growth = replace(
                growth, min_samples_leaf=least * len(rows) // n_cases if least > 1 else 1
            )
        return replace(self, growth=growth, is_tiny=self.validates_size and n_cases < TINY)

    @property
    def may_turn_to_scores(self) -> bool:
        is_open = self.options["objective"] == "auto" and self.objective == "labels"
        return is_open and self.validates_size

    def for_scores(self, rows: Dataset) -> "Recipe":
        return replace(
            replace(self, objective="scores").for_evidence_in(rows), is_tiny=self.is_tiny
        )


def recipe_for(dataset: Dataset, options: LearnOptions) -> Recipe:
    target = dataset.target
    criterion, category_splits, prune, min_leaf = DEFAULTS[options["algorithm"]]
    if target.is_number:
        _refuse(
            options["algorithm"] in ("id3", "c45"),
            f"{options['algorithm']} learns classes",
            target.name,
        )
        criterion = "squared_error"
    criterion = criterion if options["criterion"] == "auto" else options["criterion"]
    _refuse(
        CRITERIA[criterion].is_for_numbers != target.is_number,
        f"the criterion {criterion} does not fit",
        target.name,
    )
    if options["category_splits"] != "auto":
        category_splits = options["category_splits"]
    if options["prune"] != "auto":
        prune = options["prune"]
    elif options["ccp_alpha"] is not None or (target.costs and PRUNERS[prune].counts_wrong_labels):
        prune = "ccp"
    _refuse(
        target.is_number and PRUNERS[prune].counts_wrong_labels,
        f"{prune} counts wrong labels",
        target.name,
    )
    label = target.labels[-1] if target.labels else None
    subject = label if options["event"] is None else target.event
    policies = tuple(
        MonotonePolicy(f"monotone_{name}", name, subject, direction > 0)
        for name, direction in _directions(dataset, options["monotonic_cst"]).items()
    )
    # The engine knows only the last label's score.
    monotone = {own.feature: 1 if own.rising == (subject == label) else -1 for own in policies}
    _check_pairs(options, prune, criterion, category_splits, bool(monotone), dataset)
    choice_cost = CHOICE_COST if options["algorithm"] == "auto" else 0.0
    growth = Growth(
        criterion=CRITERIA[criterion],
        category_style=STYLES[category_splits],
        cut_cost=1.0 if options["algorithm"] == "c45" else choice_cost,
        subset_cost=choice_cost,
        max_depth=_depth_limit(options),
        min_samples_split=_rows(options["min_samples_split"], len(dataset)),
        min_samples_leaf=_rows(options["min_samples_leaf"] or min_leaf, len(dataset)),
        min_impurity=options["min_impurity"],
        min_impurity_decrease=options["min_impurity_decrease"],
        min_gain=options["min_gain"],
        monotone=monotone,
    )
    is_small = len(dataset) <= min(
        MAX_ROWS_FOR_SEARCH, MAX_CELLS_FOR_SEARCH // max(1, len(dataset.features))
    )
    objective = _objective(dataset, options)
    steps = checked_steps(dataset, options["steps"])
    return Recipe(options, growth, prune, objective, target.is_number, policies, is_small, steps)


def _refuse(is_wrong: bool, problem: str, target: str) -> None:
    if is_wrong:
        raise TreerulesError(
            f"{problem}, given what the target {target!r} holds; choose another, or set task to "
            "'classification' or 'regression'"
        )


def _check_pairs(
    options: LearnOptions,
    prune: str,
    criterion: str,
    category_splits: str,
    is_monotone: bool,
    dataset: Dataset,
) -> None:
    target, is_multiway = dataset.target, category_splits == "multiway"
    clashes = {
        "ccp_alpha needs prune='ccp'": options["ccp_alpha"] and prune != "ccp",
        "bins need algorithm='id3'": options["bins"] is not None and options["algorithm"] != "id3",
        "id3 cuts numbers at its bins, so give their edges as bins, and no steps": (
            options["algorithm"] == "id3" and options["steps"]
        ),
        "actions go by the event's rate and their shares; leave out class_weight, costs and "
        "objective='labels'": options["actions"]
        and (
            options["class_weight"]
            or options["costs"] is not None
            or options["objective"] == "labels"
        ),
        "id3 gives each category a branch; for other splits use algorithm='cart'": (
            options["algorithm"] == "id3" and not is_multiway
        ),
        f"{prune} counts errors and cannot weigh costs; use prune='ccp' or 'rep'": (
            target.costs and PRUNERS[prune].counts_wrong_labels
        ),
        "monotonic_cst needs a number or two classes as the target": is_monotone
        and len(target.labels) > 2
        and not options["actions"],
        "monotonic_cst needs category_splits='subsets' and not id3 or absolute_error": (
            is_monotone and (is_multiway or CRITERIA[criterion].uses_medians)
        ),
        "raising a subtree could break monotonic_cst; give subtree_raising=False": (
            is_monotone and prune == "ebp" and options["subtree_raising"]
        ),
    }
    for problem, applies in clashes.items():
        if applies:
            raise TreerulesError(problem)


def _rows(amount: float, n_rows: int) -> int:
    return int(amount) if amount >= 1 else math.ceil(amount * n_rows)


def _depth_limit(options: LearnOptions) -> int | None:
    """The least depth that the size limits imply. Tests of one feature can share a condition."""
    limits = [
        options["max_depth"],
        options["max_leaf_nodes"] and options["max_leaf_nodes"] - 1,
        options["max_conditions"] and 3 * options["max_conditions"],
    ]
    return min((limit for limit in limits if limit is not None), default=None)


def _objective(dataset: Dataset, options: LearnOptions) -> str:
    if dataset.target.is_number or options["actions"]:
        return "scores"
    if options["objective"] != "auto" or len(dataset.target.labels) != 2:
        return "labels" if options["objective"] == "auto" else options["objective"]
    mass = weighted(dataset.target, np.bincount(dataset.outcomes, dataset.weights, 2))
    return "scores" if mass.min() < RARE * mass.sum() else "labels"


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
        if (
            direction
            and name in features
            and not (features[name].is_ordered or name in dataset.ranked)
        ):
            raise TreerulesError(
                f"{name!r} is a {features[name].kind} with no order, so it cannot be monotone; "
                f"give ordered={{{name!r}: [lowest, …, highest]}} (--ordered)"
            )
    return {
        name: int(direction) for name, direction in given.items() if direction and name in features
    }
