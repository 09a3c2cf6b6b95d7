"""Reads rows whose answers are known, to measure an existing model on."""

import numpy as np

from treerules.common.errors import DataError, did_you_mean, notify
from treerules.common.wording import plural
from treerules.data.categories import spelling_key
from treerules.data.distinct import Distinct
from treerules.data.encoding import Encoder
from treerules.data.ordered import read_ordered
from treerules.data.roles import locate, read_weights
from treerules.data.table import Table
from treerules.model.dataset import Column, Dataset
from treerules.model.features import Feature, Kind, Target


def read_truth(table: Table, target: Target, outcomes: object = None) -> tuple[Column, Column]:
    """Each row's label, by number, or its value; and which rows have one."""
    source, name = locate(table, target.name if outcomes is None else outcomes, "target")
    if target.is_number:
        truth = read_ordered(source, name, Feature(name, Kind.NUMBER)).astype(np.float64)
        if (infinite := np.isinf(truth)).any():
            place = source.place(name, int(np.argmax(infinite)))
            raise DataError(f"{place}: the target is infinite; correct or empty the cell")
        usable = ~np.isnan(truth)
    else:
        column = Distinct(source, name)
        # Learning takes the spellings of a label as one, so this must too.
        by_key = {spelling_key(label): label for label in target.labels if isinstance(label, str)}
        texts = [
            text
            for text in column.values.to_pylist()
            if isinstance(text, str) and text not in target.labels
        ]
        spellings = tuple(
            (text, by_key[key]) for text in texts if (key := spelling_key(text)) in by_key
        )
        labels = Feature(name, Kind.CATEGORY, target.labels, spellings)
        truth = Encoder([labels]).codes(column, labels)
        is_blank = [
            not str(own).strip() and own not in target.labels for own in column.values.to_pylist()
        ]
        truth[column.spread(np.array(is_blank, np.bool_), False)] = labels.missing_code
        if (unknown := truth == labels.other_code).any():
            place, value = column.first(np.arange(len(column)) == column.index[np.argmax(unknown)])
            remedy = did_you_mean(value, target.labels) or f"; its labels are {list(target.labels)}"
            if unknown.all() and not target.actions:
                remedy += ". If those are things to do, declare them as 'actions' in the rule file"
            raise DataError(f"{place}: the model has no label {value!r}{remedy}")
        usable = truth != labels.missing_code
    return truth, usable


def require_some(usable: Column, table: Table, target: Target, outcomes: object) -> str:
    """Gives the name of the column."""
    source, name = locate(table, target.name if outcomes is None else outcomes, "target")
    if not usable.any():
        raise DataError(f"{source.place(name)}: no row has a target to compare with")
    return name


def labelled_set(
    table: Table, encoder: Encoder, target: Target, outcomes: object = None, weights: object = None
) -> Dataset:
    """The rows that have a target, which is the model's own column unless `outcomes` is given."""
    truth, usable = read_truth(table, target, outcomes)
    name = require_some(usable, table, target, outcomes)
    if dropped := int((~usable).sum()):
        notify(f"left out {plural(dropped, 'row')} with no {name!r}")
    row_weights = None if weights is None else read_weights(*locate(table, weights, "weight"))
    dataset = Dataset(
        tuple(encoder.features), tuple(encoder.encode(table)), target, truth, row_weights
    )
    return dataset if usable.all() else dataset.take(np.flatnonzero(usable))
