"""check."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import treerules
from treerules.cli.common import AsJson, print_json
from treerules.common.errors import TreerulesError
from treerules.common.files import read_text
from treerules.data.sql.dialects import dialect_named
from treerules.exporters.sql.options import DIALECT_HELP
from treerules.review.sql_audit.findings import SqlCheck, summary

# What dbt writes beside a project's own models.
_MADE_BY_DBT = ("target", "dbt_packages")


def check(
    paths: Annotated[
        list[str],
        Argument(metavar="FILE...", help="Rule files, SQL files or folders.", show_default=False),
    ],
    dialect: Annotated[
        str | None, Option(help=f"For SQL. {DIALECT_HELP} By default, the one that reads it.")
    ] = None,
    encoding: Annotated[str, Option(help="For SQL: such as cp1252 or utf-16.")] = "utf-8",
    notes: Annotated[bool, Option(help="For SQL: show the notes, which never fail.")] = True,
    as_json: AsJson = False,
) -> None:
    """Find overlaps, gaps, broken policies and dead branches, over every possible row."""
    if dialect is not None:
        dialect_named(dialect)
    files = [file for path in paths for file in _files_in(path)]
    results: list[Any] = []
    is_unreadable = False
    for path in files:
        # An error in reading names the file already.
        place = ""
        try:
            if path.lower().endswith(".sql"):
                audit = treerules.check_sql(read_text(path, encoding), dialect, path=path)
                results.append(audit if notes else audit.only("error"))
                is_unreadable |= audit.has_unreadable
            else:
                model, place = treerules.load(path), f"{path}: "
                results.append(model.check())
        except TreerulesError as error:
            print(f"{place}{error}", file=sys.stderr)
            is_unreadable = True
    if not as_json:
        _print(results)
    elif results:
        documents = [result.to_dict() for result in results]
        print_json(documents[0] if files == paths[:1] else documents)
    raise typer.Exit(2 if is_unreadable else int(not all(results)))


def _files_in(path: str) -> list[str]:
    if not Path(path).is_dir():
        return [path]
    found = []
    for folder, inner, names in os.walk(path, onerror=_refuse):
        passed_over = _MADE_BY_DBT if "dbt_project.yml" in names else ()
        inner[:] = sorted(own for own in inner if own[0] != "." and own not in passed_over)
        own = (name for name in sorted(names) if name.lower().endswith((".sql", ".rules")))
        found += [str(Path(folder, name)) for name in own if name[0] != "."]
    if not found:
        raise TreerulesError(f"{path} has no .sql or .rules file; give another folder")
    return found


def _refuse(error: OSError) -> None:
    raise TreerulesError(f"cannot read {error.filename}: {error.strerror}")


def _print(results: list[Any]) -> None:
    """Several SQL files share one last line, just after their errors."""
    audits = [result for result in results if isinstance(result, SqlCheck)]
    for result in results:
        if len(audits) == 1 or not isinstance(result, SqlCheck):
            print(result)
    if len(audits) > 1:
        listings = (
            own.only(severity).listing() for severity in ("note", "error") for own in audits
        )
        print(*filter(None, listings), f"{len(audits):,} SQL files: {summary(audits)}", sep="\n")
