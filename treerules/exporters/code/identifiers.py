"""Turns users' names into identifiers that do not clash."""

import re
import unicodedata
from collections.abc import Collection, Iterator

from treerules.common.names import numbered_names

MAX_NAME_LENGTH = 32


class Namespace:
    """A reserved word gets a trailing `_`, and a name that is taken gets a number."""

    def __init__(self, reserved: Collection[str]) -> None:
        self._reserved, self._taken = reserved, set[str]()
        self._numbered: dict[str, Iterator[str]] = {}

    def claim(self, wanted: str) -> str:
        name = f"{wanted}_" if wanted in self._reserved else wanted
        if name.casefold() in self._taken:
            return next(self._numbered.setdefault(name, numbered_names(name, self._taken)))
        self._taken.add(name.casefold())
        return name


def _words(name: str, fallback: str) -> list[str]:
    """In ASCII, which every compiler reads alike. A name with no such words gets `fallback`."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", bare[:MAX_NAME_LENGTH])
    words = re.findall("[A-Za-z0-9]+", spaced)
    if not words:
        return [fallback]
    return words if words[0][0].isalpha() else [fallback.rstrip("0123456789"), *words]


def camel_case(name: str, fallback: str) -> str:
    first, *rest = _words(name, fallback)
    return first.lower() + "".join(word.capitalize() for word in rest)


def constant_case(name: str, fallback: str) -> str:
    return "_".join(_words(name, fallback)).upper()
