"""Learning from a table that does not fit: a sample is learned from, and the engine counts all."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treerules.api.measuring import Measured
from treerules.api.model import Model
from treerules.api.sampled_tails import Strays
from treerules.common.errors import notify
from treerules.common.wording import percent
from treerules.data.databases.sampling import Population
from treerules.learning.strategy.actions import is_over, shares_of
from treerules.learning.summary import file_comments
from treerules.model.algebra.policy_pairs import keeps_all
from treerules.model.evidence import weighted
from treerules.model.policies import OutcomePolicy
from treerules.model.rule_model import Member, RuleModel
from treerules.model.rules import Ruleset
from treerules.review.recount import recounted
from treerules.review.tally import Request, Tally

SAMPLE_CELLS, FEW_ROWS, MANY_ROWS = 21_000_000, 100_000, 1_000_000
# If the rules lose this much more on all the rows than on the sample, as a share of what one rule
# would lose, the sample is drawn again with so many times the rows.
MAX_OPTIMISM, GROWTH = 0.01, 2
# In standard errors: how far inside a limit the sample is aimed, so that all the rows keep to it.
SHARE_MARGIN = 3

# From rows, their column of weights, what takes out strays, and options to override.
Learn = Callable[..., Model]


def sample_size(n_columns: int) -> int:
    return min(MANY_ROWS, max(FEW_ROWS, SAMPLE_CELLS // n_columns))


def learn_from_sample(
    learn: Learn,
    population: Population,
    names: Collection[str],
    weights: str | None,
    options: Mapping[str, Any],
    start: RuleModel | None,
) -> Model:
    session, given = population.session, options["sample_rows"]
    source = Measured(session.heading, session, options["n_jobs"])
    n_wanted = given or sample_size(len(names))
    strays = Strays(population)
    for is_last in (given is not None, True):
        table, column = population.sample(n_wanted, options["random_state"] or 0, names, weights)
        n_drawn = table.n_rows
        model = learn(table, column, strays, **_for_sample(options, n_drawn, population.n_rows))
        del table
        medians = (0.5,) if options["criterion"] == "absolute_error" else ()
        request = Request(
            model.target, population.target, weights, quantiles=medians, within=strays.within
        )
        tally = source.labelled(model.predictor, request)
        content, optimism = _counted(model, tally, start)
        if is_last or optimism <= MAX_OPTIMISM or n_drawn >= tally.n_known:
            break
        n_wanted *= GROWTH
    if optimism > MAX_OPTIMISM and n_drawn < tally.n_known:
        notify(
            f"the rules fit the sample better than the whole table, by {optimism:.1%} of what one "
            "rule would lose; more rows may give better ones: sample_rows (--sample-rows) or "
            "all_rows=True (--all-rows)"
        )
    _note_missed_limits(content.rulesets[0], tally, options)
    how = f"{n_drawn:,} of {tally.n_known:,} rows, drawn by {session.engine}"
    how += ", with more of the rare labels, weighted back" if population.rates(n_wanted)[1] else ""
    how += ", after a smaller sample fell short" if is_last and given is None else ""
    assert model.training is not None
    sample = f"learned from {how}; the counts are of all"
    notify(f"{session.origin}: {sample}. all_rows=True (--all-rows) learns from them all")
    training = replace(
        model.training, n_rows=tally.n_known, is_weighted=weights is not None, sample=sample
    )
    earlier = start.header.source.comments_before if start else ()
    comments = file_comments(training, content.rulesets[0].n_ordered > 0, earlier)
    header = replace(
        content.header, source=replace(content.header.source, comments_before=comments)
    )
    return Model(replace(content, header=header), training, n_jobs=model.n_jobs)


def _for_sample(options: Mapping[str, Any], n_rows: int, n_all: int) -> dict[str, Any]:
    def aimed(share: Any) -> Any:
        is_share = isinstance(share, float) and 0 < share < 1
        return (
            max(share / 2, share - SHARE_MARGIN * math.sqrt(share * (1 - share) / n_rows))
            if is_share
            else share
        )

    actions = options["actions"] and {name: aimed(own) for name, own in options["actions"].items()}
    if actions and len(actions) > 1:
        actions[list(actions)[-1]] = None
    changes: dict[str, Any] = {"actions": actions}
    for name, least in (("min_samples_leaf", 1), ("min_samples_split", 2)):
        if options[name] is not None and options[name] > least:
            expected = options[name] * n_rows / n_all
            scaled = math.ceil(expected + SHARE_MARGIN * math.sqrt(expected))
            changes[name] = min(options[name], max(least, scaled))
    return changes


def _note_missed_limits(ruleset: Ruleset, tally: Tally, options: Any) -> None:
    """A sample can keep them only with high probability."""
    remedy = "; a larger sample (--sample-rows) or all the rows (--all-rows) would keep to it"
    for action, share, got in shares_of(ruleset, options) if options["actions"] else ():
        if is_over(got, share):
            notify(f"{action!r} takes {percent(got)} of all the rows, not {percent(share)}{remedy}")
    sizes = np.bincount(tally.answers[0].found, tally.n_rows * tally.is_known)
    if (smallest := int(sizes[sizes > 0].min())) < (options["min_samples_leaf"] or 0):
        notify(f"a rule has {smallest:,} of all the rows, which is under min_samples_leaf{remedy}")


def _counted(model: Model, tally: Tally, start: RuleModel | None) -> tuple[RuleModel, float]:
    """With the whole table's counts, labels and values; and how much the sample flattered it."""
    before = model.ruleset
    content, refitted = (recounted(model.program, tally, refit) for refit in (False, True))
    counted = content.rulesets[0]
    own = {rule.name for rule in start.rulesets[0].rules if not rule.is_to_learn} if start else ()
    rules = [
        old if old.name in own else new
        for old, new in zip(counted.rules, refitted.rulesets[0].rules, strict=True)
    ]
    if tally.quantiles is not None:
        pairs = zip(rules, tally.quantiles[:, 0].tolist(), strict=True)
        rules = [
            r if r.name in own or math.isnan(middle) else replace(r, outcome=middle)
            for r, middle in pairs
        ]
    after = replace(counted, rules=tuple(rules))
    at_stake = [policy for policy in after.policies if not isinstance(policy, OutcomePolicy)]
    if not keeps_all(after, at_stake):
        notify(
            "the whole table's rates would break a monotone policy, so the scores and values are "
            "the sample's; the counts are of all"
        )
        kept = zip(counted.rules, before.rules, strict=True)
        after = replace(
            counted,
            rules=tuple(replace(new, p=old.scores(before.target) or None) for new, old in kept),
        )
    optimism = _optimism(before, refitted.rulesets[0], tally)
    return replace(content, members=(Member(after),)), optimism


def _optimism(before: Ruleset, after: Ruleset, tally: Tally) -> float:
    """What the sample's answers lose on all the rows, beyond each rule's best answer there, twice.

    Fitting a rule to a sample flatters it by about as much as it misleads.
    """
    target = before.target
    counts = weighted(target, [rule.counts or () for rule in after.rules])
    sizes = counts.sum(axis=1)
    if target.is_number:
        old, new = (
            np.array([[rule.outcome] for rule in own.rules], np.float64) for own in (before, after)
        )
        spread = (sizes @ (new - np.average(new, 0, sizes)) ** 2).sum() + (
            0 if tally.spreads is None else tally.spreads.sum()
        )
    else:
        old, new = (
            np.array([r.scores(target) or [0.0] * len(target.labels) for r in own.rules])
            for own in (before, after)
        )
        spread = sizes.sum() * (1 - ((counts.sum(axis=0) / sizes.sum()) ** 2).sum())
    return float(2 * sizes @ ((old - new) ** 2).sum(axis=1) / spread) if spread else 0.0
