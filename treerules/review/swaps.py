"""Swap sets: the rows that pass from one decision to another, and how they turned out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.model.events import Event
from treerules.model.features import Label

# None where no rule fires.
Outcome = Label | float | None


class Truth(NamedTuple):
    """For each row: 1 for the event and else 0, or a number target; NaN if it is not known."""

    values: Array
    event: Event | None


@dataclass(frozen=True)
class Move:
    """`observed` is the event's rate, or the mean target, in the `n_known` rows that have one."""

    old: Outcome
    new: Outcome
    n_rows: int
    n_known: int | None = None
    observed: float | None = None


def is_same(old: Outcome, new: Outcome) -> bool:
    return old == new and type(old) is type(new)


def swap_sets(
    outcomes: tuple[list[Outcome], list[Outcome]], found: tuple[Array, Array], truth: Truth | None
) -> tuple[tuple[Move, ...], tuple[Move, ...]]:
    """Those that move and those that stay, largest first. Row i had `outcomes[0][found[0][i]]`."""
    distinct = [list({(type(own), own): None for own in listed}) for listed in outcomes]
    places = ({key: at for at, key in enumerate(keys)} for keys in distinct)
    old, new = (
        np.array([place[type(own), own] for own in listed])[index]
        for place, listed, index in zip(places, outcomes, found, strict=True)
    )
    pairs, pair_of, sizes = np.unique(
        old * len(distinct[1]) + new, return_inverse=True, return_counts=True
    )
    values = np.full(len(old), np.nan) if truth is None else truth.values
    known, totals = (
        np.bincount(pair_of, own, len(pairs)) for own in (values == values, np.nan_to_num(values))
    )
    moves = [
        Move(
            distinct[0][pairs[at] // len(distinct[1])][1],
            distinct[1][pairs[at] % len(distinct[1])][1],
            int(sizes[at]),
            None if truth is None else int(known[at]),
            float(totals[at] / known[at]) if known[at] else None,
        )
        for at in np.argsort(-sizes, kind="stable")
    ]
    moved = tuple(move for move in moves if not is_same(move.old, move.new))
    return moved, tuple(move for move in moves if is_same(move.old, move.new))
