"""import."""

from contextlib import suppress
from typing import Annotated, Any

from typer import Argument

from treerules.api.model import Model
from treerules.cli.common import Output, deliver, refuse_to_overwrite
from treerules.cli.flags import require_own, with_flags
from treerules.common.errors import LimitError, notify
from treerules.common.options import declared, settled
from treerules.common.wording import plural
from treerules.importers.registry import IMPORTERS, importer_for


@with_flags(*(importer.options for importer in IMPORTERS))
def import_(
    file: Annotated[
        str,
        Argument(
            help="A .sql, .xlsx or .dmn file, or a LightGBM or XGBoost model file.",
            show_default=False,
        ),
    ],
    output: Output = None,
    *,
    options: dict[str, Any],
) -> None:
    """Turn a SQL CASE expression, a decision table or a booster's model file into a rule file."""
    importer = importer_for(file, options)
    require_own(options, importer.options, {own.what: own.options for own in IMPORTERS})
    fields = declared(importer.options)
    inputs = [value for name, value in options.items() if fields[name].option.is_input]
    refuse_to_overwrite(output, file, *inputs)
    model = Model(importer.read(file, settled(importer.options, options)))
    deliver(model.to_text(), output)
    # A fitted model is sound as it comes, and a person's work may not be.
    with suppress(LimitError):
        if importer.suffixes and not (check := model.check()):
            found = plural(len(check.findings), "finding")
            notify(f"{file}: `treerules check` has {found} in these rules")
