"""One self-contained page with everything a reviewer signs off."""

from markupsafe import Markup

from treerules.core.errors import TreerulesError
from treerules.core.program import Program
from treerules.core.templates import Templates
from treerules.draw.outline import outline_of_plan
from treerules.draw.svg import write_svg
from treerules.language.results import FILTERS
from treerules.language.spelling import spell_declaration
from treerules.language.writer import condition_speller, fingerprint, spell_policy
from treerules.review.diff import Diff
from treerules.review.evaluate import Evaluation
from treerules.review.findings import Check
from treerules.sql.writer import SqlOptions, write_sql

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
    ruleset, picture, sql = program.ruleset, None, None
    if not checked.has_errors:
        picture = Markup(write_svg(outline_of_plan(program), MAX_LEAVES_DRAWN))
        try:
            sql = write_sql(program, dialect, SqlOptions(style="review"))
        except TreerulesError as error:
            sql = f"-- {error}"
    return _TEMPLATES.render(
        "review/report.html.j2",
        model=ruleset,
        fingerprint=fingerprint(ruleset),
        check=checked,
        evaluation=evaluation,
        diff=changes,
        picture=picture,
        sql=sql,
        dialect=dialect,
        condition_text=condition_speller(ruleset.feature_named),
    )
