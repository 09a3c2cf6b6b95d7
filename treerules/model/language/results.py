"""What all results share: text for people, a dict or a frame for programs, and HTML."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any

from treerules.common.arguments import public
from treerules.common.frames import frame_of
from treerules.common.templates import Templates
from treerules.common.wording import figure, percent, plural
from treerules.model.language.spelling import (
    spell_name,
    spell_row,
    spell_value,
    text_width,
    visible,
)

Columns = dict[str, list[Any]]


def jsonable(value: Any) -> Any:
    """JSON has no dates, infinities or NaN, so they become text and null."""
    if is_dataclass(value):
        return {f.name: jsonable(getattr(value, f.name)) for f in fields(value) if f.repr}
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(jsonable, value))
    if hasattr(value, "tolist"):
        return jsonable(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value.isoformat() if isinstance(value, date) else value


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
    "rule": lambda name: "no rule" if name is None else f"rule {spell_name(name)}",
    "visible": visible,
    "name": spell_name,
    "value": spell_value,
    "row": spell_row,
    "figure": figure,
    "percent": percent,
    "plural": plural,
    "aligned": aligned,
}
TEMPLATES = Templates(FILTERS)


def columns_of(kind: Any, items: Sequence[Any], **spell: Callable[[Any], str]) -> Columns:
    """A column for each field of a dataclass. `spell` turns the named fields into text."""
    columns = {f.name: [getattr(item, f.name) for item in items] for f in fields(kind)}
    for name, to_text in spell.items():
        columns[name] = [None if value is None else to_text(value) for value in columns[name]]
    return columns


def spread_out(columns: Columns) -> Columns:
    """With a column for each key of those that hold dicts, such as `sums amount`."""
    spread: Columns = {}
    for name, values in columns.items():
        if values and isinstance(values[0], dict):
            spread |= {f"{name} {key}": [own[key] for own in values] for key in values[0]}
        else:
            spread[name] = values
    return spread


class Result(ABC):
    """For dataclasses. Each is printed by the template named after its class."""

    def to_dict(self) -> dict[str, Any]:
        """What the command gives with --json."""
        return dict(jsonable(self))

    @public
    def to_frame(self, library: str = "pandas") -> Any:
        """The main table, as a pandas or polars data frame, or a pyarrow table."""
        return frame_of(self._columns(), library)

    @abstractmethod
    def _columns(self) -> Columns: ...

    @abstractmethod
    def _headline(self) -> str: ...

    def __str__(self) -> str:
        return TEMPLATES.render(
            f"results/{type(self).__name__.lower()}.txt.j2", result=self
        ).rstrip()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return html_table(self._headline(), self._columns())


def html_table(headline: str, columns: Columns) -> str:
    rows = list(zip(*columns.values(), strict=True))
    return TEMPLATES.render("results/table.html.j2", headline=headline, names=columns, rows=rows)
