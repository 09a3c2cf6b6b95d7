"""One feature's domain as a row of atoms, so that a condition becomes an integer bit mask.

An atom is a set of values that no condition of interest divides: the stretch between two
neighbouring thresholds, one category, `other` or `missing`. A value that a stand-in replaces has
no atom.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from treerules.model.algebra.spans import Span
from treerules.model.conditions import Bound, Condition, Interval, OneOf, bounds_at
from treerules.model.dataset import Column
from treerules.model.features import EXTENT, Feature, Kind, Special, Value


def lowest_atom(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def atoms_in(mask: int) -> Iterator[int]:
    while mask:
        yield lowest_atom(mask)
        mask &= mask - 1


def mask_of(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def flags_of(mask: int, length: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(mask.to_bytes(length // 8 + 1, "little"), dtype=np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(np.bool_)


class OrderedAxis:
    """Atom i holds the positions above `cuts[i - 1]` up to and including `cuts[i]`."""

    def __init__(self, feature: Feature, cuts: Iterable[float]) -> None:
        self.feature = feature
        self.first, self.last = EXTENT[feature.kind]
        self._codes = frozenset(feature.missing_values)
        self.first = self._past_codes(self.first, feature.after)
        self.cuts = sorted({cut + 0.0 for cut in cuts if self.first <= cut < self.last})
        if self._codes:
            # No row has a value that means missing, so an atom of only those joins the one below.
            uppers = [*self.cuts[1:], self.last]
            self.cuts = [
                c for c, up in zip(self.cuts, uppers, strict=False) if self._has_value(c, up)
            ]
        self.n_atoms = len(self.cuts) + 2
        self.missing = 1 << (self.n_atoms - 1) if feature.keeps_missing else 0
        self.present = (1 << (self.n_atoms - 1)) - 1
        # The atoms that are in an order.
        self.ranked = self.present
        self.full = self.present | self.missing
        self.full_span = Span(0, self.n_atoms - 1, self.n_atoms - 1 if self.missing else 0)

    def _past_codes(self, position: float, step: Callable[[float], float]) -> float:
        """The first position from here on that does not mean missing, if there is one."""
        while position in self._codes and step(position) != position:
            position = step(position)
        return position

    def _has_value(self, above: float, up_to: float) -> bool:
        return self._past_codes(up_to, self.feature.before) > above

    @classmethod
    def spanning(cls, feature: Feature, conditions: Iterable[Condition]) -> "OrderedAxis":
        cuts = []
        for condition in conditions:
            assert isinstance(condition, Interval)
            if low := condition.low:
                cuts.append(_cut(feature, low.position, low.closed))
            if high := condition.high:
                cuts.append(_cut(feature, high.position, not high.closed))
        return cls(feature, cuts)

    def up_to(self, cut: float) -> int:
        """The atoms at or below a cut of this axis."""
        return (1 << self._n_up_to(cut)) - 1

    def _n_up_to(self, cut: float) -> int:
        return bisect_left(self.cuts, cut) + 1 if cut >= self.first else 0

    def span(self, condition: Condition) -> Span:
        assert isinstance(condition, Interval)
        start, stop, missing = self.full_span
        if low := condition.low:
            start = self._n_up_to(_cut(self.feature, low.position, low.closed))
        if high := condition.high:
            stop = self._n_up_to(_cut(self.feature, high.position, not high.closed))
        stop = stop if condition.accepts_present else 0
        return Span.of(start, stop, missing if condition.accepts_missing else 0)

    def encode(self, condition: Condition) -> int:
        return int(self.span(condition))

    def as_span(self, mask: int) -> Span | None:
        """None unless the mask is all one piece."""
        missing = self.full_span.missing if mask.bit_length() == self.n_atoms else 0
        run = mask ^ self.missing if missing else mask
        stop = run.bit_length()
        span = Span(stop - run.bit_count(), stop, missing)
        return span if int(span) == mask else None

    def decode(self, mask: int) -> Interval:
        """The condition for a mask that is all one piece."""
        run, missing = mask & self.present, bool(mask & self.missing)
        if not run:
            return Interval(self.feature.name, accepts_missing=missing, accepts_present=False)
        start, stop = lowest_atom(run), run.bit_length() - 1
        low = bounds_at(self.feature, self.cuts[start - 1])[1] if start else None
        high = bounds_at(self.feature, self.cuts[stop])[0] if stop < len(self.cuts) else None
        if low and high and self.feature.after(self.cuts[start - 1]) == self.cuts[stop]:
            low = high = Bound(self.cuts[stop], closed=True)
        return Interval(self.feature.name, low, high, missing)

    def is_one_piece(self, mask: int) -> bool:
        """Whether one condition can say it."""
        run = mask & self.present
        return not (run + (run & -run)) & run

    def pieces(self, mask: int) -> list[int]:
        """The fewest masks, each all one piece, that make up this one."""
        found, rest = [], mask & self.present
        while rest:
            remainder = (rest + (rest & -rest)) & rest
            found.append(rest ^ remainder)
            rest = remainder
        if mask & self.missing:
            found[-1:] = [sum(found[-1:]) | self.missing]
        return found

    def extent(self, atom: int) -> tuple[float, float]:
        """The first and the last position in an atom other than `missing`."""
        first = self.feature.after(self.cuts[atom - 1]) if atom else self.first
        last = self.cuts[atom] if atom < len(self.cuts) else self.last
        return self._past_codes(first, self.feature.after), self._past_codes(
            last, self.feature.before
        )

    def example(self, mask: int) -> Value:
        """A plain value inside the mask; None only if nothing but `missing` is."""
        run = mask & self.present
        if not run:
            return None
        first, last = self.extent(lowest_atom(run))
        if run == self.present and self.feature.missing_as is not None:
            return self.feature.value_at(float(self.feature.missing_as))
        if run == self.present and first <= 0 <= last and 0 not in self._codes:
            return self.feature.value_at(0.0)
        step = 1e6 if self.feature.kind is Kind.TIMESTAMP else 1.0
        near = first if lowest_atom(run) == len(self.cuts) else last
        rounded = [math.floor(near / step) * step] if math.isfinite(near) else [0.0]
        middles = [float(f"{first / 2 + last / 2:.{digits}g}") for digits in (6, 12)]
        plain = [*rounded, rounded[0] + step, *middles, near]
        fitting = (p for p in plain if first <= p <= last and p not in self._codes)
        return self.feature.value_at(next(fitting))

    def nearest(self, mask: int, atom: int) -> Value:
        """A plain value in the mask, as close as may be to an atom outside it."""
        run = mask & self.present
        if not run or atom == self.n_atoms - 1:
            return self.example(mask)
        is_below = lowest_atom(run) < atom
        first, last = self.extent(lowest_atom(run))[0], self.extent(run.bit_length() - 1)[1]
        edge = last if is_below else first
        beyond = math.nextafter(edge, math.inf if is_below else -math.inf)
        if self.feature.kind is Kind.NUMBER and len(repr(edge)) > 15 and math.isfinite(beyond):
            # The edge is the float next to a threshold, so step by the threshold's last digit.
            threshold = Decimal(repr(beyond))
            digit = min(int(threshold.normalize().as_tuple().exponent), 0)
            steps = (Decimal(-1 if is_below else 1).scaleb(digit - finer) for finer in range(4))
            edge = next(
                (
                    p
                    for p in (float(threshold + step) for step in steps)
                    if first <= p <= last and p not in self._codes
                ),
                edge,
            )
        return self.feature.value_at(edge)

    def atoms_of(self, column: Column) -> NDArray[np.intp]:
        """The atom of each encoded value, after stand-ins."""
        atoms = np.searchsorted(np.array(self.cuts), column.astype(np.float64))
        atoms[np.isnan(column)] = self.missing_atom
        return atoms

    @property
    def missing_atom(self) -> int:
        """The one that a missing value falls in, after any stand-in."""
        stand_in = self.feature.missing_as
        return self.n_atoms - 1 if stand_in is None else bisect_left(self.cuts, float(stand_in))


def _cut(feature: Feature, position: float, just_below: bool) -> float:
    """The last position on the low side of an end; NaN if nothing is that low."""
    if not just_below:
        return position
    return math.nan if position == -math.inf else feature.before(position)


class CategoryAxis:
    """Atoms are the feature's codes."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        self.n_atoms = feature.missing_code + 1
        self.declared = (1 << feature.other_code) - 1
        self.other = 1 << feature.other_code if feature.keeps_other else 0
        self.missing = 1 << feature.missing_code if feature.keeps_missing else 0
        self.present = self.declared | self.other
        self.ranked = self.declared
        self.full = self.present | self.missing

    def encode(self, condition: Condition) -> int:
        assert isinstance(condition, OneOf)
        codes = self.feature.codes
        mask = sum(1 << codes[category] for category in condition.categories)
        if condition.accepts_other:
            mask |= self.other
        return mask | self.missing if condition.accepts_missing else mask

    def decode(self, mask: int) -> OneOf:
        categories = self.feature.categories
        inside = frozenset(categories[code] for code in atoms_in(mask & self.declared))
        other = bool(mask & self.other)
        negated = other if self.other else len(inside) > max(1, len(categories) - len(inside))
        return OneOf(self.feature.name, inside, other, bool(mask & self.missing), negated)

    def is_one_piece(self, mask: int) -> bool:
        return True

    def pieces(self, mask: int) -> list[int]:
        return [mask] if mask else []

    def example(self, mask: int) -> Value:
        return self.feature.decode(lowest_atom(mask))

    def nearest(self, mask: int, atom: int) -> Value:
        return self.example(mask)

    def atoms_of(self, column: Column) -> NDArray[np.intp]:
        """The atom of each code, after stand-ins."""
        feature = self.feature
        atoms = np.arange(self.n_atoms)
        atoms[feature.missing_code] = feature.stand_in_code
        if isinstance(feature.other_as, Special):
            atoms[feature.other_code] = atoms[feature.missing_code]
        elif feature.other_as is not None:
            atoms[feature.other_code] = feature.codes[feature.other_as]
        return np.asarray(atoms[column])


Axis = OrderedAxis | CategoryAxis
