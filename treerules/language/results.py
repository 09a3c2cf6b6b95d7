"""What all results share: plain text for people, and a dict for programs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any

from treerules.core.templates import Templates
from treerules.language.spelling import spell_name, spell_row, spell_value, text_width, visible


def jsonable(value: Any) -> Any:
    """JSON has no dates, infinities or NaN, so they become text and null."""
    if is_dataclass(value):
        return {f.name: jsonable(getattr(value, f.name)) for f in fields(value) if f.repr}
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(jsonable, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value.isoformat() if isinstance(value, date) else value


def figure(number: float | None, form: str = ".4g") -> str:
    if number is None or math.isnan(number):
        return "–"
    is_count = form == ".4g" and (abs(number) >= 1000 or number % 1 == 0) and abs(number) < 1e15
    return f"{number:,.0f}" if is_count else f"{number:{form}}"


def plural(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'s' * (count != 1)}"


def aligned(rows: Sequence[Sequence[object]], n_left: int = 1) -> str:
    """A table whose first columns are set left, and the rest right."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        gap = " " * (widths[at] - text_width(cell))
        return cell + gap if at < n_left else gap + cell

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells)


def answer(given: Any) -> str:
    """An outcome, scores by label, or None where no rule fires."""
    if isinstance(given, Mapping):
        return (
            "{"
            + ", ".join(f"{spell_value(label)}: {p:.4g}" for label, p in given.items() if p)
            + "}"
        )
    return "no answer" if given is None else spell_value(given)


FILTERS: dict[str, Callable[..., str]] = {
    "answer": answer,
    "visible": visible,
    "name": spell_name,
    "value": spell_value,
    "row": spell_row,
    "figure": figure,
    "plural": plural,
    "aligned": aligned,
}
TEMPLATES = Templates(FILTERS)


class Result:
    """For dataclasses. Each is printed by the template named after its class."""

    def to_dict(self) -> dict[str, Any]:
        return dict(jsonable(self))

    def __str__(self) -> str:
        return TEMPLATES.render(
            f"results/{type(self).__name__.lower()}.txt.j2", result=self
        ).rstrip()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))
