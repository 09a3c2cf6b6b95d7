"""The learner's options."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypedDict

from treerules.common.errors import TreerulesError
from treerules.common.options import (
    NOT_NEGATIVE,
    Allowed,
    Option,
    named_values,
    number_where,
    whole_from,
)
from treerules.learning.grow.criteria import CRITERIA
from treerules.learning.prune.pruners import PRUNERS
from treerules.model.features import Label
from treerules.model.rules import FORMS

Bins = int | Mapping[str, int | Sequence[float | date]]

_ROWS = Allowed(
    "a number of rows, or a fraction between 0 and 1",
    lambda value: whole_from(1).holds(value) or (NOT_NEGATIVE.holds(value) and 0 < value < 1),
)
_FOLDS = Allowed(
    "a whole number from 2, a splitter, or a list of (train, test) rows",
    lambda value: (
        whole_from(2).holds(value)
        or isinstance(value, list | tuple)
        or (hasattr(value, "split") and not isinstance(value, str))
    ),
)


def _rows(amount: float) -> float:
    return int(amount) if amount >= 1 and amount.is_integer() else amount


def _edges(text: str) -> list[float | date]:
    edges = text.split(",")
    return [date.fromisoformat(edge) if edge.count("-") == 2 else float(edge) for edge in edges]


def _bins(entries: list[str]) -> Bins:
    is_count = len(entries) == 1 and entries[0].isdecimal()
    return int(entries[0]) if is_count else named_values(_edges)(entries)


def _class_weights(entries: list[str]) -> str | dict[str, float]:
    return "balanced" if entries == ["balanced"] else named_values(float)(entries)


def _costs(entries: list[str]) -> dict[str, dict[str, float]]:
    costs: dict[str, dict[str, float]] = {}
    for mistake, cost in named_values(float)(entries).items():
        truth, _, said = mistake.partition(":")
        costs.setdefault(truth, {})[said] = cost
    return costs


def _actions(entries: list[str]) -> dict[str, float | None]:
    def share(text: str) -> float:
        return float(Decimal(text.rstrip("% ")) / 100) if text.endswith("%") else float(text)

    pairs = (entry.rsplit("=", 1) if "=" in entry else (entry, "") for entry in entries)
    try:
        actions = {name: share(text.strip()) if text else None for name, text in pairs}
    except InvalidOperation:
        raise ValueError from None
    if len(actions) < len(entries):
        raise TreerulesError("--action names an action twice; give each once")
    return actions


class BinOptions(TypedDict, total=False):
    bins: Annotated[
        Bins | None,
        Option(
            None,
            "How ID3 bins numbers: a count of equal-frequency bins, or each column's edges.",
            metavar="N|COLUMN=EDGE,…",
            from_text=_bins,
        ),
    ]


class _Aims(TypedDict, total=False):
    algorithm: Annotated[
        str,
        Option("auto", "The default learner, or a classic one.", ("auto", "id3", "c45", "cart")),
    ]
    prune: Annotated[
        str, Option("auto", "How to prune; auto is the algorithm's own way.", ("auto", *PRUNERS))
    ]
    objective: Annotated[
        str,
        Option(
            "auto",
            "Right labels, or scores that rank rows; auto takes scores for a rare event.",
            ("auto", "labels", "scores"),
        ),
    ]
    form: Annotated[
        str,
        Option(
            "exclusive",
            "Rules that never overlap, or a shorter list that is tried in order.",
            FORMS,
        ),
    ]
    max_rules: Annotated[
        int | None,
        Option(None, "The best model with at most this many rules.", allowed=whole_from(1)),
    ]
    max_conditions: Annotated[
        int | None, Option(None, "At most this many conditions in a rule.", allowed=whole_from(0))
    ]
    event: Annotated[
        Label | None,
        Option(None, "The label that matters, such as a default or a fraud.", metavar="LABEL"),
    ]
    steps: Annotated[
        Mapping[str, float] | None,
        Option(
            None,
            "Columns whose thresholds must be multiples of a number.",
            flag="--step",
            metavar="COLUMN=STEP",
            from_text=named_values(float),
        ),
    ]
    class_weight: Annotated[
        str | Mapping[Label, float] | None,
        Option(
            None,
            "'balanced', or a weight for each label.",
            metavar="balanced|LABEL=WEIGHT",
            from_text=_class_weights,
        ),
    ]
    costs: Annotated[
        Mapping[Label, Mapping[Label, float]] | Sequence[Sequence[float]] | None,
        Option(
            None,
            "The cost of each mistake, by true and then predicted label; otherwise 1.",
            flag="--cost",
            metavar="TRUE:PREDICTED=COST",
            from_text=_costs,
        ),
    ]
    monotonic_cst: Annotated[
        Mapping[str, int] | Sequence[int] | None,
        Option(
            None,
            "Columns with which the score never falls (1) or never rises (-1): that of `event` if "
            "it is given, and else of the last label.",
            flag="--monotone",
            metavar="COLUMN=1|-1",
            from_text=named_values(int),
        ),
    ]
    weights_as: Annotated[
        str,
        Option("importance", "With counts, a weight of 3 is three rows.", ("importance", "counts")),
    ]
    many_valued: Annotated[
        str,
        Option(
            "auto",
            "Whether a column of many categories must first predict new rows.",
            ("auto", "screen", "keep"),
        ),
    ]
    outliers: Annotated[
        str,
        Option(
            "auto",
            "What to do about extreme values of a number target.",
            ("auto", "resist", "keep"),
        ),
    ]
    simplify: Annotated[bool, Option(True, "Without it, there is one rule for each leaf.")]
    otherwise: Annotated[bool, Option(False, "Fold the bulkiest label into 'otherwise'.")]


class TreeOptions(_Aims, BinOptions, total=False):
    criterion: Annotated[str, Option("auto", "What a split must reduce.", ("auto", *CRITERIA))]
    category_splits: Annotated[
        str,
        Option(
            "auto",
            "How a split divides categories.",
            ("auto", "subsets", "one_vs_rest", "multiway"),
        ),
    ]
    max_depth: Annotated[
        int | None, Option(None, "At most this many splits above a leaf.", allowed=whole_from(0))
    ]
    max_leaf_nodes: Annotated[
        int | None,
        Option(None, "At most this many leaves, largest gains first.", allowed=whole_from(1)),
    ]
    min_samples_split: Annotated[
        float,
        Option(2, "The rows, or their share, needed to split.", allowed=_ROWS, from_text=_rows),
    ]
    min_samples_leaf: Annotated[
        float | None,
        Option(None, "The rows, or their share, needed in a leaf.", allowed=_ROWS, from_text=_rows),
    ]
    min_impurity: Annotated[
        float, Option(0.0, "Do not split a node purer than this.", allowed=NOT_NEGATIVE)
    ]
    min_impurity_decrease: Annotated[
        float,
        Option(0.0, "The least gain, weighted by the node's share of rows.", allowed=NOT_NEGATIVE),
    ]
    min_gain: Annotated[float, Option(0.0, "The least gain at a node.", allowed=NOT_NEGATIVE)]
    early_stopping: Annotated[
        bool, Option(False, "Refuse splits that do not help on held-out rows.")
    ]
    validation_fraction: Annotated[
        float,
        Option(
            1 / 3,
            "The share of rows to hold out for pruning, if no validation rows are given.",
            allowed=number_where("from 0.01 to 0.99", lambda share: 0.009 < share < 0.991),
        ),
    ]
    ccp_alpha: Annotated[
        float | None,
        Option(None, "The price of a leaf; without it, cross-validated.", allowed=NOT_NEGATIVE),
    ]
    ccp_cost: Annotated[
        str,
        Option("auto", "What ccp weighs against size.", ("auto", "errors", "impurity")),
    ]
    cv: Annotated[
        Any,
        Option(
            5,
            "The number of folds; in Python, also a splitter or (train, test) pairs.",
            allowed=_FOLDS,
            typed_as=int,
        ),
    ]
    standard_errors: Annotated[
        float | None,
        Option(None, "Take the smallest tree within this many of the best.", allowed=NOT_NEGATIVE),
    ]
    cross_validate: Annotated[
        bool | None,
        Option(
            None,
            "Score the whole procedure on held-out rows. The command does so by default, and "
            "`learn` does if the size is cross-validated.",
        ),
    ]
    confidence: Annotated[
        float,
        Option(
            0.25,
            "For error-based pruning; lower prunes more.",
            allowed=number_where("above 0 and at most 0.5", lambda level: 1e-9 < level <= 0.5),
        ),
    ]
    subtree_raising: Annotated[
        bool, Option(True, "Let error-based pruning put a branch in its parent's place.")
    ]
    random_state: Annotated[int | None, Option(None, "Chooses other folds.", allowed=whole_from(0))]
    n_jobs: Annotated[
        int | None, Option(None, "Threads; by default, every core.", allowed=whole_from(-math.inf))
    ]


class LearnOptions(TreeOptions, total=False):
    actions: Annotated[
        Mapping[str, float | None] | None,
        Option(
            None,
            "What to do, from the riskiest rows down: each action with its largest share of the "
            "rows, and last the one for all the rest.",
            flag="--action",
            metavar="NAME[=SHARE%]",
            from_text=_actions,
        ),
    ]
