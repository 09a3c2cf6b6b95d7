"""Models from rule files."""

import os

from treerules.api.model import Model
from treerules.common.arguments import public
from treerules.common.files import PathLike, read_text
from treerules.model.language.parser import parse_rules


@public
def parse(text: str, path: PathLike = "<rules>") -> Model:
    """Reads the text of a rule file. `path` names it in messages."""
    return Model(parse_rules(text, os.fspath(path)))


@public
def load(path: PathLike) -> Model:
    """Reads a rule file."""
    return parse(read_text(path), path)
