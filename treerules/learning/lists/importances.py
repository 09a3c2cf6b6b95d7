"""How much each feature matters in a list."""

import numpy as np

from treerules.model.evidence import weighted
from treerules.model.rules import Ruleset


def list_importances(ruleset: Ruleset) -> dict[str, float]:
    """Each rule removes some impurity from the rows that reach it, which its features share.

    That is entropy for labels, and squared error for a number.
    """
    rules, target = ruleset.rules, ruleset.target
    own = weighted(target, [rule.counts or () for rule in rules])
    if target.is_number:
        own = np.column_stack([own[:, 0], own[:, 0] * [rule.outcome for rule in rules]])
    reaching = np.cumsum(own[::-1], axis=0)[::-1]
    if target.is_number:
        alone, together = (t[:, 1] ** 2 / np.maximum(t[:, 0], 1e-300) for t in (own, reaching))
    else:
        alone, together = (
            (t * np.log((t + 1e-300) / (t.sum(axis=1, keepdims=True) + 1e-300))).sum(axis=1)
            for t in (own, reaching)
        )
    gains = np.maximum(alone[:-1] + together[1:] - together[:-1], 0.0)
    shares = dict.fromkeys(ruleset.feature_named, 0.0)
    for rule, gain in zip(rules, (gains / (gains.sum() or 1.0)).tolist(), strict=False):
        for condition in rule.conditions:
            shares[condition.feature] += gain / len(rule.conditions)
    return shares
