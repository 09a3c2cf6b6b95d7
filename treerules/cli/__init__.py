"""The command line. Results go to stdout, and progress and notices to stderr.

It exits with 0 on success, 1 on a finding, and 2 on bad input or usage.
"""

import gc
import io
import logging
import signal
import sys
import warnings
from contextlib import redirect_stderr
from importlib import import_module
from keyword import iskeyword
from typing import Annotated, Any, TextIO

import typer

import treerules
from treerules.common.errors import Notice, TreerulesError, without_logins

OBJECTS_BETWEEN_COLLECTIONS = 200_000
# Each command, and the file in this folder that has it.
COMMANDS = {
    "learn": "learning",
    "predict": "predicting",
    "export": "exporting",
    "check": "checking",
    "diff": "reviewing",
    "verify": "exporting",
    "explain": "predicting",
    "evaluate": "measuring",
    "monitor": "measuring",
    "importances": "measuring",
    "report": "measuring",
    "simplify": "reviewing",
    "fmt": "reviewing",
    "gains": "learning",
    "distill": "learning",
    "import": "importing",
}


def _app(wanted: str | None) -> typer.Typer:
    """With just the command that is wanted, so that no other's libraries are loaded."""
    app = typer.Typer(
        help="Decision trees as short, exclusive rules that compile to SQL and standalone Python.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in [wanted] if wanted and wanted in COMMANDS else COMMANDS:
        module = import_module(f"treerules.cli.{COMMANDS[name]}")
        app.command(name)(getattr(module, f"{name}_" if iskeyword(name) else name))
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"treerules {treerules.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class _WithoutLogins(io.TextIOBase):
    """Usage errors quote the arguments."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(without_logins(text))

    def isatty(self) -> bool:
        return self._stream.isatty()


def run(arguments: list[str]) -> int:
    shown = set[str]()

    def show_notice(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print(f"note: {message}", file=sys.stderr)

    has_login = any(without_logins(own) != own for own in arguments)
    errors = _WithoutLogins(sys.stderr) if has_login else sys.stderr
    with warnings.catch_warnings(), redirect_stderr(errors):
        warnings.simplefilter("default", Notice)
        warnings.showwarning = show_notice
        try:
            _app(next(iter(arguments), None))(arguments, prog_name="treerules")
        except SystemExit as stop:
            return int(stop.code or 0)
        except TreerulesError as error:
            print(error, file=sys.stderr)
        except MemoryError:
            print("out of memory; try fewer rows or columns", file=sys.stderr)
        except OSError as error:
            print(
                f"{error.filename or 'cannot write the output'}: {error.strerror}", file=sys.stderr
            )
    return 2


class _Unneeded:
    """Arrow imports pandas, and numba SciPy, if they can. That takes longer than most commands."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(name, name=name)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The process is ours, so these settings are too. Rules are many small objects with no cycles,
    # and what sqlglot cannot read ends in an error of our own.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    # Being told to stop must clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Database drivers need both of these as they are.
    if sys.argv[1:2] != ["verify"]:
        sys.meta_path.insert(0, _Unneeded())
        if hasattr(signal, "SIGPIPE") and not any("://" in own for own in sys.argv):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(run(sys.argv[1:]))
