"""Options, each declared once: as a `TypedDict` field of the type `Annotated[T, Option(…)]`.

Type checkers and editors read the field. Signatures, docstrings, the estimators' parameters and the
command line's flags are all made from the `Option`.
"""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypedDict, TypeVar, Union, cast, get_args, get_origin

import numpy as np

from treerules.common.errors import ArgumentError, did_you_mean, require_choice

T = TypeVar("T")


class Allowed(NamedTuple):
    """`wanted` follows "must be" in a message."""

    wanted: str
    holds: Callable[[Any], bool]


def whole_from(least: float) -> Allowed:
    wanted = "a whole number" if least == -math.inf else f"a whole number from {least}"
    return Allowed(wanted, lambda value: isinstance(value, Integral) and int(value) >= least)


def number_where(wanted: str, holds: Callable[[float], bool]) -> Allowed:
    return Allowed(wanted, lambda value: isinstance(value, Real) and holds(float(value)))


NOT_NEGATIVE = number_where("a number from 0", lambda number: 0 <= number < math.inf)


@dataclass(frozen=True, eq=False)
class Option:
    """The fields from `flag` on are for the command line, where the name and type do not tell.

    There a value is typed as `typed_as`, which `from_text` turns into what Python takes.
    """

    default: Any
    help: str
    choices: tuple[str, ...] = ()
    allowed: Allowed | None = None
    flag: str | None = None
    has_flag: bool = True
    metavar: str | None = None
    typed_as: Any = None
    from_text: Callable[[Any], Any] | None = None
    # It names a file that is read, so no output may take that name.
    is_input: bool = False


class Declared(NamedTuple):
    type: Any
    option: Option


class NoOptions(TypedDict):
    pass


@cache
def declared(group: type) -> dict[str, Declared]:
    return {name: Declared(*get_args(field)) for name, field in group.__annotations__.items()}


@cache
def defaults(group: type) -> Mapping[str, Any]:
    return {name: option.default for name, (_, option) in declared(group).items()}


def settled(group: type[T], given: Mapping[str, Any]) -> T:
    """Every option of the group, checked. Names that are not the group's are left alone."""
    kind: type = group
    fields, values = declared(kind), dict(defaults(kind))
    for name, value in given.items():
        if name in fields and value is not values[name]:
            _check(name, value, fields[name])
            values[name] = value
    return cast(T, values)


def require_known(names: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            remedy = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'none'}"
            raise ArgumentError(f"{owner} has no parameter {name!r}{remedy}")


def _check(name: str, value: Any, field: Declared) -> None:
    option = field.option
    if option.choices:
        return require_choice(name, value, option.choices)
    allowed = option.allowed or allowed_by(field.type)
    if not allowed.holds(value):
        raise ArgumentError(f"{name} is {shown(value)} but must be {allowed.wanted}")
    return None


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 and "\n" not in text else f"a {type(value).__name__}"


@cache
def allowed_by(annotation: Any) -> Allowed:
    """Generous, since numpy's scalars and arrays serve as well as Python's own."""
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        ways = [allowed_by(way) for way in get_args(annotation)]
        wanted = " or ".join(dict.fromkeys(way.wanted for way in ways))
        return Allowed(wanted, lambda value: any(way.holds(value) for way in ways))
    if origin is Any:
        return Allowed("anything", lambda _: True)
    if origin is Mapping:
        return Allowed("a dict", lambda value: hasattr(value, "items"))
    wanted, kinds = _KINDS.get(origin.__name__, (f"a {origin.__name__}", origin))
    return Allowed(wanted, lambda value: isinstance(value, kinds))


_KINDS: dict[str, tuple[str, Any]] = {
    "NoneType": ("None", NoneType),
    "bool": ("True or False", (Integral, np.bool_, NoneType)),
    "int": ("a whole number", Real),
    "float": ("a number", Real),
    "str": ("text", str),
    "Sequence": ("a list", Iterable),
    "Collection": ("a list", Iterable),
    "PathLike": ("a path", os.PathLike),
    "Callable": ("a function", Callable),
}


def named_values(read: Callable[[str], T]) -> Callable[[list[str]], dict[str, T]]:
    """A `from_text` for entries such as NAME=VALUE, where the name may hold `=` too."""

    def convert(entries: list[str]) -> dict[str, T]:
        pairs = (entry.rsplit("=", 1) for entry in entries)
        return {name: read(value) for name, value in pairs}

    return convert
