"""The SQL that counts a table's rows by rule. The names of its columns are made here alone."""

from collections.abc import Sequence
from functools import cached_property

from treerules.data.databases.sessions import Session
from treerules.data.sql.literals import result_literal
from treerules.exporters.sql.cases import PlanCases, guarded
from treerules.exporters.sql.predicates import Predicates
from treerules.model.features import Feature, Kind
from treerules.model.runtime.chains import Test
from treerules.model.runtime.program import Program
from treerules.review.tally import Request


def _one_if(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


class TallyQuery:
    """In a table that `is_normalised`, a column may be there once for each of its roles."""

    def __init__(
        self,
        session: Session,
        programs: Sequence[Program],
        request: Request,
        features: Sequence[Feature],
        is_normalised: bool = False,
    ) -> None:
        self.session, self.programs, self.request = session, programs, request
        self.features, self._is_normalised = features, is_normalised
        self.is_number = request.target is not None and request.target.is_number

    def stored_name(self, name: str, role: str) -> str:
        return f"{role} {name}" if self._is_normalised else self.session.heading.require(name)

    def is_unseen(self, feature: Feature) -> str:
        raw = feature.without_stand_ins()
        return self._test(Test(raw, False, True, values=tuple(raw.codes), negated=True))

    @cached_property
    def keys(self) -> dict[str, str]:
        """What the rows of one cell have in common."""
        request, keys = self.request, {}
        for at, program in enumerate(self.programs):
            keys[f"rule_{at}"] = self._case(program, list(map(str, range(len(program.rule_names)))))
        if request.by:
            keys["part"] = self.session.key(self.stored_name(request.by, "key"))
        if self.is_number:
            keys["is_known"] = _one_if(f"{self._number(request.column)} IS NOT NULL")
        elif request.target:
            keys["label"] = self.session.key(self.stored_name(request.column, "key"))
        return keys

    @cached_property
    def _values(self) -> dict[str, str]:
        """Of each row, for `sums`."""
        request, first = self.request, self.programs[0]
        values = {"w": self._number(request.weights)} if request.weights else {}
        if self.is_number:
            outcomes = first.members[0].outcomes.tolist()
            values["y"] = self._number(request.column)
            values["said"] = self._case(
                first, [result_literal(own, self.session.dialect) for own in outcomes]
            )
        values |= {f"amount_{at}": self._number(name) for at, name in enumerate(request.sums)}
        return values | self._gaps

    @cached_property
    def _gaps(self) -> dict[str, str]:
        tests = {}
        for at, feature in enumerate(self.features):
            tests[f"missing_{at}"] = self._test(Test(feature.without_stand_ins(), True, False))
            if feature.kind is Kind.CATEGORY:
                tests[f"unseen_{at}"] = self.is_unseen(feature)
        return {name: _one_if(test) for name, test in tests.items()}

    @cached_property
    def sums(self) -> dict[str, str]:
        """What is added up in each cell. The result calls each `sum_NAME`."""
        sums = {"rows": "1"} | {name: name for name in self._gaps}
        times = "w * " if self.request.weights else ""
        for at in range(len(self.request.sums)):
            sums[f"amount_{at}"] = f"{times}amount_{at}"
            sums[f"no_amount_{at}"] = _one_if(f"amount_{at} IS NULL")
        if self.request.weights:
            sums |= {f"weighted_{name}": f"w * {name}" for name in self._gaps}
            sums |= {"weight": "w", "weight_squared": "w * w"}
            sums["bad_weights"] = f"1 - {_one_if('w >= 0 AND w <= 1e100')}"
        if self.is_number:
            sums["error"] = f"{times}(y - said)"
            sums["error_squared"] = f"{times}(y - said) * (y - said)"
            sums["error_size"] = f"{times}ABS(y - said)"
        return sums

    def cells(self, limit: int) -> str:
        keys, rows = ", ".join(self.keys), self._rows(self.keys | self._values)
        sums = ", ".join(f"SUM({own}) AS sum_{name}" for name, own in self.sums.items())
        return f"SELECT {keys}, {sums} FROM {rows} GROUP BY {keys} LIMIT {limit}"

    def quantiles(self) -> str:
        """Each rule, its weight, and the targets at the shares; without weights, then the next."""
        shares = [result_literal(own, self.session.dialect) for own in self.request.quantiles]
        weight, tests = "w", [f"upto >= total * {own}" for own in shares]
        if not self.request.weights:
            weight = "1"
            tests = [f"upto > (total - 1) * {own} + {step}" for step in (0, 1) for own in shares]
        columns = self.keys | self._values
        rows = self._rows(
            {name: own for name, own in columns.items() if name in ("rule_0", "y", "w")}
        )
        running = (
            f"SELECT rule_0, y, SUM({weight}) OVER (PARTITION BY rule_0 ORDER BY y) AS upto, "
            f"SUM({weight}) OVER (PARTITION BY rule_0) AS total FROM {rows} "
            f"WHERE y IS NOT NULL AND {weight} > 0"
        )
        ends = (f"MIN(CASE WHEN {own} THEN y END) AS q{at}" for at, own in enumerate(tests))
        return (
            f"SELECT rule_0, MAX(total) AS n, {', '.join(ends)} FROM ({running}) p GROUP BY rule_0"
        )

    def _rows(self, columns: dict[str, str]) -> str:
        source, dialect = self.session.source, self.session.dialect
        if self.request.within:
            low, high = (result_literal(own, dialect) for own in self.request.within)
            source += f" WHERE COALESCE({columns['y']}, {low}) BETWEEN {low} AND {high}"
        listed = ",\n".join(f"{own} AS {name}" for name, own in columns.items())
        # Or the engine would work out the prediction again for each sum that has it.
        fence = dialect.subquery_fence if self.is_number else ""
        return f"(SELECT {listed} FROM {source} {fence}) q"

    def _predicates(self, features: Sequence[Feature], role: str) -> Predicates:
        columns = {feature.name: self.stored_name(feature.name, role) for feature in features}
        told = {name: self.session.storage[column] for name, column in columns.items()}
        return Predicates(self.session.dialect, "t.", told, columns)

    def _test(self, test: Test, role: str = "feature") -> str:
        return " AND ".join(self._predicates([test.feature], role).all_of([test]))

    def _number(self, name: str) -> str:
        """NULL for NaN too."""
        feature = Feature(name, Kind.NUMBER)
        is_there = self._test(Test(feature, False, True), "number")
        value = self._predicates([feature], "number").operand(feature)
        return f"CASE WHEN {is_there} THEN {value} * 1e0 END"

    def _case(self, program: Program, answers: Sequence[str]) -> str:
        predicates = self._predicates(program.features, "feature")
        case = PlanCases(program.members[0].chains, predicates).case(answers)
        return guarded(case, program.features, predicates)
