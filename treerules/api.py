"""The ways to get a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np

from treerules.core.ensemble import Ensemble
from treerules.core.errors import DataError, TreerulesError, did_you_mean, notify
from treerules.core.files import PathLike, read_text
from treerules.core.program import Program
from treerules.data.options import ReadArguments, ReadOptions
from treerules.model import Model

if TYPE_CHECKING:
    from treerules.core.dataset import Dataset
    from treerules.data.table import Table
    from treerules.learning.gains import Gains
    from treerules.learning.learner import Names
    from treerules.learning.options import Bins, Options

T = TypeVar("T")


def parse(text: str, path: str = "<rules>") -> Model:
    """Reads the text of a rule file. `path` names it in messages."""
    from treerules.language.parser import parse_rules

    parsed = parse_rules(text, path)
    return Model(parsed if isinstance(parsed, Ensemble) else Program(parsed), text=text)


def load(path: PathLike) -> Model:
    return parse(read_text(path), os.fspath(path))


def learn(
    table: Any,
    y: Any = None,
    *,
    target: str | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    validation: Any = None,
    progress: Callable[[float], None] | None = None,
    **parameters: Any,
) -> Model:
    """Learns rules for the column `target`, or for the values `y`.

    `sample_weight` and `groups` are each a column's name or its values; rows of one group, such as
    a customer's, stay in one fold. `validation` is a table, or a pair (X, y), to score the rules
    on; prune="rep" and early_stopping also prune on it. `progress` is called with the share done.
    The other parameters are those of the algorithm (`learning.options.Options`), of the choice of
    columns (`data.training.Selection`) and of reading a file (`data.options.ReadOptions`).
    """
    from treerules.data.encoding import Encoder, labelled_set
    from treerules.data.files import read_examples
    from treerules.learning.learner import Names
    from treerules.learning.options import Options

    rows, dataset, (options,) = _training_data(
        table, y, target, sample_weight, parameters, Options, groups=groups
    )
    if options.monotonic_cst is not None and not isinstance(options.monotonic_cst, Mapping):
        columns = [
            name
            for name in rows.names
            if name != (target or y if y is None or isinstance(y, str) else None)
        ]
        if len(options.monotonic_cst) != len(columns):
            raise TreerulesError(
                f"monotonic_cst must have {len(columns)} entries, one per column, or be a dict"
            )
        options = replace(
            options, monotonic_cst=dict(zip(columns, options.monotonic_cst, strict=True))
        )
    held = None
    if validation is not None:
        held_table, held_y = validation if isinstance(validation, tuple) else (validation, None)
        held_rows = read_examples(held_table, rows.origin.options)
        weights = held_rows.find(sample_weight) if isinstance(sample_weight, str) else None
        held = labelled_set(held_rows, Encoder(dataset.features), dataset.target, held_y, weights)
    names = Names(
        lambda row: rows.place(dataset.target.name, row),
        None if groups is None else repr(groups) if isinstance(groups, str) else "group",
    )
    return _learned(dataset, options, held, progress, names)


def _learned(
    dataset: Dataset,
    options: Options,
    held: Dataset | None = None,
    progress: Callable[[float], None] | None = None,
    names: Names | None = None,
) -> Model:
    from treerules.learning.learner import Names, learn_tree

    learned = learn_tree(dataset, options, held, progress, names or Names())
    model = Model(learned.program, learned.tree, learned.account)
    model.n_jobs = options.n_jobs
    return model


def _training_data(
    table: Any,
    y: Any,
    target: str | None,
    weights: Any,
    parameters: Mapping[str, Any],
    *kinds: type[T],
    groups: Any = None,
) -> tuple[Table, Dataset, list[T]]:
    """Also builds each of the dataclasses `kinds` from the parameters that are its own."""
    from treerules.data.files import read_examples
    from treerules.data.training import Selection, training_set

    every: list[Any] = [ReadOptions, Selection, *kinds]
    names = [[field.name for field in fields(kind)] for kind in every]
    known = [name for own in names for name in own]
    for name in parameters.keys() - known:
        raise TreerulesError(f"there is no parameter {name!r}{did_you_mean(name, known)}")
    reading, selection, *others = (
        kind(**{name: parameters[name] for name in own if name in parameters})
        for kind, own in zip(every, names, strict=True)
    )
    if y is None and target is None:
        raise TreerulesError("say what to predict: target='column', or the values as y")
    if "criterion" in parameters and selection.task == "auto" and parameters["criterion"] != "auto":
        selection = replace(
            selection,
            task="regression" if parameters["criterion"].endswith("error") else "classification",
        )
    rows = read_examples(table, reading)
    if isinstance(target, int):
        target = rows.find(str(target)) or f"x{target}"
    dataset = training_set(rows, target if y is None else y, weights, selection, groups)
    if y is not None and target is not None:
        dataset = replace(dataset, target=replace(dataset.target, name=target))
    return rows, dataset, others


def gains(
    table: Any,
    y: Any = None,
    *,
    target: str | None = None,
    where: str | None = None,
    bins: Bins | None = None,
    sample_weight: Any = None,
    **parameters: Any,
) -> Gains:
    """What each feature would gain as a split of all the rows, or of those that meet `where`.

    `where` is conditions in the rule language. With `bins`, numbers are binned as ID3 bins them.
    """
    from treerules.core.boxes import Space
    from treerules.language.parser import parse_conditions
    from treerules.learning.gains import measure_gains

    dataset = _training_data(table, y, target, sample_weight, parameters)[1]
    chosen = None
    if where:
        conditions = parse_conditions(
            where, {feature.name: feature for feature in dataset.features}, "where"
        )
        space = Space.spanning(dataset.features, conditions)
        chosen = np.flatnonzero(space.holds(space.box(conditions), dataset.columns, len(dataset)))
        if not len(chosen):
            raise DataError(f"no row meets {where}")
    return measure_gains(dataset, chosen, bins)


def from_sql(
    text: str,
    like: Model | PathLike | None = None,
    *,
    dialect: str | None = None,
    column: str | None = None,
    path: str = "<sql>",
) -> Model:
    """Reads a CASE expression, or the output `column` of a SELECT.

    `like` lends its target and its features' types, so that the two can be compared with `diff`.
    """
    from treerules.sql.reader import read_sql

    like = load(like) if isinstance(like, str | os.PathLike) else like
    return Model(Program(read_sql(text, dialect, like.ruleset if like else None, column, path)))


def from_model(
    fitted: Any,
    *,
    target: str = "target",
    feature_names: Sequence[str] | None = None,
    table: Any = None,
    categories: Mapping[str, Any] | None = None,
    missing_value: float | None = None,
    shorten: bool = False,
    simplify: bool = True,
    **reading: Unpack[ReadArguments],
) -> Model:
    """A fitted scikit-learn, LightGBM or XGBoost model, or a model file, as exact rules.

    `table` is the training data, in the form that the model was given it. It settles what the
    model does not record, and the rules are compared with the model on it. For a booster,
    `categories` gives a column's categories in the order of their codes, or "codes" if it held
    those. `missing_value` is the number that XGBoost read as missing: 0 for a sparse matrix.
    With `shorten`, each threshold loses the digits that make no difference on `table`.
    `simplify` applies to a single tree, and changes no score.
    """
    from treerules.importing.comparing import require_same, with_names
    from treerules.importing.conversion import convert, features_of
    from treerules.importing.given import Given
    from treerules.importing.sources import read_model

    if hasattr(fitted, "model_") and isinstance(fitted.model_, Model):
        return fitted.model_
    given = Given(feature_names, table, categories or {}, missing_value)
    foreign, columns = read_model(fitted, given), None
    if shorten:
        from treerules.data.encoding import Encoder
        from treerules.data.files import read_table

        if table is None:
            raise TreerulesError("shortening thresholds needs a table of rows that must not change")
        columns = Encoder(features_of(foreign), strict=False).encode(
            read_table(with_names(table, foreign.names), ReadOptions(**reading))
        )
    model = Model(convert(foreign, target, columns))
    if table is not None and not isinstance(fitted, str | os.PathLike):
        answer = model.predict_proba if model.labels else model.predict
        require_same(fitted, foreign, given, lambda rows: answer(rows, strict=False))
    elif table is not None and not shorten:
        notify("this import is unconfirmed, as a model file cannot be run to compare on the table")
    if assumed := foreign.assumptions():
        notify(f"this import is unconfirmed: it assumes {'; and '.join(assumed)}")
    return model.simplify() if simplify and isinstance(model.content, Program) else model


def distill(
    teacher: Any,
    table: Any,
    *,
    max_rules: int | None = 20,
    target: str | None = None,
    **parameters: Any,
) -> Model:
    """One small ruleset that imitates a model, or any function of a table.

    It is learned on four fifths of `table`. Its `agreement` is measured on the rest. It imitates
    the model's scores if one of its two labels is rare, or with objective="scores".
    """
    from treerules.importing.sources import own_columns
    from treerules.learning.imitating import agreement, split_for_imitating, wants_scores
    from treerules.learning.options import Options

    reading = {f.name: parameters[f.name] for f in fields(ReadOptions) if f.name in parameters}
    if isinstance(teacher, Model):
        asked, labels, target = table, teacher.labels, target or teacher.target.name
        parameters.setdefault("features", [feature.name for feature in teacher.predictor.features])
    elif isinstance(table, str | os.PathLike) and hasattr(teacher, "predict"):
        raise DataError("this model cannot read a file; pass the table as a data frame")
    else:
        asked, reading = own_columns(teacher, table), {}
        labels = tuple(np.asarray(getattr(teacher, "classes_", ())).tolist())
    said = np.asarray(getattr(teacher, "predict", teacher)(asked, **reading))
    is_number = said.dtype.kind == "f" and not labels
    task = {"task": "regression" if is_number else "classification", "max_rules": max_rules}
    _, dataset, (options,) = _training_data(
        table, said, target or "target", None, task | parameters, Options
    )
    scores = None
    if labels and hasattr(teacher, "predict_proba") and wants_scores(said, labels, options):
        scores = np.asarray(teacher.predict_proba(asked, **reading), np.float64)
    kept, held, options = split_for_imitating(dataset, options, labels, scores)
    model = _learned(kept, options)
    metric, model.agreement = agreement(model.predictor, held)
    rules = f"{model.n_rules} rule{'s' * (model.n_rules > 1)}"
    notify(
        f"agreement of {rules} on {len(held.rows):,} held-out rows: {metric} {model.agreement:.4g}"
    )
    return model
