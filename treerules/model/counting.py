"""Gives rules the counts of the rows that they fire on."""

from dataclasses import replace

import numpy as np

from treerules.model.dataset import Column, Dataset
from treerules.model.evidence import supported_labels, weighted_scores
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import rows_of


def fired_on(ruleset: Ruleset, dataset: Dataset) -> Column:
    """Each row's rule. It is for learning, which has loaded numba already."""
    predictor = Predictor(Program(RuleModel.of(ruleset)), may_interpret=False)
    return predictor.answers(rows_of(dataset)).found


def with_counts(ruleset: Ruleset, fired: Column, dataset: Dataset, refit: bool) -> Ruleset:
    """With `refit`, a rule that has rows also takes their mean, or the label that they support.

    An action is a choice, and stays.

    Scores given outright stay, unless class weights made them or the rule is refitted.
    """
    weights, n_rules = 1.0 if dataset.weights is None else dataset.weights, len(ruleset.rules)
    sums = np.bincount(fired, weights * dataset.outcomes, n_rules)
    return with_totals(ruleset, dataset.tally(fired, n_rules), sums, refit)


def with_totals(ruleset: Ruleset, counts: Column, sums: Column, refit: bool) -> Ruleset:
    """As `with_counts`, from each rule's counts and the sum of its targets."""
    target = ruleset.target

    def updated(rule: Rule, row: list[float], total: float) -> Rule:
        own = tuple(float(f"{count:.12g}") for count in row)
        is_refitted = refit and any(own)
        p = weighted_scores(target, own) if target.class_weights or is_refitted else rule.p
        outcome = rule.outcome
        if is_refitted and target.is_number:
            outcome = float(f"{total / row[0]:.12g}")
        elif is_refitted and not target.actions:
            supported = supported_labels(target, own)
            if not supported[target.labels.index(outcome)]:
                outcome = target.labels[supported.argmax()]
        return replace(rule, outcome=outcome, counts=own, p=p)

    rules = map(updated, ruleset.rules, counts.tolist(), sums.tolist())
    return replace(ruleset, rules=tuple(rules))
