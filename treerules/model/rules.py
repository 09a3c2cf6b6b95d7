"""Rules, and the ruleset that holds one member's."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain, takewhile
from operator import add, attrgetter

from treerules.common.errors import LimitError
from treerules.model.conditions import Condition, count_comparisons, restated
from treerules.model.features import Feature, Label, Target
from treerules.model.policies import MonotonePolicy, OutcomePolicy, Policy
from treerules.model.source import NOWHERE, Source

FORMS = ("exclusive", "list")
# Searching among them takes memory that grows with the square of their number.
MAX_ORDERED_RULES = 30_000


@dataclass(frozen=True, slots=True)
class Rule:
    """At most one condition per feature, and the outcome when they all hold.

    `counts` are the training rows of each label (one total for a number target), and `p` is scores
    given outright. The `otherwise` rule has no conditions and fires when no other rule does. Of
    the rules that are `is_ordered`, the first that matches fires, whatever any other rule says.
    `because` is the wording that a person is given. A rule that `is_to_learn` has no outcome yet,
    and holds any as a placeholder.
    """

    name: str
    conditions: tuple[Condition, ...]
    outcome: Label | float
    counts: tuple[float, ...] | None = None
    p: tuple[float, ...] | None = None
    is_otherwise: bool = False
    # Conditions in the file that another on the same feature made needless.
    absorbed: tuple[Condition, ...] = field(default=(), compare=False, repr=False)
    source: Source = field(default=NOWHERE, compare=False, repr=False)
    is_ordered: bool = False
    because: str | None = None
    is_to_learn: bool = False

    @property
    def n_conditions(self) -> int:
        return sum(map(count_comparisons, self.conditions))

    def scores(self, target: Target) -> tuple[float, ...]:
        """One score per label: `p`, else the counts normalised, else 1 for the rule's label.

        An action says nothing about labels, so without evidence its rule has no scores.
        """
        if self.p is not None or target.is_number:
            return self.p or ()
        # Not `sum`, whose rounding differs between versions of Python.
        if self.counts and (total := reduce(add, self.counts)) > 0:
            return tuple(count / total for count in self.counts)
        return () if target.actions else tuple(float(own == self.outcome) for own in target.labels)

    def rates(self, target: Target) -> tuple[float | None, ...]:
        """Each label's share of the counted rows, whatever weights have made of the scores."""
        is_counted = any(self.counts or ())
        return replace(self, p=None).scores(target) if is_counted else (None,) * len(target.labels)


@dataclass(frozen=True)
class Ruleset:
    """Sound when exactly one rule fires on every possible row; a parsed one may not be yet.

    Ordered rules come first. `headings` have the comments around `in order:` and `in any order:`,
    and `path` names the file in messages.
    """

    target: Target
    features: tuple[Feature, ...]
    rules: tuple[Rule, ...]
    policies: tuple[Policy, ...] = ()
    path: str = field(default="<rules>", compare=False, repr=False)
    headings: tuple[Source, Source] = field(default=(NOWHERE, NOWHERE), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.n_ordered > MAX_ORDERED_RULES:
            raise LimitError(
                f"{self.path} has {self.n_ordered:,} ordered rules, and the limit is "
                f"{MAX_ORDERED_RULES:,}; join those that give the same answer"
            )

    @cached_property
    def n_ordered(self) -> int:
        return sum(1 for _ in takewhile(attrgetter("is_ordered"), self.rules))

    @property
    def has_reasons(self) -> bool:
        return any(rule.because is not None for rule in self.rules)

    @property
    def to_learn(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.is_to_learn]

    @cached_property
    def feature_named(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def distinct_conditions(self) -> list[Condition]:
        """By identity, which is quick and finds most repeats, since rules share their objects."""
        every = list(chain.from_iterable(rule.conditions for rule in self.rules))
        return list(dict(zip(map(id, every), every, strict=True)).values())

    @cached_property
    def used_features(self) -> tuple[Feature, ...]:
        used = {condition.feature for condition in self.distinct_conditions}
        return tuple(feature for feature in self.features if feature.name in used)

    @property
    def n_conditions(self) -> int:
        return sum(rule.n_conditions for rule in self.rules)

    def without_unused_features(self) -> "Ruleset":
        """Declares only the features that a rule or a policy needs."""
        needed = {feature.name for feature in self.used_features}
        for policy in self.policies:
            if isinstance(policy, OutcomePolicy):
                needed.update(condition.feature for condition in policy.conditions)
            elif isinstance(policy, MonotonePolicy):
                needed.add(policy.feature)
        return replace(self, features=tuple(f for f in self.features if f.name in needed))

    def on_features(self, features: tuple[Feature, ...]) -> "Ruleset":
        """The same rules over features that are each the ruleset's own, or its raw values with
        at least its categories. Policies, which speak of replaced values, are left out.
        """
        own, wider = self.feature_named, {feature.name: feature for feature in features}
        changed = (c for c in self.distinct_conditions if own[c.feature] != wider[c.feature])
        new = {id(c): restated(c, own[c.feature], wider[c.feature]) for c in changed}
        rules = (
            self.rules
            if not new
            else tuple(
                replace(r, conditions=tuple(new.get(id(c), c) for c in r.conditions))
                for r in self.rules
            )
        )
        return replace(self, features=features, rules=rules, policies=())

    def place(self, source: Source) -> str:
        """`file:line:column` to start a message, or just the file."""
        return f"{self.path}:{source.line}:{source.column}" if source.line else self.path
