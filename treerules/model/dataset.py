"""A table encoded for learning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treerules.model.features import Feature, Target

# Positions (float32 or float64, NaN if missing) or integer codes, as `features` defines them.
# It may be a strided, read-only view of the user's own memory.
Column = NDArray[Any]

MAX_LABELS = 2048


class LeftOut(StrEnum):
    """The usual reasons for which a column is not a feature."""

    IGNORED = "ignored"
    EMPTY = "it is empty"
    CONSTANT = "it is constant"
    IDENTIFIER = "it looks like an identifier"
    NO_USE = "its many values do not help to predict new rows"


@dataclass(frozen=True)
class Dataset:
    """`outcomes` are indices into the target's labels, or finite float64 numbers.

    `weights` are positive. `ranked` names the category features whose declared order has meaning.
    `left_out` gives the reason for each column that is not a feature. Rows with the same number in
    `groups` stay on one side of any fold, and `copies` says how many times each row is there.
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
    groups: Column | None = None
    copies: Column | None = None
    # The identifier columns that repeat, numbered as `groups` are when they are given.
    identifiers: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: Column) -> "Dataset":
        def taken(column: Column | None) -> Column | None:
            return None if column is None else column[rows]

        return replace(
            self,
            columns=tuple(column[rows] for column in self.columns),
            outcomes=self.outcomes[rows],
            weights=taken(self.weights),
            table_rows=taken(self.table_rows),
            groups=taken(self.groups),
            copies=taken(self.copies),
            identifiers={name: column[rows] for name, column in self.identifiers.items()},
        )

    def with_features(self, indices: Sequence[int]) -> "Dataset":
        return replace(
            self,
            features=tuple(self.features[at] for at in indices),
            columns=tuple(self.columns[at] for at in indices),
        )

    def encoded_for(self, features: Sequence[Feature]) -> "Dataset":
        """With just these features, which may list fewer categories; the rest become `other`."""
        place, columns = {feature.name: at for at, feature in enumerate(self.features)}, []
        for feature in features:
            own, column = self.features[place[feature.name]], self.columns[place[feature.name]]
            if own.categories != feature.categories:
                codes = [feature.codes.get(value, feature.other_code) for value in own.categories]
                column = np.array([*codes, feature.other_code, feature.missing_code], np.int32)[
                    column
                ]
            columns.append(column)
        return replace(self, features=tuple(features), columns=tuple(columns))

    def n_cases(self, rows: Column | slice = slice(None)) -> int:
        """How many rows' worth of evidence there is, since a copy adds none."""
        if self.copies is None:
            return len(self.outcomes[rows])
        return max(1, round(float((1 / self.copies[rows]).sum())))

    def tally(self, groups: Column, n_groups: int) -> NDArray[np.float64]:
        """The weight of rows in each group by label, or in one column for a number target."""
        width = len(self.target.labels) or 1
        cells = groups if self.target.is_number else groups.astype(np.int64) * width + self.outcomes
        counts = np.bincount(cells, self.weights, n_groups * width)
        return counts.reshape(n_groups, width).astype(np.float64)
