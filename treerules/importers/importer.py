"""What an importer of files is. `registry` has the table of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from treerules.model.rule_model import RuleModel

COLUMN_HELP = "The output to read, of a decision table or SQL. In SQL also NAME:LINE, or :LINE."


@dataclass(frozen=True)
class Importer:
    """`read` takes a file's path, and every one of `options`. `what` names such a file."""

    what: str
    suffixes: tuple[str, ...]
    options: type
    read: Callable[[str, Any], RuleModel]
