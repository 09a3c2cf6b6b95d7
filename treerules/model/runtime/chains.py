"""Lays a plan out as chains of tests, the form that both SQL and Python run fastest.

At each fork the side with fewer leaves goes under the test and the other continues the chain, so
nesting grows with the logarithm of the number of leaves however deep the plan is.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from treerules.model.algebra.axes import Axis, CategoryAxis, OrderedAxis, atoms_in, lowest_atom
from treerules.model.algebra.boxes import Space, is_empty
from treerules.model.features import EXTENT, Category, Feature
from treerules.model.rules import Ruleset
from treerules.model.runtime.plan import NO_RULE, Plan
from treerules.model.splits import LEAF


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


class _Range(NamedTuple):
    """The values of an ordered feature that can still occur."""

    above: float | None = None
    up_to: float | None = None
    has_present: bool = True
    has_missing: bool = True


# A child, whether missing values reach it, and the fields of its test that follow the feature.
# Plain tuples of plain values, because the garbage collector soon stops looking at those.
_Side = tuple[int, bool, tuple[Any, ...]]


def rule_lines(ruleset: Ruleset) -> list[tuple[int, Line]]:
    """Each rule that some row meets, by its index, as a line that lacks only its answer."""
    raw = ruleset.on_features(tuple(feature.without_stand_ins() for feature in ruleset.features))
    space, lines = Space.of(raw), []
    for at, box in enumerate(space.boxes_of(raw)):
        if not is_empty(box):
            tests = (minimal_test(space.axes[a], own, space.axes[a].full) for a, own in box.items())
            lines.append((at, Line(0, tuple(tests), None, ruleset.rules[at].name)))
    return lines


class Chains:
    """Any ordered rules, and then a plan's forks. `lines` arranges them for any one output."""

    def __init__(self, plan: Plan, ordered: Sequence[tuple[int, Line]] = ()) -> None:
        self._ordered = ordered
        splits, self._answer = plan.splits, plan.answer.tolist()
        self._raw = {f.name: f.without_stand_ins() for f in plan.used_features}
        axes = {name: CategoryAxis(f) for name, f in self._raw.items() if not f.is_ordered}
        tested, first_child = splits.feature.tolist(), splits.first_child.tolist()
        upper, missing_branch = splits.upper.tolist(), splits.missing_branch.tolist()
        # Parents come before their children. A child that no row reaches is left out.
        self._forks: list[tuple[int, str, tuple[_Side, ...]]] = []
        pending: list[tuple[int, dict[str, Any]]] = [(0, {})]
        while pending:
            node, known = pending.pop()
            if tested[node] == LEAF:
                self._forks.append((node, "", ()))
                continue
            name, child, sides = plan.features[tested[node]].name, first_child[node], []
            if axis := axes.get(name):
                parts = _grouped(axis, known.get(name, axis.full), splits.branch_masks(node, axis))
            else:
                whole, cut = known.get(name, _EVERYTHING), upper[child] + 0.0
                parts = _cut(self._raw[name], whole, cut, missing_branch[node])
            for branch, part, has_missing, test in parts:
                sides.append((child + branch, has_missing, test))
                pending.append((child + branch, known | {name: part}))
            self._forks.append((node, name, tuple(sides)))

    def lines(self, answers: Sequence[str], max_nesting: int = 64) -> list[Line]:
        """`answers` has the text of each. Forks with one answer on both sides are dropped."""
        leading = []
        for rule, line in self._ordered:
            leading.append(line._replace(answer=answers[rule]))
            if not line.tests:
                return leading
        # A leaf with no rule is left out, since the ordered rules take all its rows.
        built: dict[int, _Fork | str] = {}
        for node, name, sides in reversed(self._forks):
            if not sides:
                if self._answer[node] != NO_RULE:
                    built[node] = answers[self._answer[node]]
                continue
            if not (below := [built.pop(child) for child, _, _ in sides if child in built]):
                continue
            if len(below) == 1 or (isinstance(below[0], str) and below[0] == below[1]):
                built[node] = below[0]
                continue
            sizes = [1 if isinstance(part, str) else part.n_leaves for part in below]
            # Between equals, the side without missing values has the simpler test.
            under = int((sizes[1], sides[1][1]) < (sizes[0], sides[0][1]))
            test = Test(self._raw[name], *sides[under][2])
            built[node] = _Fork(test, below[under], below[1 - under], sum(sizes))
        return [*leading, *_flatten(built[0], max_nesting)] if built else leading


_EVERYTHING = _Range()
# Each branch that some value takes: its number, those values, whether missing is one, and its test.
_Branches = Iterator[tuple[int, Any, bool, tuple[Any, ...]]]


def _cut(feature: Feature, known: _Range, cut: float, missing_branch: int) -> _Branches:
    above, up_to, has_present, has_missing = known
    first, last = EXTENT[feature.kind]
    goes_low = has_present and (cut >= first if above is None else cut > above)
    goes_high = has_present and cut < (last if up_to is None else up_to)
    for branch, is_present in enumerate((goes_low, goes_high)):
        is_missing = has_missing and branch == missing_branch
        if not (is_present or is_missing):
            continue
        low = cut if goes_low and goes_high and branch == 1 else None
        high = cut if goes_low and goes_high and branch == 0 else None
        ends = above if low is None else low, up_to if high is None else high
        test = is_missing if has_missing else None, is_present, low, high
        yield branch, _Range(*ends, is_present, is_missing), is_missing, test


def _grouped(axis: CategoryAxis, known: int, masks: list[int]) -> _Branches:
    for branch, mask in enumerate(masks):
        if part := mask & known:
            yield branch, part, bool(part & axis.missing), minimal_test(axis, part, known)[1:]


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
