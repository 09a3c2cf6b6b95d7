"""Models learned from tables."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from treerules.api.loading import load
from treerules.api.model import Model
from treerules.api.options import DISTILLED_RULES, GainsArguments, LearnArguments, TableArguments
from treerules.api.steering import require_kept_policies, selection_beside
from treerules.common.arguments import public, public_with
from treerules.common.errors import ArgumentError, DataError, TreerulesError, notify
from treerules.common.files import PathLike
from treerules.common.options import settled, shown
from treerules.common.threads import thread_count
from treerules.common.wording import plural
from treerules.data.databases.locating import for_second_table
from treerules.data.encoding import Encoder
from treerules.data.files import read_examples
from treerules.data.identifiers import may_name_groups
from treerules.data.in_place import fits, in_place
from treerules.data.labelled import labelled_set
from treerules.data.options import Selection, read_options
from treerules.data.table import Table
from treerules.data.training import names_of, training_set
from treerules.learning.gains import Gains, measure_gains
from treerules.learning.grow.criteria import CRITERIA
from treerules.learning.imitating import agreement, split_for_imitating, wants_scores
from treerules.learning.learner import Wording, learn_tree
from treerules.learning.options import BinOptions, LearnOptions
from treerules.learning.strategy.start import started
from treerules.model.algebra.boxes import Space
from treerules.model.dataset import Dataset
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program


@public
def learn(
    table: Any,
    y: Any = None,
    *,
    target: str | int | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    validation: Any = None,
    start: Model | PathLike | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Unpack[LearnArguments],
) -> Model:
    """Learns rules for the column `target`, or for the values `y`.

    `sample_weight` and `groups` are each a column's name or its values; rows of one group, such as
    a customer's, stay in one fold. `validation` is a table, or a pair (X, y), to score the rules
    on; prune="rep" and early_stopping also prune on it. `progress` is called with the share done.

    `start` is a rule file to keep, of which only the rules that say `then learn` are grown. From a
    file or a database that does not fit in memory, it learns from a sample and counts every row.
    """
    settings = settled(LearnArguments, options)
    first = None if start is None else start if isinstance(start, Model) else load(start)
    content = None if first is None else first.content.spelled_out()
    target = content.target.name if content and y is None and target is None else target
    reading = read_options(options)

    def learned(
        rows: Any, weights: Any = sample_weight, strays: Any = None, **changes: Any
    ) -> Model:
        return _learned(
            rows,
            {**options, **changes},
            y=y,
            target=target,
            sample_weight=weights,
            groups=groups,
            validation=validation,
            start=content,
            progress=progress,
            without_strays=strays,
        )

    is_whole = settings["all_rows"] or settings["weights_as"] == "counts"
    if is_whole and settings["sample_rows"]:
        raise ArgumentError(
            "all_rows and weights_as='counts' take every row; leave out sample_rows"
        )
    is_by_name = all(isinstance(own, str | None) for own in (y, sample_weight, groups))
    if not is_by_name or (y is None and target is None):
        return learned(table)
    is_wanted, threads = settings["sample_rows"] is not None, thread_count(settings["n_jobs"])
    with in_place(table, reading, threads, is_wanted, is_whole) as session:
        if session is None:
            if is_wanted:
                raise ArgumentError(
                    "sample_rows is for a file or a database; sample this table yourself"
                )
            return learned(table)
        from treerules.api.sampled import learn_from_sample
        from treerules.data.databases.sampling import Population

        heading = session.heading
        roles = [
            heading.require(str(own))
            for own in (y or target, sample_weight, groups)
            if own is not None
        ]
        names = {*roles, *columns_needed(heading, settings, content)}
        if is_whole:
            return learned(session.whole(names))
        population = Population.of(session, roles[0])
        n_rows, n_wanted = population.n_rows, settings["sample_rows"]
        if n_rows <= n_wanted if n_wanted else fits(n_rows, len(names)):
            return learned(session.whole(names))
        if not isinstance(settings["cv"], int) and not hasattr(settings["cv"], "split"):
            raise ArgumentError("folds given as rows need all of them; give all_rows=True")
        weights = sample_weight and heading.require(sample_weight)
        return learn_from_sample(learned, population, names, weights, settings, content)


def _learned(
    table: Any,
    options: Mapping[str, Any],
    *,
    y: Any,
    target: str | int | None,
    sample_weight: Any,
    groups: Any,
    validation: Any,
    start: RuleModel | None,
    progress: Callable[[float], None] | None,
    without_strays: Callable[[Dataset], Dataset] | None,
) -> Model:
    own, steering = settled(LearnOptions, options), None
    if start is None:
        rows, dataset = training_data(table, y, target, sample_weight, options, groups)
    else:
        rows = read_examples(table, read_options(options))
        selection, reserved = selection_beside(start, rows, settled(Selection, options))
        dataset = training_data(rows, y, target, sample_weight, {**options, **selection}, groups)[1]
        dataset, steering = started(dataset, rows, start, reserved, options.get("ordered") or {})
        own["event"] = start.target.event if own["event"] is None else own["event"]
    if (directions := own["monotonic_cst"]) is not None and not isinstance(directions, Mapping):
        predicted = target or y if y is None or isinstance(y, str) else None
        columns = [name for name in rows.names if name != predicted]
        if len(directions) != len(columns):
            raise TreerulesError(
                f"monotonic_cst must have {len(columns)} entries, one per column, or be a dict"
            )
        own["monotonic_cst"] = dict(zip(columns, directions, strict=True))
    held = None
    if validation is not None:
        held_table, held_y = validation if isinstance(validation, tuple) else (validation, None)
        held_rows = read_examples(held_table, read_options(for_second_table(options)))
        weights = held_rows.find(sample_weight) if isinstance(sample_weight, str) else None
        held = labelled_set(held_rows, Encoder(dataset.features), dataset.target, held_y, weights)
    wording = Wording(
        lambda row: rows.place(dataset.target.name, row),
        None if groups is None else repr(groups) if isinstance(groups, str) else "group",
    )
    model = Model(
        *learn_tree(dataset, own, held, progress, wording, steering, without_strays),
        n_jobs=own["n_jobs"],
    )
    if steering:
        require_kept_policies(model)
    return model


def columns_needed(heading: Table, selection: Selection, start: RuleModel | None) -> set[str]:
    """A column that is not learned from may still tell which rows are one customer's."""
    chosen = (
        heading.names if selection["features"] is None else names_of(heading, selection["features"])
    )
    declared = (heading.find(own.name) for own in (start.header.features if start else ()))
    needed = set(chosen).difference(names_of(heading, selection["ignore"]))
    return needed.union(filter(may_name_groups, heading.names), filter(None, declared))


