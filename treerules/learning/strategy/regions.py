"""The rows that reach each rule that is to be learned, and the recipe for them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treerules.common.arrays import Array
from treerules.common.names import unused_name
from treerules.common.options import defaults
from treerules.learning.grow.sample import Sample
from treerules.learning.options import LearnOptions
from treerules.learning.recipes import Recipe, recipe_for
from treerules.learning.screening import screened
from treerules.model.algebra.axes import CategoryAxis
from treerules.model.counting import fired_on
from treerules.model.dataset import Column, Dataset
from treerules.model.features import Feature, Target
from treerules.model.policies import MonotonePolicy
from treerules.model.rules import Rule

# With no file to start from, everything is to be learned.
WHOLE = Rule("", (), 0.0, is_to_learn=True)


@dataclass(frozen=True)
class Regions:
    """With a start, the features of `rows` are those of the file that will be written."""

    rows: Dataset
    recipe: Recipe

    @classmethod
    def of(cls, rows: Dataset, recipe: Recipe, threads: int) -> "Regions":
        if recipe.start is None:
            return cls(rows, recipe)
        declared = recipe.start.declared
        new = rows.with_features(
            [at for at, f in enumerate(rows.features) if f.name not in declared]
        )
        new = screened(new, threads)[0] if recipe.screens else new
        settled = {f.name: f for f in Sample.of(new, False, threads).dataset.features}
        features = (f if f.name in declared else settled.get(f.name) for f in rows.features)
        return cls(rows.encoded_for(list(filter(None, features))), recipe)

    @property
    def to_learn(self) -> list[Rule]:
        return self.recipe.start.ruleset.to_learn if self.recipe.start else [WHOLE]

    @cached_property
    def policies(self) -> tuple[MonotonePolicy, ...]:
        """The file's monotone policies, and those that were asked for besides."""
        own = self.recipe.start.ruleset.policies if self.recipe.start else ()
        stated = [policy for policy in own if isinstance(policy, MonotonePolicy)]
        covered, names = {policy.feature for policy in stated}, [policy.name for policy in own]
        known = {feature.name for feature in self.rows.features}
        asked = (p for p in self.recipe.policies if p.feature in known - covered)
        return (
            *stated,
            *(replace(policy, name=unused_name(policy.name, names)) for policy in asked),
        )

    @property
    def weight(self) -> float:
        return len(self.rows) if self.rows.weights is None else float(self.rows.weights.sum())

    def taken(self) -> dict[object, float]:
        """The weight of rows to which the person's own rules give each outcome, or else None."""
        taken: dict[object, float] = defaultdict(
            float, {} if self.recipe.start else {None: self.weight}
        )
        if self.recipe.start:
            rules = self.recipe.start.ruleset.rules
            sizes = np.bincount(self._fired, self.rows.weights, len(rules)).tolist()
            for rule, size in zip(rules, sizes, strict=True):
                taken[None if rule.is_to_learn else rule.outcome] += size
        return taken

    @cached_property
    def _fired(self) -> Array:
        assert self.recipe.start is not None
        return fired_on(self.recipe.start.ruleset, self.rows)

    def rows_for(self, rule: Rule, rows: Dataset) -> Dataset:
        """As the rules see them, with stand-ins in place. For actions, the target is the event."""
        if start := self.recipe.start:
            fired = self._fired if rows is self.rows else fired_on(start.ruleset, rows)
            features = [f for f in self.rows.features if f.name not in start.reserved]
            rows = rows.take(np.flatnonzero(fired == start.ruleset.rules.index(rule)))
            rows = with_stand_ins(rows.encoded_for(features))
        if not (target := self.rows.target).actions:
            return rows
        is_event = rows.outcomes == target.labels.index(target.event)
        event = Target(target.name, (False, True))
        return replace(rows, target=event, outcomes=is_event.astype(np.int32))

    def recipe_for(self, rule: Rule, rows: Dataset) -> Recipe:
        outer, target = self.recipe, self.rows.target
        options, known = outer.options.copy(), {feature.name for feature in rows.features}
        # The engine constrains the last label's score, and for actions that label is the event.
        last = target.event if target.actions else target.labels[-1] if target.labels else None
        options["monotonic_cst"] = {
            policy.feature: 1 if policy.rising == (policy.label == last) else -1
            for policy in self.policies
            if policy.feature in known
            and (len(target.labels) < 3 or (target.actions and policy.label == last))
        }
        options["steps"] = {name: step for name, step in outer.steps.items() if name in known}
        options["event"] = options["actions"] = None
        options["form"] = "exclusive" if target.actions else options["form"]
        options["otherwise"] &= not (target.actions or outer.start)
        options["objective"] = "scores" if outer.objective == "scores" else options["objective"]
        if options["max_conditions"] is not None:
            options["max_conditions"] = max(0, options["max_conditions"] - rule.n_conditions)
        # Shares of the rows are of the whole table, and so are folds given as rows.
        options["min_samples_split"] = outer.growth.min_samples_split
        options["min_samples_leaf"] = options["min_samples_leaf"] and outer.growth.min_samples_leaf
        if outer.start and not isinstance(options["cv"], int):
            options["cv"] = defaults(LearnOptions)["cv"]
        own = recipe_for(rows, options)
        return own.for_evidence_in(rows) if rows.groups is not None else own


def with_stand_ins(rows: Dataset) -> Dataset:
    return replace(rows, columns=tuple(map(_stood_in, rows.features, rows.columns)))


def _stood_in(feature: Feature, column: Column) -> Column:
    if not feature.is_ordered:
        return CategoryAxis(feature).atoms_of(column).astype(np.int32)
    return (
        column
        if feature.missing_as is None
        else np.where(np.isnan(column), feature.missing_as, column)
    )
