"""What labelled rows say about each segment, and whether that has drifted from what is stored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.model.features import Label
from treerules.review.segments import Segment
from treerules.review.tally import Tally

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


class Counts(NamedTuple):
    """By segment and label: the weights, their squares, and each amount.

    The last column is for the rows with no label.
    """

    weights: Array
    squares: Array
    amounts: dict[str, Array]

    @property
    def known(self) -> Array:
        return self.weights[:, :-1]

    def by(self, segment_of: Array, n_segments: int) -> "Counts":
        def added(table: Array) -> Array:
            return np.column_stack([np.bincount(segment_of, own, n_segments) for own in table.T])

        amounts = {name: added(own) for name, own in self.amounts.items()}
        return Counts(added(self.weights), added(self.squares), amounts)


def label_evidence(
    segments: Sequence[Segment], counts: Counts, labels: Sequence[int], with_unknown: bool
) -> list[RuleEvidence]:
    """`labels` has the one to look at in each segment. Rows with none may count in the shares."""
    known, shown = counts.known.sum(axis=1), slice(None if with_unknown else -1)
    with np.errstate(all="ignore"):
        rates = counts.known[np.arange(len(known)), labels] / known
        rows_per_weight = known / counts.squares[:, :-1].sum(axis=1)
        sizes = known * rows_per_weight
        # Wilson's interval, which holds for small rules and for rates near 0 or 1.
        pull = Z_95**2 / sizes
        centre = (rates + pull / 2) / (1 + pull)
        radius = Z_95 * np.sqrt((rates * (1 - rates) + pull / 4) / sizes) / (1 + pull)
        lifts = rates / (counts.known.sum(axis=0) / known.sum())[list(labels)]
    ends = (centre - radius).clip(0, 1), (centre + radius).clip(0, 1)
    figures = np.column_stack([rates, *ends, lifts])
    found = _with_shares(
        segments, counts.weights[:, shown].sum(axis=1), counts.squares[:, shown].sum(), figures
    )
    # Where some rows have no outcome, the share of the others says little.
    has_all = with_unknown or not counts.weights[:, -1].any()
    for at, (segment, own) in enumerate(zip(segments, found, strict=True)):
        stored, drifted = None, own.drifted and has_all
        if segment.counts and (seen := sum(segment.counts)):
            stored = segment.counts[labels[at]] / seen
            n_stored = seen * rows_per_weight[at]
            drifted |= bool(known[at] and _differ(stored, n_stored, own.observed, sizes[at]))
        found[at] = replace(own, stored=stored, drifted=drifted)
    return with_sums(
        found, {name: own[:, shown].sum(axis=1) for name, own in counts.amounts.items()}
    )


@dataclass(frozen=True)
class Moments:
    """Of a number, for each segment. `spreads` are weighted squares about the mean, and `squares`
    those of the weights.
    """

    sizes: Array
    squares: Array
    means: Array
    spreads: Array

    @classmethod
    def of(cls, tally: Tally, segment_of: Array, n: int) -> "Moments":
        weights, truth = tally.known_weights, np.where(tally.is_known, tally.truth, 0.0)
        sizes = np.bincount(segment_of, weights, n)
        with np.errstate(all="ignore"):
            means = np.bincount(segment_of, weights * truth, n) / sizes
        spreads = weights * np.nan_to_num(truth - means[segment_of]) ** 2
        spreads += 0.0 if tally.spreads is None else tally.spreads
        squares = np.bincount(segment_of, tally.squares * tally.is_known, n)
        return cls(sizes, squares, means, np.bincount(segment_of, spreads, n))


def quantiles_of(tally: Tally, segment_of: Array, n: int) -> Array:
    """For cells of one row each. Between rows of equal weight, they are interpolated."""
    rows = np.flatnonzero(tally.known_weights)
    order = rows[np.argsort(segment_of[rows].astype(np.min_scalar_type(n)), kind="stable")]
    stops, found = (
        np.cumsum(np.bincount(segment_of[rows], minlength=n)),
        np.full((n, len(QUANTILES)), np.nan),
    )
    for at, own in enumerate(np.split(order, stops[:-1])):
        if len(own) and tally.is_weighted:
            found[at] = np.quantile(
                tally.truth[own], QUANTILES, weights=tally.weights[own], method="inverted_cdf"
            )
        elif len(own):
            found[at] = np.quantile(tally.truth[own], QUANTILES)
    return found


def number_evidence(
    segments: Sequence[Segment], moments: Moments, quantiles: Array
) -> list[RuleEvidence]:
    sizes, means = moments.sizes, moments.means
    with np.errstate(all="ignore"):
        n_rows = sizes**2 / moments.squares
        errors = np.sqrt(moments.spreads / sizes / (n_rows - 1))
        overall = np.nansum(sizes * means) / sizes.sum()
        lifts = means / (overall if overall > 0 else np.nan)
    figures = np.column_stack([means, means - Z_95 * errors, means + Z_95 * errors, lifts])
    found = _with_shares(segments, sizes, moments.squares.sum(), figures)
    for at, (segment, own) in enumerate(zip(segments, found, strict=True)):
        stored, drifted = None if segment.outcome is None else float(segment.outcome), own.drifted
        if stored is not None and n_rows[at] >= 5:
            seen = sum(segment.counts or ())
            error = float(errors[at]) * math.sqrt(1 + (own.n_rows / seen if seen else 0))
            drifted |= abs(own.observed - stored) > DRIFT * error + 1e-9 * abs(stored)
        named = dict(zip(QUANTILES, quantiles[at].tolist(), strict=True))
        found[at] = replace(own, stored=stored, drifted=drifted, quantiles=named)
    return found


def _with_shares(
    segments: Sequence[Segment], sizes: Array, squares: float, figures: Array
) -> list[RuleEvidence]:
    """Stored counts are taken to be in the same weights as these rows."""
    total, stored_total = float(sizes.sum()), sum(sum(own.counts or ()) for own in segments)
    is_counted, rows_per_weight = (
        stored_total and all(own.counts for own in segments),
        total / squares,
    )
    found = []
    for segment, size, row in zip(segments, sizes.tolist(), figures.tolist(), strict=True):
        stored = sum(segment.counts or ()) / stored_total if is_counted else None
        drifted = stored is not None and _differ(
            stored, stored_total * rows_per_weight, size / total, total * rows_per_weight
        )
        observed, low, high, lift = row
        own = size, size / total, observed, low, high, lift
        found.append(RuleEvidence(segment.name, segment.outcome, *own, None, stored, drifted))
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
    return bool(abs(one - other) > DRIFT * error + 1e-9)
