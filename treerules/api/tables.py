"""A user's table as a model reads it: in batches, with its outcomes, or with its weights."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, notify
from treerules.data.encoding import Encoder
from treerules.data.files import read_batches
from treerules.data.labelled import labelled_set
from treerules.data.options import read_options
from treerules.data.roles import locate, read_weights
from treerules.data.table import Table
from treerules.model.dataset import Dataset
from treerules.model.events import event_of
from treerules.model.features import Feature, Target
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.rows import Rows
from treerules.review.swaps import Truth

Reading = Mapping[str, Any]


def batches(
    table: Any, features: Sequence[Feature], strict: bool, reading: Reading, stream: bool = True
) -> Iterator[Rows]:
    encoder = Encoder(features, strict)
    yield from map(encoder.rows, read_batches(table, read_options(reading), stream))
    encoder.report()


def whole(table: Any, features: Sequence[Feature], reading: Reading, strict: bool = True) -> Rows:
    (rows,) = batches(table, features, strict, reading, stream=False)
    return rows


def weighted_batches(
    table: Any, features: Sequence[Feature], weights: Any, reading: Reading
) -> Iterator[tuple[Rows, Array | None]]:
    encoder = Encoder(features)
    for part in read_batches(table, read_options(reading), isinstance(weights, str | None)):
        own = None if weights is None else read_weights(*locate(part, weights, "weight"))
        yield encoder.rows(part), own
    encoder.report()


def labelled(
    table: Table, features: Sequence[Feature], target: Target, y: Any, weights: Any
) -> Dataset:
    encoder = Encoder(features)
    dataset = labelled_set(table, encoder, target, y, weights)
    encoder.report()
    return dataset


def truth_in(table: Table, models: Sequence[RuleModel], y: Any) -> Truth | None:
    """By the first of the models that can read it. Without `y`, it need not be there."""
    problems = []
    for model in (own for own in models if y is not None or table.find(own.target.name)):
        try:
            rows = labelled_set(table, Encoder([]), model.target, y, is_quiet=True)
        except DataError as problem:
            problems.append(problem)
            continue
        event = event_of(model, rows.tally(np.zeros(len(rows), np.intp), 1)[0])
        if event or model.target.is_number:
            values = np.full(table.n_rows, np.nan)
            known = slice(None) if rows.table_rows is None else rows.table_rows
            values[known] = rows.outcomes == event.at if event else rows.outcomes
            return Truth(values, event)
    if problems and y is not None:
        raise problems[0]
    if problems:
        notify(f"the outcomes are not compared: {problems[0]}")
    return None
