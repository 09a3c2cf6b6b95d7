"""An ensemble: a sum of rulesets, with a base and a link."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import ClassVar, TypeVar

from treerules.core.features import Feature, Label, Target
from treerules.core.program import Program
from treerules.core.source import NOWHERE, Source

T = TypeVar("T")

# Members are added in order in blocks of this many, and then the blocks in order. Every target
# adds in the same way, so all round alike, and no engine meets a sum too long to parse.
BLOCK = 100


class Link(StrEnum):
    """What becomes of the totals."""

    SUM = "sum"
    MEAN = "mean"
    EXP = "exp"
    LOGISTIC = "logistic"
    SOFTMAX = "softmax"


@dataclass(frozen=True)
class Member:
    """Its rules give numbers, which go to the total of `label` under softmax.

    In the mean of a target with labels, its rules give labels and their scores are added instead.
    """

    name: str
    program: Program
    label: Label | None = None
    source: Source = NOWHERE


@dataclass(frozen=True)
class Ensemble:
    """`base` starts each total. With `second_wins_ties`, a logistic total of 0 gives label two."""

    # Somewhat past this, `exp` overflows or underflows, which is an error in many engines.
    # Every target holds the total of an `exp` link within it.
    MAX_EXPONENT: ClassVar[int] = 700

    target: Target
    features: tuple[Feature, ...]
    link: Link
    base: tuple[float, ...]
    members: tuple[Member, ...]
    second_wins_ties: bool = False
    source: Source = field(default=NOWHERE, repr=False)
    link_source: Source = field(default=NOWHERE, repr=False)
    closing_comments: tuple[str, ...] = field(default=(), repr=False)

    @property
    def adds_scores(self) -> bool:
        return self.link is Link.MEAN and bool(self.target.labels)

    @cached_property
    def used_features(self) -> tuple[Feature, ...]:
        used = {
            f.name for member in self.members for f in member.program.quickest.plan.used_features
        }
        return tuple(feature for feature in self.features if feature.name in used)

    def members_of(self, total: int) -> list[Member]:
        """The members that add to one of the totals."""
        if self.link is not Link.SOFTMAX:
            return list(self.members)
        return [member for member in self.members if member.label == self.target.labels[total]]


def n_totals(target: Target, link: Link) -> int:
    return len(target.labels) if target.labels and link is not Link.LOGISTIC else 1


def member_target(target: Target, link: Link) -> Target:
    return Target(target.name, target.labels if link is Link.MEAN else ())


def in_blocks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BLOCK] for start in range(0, len(items), BLOCK))
