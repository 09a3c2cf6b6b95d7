"""Policies: claims about a ruleset that stand in its file, for `check` to prove."""

from dataclasses import dataclass, field

from treerules.model.conditions import Condition
from treerules.model.features import Label
from treerules.model.source import NOWHERE, Source


@dataclass(frozen=True, slots=True)
class OutcomePolicy:
    """Whenever the conditions hold, the outcome is `outcome`; or, with `never`, it is not."""

    name: str
    conditions: tuple[Condition, ...]
    outcome: Label | float
    never: bool = False
    source: Source = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class MonotonePolicy:
    """As `feature` rises, the score of `label` never falls (`rising`) or never rises.

    For a number target `label` is None and the claim is about the prediction. Categories rise in
    the order in which they are declared.
    """

    name: str
    feature: str
    label: Label | None
    rising: bool
    source: Source = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class UnusedPolicy:
    """No outcome or score depends on `feature`, which need not be declared."""

    name: str
    feature: str
    source: Source = field(default=NOWHERE, compare=False, repr=False)


Policy = OutcomePolicy | MonotonePolicy | UnusedPolicy
