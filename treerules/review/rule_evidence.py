"""What labelled rows say about each segment, and whether that has drifted from what is stored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from treerules.common.arrays import Array
from treerules.model.features import Label
from treerules.review.segments import Segment

Z_95 = 1.959963984540054
# In standard errors. High, because every rule is tested and one in twenty would pass 2 by chance.
DRIFT = 3.0
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class RuleEvidence:
    """`observed` is a label's rate, or the mean target; `low` to `high` is its 95% interval.

    That label is the file's event if it has one or has actions, and else the rule's own. `lift` is
    `observed` over the same for all rows. `stored` and `stored_share` come from the file, and
    `drifted` says that either differs from the data by more than chance would.
    """

    rule: str
    outcome: Label | float | None
    n_rows: float
    share: float
    observed: float
    low: float
    high: float
    lift: float
    stored: float | None
    stored_share: float | None
    drifted: bool
    sums: dict[str, float] = field(default_factory=dict)
    # Of a number target.
    quantiles: dict[float, float] = field(default_factory=dict)


def label_evidence(
    segments: Sequence[Segment], counts: Array, labels: Sequence[int]
) -> list[RuleEvidence]:
    """`counts` are by segment and label, and `labels` has the one to look at in each segment."""
    sizes, total = counts.sum(axis=1), float(counts.sum())
    with np.errstate(all="ignore"):
        rates = counts[np.arange(len(counts)), labels] / sizes
        # Wilson's interval, which holds for small rules and for rates near 0 or 1.
        pull = Z_95**2 / sizes
        centre = (rates + pull / 2) / (1 + pull)
        radius = Z_95 * np.sqrt((rates * (1 - rates) + pull / 4) / sizes) / (1 + pull)
        lifts = rates / (counts.sum(axis=0) / total)[list(labels)]
    ends = (centre - radius).clip(0, 1), (centre + radius).clip(0, 1)
    found = _with_shares(segments, sizes, np.column_stack([rates, *ends, lifts]))
    for at, (segment, own) in enumerate(zip(segments, found, strict=True)):
        if segment.counts and (seen := sum(segment.counts)):
            stored = segment.counts[labels[at]] / seen
            drifted = own.drifted or (
                own.n_rows > 0 and _differ(stored, seen, own.observed, own.n_rows)
            )
            found[at] = replace(own, stored=stored, drifted=drifted)
    return found


@dataclass(frozen=True)
class Moments:
    """Of a number, for each segment. `squares` are about the mean."""

    sizes: Array
    means: Array
    squares: Array
    quantiles: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None, segment_of: Array, n: int) -> "Moments":
        mass = np.ones(len(values)) if weights is None else weights
        sizes, quantiles = np.bincount(segment_of, mass, n), np.full((n, len(QUANTILES)), np.nan)
        with np.errstate(all="ignore"):
            means = np.bincount(segment_of, mass * values, n) / sizes
        order = np.argsort(segment_of.astype(np.min_scalar_type(n)), kind="stable")
        stops = np.cumsum(np.bincount(segment_of, minlength=n))
        for at, own in enumerate(np.split(order, stops[:-1])):
            if sizes[at] and weights is None:
                quantiles[at] = np.quantile(values[own], QUANTILES)
            elif sizes[at]:
                quantiles[at] = np.quantile(
                    values[own], QUANTILES, weights=mass[own], method="inverted_cdf"
                )
        squares = np.bincount(segment_of, mass * np.nan_to_num(values - means[segment_of]) ** 2, n)
        return cls(sizes, means, squares, quantiles)


def number_evidence(segments: Sequence[Segment], moments: Moments) -> list[RuleEvidence]:
    sizes, means = moments.sizes, moments.means
    with np.errstate(all="ignore"):
        errors = np.sqrt(moments.squares / (sizes - 1) / sizes)
        lifts = means / (np.nansum(sizes * means) / sizes.sum())
    ends = means - Z_95 * errors, means + Z_95 * errors
    found = _with_shares(segments, sizes, np.column_stack([means, *ends, lifts]))
    for at, (segment, own) in enumerate(zip(segments, found, strict=True)):
        stored, drifted = None if segment.outcome is None else float(segment.outcome), own.drifted
        if stored is not None and own.n_rows >= 5:
            seen = sum(segment.counts or ())
            error = float(errors[at]) * math.sqrt(1 + (own.n_rows / seen if seen else 0))
            drifted |= abs(own.observed - stored) > DRIFT * error + 1e-9 * abs(stored)
        quantiles = dict(zip(QUANTILES, moments.quantiles[at].tolist(), strict=True))
        found[at] = replace(own, stored=stored, drifted=drifted, quantiles=quantiles)
    return found


def _with_shares(segments: Sequence[Segment], sizes: Array, figures: Array) -> list[RuleEvidence]:
    total, stored_total = float(sizes.sum()), sum(sum(own.counts or ()) for own in segments)
    found = []
    for segment, size, row in zip(segments, sizes.tolist(), figures.tolist(), strict=True):
        stored = sum(segment.counts) / stored_total if segment.counts and stored_total else None
        drifted = stored is not None and _differ(stored, stored_total, size / total, total)
        observed, low, high, lift = row
        figures_of = size, size / total, observed, low, high, lift
        found.append(
            RuleEvidence(segment.name, segment.outcome, *figures_of, None, stored, drifted)
        )
    return found


def with_sums(evidence: Sequence[RuleEvidence], sums: Mapping[str, Array]) -> list[RuleEvidence]:
    """`sums` have a number for each segment."""
    return [
        replace(own, sums={name: float(totals[at]) for name, totals in sums.items()})
        if sums
        else own
        for at, own in enumerate(evidence)
    ]


def _differ(one: float, n_one: float, other: float, n_other: float) -> bool:
    """Whether two proportions differ by more than chance would make them."""
    pooled = (one * n_one + other * n_other) / (n_one + n_other)
    error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / n_one + 1 / n_other))
    return abs(one - other) > DRIFT * error + 1e-9
