"""Which label is the event that rates, lift, gains and colours refer to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treerules.common.errors import TreerulesError
from treerules.model.features import Label, Target
from treerules.model.rule_model import RuleModel


class Event(NamedTuple):
    """One that `is_assumed` is the rarer of two labels, and outputs must say so."""

    at: int
    label: Label
    is_assumed: bool


def with_event(target: Target, given: object) -> Target:
    if target.is_number:
        raise TreerulesError(
            f"{target.name!r} is a number, so it has no event or actions; if its values are "
            "labels, give task='classification' (--task classification)"
        )
    return replace(target, event=target.labels[target.index_of(given, "event")])


def event_in(target: Target, totals: ArrayLike = ()) -> Event | None:
    """`totals` are the rows of each label. Of two that are equally common, it is the second."""
    if target.event is not None:
        return Event(target.labels.index(target.event), target.event, False)
    if len(target.labels) != 2 or not np.any(totals):
        return None
    first, second = np.asarray(totals).tolist()
    at = int(second <= first)
    return Event(at, target.labels[at], True)


def event_of(model: RuleModel, totals: ArrayLike = ()) -> Event | None:
    """The file's own counts come before a table's, so that every table has the same event."""
    stored = [] if model.link.adds else [r.counts for r in model.rulesets[0].rules if r.counts]
    return event_in(model.target, np.sum(stored, axis=0) if np.any(stored) else totals)
