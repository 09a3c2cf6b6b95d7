"""The parts into which a model divides rows: its rules, its decisions, or bands of its score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.model.events import Event
from treerules.model.features import Label, Target
from treerules.model.rules import Ruleset

N_BANDS = 10


class Segment(NamedTuple):
    """`counts` are those that the file stores for it, if it does."""

    name: str
    outcome: Label | float | None
    counts: tuple[float, ...] | None = None


def rule_segments(ruleset: Ruleset) -> list[Segment]:
    return [Segment(rule.name, rule.outcome, rule.counts) for rule in ruleset.rules]


def decision_segments(target: Target, rules: Sequence[Segment]) -> list[Segment]:
    """In the order of `decisions`. They have counts if all the rules do."""
    totals: dict[Any, Array] = {own: np.zeros(len(target.labels)) for own in target.decisions}
    is_counted = bool(rules) and all(rule.counts for rule in rules)
    for rule in rules if is_counted and totals else ():
        totals[rule.outcome] += np.array(rule.counts)
    return [
        Segment(str(own), own, tuple(counts.tolist()) if is_counted else None)
        for own, counts in totals.items()
    ]


def severest_first(target: Target, event: Event | None) -> list[int]:
    """Of the decisions. Actions are declared in that order; of labels, the event leads."""
    places = range(len(target.decisions))
    return list(places) if target.actions or not event else sorted(places, key=event.at.__ne__)


def band_edges(scores: Array, weights: Array) -> Array:
    """They divide the rows into tenths, as nearly as keeping equal scores together allows."""
    shares = np.arange(1, N_BANDS) / N_BANDS
    edges = np.unique(np.quantile(scores, shares, weights=weights, method="inverted_cdf"))
    return np.asarray(edges[edges < scores.max()])


def band_segments(edges: Array) -> list[Segment]:
    """From the lowest up, as `np.searchsorted` numbers them."""
    digits = next(n for n in range(3, 18) if len({f"{e:.{n}g}" for e in edges}) == len(edges))
    texts = [f"{edge:.{digits}g}" for edge in edges.tolist()]
    between = [f"{low} to {high}" for low, high in zip(texts, texts[1:], strict=False)]  # noqa: RUF007
    names = [f"up to {texts[0]}", *between, f"above {texts[-1]}"] if texts else ["all"]
    return [Segment(name, None) for name in names]
