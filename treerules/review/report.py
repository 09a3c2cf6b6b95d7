"""One self-contained page with everything a reviewer signs off."""

from markupsafe import Markup

from treerules.common.errors import TreerulesError
from treerules.common.templates import Templates
from treerules.exporters.pictures.outline import outline_of_plan
from treerules.exporters.pictures.svg import write_svg
from treerules.exporters.sql.writer import write_sql
from treerules.model.language.results import FILTERS
from treerules.model.language.spelling import spell_declaration, spelled_rules
from treerules.model.language.writer import fingerprint, spell_policy
from treerules.model.runtime.program import Program
from treerules.review.diff import Diff
from treerules.review.evaluate import Evaluation
from treerules.review.findings import Check

MAX_LEAVES_DRAWN = 64

_TEMPLATES = Templates(FILTERS | {"declaration": spell_declaration, "policy": spell_policy})


def write_report(
    program: Program,
    checked: Check,
    evaluation: Evaluation | None,
    changes: Diff | None,
    dialect: str,
) -> str:
    """A model with errors gets its findings and its rules, but no picture and no SQL."""
    ruleset, picture, sql = program.model.only_ruleset("a report"), None, None
    if not checked.has_errors:
        picture = Markup(write_svg(outline_of_plan(program), MAX_LEAVES_DRAWN))
        try:
            sql = write_sql(program, {"dialect": dialect, "style": "review"})
        except TreerulesError as error:
            sql = f"-- {error}"
    return _TEMPLATES.render(
        "review/report.html.j2",
        model=ruleset,
        fingerprint=fingerprint(program.model),
        check=checked,
        evaluation=evaluation,
        diff=changes,
        picture=picture,
        sql=sql,
        dialect=dialect,
        conditions=list(spelled_rules(ruleset)),
    )
