"""Rows counted by what models say of them, from which every measurement is made.

A *cell* is rows that are alike in all that matters. In memory it is one row, and from an engine it
is one line of a GROUP BY.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.data.breakdown import read_amounts, read_groups
from treerules.data.encoding import Encoder
from treerules.data.labelled import read_truth
from treerules.data.roles import locate, read_weights
from treerules.data.table import Table
from treerules.model.features import Category, Target
from treerules.model.language.gaps import gaps_in
from treerules.model.runtime.predictor import Answers, Predictor

NO_GROUPS = (), np.zeros(0, np.intp)


class Request(NamedTuple):
    """With a `target`, its values are `y`, or else the column of its name."""

    target: Target | None = None
    y: Any = None
    weights: Any = None
    by: str | None = None
    sums: Sequence[str] = ()
    # For a number: the quantiles to find in each rule.
    quantiles: Sequence[float] = ()
    # For a number, in an engine: rows with a target outside this range are passed over.
    within: tuple[float, float] | None = None

    @property
    def column(self) -> Any:
        return self.target.name if self.target and self.y is None else self.y


@dataclass(frozen=True)
class Tally:
    """`answers` are each model's. The other arrays but the gaps have an entry for each cell.

    `truth` is a label's number, or the cell's mean. `squares` are those of the weights, and
    `amounts` are weighted. The gaps are by feature of the first model, missing and then unseen:
    `gap_rows` among the rows that have a target, and `gap_weights` among all.
    """

    answers: tuple[Answers, ...]
    n_rows: Array
    weights: Array
    squares: Array
    is_weighted: bool
    truth: Array
    is_known: Array
    gap_rows: Array
    gap_weights: Array
    groups: tuple[Category | None, ...]
    group_of: Array
    amounts: dict[str, Array]
    # For a number, in cells of many rows: the weighted squares about the mean and sizes of the
    # errors, and the quantiles of each rule.
    spreads: Array | None = None
    errors: Array | None = None
    quantiles: Array | None = None

    @cached_property
    def known_weights(self) -> Array:
        return self.weights if self.is_known.all() else np.where(self.is_known, self.weights, 0.0)

    @cached_property
    def n_known(self) -> int:
        return int(self.n_rows[self.is_known].sum())

    @property
    def n_effective(self) -> float:
        """How many rows of equal weight would tell as much (Kish)."""
        return float(self.weights.sum() ** 2 / (self.squares.sum() or 1.0))

    def by_label(self, values: Array, segment_of: Array, n_segments: int, n_labels: int) -> Array:
        """Sums by segment and label, with a last column for the rows that have none."""
        labels = np.where(self.is_known, self.truth, n_labels).astype(np.intp)
        cells = segment_of * (n_labels + 1) + labels
        sums = np.bincount(cells, values, n_segments * (n_labels + 1))
        return sums.reshape(n_segments, n_labels + 1).astype(np.float64)


def tally_of(
    table: Table, predictors: Sequence[Predictor], request: Request, threads: int
) -> Tally:
    ones = np.ones(table.n_rows)
    truth, is_known = np.zeros(table.n_rows), np.zeros(table.n_rows, np.bool_)
    if request.target:
        truth, is_known = read_truth(table, request.target, request.y)
    weights = (
        ones if request.weights is None else read_weights(*locate(table, request.weights, "weight"))
    )
    encoders = [Encoder(own.program.features) for own in predictors]
    encoded = [encoder.rows(table) for encoder in encoders]
    marks = [own for f in encoders[0].features for own in gaps_in(f, encoded[0].column(f.name))]
    for encoder in encoders:
        encoder.report()
    groups, group_of = read_groups(table, request.by) if request.by else NO_GROUPS
    return Tally(
        tuple(own.answers(rows, threads) for own, rows in zip(predictors, encoded, strict=True)),
        ones,
        weights,
        weights if weights is ones else weights**2,
        weights is not ones,
        truth,
        is_known,
        np.array([np.count_nonzero(own & is_known) for own in marks]).reshape(-1, 2),
        np.array([weights[own].sum() for own in marks]).reshape(-1, 2),
        groups,
        group_of,
        {name: weights * read_amounts(table, table.require(name)) for name in request.sums},
    )
