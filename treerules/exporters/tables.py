"""Rules as a table: one row each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from treerules.common.names import unused_name
from treerules.exporters.exporter import Exporter
from treerules.model.conditions import Condition, Interval
from treerules.model.features import Feature
from treerules.model.language.checksum import has_stale_counts
from treerules.model.language.results import jsonable
from treerules.model.language.spelling import spell_number, spelled_rules, visible
from treerules.model.language.writer import fingerprint
from treerules.model.rule_model import RuleModel


def rule_columns(model: RuleModel) -> dict[str, list[Any]]:
    ruleset = model.only_ruleset("a table of rules")
    rules, target = ruleset.rules, ruleset.target
    columns: dict[str, list[Any]] = {
        "rule": [rule.name for rule in rules],
        "conditions": [
            " and ".join(texts) or ("otherwise" if rule.is_otherwise else "always")
            for rule, texts in zip(rules, spelled_rules(ruleset), strict=True)
        ],
        "prediction": ["learn" if rule.is_to_learn else rule.outcome for rule in rules],
        "rows": [rule.counts and sum(rule.counts) for rule in rules],
    }
    if ruleset.has_reasons:
        columns["reason"] = [rule.because for rule in rules]
    if target.event is not None:
        event = target.labels.index(target.event)
        columns["event_rate"] = [rule.rates(target)[event] for rule in rules]
    if ruleset.n_ordered:
        columns["order"] = [at if rule.is_ordered else None for at, rule in enumerate(rules, 1)]
    scores = [rule.scores(target) for rule in rules]
    for at, label in enumerate(target.labels):
        columns[unused_name(f"n_{label}", columns)] = [
            rule.counts and rule.counts[at] for rule in rules
        ]
    for at, label in enumerate(target.labels):
        columns[unused_name(f"p_{label}", columns)] = [own[at] if own else None for own in scores]
    notes = ["stale counts: the conditions have changed"] if has_stale_counts(model) else []
    if target.class_weights:
        notes.append("p is class-weighted, and rate is as observed")
        rates = [rule.rates(target) for rule in rules]
        for at, label in enumerate(target.labels):
            columns[unused_name(f"rate_{label}", columns)] = [own[at] for own in rates]
    if ruleset.n_ordered:
        notes.append("the first rule by order that matches fires")
    if notes:
        columns["note"] = ["; ".join(notes)] * len(rules)
    return columns


def _cell(value: object) -> str:
    if isinstance(value, float):
        return spell_number(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _inert(value: object) -> str:
    """A spreadsheet would run text that starts like a formula, unless ' comes first."""
    is_formula = isinstance(value, str) and re.match(r"\s*[-+=@＝＋－＠]|[\t\r]", value)
    return f"'{value}" if is_formula else _cell(value)


def write_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def rules_csv(model: RuleModel) -> str:
    columns = rule_columns(model)
    return write_csv([list(columns), *zip(*columns.values(), strict=True)])


def rules_markdown(model: RuleModel) -> str:
    def line(cells: Iterable[object]) -> str:
        short = (
            f"{cell:.6g}" if isinstance(cell, float) and cell % 1 else _cell(cell) for cell in cells
        )
        # `<` and `_` are left alone where they cannot start a tag or emphasis.
        marked = r"[\\`*\[\]|~$&]|<(?=[^ =])|(?<![^\W_])_|_(?![^\W_])"
        return (
            "| " + " | ".join(re.sub(marked, r"\\\g<0>", visible(cell)) for cell in short) + " |\n"
        )

    columns = rule_columns(model)
    rule = "|" + "---|" * 3 + "--:|" * (len(columns) - 3) + "\n"
    body = "".join(map(line, zip(*columns.values(), strict=True)))
    return f"<!-- treerules model {fingerprint(model)} -->\n\n{line(columns)}{rule}{body}"


def rules_document(model: RuleModel) -> dict[str, Any]:
    """Everything a program needs to run the rules, ready for JSON but for dates and infinities."""
    ruleset = model.only_ruleset("a table of rules")
    target, features = ruleset.target, ruleset.feature_named
    return {
        "fingerprint": fingerprint(model),
        "target": target,
        "stale_counts": has_stale_counts(model),
        "scores_are_weighted": target.class_weights is not None,
        "features": list(map(_feature_document, ruleset.features)),
        "rules": [
            {
                "name": rule.name,
                "text": text,
                "otherwise": rule.is_otherwise,
                **({"ordered": rule.is_ordered} if ruleset.n_ordered else {}),
                "conditions": [
                    _condition_document(c, features[c.feature]) for c in rule.conditions
                ],
                "prediction": rule.outcome,
                **({"reason": rule.because} if ruleset.has_reasons else {}),
                "counts": rule.counts,
                "scores": rule.scores(target) or None,
            }
            for rule, text in zip(ruleset.rules, rule_columns(model)["conditions"], strict=True)
        ],
    }


def _feature_document(feature: Feature) -> dict[str, Any]:
    stand_in, other_as = feature.stand_in, feature.other_as
    document: dict[str, Any] = {"name": feature.name, "kind": feature.kind.value}
    if feature.missing_codes:
        document["missing_codes"] = [
            feature.value_at(code) if isinstance(code, float) else code
            for code in feature.missing_codes
        ]
    if feature.is_ordered:
        return document | {"utc": feature.utc, "missing_as": stand_in}
    as_missing = not isinstance(other_as, str | int | None)
    return document | {
        "categories": feature.categories,
        "spellings": dict(feature.spellings),
        "missing_as": stand_in,
        "other_as": None if as_missing else other_as,
        "other_as_missing": as_missing,
    }


def _condition_document(condition: Condition, feature: Feature) -> dict[str, Any]:
    document: dict[str, Any] = {"feature": feature.name, "missing": condition.accepts_missing}
    if not isinstance(condition, Interval):
        listed = [category for category in feature.categories if category in condition.categories]
        return document | {"categories": listed, "other": condition.accepts_other}
    for name, end in (("low", condition.low), ("high", condition.high)):
        document[name] = end and {"value": feature.value_at(end.position), "closed": end.closed}
    return document | {"present": condition.accepts_present}


def rules_json(model: RuleModel) -> str:
    return json.dumps(jsonable(rules_document(model)), ensure_ascii=False, indent=2) + "\n"


CSV = Exporter(lambda program, _: rules_csv(program.model))
MARKDOWN = Exporter(lambda program, _: rules_markdown(program.model))
JSON = Exporter(lambda program, _: rules_json(program.model))
