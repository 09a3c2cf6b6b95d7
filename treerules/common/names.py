"""Names for new columns."""

from collections.abc import Iterable, Iterator
from itertools import count


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, or `name_2` and so on. Case does not tell names apart in SQL or in a file."""
    folded = {other.casefold() for other in taken}
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(folded) + 2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in folded)


def fold(text: str) -> str:
    """The same for spellings that differ only in case or in surrounding space."""
    return text.strip().casefold()


def names_match(one: str, other: str) -> bool:
    """As a feature matches a file's column."""
    return fold(one) == fold(other)


def numbered_names(name: str, taken: set[str]) -> Iterator[str]:
    """`name_2`, `name_3` and so on, where free. Each is added to `taken`, which is case-folded."""
    for number in count(2):
        if (candidate := f"{name}_{number}").casefold() not in taken:
            taken.add(candidate.casefold())
            yield candidate
