"""Syntax nodes to an ensemble's link and members."""

import math
from collections.abc import Callable, Sequence

from lark import Token

from treerules.common.errors import did_you_mean
from treerules.common.wording import plural
from treerules.model.features import Target
from treerules.model.language.syntax import SyntaxNode
from treerules.model.language.tokens import Mistake, declared_category, number_of, text_of
from treerules.model.links import Link, LinkKind
from treerules.model.rule_model import Member
from treerules.model.rules import Ruleset
from treerules.model.source import Source

Statement = tuple[SyntaxNode, Source]


def read_link(heading: Statement, target: Target) -> Link:
    (_, _, word, *settings), source = heading
    fitting = {kind.word: kind for kind in LinkKind if kind.word and kind.fits(target)}
    if (kind := fitting.get(word.lower())) is None:
        problem = f"an ensemble for this target is one of {', '.join(fitting)}"
        raise Mistake(word, problem + did_you_mean(word.lower(), fitting))
    base, second_wins_ties = (0.0,) * kind.n_totals(target), False
    for setting, value in settings:
        if setting == "ties":
            if not kind.is_binary:
                raise Mistake(value, "only a logistic ensemble says where ties go; remove this")
            second_wins_ties = declared_category(value, target.labels, "label") == target.labels[1]
            continue
        given = tuple(map(number_of, value[1:]))
        if len(given) != len(base) or not all(map(math.isfinite, given)):
            raise Mistake(value[1], f"the base must be {plural(len(base), 'finite number')}")
        base = given
    return Link(kind, base, second_wins_ties, source)


def read_members(
    keyword: Token,
    body: Sequence[Statement],
    link: Link,
    target: Target,
    read_rules: Callable[[Sequence[Statement], Target], Ruleset],
) -> tuple[Member, ...]:
    """`body` is the `member` statements, each followed by its rules."""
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
        if bool(label) != link.kind.members_name_a_label:
            raise Mistake(start, "a member says 'for LABEL' in a softmax ensemble, and in no other")
        ruleset = read_rules(rules, link.kind.member_target(target))
        owner = declared_category(label[0], target.labels, "label") if label else None
        members.append(Member(ruleset, text_of(name), owner, own_source))
    return tuple(members)
