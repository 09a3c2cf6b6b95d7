"""Streams a table through a model, from batches to a file."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from treerules.api.model import Model
from treerules.common.errors import notify
from treerules.common.names import unused_name
from treerules.common.threads import pool_of, thread_count
from treerules.data.encoding import Encoder
from treerules.data.output import Batch, Writer
from treerules.data.table import Cells, Table
from treerules.model.features import Label
from treerules.model.runtime.rows import Rows

# With many labels, a batch's scores would take far more memory than its rows.
MAX_CELLS_ADDED = 1_000_000


class Scorer:
    def __init__(
        self,
        model: Model,
        probabilities: bool,
        reasons: bool,
        fixed: Collection[str],
        to: Label | None,
    ) -> None:
        if probabilities:
            model.target.require_labels()
        self._predictor, self._threads = model.predictor, thread_count(model.n_jobs)
        self._scored = model.labels if probabilities else ()
        self._explainer = None
        self._attributor: Any = None
        self._per_rule: list[Any] = []
        self.outputs = ["prediction", *(f"p_{label}" for label in self._scored)]
        if names := model.program.rule_names:
            rules, scores = model.ruleset.rules, model.program.members[0].scores.T.tolist()
            self._per_rule = [[rule.outcome for rule in rules], list(names)]
            self.outputs.insert(1, "rule")
            if wordings := model.program.reasons:
                self._per_rule.append(list(wordings))
                self.outputs.insert(2, "reason")
            for column in scores[: len(self._scored)]:
                self._per_rule.append([None if math.isnan(p) else p for p in column])
            if probabilities and model.target.class_weights:
                notify("the p_ columns are class-weighted scores; rate_ has the observed rates")
                rates = [rule.rates(model.target) for rule in rules]
                self._per_rule += map(list, zip(*rates, strict=True))
                self.outputs += [f"rate_{label}" for label in self._scored]
        if reasons:
            from treerules.review.explain_ordered import explainer_for

            self._explainer = explainer_for(model.program, fixed, to)
            self.outputs += ["facts" if model.program.reasons else "reason", "change"]

    def add_contributions(self, background: Any, reading: Mapping[str, Any]) -> None:
        from treerules.api.tables import whole
        from treerules.data.databases.locating import for_second_table
        from treerules.review.contributions import Attributor

        rows = whole(background, self._predictor.program.features, for_second_table(reading))
        self._attributor = Attributor(self._predictor, rows, self._threads)
        self.outputs += ["base", *(f"from_{name}" for name in self._attributor.names)]

    def write(
        self, batches: Iterable[Table], writer: Writer, progress: Callable[[float], None]
    ) -> None:
        encoder, n_rows = Encoder(self._predictor.program.features), 0
        per_rule = list(map(writer.prepared, self._per_rule))
        size = max(1, MAX_CELLS_ADDED // len(self.outputs))
        writing: Future[None] | None = None
        # One batch is written while the next is read.
        with pool_of(1) as background:
            for table in batches:
                rows = encoder.rows(table)
                for start in range(0, max(1, table.n_rows), size):
                    part = slice(start, start + size)
                    added = self._added(rows.only(part), per_rule, writer)
                    if writing is None:
                        writer.start(self._header(table.names))
                    else:
                        writing.result()
                    writing = background.submit(writer.write, Batch(table, part, added))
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

    def _added(self, rows: Rows, per_rule: list[Cells], writer: Writer) -> list[Cells]:
        index, outcomes, scores = self._predictor.answers(rows, self._threads)
        if per_rule:
            columns = [column.take(index) for column in per_rule]
        else:
            wanted = scores.T[: len(self._scored)]
            columns = list(map(writer.prepared, (self._predictor.spelled(outcomes), *wanted)))
        if self._explainer:
            found = [(e.reason_text, str(e.change or "")) for e in self._explainer.explain(rows)]
            columns += [writer.prepared([pair[at] for pair in found]) for at in range(2)]
        if self._attributor:
            added = self._attributor.contributions(rows, None)
            columns += map(writer.prepared, (added.base, *added.values.T.copy()))
        return columns
