"""Links: how the members' answers become the model's. Each is defined here, and only here."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from treerules.model.features import Target
from treerules.model.source import NOWHERE, Source

# Somewhat past this, `exp` overflows or underflows, which is an error in many engines.
MAX_EXPONENT = 700


class Formula(Enum):
    """What a back end must be able to work out. Links are made of these."""

    # What the only member's leaf holds.
    LEAF = auto()
    # The totals as they are.
    TOTALS = auto()
    # e to the total, which is first held within MAX_EXPONENT.
    EXP = auto()
    # The second label if the total is so, and else the first.
    POSITIVE = auto()
    NOT_NEGATIVE = auto()
    # The label with the largest total; of equals, the first.
    LARGEST = auto()
    # Scores, from the second label's log-odds or from a total for each label.
    LOGISTIC = auto()
    SOFTMAX = auto()

    @property
    def is_exact(self) -> bool:
        """Engines round `exp` in their own ways."""
        return self not in (Formula.EXP, Formula.LOGISTIC, Formula.SOFTMAX)


class LinkDefinition(NamedTuple):
    """A link fits the targets that it has a formula for."""

    word: str
    number: Formula | None = None
    label: Formula | None = None
    scores: Formula | None = None
    # The totals are divided by the number of members.
    averages: bool = False
    # Members' rules give labels, whose scores are what is added.
    members_give_labels: bool = False
    # Each member names the label whose total it adds to.
    members_name_a_label: bool = False
    # One total speaks for two labels.
    is_binary: bool = False


class LinkKind(LinkDefinition, Enum):
    NONE = LinkDefinition("", Formula.LEAF, Formula.LEAF, Formula.LEAF, members_give_labels=True)
    SUM = LinkDefinition("sum", number=Formula.TOTALS)
    MEAN = LinkDefinition(
        "mean",
        number=Formula.TOTALS,
        label=Formula.LARGEST,
        scores=Formula.TOTALS,
        averages=True,
        members_give_labels=True,
    )
    EXP = LinkDefinition("exp", number=Formula.EXP)
    SOFTMAX = LinkDefinition(
        "softmax", label=Formula.LARGEST, scores=Formula.SOFTMAX, members_name_a_label=True
    )
    LOGISTIC = LinkDefinition(
        "logistic", label=Formula.POSITIVE, scores=Formula.LOGISTIC, is_binary=True
    )

    def fits(self, target: Target) -> bool:
        if target.is_number:
            return self.number is not None
        return self.label is not None and (len(target.labels) == 2 or not self.is_binary)

    def n_totals(self, target: Target) -> int:
        return 1 if target.is_number or self.is_binary else len(target.labels)

    def member_target(self, target: Target) -> Target:
        """What each member's rules give."""
        return Target(target.name, target.labels if self.members_give_labels else ())


@dataclass(frozen=True)
class Link:
    """`base` starts each total. With `second_wins_ties`, a total of 0 gives the second label."""

    kind: LinkKind = LinkKind.NONE
    base: tuple[float, ...] = ()
    second_wins_ties: bool = False
    source: Source = field(default=NOWHERE, compare=False, repr=False)

    @property
    def adds(self) -> bool:
        """Otherwise there is one member, and one rule answers for each row."""
        return self.kind is not LinkKind.NONE

    def prediction(self, target: Target) -> Formula:
        if self.second_wins_ties:
            return Formula.NOT_NEGATIVE
        formula = self.kind.number if target.is_number else self.kind.label
        assert formula is not None
        return formula

    def scores(self, target: Target) -> Formula | None:
        return None if target.is_number else self.kind.scores
