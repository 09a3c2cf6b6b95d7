"""Has an engine count a table's rows by rule, with one GROUP BY."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from treerules.common.arrays import Array
from treerules.common.errors import DataError
from treerules.data.breakdown import MAX_GROUPS, note_missing_amounts, read_groups
from treerules.data.databases.normalising import is_read_alike, is_stored_naturally, normalised
from treerules.data.databases.sessions import Session
from treerules.data.encoding import Encoder
from treerules.data.labelled import read_truth
from treerules.data.sql.literals import result_literal
from treerules.data.table import Table
from treerules.exporters.sql.cases import PlanCases, guarded
from treerules.exporters.sql.predicates import Predicates
from treerules.model.features import Feature, Kind
from treerules.model.runtime.chains import Test
from treerules.model.runtime.predictor import Answers
from treerules.model.runtime.program import Program
from treerules.review.tally import NO_GROUPS, Request, Tally

MAX_CELLS = 2_000_000


def engine_tally(session: Session, programs: Sequence[Program], request: Request) -> Tally:
    """A column that SQL would read otherwise than we do is first read here, a batch at a time."""
    features = list({f.name: f for own in programs for f in own.features}.values())
    is_number = request.target is not None and request.target.is_number
    figures = [request.weights, *request.sums, request.column if is_number else None]
    numbers = [Feature(name, Kind.NUMBER) for name in figures if name is not None]
    if all(is_stored_naturally(session, feature) for feature in (*features, *numbers)):
        query = _Query(session, programs, request, features)
        tally, encoder = query.tally(), Encoder(features)
        if all(
            is_read_alike(session, own, query.unseen(own), encoder) for own in query.with_unseen
        ):
            encoder.note_gaps(int(tally.n_rows.sum()), query.n_missing)
            encoder.report()
            return tally
    keys = [name for name in (request.by, None if is_number else request.column) if name]
    with normalised(session, features, numbers, keys) as plain:
        return _Query(plain, programs, request, features, is_normalised=True).tally()


class _Query:
    def __init__(
        self,
        session: Session,
        programs: Sequence[Program],
        request: Request,
        features: Sequence[Feature],
        is_normalised: bool = False,
    ) -> None:
        """In a table that `is_normalised`, a column may be there for each of its roles."""
        self._session, self._programs, self._request = session, programs, request
        self._features, self._is_normalised = features, is_normalised
        self._is_number = request.target is not None and request.target.is_number
        self.with_unseen: list[Feature] = []
        self.n_missing: list[int] = []

    def _name(self, name: str, role: str) -> str:
        return f"{role} {name}" if self._is_normalised else self._session.heading.require(name)

    def _predicates(self, features: Sequence[Feature], role: str) -> Predicates:
        columns = {feature.name: self._name(feature.name, role) for feature in features}
        told = {name: self._session.storage[column] for name, column in columns.items()}
        return Predicates(self._session.dialect, "t.", told, columns)

    def _test(self, test: Test, role: str = "feature") -> str:
        return " AND ".join(self._predicates([test.feature], role).all_of([test]))

    def unseen(self, feature: Feature) -> str:
        raw = feature.without_stand_ins()
        return self._test(Test(raw, False, True, values=tuple(raw.codes), negated=True))

    def _number(self, name: str) -> str:
        """NULL for NaN too."""
        feature = Feature(name, Kind.NUMBER)
        value = self._predicates([feature], "number").operand(feature)
        return (
            f"CASE WHEN {self._test(Test(feature, False, True), 'number')} THEN {value} * 1e0 END"
        )

    def _case(self, program: Program, answers: Sequence[str]) -> str:
        predicates = self._predicates(program.features, "feature")
        return guarded(
            PlanCases(program.members[0].chains, predicates).case(answers),
            program.features,
            predicates,
        )

    def _columns(self) -> tuple[dict[str, str], dict[str, str]]:
        """Of each row: those to group by, and those to add up."""
        request, session, first = self._request, self._session, self._programs[0]
        keys = {
            f"r{at}": self._case(own, [str(rule) for rule in range(len(own.rule_names))])
            for at, own in enumerate(self._programs)
        }
        values = {"w": self._number(request.weights)} if request.weights else {}
        if request.by:
            keys["g"] = session.key(self._name(request.by, "key"))
        if self._is_number:
            values["y"] = self._number(request.column)
            keys["known"] = f"CASE WHEN {values['y']} IS NULL THEN 0 ELSE 1 END"
            said = [
                result_literal(own, session.dialect) for own in first.members[0].outcomes.tolist()
            ]
            values["said"] = self._case(first, said)
        elif request.target:
            keys["label"] = session.key(self._name(request.column, "key"))
        values |= {f"a{at}": self._number(name) for at, name in enumerate(request.sums)}
        for at, feature in enumerate(self._features):
            tests = {f"m{at}": self._test(Test(feature.without_stand_ins(), True, False))}
            tests |= {f"u{at}": self.unseen(feature)} if feature.kind is Kind.CATEGORY else {}
            values |= {name: f"CASE WHEN {own} THEN 1 ELSE 0 END" for name, own in tests.items()}
        return keys, values

    def _rows(self, columns: dict[str, str]) -> str:
        listed = ",\n".join(f"{own} AS {name}" for name, own in columns.items())
        fence = self._session.dialect.subquery_fence if self._is_number else ""
        source = self._session.source
        if self._request.within:
            low, high = (result_literal(own, self._session.dialect) for own in self._request.within)
            source += f" WHERE COALESCE({columns['y']}, {low}) BETWEEN {low} AND {high}"
        return f"(SELECT {listed} FROM {source} {fence}) q"

    def tally(self) -> Tally:
        (keys, values), request = self._columns(), self._request
        times = "w * " if request.weights else ""
        sums = {"n": "1"} | {name: name for name in values if name[0] in "mu"}
        sums |= {
            f"w{name}": times + name
            for name in values
            if name[0] in "mua" and (times or name[0] == "a")
        }
        sums |= {
            f"n{name}": f"CASE WHEN {name} IS NULL THEN 1 ELSE 0 END"
            for name in values
            if name[0] == "a"
        }
        if times:
            sums |= {
                "w": "w",
                "ww": "w * w",
                "bad": "CASE WHEN w >= 0 AND w <= 1e100 THEN 0 ELSE 1 END",
            }
        if self._is_number:
            sums |= {
                "e": f"{times}(y - said)",
                "ee": f"{times}(y - said) * (y - said)",
                "size": f"{times}ABS(y - said)",
            }
        listed = ", ".join([*keys, *(f"SUM({own}) AS s_{name}" for name, own in sums.items())])
        cells = self._session.fetch(
            f"SELECT {listed} FROM {self._rows(keys | values)} GROUP BY {', '.join(keys)} LIMIT "
            f"{MAX_CELLS + 1}"
        )
        if cells.num_rows > MAX_CELLS:
            raise DataError(
                f"{self._session.origin}: the target or the groups have too many values; the limit "
                f"for groups is {MAX_GROUPS:,}"
            )
        # The engine's order may differ from run to run, and sums depend on it.
        cells = cells.sort_by(
            [(name, "ascending") for name in keys if not pa.types.is_null(cells[name].type)]
        )
        found = {name: _floats(cells[f"s_{name}"]) for name in sums}
        tally = self._from_cells(cells, found)
        if self._is_number and request.quantiles:
            rows = {name: own for name, own in (keys | values).items() if name in ("r0", "y", "w")}
            tally = replace(tally, quantiles=self._quantiles(self._rows(rows)))
        return tally

    def _from_cells(self, cells: pa.Table, found: dict[str, Array]) -> Tally:
        request, session, n_rows = self._request, self._session, found["n"]
        self._require_sound(found)
        answers = tuple(
            Answers(
                _floats(cells[f"r{at}"]).astype(np.intp),
                own.members[0].outcomes,
                own.members[0].scores,
            )
            for at, own in enumerate(self._programs)
        )
        weights, spreads = found.get("w", n_rows), None
        truth, is_known = np.zeros(len(n_rows)), np.zeros(len(n_rows), np.bool_)

        def as_table(key: str, name: str) -> Table:
            own = session.typed(self._name(name, "key"), cells[key])
            return Table([name], lambda _: own, len(n_rows), session.origin)

        if self._is_number:
            offsets, is_known = (
                found["e"] / np.where(weights > 0, weights, 1),
                _floats(cells["known"]) > 0,
            )
            truth = answers[0].outcomes[answers[0].found] + offsets
            spreads = np.maximum(found["ee"] - found["e"] * offsets, 0.0)
        elif request.target:
            truth, is_known = read_truth(
                as_table("label", request.column), request.target, request.column
            )

        def gaps(prefix: str, among: Array | slice) -> Array:
            names = [f"{prefix}{kind}{at}" for at in range(len(self._features)) for kind in "mu"]
            return np.array([found[n][among].sum() if n in found else 0.0 for n in names]).reshape(
                -1, 2
            )

        everywhere, own = gaps("", slice(None)), slice(len(self._programs[0].features))
        self.n_missing = everywhere[:, 0].astype(int).tolist()
        self.with_unseen = [f for f, n in zip(self._features, everywhere[:, 1], strict=True) if n]
        by = request.by
        groups, group_of = read_groups(as_table("g", by), by, n_rows) if by else NO_GROUPS
        return Tally(
            answers,
            n_rows,
            weights,
            found.get("ww", n_rows),
            "w" in found,
            truth,
            is_known,
            gaps("", is_known)[own],
            gaps("w" if "w" in found else "", slice(None))[own],
            groups,
            group_of,
            {name: found[f"wa{at}"] for at, name in enumerate(request.sums)},
            spreads,
            found.get("size"),
        )

    def _require_sound(self, found: dict[str, Array]) -> None:
        request, place = self._request, self._session.heading.place
        if "bad" in found and found["bad"].any():
            raise DataError(
                f"{place(request.weights)}: a weight is missing or out of range; it must be from 0 "
                "to 1e100"
            )
        for at, name in enumerate(request.sums):
            note_missing_amounts(int(found[f"na{at}"].sum()), place(name))
        named = {f"wa{at}": name for at, name in enumerate(request.sums)} | {"size": request.column}
        for key in (key for key in named if key in found and not np.isfinite(found[key]).all()):
            raise DataError(f"{place(named[key])}: a value is infinite; correct or empty the cell")

    def _quantiles(self, rows: str) -> Array:
        """By rule, as numpy's: interpolated, or with weights the first to reach the share."""
        shares, is_weighted = self._request.quantiles, self._request.weights is not None
        weight, dialect = "w" if is_weighted else "1", self._session.dialect
        literals = [result_literal(share, dialect) for share in shares]
        tests = [f"upto >= total * {own}" for own in literals]
        if not is_weighted:
            tests = [f"upto > (total - 1) * {own} + {step}" for step in (0, 1) for own in literals]
        running = (
            f"SELECT r0, y, SUM({weight}) OVER (PARTITION BY r0 ORDER BY y) AS upto, "
            f"SUM({weight}) OVER (PARTITION BY r0) AS total FROM {rows} WHERE y IS NOT NULL AND "
            f"{weight} > 0"
        )
        listed = ", ".join(
            f"MIN(CASE WHEN {own} THEN y END) AS q{at}" for at, own in enumerate(tests)
        )
        result = self._session.fetch(
            f"SELECT r0, MAX(total) AS n, {listed} FROM ({running}) p GROUP BY r0"
        )
        rules, sizes, *ends = (_floats(own, np.nan) for own in result.columns)
        low = np.column_stack(ends[: len(shares)])
        if not is_weighted:
            high = np.fmax(low, np.column_stack(ends[len(shares) :]))
            low = low + np.outer(sizes - 1, shares) % 1 * (high - low)
        found = np.full((len(self._programs[0].rule_names), len(shares)), np.nan)
        found[rules.astype(np.intp)] = low
        return found


def _floats(cells: pa.ChunkedArray, for_null: float = 0.0) -> Array:
    return np.asarray(cells.cast(pa.float64(), safe=False).fill_null(for_null).to_numpy())
