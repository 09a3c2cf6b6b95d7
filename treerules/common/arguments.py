"""Gives a public function its full signature, and checks what it is called with."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, Unpack, get_args, get_origin

from treerules.common.errors import ArgumentError
from treerules.common.options import Allowed, Declared, allowed_by, declared, require_known, shown

P = ParamSpec("P")
R = TypeVar("R")


def public_with(**defaults: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """As `public`, for a function that has its own defaults for some options."""
    return lambda function: public(function, defaults)


def public(function: Callable[P, R], defaults: Mapping[str, Any] = {}) -> Callable[P, R]:
    """`**options: Unpack[Group]` becomes a parameter for each option, with its help.

    The function still gets just the options that were given, and has their values checked.
    """
    own = inspect.signature(function)
    name = function.__name__
    named = [p for p in own.parameters.values() if p.kind is not p.VAR_KEYWORD]
    options = with_defaults(_options_of(own), defaults)
    full = own.replace(parameters=[*named, *parameters_for(options)])
    is_open = not options and len(named) < len(own.parameters)
    known = [parameter for parameter in full.parameters if parameter != "self"]
    see = f"; see help({name})"
    if function.__qualname__.startswith("Model.to_"):
        see = ". It gives its result back; to write a file, use `export(to, path)` or `save(path)`"

    @cache
    def allowed() -> dict[str, Allowed]:
        """Not until the first call, when a method's own class exists."""
        annotations = {p.name: p.annotation for p in named if p.annotation not in (p.empty, Any)}
        return {
            key: allowed_by(eval(kind, function.__globals__) if isinstance(kind, str) else kind)
            for key, kind in annotations.items()
        }

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs and not is_open:
            require_known(kwargs, known, name)
        try:
            given = own.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise ArgumentError(f"{name}: {error}{see}") from None
        for key, (wanted, holds) in allowed().items():
            if key in given and not holds(given[key]):
                problem = f"{key} is {shown(given[key])} but must be {wanted}"
                raise ArgumentError(f"{name}: {problem}{see}")
        return function(*args, **kwargs)

    if options:
        checked.__signature__ = full  # type: ignore[attr-defined]
        checked.__doc__ = with_help(function.__doc__, options)
    return checked


def _options_of(signature: inspect.Signature) -> Mapping[str, Declared]:
    for parameter in signature.parameters.values():
        if get_origin(parameter.annotation) is Unpack:
            return declared(get_args(parameter.annotation)[0])
    return {}


def with_defaults(
    options: Mapping[str, Declared], defaults: Mapping[str, Any]
) -> dict[str, Declared]:
    return {
        name: Declared(
            kind, replace(option, default=defaults[name]) if name in defaults else option
        )
        for name, (kind, option) in options.items()
    }


def parameters_for(options: Mapping[str, Declared]) -> list[inspect.Parameter]:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return [
        inspect.Parameter(name, keyword, default=option.default, annotation=kind)
        for name, (kind, option) in options.items()
    ]


def with_help(docstring: str | None, options: Mapping[str, Declared]) -> str:
    lines = [inspect.cleandoc(docstring or ""), "", "Parameters", "----------"]
    for name, (_, option) in options.items():
        choices = f"{{{', '.join(map(repr, option.choices))}}}, " if option.choices else ""
        lines.append(f"{name} : {choices}default {option.default!r}")
        lines += textwrap.wrap(option.help, 88, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)
