"""Gives rules the counts of another table."""

from dataclasses import replace

import numpy as np

from treerules.model.dataset import Dataset
from treerules.model.evidence import supported_labels, weighted_scores
from treerules.model.rule_model import Member, RuleModel
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.rows import rows_of
from treerules.review.evaluate import Evaluation, Refit, ScoreChange


def recounted(predictor: Predictor, dataset: Dataset, refit: bool) -> RuleModel:
    """With the dataset's counts. Scores given outright stay, unless class weights made them or
    the rules are to be refitted.
    """
    model = predictor.program.model
    ruleset, target = model.only_ruleset("counting"), model.target
    fired = predictor.answers(rows_of(dataset)).found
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
    header = replace(model.header, text="", has_fresh_counts=True)
    return RuleModel(header, (Member(replace(ruleset, rules=tuple(rules))),))


def with_score_changes(evaluation: Evaluation, old: Ruleset, new: Ruleset) -> Evaluation:
    """For a ruleset before and after recounting."""
    changes = []
    for pair in zip(old.rules, new.rules, strict=True):
        before, after = (
            dict(zip(old.target.labels, rule.scores(old.target), strict=True)) for rule in pair
        )
        if before != after:
            changes.append(ScoreChange(pair[0].name, before, after))
    refitted = tuple(
        Refit(one.name, one.outcome, other.outcome)
        for one, other in zip(old.rules, new.rules, strict=True)
        if one.outcome != other.outcome
    )
    return replace(evaluation, score_changes=tuple(changes), refitted=refitted)
