"""Names that a DMN engine can read in an expression."""

import re
from collections.abc import Sequence

from treerules.common.names import unused_name
from treerules.model.features import Feature, Kind, Target

KEYWORDS = {
    *("and", "between", "else", "every", "external", "false", "for", "function", "if", "in"),
    *("instance", "not", "null", "of", "or", "return", "satisfies", "some", "then", "true"),
}
# FEEL's letters are those of XML's names.
_LETTERS = (
    "A-Za-z_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u037d\u037f-\u1fff"
    "\u2c00-\u2fef\u3041-\ud7ff\uf900-\ufdcf\ufdf0-\ufefc"
)
_PART = f"{_LETTERS}0-9\u0300-\u036f"
_WORD = f"[{_LETTERS}][{_PART}]*"
_NAME = re.compile(f"{_WORD}(?:[-./' ]{_WORD}| [0-9]+)*")
_JOINING_WORDS = {"and", "in", "of", "or"}


def input_names(features: Sequence[Feature]) -> dict[str, str]:
    """By feature: its own name wherever an engine would take that for one name."""
    own = {feature.name for feature in features}
    has_dates = any(feature.kind in (Kind.DATE, Kind.TIMESTAMP) for feature in features)
    # An input would hide the function that dates are written with.
    hiding = {"date", "date and time"} if has_dates else set()
    names: dict[str, str] = {}
    for name in (feature.name for feature in features):
        is_kept = is_feel_name(name) and name not in hiding and not _is_expression(name, own)
        names[name] = name if is_kept else as_feel_name(name, [*own, *names.values()])
    return names


def score_names(target: Target) -> list[str]:
    names: list[str] = []
    for label in target.labels:
        names.append(as_feel_name(f"p_{label}", names))
    return names


def as_feel_name(name: str, taken: Sequence[str]) -> str:
    word = "_".join(re.findall(f"[{_PART}]+", "".join(filter(str.isprintable, name))))
    word = word if re.match(_WORD, word) else f"_{word}"
    return unused_name(f"{word}_" if word in KEYWORDS else word, taken)


def is_feel_name(name: str) -> bool:
    first, *others = re.split("[-./' ]", name)
    has_keyword = first in KEYWORDS or bool((KEYWORDS - _JOINING_WORDS).intersection(others))
    return bool(_NAME.fullmatch(name)) and name.isprintable() and not has_keyword


def _is_expression(name: str, inputs: set[str]) -> bool:
    """As `a-b` is where `a` is an input too."""
    operators = re.finditer(r"[-./]| (?:and|in|or)\b", name)
    return any(name[: operator.start()] in inputs for operator in operators)
