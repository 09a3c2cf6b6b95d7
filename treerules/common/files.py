"""Writing files so that a failure leaves the old contents in place."""

import codecs
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from treerules.common.errors import LimitError, TreerulesError

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 200_000_000
MAX_LINKS = 40


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            is_large = Path(path).stat().st_size > limit
            if is_large or len(content := file.read(limit + 1)) > limit:
                raise LimitError(f"{path} is over the limit of {limit // 10**6} MB")
            return content
    except OSError as error:
        raise TreerulesError(f"cannot read {path}: {error.strerror}") from None


def require_encoding(encoding: str) -> None:
    try:
        "".encode(codecs.lookup(encoding).name)
    except LookupError:
        raise TreerulesError(
            f"unknown encoding {encoding!r}; try utf-8, cp1252, gbk or utf-16"
        ) from None


def read_text(path: PathLike, encoding: str = "utf-8") -> str:
    """A rule file, SQL or a model file, with or without a byte-order mark."""
    require_encoding(encoding)
    try:
        return read_bytes(path, MAX_FILE_BYTES).decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TreerulesError(
            f"{path}:{line}: this is not {encoding.upper()} text; save it as UTF-8"
        ) from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` only if the block succeeds."""
    destination = Path(path)
    if destination.is_dir():
        raise TreerulesError(f"{path} is a folder; give a file name")
    if destination.exists() and not destination.is_file():
        # A device or a pipe must be written and never replaced.
        yield destination
        return
    if (descriptor := _descriptor_named(destination)) is not None:
        with _continuing(descriptor, destination) as draft:
            yield draft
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
        if destination.exists():
            _copy_owner(destination, draft)
        draft.replace(destination)
    except PermissionError as error:
        raise TreerulesError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _descriptor_named(path: Path) -> int | None:
    """The open file of this process that a path such as /dev/stdout or /dev/fd/3 stands for."""
    folders = Path("/dev/fd").resolve(), Path("/proc/self/fd").resolve()
    for _ in range(MAX_LINKS):
        if path.name.isdecimal() and path.parent.resolve() in folders:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _continuing(descriptor: int, path: Path) -> Iterator[Path]:
    """Writes on from where the descriptor stands. Opening its file again would empty it."""
    with TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        draft.touch()
        yield draft
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        try:
            with draft.open("rb") as source, open(descriptor, "wb", closefd=False) as file:
                shutil.copyfileobj(source, file)
        except OSError as error:
            raise TreerulesError(f"cannot write {path}: {error.strerror}") from None


def _copy_owner(original: Path, draft: Path) -> None:
    """Only root may give a file away, but others can still keep a group that they are in."""
    if not hasattr(os, "chown"):
        return
    status = original.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(draft, owner, group)
    # A change of owner clears the set-id bits.
    with suppress(OSError):
        shutil.copymode(original, draft)


def write_file(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
