"""Reads a rule file into a model. Nothing in the file is ever executed."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lark import Token

from treerules.common.errors import LimitError, RuleFileError
from treerules.common.files import MAX_FILE_BYTES
from treerules.model.conditions import Condition
from treerules.model.features import Feature, Label, Target
from treerules.model.language.clauses import ConditionReader
from treerules.model.language.header import (
    read_amounts,
    read_counts,
    read_feature,
    read_target,
    read_weighting,
)
from treerules.model.language.members import Statement, read_link, read_members
from treerules.model.language.order import read_order
from treerules.model.language.syntax import SyntaxNode, parse_syntax
from treerules.model.language.tokens import Mistake, declared_category, number_of, text_of
from treerules.model.language.writer import MAX_RULES
from treerules.model.policies import MonotonePolicy, OutcomePolicy, Policy, UnusedPolicy
from treerules.model.rule_model import FORMAT_VERSION, Header, RuleModel
from treerules.model.rules import Rule, Ruleset
from treerules.model.source import Source

# Scores typed by hand are often rounded to two decimals.
SCORE_SLACK = 0.005
_SECTIONS = {"otherwise": "rule", "member": "rule", "heading": "rule", "class_weights": "costs"}
_WORD = re.compile(r"\S")


def parse_rules(text: str, path: str = "<rules>") -> RuleModel:
    """The model as written; whether its rules overlap or leave gaps is not looked at here."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    _check_version_and_size(text, path)
    (_, *statements), comments = parse_syntax(text, path)
    sources, closing = _attach_comments(statements, comments, text)
    try:
        model = _read_statements(statements, sources, path)
    except Mistake as mistake:
        raise RuleFileError(f"{path}:{mistake}") from None
    header = replace(model.header, source=sources[0], closing_comments=closing, text=text)
    return replace(model, header=header)


def parse_conditions(
    text: str, features: Mapping[str, Feature], what: str
) -> tuple[Condition, ...]:
    """Conditions joined by `and`, as between `if` and `then`."""
    try:
        return ConditionReader(features).conditions(parse_syntax(text, what, "conditions")[0])
    except Mistake as mistake:
        raise RuleFileError(f"{what}:{mistake}") from None


def _check_version_and_size(text: str, path: str) -> None:
    """Before parsing, because a later format may not parse at all."""
    start = re.match(r"(?:\s|#[^\n]*+)*+(?:treerules\s+([0-9]{1,9})\b(?!\.))?", text, re.IGNORECASE)
    assert start is not None
    place = f"{path}:{text.count(chr(10), 0, start.end()) + 1}:1"
    if start[1] is None or not int(start[1]):
        raise RuleFileError(f"{place}: a rule file starts with 'treerules 1'")
    if int(start[1]) > FORMAT_VERSION:
        raise RuleFileError(
            f"{place}: this file is in format version {start[1]}, but this treerules reads only "
            f"up to version {FORMAT_VERSION}; upgrade treerules"
        )
    if len(text) > MAX_FILE_BYTES or text.count("\nrule ") > MAX_RULES:
        raise LimitError(f"{path} is over the limit of 200 MB or {MAX_RULES:,} rules")


def _attach_comments(
    statements: Sequence[SyntaxNode], comments: Sequence[Token], text: str
) -> tuple[list[Source], tuple[str, ...]]:
    """A comment after a statement's last word, or inside it, stays with it. Any other leads on."""
    starts = [statement[1].start_pos for statement in statements]
    before: dict[int, list[str]] = defaultdict(list)
    after: dict[int, str] = {}
    # Where the run of comments and blanks that precedes each statement is known to begin.
    gap_starts = [*starts, len(text)]
    for comment in reversed(comments):
        offset = comment.start_pos or 0
        following = bisect_right(starts, offset)
        if _WORD.search(text, offset + len(comment), gap_starts[following]):
            before[following - 1].append(comment.rstrip())
            continue
        gap_starts[following] = offset
        if text[text.rfind("\n", 0, offset) + 1 : offset].strip():
            after[following - 1] = comment.rstrip()
        else:
            before[following].append(comment.rstrip())
    for block in before.values():
        block.reverse()
    sources = [
        Source(statement[1].line, statement[1].column, tuple(before.get(at, ())), after.get(at))
        for at, statement in enumerate(statements)
    ]
    return sources, tuple(before[len(statements)])


