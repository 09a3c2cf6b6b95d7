"""Tells the user what a learner did: as text, as JSON, and in the rule file's comments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from treerules.common.wording import and_more, plural
from treerules.learning.metrics import Metric, Score
from treerules.learning.record import TrainingRecord
from treerules.learning.validation import Validation
from treerules.model.features import Kind
from treerules.model.rule_model import ABOUT_BRACKETS, ORDER_IS_FREE, ORDER_MATTERS, READ_FROM_SQL
from treerules.model.rules import Ruleset

MAX_NAMES_LISTED = 12
LEARNED_FROM = "# Learned from"


def summary_document(record: TrainingRecord, ruleset: Ruleset) -> dict[str, object]:
    """What `summary_text` says, for JSON."""
    return {
        **{
            name: getattr(record, name)
            for name in ("algorithm", "prune", "objective", "n_rows", "left_out", "n_leaves")
        },
        "target": record.target.name,
        "labels": record.target.labels,
        "event": record.target.event,
        "actions": record.target.actions,
        "features": {feature.name: feature.kind for feature in record.features},
        "n_rules": len(ruleset.rules),
        "n_conditions": ruleset.n_conditions,
        "score": record.score and record.score._asdict(),
        "baseline": record.baseline and record.baseline._asdict(),
        "scores": record.validated and [score._asdict() for score in record.validated.scores],
        "validation": record.given and [score._asdict() for score in record.given.scores],
        "groups": record.groups,
        "sample": record.sample,
    }


def file_comments(record: TrainingRecord, is_list: bool, earlier: Sequence[str]) -> tuple[str, ...]:
    """`earlier` are those of the file that learning started from, of which a person's stay."""
    ours = (LEARNED_FROM, ORDER_MATTERS, ORDER_IS_FREE, ABOUT_BRACKETS, READ_FROM_SQL)
    counted = "of each label, in the target's order" if record.target.labels else "that it covers"
    verb = "add up the weights of" if record.is_weighted else "count"
    method = f"algorithm {record.algorithm}, pruning {record.prune}"
    rows = f"{'a sample of the ' if record.sample else ''}{record.n_rows:,} rows"
    return (
        *(comment for comment in earlier if not comment.startswith(ours)),
        f"{LEARNED_FROM} {rows} ({method}).",
        ORDER_MATTERS if is_list else ORDER_IS_FREE,
        f"{ABOUT_BRACKETS} {verb} the training rows {counted}.",
    )


def summary_text(record: TrainingRecord, ruleset: Ruleset) -> str:
    target = record.target
    kind = (
        f"labels {_listed([repr(label) for label in target.labels])}"
        if target.labels
        else "a number"
    )
    lines = [("Target", f"{target.name!r}: {kind}; {record.n_rows:,} rows")]
    by_kind: dict[Kind, list[str]] = defaultdict(list)
    for feature in record.features:
        size = f" ({len(feature.categories)})" if feature.kind is Kind.CATEGORY else ""
        by_kind[feature.kind].append(f"{feature.name!r}{size}")
    lines += [(kind.capitalize(), _listed(names)) for kind, names in by_kind.items()]
    by_reason = defaultdict(list)
    for name, reason in record.left_out.items():
        by_reason[reason].append(repr(name))
    lines += [("Left out", f"{_listed(names)}: {reason}") for reason, names in by_reason.items()]
    size = f"{record.n_leaves:,} before simplifying, {len(ruleset.rules):,} after"
    if record.is_strategy:
        size = f"{len(ruleset.rules):,}"
    elif ruleset.n_ordered:
        size = f"a list of {len(ruleset.rules):,}, from a tree of {record.n_leaves:,} leaves"
    lines.append(
        (
            "Rules",
            f"{size}, with "
            f"{plural(ruleset.n_conditions, 'condition')} on "
            f"{plural(len(ruleset.used_features), 'feature')}",
        )
    )
    if record.sample:
        lines.append(("Sample", record.sample))
    lines += [("Action", text) for text in _actions(ruleset)]
    if record.groups:
        lines.append(("Groups", f"rows with the same {record.groups} stayed in one fold"))
    if (found := record.validated) and found.n_rows >= record.n_rows:
        lines.append(("Score", f"cross-validated {_scores(found)}"))
    elif found:
        lines.append(("Score", f"on {found.n_rows:,} held-out rows, {_scores(found)}"))
    if record.validated and record.n_kept:
        caveat = "so this is too high if they were chosen by looking at these rows"
        lines.append(("", f"the file's own rules were the same in every fold, {caveat}"))
    if record.given:
        caveat = ", which also pruned the tree" if record.is_pruned_on_given else ""
        rows = f"{record.given.n_rows:,} validation rows{caveat}"
        lines.append(("Checked", f"on {rows}, {_scores(record.given)}"))
    return "\n".join(f"{heading and heading + ':':<11}{text}" for heading, text in lines)


def _actions(ruleset: Ruleset) -> Iterator[str]:
    target = ruleset.target
    for action in target.actions:
        counts, event = (
            np.array([r.counts for r in ruleset.rules]),
            target.labels.index(target.event),
        )
        own = counts[[rule.outcome == action for rule in ruleset.rules]]
        yield (
            f"{action!r} for {own.sum() / counts.sum():.1%} of these rows, which hold "
            f"{own[:, event].sum() / (counts[:, event].sum() or 1):.1%} of the events "
            f"({target.event!r})"
        )


def _scores(found: Validation) -> str:
    if found.scores[0].metric is Metric.EVENTS_CAUGHT:
        caught, flagged = (f"{s.value:.1%} ± {100 * s.standard_error:.1f}" for s in found.scores)
        return (
            f"{caught} of events caught, in the {flagged} of rows that get any action but the last"
        )
    scores = [f"{s.metric} {_figure(s)} ± {s.standard_error:.2g}" for s in found.scores]
    baselines = " and ".join(_figure(baseline) for baseline in found.baselines)
    return f"{', '.join(scores)}; baseline {baselines} (the same answer for every row)"


def _figure(score: Score) -> str:
    return f"{round(score.value, 4) + 0.0 if score.metric is Metric.R2 else score.value:.4g}"


def _listed(names: list[str]) -> str:
    return and_more(names, MAX_NAMES_LISTED)
