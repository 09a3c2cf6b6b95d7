"""Why a row got its answer, and what would change it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from treerules.common.frames import frame_of
from treerules.common.wording import plural
from treerules.model.algebra.boxes import Row
from treerules.model.features import Label
from treerules.model.language.results import Columns, Result, answer, columns_of, html_table
from treerules.model.language.spelling import spell_row, spell_value

Rates = dict[Label, float]


@dataclass(frozen=True)
class Alternative:
    """Giving the features in `values` those values, or any that meet `conditions`, fires `rule`."""

    values: Row
    conditions: str
    rule: str
    outcome: Label | float

    def __str__(self) -> str:
        return f"{self.conditions} gives {spell_value(self.outcome)}"


@dataclass(frozen=True)
class Explanation(Result):
    """`reason` forces the outcome whatever the other features are, and no part of it does.

    `change` alters as few features as possible; it is None if nothing that may change would do.
    `is_weighted` says that class weights are in `scores`; `observed` then has the rates in the
    rule's counts, if it has any. `because` is the rule's own wording.
    """

    outcome: Label | float
    rule: str
    conditions: str
    scores: dict[Label, float]
    is_weighted: bool
    observed: dict[Label, float] | None
    reason: Row
    change: Alternative | None
    because: str | None = None

    @property
    def reason_text(self) -> str:
        """The reason as the rule language spells facts."""
        return spell_row(self.reason)

    def _headline(self) -> str:
        return f"Prediction: {spell_value(self.outcome)}"

    def _columns(self) -> Columns:
        return _columns_of([self])


class Explanations(list[Explanation]):
    """One for each row of a table."""

    def to_frame(self, library: str = "pandas") -> Any:
        """A row for each, as a pandas or polars data frame, or a pyarrow table."""
        return frame_of(_columns_of(self), library)

    def _repr_html_(self) -> str:
        return html_table(plural(len(self), "explanation"), _columns_of(self))


def _columns_of(explanations: Sequence[Explanation]) -> Columns:
    return columns_of(
        Explanation, explanations, scores=answer, observed=answer, reason=spell_row, change=str
    )
