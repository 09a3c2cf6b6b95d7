"""A user's table as a model reads it: in batches, with its outcomes, or with its weights."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from treerules.data.encoding import Encoder
from treerules.data.files import read_batches
from treerules.data.options import read_options
from treerules.model.features import Feature
from treerules.model.runtime.rows import Rows

Reading = Mapping[str, Any]


def batches(
    table: Any, features: Sequence[Feature], strict: bool, reading: Reading, stream: bool = True
) -> Iterator[Rows]:
    encoder = Encoder(features, strict)
    yield from map(encoder.rows, read_batches(table, read_options(reading), stream))
    encoder.report()


def whole(table: Any, features: Sequence[Feature], reading: Reading, strict: bool = True) -> Rows:
    (rows,) = batches(table, features, strict, reading, stream=False)
    return rows
