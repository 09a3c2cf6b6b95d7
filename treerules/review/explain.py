"""Finds reasons and smallest changes for exclusive rules."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError, did_you_mean
from treerules.model.algebra.axes import Axis, OrderedAxis, lowest_atom
from treerules.model.algebra.boxes import Box
from treerules.model.conditions import Condition
from treerules.model.features import Label
from treerules.model.language.spelling import spell_conditions
from treerules.model.rules import Rule
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import Rows
from treerules.review.brevity import abridged, narrowed
from treerules.review.explanation import Alternative, Explanation, Rates

CHUNK_CELLS = 4_000_000
# Between changes of equally many features: a step to a missing or unseen value comes last.
FAR = 4.0


class Explainer:
    """Compares rows with every region that has another outcome, feature by feature."""

    def __init__(
        self, program: Program, fixed: Collection[str] = (), to: Label | None = None
    ) -> None:
        coverage = program.only_member("an explanation").coverage
        self.ruleset, self.space, self.regions = (
            coverage.ruleset,
            coverage.space,
            coverage.regions(),
        )
        target, features = self.ruleset.target, self.ruleset.feature_named
        self._used = [self.space.index[feature.name] for feature in self.ruleset.used_features]
        fixed = [fixed] if isinstance(fixed, str) else fixed
        for name in fixed:
            # A feature that the model lacks stays fixed anyway, unless it is a slip for one it has.
            if name not in features and (hint := did_you_mean(name, features)):
                raise TreerulesError(f"the model has no feature {name!r} to hold fixed{hint}")
        self._is_fixed = np.array(
            [self.space.axes[a].feature.name in fixed for a in self._used], np.bool_
        )
        kinds: dict[object, int] = {}
        self._kind = np.array(
            [kinds.setdefault(rule.outcome, len(kinds)) for _, rule in self.regions]
        )
        wanted = None if to is None else target.decision_named(to, "to")
        self._is_wanted = np.array(
            [to is None or rule.outcome == wanted for _, rule in self.regions]
        )
        self._masks = [
            [self.space.along(box, axis) for box, _ in self.regions] for axis in self._used
        ]
        tested = [axis in box for axis in self._used for box, _ in self.regions]
        self._is_tested = np.array(tested, np.bool_).reshape(len(self._used), len(self.regions))
        self._about, self._alternative = cache(self._describe), cache(self._change_to)
        self._sufficient = cache(self._narrow)
        self._distances: dict[tuple[int, int], Array] = {}

    def explain(self, rows: Rows) -> Iterator[Explanation]:
        axes = [self.space.axes[axis] for axis in self._used]
        columns = [rows.column(axis.feature.name) for axis in axes]
        size = max(1, CHUNK_CELLS // (len(self.regions) * max(1, len(axes))))
        known: dict[tuple[int, ...], tuple[int, list[int], Alternative | None]] = {}
        for start in range(0, rows.n_rows, size):
            chunk = [column[start : start + size] for column in columns]
            atoms = [
                axis.atoms_of(column).tolist() for axis, column in zip(axes, chunk, strict=True)
            ]
            keys = list(zip(*atoms, strict=True)) or [()] * min(size, rows.n_rows - start)
            if fresh := list(set(keys) - known.keys()):
                known.update(zip(fresh, self._solve(np.array(fresh, np.intp)), strict=True))
            values = [column.tolist() for column in chunk]
            for at, key in enumerate(keys):
                region, needed, change = known[key]
                reason = {
                    axes[a].feature.name: axes[a].feature.decode(values[a][at]) for a in needed
                }
                because = self.regions[region][1].because
                yield Explanation(*self._about(region), reason, change, because)

    def _describe(self, region: int) -> tuple[Label | float, str, str, Rates, bool, Rates | None]:
        rule, target = self.regions[region][1], self.ruleset.target
        conditions = (
            "otherwise"
            if rule.is_otherwise
            else abridged(rule.conditions, self.ruleset.feature_named)
        )
        scores = dict(zip(target.labels, rule.scores(target), strict=False))
        # Class weights reach a rule's scores only through its `p`.
        is_weighted, observed = target.class_weights is not None and rule.p is not None, None
        if is_weighted and any(rule.counts or ()):
            observed = dict(zip(target.labels, replace(rule, p=None).scores(target), strict=True))
        return rule.outcome, rule.name, conditions, scores, is_weighted, observed

    def _distance(self, at: int, atom: int) -> Array:
        """From an atom to each region along one axis: zero inside, and otherwise above it."""
        if (at, atom) not in self._distances:
            axis, masks = self.space.axes[self._used[at]], self._masks[at]
            per_mask = {mask: distance_to(axis, atom, mask) for mask in set(masks)}
            self._distances[at, atom] = np.array([per_mask[mask] for mask in masks], np.float32)
        return self._distances[at, atom]

    def _solve(self, atoms: Array) -> Iterator[tuple[int, list[int], Alternative | None]]:
        """For each row of atoms: its region, the axes of its reason, and its smallest change."""
        n_rows, n_axes = atoms.shape
        distance = np.empty((n_axes, n_rows, len(self.regions)), np.float32)
        for at in range(n_axes):
            distinct, index = np.unique(atoms[:, at], return_inverse=True)
            distance[at] = np.array([self._distance(at, atom) for atom in distinct.tolist()])[index]
        outside = distance > 0
        n_outside = outside.sum(axis=0, dtype=np.int32)
        own = n_outside.argmin(axis=1)
        is_rival = self._kind != self._kind[own, None]
        # A fact can go if every rival region is still ruled out by another. Those that the row's
        # own region does not test go first, so a reason is never longer than its rule.
        kept = self._is_tested[:, own]
        guards = np.where(
            is_rival, (outside & kept[:, :, None]).sum(axis=0, dtype=np.int32), n_axes + 2
        )
        for at in reversed(range(n_axes)):
            can_go = kept[at] & ~((guards == 1) & outside[at]).any(axis=1)
            kept[at] &= ~can_go
            guards -= outside[at] & can_go[:, None]
        is_open = is_rival & self._is_wanted & ~outside[self._is_fixed].any(axis=0)
        effort = np.where(is_open, n_outside * (FAR * n_axes + 1.0) + distance.sum(axis=0), np.inf)
        for row, (region, best) in enumerate(
            zip(own.tolist(), effort.argmin(axis=1).tolist(), strict=True)
        ):
            changed = np.flatnonzero(outside[:, row, best]).tolist()
            change = (
                self._alternative(best, tuple((at, int(atoms[row, at])) for at in changed))
                if is_open[row, best]
                else None
            )
            yield region, np.flatnonzero(kept[:, row]).tolist(), change

    def _narrow(self, axis: int, mask: int) -> Condition:
        return narrowed(self.space.condition(axis, mask), self.space.axes[axis].feature)

    def _change_to(self, region: int, atoms: tuple[tuple[int, int], ...]) -> Alternative:
        return self._move(*self.regions[region], {self._used[at]: atom for at, atom in atoms})

    def _move(self, box: Box, rule: Rule, moved: dict[int, int]) -> Alternative:
        """From the atoms `moved`, by axis, into a box on which the rule fires."""
        axes = self.space.axes
        values = {axes[a].feature.name: axes[a].nearest(box[a], atom) for a, atom in moved.items()}
        conditions = [self._sufficient(axis, box[axis]) for axis in moved]
        return Alternative(
            values,
            spell_conditions(conditions, self.ruleset.feature_named),
            rule.name,
            rule.outcome,
        )


def distance_to(axis: Axis, atom: int, mask: int) -> float:
    """Along an ordered axis, the share of its thresholds that must be crossed."""
    if mask >> atom & 1:
        return 0.0
    run = mask & (axis.present if isinstance(axis, OrderedAxis) else axis.declared)
    if not run:
        return FAR
    if not isinstance(axis, OrderedAxis) or atom == axis.n_atoms - 1:
        return 1.0
    return max(lowest_atom(run) - atom, atom - run.bit_length() + 1) / axis.n_atoms
