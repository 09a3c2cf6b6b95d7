"""Syntax nodes to an ensemble."""

import math
from collections.abc import Callable, Sequence

from lark import Token

from treerules.core.ensemble import Ensemble, Link, Member, member_target, n_totals
from treerules.core.errors import did_you_mean
from treerules.core.features import Feature, Target
from treerules.core.program import Program
from treerules.core.rules import Ruleset
from treerules.core.source import Source
from treerules.language.syntax import Node
from treerules.language.tokens import Mistake, declared_category, number_of, text_of

Statement = tuple[Node, Source]


def read_ensemble(
    heading: Statement,
    body: Sequence[Statement],
    target: Target,
    features: tuple[Feature, ...],
    read_rules: Callable[[Sequence[Statement], Target], Ruleset],
) -> Ensemble:
    """`body` is the `member` statements, each followed by its rules."""
    (_, keyword, word, *settings), source = heading
    link = _read_link(word, target)
    base, second_wins_ties = (0.0,) * n_totals(target, link), False
    for kind, value in settings:
        if kind == "ties":
            if link is not Link.LOGISTIC:
                raise Mistake(value, "only a logistic ensemble says where ties go; remove this")
            second_wins_ties = declared_category(value, target.labels, "label") == target.labels[1]
            continue
        given = tuple(map(number_of, value[1:]))
        if len(given) != len(base) or not all(map(math.isfinite, given)):
            raise Mistake(
                value[1], f"the base must be {len(base)} finite number{'s' * (len(base) > 1)}"
            )
        base = given
    groups: list[tuple[Statement, list[Statement]]] = []
    for statement in body:
        if statement[0][0] == "member":
            groups.append((statement, []))
        elif not groups:
            raise Mistake(
                statement[0][1], "in an ensemble, rules follow a line like: member first:"
            )
        else:
            groups[-1][1].append(statement)
    if not groups:
        raise Mistake(keyword, "the ensemble has no members; add a line like: member first:")
    members = []
    for ((_, start, name, *label), own_source), rules in groups:
        if not rules:
            raise Mistake(start, "this member has no rules; add some, or remove it")
        if bool(label) != (link is Link.SOFTMAX):
            raise Mistake(start, "a member says 'for LABEL' in a softmax ensemble, and in no other")
        program = Program(read_rules(rules, member_target(target, link)))
        owner = declared_category(label[0], target.labels, "label") if label else None
        members.append(Member(text_of(name), program, owner, own_source))
    return Ensemble(
        target, features, link, base, tuple(members), second_wins_ties, link_source=source
    )


def _read_link(word: Token, target: Target) -> Link:
    fitting = [Link.SUM, Link.MEAN, Link.EXP]
    if target.labels:
        fitting = [Link.MEAN, Link.SOFTMAX] + [Link.LOGISTIC] * (len(target.labels) == 2)
    name = str(word).lower()
    if name not in fitting:
        names = [link.value for link in fitting]
        problem = f"an ensemble for this target is one of {', '.join(names)}"
        raise Mistake(word, problem + did_you_mean(name, names))
    return Link(name)
