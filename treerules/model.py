"""The model that users hold: a thin front over the stages.

Stages are imported where they are used, so that each command loads only the libraries it needs.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from treerules.core.ensemble import Ensemble
from treerules.core.errors import DataError, TreerulesError, notify, require_choice
from treerules.core.features import Feature, Label, Target
from treerules.core.files import PathLike, write_text
from treerules.core.program import Program
from treerules.core.rules import Ruleset
from treerules.core.threads import thread_count
from treerules.core.tree import Tree
from treerules.data.options import ReadArguments, ReadOptions
from treerules.runtime.predictor import Predictor

if TYPE_CHECKING:
    from treerules.core.dataset import Dataset
    from treerules.draw.outline import Outline
    from treerules.learning.account import Account
    from treerules.learning.sizing import Step
    from treerules.review.diff import Diff
    from treerules.review.evaluate import Evaluation
    from treerules.review.explain import Explainer, Explanation
    from treerules.review.findings import Check
    from treerules.runtime.kernels import Array
    from treerules.runtime.rows import Rows
    from treerules.sql.writer import SqlArguments, TableName
    from treerules.verifying.verification import Verification

MAX_LEAVES_DRAWN = 200


class Model:
    """A ruleset, or an ensemble of them.

    Wherever a method takes a `table`, that is a data frame, an Arrow table, a dict of columns, a
    list of rows, an array or a path; further keywords say how to read a file.
    """

    def __init__(
        self,
        content: Program | Ensemble,
        tree: Tree | None = None,
        account: Account | None = None,
        text: str = "",
    ) -> None:
        self.content = content
        self.tree = tree
        """As grown and pruned, if the model was learned."""
        self.account = account
        """What the learner did."""
        self.agreement: float | None = None
        """For a distilled model: accuracy, or R² of numbers or scores, on held-out rows."""
        self.n_jobs: int | None = None
        """Threads for predicting; None for every core."""
        self._text, self._is_vetted = text, False
        # The checksum waits until a file is written, since a large model takes long to spell.
        self._is_just_counted = account is not None or (
            isinstance(content, Program)
            and isinstance(content.origin, Tree)
            and content.origin.counts.size > 0
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def __repr__(self) -> str:
        members = (
            f" in {len(self.content.members)} members" if isinstance(self.content, Ensemble) else ""
        )
        return f"<treerules.Model for {self.target.name!r}: {self.n_rules:,} rules{members}>"

    def __str__(self) -> str:
        return self.to_text()

    def _repr_svg_(self) -> str | None:
        is_drawable = isinstance(self.content, Program) and not self.check().has_errors
        return self.to_svg(max_leaves=60) if is_drawable else None

    # What it is

    @property
    def target(self) -> Target:
        return self.content.target

    @property
    def labels(self) -> tuple[Label, ...]:
        """In the order of `predict_proba`'s columns."""
        return self.target.labels

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._document.features

    @property
    def ruleset(self) -> Ruleset:
        return self._program("a single ruleset").ruleset

    @property
    def n_rules(self) -> int:
        return sum(len(program.ruleset.rules) for program in self._programs)

    @property
    def n_conditions(self) -> int:
        """Comparisons as printed: a two-sided range is two, and a set is one."""
        return sum(program.ruleset.n_conditions for program in self._programs)

    @property
    def fingerprint(self) -> str:
        from treerules.language.writer import fingerprint

        return fingerprint(self._document)

    @property
    def feature_importances(self) -> dict[str, float]:
        return self._learned()[0].feature_importances

    @property
    def pruning_path(self) -> tuple[Step, ...]:
        """The subtrees of the grown tree, with their cross-validated scores if there are any."""
        return self._learned()[1].path

    def summary(self) -> str:
        return self._learned()[1].describe(self.ruleset)

    # Predicting

    def predict(
        self, table: Any, *, strict: bool = True, **reading: Unpack[ReadArguments]
    ) -> Array:
        """A label or a number for each row.

        In a data frame, a category spelled in another case or with other space around it is an
        error; without `strict` it is `other`, as it is to exported code.
        """
        return _joined(
            [self.predictor.outcomes(rows) for rows in self._batches(table, strict, reading)]
        )

    def predict_proba(
        self, table: Any, *, strict: bool = True, **reading: Unpack[ReadArguments]
    ) -> Array:
        """Each row's scores, in the order of `labels`."""
        if self.target.is_number:
            raise TreerulesError(f"{self.target.name!r} is a number, so it has no probabilities")
        return _joined(
            [self.predictor.scores(rows) for rows in self._batches(table, strict, reading)]
        )

    def apply(self, table: Any, *, strict: bool = True, **reading: Unpack[ReadArguments]) -> Array:
        """The name of the rule that fires on each row."""
        names = np.array(
            [rule.name for rule in self._program("the rule that fires").ruleset.rules], object
        )
        return _joined(
            [names[self.predictor.rules(rows)] for rows in self._batches(table, strict, reading)]
        )

    # Writing

    def to_text(self) -> str:
        from treerules.language.checksum import as_counted
        from treerules.language.writer import write_rules

        document = self._document
        return write_rules(
            as_counted(document)
            if self._is_just_counted and isinstance(document, Ruleset)
            else document
        )

    def save(self, path: PathLike) -> None:
        write_text(path, self.to_text())

    def to_python(self) -> str:
        from treerules.emit.python import write_python

        return write_python(self._sound())

    def to_sql(
        self,
        dialect: str = "duckdb",
        table: TableName | None = None,
        **options: Unpack[SqlArguments],
    ) -> str:
        """Without `table`, the bare CASE expression; with it, a SELECT that adds the outputs."""
        from treerules.sql.writer import SqlOptions, write_sql

        return write_sql(self._sound(), dialect, SqlOptions(table, **options))

    def to_csv(self) -> str:
        from treerules.emit.tables import rules_csv

        return rules_csv(self._sound_program("a table of rules").ruleset)

    def to_markdown(self) -> str:
        from treerules.emit.tables import rules_markdown

        return rules_markdown(self._sound_program("a table of rules").ruleset)

    def to_json(self) -> str:
        from treerules.emit.tables import rules_document
        from treerules.language.results import jsonable

        document = rules_document(self._sound_program("a table of rules").ruleset)
        return json.dumps(jsonable(document), ensure_ascii=False, indent=2) + "\n"

    def to_frame(self, library: str = "pandas") -> Any:
        """The rules as a pandas or polars data frame, or a pyarrow table."""
        from treerules.emit.tables import rule_columns

        require_choice("library", library, ("pandas", "polars", "pyarrow"))
        module = import_module(library)
        return (module.table if library == "pyarrow" else module.DataFrame)(
            rule_columns(self.ruleset)
        )

    # Drawing: the learned tree if there is one, and otherwise the plan

    def tree_text(self) -> str:
        return self.outline().to_text()

    def tree_dict(self) -> Any:
        return self.outline().to_dict()

    def to_svg(self, max_leaves: int = MAX_LEAVES_DRAWN) -> str:
        from treerules.draw.svg import write_svg

        return write_svg(self.outline(), max_leaves)

    def to_dot(self, max_leaves: int = MAX_LEAVES_DRAWN) -> str:
        from treerules.draw.svg import write_dot

        return write_dot(self.outline(), max_leaves)

    def to_png(self, max_leaves: int = MAX_LEAVES_DRAWN) -> bytes:
        from treerules.draw.plots import draw_tree, image_of

        return image_of(draw_tree(self.outline(), max_leaves, in_pyplot=False), "png")

    def plot(self, ax: Any = None, max_leaves: int = MAX_LEAVES_DRAWN) -> Any:
        """Draws the tree on matplotlib axes, and returns them."""
        from treerules.draw.plots import draw_tree

        return draw_tree(self.outline(), max_leaves, ax)

    def plot_pruning_path(self, ax: Any = None) -> Any:
        """Draws score against size on matplotlib axes, and returns them."""
        from treerules.draw.plots import draw_curve

        return draw_curve(*self._learned()[1].curve(), ax)

    def outline(self) -> Outline:
        from treerules.draw.outline import outline_of_plan, outline_of_tree

        return (
            outline_of_tree(self.tree)
            if self.tree
            else outline_of_plan(self._sound_program("a picture"))
        )

    # Reviewing

    def simplify(self, keep: str = "scores", otherwise: bool = False) -> Model:
        """The same decisions in fewer rules. With keep="labels", scores may change."""
        from treerules.language.checksum import has_stale_counts, stored_checksum
        from treerules.simplify.passes import simplify, simplify_members

        content = self._sound()
        if isinstance(content, Ensemble):
            return Model(simplify_members(content, keep, otherwise))
        simpler = Program(simplify(content.ruleset, keep, otherwise=otherwise))
        model = Model(simpler, self.tree, self.account)
        is_current = stored_checksum(content.ruleset) and not has_stale_counts(content.ruleset)
        model._is_just_counted = self._is_just_counted or bool(is_current)
        return model

    def check(self) -> Check:
        from treerules.review.check import check

        return check(self.content, self._text)

    def diff(self, other: Model, table: Any = None, **reading: Unpack[ReadArguments]) -> Diff:
        """What changes from this model to `other`, and for how many rows of `table`."""
        from treerules.review.diff import diff

        old, new = self._program("a diff"), other._program("a diff")

        def encode(features: Sequence[Feature]) -> Rows:
            (rows,) = self._batches(table, True, reading, features, stream=False)
            return rows

        return diff(old.ruleset, new.ruleset, None if table is None else encode)

    def explain(
        self, row: Any, *, fixed: Collection[str] = (), to: Label | None = None, strict: bool = True
    ) -> Explanation:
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

    def explain_all(
        self,
        table: Any,
        *,
        fixed: Collection[str] = (),
        to: Label | None = None,
        strict: bool = True,
        **reading: Unpack[ReadArguments],
    ) -> list[Explanation]:
        explainer = self.explainer(fixed, to)
        batches = self._batches(table, strict, reading, self.ruleset.used_features)
        return [explanation for rows in batches for explanation in explainer.explain(rows)]

    def evaluate(
        self,
        table: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        **reading: Unpack[ReadArguments],
    ) -> Evaluation:
        """`y` is the true values or their column; by default, the column named as the target."""
        from treerules.review.evaluate import evaluate

        return evaluate(self.predictor, self._labelled(table, y, sample_weight, reading))

    def recount(
        self,
        table: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        refit: bool = False,
        **reading: Unpack[ReadArguments],
    ) -> Model:
        """The same conditions with the counts of this table.

        With `refit`, each rule that has rows also takes their mean, or the label that they support.
        """
        from treerules.language.checksum import as_counted
        from treerules.review.evaluate import recounted

        ruleset = self._program("counting").ruleset
        rows = self._labelled(table, y, sample_weight, reading)
        model = Model(Program(as_counted(recounted(self._unchecked, ruleset, rows, refit))))
        model._sound()
        return model

    def report(
        self,
        table: Any = None,
        against: Model | None = None,
        dialect: str = "duckdb",
        **reading: Unpack[ReadArguments],
    ) -> str:
        """One offline HTML page. `against` is the earlier model."""
        from treerules.data.files import read_examples
        from treerules.review.report import write_report

        program, checked = self._program("a report"), self.check()
        rows = (
            None
            if table is None or checked.has_errors
            else read_examples(table, ReadOptions(**reading))
        )
        evaluation = None if rows is None else self.evaluate(rows)
        changes = against.diff(self, rows) if against and not program.coverage.has_overlap else None
        return write_report(program, checked, evaluation, changes, dialect)

    def verify(
        self,
        engine: str | Sequence[str] = (),
        *,
        table: Any = None,
        against: PathLike | None = None,
        style: str = "fast",
        prediction_column: str = "prediction",
        rule_column: str | None = "rule",
        **reading: Unpack[ReadArguments],
    ) -> Verification:
        """Runs a fresh export, or the file `against`, on probe rows and on those of `table`."""
        from treerules.data.files import read_table
        from treerules.sql.writer import SqlOptions
        from treerules.verifying.verification import verify

        rows = None if table is None else read_table(table, ReadOptions(**reading))
        options = SqlOptions(
            style=style, prediction_column=prediction_column, rule_column=rule_column
        )
        return verify(
            self.predictor, [engine] if isinstance(engine, str) else engine, against, rows, options
        )

    # Plumbing

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._sound(), threads=1)

    @property
    def predictor(self) -> Predictor:
        """Answers for rows that are already encoded."""
        self._predictor.threads = thread_count(self.n_jobs)
        return self._predictor

    def explainer(self, fixed: Collection[str], to: Label | None) -> Explainer:
        """Explanations for rows that are already encoded."""
        from treerules.review.explain import Explainer

        return Explainer(self._sound_program("an explanation"), fixed, to)

    @property
    def _document(self) -> Ruleset | Ensemble:
        return self.content if isinstance(self.content, Ensemble) else self.content.ruleset

    @property
    def _programs(self) -> list[Program]:
        content = self.content
        return (
            [member.program for member in content.members]
            if isinstance(content, Ensemble)
            else [content]
        )

    def _program(self, what: str) -> Program:
        if isinstance(self.content, Ensemble):
            raise TreerulesError(
                f"{what} has no exact meaning for an ensemble, where many rules "
                "add up; `distill` makes one ruleset that imitates it"
            )
        return self.content

    def _sound(self) -> Program | Ensemble:
        """The content, if it is fit to run: with no overlap, no gap and no broken policy."""
        self._require_no_gap_or_overlap()
        if isinstance(self.content, Program) and not self._is_vetted:
            if not self.content.is_from_tree and self.ruleset.policies:
                from treerules.review.policies import require_policies

                require_policies(self.content)
            if self._text:
                from treerules.language.checksum import STALE, has_stale_counts

                if has_stale_counts(self.ruleset):
                    notify(f"{self.ruleset.path}: {STALE}; `evaluate --update` recounts them")
            self._is_vetted = True
        return self.content

    def _require_no_gap_or_overlap(self) -> None:
        for program in self._programs:
            if not program.is_sound:
                from treerules.review.soundness import require_sound

                require_sound(program)

    @property
    def _unchecked(self) -> Predictor:
        """For counting, which may be what mends a policy about scores."""
        self._require_no_gap_or_overlap()
        return Predictor(self.content, thread_count(self.n_jobs))

    def _sound_program(self, what: str) -> Program:
        program = self._program(what)
        self._sound()
        return program

    def _learned(self) -> tuple[Tree, Account]:
        if self.tree is None or self.account is None:
            raise TreerulesError(
                "only a model that was just learned has this; a rule file does not keep it"
            )
        return self.tree, self.account

    def _batches(
        self,
        table: Any,
        strict: bool,
        reading: ReadArguments,
        features: Sequence[Feature] | None = None,
        stream: bool = True,
    ) -> Iterator[Rows]:
        from treerules.data.encoding import Encoder
        from treerules.data.files import read_batches

        encoder = Encoder(self.predictor.features if features is None else features, strict)
        yield from map(encoder.rows, read_batches(table, ReadOptions(**reading), stream))
        encoder.report()

    def _labelled(self, table: Any, y: Any, weights: Any, reading: ReadArguments) -> Dataset:
        from treerules.data.encoding import Encoder, labelled_set
        from treerules.data.files import read_examples

        encoder = Encoder(self._document.used_features)
        dataset = labelled_set(
            read_examples(table, ReadOptions(**reading)), encoder, self.target, y, weights
        )
        encoder.report()
        return dataset


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
