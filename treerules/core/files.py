"""Writing files so that a failure leaves the old contents in place."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treerules.core.errors import TreerulesError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` only if the block succeeds."""
    destination = Path(path)
    if destination.is_dir():
        raise TreerulesError(f"{path} is a folder; give a file name")
    if destination.exists() and not destination.is_file():
        # A device or a pipe, such as /dev/stdout, must be written and never replaced.
        yield destination
        return
    destination = destination.resolve()
    if not destination.parent.is_dir():
        raise TreerulesError(f"cannot write {path}: create the folder {destination.parent} first")
    draft = destination.with_name(f".{uuid.uuid4().hex[:8]}.{destination.name}")
    try:
        draft.touch()
        if destination.exists():
            shutil.copymode(destination, draft)
        yield draft
        draft.replace(destination)
    except PermissionError as error:
        raise TreerulesError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
