"""Settles a spelling that can be read two ways, such as 1,234 or 01/02/2024, from the evidence."""

from collections.abc import Callable
from dataclasses import dataclass

from treerules.core.errors import DataError
from treerules.data.distinct import Distinct, Flags
from treerules.data.table import is_text

# For each reading, which of a column's values can be read that way.
Readings = dict[str, Flags]


@dataclass(frozen=True)
class Convention:
    """`option` is the read option that settles it; `meanings` describes its two values."""

    option: str
    meanings: dict[str, str]
    readings: Callable[[Distinct], Readings]

    def settle(self, column: Distinct, readings: Readings, differ: Flags, usual: str | None) -> str:
        """`differ` marks the values that both readings accept, with different results."""
        origin, key = column.table.origin, f"{self.option} {column.name}"
        if settled := getattr(origin.options, self.option) or origin.conventions.get(key):
            return str(settled)
        shown = self._shown_by(readings)
        if len(shown) == 2:
            (place, one), (_, other) = (column.first(marked) for marked in shown.values())
            raise DataError(
                f"{place}: {one!r} has {next(iter(self.meanings.values()))}, but {other!r} in the "
                "same column does not; write them all one way"
            )
        if not shown and not differ.any():
            return usual or next(iter(self.meanings))
        choices = set(shown) or self._shown_elsewhere(column)
        if usual and len(choices) != 1:
            choices = {usual}
        if len(choices) != 1:
            place, value = column.first(differ)
            ways = [
                f"{meaning} ({origin.option(self.option, way)})"
                for way, meaning in self.meanings.items()
            ]
            raise DataError(f"{place}: {value!r} could have {' or '.join(ways)}; say which")
        origin.conventions[key] = choices.pop()
        return origin.conventions[key]

    def _shown_by(self, readings: Readings) -> Readings:
        one, other = self.meanings
        only = {one: readings[one] & ~readings[other], other: readings[other] & ~readings[one]}
        return {way: marked for way, marked in only.items() if marked.any()}

    def _shown_elsewhere(self, column: Distinct) -> set[str]:
        table, shown = column.table, set[str]()
        for name in table.names if table.origin.is_untyped else ():
            if is_text(table.cells(name)):
                readings = self.readings(neighbour := Distinct(table, name))
                one, other = readings.values()
                if (one | other | neighbour.is_vacant).all():
                    shown.update(self._shown_by(readings))
        return shown
