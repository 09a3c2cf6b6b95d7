"""Syntax nodes to rules and policies."""

import math

from lark import Token

from treerules.model.features import Label, Target
from treerules.model.language.clauses import ConditionReader
from treerules.model.language.header import read_amounts, read_counts
from treerules.model.language.syntax import SyntaxNode
from treerules.model.language.tokens import (
    Mistake,
    declared_category,
    number_of,
    text_of,
)
from treerules.model.policies import MonotonePolicy, OutcomePolicy, Policy, UnusedPolicy
from treerules.model.rules import Rule
from treerules.model.source import Source

# Scores typed by hand are often rounded to two decimals.
SCORE_SLACK = 0.005


def name_of(statement: SyntaxNode) -> str:
    return "otherwise" if statement[2] is None else text_of(statement[2])


def _read_outcome(token: Token, target: Target) -> Label | float:
    if target.labels:
        return declared_category(token, target.decisions, "action" if target.actions else "label")
    if math.isinf(number := number_of(token)):
        raise Mistake(token, "a prediction must be a finite number")
    return number


def _read_scores(scores: SyntaxNode, target: Target) -> tuple[float, ...]:
    if target.is_number:
        raise Mistake(scores[1], "a number target has no scores; remove 'p […]'")
    p = read_amounts(scores, target, "scores")
    if abs(sum(p) - 1) > SCORE_SLACK * len(p) or max(p) > 1:
        raise Mistake(scores[1], f"scores must add up to 1, but these make {sum(p):g}")
    return p


def read_rule(
    node: SyntaxNode, source: Source, target: Target, reader: ConditionReader, is_ordered: bool
) -> Rule:
    *tests, (_, outcome, because, counts, scores) = node[3:]
    is_to_learn = outcome.type == "LEARN"
    if is_to_learn and because:
        raise Mistake(because[1], "a rule that is yet to be learned has no reason; remove it")
    if because and not text_of(because[2]).strip():
        raise Mistake(because[2], "the reason is empty; word it, or remove 'because'")
    p = scores and _read_scores(scores, target)
    conditions = reader.conditions(tests[0]) if tests else ()
    return Rule(
        name_of(node),
        conditions,
        next(iter(target.decisions), 0.0) if is_to_learn else _read_outcome(outcome, target),
        counts and read_counts(counts, target),
        p,
        node[0] == "otherwise",
        reader.absorbed(tests[0]) if tests and len(conditions) < len(tests[0]) - 1 <= 100 else (),
        source,
        is_ordered,
        because and text_of(because[2]),
        is_to_learn,
    )


def read_policy(
    node: SyntaxNode, source: Source, target: Target, reader: ConditionReader, version: int
) -> Policy:
    name = name_of(node)
    match node[3]:
        case "outcome_policy", conditions, never, outcome:
            claimed = _read_outcome(outcome, target)
            return OutcomePolicy(name, reader.conditions(conditions), claimed, bool(never), source)
        case "monotone_policy", subject, _, direction, feature_name, _:
            if target.is_number != (subject.type == "PREDICTION"):
                wanted = "prediction" if target.is_number else "score of LABEL"
                raise Mistake(subject, f"for this target, write '{wanted} never …'")
            feature = reader.feature(feature_name)
            if not feature.is_ordered and version < 2:
                problem = f"a {feature.kind} cannot rise in format 1; name a number or a date"
                remedy = "or start the file with 'treerules 2' for the declared order to count"
                raise Mistake(feature_name, f"{problem}, {remedy}")
            label = declared_category(subject, target.labels, "label") if target.labels else None
            return MonotonePolicy(name, feature.name, label, direction.type == "FALLS", source)
    return UnusedPolicy(name, text_of(node[3][2]), source)
