"""What a workbook's sheets and columns are called, and how plain text stands in a cell."""

import re

from treerules.common.names import fold
from treerules.exporters.decision_tables.cells import spell_literal
from treerules.model.features import Target

RULES_SHEET, FEATURES_SHEET, LEGEND_SHEET, RECORD_SHEET = "Rules", "Features", "Legend", "Exported"
STATEMENT_HEADINGS = ("statement", "name", "definition")
OWN_HEADINGS = ("order", "rule", "prediction", "reason")
FIGURE_HEADING = re.compile(r'(?i)(rows|counts are)$|(n|rate|p) (".*"|-?[0-9]+|true|false)$')
NOTE_HEADING = re.compile(r"(?i)(note|comment|remark|annotation|description)s?(\s|:|$)")
# What the column `order` says of a rule that has no number.
ANY_ORDER, OTHERWISE = "any", "otherwise"


def label_headings(figure: str, target: Target) -> list[str]:
    """`figure` is "n", "rate" or "p"."""
    return [f"{figure} {spell_literal(label)}" for label in target.labels]


def spell_text(text: str) -> str:
    """In quotes only if it could be lost or misread without them, or be taken for a formula."""
    is_plain = re.fullmatch(r"[^-+=@<'\"“”„\s](.*\S)?", text) and text.isprintable()
    return text if is_plain else spell_literal(text)


def feature_heading(name: str) -> str:
    """A heading in quotes is always a feature's."""
    is_taken = fold(name) in OWN_HEADINGS or NOTE_HEADING.match(name) or FIGURE_HEADING.match(name)
    return spell_literal(name) if is_taken else spell_text(name)
