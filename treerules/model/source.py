"""Where a statement stood in its rule file, and the comments around it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Source:
    """Line 0 means that the statement was not read from a file. Comments keep their `#`."""

    line: int = 0
    column: int = 0
    comments_before: tuple[str, ...] = ()
    comment_after: str | None = None


NOWHERE = Source()
