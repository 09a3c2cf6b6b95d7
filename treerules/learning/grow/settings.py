"""What kind of tree to grow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from treerules.learning.grow.criteria import Criterion
from treerules.learning.grow.layout import SUBSET


@dataclass(frozen=True)
class Growth:
    """`category_style` is SUBSET, ONE_VALUE or MULTIWAY. `monotone` maps names to 1 or -1.

    `cut_cost` and `subset_cost` charge a split for the choices it was picked from, in bits of gain
    per bit of choice. A split on one of the `screened` features must gain more than chance could
    with so many categories. `min_errors` and `min_total_impurity`, which a node needs to be split,
    are measured against the whole tree's weight.
    """

    criterion: Criterion
    category_style: int = SUBSET
    cut_cost: float = 0.0
    subset_cost: float = 0.0
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity: float = 0.0
    min_impurity_decrease: float = 0.0
    min_gain: float = 0.0
    min_errors: float = 0.0
    min_total_impurity: float = 0.0
    monotone: Mapping[str, int] = field(default_factory=dict)
    screened: frozenset[str] = frozenset()
