"""LightGBM lists the labels of pandas' category columns, but not which columns those were.

A column that it splits by category may have held plain codes, and one that it splits as a number
may have been an ordered category. So the lists are matched to columns by what each column held.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from treerules.common.errors import TreerulesError
from treerules.common.wording import first_few
from treerules.importers.fitted.neutral import NotExact

REMEDY = (
    "give the data frame it was fitted on as table=, or say whose each list is: "
    "categories={NAME: [...]}, or --categories NAME=A,B,C"
)


@dataclass
class Seen:
    """What a model shows of one column. `extent` is a number's least and greatest value."""

    is_coded: bool = False
    codes: set[int] = field(default_factory=set)
    extent: tuple[float, float] | None = None
    thresholds: set[float] = field(default_factory=set)

    def may_hold(self, n_labels: int) -> bool:
        if self.is_coded:
            return max(self.codes, default=0) < max(1, n_labels)
        if self.extent is None:
            return self._cuts_codes(n_labels)
        # Old versions give a missing category the code -1.
        return all(end % 1 == 0 and -1 <= end < n_labels for end in self.extent)

    def seems_to_hold(self, n_labels: int) -> bool:
        if self.is_coded:
            return self.may_hold(n_labels)
        spans = self.extent == (0, n_labels - 1) if self.extent else bool(self.thresholds)
        return spans and self._cuts_codes(n_labels)

    def _cuts_codes(self, n_labels: int) -> bool:
        return all(-1 < cut < n_labels and round(2 * cut, 6) % 1 == 0 for cut in self.thresholds)


def owners_of(
    lists: Sequence[Sequence[Any]],
    seen: Sequence[Seen],
    stated: Mapping[int, Sequence[Any] | None],
    in_table: Sequence[int],
) -> tuple[Sequence[int], bool]:
    """The column of each list, and whether that is certain and not just the plain reading."""

    def matches(holds: Callable[[Seen, int], bool]) -> list[tuple[int, ...]]:
        """Up to two ways to give out the lists, which are in the order of their columns."""
        # For each number of lists, the ways to give that many to the columns so far.
        ways: list[list[tuple[int, ...]]] = [[()], *([] for _ in lists)]
        for at, column in enumerate(seen):
            must = stated.get(at) is not None
            after = [[] if must else list(own) for own in ways]
            for n, labels in enumerate(lists):
                if at in stated:
                    fits = must and list(stated[at] or ()) == list(labels)
                else:
                    fits = at in in_table or not in_table
                if fits and ways[n] and holds(column, len(labels)):
                    after[n + 1] += [(*way, at) for way in ways[n]]
            ways = [own[:2] for own in after]
        return ways[-1]

    possible = matches(Seen.may_hold)
    if len(possible) == 1:
        return possible[0], True
    shown = "; ".join(f"[{first_few(list(map(repr, labels)), 6)}]" for labels in lists)
    if not possible:
        raise TreerulesError(
            "the category columns given do not fit this LightGBM model, whose lists of categories "
            f"are: {shown or 'none'}; {REMEDY}"
        )
    plain = tuple(
        at for at, column in enumerate(seen) if stated.get(at, column.is_coded) not in (None, False)
    )
    if matches(Seen.seems_to_hold) == [plain]:
        return plain, False
    raise NotExact(
        "the category columns of this LightGBM model, which does not say whose its lists of "
        f"categories are ({shown}),",
        REMEDY,
    )
