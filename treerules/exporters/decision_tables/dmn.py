"""A decision table as DMN 1.3."""

from html import escape
from typing import NamedTuple

from treerules.common.errors import notify
from treerules.common.templates import Templates
from treerules.common.wording import and_more
from treerules.exporters.decision_tables.cells import spell_literal, spell_raw_cell
from treerules.exporters.decision_tables.feel_names import (
    as_feel_name,
    input_names,
    is_feel_name,
    score_names,
)
from treerules.exporters.decision_tables.table import decision_table, note_of, require_few_bytes
from treerules.exporters.exporter import Exporter
from treerules.model.features import Feature, Kind, Value
from treerules.model.language.checksum import STALE, has_stale_counts
from treerules.model.language.spelling import visible
from treerules.model.language.writer import fingerprint
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset

NAMESPACE = "urn:treerules"
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}
_TEMPLATES = Templates(
    {
        "text": lambda text: escape(text, quote=False),
        "attribute": lambda text: escape(visible(text)),
        "literal": spell_literal,
    }
)


class _Clause(NamedTuple):
    name: str
    label: str
    type: str
    allowed: tuple[Value, ...] = ()


def _type_of(feature: Feature) -> str:
    if feature.kind is Kind.CATEGORY:
        return _TYPES[type(feature.unseen_value)]
    return "date and time" if feature.kind is Kind.TIMESTAMP else feature.kind.value


def _outputs(ruleset: Ruleset) -> list[_Clause]:
    target = ruleset.target
    kind = _TYPES[type(next(iter(target.decisions), 0.0))]
    outputs = [_Clause("prediction", target.name, kind, target.decisions)]
    outputs += [
        _Clause(name, name, "string") for name in ["rule", "reason"][: 1 + ruleset.has_reasons]
    ]
    if any(rule.counts or rule.p for rule in ruleset.rules):
        outputs += [_Clause(name, name, "number") for name in score_names(target)]
    return outputs


def write_dmn(model: RuleModel) -> str:
    ruleset, rows, record = decision_table(model, spell_raw_cell)
    target, names, outputs = ruleset.target, input_names(ruleset.used_features), _outputs(ruleset)
    if renamed := [f"{own!r} as {name}" for own, name in names.items() if name != own]:
        notify(f"FEEL cannot read some names, so give the engine {and_more(renamed, 10)}")
    has_reasons, scored = ruleset.has_reasons, score_names(target)

    def results(rule: Rule) -> list[Value]:
        scores = rule.scores(target) or [None] * len(scored)
        return [rule.outcome, rule.name, *[rule.because or ""] * has_reasons, *scores][
            : len(outputs)
        ]

    # Under UNIQUE, a row that matches everything would overlap every other, so `otherwise` is the
    # default. Drools fails on a default with a null in it, which leaves only FIRST.
    last, _ = rows[-1]
    has_rest = last.is_otherwise and len(rows) > 1
    is_first = bool(ruleset.n_ordered) or (has_rest and None in results(last))
    taken = [*names.values(), "date"]
    is_free = is_feel_name(target.name) and target.name not in taken
    text = _TEMPLATES.render(
        "dmn/table.dmn.j2",
        namespace=NAMESPACE,
        fingerprint=fingerprint(model),
        caution=STALE if has_stale_counts(model) else None,
        record=record,
        decision=target.name if is_free else as_feel_name(target.name, taken),
        hit_policy="FIRST" if is_first else "UNIQUE",
        inputs=[_Clause(names[f.name], f.name, _type_of(f)) for f in ruleset.used_features],
        outputs=outputs,
        defaults=results(rows.pop()[0]) if has_rest and not is_first else None,
        rows=[(note_of(rule), cells, results(rule)) for rule, cells in rows],
    )
    require_few_bytes(len(text.encode()))
    return text


DMN = Exporter(lambda program, _: write_dmn(program.model))