def _read_statements(
    statements: Sequence[SyntaxNode], sources: Sequence[Source], path: str
) -> RuleModel:
    by_kind = defaultdict(list)
    for node, source in zip(statements, sources, strict=True):
        by_kind[_SECTIONS.get(node[0], node[0])].append((node, source))
    version = statements[0][1]
    if not by_kind["target"]:
        raise Mistake(version, 'the target is missing; add a line like: target churn: "no", "yes"')
    for kind in ("target", "ensemble"):
        if len(by_kind[kind]) > 1:
            raise Mistake(by_kind[kind][1][0][1], f"a file has one {kind}; remove this one")
    if not by_kind["rule"]:
        raise Mistake(version, "there are no rules; add a line like: rule first: always …")
    members = [(node, source) for node, source in by_kind["rule"] if node[0] == "member"]
    for kind, named in (
        ("feature", by_kind["feature"]),
        ("policy", by_kind["policy"]),
        ("member", members),
    ):
        _require_unique_names([node for node, _ in named], kind)
    target = read_target(*by_kind["target"][0])
    for node, source in by_kind["costs"]:
        notes = (*target.source.comments_before, *source.comments_before, source.comment_after)
        joined = replace(target.source, comments_before=tuple(filter(None, notes)))
        target = replace(read_weighting(node, target), source=joined)
    features = tuple(
        read_feature(node, source, int(statements[0][2])) for node, source in by_kind["feature"]
    )
    reader = ConditionReader({feature.name: feature for feature in features})

    def read_rules(body: Sequence[Statement], target: Target) -> Ruleset:
        stated, n_ordered, headings = read_order(body, int(statements[0][2]))
        _require_unique_names([node for node, _ in stated], "rule")
        rules = tuple(
            _read_rule(node, source, target, reader, is_ordered=at < n_ordered)
            for at, (node, source) in enumerate(stated)
        )
        return Ruleset(target, features, rules, path=path, headings=headings)

    if by_kind["ensemble"]:
        for node, _ in by_kind["policy"]:
            raise Mistake(node[1], "policies cannot be proved for an ensemble; remove this one")
        heading = by_kind["ensemble"][0]
        link = read_link(heading, target)
        added = read_members(heading[0][1], by_kind["rule"], link, target, read_rules)
        return RuleModel(Header(target, features), added, link)
    for node, _ in members:
        raise Mistake(node[1], "members need a line above them like: ensemble: sum")
    policies = tuple(
        _read_policy(node, source, target, reader) for node, source in by_kind["policy"]
    )
    return RuleModel.of(replace(read_rules(by_kind["rule"], target), policies=policies))


def _name_of(statement: SyntaxNode) -> str:
    return "otherwise" if statement[2] is None else text_of(statement[2])


def _require_unique_names(statements: Sequence[SyntaxNode], kind: str) -> None:
    first_lines: dict[str, int] = {}
    for statement in statements:
        if (name := _name_of(statement)) in first_lines:
            problem = f"{kind} {name!r} already stands on line {first_lines[name]}"
            raise Mistake(statement[2] or statement[1], f"{problem}; rename or remove one")
        first_lines[name] = statement[1].line
    defaults = [statement[1] for statement in statements if statement[0] == "otherwise"]
    if len(defaults) > 1:
        raise Mistake(defaults[1], f"'otherwise' already stands on line {defaults[0].line}")


def _read_outcome(token: Token, target: Target) -> Label | float:
    if target.labels:
        return declared_category(token, target.labels, "label")
    if math.isinf(number := number_of(token)):
        raise Mistake(token, "a prediction must be a finite number")
    return number


def _read_rule(
    node: SyntaxNode, source: Source, target: Target, reader: ConditionReader, is_ordered: bool
) -> Rule:
    *tests, (_, outcome, counts, scores) = node[3:]
    p = None
    if scores is not None:
        if target.is_number:
            raise Mistake(scores[1], "a number target has no scores; remove 'p […]'")
        p = read_amounts(scores, target, "scores")
        if abs(sum(p) - 1) > SCORE_SLACK * len(p) or max(p) > 1:
            raise Mistake(scores[1], f"scores must add up to 1, but these make {sum(p):g}")
    conditions = reader.conditions(tests[0]) if tests else ()
    return Rule(
        _name_of(node),
        conditions,
        _read_outcome(outcome, target),
        counts and read_counts(counts, target),
        p,
        node[0] == "otherwise",
        reader.absorbed(tests[0]) if tests and len(conditions) < len(tests[0]) - 1 <= 100 else (),
        source,
        is_ordered,
    )


def _read_policy(
    node: SyntaxNode, source: Source, target: Target, reader: ConditionReader
) -> Policy:
    name = _name_of(node)
    match node[3]:
        case "outcome_policy", conditions, never, outcome:
            claimed = _read_outcome(outcome, target)
            return OutcomePolicy(name, reader.conditions(conditions), claimed, bool(never), source)
        case "monotone_policy", subject, _, direction, feature_name, _:
            if target.is_number != (subject.type == "PREDICTION"):
                wanted = "prediction" if target.is_number else "score of LABEL"
                raise Mistake(subject, f"for this target, write '{wanted} never …'")
            feature = reader.feature(feature_name)
            if not feature.is_ordered:
                raise Mistake(
                    feature_name, f"a {feature.kind} cannot rise; name a number or a date"
                )
            label = declared_category(subject, target.labels, "label") if target.labels else None
            return MonotonePolicy(name, feature.name, label, direction.type == "FALLS", source)
    return UnusedPolicy(name, text_of(node[3][2]), source)
