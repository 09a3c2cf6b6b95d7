"""Swap sets: the rows that pass from one decision to another, and how they turned out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treerules.common.arrays import Array
from treerules.model.events import Event, event_of
from treerules.model.features import Label
from treerules.model.rule_model import RuleModel
from treerules.review.tally import Tally

# None where no rule fires.
Outcome = Label | float | None


@dataclass(frozen=True)
class Move:
    """`observed` is the event's rate, or the mean target, in the `n_known` rows that have one.

    It and `share` are by weight.
    """

    old: Outcome
    new: Outcome
    n_rows: int
    share: float
    n_known: int | None = None
    observed: float | None = None


def is_same(old: Outcome, new: Outcome) -> bool:
    return old == new and type(old) is type(new)


def event_among(tally: Tally, model: RuleModel | None) -> Event | None:
    """For the model whose target was read."""
    if model is None or model.target.is_number or not tally.n_known:
        return None
    everywhere = np.zeros(len(tally.weights), np.intp)
    return event_of(
        model, tally.by_label(tally.weights, everywhere, 1, len(model.target.labels))[0, :-1]
    )


def swap_sets(
    outcomes: tuple[list[Outcome], list[Outcome]],
    found: Sequence[Array],
    tally: Tally,
    model: RuleModel | None,
) -> tuple[tuple[Move, ...], tuple[Move, ...]]:
    """Those that move and those that stay, largest first. Cell i had `outcomes[0][found[0][i]]`."""
    distinct = [list({(type(own), own): None for own in listed}) for listed in outcomes]
    places = ({key: at for at, key in enumerate(keys)} for keys in distinct)
    old, new = (
        np.array([place[type(own), own] for own in listed])[index]
        for place, listed, index in zip(places, outcomes, found, strict=True)
    )
    pairs, pair_of = np.unique(old * len(distinct[1]) + new, return_inverse=True)
    event = event_among(tally, model)
    is_told = event is not None or (model is not None and model.target.is_number)
    values = np.where(tally.is_known, tally.truth == event.at if event else tally.truth, 0.0)
    terms = tally.n_rows, tally.n_rows * tally.is_known, tally.weights, tally.known_weights
    sizes, n_known, weights, known, totals = (
        np.bincount(pair_of, own, len(pairs)) for own in (*terms, tally.known_weights * values)
    )
    moves = [
        Move(
            distinct[0][pairs[at] // len(distinct[1])][1],
            distinct[1][pairs[at] % len(distinct[1])][1],
            int(sizes[at]),
            float(weights[at] / (weights.sum() or 1.0)),
            int(n_known[at]) if is_told else None,
            float(totals[at] / known[at]) if is_told and known[at] else None,
        )
        for at in np.argsort(-weights, kind="stable")
    ]
    moved = tuple(move for move in moves if not is_same(move.old, move.new))
    return moved, tuple(move for move in moves if is_same(move.old, move.new))
