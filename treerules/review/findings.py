"""What `check` can find."""

from dataclasses import dataclass, field

from treerules.common.wording import plural
from treerules.model.algebra.boxes import Row
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.language.spelling import spell_name, spell_row
from treerules.model.rules import Rule

ERRORS = ("overlap", "gap", "policy", "unproved")


@dataclass(frozen=True)
class Finding:
    """`kind` is one of ERRORS, or never_fires, idle_condition, unused_feature, contradiction,
    near_miss or undecided. The last is a harmless question that a search gave up on; `unproved` is
    one on which running depends.

    `rules` are the rule and then, for one that is hidden, those that hide it.
    `row` shows it, together with `other_row` for a policy that compares two rows. `fix` is a rule
    that would fill a gap.
    """

    kind: str
    message: str
    line: int
    column: int
    rules: tuple[str, ...] = ()
    row: Row | None = None
    other_row: Row | None = None
    fix: str | None = None
    severity: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "severity", "error" if self.kind in ERRORS else "warning")


@dataclass(frozen=True)
class Check(Result):
    """`is_complete` is false if there were too many findings of some kind to list.

    While any rules are `to_learn`, the model cannot run, and no policy is proved.
    """

    path: str
    n_rules: int
    findings: tuple[Finding, ...]
    policies_proved: tuple[str, ...] = ()
    is_complete: bool = True
    lines: tuple[str, ...] = field(default=(), repr=False)
    has_stale_counts: bool = False
    to_learn: tuple[str, ...] = ()
    ok: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ok", not self.findings)

    @property
    def has_errors(self) -> bool:
        """Such a model is refused wherever it would run."""
        return any(finding.severity == "error" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def _headline(self) -> str:
        found = plural(len(self.findings), "finding") if self.findings else "no overlap and no gap"
        proved = f"; proved: {', '.join(self.policies_proved)}" if self.policies_proved else ""
        return f"{self.path}: {plural(self.n_rules, 'rule')}, with {found}{proved}"

    def _columns(self) -> Columns:
        return columns_of(
            Finding, self.findings, rules=", ".join, row=spell_row, other_row=spell_row
        )


def about_rule(rule: Rule, kind: str, problem: str) -> Finding:
    message = f"rule {spell_name(rule.name)} {problem}"
    return Finding(kind, message, rule.source.line, rule.source.column, (rule.name,))
