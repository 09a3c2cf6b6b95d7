"""The plan: a binary decision tree that finds the one rule that fires on a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treerules.model.algebra.axes import OrderedAxis, flags_of
from treerules.model.algebra.coverage import Coverage
from treerules.model.features import Feature
from treerules.model.splits import LEAF, Splits

NO_RULE = -1


@dataclass(frozen=True, eq=False)
class Plan:
    """`answer[node]` is what a leaf finds, such as a rule's index; leaves may share one.

    With ordered rules, nodes may share their children too, and then `max_depth` is given.
    """

    features: tuple[Feature, ...]
    splits: Splits
    answer: NDArray[np.int32]
    max_depth: int | None = None

    @cached_property
    def used_features(self) -> tuple[Feature, ...]:
        tested = np.unique(self.splits.feature[self.splits.feature != LEAF])
        return tuple(self.features[index] for index in tested.tolist())

    @classmethod
    def of_splits(cls, features: tuple[Feature, ...], splits: Splits) -> "Plan":
        """A tree as it is, in which each leaf finds itself."""
        return cls(features, splits, np.arange(len(splits.feature), dtype=np.int32))

    @classmethod
    def of(cls, coverage: Coverage) -> "Plan":
        """For the rules that are not ordered. Where none of them fires, it finds `NO_RULE`."""
        tests, axes = coverage.carving.tests, coverage.space.axes
        splits = Splits.of_leaves(2 * len(tests) + 1)
        # For each axis, the atom that each raw code, or a raw missing value, stands for.
        raw_atoms = [
            axis.atoms_of(
                np.array([np.nan]) if isinstance(axis, OrderedAxis) else np.arange(axis.n_atoms)
            )
            for axis in axes
        ]
        routes, n_routes = [splits.routes], 0
        for node, test in tests.items():
            axis = axes[test.axis]
            splits.feature[node] = test.axis
            splits.first_child[node] = test.first_child
            splits.n_children[node] = 2
            first = int(test.first)
            if isinstance(axis, OrderedAxis):
                last = (first & axis.present).bit_length() - 1
                if int(test.second) & axis.present:
                    splits.upper[test.first_child] = axis.cuts[last]
                atom = int(raw_atoms[test.axis][0])
                splits.missing_branch[node] = (
                    not first & axis.missing if axis.missing else atom > last
                )
            else:
                second = ~flags_of(first, axis.n_atoms)
                routes.append(second[raw_atoms[test.axis]].astype(np.uint16))
                splits.route_start[node] = n_routes
                n_routes += axis.n_atoms
        rule = np.full(len(splits.feature), NO_RULE, np.int32)
        rule[list(coverage.rule_at)] = list(coverage.rule_at.values())
        return cls(coverage.ruleset.features, splits._replace(routes=np.concatenate(routes)), rule)
