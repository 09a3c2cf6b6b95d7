"""Errors that are the user's to fix. Each message names the place and the remedy."""

import inspect
import re
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


def without_logins(text: str) -> str:
    """For a URL that was given where a file's name should be, and so is quoted back."""
    text = re.sub(r"(:/+[^\s:/]*:)[^\n]*@", r"\1***@", text)
    return re.sub(r"(?i)(password=)[^\s&]+", r"\1***", text)


class TreerulesError(ValueError):
    """Bad input or usage. The command line prints it and exits with 2."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_logins(message))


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
