"""Settles a spelling that can be read two ways, such as 1,234 or 01/02/2024, from the evidence."""

from collections.abc import Callable
from dataclasses import dataclass

from treerules.common.errors import DataError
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
    # What holds for a feature that declares nothing.
    default: str | None = None

    def settle(self, column: Distinct, readings: Readings, differ: Flags, usual: str | None) -> str:
        """`differ` marks the values that both readings accept, with different results.

        `usual` is how to read them if nothing shows otherwise. For a model's feature, what other
        cells show can lead to a refusal, but never to another value.
        """
        origin, key = column.table.origin, f"{self.option} {column.name}"
        if given := origin.options.get(self.option):
            origin.conventions[key] = str(given)
            return origin.conventions[key]
        shown = self._shown_by(readings)
        if len(shown) == 2:
            (place, one), (_, other) = (column.first(marked) for marked in shown.values())
            raise DataError(
                f"{place}: {one!r} has {next(iter(self.meanings.values()))}, but {other!r} in the "
                "same column does not; write them all one way"
            )
        earlier = origin.conventions.get(key)
        if earlier and shown and earlier not in shown:
            place, value = column.first(*shown.values())
            raise DataError(
                f"{place}: {value!r} does not have {self.meanings[earlier]}, as earlier rows were "
                "read to have; write them all one way"
            )
        if not differ.any():
            origin.conventions.update((key, way) for way in shown)
            return next(iter(shown), earlier or usual or next(iter(self.meanings)))
        choices = {earlier} if earlier else set(shown) or self._shown_elsewhere(column)
        way = next(iter(choices)) if len(choices) == 1 else usual
        if way is None or (column.feature and way != (column.feature.written or self.default)):
            place, value = column.first(differ)
            hint = f". Other cells have {self.meanings[way]}" if way in choices and way else ""
            ways = [
                f"{meaning} ({origin.option(self.option, way)})"
                for way, meaning in self.meanings.items()
            ]
            raise DataError(f"{place}: {value!r} could have {' or '.join(ways)}; say which{hint}")
        origin.conventions[key] = way
        return way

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
