"""Stray targets in a table that is sampled, which only the ends of the whole column can show."""

import math
import sys

import numpy as np

from treerules.common.arrays import Array
from treerules.data.databases.normalising import is_stored_naturally, normalised
from treerules.data.databases.sampling import Population
from treerules.data.databases.sessions import Session
from treerules.data.sql.literals import result_literal
from treerules.exporters.sql.predicates import Predicates
from treerules.learning.tails import note_stray, strays_in
from treerules.model.dataset import Dataset
from treerules.model.features import Feature, Kind

ROWS_AT_EACH_END = 100


class Strays:
    """Once it has been called on a sample, `within` is the range of the other targets."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self._is_known = False
        self.within: tuple[float, float] | None = None

    def __call__(self, rows: Dataset) -> Dataset:
        if not self._is_known:
            self._is_known, self.within = True, self._range(rows)
        low, high = self.within or (-math.inf, math.inf)
        is_kept = (low <= rows.outcomes) & (rows.outcomes <= high)
        return rows if is_kept.all() else rows.take(np.flatnonzero(is_kept))

    def _range(self, rows: Dataset) -> tuple[float, float] | None:
        session, target = self._population.session, Feature(self._population.target, Kind.NUMBER)
        if is_stored_naturally(session, target):
            lowest, highest = _ends(session, target)
        else:
            with normalised(session, [], [target], []) as plain:
                lowest, highest = _ends(plain, Feature(f"number {target.name}", Kind.NUMBER))
        between = rows.outcomes[(lowest.max() < rows.outcomes) & (rows.outcomes < highest.min())]
        outcomes = np.concatenate([lowest, between, highest])
        strays = strays_in(outcomes, rows, self._population.n_rows, len)
        others = np.delete(outcomes, strays)
        for value in outcomes[strays].tolist():
            note_stray(session.heading.place(target.name), value, others)
        return (float(others.min()), float(others.max())) if len(strays) else None


def _ends(session: Session, column: Feature) -> list[Array]:
    told = {column.name: session.storage[column.name]}
    value = Predicates(session.dialect, "t.", told).operand(column)
    largest = result_literal(sys.float_info.max, session.dialect)
    query = f"SELECT {value} AS y FROM {session.source} WHERE ABS({value}) <= {largest} ORDER BY 1"
    found = (session.fetch(f"{query} {way} LIMIT {ROWS_AT_EACH_END}") for way in ("ASC", "DESC"))
    return [np.asarray(own["y"].to_numpy(), np.float64) for own in found]
