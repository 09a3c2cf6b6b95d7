"""The command line. Results go to stdout, and progress and notices to stderr.

It exits with 0 on success, 1 on a finding, and 2 on bad input or usage.
"""

import io
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

import treerules
from treerules.cli import exporting, learning, predicting, reviewing
from treerules.core.errors import Notice, TreerulesError

app = typer.Typer(
    help="Decision trees as short, exclusive rules that compile to SQL and standalone Python.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(learning.learn, predicting.predict, exporting.export, reviewing.check, reviewing.diff),
    *(exporting.verify, predicting.explain, reviewing.evaluate, reviewing.report),
    *(reviewing.simplify, reviewing.fmt, learning.gains, learning.distill),
):
    app.command()(command)
app.command("import")(exporting.import_)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"treerules {treerules.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _show_notice(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"note: {message}", file=sys.stderr)


def run(arguments: list[str]) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("default", Notice)
        warnings.showwarning = _show_notice
        try:
            app(arguments, prog_name="treerules")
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
    # Being told to stop must clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Database drivers need both of these as they are.
    if sys.argv[1:2] != ["verify"]:
        sys.meta_path.insert(0, _Unneeded())
        if hasattr(signal, "SIGPIPE"):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(run(sys.argv[1:]))
