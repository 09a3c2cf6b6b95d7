"""The memory that the list search works in.

Values are reduced to *bins*, and a rule marks the bins that it allows. Each rule has a *slot*.
"""

from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array

LABELS, SCORES, NUMBERS = range(3)
# The slots of `otherwise`, and of the rule that is being drafted.
OTHERWISE, DRAFT = 0, 1

SETTINGS = np.dtype(
    [(name, "i8") for name in ("aim", "max_rules", "max_comparisons", "n_moves")]
    # `price` is that of a comparison, and `value_price` of each further category that it lists.
    + [(name, "f8") for name in ("price", "value_price", "temperature", "row_weight", "min_weight")]
)
# The first `n_ordered` of its bins are in order. A `direction` is a monotone constraint's.
BINNED = np.dtype(
    [(name, "i8") for name in ("start", "n_bins", "n_ordered", "is_set", "direction")]
)


class Task(NamedTuple):
    """The rows' bins are there by feature and by row. `costs` are by true and predicted label."""

    settings: Array
    features: Array
    by_feature: Array
    by_row: Array
    labels: Array
    targets: Array
    weights: Array
    costs: Array
    prior: Array


class RuleList(NamedTuple):
    """`order` has the `size[0]` slots in use, then `OTHERWISE`, then the free ones.

    By slot: its `place` in that order, the bins `allowed`, each feature's `comparisons` and
    `prices`, a bit for each row that it `matches`, and the `sums` of the rows that it answers.
    `says` is the number that it predicts, or what it loses on each label. By row: the slot that
    `fires`.
    """

    size: Array
    order: Array
    place: Array
    allowed: Array
    comparisons: Array
    prices: Array
    matches: Array
    sums: Array
    says: Array
    fires: Array


class Workbench(NamedTuple):
    """`without` is what fires on each row once a rule is taken out.

    The draft matters to `rows`, of which each has its `gains` and the conditions that it `fails`.
    `failed` is the sum of those conditions' features.
    """

    without: Array
    rows: Array
    gains: Array
    fails: Array
    failed: Array
    histogram: Array
    proposal: Array
    random: Array
