"""A table held ready to be measured: in memory, or where it lives."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from treerules.common.errors import DataError, NoTargetError, notify
from treerules.common.options import settled
from treerules.common.threads import thread_count
from treerules.common.wording import plural
from treerules.data.databases.sessions import Session
from treerules.data.files import read_examples, read_table
from treerules.data.in_place import in_place
from treerules.data.options import BreakdownOptions, read_options
from treerules.data.table import Table
from treerules.model.features import Target
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.predictor import Predictor
from treerules.review.tally import Request, Tally, tally_of


class Measured:
    """`table` has all the rows if they are in memory, and else only the columns' names."""

    def __init__(self, table: Table, session: Session | None, n_jobs: int | None) -> None:
        self.table, self._session, self.threads = table, session, thread_count(n_jobs)

    @property
    def name(self) -> str | None:
        """Without the folders above it."""
        path = self.table.origin.path
        return path and (path if "://" in path else Path(path).name)

    def rows(self, names: Sequence[Any]) -> Table:
        """With at least those of the names that are text."""
        if self._session is None:
            return self.table
        return self._session.whole(
            {self.table.require(own) for own in names if isinstance(own, str)}
        )

    def in_memory(self, models: Sequence[Any], *columns: Any) -> "Measured":
        """Read once, as a second reading might give the rows in another order."""
        tested = [feature.name for own in models for feature in own.program.features]
        targets = [own.target.name for own in models if self.table.find(own.target.name)]
        return Measured(self.rows([*tested, *targets, *columns]), None, self.threads)

    def tally(self, predictors: Sequence[Predictor], request: Request) -> Tally:
        """An ensemble runs far faster here than as SQL, and its scores do not group."""
        are_named = all(isinstance(own, str | None) for own in (request.y, request.weights))
        if self._session and are_named and all(own.program.rule_names for own in predictors):
            from treerules.review.engine_tally import engine_tally

            return engine_tally(self._session, [own.program for own in predictors], request)
        tested = [feature.name for own in predictors for feature in own.program.features]
        rows = self.rows([*tested, request.column, request.weights, request.by, *request.sums])
        return tally_of(rows, predictors, request, self.threads)

    def labelled(self, predictor: Predictor, request: Request) -> Tally:
        """For a request with a target, which some row must have."""
        name = request.column if isinstance(request.column, str) else "target"
        try:
            if isinstance(request.column, str):
                self.table.require(name)
        except DataError as problem:
            raise NoTargetError(str(problem)) from None
        tally = self.tally([predictor], request)
        if not tally.known_weights.any():
            cause = (
                "every row's weight is zero"
                if tally.n_known
                else "no row has a target to compare with"
            )
            raise NoTargetError(f"{self.table.place(name)}: {cause}")
        if n_unknown := int(tally.n_rows.sum()) - tally.n_known:
            notify(f"left out {plural(n_unknown, 'row')} with no {name!r}")
        return tally

    def compared(
        self, models: Sequence[RuleModel], y: Any, weights: Any, predictors: Sequence[Predictor]
    ) -> tuple[Tally, RuleModel | None]:
        """With the target of the first model that can read it. Without `y`, none need be there."""
        problems = []
        for model in (own for own in models if y is not None or self.table.find(own.target.name)):
            try:
                return self.tally(predictors, Request(model.target, y, weights)), model
            except DataError as problem:
                problems.append(problem)
        if problems and y is not None:
            raise problems[0]
        tally = self.tally(predictors, Request(weights=weights))
        if problems:
            notify(f"the outcomes are not compared: {problems[0]}")
        return tally, None


@contextmanager
def measured(
    table: Any, options: Mapping[str, Any], n_jobs: int | None, is_examples: bool = True
) -> Iterator[Measured]:
    """Of examples, a row that is not data is refused."""
    if isinstance(table, Measured):
        yield table
        return
    reading = read_options(options)
    with in_place(table, reading, thread_count(n_jobs)) as session:
        read = read_examples if is_examples else read_table
        yield Measured(session.heading if session else read(table, reading), session, n_jobs)


def request_for(target: Target | None, y: Any, weights: Any, options: Mapping[str, Any]) -> Request:
    own = settled(BreakdownOptions, options)
    sums = [own["sums"]] if isinstance(own["sums"], str) else list(own["sums"])
    return Request(target, y, weights, own["by"], sums)
