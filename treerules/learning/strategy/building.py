"""From rows and a recipe to the rules as written. Learning calls this, and so does each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, TreerulesError
from treerules.learning.budget import shared_out
from treerules.learning.cautions import SIZE_LIMITS
from treerules.learning.cutoffs import Cutoffs
from treerules.learning.fitting import Fit, Grown, fit, grow
from treerules.learning.grow.grower import Progress
from treerules.learning.grow.plain import plain_tree
from treerules.learning.recipes import Recipe
from treerules.learning.rulemaking import FinishedTree, numbered
from treerules.learning.steps import rows_on_steps
from treerules.learning.strategy.actions import UNREMARKABLE, asked_actions, room_for, shares_of
from treerules.learning.strategy.grafting import grafted
from treerules.learning.strategy.regions import Regions, with_stand_ins
from treerules.learning.strategy.volumes import Segments, cutoffs_for, filled, settled_levels
from treerules.model.algebra.policy_pairs import keeps_all
from treerules.model.counting import fired_on, with_counts
from treerules.model.dataset import Dataset
from treerules.model.features import Label
from treerules.model.policies import MonotonePolicy
from treerules.model.rules import Rule, Ruleset
from treerules.model.simplify.models import simplified

# Where the whole breaks a monotone policy that each part keeps, so many of the rules are kept.
RETREAT = 0.75
# A list of actions has no rules for the last, so it can come from a larger tree.
LEAVES_FOR_A_LISTED_RULE = 2.5


def learn_rules(
    rows: Dataset,
    recipe: Recipe,
    threads: int = 1,
    pruning_rows: Dataset | None = None,
    progress: Progress = lambda _: None,
) -> Fit:
    """Depends on its rows and recipe alone, changes neither, and gives no notices."""
    if not recipe.is_strategy:
        return fit(rows, recipe, threads, pruning_rows, progress)
    regions, grown = Regions.of(rows, recipe, threads), dict[str, Grown]()
    for at, rule in enumerate(regions.to_learn):
        if len(own := regions.rows_for(rule, regions.rows)):
            held = pruning_rows and regions.rows_for(rule, pruning_rows)

            def report(share: float, at: int = at) -> None:
                progress((at + share) / len(regions.to_learn))

            grown[rule.name] = grow(
                own, regions.recipe_for(rule, own), threads, held or None, report
            )
    if not grown:
        raise DataError("no row reaches a rule that says 'learn'; check the rules before them")
    ruleset, parts = _Builder(regions, grown).best()
    largest = max(parts.values(), key=lambda part: len(part.rules.rows))
    root = plain_tree(regions.rows.with_features([]), max_depth=0)
    progress(1.0)
    rules = FinishedTree(root, regions.rows, recipe, replacement=ruleset)
    return Fit(rules, largest.sized, tuple(parts.items()))


@dataclass(frozen=True)
class _Builder:
    regions: Regions
    grown: dict[str, Grown]

    def best(self) -> tuple[Ruleset, dict[str, Fit]]:
        """Tries smaller trees until the whole is within its budget and keeps its policies."""
        limit, fewest = self._limit, len(self.grown)
        n_rules = limit and max(fewest, limit - len(self._room))
        if n_rules and self._lists_actions:
            n_rules = int(n_rules * LEAVES_FOR_A_LISTED_RULE)
        ruleset, parts = self._built(n_rules)
        start = self.regions.recipe.start
        # One that was only asked for holds within each tree, and is written if it holds for all.
        wanted = [
            own for own in self.regions.policies if not start or own in start.ruleset.policies
        ]
        # What the person's own rules break, no retreat can mend.
        if not keeps_all(ruleset, wanted) and not keeps_all(self._built(fewest, False)[0], wanted):
            wanted = []
        most, may_fill = self.regions.recipe.options["max_rules"] or np.inf, True
        while (excess := len(ruleset.rules) - most) > 0 or not keeps_all(ruleset, wanted):
            size = min(n_rules or np.inf, _n_rules(parts))
            n_rules = max(
                fewest, int(size * (most / len(ruleset.rules) if excess > 0 else RETREAT))
            )
            # With one rule for each tree, only what fills the shares is left to give up.
            may_fill = size > fewest or (excess > 0 and may_fill)
            ruleset, parts = self._built(n_rules, may_fill, is_capped=size <= fewest)
        # A tree that has used up some limit leaves no room for the rule that would fill a share.
        n_rules = min(n_rules or _n_rules(parts), _n_rules(parts))
        while self._is_hemmed_in(ruleset) and (n_rules := int(n_rules * RETREAT)) >= fewest:
            other = self._built(n_rules)
            is_allowed = len(other[0].rules) <= most and keeps_all(other[0], wanted)
            if is_allowed and _n_caught(other[0]) > _n_caught(ruleset):
                ruleset, parts = other
        kept = [own for own in self.regions.policies if own in wanted or keeps_all(ruleset, [own])]
        return _with_policies(ruleset, kept), parts

    def _is_hemmed_in(self, ruleset: Ruleset) -> bool:
        options = self.regions.recipe.options
        has_limit = any(options.get(name) for name in SIZE_LIMITS[1:])
        return has_limit and any(
            got < share * (1 - UNREMARKABLE) for _, share, got in shares_of(ruleset, options)
        )

    @property
    def _limit(self) -> int | None:
        """On the rules that are learned."""
        most, start = self.regions.recipe.options["max_rules"], self.regions.recipe.start
        if most is None or start is None:
            return most
        if most < len(start.ruleset.rules):
            raise TreerulesError(
                f"max_rules is {most}, but {start.ruleset.path} already has "
                f"{len(start.ruleset.rules)} rules; it counts those too, so raise it"
            )
        return most - len(start.ruleset.rules) + len(self.grown)

    @cached_property
    def _actions(self) -> list[Label]:
        return asked_actions(self.regions.rows.target, self.regions.recipe.options["actions"] or {})

    @cached_property
    def _room(self) -> Array:
        shares, taken = self.regions.recipe.options["actions"], self.regions.taken()
        kept = [taken[action] for action in self._actions]
        return room_for(shares, self.regions.weight, kept) if shares else np.empty(0)

    @cached_property
    def _cutoffs(self) -> Cutoffs | None:
        if not self._actions or self._keeps_scores:
            return None
        trees = [own.rules.pruned for own in self.grown.values()]
        # Some rows may have been set aside for pruning.
        grown_on = sum(float(tree.weight[0]) for tree in trees) / self.regions.taken()[None]
        return cutoffs_for(trees, self._room * grown_on)

    @property
    def _keeps_scores(self) -> bool:
        return self.regions.recipe.options["objective"] == "scores"

    @property
    def _lists_actions(self) -> bool:
        options = self.regions.recipe.options
        return bool(self._actions) and (options["form"] == "list" or options["otherwise"])

    def _built(
        self, n_rules: int | None, may_fill: bool = True, is_capped: bool = False
    ) -> tuple[Ruleset, dict[str, Fit]]:
        sizes: Sequence[int | None] = [n_rules] * len(self.grown)
        if n_rules is not None and len(self.grown) > 1:
            trees = [own.rules.pruned for own in self.grown.values()]
            sizes = shared_out(trees, self.regions.recipe.cost, self._cutoffs, n_rules)
        parts = {
            name: own.finished(size, self._cutoffs)
            for (name, own), size in zip(self.grown.items(), sizes, strict=True)
        }
        learned = [part.rules.spelled for part in parts.values()]
        if self._actions:
            n_spare = self._limit - len(parts) if self._limit and is_capped else None
            learned = self._with_actions(parts, n_spare if may_fill else 0)
        return self._whole(dict(zip(parts, learned, strict=True))), parts

    def _with_actions(self, parts: dict[str, Fit], n_spare: int | None) -> list[Ruleset]:
        regions, start, options = self.regions, [], self.regions.recipe.options
        for rule in (own for own in regions.to_learn if own.name in parts):
            tree = parts[rule.name].rules
            rows = rows_on_steps(regions.rows_for(rule, regions.rows), tree.recipe.steps)
            rows = with_stand_ins(rows.encoded_for(tree.rows.features))
            start.append(Segments(replace(tree.spelled, features=rows.features), rows, tree.recipe))
        segments = filled(start, self._room, n_spare)
        levels = iter(settled_levels(segments, self._room).tolist())
        rulesets = []
        for own in (part.counted for part in segments):
            rules = tuple(replace(rule, outcome=self._actions[next(levels)]) for rule in own.rules)
            own = replace(
                own, target=replace(own.target, actions=tuple(self._actions)), rules=rules
            )
            keep = "scores" if self._keeps_scores else "labels"
            if self._lists_actions and keep == "labels":
                own = _folded(own, self._actions[-1])
            form = "list" if options["form"] == "list" else None
            rulesets.append(
                simplified(own, keep, False, form) if options["simplify"] or form else own
            )
        return rulesets

    def _whole(self, learned: dict[str, Ruleset]) -> Ruleset:
        rows, start = self.regions.rows, self.regions.recipe.start
        if start is None:
            (only,) = learned.values()
            ruleset = numbered(replace(only, policies=self.regions.policies))
        else:
            unreached = Ruleset(rows.target, (), (Rule("", (), self._usual_outcome),))
            grown = {rule.name: learned.get(rule.name, unreached) for rule in self.regions.to_learn}
            start = replace(start, ruleset=_with_policies(start.ruleset, self.regions.policies))
            ruleset = grafted(start, rows.features, grown)
        ruleset = replace(ruleset, target=rows.target)
        return with_counts(
            ruleset, fired_on(ruleset, rows.encoded_for(ruleset.features)), rows, False
        )

    @property
    def _usual_outcome(self) -> Label | float:
        """For a rule that no row reaches."""
        if self._actions:
            return self._actions[-1]
        return plain_tree(self.regions.rows.with_features([]), max_depth=0).outcome_at(0)


def _n_rules(parts: dict[str, Fit]) -> int:
    return sum(len(own.rules.spelled.rules) for own in parts.values())


def _n_caught(ruleset: Ruleset) -> float:
    event, last = ruleset.target.labels.index(ruleset.target.event), ruleset.target.actions[-1]
    return sum(rule.counts[event] for rule in ruleset.rules if rule.counts and rule.outcome != last)


def _folded(ruleset: Ruleset, last: Label) -> Ruleset:
    """So that whoever is flagged is so by a rule that says why, and never by `otherwise`."""
    flagged = tuple(rule for rule in ruleset.rules if rule.outcome != last)
    rest = [rule.counts or () for rule in ruleset.rules if rule.outcome == last]
    if not (flagged and rest):
        return ruleset
    counts = tuple(np.sum(rest, axis=0).tolist())
    folded = replace(ruleset, rules=(*flagged, Rule("rest", (), last, counts, is_otherwise=True)))
    return (
        folded
        if keeps_all(folded, [p for p in ruleset.policies if isinstance(p, MonotonePolicy)])
        else ruleset
    )


def _with_policies(ruleset: Ruleset, wanted: Sequence[MonotonePolicy]) -> Ruleset:
    """A person's own policies stay, whether they hold or not."""
    own = [policy for policy in ruleset.policies if policy.source.line]
    return replace(ruleset, policies=(*own, *(policy for policy in wanted if policy not in own)))
