"""Segments from the riskiest down, with the share of rows and of events that they add up to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from treerules.common.arrays import Array
from treerules.model.events import Event
from treerules.model.runtime.program import Program
from treerules.review.rule_evidence import Counts, RuleEvidence, label_evidence
from treerules.review.segments import Segment


@dataclass(frozen=True)
class Band(RuleEvidence):
    """Its rates are the event's, among the `n_known` rows that have an outcome.

    Its shares are of all the rows. The cumulative ones include every band above it.
    """

    n_known: float = 0.0
    n_events: float = 0.0
    event_share: float = 0.0
    cumulative_share: float = 0.0
    cumulative_event_share: float = 0.0
    event_sums: dict[str, float] = field(default_factory=dict)


def bands_of(
    segments: Sequence[Segment], counts: Counts, event: Event, order: Sequence[int]
) -> tuple[Band, ...]:
    evidence = label_evidence(segments, counts, [event.at] * len(segments), with_unknown=True)
    events, sizes = counts.weights[list(order), event.at], counts.weights[list(order)].sum(axis=1)
    all_events = events.sum() or math.nan
    figures = (
        events,
        events / all_events,
        sizes.cumsum() / sizes.sum(),
        events.cumsum() / all_events,
    )
    return tuple(
        Band(
            **vars(evidence[at]),
            n_known=float(counts.known[at].sum()),
            n_events=n_events,
            event_share=share,
            cumulative_share=rows_so_far,
            cumulative_event_share=events_so_far,
            event_sums={name: float(own[at, event.at]) for name, own in counts.amounts.items()},
        )
        for at, (n_events, share, rows_so_far, events_so_far) in zip(
            order, np.column_stack(figures).tolist(), strict=True
        )
    )


def ranking_scores(program: Program, scores: Array, event: Event) -> Array:
    """How the file ranks its rules, from their scores for each label.

    A rule with none takes the mean of those with its action. If one is still left, only the
    actions rank, the first highest.
    """
    ranking, actions = scores[:, event.at].copy(), program.members[0].outcomes
    for action in np.unique(actions[np.isnan(ranking)]) if program.target.actions else ():
        if not len(known := ranking[(actions == action) & ~np.isnan(ranking)]):
            return -actions
        ranking[(actions == action) & np.isnan(ranking)] = known.mean()
    return np.asarray(ranking)


def riskiest_first(ranking: Array, counts: Array, event: Event) -> list[int]:
    """By the file's own ranking, so that the table shows what using it would catch."""
    rates = counts[:, event.at] / np.maximum(counts.sum(axis=1), 1e-300)
    return list(np.lexsort((-rates, -ranking)).tolist())
