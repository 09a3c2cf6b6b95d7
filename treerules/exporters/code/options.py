"""The options for Java."""

from typing import Annotated, TypedDict

from treerules.common.options import Option


class JavaOptions(TypedDict, total=False):
    class_name: Annotated[
        str,
        Option("Model", "The Java class; a file NAME.java gives it that name.", metavar="NAME"),
    ]
    package: Annotated[str | None, Option(None, "The Java class's package.", metavar="NAME")]
