"""What the commands share: their common arguments, and ways to give a result."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Timer
from typing import Annotated, Any

import typer
from typer import Argument, Option

from treerules.common.errors import TreerulesError
from treerules.common.files import write_file

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A rule file.", show_default=False)]
DataPath = Annotated[
    str,
    Argument(
        metavar="DATA",
        help=(
            "CSV, TSV, ARFF, Parquet, JSON Lines or a workbook; a folder or glob; a SQLite or "
            "DuckDB file, or a postgres:// or mysql:// URL; or - for standard input."
        ),
        show_default=False,
    ),
]
DataOption = Annotated[str | None, Option("--data", metavar="FILE", help="A table of real rows.")]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write here, and not to standard output."),
]
TrueValues = Annotated[
    str | None,
    Option("--target", metavar="COLUMN", help="The true values, if not named as in the model."),
]
AsJson = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Weight = Annotated[
    str | None, Option("--weight", metavar="COLUMN", help="The column of row weights.")
]

# A bar for anything shorter would only flicker.
SECONDS_BEFORE_PROGRESS = 0.7


def refuse_to_overwrite(output: str | None, *inputs: str | None) -> None:
    if not (output and Path(output).is_file()):
        return
    for source in filter(None, inputs):
        if any(map(Path(output).samefile, _files_read(source))):
            raise TreerulesError(f"{output} is also an input, and would be lost; give another name")


def _files_read(source: str) -> Sequence[str | Path]:
    if os.path.isfile(source):  # noqa: PTH113
        return [source]
    from treerules.data.databases.locating import files_in, located

    if database := located(source, None, None):
        return [database.place] if isinstance(database.place, Path) else []
    return files_in(source) or []


def deliver(content: str | bytes, output: str | None) -> None:
    if output is None or output == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
    else:
        write_file(output, content)


def print_json(document: Any) -> None:
    print(json.dumps(document, ensure_ascii=False, indent=2))


def conclude(result: Any, as_json: bool, has_findings: bool = False) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    if has_findings:
        raise typer.Exit(1)


@contextmanager
def progress_bar(title: str, total: float | None = 1.0) -> Iterator[Callable[[float], None]]:
    """Appears on a terminal once the work has gone on for a while. Without `total`, it counts."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    done = TextColumn("{task.percentage:.0f}%" if total else "{task.completed:,.0f} rows")
    bar = Progress(
        TextColumn(title),
        BarColumn(),
        done,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=total)
    starter = Timer(SECONDS_BEFORE_PROGRESS, bar.start)
    starter.start()
    try:
        yield lambda amount: bar.update(task, completed=amount)
    finally:
        starter.cancel()
        starter.join()
        if bar.live.is_started:
            bar.stop()
