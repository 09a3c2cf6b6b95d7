"""Simplifies a whole model, in the form that is wanted."""

from dataclasses import replace

from treerules.common.errors import TreerulesError, require_choice
from treerules.model.language.checksum import has_fresh_counts
from treerules.model.policies import OutcomePolicy
from treerules.model.rule_model import ABOUT_BRACKETS, ORDER_IS_FREE, ORDER_MATTERS, RuleModel
from treerules.model.rules import FORMS, Ruleset
from treerules.model.simplify.forms import to_exclusive, to_list
from treerules.model.simplify.ordered import shortened
from treerules.model.simplify.passes import simplify
from treerules.model.source import NOWHERE


def simplify_model(
    model: RuleModel, keep: str = "scores", otherwise: bool = False, form: str | None = None
) -> RuleModel:
    """Without `form`, ordered rules stay ordered and the others stay exclusive."""
    require_choice("keep", keep, ("labels", "scores"))
    if form is not None:
        require_choice("form", form, FORMS)
    if model.link.adds and keep != "scores":
        raise TreerulesError(
            "an ensemble decides by its members' scores, so simplifying must keep them"
        )
    members = tuple(
        replace(member, body=simplified(member.ruleset, keep, otherwise, form))
        for member in model.members
    )
    header = replace(model.header, text="", has_fresh_counts=has_fresh_counts(model))
    if form is not None:
        header = header.without_comment(ORDER_IS_FREE if form == "list" else ORDER_MATTERS)
        if not any(rule.counts for member in members for rule in member.ruleset.rules):
            header = header.without_comment(ABOUT_BRACKETS)
    return RuleModel(header, members, model.link)


def simplified(ruleset: Ruleset, keep: str, otherwise: bool, form: str | None = None) -> Ruleset:
    if form is not None and ruleset.n_ordered:
        ruleset = _with_headings_comments_on_rules(ruleset)
    if form == "exclusive":
        ruleset = to_exclusive(ruleset)
    if ruleset.n_ordered:
        keep = _safe_for_policies(ruleset, keep)
        ruleset = shortened(ruleset, keep)
    ordered, rest = ruleset.rules[: ruleset.n_ordered], ruleset.rules[ruleset.n_ordered :]
    if rest:
        rest = simplify(replace(ruleset, rules=rest), keep, otherwise=otherwise).rules
    ruleset = replace(ruleset, rules=(*ordered, *rest))
    if form != "list":
        return ruleset
    keep = _safe_for_policies(ruleset, keep)
    listed = to_list(ruleset, keep)
    return shortened(listed, keep) if ordered else listed


def _with_headings_comments_on_rules(ruleset: Ruleset) -> Ruleset:
    """So that they stay with the rule that they stood above, wherever it goes."""
    rules = list(ruleset.rules)
    for at, heading in zip(
        (0, min(ruleset.n_ordered, len(rules) - 1)), ruleset.headings, strict=True
    ):
        own = rules[at].source
        comments = (*heading.comments_before, heading.comment_after, *own.comments_before)
        source = replace(own, comments_before=tuple(filter(None, comments)))
        rules[at] = replace(rules[at], source=source)
    return replace(ruleset, rules=tuple(rules), headings=(NOWHERE, NOWHERE))


def _safe_for_policies(ruleset: Ruleset, keep: str) -> str:
    """Pooling ordered rules' counts could break a claim about scores."""
    return keep if all(isinstance(p, OutcomePolicy) for p in ruleset.policies) else "scores"
