"""Reads a rule file into a model. Nothing in the file is ever executed."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from lark import Token

from treerules.common.errors import LimitError, RuleFileError
from treerules.common.files import MAX_FILE_BYTES
from treerules.model.conditions import Condition
from treerules.model.features import Feature, Target
from treerules.model.language.clauses import ConditionReader
from treerules.model.language.header import (
    read_about_labels,
    read_feature,
    read_target,
)
from treerules.model.language.members import Statement, read_link, read_members
from treerules.model.language.order import read_order
from treerules.model.language.statements import name_of, read_policy, read_rule
from treerules.model.language.syntax import SyntaxNode, parse_syntax
from treerules.model.language.tokens import Mistake, require_format_2
from treerules.model.language.writer import MAX_RULES
from treerules.model.rule_model import FORMAT_VERSION, Header, RuleModel
from treerules.model.rules import Ruleset
from treerules.model.source import Source

_SECTIONS = dict.fromkeys(("otherwise", "member", "heading"), "rule") | dict.fromkeys(
    ("class_weights", "costs", "event", "actions"), "about_labels"
)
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
    opening, version = statements[0][1], int(statements[0][2])
    if not by_kind["target"]:
        raise Mistake(opening, 'the target is missing; add a line like: target churn: "no", "yes"')
    for kind in ("target", "ensemble"):
        if len(by_kind[kind]) > 1:
            raise Mistake(by_kind[kind][1][0][1], f"a file has one {kind}; remove this one")
    if not by_kind["rule"]:
        raise Mistake(opening, "there are no rules; add a line like: rule first: always …")
    members = [(node, source) for node, source in by_kind["rule"] if node[0] == "member"]
    for kind, named in (
        ("feature", by_kind["feature"]),
        ("policy", by_kind["policy"]),
        ("member", members),
    ):
        _require_unique_names([node for node, _ in named], kind)
    target = read_target(*by_kind["target"][0])
    for node, source in by_kind["about_labels"]:
        notes = (*target.source.comments_before, *source.comments_before, source.comment_after)
        joined = replace(target.source, comments_before=tuple(filter(None, notes)))
        target = replace(read_about_labels(node, target, version), source=joined)
    features = tuple(read_feature(node, source, version) for node, source in by_kind["feature"])
    reader = ConditionReader({feature.name: feature for feature in features})

    def read_rules(body: Sequence[Statement], target: Target) -> Ruleset:
        stated, n_ordered, headings = read_order(body, version)
        _require_unique_names([node for node, _ in stated], "rule")
        for word in _newer_words(node for node, _ in stated):
            require_format_2(word, version)
            if by_kind["ensemble"]:
                raise Mistake(word, f"in an ensemble no one rule decides; remove '{word}'")
        rules = tuple(
            read_rule(node, source, target, reader, is_ordered=at < n_ordered)
            for at, (node, source) in enumerate(stated)
        )
        return Ruleset(target, features, rules, path=path, headings=headings)

    policies = tuple(
        read_policy(node, source, target, reader, version) for node, source in by_kind["policy"]
    )
    if by_kind["ensemble"]:
        heading = by_kind["ensemble"][0]
        for node, _ in by_kind["policy"]:
            require_format_2(node[1], version)
        if target.actions:
            raise Mistake(heading[0][1], "an ensemble takes no actions; `distill` it into rules")
        link = read_link(heading, target)
        added = read_members(heading[0][1], by_kind["rule"], link, target, read_rules)
        return RuleModel(Header(target, features, policies), added, link)
    for node, _ in members:
        raise Mistake(node[1], "members need a line above them like: ensemble: sum")
    return RuleModel.of(replace(read_rules(by_kind["rule"], target), policies=policies))


def _newer_words(rules: Iterable[SyntaxNode]) -> Iterator[Token]:
    for *_, (_, outcome, because, _, _) in rules:
        if outcome.type == "LEARN":
            yield outcome
        if because:
            yield because[1]


def _require_unique_names(statements: Sequence[SyntaxNode], kind: str) -> None:
    first_lines: dict[str, int] = {}
    for statement in statements:
        if (name := name_of(statement)) in first_lines:
            problem = f"{kind} {name!r} already stands on line {first_lines[name]}"
            raise Mistake(statement[2] or statement[1], f"{problem}; rename or remove one")
        first_lines[name] = statement[1].line
    defaults = [statement[1] for statement in statements if statement[0] == "otherwise"]
    if len(defaults) > 1:
        raise Mistake(defaults[1], f"'otherwise' already stands on line {defaults[0].line}")
