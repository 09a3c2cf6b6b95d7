"""Finds the rules that earlier ones leave no row to."""

from collections.abc import Iterator
from dataclasses import replace

from treerules.common.wording import and_more
from treerules.model.algebra.boxes import is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.witnesses import Undecided
from treerules.model.language.spelling import spell_name
from treerules.review.findings import Finding, about_rule

MAX_NAMED = 8


def hidden_rules(coverage: Coverage) -> Iterator[Finding]:
    rules = coverage.ruleset.rules
    for at, rule in enumerate(rules) if coverage.ruleset.n_ordered else ():
        try:
            hiding = [rules[other] for other in hiding_rules(coverage, at)]
        except Undecided:
            yield about_rule(rule, "undecided", "may never fire, but the search was given up")
            continue
        if not hiding:
            continue
        if len(hiding) == 1:
            line = f" (line {hiding[0].source.line})" if hiding[0].source.line else ""
            cause = f"rule {spell_name(hiding[0].name)}{line} takes"
        else:
            names = and_more([spell_name(other.name) for other in hiding], MAX_NAMED)
            cause = f"rules {names} together take"
        remedy = "remove it" if rule.is_otherwise else "move it up, or remove it"
        problem = f"can never fire, because {cause} all its rows first; {remedy}"
        finding = about_rule(rule, "never_fires", problem)
        yield replace(finding, rules=(rule.name, *(other.name for other in hiding)))


def hiding_rules(coverage: Coverage, rule: int) -> list[int]:
    """Ordered rules that together take all of this one's rows; none if some row is left."""
    hiding: set[int] = set()
    for box in coverage.boxes_of(rule):
        if is_empty(box) or (cover := coverage.search.cover(box, coverage.before(rule))) is None:
            return []
        hiding.update(cover)
    return sorted(hiding)
