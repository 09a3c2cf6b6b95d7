"""The whole job: reads a fitted model, converts it, and confirms that the two agree."""

import os
from collections.abc import Mapping
from typing import Any

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError, notify
from treerules.common.threads import thread_count
from treerules.data.encoding import Encoder
from treerules.data.files import read_table
from treerules.data.options import read_options
from treerules.importers.fitted.comparing import require_same, with_names
from treerules.importers.fitted.conversion import convert, features_of
from treerules.importers.fitted.hints import Hints
from treerules.importers.fitted.libraries import read_model
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.simplify.models import simplify_model


def import_fitted(fitted: Any, options: Mapping[str, Any]) -> RuleModel:
    """`options` are all the `FittedOptions`."""
    table, shorten = options["table"], options["shorten"]
    hints = Hints(
        options["feature_names"], table, options["categories"] or {}, options["missing_value"]
    )
    neutral, columns = read_model(fitted, hints), None
    if shorten:
        if table is None:
            raise TreerulesError("shortening thresholds needs a table of rows that must not change")
        rows = read_table(with_names(table, neutral.names), read_options(options))
        columns = Encoder(features_of(neutral), strict=False).encode(rows)
    model = convert(neutral, options["target"], columns)
    if table is not None and not isinstance(fitted, str | os.PathLike):
        predictor = Predictor(Program(model))
        require_same(fitted, neutral, hints, lambda rows: _answers(predictor, rows))
    elif table is not None and not shorten:
        notify("this import is unconfirmed, as a model file cannot be run to compare on the table")
    if assumed := neutral.assumptions():
        notify(f"this import is unconfirmed: it assumes {'; and '.join(assumed)}")
    if options["simplify"] and not model.link.adds:
        return simplify_model(model.spelled_out())
    return model


def _answers(predictor: Predictor, table: Any) -> Array:
    """A score for each label, or the number predicted."""
    encoder = Encoder(predictor.program.features, strict=False)
    rows = encoder.rows(read_table(table, read_options({})))
    encoder.report()
    answer = predictor.scores if predictor.program.target.labels else predictor.predictions
    return answer(rows, thread_count(None))
