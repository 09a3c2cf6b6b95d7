"""The whole job: a dataset in, and a model and a record of what was done out."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from treerules.common.errors import notify
from treerules.common.threads import started, thread_count
from treerules.learning import cautions, lookalikes, repeats
from treerules.learning.fitting import Fit
from treerules.learning.grow.grower import Progress
from treerules.learning.options import LearnOptions
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.recipes import Recipe, recipe_for
from treerules.learning.record import TrainingRecord
from treerules.learning.screening import many_valued
from treerules.learning.sizing import Step, scored_steps
from treerules.learning.strategy.actions import target_for
from treerules.learning.strategy.building import learn_rules
from treerules.learning.strategy.cautions import about_strategy
from treerules.learning.strategy.start import Start
from treerules.learning.summary import file_comments
from treerules.learning.tails import note_stray, stray_rows
from treerules.learning.validation import cross_validate, folds_to_score, validate
from treerules.learning.weighting import weighted_target
from treerules.model.dataset import Dataset, LeftOut
from treerules.model.features import Kind
from treerules.model.language.gaps import gap_rates_in, with_gap_rates
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Ruleset

MAX_CELLS_FITTED_TWICE = 10_000_000
REMEDIES: dict[str, str] = {
    LeftOut.IDENTIFIER: "; to use it, name it among the features",
    LeftOut.NO_USE: "; to use it anyway, give many_valued='keep' (--many-valued keep)",
}


class Wording(NamedTuple):
    """For messages: where a row's target stands in the table, and what the groups are called."""

    place: Callable[[int], str] = "row {}".format
    groups: str | None = None


def learn_tree(
    dataset: Dataset,
    options: LearnOptions,
    validation_rows: Dataset | None,
    progress: Progress | None,
    names: Wording,
    start: Start | None = None,
    without_strays: Callable[[Dataset], Dataset] | None = None,
) -> tuple[RuleModel, TrainingRecord]:
    """`without_strays` is for a sample, in which the rows alone cannot tell what is a stray."""
    without_strays = without_strays or partial(_without_strays, names=names)
    rows, recipe, groups = _settled(dataset, options, names, start, without_strays)
    threads, report = thread_count(options["n_jobs"]), progress or (lambda _: None)
    validation_rows = validation_rows and replace(validation_rows, target=rows.target)
    pruning_rows = validation_rows if recipe.holds_rows_out else None
    folds = folds_to_score(rows, recipe) if recipe.is_scored else []
    done = [0.0, 0.0]

    def advance(part: int, share: float) -> None:
        done[part] = share
        report((done[0] + done[1] * len(folds)) / (1 + len(folds)))

    def learned() -> tuple[Fit, Ruleset | None, PruningPath | tuple[str, tuple[Step, ...]]]:
        fit = learn_rules(rows, recipe, threads, pruning_rows, partial(advance, 0))
        trials, path = fit.sized.trials, fit.sized.path
        steps = scored_steps(path, trials) if trials else path
        return fit, fit.rules.replacement or fit.rules.ruleset, steps

    with started(learned, _scores_meanwhile(rows, recipe, len(folds))) as outcome:
        validated = cross_validate(
            rows,
            folds,
            recipe,
            lambda: outcome()[0].rules.recipe,
            threads,
            pruning_rows,
            partial(advance, 1),
        )
        fitted, ruleset, steps = outcome()
    rules, order = fitted.rules, [feature.name for feature in dataset.features]
    tree = rules.tree.with_features_in_order(order)
    parts = [part for _, part in fitted.parts] or [fitted]
    used = {f.name: f for part in parts for f in part.rules.tree.features}
    used |= start.ruleset.feature_named if start else {}
    left_out = dataset.left_out | {name: LeftOut.NO_USE for name in order if name not in used}
    _give_notices(rows, fitted, left_out, is_grouped=groups is not None)
    n_leaves = sum(part.rules.tree.n_leaves for part in parts)
    if validated and validated.is_worse_than_one_rule and n_leaves > 1 and not recipe.is_tiny:
        notify("on held-out rows such rules did worse than one answer for all; do not rely on them")
    training = TrainingRecord(
        options["algorithm"],
        recipe.prune,
        rules.recipe.objective,
        len(rules.rows),
        rows.target,
        tuple(used[name] for name in order if name in used),
        left_out,
        n_leaves,
        rows.weights is not None,
        groups,
        validated,
        validate(rules, validation_rows) if validation_rows else None,
        pruning_rows is not None,
        recipe.is_strategy,
        sum(bool(rule.conditions) for rule in start.ruleset.rules) if start else 0,
        steps,
    )
    body = tree if ruleset is None else ruleset if start else _declared_in_order(ruleset, order)
    body = replace(
        body, features=with_gap_rates(body.features, gap_rates_in(body.features, rules.rows))
    )
    earlier = start.header.source.comments_before if start else ()
    comments = file_comments(training, bool(ruleset and ruleset.n_ordered), earlier)
    content = RuleModel.of(body, comments, True, None if recipe.is_strategy else tree)
    closing = start.header.closing_comments if start else ()
    return replace(content, header=replace(content.header, closing_comments=closing)), training


