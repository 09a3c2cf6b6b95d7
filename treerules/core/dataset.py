"""A table encoded for learning."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treerules.core.features import Feature, Target

# Positions (float32 or float64, NaN if missing) or integer codes, as `features` defines them.
# It may be a strided, read-only view of the user's own memory.
Column = NDArray[Any]

MAX_LABELS = 2048
# A reason for leaving a column out.
IDENTIFIER = "it looks like an identifier"


@dataclass(frozen=True)
class Dataset:
    """`outcomes` are indices into the target's labels, or finite float64 numbers.

    `weights` are positive. `ranked` names the category features whose declared order has meaning.
    `left_out` gives the reason for each column that is not a feature.
    """

    features: tuple[Feature, ...]
    columns: tuple[Column, ...]
    target: Target
    outcomes: Column
    weights: NDArray[np.float64] | None = None
    ranked: frozenset[str] = frozenset()
    left_out: dict[str, str] = field(default_factory=dict)
    # Where each row stood in the table, if some were dropped.
    table_rows: Column | None = None

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: Column) -> "Dataset":
        return replace(
            self,
            columns=tuple(column[rows] for column in self.columns),
            outcomes=self.outcomes[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def tally(self, groups: Column, n_groups: int) -> NDArray[np.float64]:
        """The weight of rows in each group by label, or in one column for a number target."""
        width = len(self.target.labels) or 1
        cells = groups if self.target.is_number else groups.astype(np.int64) * width + self.outcomes
        counts = np.bincount(cells, self.weights, n_groups * width)
        return counts.reshape(n_groups, width).astype(np.float64)
