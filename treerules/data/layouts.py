"""Restates ARFF, columns lined up with spaces, and spaced-out CSV as plain delimited text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from treerules.common.errors import DataError
from treerules.data.table import Origin

_QUOTED = r'"(?:[^"]|"")*"'
_ARFF_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARFF_VALUE = re.compile(rf"\s*({_ARFF_TEXT}|[^,\t]*?)\s*(?:[,\t]|$)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_ARFF_TEXT}|[^\s{{]+)\s*(\S.*)")


def is_arff(top: Iterable[str]) -> bool:
    first = next((line for line in map(str.strip, top) if line and line[0] != "%"), "")
    return first.lower().startswith("@relation")


def arff_as_csv(lines: Iterable[str], origin: Origin) -> Iterator[str]:
    """Line for line, so that rows keep their numbers. Notes the nominal columns in `origin`."""
    names: list[str] = []
    is_data = False
    for number, line in enumerate(map(str.strip, lines), 1):
        cells: list[str] = []
        if is_data and line and line[0] != "%":
            if line[0] == "{" or re.search(r",\s*\{[\d.]+\}$", line):
                raise DataError(
                    f"{origin}, row {number}: sparse or weighted ARFF rows are not read; "
                    "save the file in the dense form"
                )
            cells = ["" if own == "?" else _unquoted(own) for own in _ARFF_VALUE.findall(line)[:-1]]
        elif not is_data and (attribute := _ATTRIBUTE.fullmatch(line)):
            names.append(_unquoted(attribute[1]))
            if attribute[2].startswith("{"):
                origin.nominal.add(names[-1])
        elif not is_data and line.lower().startswith("@data"):
            cells, is_data, origin.header_row = names, True, number
        yield ",".join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
    if not (is_data and names):
        raise DataError(f"{origin} starts as ARFF, but lacks its @attribute or @data lines")


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), value[1:-1])


def gap_between_columns(top: Sequence[str]) -> int | None:
    """The least number of spaces that divides nearly every line into as many cells."""
    lines = [line for line in top if line.strip()]
    for gap in (2, 1):
        rows = [line.split("\t") for line in aligned_as_tsv(lines, gap)]
        widths = [len(row) for row in rows]
        usual = max(widths, key=widths.count, default=0)
        # One column of names would split evenly too, but its header would not.
        is_headed = usual in widths[:4] and (gap > 1 or widths[0] >= usual - 1 > 0 < widths[0] - 1)
        if usual > 1 and is_headed and widths.count(usual) >= max(2, 0.9 * len(rows) - 2):
            return gap
    return None


def aligned_as_tsv(lines: Iterable[str], gap: int) -> Iterator[str]:
    pattern = re.compile(rf"(?<![^ ])({_QUOTED})| {{{gap},}}")
    return (pattern.sub(lambda found: found[1] or "\t", line.strip()) + "\n" for line in lines)


def has_spaced_quotes(top: Sequence[str], separator: str) -> bool:
    """Whether a quoted cell has a space before it, which hides the quote from a CSV parser."""
    text = "".join(top)
    return "".join(without_padding([text], separator, False)) != text


def without_padding(lines: Iterable[str], separator: str, everywhere: bool) -> Iterator[str]:
    """Removes the spaces around quoted cells, and maybe those that start any cell."""
    mark = re.escape(separator)
    quoted = rf"(?<![^{mark}\r\n]) *({_QUOTED}) *(?![^{mark}\r\n])"
    pattern = re.compile(rf"{quoted}|(?<={mark}) +" if everywhere else quoted)
    held = ""
    for line in lines:
        held += line
        # A quoted cell may run on into the next line.
        if held.count('"') % 2 == 0 or len(held) > 100_000:
            yield pattern.sub(r"\1", held)
            held = ""
    yield pattern.sub(r"\1", held)
