"""The model that users hold: a thin front over the stages.

Stages are imported where they are used, so that each command loads only the libraries it needs.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from treerules.common.arguments import public
from treerules.common.arrays import Array
from treerules.common.errors import DataError, TreerulesError, require_choice
from treerules.common.files import PathLike, write_file
from treerules.common.frames import frame_of
from treerules.common.options import declared, require_known, settled
from treerules.common.threads import thread_count
from treerules.data.options import BreakdownOptions, ReadOptions
from treerules.exporters.code.options import JavaOptions
from treerules.exporters.pictures.options import MAX_LEAVES
from treerules.exporters.sql.options import SqlShape, SqlStyle, TableName
from treerules.model.features import Feature, Label, Target
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import Rows
from treerules.model.tree import Tree

if TYPE_CHECKING:
    from treerules.learning.record import TrainingRecord
    from treerules.learning.sizing import Step
    from treerules.review.contributions import Attributor, Contributions, Importances
    from treerules.review.diff import Diff
    from treerules.review.evaluation import Evaluation
    from treerules.review.explanation import Explanation, Explanations
    from treerules.review.findings import Check
    from treerules.review.monitor import Stability
    from treerules.review.score_diff import ScoreDiff
    from treerules.review.verify import Verification


class VerifyOptions(SqlStyle, ReadOptions, total=False):
    pass


class EvaluateOptions(BreakdownOptions, ReadOptions, total=False):
    pass


class Model:
    """Rules, or an ensemble of them. Get one from `learn`, `load`, `parse` or an import.

    Wherever a method takes a `table`, that is a data frame, an Arrow table, a dict of columns, a
    list of rows, an array or a path; further keywords say how to read a file.

    Attributes
    ----------
    content
        All that the rule file says. It never changes.
    training
        What the learner did, if the model was just learned.
    agreement
        For a distilled model: accuracy, or R² of numbers or scores, on held-out rows.
    n_jobs
        Threads for predicting; None for every core.
    """

    def __init__(
        self,
        content: RuleModel,
        training: "TrainingRecord | None" = None,
        agreement: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.content, self.training = content, training
        self.agreement, self.n_jobs = agreement, n_jobs

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Model, (self.content, self.training, self.agreement, self.n_jobs)

    def __repr__(self) -> str:
        members = f" in {len(self.content.members)} members" if self.content.link.adds else ""
        return f"<treerules.Model for {self.target.name!r}: {self.n_rules:,} rules{members}>"

    def __str__(self) -> str:
        return self.to_text()

    def _repr_svg_(self) -> str | None:
        is_drawable = not (self.content.link.adds or self.check().has_errors)
        return self.to_svg(max_leaves=60) if is_drawable else None

    # What it is

    @property
    def target(self) -> Target:
        """What is predicted: its name, and any labels, event, actions, class weights and costs."""
        return self.content.target

    @property
    def labels(self) -> tuple[Label, ...]:
        """In the order of `predict_proba`'s columns; none for a number."""
        return self.target.labels

    @property
    def features(self) -> tuple[Feature, ...]:
        """The columns that the rule file declares."""
        return self._written.header.features

    @property
    def ruleset(self) -> Ruleset:
        """The rules, unless this is an ensemble."""
        return self._written.only_ruleset("a single ruleset")

    @property
    def n_rules(self) -> int:
        """Of all the members, `otherwise` included."""
        return self._written.n_rules

    @property
    def n_conditions(self) -> int:
        """Comparisons as printed: a two-sided range is two, and a set is one."""
        return sum(ruleset.n_conditions for ruleset in self._written.rulesets)

    @property
    def fingerprint(self) -> str:
        """A hash of what the rule file says, with which every code export starts."""
        from treerules.model.language.writer import fingerprint

        return fingerprint(self._written)

    @property
    def tree(self) -> Tree | None:
        """As grown and pruned, if the model was just learned, with no start and no actions."""
        return self.content.members[0].grown

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each feature's share of the impurity that the learned tree, or list, removes."""
        from treerules.learning.lists.importances import list_importances
        from treerules.model.simplify.forms import to_list

        if self.content.link.adds:
            raise TreerulesError("an ensemble stores no counts; `importances(table)` measures them")
        unused, member = {f.name: 0.0 for f in self._record().features}, self.content.members[0]
        if self.tree and (member.is_tree or not member.ruleset.n_ordered):
            return self.tree.feature_importances
        return unused | list_importances(to_list(member.ruleset, "scores"))

    @property
    def pruning_path(self) -> "tuple[Step, ...]":
        """The subtrees of the grown tree, with their cross-validated scores if there are any."""
        return self._record().path

    @public
    def summary(self) -> str:
        """What was learned from, what was left out, the size and the score."""
        from treerules.learning.summary import summary_text

        return summary_text(self._record(), self.ruleset)

    # Predicting

    @public
    def predict(self, table: Any, *, strict: bool = True, **reading: Unpack[ReadOptions]) -> Array:
        """A label, an action or a number for each row.

        In a data frame, a category spelled in another case or with other space around it is an
        error; without `strict` it is `other`, as it is to exported code.
        """
        predictor, threads = self._tree_predictor or self.predictor, thread_count(self.n_jobs)
        batches = _batches(table, predictor.program.features, strict, reading)
        return _joined([predictor.predictions(rows, threads) for rows in batches])

    @public
    def predict_proba(
        self, table: Any, *, strict: bool = True, **reading: Unpack[ReadOptions]
    ) -> Array:
        """Each row's scores, in the order of `labels`; NaN where a rule with an action has none."""
        self.target.require_labels()
        predictor, threads = self._tree_predictor or self.predictor, thread_count(self.n_jobs)
        batches = _batches(table, predictor.program.features, strict, reading)
        return _joined([predictor.scores(rows, threads) for rows in batches])

    @public
    def apply(self, table: Any, *, strict: bool = True, **reading: Unpack[ReadOptions]) -> Array:
        """The name of the rule that fires on each row."""
        self._written.only_ruleset("the rule that fires")
        return self._by_rule(self.program.rule_names, table, strict, reading)

    @public
    def reasons(self, table: Any, *, strict: bool = True, **reading: Unpack[ReadOptions]) -> Array:
        """What the rule that fires on each row says after `because`, or None."""
        rules = self._written.only_ruleset("a reason").rules
        return self._by_rule([rule.because for rule in rules], table, strict, reading)

    def _by_rule(
        self, values: Sequence[str | None], table: Any, strict: bool, reading: ReadOptions
    ) -> Array:
        per_rule, threads = np.array(values, object), thread_count(self.n_jobs)
        batches = _batches(table, self.program.features, strict, reading)
        return _joined([per_rule[self.predictor.answers(rows, threads).found] for rows in batches])

    # Writing

    @public
    def to_text(self) -> str:
        """The rule file."""
        from treerules.model.language.writer import write_rules

        return write_rules(self._written)

    @public
    def save(self, path: PathLike) -> None:
        """Writes the rule file. If that fails, any earlier file is left as it was."""
        write_file(path, self.to_text())

    @public
    def export(self, to: str, path: PathLike | None = None, **options: Any) -> Any:
        """The text or bytes of any target, also written to `path` if that is given.

        `to` and `options` are as for `treerules export`, and as for each `to_…` method.
        """
        from treerules.exporters.registry import EXPORTERS

        require_choice("to", to, EXPORTERS)
        exporter = EXPORTERS[to]
        require_known(options, declared(exporter.options), f"exporting to {to}")
        options = exporter.options_at(path, options)
        content = exporter.write(self.program, settled(exporter.options, options))
        if path is not None:
            write_file(path, content)
        return content

    @public
    def to_python(self) -> str:
        """A module that imports nothing, with `predict(row)`."""
        return str(self.export("python"))

    @public
    def to_javascript(self) -> str:
        """An ES module that imports nothing, with `predict(row)`."""
        return str(self.export("javascript"))

    @public
    def to_java(self, **options: Unpack[JavaOptions]) -> str:
        """One class that needs only the JDK, with `predict(row)`."""
        return str(self.export("java", **options))

    @public
    def to_sql(
        self, dialect: str = "duckdb", table: TableName | None = None, **options: Unpack[SqlShape]
    ) -> str:
        """Without `table`, the bare CASE expression; with it, a SELECT that adds the outputs."""
        return str(self.export("sql", dialect=dialect, table=table, **options))

    @public
    def to_csv(self) -> str:
        """A row for each rule, safe to open in a spreadsheet."""
        return str(self.export("csv"))

    @public
    def to_markdown(self) -> str:
        """A table with a row for each rule."""
        return str(self.export("markdown"))

    @public
    def to_json(self) -> str:
        """The features and the rules, with each condition as data."""
        return str(self.export("json"))

    @public
    def to_xlsx(self) -> bytes:
        """A decision table as a workbook, which can be edited and read back with `from_xlsx`."""
        return bytes(self.export("xlsx"))

    @public
    def to_dmn(self) -> str:
        """A decision table for a DMN engine."""
        return str(self.export("dmn"))

    @public
    def to_frame(self, library: str = "pandas") -> Any:
        """The rules as a pandas or polars data frame, or a pyarrow table."""
        from treerules.exporters.tables import rule_columns

        return frame_of(rule_columns(self._written), library)

    # Drawing: the learned tree if there is one, and otherwise the plan

    @public
    def tree_text(self) -> str:
        """The tree as indented text."""
        return str(self.export("tree"))

    @public
    def tree_dict(self) -> Any:
        """The tree in the textbooks' form: {feature: {branch: subtree or outcome}}."""
        from treerules.exporters.pictures.outline import outline_of

        return outline_of(self.program).to_dict()

    @public
    def to_svg(self, max_leaves: int = MAX_LEAVES) -> str:
        """A picture of the tree. Past `max_leaves`, the lightest branches are folded."""
        return str(self.export("svg", max_leaves=max_leaves))

    @public
    def to_dot(self, max_leaves: int = MAX_LEAVES) -> str:
        """The picture for Graphviz."""
        return str(self.export("dot", max_leaves=max_leaves))

    @public
    def to_png(self, max_leaves: int = MAX_LEAVES) -> bytes:
        """The picture as an image, which needs matplotlib."""
        return bytes(self.export("png", max_leaves=max_leaves))

    @public
    def plot(self, ax: Any = None, max_leaves: int = MAX_LEAVES) -> Any:
        """Draws the tree on matplotlib axes, and returns them."""
        from treerules.exporters.pictures.outline import outline_of
        from treerules.exporters.pictures.plots import draw_tree

        return draw_tree(outline_of(self.program), max_leaves, ax)

    @public
    def plot_pruning_path(self, ax: Any = None) -> Any:
        """Draws score against size on matplotlib axes, and returns them."""
        from treerules.exporters.pictures.plots import draw_curve

        return draw_curve(*self._record().curve(), ax)

    # Reviewing

    @public
    def simplify(
        self, keep: str = "scores", otherwise: bool = False, form: str | None = None
    ) -> "Model":
        """The same decisions in fewer rules. With keep="labels", scores may change.

        `form` is "list" for ordered rules, or "exclusive"; by default it stays as it is.
        """
        from treerules.model.simplify.models import simplify_model

        return Model(simplify_model(self.program.model, keep, otherwise, form), self.training)

    @public
    def check(self) -> "Check":
        """Finds overlaps, gaps, broken policies and needless parts, over every possible row."""
        from treerules.review.check import check

        return check(self._unvetted)

    @public
    def diff(
        self,
        other: "Model",
        table: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        **reading: Unpack[ReadOptions],
    ) -> "Diff | ScoreDiff":
        """What changes from this model to `other`, and for how many rows of `table`.

        `y` is the true values or their column; by default, that of the target if it is there.
        Ensembles are compared on `table` alone.
        """
        from treerules.api.comparing import compared

        written = self._written, other._written
        return compared((self, other), written, table, y, sample_weight, reading)

    @public
    def explain(
        self, row: Any, *, fixed: Collection[str] = (), to: Label | None = None, strict: bool = True
    ) -> "Explanation":
        """For a mapping or a table of one row. A change leaves `fixed` alone, and gives `to`."""
        if hasattr(row, "to_dict") and getattr(row, "ndim", 0) == 1:
            row = row.to_dict()
        is_single = isinstance(row, Mapping) and not any(np.ndim(value) for value in row.values())
        found = self.explain_all([row] if is_single else row, fixed=fixed, to=to, strict=strict)
        if len(found) != 1:
            raise DataError(
                f"explain takes one row, but got {len(found)}; use explain_all for a table"
            )
        return found[0]

    @public
    def explain_all(
        self,
        table: Any,
        *,
        fixed: Collection[str] = (),
        to: Label | None = None,
        strict: bool = True,
        **reading: Unpack[ReadOptions],
    ) -> "Explanations":
        """A list with what `explain` gives for each row."""
        from treerules.review.explain_ordered import explainer_for
        from treerules.review.explanation import Explanations

        explainer = explainer_for(self.program, fixed, to)
        batches = _batches(table, self.program.features, strict, reading)
        return Explanations(found for rows in batches for found in explainer.explain(rows))

    @public
    def evaluate(
        self,
        table: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        **options: Unpack[EvaluateOptions],
    ) -> "Evaluation":
        """Measures the model, and each rule, on rows whose answers are known.

        `y` is the true values or their column; by default, the column named as the target.
        """
        from treerules.api.measuring import measured, request_for
        from treerules.review.evaluate import evaluate
        from treerules.review.rule_evidence import QUANTILES

        predictor, request = self.predictor, request_for(self.target, y, sample_weight, options)
        with measured(table, options, self.n_jobs) as source:
            tally = source.labelled(predictor, request._replace(quantiles=QUANTILES))
        return evaluate(self.program, tally, request.by)

    @public
    def monitor(
        self,
        table: Any,
        baseline: Any = None,
        *,
        sample_weight: Any = None,
        by: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> "Stability":
        """Whether the rows still fall among the rules as the file's counts did. It needs no target.

        `baseline` is an earlier table to compare with instead, which an ensemble needs. `by` is a
        column for whose values to give the share with each action.
        """
        from treerules.api.counting import monitored

        return monitored(self.predictor, table, baseline, sample_weight, by, reading, self.n_jobs)

    @public
    def contributions(
        self,
        table: Any,
        background: Any = None,
        *,
        label: Label | None = None,
        strict: bool = True,
        **reading: Unpack[ReadOptions],
    ) -> "Contributions":
        """What each feature adds to each row's answer, as exact Shapley values.

        They are measured against the rows of `background`; by default, those of `table`. They are
        for `label`, or else the event, the second of two labels, or each row's own prediction.
        """
        from treerules.api.tables import whole

        encode = partial(whole, features=self.program.features, reading=reading, strict=strict)
        rows = encode(table)
        others = rows if background is None else encode(background)
        return self._attributor(others).contributions(rows, label)

    @public
    def importances(self, table: Any, **reading: Unpack[ReadOptions]) -> "Importances":
        """The mean size of each feature's contributions, on up to 1,000 of the rows."""
        from treerules.api.tables import whole

        return self._attributor(whole(table, self.program.features, reading)).importances()

    def _attributor(self, background: Rows) -> "Attributor":
        from treerules.review.contributions import Attributor

        return Attributor(self.predictor, background, thread_count(self.n_jobs))

    @public
    def recount(
        self,
        table: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        refit: bool = False,
        **reading: Unpack[ReadOptions],
    ) -> "Model":
        """The same conditions with the counts of this table.

        With `refit`, each rule that has rows also takes their mean, or the label that they support.
        """
        from treerules.api.counting import with_counts_of
        from treerules.review.vetting import require_fit_to_run

        model = Model(
            with_counts_of(self._unvetted, table, y, sample_weight, refit, reading, self.n_jobs)
        )
        require_fit_to_run(model._unvetted)
        return model

    @public
    def report(
        self,
        table: Any = None,
        against: "Model | None" = None,
        dialect: str = "duckdb",
        *,
        y: Any = None,
        sample_weight: Any = None,
        name: str | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> str:
        """One offline HTML page. `against` is the earlier model.

        `name` is what to call the table; by default, its file's name. It need not have the target.
        """
        from treerules.api.reporting import gathered
        from treerules.review.report import write_report

        findings = gathered(self, self._unvetted, table, against, y, sample_weight, options)
        return write_report(self._unvetted, replace(findings, name=name or findings.name), dialect)

    @public
    def verify(
        self,
        engine: str | Sequence[str] = (),
        *,
        table: Any = None,
        against: PathLike | None = None,
        **options: Unpack[VerifyOptions],
    ) -> "Verification":
        """Runs a fresh export, or the file `against`, on probe rows and on those of `table`.

        If `table` is in a database and no engine is named, the SQL runs on that very table.
        """
        from treerules.api.verifying import verified

        engines = [engine] if isinstance(engine, str) else engine
        return verified(self.predictor, engines, table, against, options, thread_count(self.n_jobs))

    # What is built from the content on first use, and kept

    @cached_property
    def program(self) -> Program:
        """The model lowered for running and exporting, if it has no error that `check` finds."""
        # A tree is sound by its nature, and is grown within its policies.
        if not self.content.members[0].is_tree:
            from treerules.review.vetting import require_fit_to_run

            require_fit_to_run(self._unvetted)
        return self._unvetted

    @cached_property
    def predictor(self) -> Predictor:
        """Answers for rows that are already encoded."""
        return Predictor(self.program)

    @cached_property
    def _written(self) -> RuleModel:
        return self.content.spelled_out()

    @cached_property
    def _unvetted(self) -> Program:
        return Program(self._written)

    @cached_property
    def _tree_predictor(self) -> Predictor | None:
        """A tree that was just grown can predict long before its rules would be spelled out."""
        return Predictor(Program(self.content)) if self.content.is_one_binary_tree else None

    def _record(self) -> "TrainingRecord":
        if self.training is None:
            raise TreerulesError(
                "only a model that was just learned has this; a rule file does not keep it"
            )
        return self.training


def _batches(
    table: Any, features: Sequence[Feature], strict: bool, reading: ReadOptions
) -> Iterator[Rows]:
    from treerules.api.tables import batches

    return batches(table, features, strict, reading)


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
