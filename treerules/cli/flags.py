"""Turns a group of options into a command's flags."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer

from treerules.common.errors import TreerulesError
from treerules.common.options import Declared, declared
from treerules.data.options import ReadOptions

Command = Callable[..., None]


def with_flags(*groups: type) -> Callable[[Command], Command]:
    """The command gets the options that were given, as Python takes them, in its `options`."""
    fields = {
        name: field
        for group in groups
        for name, field in declared(group).items()
        if field.option.has_flag
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            typed = {name: arguments.pop(f"option_{name}") for name in fields}
            options = {
                name: _converted(name, fields[name], value)
                for name, value in typed.items()
                if value is not None
            }
            command(**arguments, options=options)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own]
        parameters += [_parameter(name, field) for name, field in fields.items()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


reads_data = with_flags(ReadOptions)


def flag_of(name: str, field: Declared) -> str:
    return field.option.flag or f"--{name.replace('_', '-')}"


def require_own(options: Mapping[str, Any], chosen: type, groups: Mapping[str, type]) -> None:
    """Refuses a flag that belongs only to some other of the named groups."""
    for name in options:
        if name not in declared(chosen):
            owners = {what: declared(own) for what, own in groups.items() if name in declared(own)}
            flag = flag_of(name, next(iter(owners.values()))[name])
            raise TreerulesError(f"{flag} applies only to {', '.join(owners)}")


def _parameter(name: str, field: Declared) -> inspect.Parameter:
    option, kind, flag = field.option, _typed_as(field), flag_of(name, field)
    text = option.help
    if kind is bool and option.default is not False:
        flag += f"/--no-{flag[2:]}"
    if get_origin(kind) is list:
        text += " Repeatable."
    if isinstance(option.default, float):
        text += f" [default: {option.default:.3g}]"
    elif option.default:
        text += f" [default: {'on' if option.default is True else option.default}]"
    metavar = option.metavar or "|".join(option.choices) or None
    settings = typer.Option(flag, help=text, metavar=metavar, show_default=False)
    return inspect.Parameter(
        f"option_{name}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, settings],
    )


def _typed_as(field: Declared) -> Any:
    is_union = get_origin(field.type) in (Union, UnionType)
    ways = (
        [way for way in get_args(field.type) if way is not NoneType] if is_union else [field.type]
    )
    if any(get_origin(way) in (Sequence, Mapping) for way in ways):
        return field.option.typed_as or list[str]
    return field.option.typed_as or ways[0]


def _converted(name: str, field: Declared, value: Any) -> Any:
    try:
        return field.option.from_text(value) if field.option.from_text else value
    except TreerulesError:
        raise
    except ValueError:
        raise TreerulesError(
            f"cannot read {flag_of(name, field)} {' '.join(value)}; see --help for its form"
        ) from None