def training_data(
    table: Any,
    y: Any,
    target: str | int | None,
    weights: Any,
    options: Mapping[str, Any],
    groups: Any = None,
) -> tuple[Table, Dataset]:
    reading, selection = read_options(options), settled(Selection, options)
    if y is None and target is None:
        raise TreerulesError("say what to predict: target='column', or the values as y")
    if selection["task"] == "auto" and (criterion := CRITERIA.get(options.get("criterion", ""))):
        selection["task"] = "regression" if criterion.is_for_numbers else "classification"
    rows = read_examples(table, reading)
    if isinstance(target, int):
        target = rows.find(str(target)) or f"x{target}"
    dataset = training_set(rows, target if y is None else y, weights, selection, groups)
    if y is not None and target is not None:
        dataset = replace(dataset, target=replace(dataset.target, name=target))
    return rows, dataset


@public
def gains(
    table: Any,
    y: Any = None,
    *,
    target: str | int | None = None,
    where: str | None = None,
    sample_weight: Any = None,
    **options: Unpack[GainsArguments],
) -> Gains:
    """What each feature would gain as a split of all the rows, or of those that meet `where`.

    `where` is conditions in the rule language. With `bins`, numbers are binned as ID3 bins them.
    """
    from treerules.model.language.parser import parse_conditions

    dataset, chosen = training_data(table, y, target, sample_weight, options)[1], None
    if where:
        features = {feature.name: feature for feature in dataset.features}
        conditions = parse_conditions(where, features, "where")
        space = Space.spanning(dataset.features, conditions)
        chosen = np.flatnonzero(space.holds(space.box(conditions), dataset.columns, len(dataset)))
        if not len(chosen):
            raise DataError(f"no row meets {where}")
    return measure_gains(dataset, chosen, settled(BinOptions, options)["bins"])


@public_with(max_rules=DISTILLED_RULES)
def distill(
    teacher: Any, table: Any, *, target: str | None = None, **options: Unpack[TableArguments]
) -> Model:
    """One small ruleset that imitates a model, or any function of a table.

    It is learned on four fifths of `table`. Its `agreement` is measured on the rest. It imitates
    the model's scores if one of its two labels is rare, or with objective="scores".
    """
    from treerules.importers.fitted.libraries import own_columns

    given: dict[str, Any] = {"max_rules": DISTILLED_RULES, **options}
    own = settled(LearnOptions, given)
    if isinstance(teacher, Model):
        table = asked = read_examples(table, read_options(given))
        labels, target = teacher.labels, target or teacher.target.name
        given.setdefault("features", [feature.name for feature in teacher.program.features])
    elif not callable(getattr(teacher, "predict", teacher)):
        raise ArgumentError(
            f"distill: teacher is {shown(teacher)} but must be a model or a function"
        )
    elif isinstance(table, str | os.PathLike) and hasattr(teacher, "predict"):
        raise DataError("this model cannot read a file; pass the table as a data frame")
    else:
        asked = own_columns(teacher, table)
        labels = tuple(np.asarray(getattr(teacher, "classes_", ())).tolist())
    said = np.asarray(getattr(teacher, "predict", teacher)(asked))
    is_number = said.dtype.kind == "f" and not labels
    given.setdefault("task", "regression" if is_number else "classification")
    dataset, scores = training_data(table, said, target or "target", None, given)[1], None
    if labels and hasattr(teacher, "predict_proba") and wants_scores(said, labels, own):
        scores = np.asarray(teacher.predict_proba(asked), np.float64)
    if own["actions"] and scores is None:
        raise TreerulesError(
            "actions need a model that gives scores, and an objective that keeps them"
        )
    kept, held, own = split_for_imitating(dataset, own, labels, scores)
    content, training = learn_tree(kept, own, None, None, Wording())
    metric, value = agreement(Predictor(Program(content)), held)
    notify(
        f"agreement of {plural(content.n_rules, 'rule')} on {len(held.rows):,} held-out rows: "
        f"{metric} {value:.4g}"
    )
    return Model(content, training, agreement=value, n_jobs=own["n_jobs"])
