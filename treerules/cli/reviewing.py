"""diff, simplify and fmt."""

import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

import treerules
from treerules.cli.common import (
    AsJson,
    DataOption,
    ModelPath,
    Output,
    TrueValues,
    Weight,
    conclude,
    deliver,
)
from treerules.cli.flags import reads_data
from treerules.common.files import read_text

ModelPaths = Annotated[
    list[str], Argument(metavar="MODEL...", help="Rule files.", show_default=False)
]


@reads_data
def diff(
    old: Annotated[str, Argument(help="The earlier rule file.", show_default=False)],
    new: Annotated[str, Argument(help="The later one.", show_default=False)],
    data: DataOption = None,
    target: TrueValues = None,
    weight: Weight = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show where two models decide or score differently, by old rule and new rule."""
    result = treerules.load(old).diff(
        treerules.load(new), data, target, sample_weight=weight, **options
    )
    conclude(
        result,
        as_json,
        has_findings=result.has_differences,
    )


def simplify(
    model: ModelPath,
    keep: Annotated[
        str,
        Option(metavar="scores|labels", help="With labels, rules with different scores may merge."),
    ] = "scores",
    otherwise: Annotated[
        bool, Option("--otherwise", help="Fold the bulkiest label into 'otherwise'.")
    ] = False,
    form: Annotated[
        str | None,
        Option(metavar="exclusive|list", help="Convert to this form; by default, keep the form."),
    ] = None,
    output: Output = None,
) -> None:
    """Write the same decisions in fewer and shorter rules."""
    before = treerules.load(model)
    after = before.simplify(keep, otherwise, form)
    deliver(after.to_text(), output)
    print(
        f"{before.n_rules:,} rules with {before.n_conditions:,} conditions are now "
        f"{after.n_rules:,} with {after.n_conditions:,}",
        file=sys.stderr,
    )


def fmt(
    models: ModelPaths,
    check: Annotated[
        bool, Option("--check", help="Change nothing; exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Lay rule files out in the standard way, in place, keeping comments and names."""
    texts = {path: read_text(path) for path in models}
    formatted = {path: treerules.parse(text, path).to_text() for path, text in texts.items()}
    changed = [path for path in texts if formatted[path] != texts[path].replace("\r\n", "\n")]
    for path in changed:
        if check:
            print(f"{path}: would be reformatted")
        else:
            deliver(formatted[path], path)
            print(f"{path}: reformatted", file=sys.stderr)
    raise typer.Exit(int(check and bool(changed)))
