"""Rows that reach every rule and both sides of every boundary."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

import pyarrow as pa

from treerules.model.algebra.axes import Axis, OrderedAxis, atoms_in, lowest_atom
from treerules.model.algebra.boxes import Box, Space, intersection
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.firing import Firings
from treerules.model.algebra.witnesses import Undecided
from treerules.model.features import Feature, Kind, Value
from treerules.model.rules import Ruleset

# Past this many rows, each boundary is probed against only a few of the rules beyond it.
MAX_ROWS = 200_000
FEW_NEIGHBOURS = 2
MAX_CATEGORIES_PER_CELL = 300

Probe = dict[str, Value]


def arrow_type(feature: Feature) -> pa.DataType:
    if feature.kind is Kind.CATEGORY:
        return pa.string() if isinstance(feature.unseen_value, str) else pa.int64()
    timestamp = pa.timestamp("us", "UTC" if feature.utc else None)
    return {Kind.NUMBER: pa.float64(), Kind.DATE: pa.date32(), Kind.BOOLEAN: pa.bool_()}.get(
        feature.kind, timestamp
    )


def probe_table(rulesets: Sequence[Ruleset], features: Sequence[Feature]) -> pa.Table:
    """For one ruleset, or for all the members of an ensemble."""
    budget = MAX_ROWS // len(rulesets)
    rows: dict[tuple[Value, ...], None] = {}
    for ruleset in rulesets:
        raw = tuple(feature.without_stand_ins() for feature in features)
        kind = _OrderedProber if ruleset.n_ordered else _Prober
        prober = kind(Coverage.of(ruleset.on_features(raw)))
        found = list(islice(prober.across_boundaries(None), budget + 1))
        if len(found) > budget:
            found = list(prober.across_boundaries(FEW_NEIGHBOURS))
        found += prober.within_cells()
        # The members of an ensemble share the budget; a single ruleset is always covered.
        step = 1 if len(rulesets) == 1 else -(-len(found) // max(1, budget))
        rows.update(dict.fromkeys(tuple(row.values()) for row in found[::step]))
    columns = zip(*rows, strict=True)
    table = {f.name: pa.array(c, arrow_type(f)) for f, c in zip(features, columns, strict=True)}
    return pa.table(table) if table else pa.table({"unused": [0]})


class _Prober:
    def __init__(self, coverage: Coverage) -> None:
        self.coverage = coverage
        self.space: Space = coverage.space
        self._plain = self.space.example({})
        self._examples: dict[tuple[int, int], Value] = {}

    def _row_in(self, box: Box) -> Probe:
        row = dict(self._plain)
        for entry in box.items():
            axis = self.space.axes[entry[0]]
            if entry not in self._examples:
                self._examples[entry] = axis.example(entry[1])
            row[axis.feature.name] = self._examples[entry]
        return row

    def _cells(self) -> Iterator[Box]:
        return (cell.region for cell in self.coverage.carving.cells)

    def within_cells(self) -> Iterator[Probe]:
        """A row in each cell, then with each tested feature at each of its extremes there."""
        yield dict.fromkeys(self._plain)
        for axis in self.space.axes:
            yield from (self._plain | {axis.feature.name: v} for v in _extremes(axis, axis.full))
        for cell in self._cells():
            yield (row := self._row_in(cell))
            for index, mask in cell.items():
                axis = self.space.axes[index]
                yield from (row | {axis.feature.name: value} for value in _extremes(axis, mask))

    def across_boundaries(self, limit: int | None) -> Iterator[Probe]:
        """A fault shows only where the rule beyond the boundary answers differently."""
        coverage = self.coverage
        region_at = {cell.node: cell.region for cell in coverage.carving.cells}
        outcome_at = {
            node: coverage.ruleset.rules[rule].outcome for node, rule in coverage.rule_at.items()
        }
        for node, region in region_at.items():
            for index, mask in region.items():
                axis = self.space.axes[index]
                for beyond, values in _crossings(axis, mask):
                    met = coverage.carving.cells_meeting(region | {index: beyond})
                    for other in islice(
                        (n for n in met if outcome_at[n] != outcome_at[node]), limit
                    ):
                        row = self._row_in(intersection(region, region_at[other]) | {index: mask})
                        yield from (row | {axis.feature.name: value} for value in values)


class _OrderedProber(_Prober):
    """Searches for rows that reach each rule, since there are too many cells to list."""

    @cached_property
    def _reached(self) -> list[tuple[Box, int, Box]]:
        """Each claim on which a rule can fire, and a part of it where it does."""
        found = []
        for box, rule in self.coverage.claims():
            with suppress(Undecided):
                if rule is not None and (free := self.coverage.free_box(box, rule)) is not None:
                    found.append((box, rule, free))
        return found

    def _cells(self) -> Iterator[Box]:
        return (free for _, _, free in self._reached)

    def across_boundaries(self, limit: int | None) -> Iterator[Probe]:
        firings, rules = Firings(self.coverage), self.coverage.ruleset.rules
        for box, rule, _ in self._reached:

            def differs(other: int | None, rule: int = rule) -> bool:
                return other is not None and rules[other].outcome != rules[rule].outcome

            for index, mask in box.items():
                axis = self.space.axes[index]
                for step in _steps_across(axis, mask):
                    values = [value for atom in step for value in _extremes(axis, 1 << atom)]
                    for firing in islice(firings.after_a_step(box, rule, index, step, differs), 1):
                        row = self._row_in(firing.witness or box)
                        yield from (row | {axis.feature.name: value} for value in values)


def _steps_across(axis: Axis, mask: int) -> list[tuple[int, int]]:
    """From an atom inside a condition to one outside it, at each of its edges."""
    outside = axis.full ^ mask
    if not isinstance(axis, OrderedAxis):
        ends = (outside & axis.missing, outside & axis.other, outside)
        return list({(lowest_atom(mask), lowest_atom(end)): None for end in ends if end})
    steps, missing = [], axis.missing_atom
    if run := mask & axis.present:
        first, last = lowest_atom(run), run.bit_length() - 1
        beyond = [(first, first - 1), (last, last + 1), (first, missing)]
        steps += [(start, end) for start, end in beyond if end >= 0 and outside >> end & 1]
    return [*steps, (missing, lowest_atom(outside))] if mask & axis.missing else steps


def _crossings(axis: Axis, mask: int) -> Iterator[tuple[int, list[Value]]]:
    """Atoms outside the mask, and the values that a fault might send there or fetch from there."""
    if not isinstance(axis, OrderedAxis):
        yield axis.full ^ mask, _extremes(axis, mask)
        return
    above = (mask & axis.present).bit_length()
    if above and axis.present >> above:
        yield (
            1 << above,
            [axis.feature.value_at(p) for p in (axis.cuts[above - 1], axis.extent(above)[0])],
        )
    if mask & axis.missing:
        yield axis.full ^ mask, _extremes(axis, axis.missing)


def _extremes(axis: Axis, mask: int) -> list[Value]:
    feature, values = axis.feature, list[Value]()
    if mask & axis.missing:
        values += [None, float("nan")] if feature.kind is Kind.NUMBER else [None]
        values += [feature.value_at(c) if feature.is_ordered else c for c in feature.missing_values]
    if isinstance(axis, OrderedAxis):
        if run := mask & axis.present:
            ends = axis.extent(lowest_atom(run))[0], axis.extent(run.bit_length() - 1)[1]
            is_number = feature.kind is Kind.NUMBER
            values += [feature.value_at(p) for p in ends if is_number or axis.first < p < axis.last]
        return values
    listed = [
        feature.categories[code]
        for code in islice(atoms_in(mask & axis.declared), MAX_CATEGORIES_PER_CELL)
    ]
    values += listed + [spelling for spelling, category in feature.spellings if category in listed]
    if mask & axis.other:
        # A collation that ignores case or trailing space would take these for declared values.
        texts = [category for category in feature.categories[:3] if isinstance(category, str)]
        near = [variant for text in texts for variant in (text.swapcase(), text + " ")]
        values += [feature.unseen_value, *(text for text in near if text not in feature.codes)]
    return values
