"""Gives rules the counts of the rows that they fire on."""

from dataclasses import replace

import numpy as np

from treerules.model.dataset import Column, Dataset
from treerules.model.evidence import supported_labels, weighted_scores
from treerules.model.rules import Rule, Ruleset


def with_counts(ruleset: Ruleset, fired: Column, dataset: Dataset, refit: bool) -> Ruleset:
    """With `refit`, a rule that has rows also takes their mean, or the label that they support.

    Scores given outright stay, unless class weights made them or the rule is refitted.
    """
    target = ruleset.target
    counts = dataset.tally(fired, len(ruleset.rules))
    weights = 1.0 if dataset.weights is None else dataset.weights
    sums = np.bincount(fired, weights * dataset.outcomes, len(ruleset.rules))

    def updated(rule: Rule, row: list[float], total: float) -> Rule:
        own = tuple(float(f"{count:.12g}") for count in row)
        is_refitted = refit and any(own)
        p = weighted_scores(target, own) if target.class_weights or is_refitted else rule.p
        outcome = rule.outcome
        if is_refitted and target.is_number:
            outcome = float(f"{total / row[0]:.12g}")
        elif is_refitted:
            supported = supported_labels(target, own)
            if not supported[target.labels.index(outcome)]:
                outcome = target.labels[supported.argmax()]
        return replace(rule, outcome=outcome, counts=own, p=p)

    rules = map(updated, ruleset.rules, counts.tolist(), sums.tolist())
    return replace(ruleset, rules=tuple(rules))
