"""The conditions of one CASE as boxes, under assumptions that no engine or column type breaks.

Inputs are taken to be independent. That adds rows that cannot exist, and so never makes a branch
look dead. It could make a row look real, so an example is given only if its inputs share no column.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, time
from functools import cache
from itertools import chain
from typing import NamedTuple

from sqlglot import exp

from treerules.common.errors import LimitError
from treerules.importers.sql.domains import Misfit, constants_in, inferred_feature, uses_by_name
from treerules.importers.sql.inputs import Inputs
from treerules.importers.sql.logic import (
    MIRRORED,
    Comparison,
    Formula,
    Junction,
    comparisons_in,
    formula_of,
)
from treerules.importers.sql.regions import SqlSpace, product
from treerules.model.algebra.boxes import Box, Row
from treerules.model.algebra.witnesses import WitnessSearch
from treerules.model.features import Feature, Kind, Value
from treerules.model.language.spelling import spell_conditions
from treerules.review.sql_audit.choices import Choice, When

# A longer list of whole numbers is held as one set, rather than as a box for each.
MAX_POINTS = 30
MAX_INPUTS = 2000


class Setting(NamedTuple):
    """The rows that reach a choice: those in a box of `within` and in none of the set `avoid`."""

    choice: Choice
    within: list[Box]
    avoid: int = 0


class Ground:
    def __init__(self, formulas: Mapping[When, Formula], inputs: Inputs) -> None:
        self.formulas, self.inputs = formulas, inputs
        self.uses = uses_by_name(chain.from_iterable(map(comparisons_in, formulas.values())))
        if len(self.uses) > MAX_INPUTS:
            raise LimitError
        features = {name: _widest(name, uses) for name, uses in self.uses.items()}
        self.regions = SqlSpace(chain(*self.uses.values()), features)
        self.space = self.regions.space
        self.boxes = {when: self.regions.boxes(formula) for when, formula in formulas.items()}
        self.owners = [when for when, boxes in self.boxes.items() for _ in boxes]
        self.search = WitnessSearch(self.space, list(chain(*self.boxes.values())))
        self.sets = dict.fromkeys(formulas, 0)
        for at, when in enumerate(self.owners):
            self.sets[when] |= 1 << at
        self._columns = cache(self._columns_of)

    def taken(self, setting: Setting) -> int:
        """The boxes that come before its ELSE."""
        return setting.avoid | sum(self.sets[when] for when in setting.choice.whens)

    def left_over(self, setting: Setting, region: Box) -> Box | None:
        """A part of the region that reaches the ELSE, with no more NULLs than it asks for."""
        avoid = self.taken(setting)
        for box in product(setting.within, [region]):
            present = {
                at: box.get(at, axis.full) & axis.present or axis.missing
                for at, axis in enumerate(self.space.axes)
            }
            if (free := self.search.free_box(present, avoid)) is not None:
                free = self.search.widened(free, box, avoid)
                columns = [name for axis in free for name in self._columns(axis)]
                if len(set(columns)) == len(columns):
                    return free
        return None

    def _columns_of(self, axis: int) -> set[str]:
        node = self.inputs.nodes[self.space.axes[axis].feature.name]
        return {column.name.lower() for column in node.find_all(exp.Column)}

    def spelled(self, box: Box) -> str:
        text = spell_conditions(self.space.conditions(box), self.regions.features)
        return re.sub(r'timestamp ("[\d-]+) 00:00:00"', r'date \1"', text)

    def example(self, box: Box) -> Row:
        axes = self.space.axes
        return {axes[at].feature.name: _plain(axes[at].example(box[at])) for at in sorted(box)}


def grounds_of(choice: Choice, inputs: Inputs) -> Iterator[Ground]:
    """With text compared exactly and, if that differs, as loosely as any collation would."""
    while True:
        formulas = {when: formula_of(when.test, inputs) for when in choice.all_whens()}
        try:
            ground = Ground(formulas, inputs)
            break
        except Misfit as misfit:
            assert misfit.name not in inputs.misfits
            inputs.misfits.add(misfit.name)
    yield ground
    listed = {
        name: {value: _loose(value) for value in feature.categories if isinstance(value, str)}
        for name, feature in ground.regions.features.items()
    }
    if any(len(set(own.values())) < len(own) for own in listed.values()):
        yield Ground({when: _respelled(own, listed) for when, own in formulas.items()}, inputs)


def _widest(name: str, uses: list[Comparison]) -> Feature:
    """Of the types that its comparisons allow, the one with the most values."""
    feature, types = inferred_feature(name, uses), set(map(type, values := constants_in(uses)))
    if feature.kind is Kind.DATE:
        return replace(feature, kind=Kind.TIMESTAMP)
    if feature.kind is Kind.BOOLEAN and types != {bool}:
        return Feature(name, Kind.NUMBER)
    is_listed = not any(use.operator in MIRRORED or use.operand.is_negated for use in uses)
    if is_listed and (not values or (types == {int} and len(values) > MAX_POINTS)):
        return Feature(name, Kind.CATEGORY, tuple(dict.fromkeys(values)))  # type: ignore[arg-type]
    return feature


def _loose(text: str) -> str:
    """Without case, accents, outer spaces, and the zeros that a number or a date can spare."""
    letters = unicodedata.normalize("NFKD", text.casefold().strip())
    plain = "".join(own for own in letters if not unicodedata.combining(own))
    return re.sub(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0*$|[ t]00:00(:00)?$", "", plain)


def _respelled(formula: Formula, listed: Mapping[str, Mapping[str, str]]) -> Formula:
    if isinstance(formula, Junction):
        return formula._replace(parts=[_respelled(part, listed) for part in formula.parts])

    def spelled(value: Value) -> Value:
        return listed[formula.operand.name].get(value, value) if isinstance(value, str) else value

    operand = formula.operand._replace(fallback=spelled(formula.operand.fallback))
    return formula._replace(operand=operand, values=tuple(map(spelled, formula.values)))


def _plain(value: Value) -> Value:
    is_day = isinstance(value, datetime) and value.time() == time() and not value.tzinfo
    return value.date() if is_day else value  # type: ignore[union-attr]
