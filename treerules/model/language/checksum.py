"""A comment that ties a file's counts to the conditions that they were counted for.

It is a comment so that every release can open the file, and the fingerprint ignores it.
"""

import hashlib
import re
from dataclasses import replace

from treerules.model.language.spelling import spell_declaration, spelled_rules
from treerules.model.rule_model import Header, RuleModel
from treerules.model.rules import Ruleset
from treerules.model.source import Source

_COMMENT = "# The counts belong to the conditions with checksum {}."
_PATTERN = re.compile(_COMMENT.format(r"(\w+)"))
STALE = (
    "the conditions have changed since the rows were counted, so the counts and scores are stale"
)


def _checksum(ruleset: Ruleset) -> str:
    """Names, labels and any free order may change, since the same rows still meet each rule."""
    lines = [" and ".join(sorted(texts)) for texts in spelled_rules(ruleset)]
    for at in range(ruleset.n_ordered):
        lines[at] = f"{at}. {lines[at]}"
    lines += [f"{f.name!r} {spell_declaration(f)}" for f in ruleset.used_features]
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:8]


def _stored_checksum(header: Header) -> str | None:
    found = filter(None, map(_PATTERN.fullmatch, header.source.comments_before))
    return next((match[1] for match in found), None)


def has_fresh_counts(model: RuleModel) -> bool:
    """False where that is not known."""
    is_recorded = _stored_checksum(model.header) is not None and not model.link.adds
    return model.header.has_fresh_counts or (is_recorded and not has_stale_counts(model))


def has_stale_counts(model: RuleModel) -> bool:
    """False where that is not known."""
    stored = _stored_checksum(model.header)
    if stored is None or model.header.has_fresh_counts or model.link.adds:
        return False
    (ruleset,) = model.rulesets
    return any(rule.counts or rule.p for rule in ruleset.rules) and stored != _checksum(ruleset)


def opening_source(model: RuleModel) -> Source:
    """The comments around the version line, with a new checksum if the counts are fresh."""
    source = model.header.source
    if not model.header.has_fresh_counts:
        return source
    kept = [comment for comment in source.comments_before if not _PATTERN.fullmatch(comment)]
    return replace(source, comments_before=(*kept, _COMMENT.format(_checksum(model.rulesets[0]))))


def with_stale_counts(model: RuleModel) -> RuleModel:
    """For counts that may have been made for other conditions, of which there is no checksum."""
    header = model.header.without_comment(_COMMENT.partition("{")[0])
    comments = (*header.source.comments_before, _COMMENT.format("unknown"))
    source = replace(header.source, comments_before=comments)
    return replace(model, header=replace(header, source=source, has_fresh_counts=False))


def have_same_conditions(one: Ruleset, other: Ruleset) -> bool:
    return _checksum(one) == _checksum(other)
