"""Whether a model is fit to run. What words a fault is loaded only if it is needed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from treerules.common.errors import RuleFileError, notify
from treerules.model.language.checksum import STALE, has_stale_counts
from treerules.model.language.spelling import spell_row
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.program import Program
from treerules.model.source import Source

if TYPE_CHECKING:
    from treerules.review.findings import Finding


def require_learned(model: RuleModel) -> None:
    first = model.members[0]
    for rule in () if first.is_tree else first.ruleset.to_learn:
        raise RuleFileError(
            f"{first.ruleset.place(rule.source)}: rule {rule.name!r} says 'learn', so the file "
            "cannot run; give it an outcome, or grow it with `treerules learn --start`"
        )


def require_one_rule_per_row(program: Program) -> None:
    require_learned(program.model)
    for lowered in program.members:
        if not lowered.is_sound:
            from treerules.review.soundness import require_sound

            require_sound(lowered.coverage)


def require_fit_to_run(program: Program) -> None:
    """With no overlap, no gap and no broken policy."""
    require_one_rule_per_row(program)
    model = program.model
    for finding in _broken_policies(program) if model.header.policies else ():
        lines = [
            f"{model.rulesets[0].place(Source(finding.line, finding.column))}: {finding.message}",
            *([] if finding.row is None else [f"for example: {spell_row(finding.row)}"]),
            "change the rules or the policy; `treerules check` lists every such problem",
        ]
        raise RuleFileError("\n  ".join(lines))
    if model.header.text and has_stale_counts(model):
        notify(f"{model.rulesets[0].path}: {STALE}; `evaluate --update` recounts them")


def _broken_policies(program: Program) -> Iterator["Finding"]:
    from treerules.review.ensemble_policies import ensemble_violations
    from treerules.review.policies import coverage_for_policies, violations

    coverage = None if program.groups else coverage_for_policies(program.members[0])
    for policy in program.model.header.policies:
        yield from (
            violations(coverage, policy) if coverage else ensemble_violations(program, policy)
        )
