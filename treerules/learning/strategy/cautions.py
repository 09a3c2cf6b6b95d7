"""Where a strategy is not what was asked for."""

from collections.abc import Iterator

from treerules.common.wording import percent
from treerules.learning.cautions import FEW_EVENTS, why_one_rule
from treerules.learning.fitting import Fit
from treerules.learning.strategy.actions import UNREMARKABLE, is_over, shares_of


def about_strategy(fit: Fit, n_cases: int) -> Iterator[str]:
    ruleset, recipe, parts = fit.rules.spelled, fit.rules.recipe, dict(fit.parts)
    names, shares = {rule.name for rule in ruleset.rules}, recipe.options["actions"]
    for rule in recipe.start.ruleset.to_learn if recipe.start else ():
        if rule.name not in parts:
            yield f"no row reaches rule {rule.name!r}, so it has the usual outcome; check that"
        elif rule.name in names and not shares:
            cause = why_one_rule(parts[rule.name])
            if parts[rule.name].sized.tree.n_nodes > 1 and ruleset.policies:
                cause = "max_rules or the file's policies leave no room for what was found"
            yield f"rule {rule.name!r} is still one rule, because {cause}"
    proved = {getattr(policy, "feature", None) for policy in ruleset.policies}
    for name in (own.feature for own in recipe.policies):
        if name not in proved and name in ruleset.feature_named:
            cause = "the file's own rules" if recipe.start else "the rows set aside for pruning"
            yield (
                f"{cause} go against the monotone constraint on {name!r}, so it holds only within "
                "each tree as it was grown, and is not written as a policy"
            )
    if shares:
        yield from _about_shares(fit)
        if all(part.sized.tree.n_nodes == 1 and part.sized.trials for part in parts.values()):
            yield (
                "no split did better than chance on held-out rows, so the shares were filled "
                "with rules that may be luck"
            )
        event = ruleset.target.labels.index(ruleset.target.event)
        if (n_events := int((fit.rules.rows.outcomes == event).sum())) < FEW_EVENTS:
            yield f"{n_events} events in {n_cases:,} rows are too few to rely on these rules"


def _about_shares(fit: Fit) -> Iterator[str]:
    ruleset, target = fit.rules.spelled, fit.rules.spelled.target
    passed = [r.counts for r in ruleset.rules if r.outcome == target.actions[-1] and r.counts]
    for action, share, got in shares_of(ruleset, fit.rules.recipe.options):
        said = f"{action!r} takes {percent(got)} of the rows, where {percent(share)} was asked for"
        if is_over(got, share):
            yield f"{said}: the file's own rules take that many, so no learned rule gives it"
        elif got < share * (1 - UNREMARKABLE):
            if any(counts[target.labels.index(target.event)] for counts in passed):
                yield f"{said}: within the limits given, no further rule was found that fits"
            else:
                yield f"{said}: every event is caught already"
