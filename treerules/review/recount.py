"""Recounts a model on another table, and says what that changes."""

from dataclasses import replace

from treerules.model.counting import with_counts
from treerules.model.dataset import Dataset
from treerules.model.language.gaps import with_gap_rates
from treerules.model.rule_model import Member, RuleModel
from treerules.model.rules import Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.rows import rows_of
from treerules.review.evaluation import Evaluation, Refit, ScoreChange


def recounted(predictor: Predictor, dataset: Dataset, refit: bool) -> RuleModel:
    model = predictor.program.model
    ruleset = model.only_ruleset("counting")
    fired = predictor.answers(rows_of(dataset)).found
    ruleset = with_counts(ruleset, fired, dataset, refit)
    ruleset = replace(ruleset, features=with_gap_rates(ruleset.features, dataset, every=True))
    header = replace(model.header, features=ruleset.features, text="", has_fresh_counts=True)
    return RuleModel(header, (Member(ruleset),))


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
