"""What labelled rows say about each rule, and whether that has drifted from what is stored."""

import math
from dataclasses import dataclass

import numpy as np

from treerules.common.arrays import Array
from treerules.model.dataset import Dataset
from treerules.model.features import Label
from treerules.model.rules import Ruleset

Z_95 = 1.959963984540054
# In standard errors. High, because every rule is tested and one in twenty would pass 2 by chance.
DRIFT = 3.0


@dataclass(frozen=True)
class RuleEvidence:
    """`observed` is the rule's precision, or the mean target; `low` to `high` is its 95% interval.

    `lift` is that over the same for all rows. `stored` and `stored_share` come from the file, and
    `drifted` says that either differs from the data by more than chance would.
    """

    rule: str
    outcome: Label | float
    n_rows: float
    share: float
    observed: float
    low: float
    high: float
    lift: float
    stored: float | None
    stored_share: float | None
    drifted: bool


def rule_evidence(
    ruleset: Ruleset, dataset: Dataset, fired: Array, weights: Array
) -> tuple[RuleEvidence, ...]:
    target, rules = ruleset.target, ruleset.rules
    total, sizes = float(weights.sum()), np.bincount(fired, weights, len(rules))
    if target.labels:
        own = np.array([target.labels.index(rule.outcome) for rule in rules])
        values = (dataset.outcomes == own[fired]).astype(np.float64)
        overall = (np.bincount(dataset.outcomes, weights, len(target.labels)) / total)[own]
    else:
        values = dataset.outcomes
        overall = np.full(len(rules), np.average(values, weights=weights))
    with np.errstate(all="ignore"):
        means = np.bincount(fired, weights * values, len(rules)) / sizes
        if target.labels:
            # Wilson's interval, which holds for small rules and for precisions near 1.
            pull = Z_95**2 / sizes
            centre = (means + pull / 2) / (1 + pull)
            radius = Z_95 * np.sqrt((means * (1 - means) + pull / 4) / sizes) / (1 + pull)
        else:
            squares = np.bincount(fired, weights * (values - means[fired]) ** 2, len(rules))
            centre, radius = means, Z_95 * np.sqrt(squares / (sizes - 1) / sizes)
        table = np.column_stack(
            [sizes, sizes / total, means, centre - radius, centre + radius, means / overall]
        )
    stored_total = sum(sum(rule.counts or ()) for rule in rules)
    evidence = []
    for rule, (size, share, mean, low, high, lift) in zip(rules, table.tolist(), strict=True):
        seen = sum(rule.counts or ())
        stored = float(rule.outcome) if target.is_number else None
        stored_share = seen / stored_total if rule.counts and stored_total else None
        drifted = stored_share is not None and _differ(stored_share, stored_total, share, total)
        if target.labels and rule.counts and seen:
            stored = rule.counts[target.labels.index(rule.outcome)] / seen
            drifted |= size > 0 and _differ(stored, seen, mean, size)
        elif stored is not None and size >= 5:
            error = (high - low) / 2 / Z_95 * math.sqrt(1 + (size / seen if seen else 0))
            drifted |= abs(mean - stored) > DRIFT * error + 1e-9 * abs(stored)
        evidence.append(
            RuleEvidence(
                rule.name,
                rule.outcome,
                size,
                share,
                mean,
                low,
                high,
                lift,
                stored,
                stored_share,
                drifted,
            )
        )
    return tuple(evidence)


def _differ(one: float, n_one: float, other: float, n_other: float) -> bool:
    """Whether two proportions differ by more than chance would make them."""
    pooled = (one * n_one + other * n_other) / (n_one + n_other)
    return (
        abs(one - other)
        > DRIFT * math.sqrt(max(pooled * (1 - pooled), 0) * (1 / n_one + 1 / n_other)) + 1e-9
    )
