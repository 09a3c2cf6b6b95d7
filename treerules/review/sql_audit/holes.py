"""Finds the values between two bands that no branch takes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import reduce
from operator import or_
from typing import NamedTuple

from sqlglot import exp

from treerules.data.sql.parsing import Expression
from treerules.importers.sql.constants import DATES, WHOLES
from treerules.importers.sql.logic import MIRRORED
from treerules.model.algebra.axes import OrderedAxis, atoms_in, lowest_atom
from treerules.model.algebra.boxes import Box
from treerules.model.features import Kind
from treerules.model.language.spelling import spell_value
from treerules.review.sql_audit.choices import COMPUTED, Choice, When
from treerules.review.sql_audit.findings import SqlFinding
from treerules.review.sql_audit.ground import Ground, Setting

SECOND, DAY = 10**6, 86_400 * 10**6
_WHOLE = (
    exp.Count,
    exp.DateDiff,
    exp.TimestampDiff,
    exp.Length,
    exp.Floor,
    exp.Ceil,
    exp.Year,
    exp.Date,
    exp.TsOrDsToDate,
)


class HoleShape(NamedTuple):
    """`asked` is what the bands beside it ask of other inputs."""

    n_values: float
    n_bands: int
    is_only_gap: bool
    asked: Box


def holes(ground: Ground, setting: Setting) -> Iterator[SqlFinding]:
    """Bands are ranges of one input, in branches that ask the same of every other."""
    if setting.choice.otherwise is COMPUTED:
        return
    # By axis, and by what is asked of the others: the set of boxes.
    ladders = defaultdict[tuple[int, frozenset[tuple[int, int]]], int](int)
    for k in atoms_in(ground.taken(setting) ^ setting.avoid):
        box = ground.search.boxes[k]
        for at, mask in box.items():
            if ground.space.axes[at].feature.is_ordered:
                ladders[at, frozenset(box.items() - {(at, mask)})] |= 1 << k
    noted: set[tuple[int, str]] = set()
    for (at, rest), bands in ladders.items():
        if bands.bit_count() > 1:
            yield from _holes_in(ground, setting, at, dict(rest), bands, noted)


def _holes_in(
    ground: Ground, setting: Setting, at: int, rest: Box, bands: int, noted: set[tuple[int, str]]
) -> Iterator[SqlFinding]:
    """An input gets each kind of note once."""
    axis, search = ground.space.axes[at], ground.search
    assert isinstance(axis, OrderedAxis)
    wider = search.containing(rest, ignored=at) & ground.taken(setting)
    taken = reduce(or_, (ground.space.along(search.boxes[k], at) for k in atoms_in(wider)), 0)
    gaps = {gap: _n_values(axis, gap) for gap in axis.pieces(axis.present & ~taken)}
    n_real = sum(map(bool, gaps.values()))
    for gap, n_values in gaps.items():
        if not n_values and (at, "fraction_hole") in noted:
            continue
        sides = [_band_at(ground, at, bands, atom) for atom in (gap >> 1 & ~gap, gap << 1 & ~gap)]
        if None in sides:
            continue
        (below, is_low_point), (above, is_high_point) = filter(None, sides)
        # Single values are codes, and may stand far from the rest.
        are_codes = is_low_point + is_high_point > (n_values <= 1)
        if are_codes or below.result == above.result:
            continue
        if (free := ground.left_over(setting, rest | {at: gap})) is None:
            continue
        n_values = n_values if free[at] == gap else _n_values(axis, free[at])
        layout = HoleShape(n_values, bands.bit_count(), n_real == bool(gaps[gap]), rest)
        kind = _kind(ground, setting.choice, at, free, layout)
        if kind and (kind == "hole" or (at, kind) not in noted):
            noted.add((at, kind))
            yield _finding(ground, setting.choice, kind, free, (below.line, above.line))


def _kind(ground: Ground, choice: Choice, at: int, free: Box, layout: HoleShape) -> str | None:
    """An ELSE is often the middle band, so only a hole that it is plainly not meant for fails."""
    names = {axis: ground.space.axes[axis].feature.name for axis in (at, *layout.asked)}
    is_middle = layout.is_only_gap and not choice.catches_strays
    if layout.n_values == 0:
        return None if is_middle or _is_whole(ground.inputs.nodes[names[at]]) else "fraction_hole"
    if not choice.has_else:
        return "hole"
    if layout.n_values > 1:
        return "hole_into_else" if choice.catches_strays else None
    if is_middle and ground.space.axes[at].example(free[at]) == 0:
        return None
    # Segments on several scales, such as recency and spend, are seldom meant to fill their grid.
    others = (use for own in layout.asked for use in ground.uses[names[own]])
    is_grid = any(use.operator in MIRRORED for use in others)
    is_slip = choice.catches_strays or layout.n_bands > 2
    return "hole" if is_slip and not is_grid else "hole_into_else"


def _is_whole(node: Expression) -> bool:
    return isinstance(node, _WHOLE) or (
        isinstance(node, exp.Cast) and node.to.this in DATES | WHOLES
    )


def _finding(
    ground: Ground, choice: Choice, kind: str, free: Box, lines: tuple[int, int]
) -> SqlFinding:
    given = "NULL" if choice.otherwise is None else f"the ELSE's {spell_value(choice.otherwise)}"
    first, last = sorted(lines)
    bands = "two bands" if first == last else f"the bands on lines {first} and {last}"
    problem = (
        f"no WHEN takes {ground.spelled(free)}, between {bands}, so it gets {given}; "
        "widen a band, or add a WHEN for it"
    )
    return SqlFinding(kind, problem, last, ground.example(free), (first, last))


def _band_at(ground: Ground, at: int, bands: int, atom: int) -> tuple[When, bool] | None:
    """The first branch that takes an atom, and whether it does so as a single value."""
    axis = ground.space.axes[at]
    assert isinstance(axis, OrderedAxis)
    if not atom & axis.present or not (taking := ground.search.meeting({at: atom}) & bands):
        return None
    first, last = axis.extent(atom.bit_length() - 1)
    mask = ground.search.boxes[k := lowest_atom(taking)][at]
    return ground.owners[k], first == last and mask & axis.present == atom


def _as_periods(ends: list[Decimal]) -> list[Decimal]:
    """Keys such as 202312 and 20240131 as counts of months and of days; others as they are."""
    keys = [re.fullmatch(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(\d\d)?\.0", str(end)) for end in ends]
    found = [[int(part) for part in key.groups() if part] for key in keys if key]
    with suppress(ValueError):
        if list(map(len, found)) == [2, 2]:
            return [Decimal(12 * year + month) for year, month in found]
        if list(map(len, found)) == [3, 3]:
            return [Decimal(date(*parts).toordinal()) for parts in found]
    return ends


def _n_values(axis: OrderedAxis, gap: int) -> float:
    """How many it holds that have no more decimals than its ends; for times, days or seconds."""
    interval = axis.decode(gap)
    low, high = interval.low, interval.high
    if not (low and high and math.isfinite(high.position - low.position)):
        return math.inf
    ends = [Decimal(repr(end.position)) for end in (low, high)]
    if axis.feature.kind is Kind.NUMBER:
        ends = _as_periods(ends)
        unit = Decimal(1).scaleb(
            min(0, *(int(end.normalize().as_tuple().exponent) for end in ends))
        )
    else:
        unit = Decimal(SECOND if any(end % DAY for end in ends) else DAY)
    first, last = (end / unit for end in ends)
    start = math.ceil(first) if low.closed else math.floor(first) + 1
    return max(0, (math.floor(last) + 1 if high.closed else math.ceil(last)) - start)
