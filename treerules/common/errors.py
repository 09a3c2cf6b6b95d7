"""Errors that are the user's to fix. Each message names the place and the remedy."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class TreerulesError(ValueError):
    """Bad input or usage. The command line prints it and exits with 2."""


class DataError(TreerulesError):
    """A table cannot be read, or does not fit the model."""


class NoTargetError(DataError):
    """A table has no true values to measure against."""


class LimitError(TreerulesError):
    """The input is past a documented limit."""


class RuleFileError(TreerulesError):
    """A rule file is malformed, or its rules overlap or leave a gap."""


class ArgumentError(TreerulesError, TypeError):
    """A function was given an argument that it does not take, or one of the wrong kind."""


class Notice(UserWarning):
    """Something was decided on the user's behalf. The command line prints it to stderr."""


def notify(message: str) -> None:
    """Issues a `Notice` that points at the user's own call."""
    package, frame, level = str(Path(__file__).parents[1]), inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)


def did_you_mean(word: object, options: Iterable[object], likeness: float = 0.6) -> str:
    """A suggestion to append to a message, or nothing if no option is close."""
    by_folded = {str(option).casefold(): option for option in options}
    close = get_close_matches(str(word).casefold(), by_folded, 1, likeness)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""


def require_choice(parameter: str, value: object, options: Iterable[object]) -> None:
    choices = list(options)
    if value not in choices:
        listed = ", ".join(map(str, choices))
        raise ArgumentError(
            f"{parameter} is {value!r} but must be one of {listed}{did_you_mean(value, choices)}"
        )
