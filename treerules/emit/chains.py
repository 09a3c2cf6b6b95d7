"""Lays a plan out as chains of tests, the form that both SQL and Python run fastest.

At each fork the side with fewer leaves goes under the test and the other continues the chain, so
nesting grows with the logarithm of the number of leaves however deep the plan is.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treerules.core.axes import Axis, OrderedAxis, atoms_in, lowest_atom
from treerules.core.features import Category, Feature
from treerules.core.plan import Plan
from treerules.core.splits import LEAF


class Test(NamedTuple):
    """A condition on raw values, less whatever is already known where it stands.

    An ordered value must be above `above` and at most `up_to`. Any other must be among `values`,
    or outside them if `negated`. `missing` is None where no missing value can arrive.
    """

    feature: Feature
    missing: bool | None
    accepts_present: bool
    above: float | None = None
    up_to: float | None = None
    values: tuple[Category, ...] = ()
    negated: bool = False

    @property
    def is_about_presence(self) -> bool:
        return self.above is None and self.up_to is None and not self.values


class Line(NamedTuple):
    """With tests and an answer, a branch; with tests alone, the start of a nested chain; with an
    answer alone, the end of a chain.
    """

    depth: int
    tests: tuple[Test, ...]
    answer: str | None
    comment: str = ""


class _Fork(NamedTuple):
    test: Test
    under: "_Fork | str"
    onward: "_Fork | str"
    n_leaves: int


def minimal_test(axis: Axis, mask: int, allowed: int) -> Test:
    """Tells `mask` from the rest of `allowed`, on an axis with no stand-ins."""
    feature, run, known = axis.feature, mask & axis.present, allowed & axis.present
    missing = bool(mask & axis.missing) if allowed & axis.missing else None
    if not run or run == known:
        return Test(feature, missing, bool(run))
    if isinstance(axis, OrderedAxis):
        above = axis.cuts[lowest_atom(run) - 1] if run & -run != known & -known else None
        up_to = axis.cuts[run.bit_length() - 1] if run.bit_length() < known.bit_length() else None
        return Test(feature, missing, True, above, up_to)
    rest = known ^ run
    negated = bool(run & axis.other) or (
        not rest & axis.other and rest.bit_count() < run.bit_count()
    )
    listed = [feature.categories[code] for code in atoms_in(rest if negated else run)]
    spellings = [spelling for spelling, category in feature.spellings if category in listed]
    return Test(feature, missing, True, values=(*listed, *spellings), negated=negated)


class Layout:
    """A plan's forks. `lines` then arranges them for any one output."""

    def __init__(self, plan: Plan) -> None:
        space = plan.splits.space([feature.without_stand_ins() for feature in plan.features])
        boxes = dict(plan.splits.regions(space))
        tested, first_child = plan.splits.feature.tolist(), plan.splits.first_child.tolist()
        self._rule = plan.rule.tolist()
        # Children come before their parents. A child that no row reaches is left out.
        self._nodes: list[tuple[int, list[int], Axis | None, list[int]]] = []
        for node in reversed(boxes):
            if (index := tested[node]) == LEAF:
                self._nodes.append((node, [], None, []))
                continue
            children = [
                child for child in (first_child[node], first_child[node] + 1) if child in boxes
            ]
            masks = [space.along(boxes[child], index) for child in children]
            self._nodes.append((node, children, space.axes[index], masks))

    def lines(self, answers: Sequence[str], max_nesting: int = 64) -> list[Line]:
        """`answers[rule]` is its text. Forks with one answer on both sides are dropped."""
        built: dict[int, _Fork | str] = {}
        for node, children, axis, masks in self._nodes:
            sides = [built.pop(child) for child in children]
            if axis is None:
                built[node] = answers[self._rule[node]]
            elif len(sides) == 1 or (isinstance(sides[0], str) and sides[0] == sides[1]):
                built[node] = sides[0]
            else:
                sizes = [1 if isinstance(side, str) else side.n_leaves for side in sides]
                # Between equals, the side without missing values has the simpler test.
                under = int(
                    (sizes[1], masks[1] & axis.missing) < (sizes[0], masks[0] & axis.missing)
                )
                test = minimal_test(axis, masks[under], masks[0] | masks[1])
                built[node] = _Fork(test, sides[under], sides[1 - under], sum(sizes))
        return list(_flatten(built[0], max_nesting))


def _flatten(root: _Fork | str, max_nesting: int) -> Iterator[Line]:
    """Chains past the limit are spelled out in their parent, behind the tests that lead to them."""
    pending: list[tuple[_Fork | str, int, tuple[Test, ...]]] = [(root, 0, ())]
    while pending:
        chain, depth, leading = pending.pop()
        if isinstance(chain, str):
            yield Line(depth, leading, chain)
            continue
        pending.append((chain.onward, depth, leading))
        if isinstance(chain.under, str) or depth + 1 >= max_nesting:
            pending.append((chain.under, depth, (*leading, chain.test)))
        else:
            yield Line(depth, (chain.test,), None)
            pending.append((chain.under, depth + 1, ()))
