"""What an export target is. `registry` has the table of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

from treerules.common.files import PathLike
from treerules.common.options import NoOptions
from treerules.model.runtime.program import Program

# "prediction", "rule", "reason", or a label's index for its score.
Output = str | int


class RunResults(NamedTuple):
    """`rows` are the numbers of the probes that the outputs are for. `engine` is safe to print."""

    engine: str
    rows: Sequence[int]
    outputs: dict[Output, Sequence[Any]]


@dataclass(frozen=True)
class Verifier:
    """How `verify` runs a target's code. A server is named by a URL with one of `schemes`.

    `run` takes the program, an engine, an Arrow table of probes, the code or None for a fresh
    export, and the options given to `verify`.
    """

    suffix: str
    engines: tuple[str, ...]
    default_engines: tuple[str, ...]
    engine_for: Callable[[str], str]
    run: Callable[[Program, str, Any, str | None, Mapping[str, Any]], RunResults]
    schemes: tuple[str, ...] = ()
    other_suffixes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exporter:
    """`write` takes a sound program, and every one of `options`.

    `verifier` is a function, so that exporting does not load what running needs.
    `options_from_path` gives the defaults that the name of the file to be written implies.
    """

    write: Callable[[Program, Any], str | bytes]
    options: type = NoOptions
    is_binary: bool = False
    verifier: Callable[[], Verifier] | None = None
    options_from_path: Callable[[PurePath], dict[str, Any]] | None = None

    def options_at(self, path: PathLike | None, given: dict[str, Any]) -> dict[str, Any]:
        if path is None or self.options_from_path is None:
            return given
        return self.options_from_path(PurePath(path)) | given
