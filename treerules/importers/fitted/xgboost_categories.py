"""What the codes in XGBoost's category splits stand for. Only from 3.1 does a model say."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from treerules.importers.fitted.neutral import NotExact

REMEDY = (
    "give the data frame it was fitted on as table=, or list them in the order of the column's "
    "cat.categories: categories={{{0!r}: [...]}}, or --categories {0}=A,B,C"
)


def stored_categories(
    stored: Mapping[str, Any], given: Sequence[Any] | None, name: str, version: Sequence[int]
) -> list[Any]:
    """Empty if the model has none for this column."""
    if not stored.get("offsets"):
        return list(stored.get("values", ()))
    text = bytes(byte % 256 for byte in stored.get("utf8_bytes") or stored["values"])
    if text.isascii() or list(version) >= [3, 4]:
        try:
            return [text[start:stop].decode() for start, stop in pairwise(stored["offsets"])]
        except UnicodeDecodeError:
            pass
    # Earlier versions store labels outside ASCII cut short, so they can only be recognised.
    if (
        given is None
        or not "".join(map(str, given)).encode().startswith(text)
        or len(given) != len(stored["offsets"]) - 1
    ):
        raise NotExact(
            f"the categories of {name!r}, which XGBoost stores cut short,", REMEDY.format(name)
        )
    return list(given)


def only_codes(names: Sequence[str]) -> NotExact:
    return NotExact(
        f"the categories of {', '.join(map(repr, names))}, of which this XGBoost model holds only "
        "the codes,",
        f"{REMEDY.format(names[0])}. If the column held the codes themselves, give "
        f"categories={{{names[0]!r}: 'codes'}}, or --categories {names[0]}=codes",
    )
