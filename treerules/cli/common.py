"""What the commands share: options for reading data, and ways to give a result."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from threading import Timer
from typing import Annotated, Any

import typer
from typer import Argument, Option

from treerules.core.errors import TreerulesError
from treerules.core.files import replacing

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A rule file.", show_default=False)]
DataPath = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV, TSV, ARFF, Parquet, JSON Lines or a workbook; - for standard input.",
        show_default=False,
    ),
]
DataOption = Annotated[str | None, Option("--data", metavar="FILE", help="A table of real rows.")]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write here, and not to standard output."),
]
AsJson = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Weight = Annotated[
    str | None, Option("--weight", metavar="COLUMN", help="The column of row weights.")
]

# A bar for anything shorter would only flicker.
SECONDS_BEFORE_PROGRESS = 0.7


def _reading(
    encoding: Annotated[
        str, Option(help="Of a text file, such as cp1252, gbk or utf-16.")
    ] = "utf-8",
    separator: Annotated[
        str | None, Option(help="Between cells: one character, 'tab' or 'space'.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="How to read 1,234 and 1.234.")
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How to read 01/02/2024.")
    ] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="WORD", help="A further word for missing; repeatable.")
    ] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    header_row: Annotated[int | None, Option(help="The row of column names, from 1.")] = None,
    no_header: Annotated[
        bool, Option("--no-header", help="Name the columns column_1, column_2 and so on.")
    ] = False,
    skip_footer: Annotated[int, Option(help="Rows to leave out at the end.")] = 0,
    rename_duplicates: Annotated[
        bool, Option("--rename-duplicates", help="Number repeated column names.")
    ] = False,
) -> None:
    """Only its signature is used."""


def with_options(
    group: Callable[..., None], name: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds a function's parameters to a command, which gets those given as one dict, `name`."""
    shared = inspect.signature(group).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {
                key: value for key in shared if (value := arguments.pop(key)) != shared[key].default
            }
            command(**arguments, **{name: given})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


reads_data = with_options(_reading, "reading")


def refuse_to_overwrite(output: str | None, *inputs: str | None) -> None:
    for source in filter(None, inputs):
        if (
            output
            and Path(output).is_file()
            and Path(source).exists()
            and Path(output).samefile(source)
        ):
            raise TreerulesError(f"{output} is also an input, and would be lost; give another name")


def deliver(content: str | bytes, output: str | None) -> None:
    data = content.encode() if isinstance(content, str) else content
    if output in (None, "-"):
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    with replacing(str(output)) as draft:
        draft.write_bytes(data)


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
