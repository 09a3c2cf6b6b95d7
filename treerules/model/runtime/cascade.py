"""Puts ordered rules in front of a plan. A test that fails leads on to the next rule."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from treerules.model.algebra.axes import OrderedAxis, atoms_in, flags_of, lowest_atom
from treerules.model.algebra.boxes import is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.runtime.plan import NO_RULE, Plan
from treerules.model.splits import LEAF, NO_ROUTES, Splits


class _Node(NamedTuple):
    """Children must be neighbours, so a node that several lead to is copied beside each."""

    feature: int = LEAF
    first_child: int = 0
    n_children: int = 0
    missing_branch: int = 0
    route_start: int = NO_ROUTES
    answer: int = NO_RULE


def with_ordered_rules(coverage: Coverage, rest: Plan) -> Plan:
    builder = _Builder(coverage, rest)
    boxes = enumerate(coverage.boxes[: coverage.ruleset.n_ordered])
    rules = [(box, _Node(answer=at)) for at, box in boxes if not is_empty(box)]
    onward = builder.nodes[0]
    # A run of rules about one feature alone, such as a lookup, takes just one search.
    runs = groupby(rules, key=lambda rule: next(iter(rule[0])) if len(rule[0]) == 1 else None)
    for axis, run in reversed([(axis, list(run)) for axis, run in runs]):
        if axis is not None:
            onward = builder.switch(axis, [(box[axis], leaf) for box, leaf in run], onward)
            continue
        for box, node in reversed(run):
            for tested, mask in reversed(box.items()):
                node = builder.switch(tested, [(mask, node)], onward)
            onward = node
    return builder.plan(onward)


class _Builder:
    def __init__(self, coverage: Coverage, rest: Plan) -> None:
        self._axes, self._features, splits = coverage.space.axes, rest.features, rest.splits
        fields = (splits.feature, splits.first_child, splits.n_children, splits.missing_branch)
        self.nodes = list(
            map(_Node, *(f.tolist() for f in (*fields, splits.route_start, rest.answer)))
        )
        self._upper, self._routes = splits.upper.tolist(), [splits.routes]
        self._n_routes = len(splits.routes)

    def plan(self, root: _Node) -> Plan:
        self.nodes[0] = root
        feature, first, n_children, missing, route_start, answer = np.array(self.nodes).T
        splits = Splits(
            feature.astype(np.int32),
            first.astype(np.int32),
            n_children.astype(np.int32),
            np.array(self._upper),
            missing.astype(np.int32),
            route_start.astype(np.int64),
            np.concatenate(self._routes),
        )
        return Plan(self._features, splits, answer.astype(np.int32), max_depth=len(self.nodes))

    def switch(self, index: int, cases: list[tuple[int, _Node]], default: _Node) -> _Node:
        """Leads on to the node of the first mask that holds the value."""
        axis, taken, parts = self._axes[index], 0, []
        for mask, node in (*cases, (self._axes[index].full, default)):
            if own := mask & ~taken:
                parts.append((own, node))
                taken |= own
        if isinstance(axis, OrderedAxis):
            return self._by_thresholds(index, axis, parts)
        branch = np.zeros(axis.n_atoms, np.uint16)
        for at, (mask, _) in enumerate(parts):
            branch[
                list(atoms_in(mask)) if mask.bit_count() < 20 else flags_of(mask, len(branch))
            ] = at
        self._routes.append(branch[axis.atoms_of(np.arange(axis.n_atoms))])
        self._n_routes += axis.n_atoms
        node = self._parent(index, [node for _, node in parts], np.inf)
        return node._replace(route_start=self._n_routes - axis.n_atoms)

    def _by_thresholds(
        self, index: int, axis: OrderedAxis, parts: list[tuple[int, _Node]]
    ) -> _Node:
        pieces = sorted(
            (lowest_atom(piece), node)
            for mask, node in parts
            for piece in axis.pieces(mask & axis.present)
        )
        uppers = [axis.cuts[start - 1] for start, _ in pieces[1:]]
        nodes = [node for _, node in pieces]
        for_missing = next(node for mask, node in parts if mask >> axis.missing_atom & 1)
        if for_missing not in nodes:
            nodes.append(for_missing)
            uppers.append(np.inf)
        missing_at = nodes.index(for_missing)

        def halved(start: int, stop: int) -> _Node:
            if stop - start == 1:
                return nodes[start]
            middle = (start + stop) // 2
            sides = [halved(start, middle), halved(middle, stop)]
            node = self._parent(index, sides, uppers[middle - 1])
            return node._replace(missing_branch=int(missing_at >= middle))

        return halved(0, len(nodes))

    def _parent(self, feature: int, children: list[_Node], upper: float) -> _Node:
        first = len(self.nodes)
        self.nodes += children
        self._upper += [upper] + [np.inf] * (len(children) - 1)
        return _Node(feature, first, len(children))
