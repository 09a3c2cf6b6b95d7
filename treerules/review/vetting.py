"""Whether a model is fit to run. What words a fault is loaded only if it is needed."""

from treerules.common.errors import notify
from treerules.model.language.checksum import STALE, has_stale_counts
from treerules.model.runtime.program import Program


def require_one_rule_per_row(program: Program) -> None:
    for lowered in program.members:
        if not lowered.is_sound:
            from treerules.review.soundness import require_sound

            require_sound(lowered.coverage)


def require_fit_to_run(program: Program) -> None:
    """With no overlap, no gap and no broken policy."""
    require_one_rule_per_row(program)
    model = program.model
    for lowered in program.members if model.header.policies else ():
        from treerules.review.policies import require_policies

        require_policies(lowered)
    if model.header.text and has_stale_counts(model):
        notify(f"{model.rulesets[0].path}: {STALE}; `evaluate --update` recounts them")
