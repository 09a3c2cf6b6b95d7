"""What the audit of a SQL file can find."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from treerules.common.wording import plural
from treerules.model.algebra.boxes import Row
from treerules.model.language.results import TEMPLATES, Columns, Result, columns_of
from treerules.model.language.spelling import spell_row

ERRORS = ("never_fires", "hole", "unreadable")


@dataclass(frozen=True)
class SqlFinding:
    """`kind` is one of ERRORS, or a note: partly_hidden, null_into_else, fraction_hole,
    hole_into_else, needs_compiling or undecided.

    `row` shows it, with the inputs that matter. `other_lines` have the branches that cause it.
    """

    kind: str
    message: str
    line: int
    row: Row | None = None
    other_lines: tuple[int, ...] = ()
    severity: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "severity", "error" if self.kind in ERRORS else "note")


@dataclass(frozen=True)
class SqlCheck(Result):
    """True unless there is an error. Each CASE that was not analysed has a finding about it."""

    path: str
    dialect: str
    n_cases: int
    n_analysed: int
    findings: tuple[SqlFinding, ...]
    lines: tuple[str, ...] = field(default=(), repr=False)
    ok: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ok", all(own.severity == "note" for own in self.findings))

    def __bool__(self) -> bool:
        return self.ok

    @property
    def has_unreadable(self) -> bool:
        return any(own.kind == "unreadable" for own in self.findings)

    def only(self, severity: str) -> "SqlCheck":
        """With just its findings of one severity, "error" or "note"."""
        return replace(self, findings=tuple(f for f in self.findings if f.severity == severity))

    def listing(self) -> str:
        """The findings as text, without the last line that sums them up."""
        return TEMPLATES.render("results/sqlfindings.txt.j2", result=self).rstrip()

    def __str__(self) -> str:
        return f"{self.listing()}\n{self._headline()}".lstrip()

    def _headline(self) -> str:
        return f"{self.path}: {summary([self])}"

    def _columns(self) -> Columns:
        return columns_of(
            SqlFinding, self.findings, row=spell_row, other_lines=lambda ns: ", ".join(map(str, ns))
        )


def summary(checks: Sequence[SqlCheck]) -> str:
    counts = Counter(finding.severity for check in checks for finding in check.findings)
    cases = plural(sum(check.n_cases for check in checks), "CASE expression")
    return (
        f"{plural(counts['error'], 'error') if counts['error'] else 'ok'}"
        f"{', with ' + plural(counts['note'], 'note') if counts['note'] else ''}; "
        f"analysed {sum(check.n_analysed for check in checks):,} of {cases}"
    )