def _scores_meanwhile(rows: Dataset, recipe: Recipe, n_folds: int) -> bool:
    """One fit leaves cores idle between its kernels, which the fit that scores it can use."""
    has_every_core = thread_count(recipe.options["n_jobs"]) == thread_count(None) > 1
    is_brief = recipe.options["form"] != "list" and not recipe.is_strategy
    fits_twice = len(rows) * len(rows.features) <= MAX_CELLS_FITTED_TWICE
    return n_folds == 1 and has_every_core and is_brief and fits_twice


def _settled(
    rows: Dataset,
    options: LearnOptions,
    names: Wording,
    start: Start | None,
    without_strays: Callable[[Dataset], Dataset],
) -> tuple[Dataset, Recipe, str | None]:
    """The rows to learn from, the recipe, and the name of the groups."""
    # Ties go to the earlier feature, so the table's order must not be the one that counts.
    by_name = sorted(range(len(rows.features)), key=lambda at: _sort_key(rows.features[at].name))
    rows = rows.with_features(by_name)
    if rows.table_rows is None:
        rows = replace(rows, table_rows=np.arange(len(rows), dtype=np.int32))
    if options["weights_as"] == "counts":
        rows = repeats.with_rows_for_counts(rows)
    rows = replace(rows, target=weighted_target(rows, options))
    rising = options["monotonic_cst"] if isinstance(options["monotonic_cst"], Mapping) else {}
    flags = (f.name for f in rows.features if f.kind is Kind.BOOLEAN and rising.get(f.name))
    rows = replace(rows, target=target_for(rows, options, start), ranked=rows.ranked.union(flags))
    recipe, groups = replace(recipe_for(rows, options), start=start), names.groups
    needs_folds = recipe.validates_size or recipe.is_scored or recipe.holds_rows_out
    if not (
        needs_folds or options["algorithm"] == "auto" or (recipe.screens and many_valued(rows))
    ):
        return rows, recipe, groups
    if repeats.looks_aggregated(rows):
        notify(
            "the weights were taken as importance, but look like numbers of rows; if they are, "
            "give weights_as='counts' (--weights-as counts)"
        )
    grouped = repeats.with_groups(rows)
    if (identifier := lookalikes.telling_identifier(grouped)) is not None:
        grouped = repeats.with_groups(replace(rows, groups=rows.identifiers[identifier]))
        groups = repr(identifier)
        notify(
            f"rows with the same {groups} have like targets, so they were kept in one fold, as "
            f"groups={groups} (--groups) does; the score is for new values of it"
        )
    rows = replace(grouped, identifiers={})
    if recipe.resists_outliers:
        rows = without_strays(rows)
    recipe = recipe.for_evidence_in(rows)
    # The textbook's statistics count every row, copy or not.
    return (
        replace(rows, copies=None) if options["algorithm"] in ("id3", "c45") else rows,
        recipe,
        groups,
    )


def _sort_key(name: str) -> tuple[list[str], str]:
    """So that x2 comes before x10."""
    return [part.rjust(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name


def _without_strays(rows: Dataset, names: Wording) -> Dataset:
    if not len(strays := stray_rows(rows)):
        return rows
    assert rows.table_rows is not None
    kept = rows.take(np.delete(np.arange(len(rows)), strays))
    found = dict(zip(rows.table_rows[strays].tolist(), rows.outcomes[strays].tolist(), strict=True))
    for row, value in found.items():
        note_stray(names.place(row), value, kept.outcomes)
    return kept


def _declared_in_order(ruleset: Ruleset, order: list[str]) -> Ruleset:
    named = ruleset.feature_named
    return replace(ruleset, features=tuple(named[name] for name in order if name in named))


def _give_notices(rows: Dataset, fitted: Fit, left_out: dict[str, str], is_grouped: bool) -> None:
    for column, reason in left_out.items():
        if reason not in (LeftOut.IGNORED, LeftOut.CONSTANT, LeftOut.EMPTY):
            notify(f"left out the column {column!r}: {reason}{REMEDIES.get(reason, '')}")
    recipe = fitted.rules.recipe
    about_rules = about_strategy if recipe.is_strategy else cautions.about_rules
    for caution in (*cautions.about_columns(fitted), *about_rules(fitted, rows.n_cases())):
        notify(caution)
    has_splits = recipe.is_strategy or fitted.rules.tree.n_nodes > 1
    is_at_stake = (recipe.validates_size or recipe.is_scored) and has_splits
    if is_at_stake and not is_grouped and (name := lookalikes.feature_like_a_customer(rows)):
        notify(
            f"rows with the same {name!r} are much alike, as one customer's would be. If the rules "
            f"are for new values of it, they fit too closely and any score is too high; give "
            f"groups={name!r} (--groups)"
        )
