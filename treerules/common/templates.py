"""Renders the Jinja2 templates. They only arrange text; filters own quoting and literals."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

Filters = Mapping[str, Callable[..., Any]]


class Templates:
    """The templates, with one target's filters."""

    def __init__(self, filters: Filters) -> None:
        self._filters = filters
        self._environment = cache(self._build)

    def _build(self) -> Environment:
        environment = Environment(
            loader=PackageLoader("treerules_templates", ""),
            undefined=StrictUndefined,
            autoescape=select_autoescape(["html.j2", "svg.j2"]),
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        environment.filters.update(self._filters)
        return environment

    def render(self, template: str, /, **context: object) -> str:
        return self._environment().get_template(template).render(context)
