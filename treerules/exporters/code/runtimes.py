"""Runs generated JavaScript in node, and Java in a JVM, on tables of rows.

Rows go to a small driver, and results come back, as lines of cells with tabs between them. A cell
is a letter for its type and then its value, so that nothing is rounded or recoded on the way.
"""

import math
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from treerules.common.templates import Templates
from treerules.data.sql.connections import MAX_MESSAGE, EngineError
from treerules.data.table import tuples_of
from treerules.exporters.code.braces_literals import plain_number
from treerules.exporters.code.java_names import code_of
from treerules.exporters.code.running import Returned

# Source code, and the rows to run it on.
Job = tuple[str, pa.Table]

MAX_SECONDS = 1200
_TO_INSTALL = {"node": "Node.js 16 or later", "java": "a JDK, 8 or later,"}
# javac is done before the optimising compiler would pay for itself.
_QUICK_START = "-J-XX:TieredStopAtLevel=1"
_TEMPLATES = Templates({})


def run_javascript(jobs: Sequence[Job]) -> list[Returned]:
    node = _program("node", "node")
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "driver.mjs").write_text(_TEMPLATES.render("javascript/driver.mjs.j2"), "utf-8")
        for at, (source, _) in enumerate(jobs):
            (folder / f"model{at}.mjs").write_bytes(source.encode())
        return _results("node", [node, "driver.mjs", str(len(jobs))], jobs, folder)


def run_java(jobs: Sequence[Job]) -> list[Returned]:
    with TemporaryDirectory() as name:
        return run_java_in(Path(name), jobs)


def run_java_in(folder: Path, jobs: Sequence[Job], *javac_flags: str) -> list[Returned]:
    """The classes must have different names."""
    java, driver = _program("java", "java"), _TEMPLATES.render("java/Driver.java.j2")
    classes = compile_java([driver, *(source for source, _ in jobs)], folder, *javac_flags)
    return _results("java", [java, "-cp", "classes", *classes], jobs, folder)


def compile_java(sources: Sequence[str], folder: Path, *flags: str) -> list[str]:
    """Into `classes` in the folder. Gives the full name of each source's class."""
    javac, names, files = _program("javac", "java"), [], []
    for at, source in enumerate(sources):
        names.append(_class_in(source))
        files.append(Path(str(at), f"{names[-1].rpartition('.')[2]}.java"))
        (folder / str(at)).mkdir()
        (folder / files[-1]).write_bytes(source.encode())
    (folder / "classes").mkdir()
    options = ["-encoding", "UTF-8", "-proc:none", "-cp", "classes", "-d", "classes", *flags]
    _execute("java", [javac, _QUICK_START, *options, *map(str, files)], folder)
    return names


def _class_in(source: str) -> str:
    code = code_of(source)
    package = re.search(r"\bpackage\s+([\w.$]+)\s*;", code)
    declared = r"\bclass\s+([\w$]{1,200})"
    found = re.search(rf"\bpublic\s+(?:final\s+)?{declared}", code) or re.search(declared, code)
    if not found:
        raise EngineError("java: the file defines no class")
    return f"{package[1]}.{found[1]}" if package else found[1]


def _program(name: str, engine: str) -> str:
    if (path := shutil.which(name)) is None:
        raise EngineError(
            f"{engine}: cannot find `{name}`; install {_TO_INSTALL[engine]} and put it on the PATH"
        )
    return str(Path(path).absolute())


def _execute(engine: str, command: Sequence[str], folder: Path) -> None:
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=MAX_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise EngineError(f"{engine}: the code was still running after {MAX_SECONDS} s") from None
    except OSError as error:
        raise EngineError(f"{engine}: cannot start {command[0]}: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        errors = [line for line in said if re.search("error|exception", line, re.IGNORECASE)]
        first = next(iter(errors or said), f"the code exits with {done.returncode}")
        # javac names the numbered folder that the file was put in.
        message = re.sub(r"^[0-9]+[/\\]", "", first)
        raise EngineError(f"{engine}: {message[:MAX_MESSAGE]}")


def _results(engine: str, command: list[str], jobs: Sequence[Job], folder: Path) -> list[Returned]:
    for at, (_, table) in enumerate(jobs):
        with (folder / f"rows{at}").open("w", encoding="ascii", newline="\n") as file:
            file.write("\t".join(map(_cell, table.column_names)) + "\n")
            for batch in table.to_batches(10_000):
                file.writelines("\t".join(map(_cell, row)) + "\n" for row in tuples_of(batch))
    _execute(engine, command, folder)
    return [_returned(engine, folder / f"results{at}") for at in range(len(jobs))]


def _returned(engine: str, path: Path) -> Returned:
    """A line has a function's name, and what it gave for the next row."""
    if not path.exists():
        raise EngineError(f"{engine}: the code exits before it has answered for every row")
    returned: Returned = {}
    with path.open(encoding="ascii") as file:
        for line in file:
            function, first, *pairs = line.rstrip("\n").split("\t")
            result = _scores(list(map(_value, pairs))) if first == "m" else _value(first)
            returned.setdefault(function, []).append(result)
    if "predict" not in returned:
        wanted = "exports no predict(row)" if engine == "node" else "has no static predict(Map)"
        raise EngineError(f"{engine}: the file {wanted}")
    return returned


def _scores(pairs: list[Any]) -> dict[Any, Any]:
    """With None for an unknown score, as Python's module has."""
    scores = (None if isinstance(own, float) and math.isnan(own) else own for own in pairs[1::2])
    return dict(zip(pairs[::2], scores, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"f{plain_number(value)}"
    if isinstance(value, str):
        return f"s{value.encode('utf-16-be').hex()}"
    if isinstance(value, datetime):
        return ("u" if value.tzinfo else "t") + value.isoformat()
    if isinstance(value, date):
        return f"d{value.isoformat()}"
    if isinstance(value, bool):
        return f"b{value}".lower()
    return "n" if value is None else f"i{value}"


_READERS: dict[str, Callable[[str], Any]] = {
    "n": lambda _: None,
    "b": lambda text: text == "true",
    "i": int,
    "f": float,
    "s": lambda text: bytes.fromhex(text).decode("utf-16-be", "replace"),
}


def _value(cell: str) -> Any:
    return _READERS[cell[0]](cell[1:])
