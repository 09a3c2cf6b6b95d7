"""Recounts a model on another table, and says what that changes."""

from dataclasses import replace

import numpy as np

from treerules.model.counting import with_totals
from treerules.model.language.gaps import with_gap_rates
from treerules.model.rule_model import Member, RuleModel
from treerules.model.rules import Ruleset
from treerules.model.runtime.program import Program
from treerules.review.evaluation import Evaluation, Refit, ScoreChange
from treerules.review.tally import Tally


def recounted(program: Program, tally: Tally, refit: bool) -> RuleModel:
    model, found = program.model, tally.answers[0].found
    ruleset = model.only_ruleset("counting")
    n_rules, n_labels = len(ruleset.rules), len(ruleset.target.labels)
    weights, truth = tally.known_weights, np.where(tally.is_known, tally.truth, 0)
    counts = np.bincount(found, weights, n_rules)[:, None]
    if n_labels:
        counts = tally.by_label(weights, found, n_rules, n_labels)[:, :-1]
    ruleset = with_totals(ruleset, counts, np.bincount(found, weights * truth, n_rules), refit)
    rates = zip(program.features, (tally.gap_weights / tally.weights.sum()).tolist(), strict=True)
    features = with_gap_rates(ruleset.features, {feature.name: own for feature, own in rates})
    header = replace(model.header, features=features, text="", has_fresh_counts=True)
    return RuleModel(header, (Member(replace(ruleset, features=features)),))


def with_score_changes(evaluation: Evaluation, old: Ruleset, new: Ruleset) -> Evaluation:
    """For a ruleset before and after recounting."""
    changes = []
    for pair in zip(old.rules, new.rules, strict=True):
        before, after = (
            dict(zip(old.target.labels, rule.scores(old.target), strict=False)) for rule in pair
        )
        if before != after:
            changes.append(ScoreChange(pair[0].name, before, after))
    refitted = tuple(
        Refit(one.name, one.outcome, other.outcome)
        for one, other in zip(old.rules, new.rules, strict=True)
        if one.outcome != other.outcome
    )
    return replace(evaluation, score_changes=tuple(changes), refitted=refitted)
