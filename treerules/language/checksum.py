"""A comment that ties a file's counts to the conditions that they were counted for.

It is a comment so that every release can open the file, and the fingerprint ignores it.
"""

import hashlib
import re
from dataclasses import replace

from treerules.core.memory import bulk_allocation
from treerules.core.rules import Ruleset
from treerules.language.spelling import spell_declaration
from treerules.language.writer import condition_speller

_COMMENT = "# The counts belong to the conditions with checksum {}."
_PATTERN = re.compile(_COMMENT.format(r"(\w+)"))
STALE = (
    "the conditions have changed since the rows were counted, so the counts and scores are stale"
)


@bulk_allocation()
def _checksum(ruleset: Ruleset) -> str:
    """Names, labels and order may change, since the same rows still meet each rule."""
    text = condition_speller(ruleset.feature_named)
    lines = [" and ".join(sorted(map(text, rule.conditions))) for rule in ruleset.rules]
    lines += [f"{f.name!r} {spell_declaration(f)}" for f in ruleset.used_features]
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:8]


def stored_checksum(ruleset: Ruleset) -> str | None:
    found = filter(None, map(_PATTERN.fullmatch, ruleset.source.comments_before))
    return next((match[1] for match in found), None)


def has_stale_counts(ruleset: Ruleset) -> bool:
    """False where that is not known."""
    stored = stored_checksum(ruleset)
    has_counts = stored is not None and any(rule.counts for rule in ruleset.rules)
    return has_counts and stored != _checksum(ruleset)


def as_counted(ruleset: Ruleset) -> Ruleset:
    """Records that the counts are those of the present conditions."""
    kept = [c for c in ruleset.source.comments_before if not _PATTERN.fullmatch(c)]
    comments = (*kept, _COMMENT.format(_checksum(ruleset)))
    return replace(ruleset, source=replace(ruleset.source, comments_before=comments))
