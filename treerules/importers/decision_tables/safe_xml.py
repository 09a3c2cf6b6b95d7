"""XML from strangers. Entities and outside documents need a DOCTYPE, so any is refused."""

from collections.abc import Callable
from xml.parsers import expat

from treerules.common.errors import LimitError, TreerulesError

MAX_TAGS = 12_000_000


def require_few_tags(n_tags: int, what: str) -> None:
    if n_tags > MAX_TAGS:
        raise LimitError(f"{what} is over the limit of {MAX_TAGS:,} XML tags; make it smaller")


def scan_xml(
    content: bytes,
    what: str,
    start: Callable[[str, dict[str, str]], object],
    end: Callable[[str], object],
    text: Callable[[str], object],
) -> None:
    """Calls the handlers in the document's order. `start` and `end` get a tag with its prefix."""

    def refuse(*_: object) -> None:
        raise TreerulesError(
            f"{what}:{parser.CurrentLineNumber}: a DOCTYPE is refused, since it can fetch files "
            "and expand entities; remove it"
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    try:
        parser.Parse(content, True)
    except TreerulesError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise TreerulesError(
            f"cannot read {what} as XML ({error}); save it again from the program that made it"
        ) from None


def local(tag: str) -> str:
    return tag.rpartition(":")[2]
