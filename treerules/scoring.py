"""Streams a table through a model, from batches to CSV."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from typing import Any, BinaryIO

import pyarrow as pa

from treerules.core.errors import TreerulesError, notify
from treerules.core.features import Label
from treerules.core.names import unused_name
from treerules.core.program import Program
from treerules.core.threads import pool_of
from treerules.data.encoding import Encoder
from treerules.data.output import csv_cells, text_column, write_rows
from treerules.data.table import Cells, Table
from treerules.model import Model
from treerules.runtime.rows import Rows


class Scorer:
    def __init__(
        self,
        model: Model,
        probabilities: bool,
        reasons: bool,
        fixed: Collection[str],
        to: Label | None,
    ) -> None:
        if probabilities and not model.labels:
            raise TreerulesError(f"{model.target.name!r} is a number, so it has no probabilities")
        self._predictor, self._scored = model.predictor, model.labels if probabilities else ()
        self._explainer = model.explainer(fixed, to) if reasons else None
        self._per_rule: list[Cells] = []
        self.outputs = ["prediction", *(f"p_{label}" for label in self._scored)]
        if isinstance(model.content, Program):
            rules, scores = model.ruleset.rules, model.content.by_rule.scores.T.tolist()
            columns: list[Any] = [
                [r.outcome for r in rules],
                [r.name for r in rules],
                *scores[: len(self._scored)],
            ]
            self._per_rule = list(map(text_column, columns))
            self.outputs.insert(1, "rule")
        self.outputs += ["reason", "change"] * reasons

    def write_csv(
        self, batches: Iterable[Table], file: BinaryIO, progress: Callable[[float], None]
    ) -> None:
        encoder, n_rows = Encoder(self._predictor.features), 0
        writing: Future[None] | None = None
        # One batch is written while the next is read.
        with pool_of(1) as writer:
            for table in batches:
                added = self._added(encoder.rows(table))
                kept = [table.cells(name) for name in table.names]
                if writing is None:
                    write_rows(file, [text_column([name]) for name in self._header(table.names)])
                else:
                    writing.result()
                writing = writer.submit(_write, file, kept, added)
                progress(n_rows := n_rows + table.n_rows)
            if writing:
                writing.result()
        encoder.report()

    def _header(self, names: list[str]) -> list[str]:
        header = list(names)
        for output in self.outputs:
            header.append(unused_name(output, header))
            if header[-1] != output:
                notify(f"a column is already called {output!r}, so that output is {header[-1]!r}")
        return header

    def _added(self, rows: Rows) -> list[Cells]:
        predictor = self._predictor
        if not self._per_rule:
            answers = [
                predictor.outcomes(rows),
                *(predictor.scores(rows).T if self._scored else ()),
            ]
            return [csv_cells(pa.array(column)) for column in answers]
        fired = predictor.rules(rows)
        columns = [column.take(fired) for column in self._per_rule]
        if self._explainer:
            found = [(e.reason_text, e.change) for e in self._explainer.explain(rows)]
            columns += [text_column([pair[at] for pair in found]) for at in range(2)]
        return columns


def _write(file: BinaryIO, kept: list[Cells], added: list[Cells]) -> None:
    write_rows(file, [*map(csv_cells, kept), *added])
