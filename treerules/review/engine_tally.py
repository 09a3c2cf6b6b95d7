"""Has an engine count a table's rows by rule, with one GROUP BY."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from treerules.common.arrays import Array
from treerules.common.errors import DataError
from treerules.data.breakdown import MAX_GROUPS, note_missing_amounts, read_groups
from treerules.data.databases.normalising import is_read_alike, is_stored_naturally, normalised
from treerules.data.databases.sessions import Session
from treerules.data.encoding import Encoder
from treerules.data.labelled import read_truth
from treerules.data.table import Table
from treerules.model.features import Feature, Kind
from treerules.model.runtime.predictor import Answers
from treerules.model.runtime.program import Program
from treerules.review.tally import NO_GROUPS, Request, Tally
from treerules.review.tally_query import TallyQuery

MAX_CELLS = 2_000_000


def engine_tally(session: Session, programs: Sequence[Program], request: Request) -> Tally:
    """A column that SQL would read otherwise than we do is first read here, a batch at a time."""
    features = list({f.name: f for own in programs for f in own.features}.values())
    is_number = request.target is not None and request.target.is_number
    figures = [request.weights, *request.sums, request.column if is_number else None]
    numbers = [Feature(name, Kind.NUMBER) for name in figures if name is not None]
    if all(is_stored_naturally(session, feature) for feature in (*features, *numbers)):
        query, encoder = TallyQuery(session, programs, request, features), Encoder(features)
        cells = _Cells(query)
        n_missing, n_unseen = cells.gaps().T
        with_unseen = compress(features, n_unseen)
        if all(is_read_alike(session, own, query.is_unseen(own), encoder) for own in with_unseen):
            tally = cells.tally()
            encoder.note_gaps(int(tally.n_rows.sum()), n_missing.astype(int).tolist())
            encoder.report()
            return tally
    keys = [name for name in (request.by, None if is_number else request.column) if name]
    with normalised(session, features, numbers, keys) as plain:
        return _Cells(TallyQuery(plain, programs, request, features, is_normalised=True)).tally()


class _Cells:
    """The engine's answer to a query."""

    def __init__(self, query: TallyQuery) -> None:
        self._query, self._session, self._request = query, query.session, query.request
        lines = self._session.fetch(query.cells(MAX_CELLS + 1))
        if lines.num_rows > MAX_CELLS:
            raise DataError(
                f"{self._session.origin}: the target or the groups have too many values; the limit "
                f"for groups is {MAX_GROUPS:,}"
            )
        # The engine's order may differ from run to run, and sums depend on it.
        keys = [name for name in query.keys if not pa.types.is_null(lines[name].type)]
        self._lines = lines.sort_by([(name, "ascending") for name in keys]) if keys else lines
        self._sums = {name: _floats(self._lines[f"sum_{name}"]) for name in query.sums}

    def gaps(self, among: Array | slice = slice(None), prefix: str = "") -> Array:
        """Missing and unseen, by feature."""
        found = np.zeros((len(self._query.features), 2))
        for at, kind in np.ndindex(found.shape):
            if (name := f"{prefix}{('missing', 'unseen')[kind]}_{at}") in self._sums:
                found[at, kind] = self._sums[name][among].sum()
        return found

    def tally(self) -> Tally:
        self._require_sound()
        query, request, sums = self._query, self._request, self._sums
        answers = tuple(
            Answers(_floats(self._lines[f"rule_{at}"]).astype(np.intp), own.outcomes, own.scores)
            for at, own in enumerate(program.members[0] for program in query.programs)
        )
        n_rows, spreads = sums["rows"], None
        weights = sums.get("weight", n_rows)
        truth, is_known = np.zeros(len(n_rows)), np.zeros(len(n_rows), np.bool_)
        if query.is_number:
            offsets = sums["error"] / np.where(weights > 0, weights, 1)
            truth = answers[0].outcomes[answers[0].found] + offsets
            is_known = _floats(self._lines["is_known"]) > 0
            spreads = np.maximum(sums["error_squared"] - sums["error"] * offsets, 0.0)
        elif request.target:
            labels = self._as_table("label", request.column)
            truth, is_known = read_truth(labels, request.target, request.column)
        by, of_first = request.by, slice(len(query.programs[0].features))
        groups, group_of = read_groups(self._as_table("part", by), by, n_rows) if by else NO_GROUPS
        return Tally(
            answers,
            n_rows,
            weights,
            sums.get("weight_squared", n_rows),
            "weight" in sums,
            truth,
            is_known,
            self.gaps(is_known)[of_first],
            self.gaps(prefix="weighted_" if request.weights else "")[of_first],
            groups,
            group_of,
            {name: sums[f"amount_{at}"] for at, name in enumerate(request.sums)},
            spreads,
            sums.get("error_size"),
            self._quantiles() if query.is_number and request.quantiles else None,
        )

    def _as_table(self, key: str, name: str) -> Table:
        cells = self._session.typed(self._query.stored_name(name, "key"), self._lines[key])
        return Table([name], lambda _: cells, self._lines.num_rows, self._session.origin)

    def _require_sound(self) -> None:
        request, sums, place = self._request, self._sums, self._session.heading.place
        if request.weights and sums["bad_weights"].any():
            raise DataError(
                f"{place(request.weights)}: a weight is missing or out of range; it must be from 0 "
                "to 1e100"
            )
        columns = {"error_size": request.column} if self._query.is_number else {}
        for at, name in enumerate(request.sums):
            note_missing_amounts(int(sums[f"no_amount_{at}"].sum()), place(name))
            columns[f"amount_{at}"] = name
        for key, name in columns.items():
            if not np.isfinite(sums[key]).all():
                raise DataError(f"{place(name)}: a value is infinite; correct or empty the cell")

    def _quantiles(self) -> Array:
        """By rule, as numpy's: interpolated, or with weights the first to reach the share."""
        shares, result = self._request.quantiles, self._session.fetch(self._query.quantiles())
        rules, sizes, *ends = (_floats(own, np.nan) for own in result.columns)
        low = np.column_stack(ends[: len(shares)])
        if not self._request.weights:
            high = np.fmax(low, np.column_stack(ends[len(shares) :]))
            low = low + np.outer(sizes - 1, shares) % 1 * (high - low)
        found = np.full((len(self._query.programs[0].rule_names), len(shares)), np.nan)
        found[rules.astype(np.intp)] = low
        return found


def _floats(cells: pa.ChunkedArray, for_null: float = 0.0) -> Array:
    return np.asarray(cells.cast(pa.float64(), safe=False).fill_null(for_null).to_numpy())
