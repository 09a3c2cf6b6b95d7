"""One self-contained page with everything a committee signs off."""

from dataclasses import dataclass

from markupsafe import Markup

from treerules.common.errors import TreerulesError
from treerules.common.templates import Templates
from treerules.exporters.pictures.outline import outline_of_plan
from treerules.exporters.pictures.svg import write_svg
from treerules.exporters.sql.writer import write_sql
from treerules.model.events import event_of
from treerules.model.language.results import FILTERS
from treerules.model.language.spelling import spell_declaration, spelled_rules
from treerules.model.language.writer import fingerprint, spell_policy
from treerules.model.runtime.program import Program
from treerules.review.charts import gains_chart, importance_bars, stability_bars
from treerules.review.contributions import Importances
from treerules.review.diff import Diff
from treerules.review.evaluate import as_stored
from treerules.review.evaluation import Evaluation
from treerules.review.findings import Check
from treerules.review.monitor import Stability
from treerules.review.score_diff import ScoreDiff

MAX_LEAVES_DRAWN = 64

_TEMPLATES = Templates(FILTERS | {"declaration": spell_declaration, "policy": spell_policy})


@dataclass(frozen=True)
class Dossier:
    """What was found out about a model. `name` is that of the table."""

    check: Check
    diff: Diff | ScoreDiff | None
    evaluation: Evaluation | None = None
    stability: Stability | None = None
    importances: Importances | None = None
    name: str | None = None


def write_report(program: Program, dossier: Dossier, dialect: str) -> str:
    """A model with errors gets no picture and no SQL, and an ensemble no table of rules either."""
    model, picture, sql = program.model, None, None
    ruleset = None if program.groups else model.rulesets[0]
    is_drawn = ruleset is not None and not dossier.check.has_errors
    if is_drawn:
        picture = Markup(write_svg(outline_of_plan(program), MAX_LEAVES_DRAWN))
        try:
            sql = write_sql(program, {"dialect": dialect, "style": "review"})
        except TreerulesError as error:
            sql = f"-- {error}"
    stored = as_stored(program) if is_drawn and not dossier.check.has_stale_counts else None
    lead, evaluation = dossier.evaluation or stored, dossier.evaluation
    event = event_of(model, [sum(row) for row in evaluation.confusion] if evaluation else ())
    return _TEMPLATES.render(
        "review/report.html.j2",
        **vars(dossier),
        model=model,
        ruleset=ruleset,
        features=program.features,
        fingerprint=fingerprint(model),
        event=event,
        lead=lead,
        tables=lead._tables(with_stored=False) if lead else {},
        gains_chart=lead and gains_chart(lead, stored),
        stability_bars=dossier.stability is not None and stability_bars(dossier.stability),
        importance_bars=dossier.importances and importance_bars(dossier.importances),
        picture=picture,
        sql=sql,
        dialect=dialect,
        conditions=list(spelled_rules(ruleset)) if ruleset else [],
    )
