"""A small form of mask, for an ordered axis with very many atoms.

A mask takes a bit for every atom below it, so n bands of one feature would take n² bits.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Span(NamedTuple):
    """The atoms from `start` up to but not including `stop`, and atom `missing` unless that is 0.

    With no run of atoms both ends are 0, so that equal sets are equal spans.
    """

    start: int
    stop: int
    missing: int

    @classmethod
    def of(cls, start: int, stop: int, missing: int) -> "Span":
        return cls(start, stop, missing) if start < stop else cls(0, 0, missing)

    def __bool__(self) -> bool:
        return bool(self.stop or self.missing)

    def __int__(self) -> int:
        run = ((1 << self.stop - self.start) - 1) << self.start
        return run | 1 << self.missing if self.missing else run

    def __and__(self, other: "Span") -> "Span":
        # Carving does this for every box at every level, so the usual answers are not rebuilt.
        start, stop, missing = self
        low, high, other_missing = other
        if not missing or other_missing:
            if low <= start and stop <= high:
                return self
            if not missing and (stop <= low or high <= start):
                return NOTHING
        return Span.of(max(start, low), min(stop, high), missing & other_missing)

    def __xor__(self, lower: "Span") -> "Span":
        """What is left without a part that starts where this span does."""
        return Span.of(lower.stop, self.stop, self.missing ^ lower.missing)


NOTHING = Span(0, 0, 0)


class OnDemand(Sequence[T]):
    """Makes each item when it is asked for, and keeps none."""

    def __init__(self, make: Callable[[Any], T], sources: Sequence[Any]) -> None:
        self._make, self._sources = make, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, at: Any) -> Any:
        found = self._sources[at]
        return OnDemand(self._make, found) if isinstance(at, slice) else self._make(found)
