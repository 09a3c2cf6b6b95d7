"""Text to syntax nodes, with Lark. Turns Lark's errors into ones that name the likely cause."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from treerules.common.errors import RuleFileError, did_you_mean

# The name of a grammar rule, then its tokens and nodes. Tuples cost far less than Lark's trees.
SyntaxNode = tuple[Any, ...]

_DESCRIPTIONS = {
    "NAME": "a name",
    "QUOTED_NAME": "a name",
    "TEXT": "text in double quotes",
    "NUMBER": "a number",
    "DATE": 'date "…"',
    "TIMESTAMP": 'timestamp "…"',
    "BOOLEAN": "true or false",
    "LESS": "a comparison",
    "GREATER": "a comparison",
    "EQUALS": "a comparison",
    "$END": "the end of the file",
    "<END-OF-FILE>": "the end of the file",
}
_CAUSES = [
    (r"[“”„‘’«»]", 'curly quotes, as a word processor writes them, must be plain ones: "'),
    (r"'", "text goes in double quotes"),
    (r"[≤≥≠]", "write <=, >= or !="),
    (r"[–—−]", "a dash must be a plain minus sign: -"),
    (r"==", "write = for equality"),
    (r"<>", "write != for inequality"),
    (r"=[<>]", "write <= or >="),
    (r"(?<=\d),\d", "numbers take a decimal point and no thousands separator"),
    (r'"', "the closing quote is missing"),
    (r"`", "the closing backtick is missing"),
]

# A guess at the next condition and the keyword after it, which counts only if it was seen before.
_CLAUSE = re.compile(
    r"""(?i)((?:[^"`\s]++|"(?:[^"\\]|\\.)*+"|`[^`]*+`|\s++(?!(?:and|then)\s))++)\s++(and|then)"""
)


class _Reading(threading.local):
    """What Lark's callbacks have met so far in this thread's text."""

    comments: list[Token]
    conditions: list[SyntaxNode]


_reading = _Reading()


class _Nodes(Transformer[Token, SyntaxNode]):
    def __getattr__(self, rule: str) -> Any:
        if rule.isupper() or rule.startswith("_"):
            raise AttributeError(rule)
        kind = str(rule)
        return lambda children: (kind, *children)

    def conditions(self, children: list[Any]) -> SyntaxNode:
        parsed, tests = _reading.conditions, []
        for child in children:
            if isinstance(child, Token):
                tests += [parsed[number] for number in child.value]
            else:
                parsed.append(child)
                tests.append(child)
        return ("conditions", *tests)


def grammar() -> str:
    return files(__package__).joinpath("grammar.lark").read_text("utf-8")


@cache
def _parser() -> Lark:
    return Lark(
        grammar(),
        parser="lalr",
        start=["file", "conditions"],
        transformer=_Nodes(),
        lexer_callbacks={"COMMENT": _keep_comment},
    )


def _keep_comment(comment: Token) -> Token:
    _reading.comments.append(comment)
    return comment


def parse_syntax(text: str, path: str, start: str = "file") -> tuple[SyntaxNode, list[Token]]:
    """The top node, and every comment. A repeated condition is the node of its first use."""
    _reading.comments, _reading.conditions = [], []
    parser: Any = _parser().parse_interactive(text, start)
    feed = parser.parser_state.feed_token
    try:
        for token in _tokens(parser, text):
            feed(token)
        return parser.feed_eof(), _reading.comments
    except UnexpectedInput as error:
        raise _explain(error, parser.accepts() - {"REPEATED", "COUNTS"}, text, path) from None
    finally:
        del _reading.comments, _reading.conditions


def _tokens(parser: Any, text: str) -> Iterator[Token]:
    """Lark's own, except that a run of conditions met before is one token of their numbers.

    Rules repeat their ancestors' conditions, so that spares most of the work on a large file.
    """
    cursor, numbers, n_parsed = parser.lexer_thread.state.line_ctr, dict[str, int](), 0
    opened_at, is_repeated, previous = None, False, ""
    for token in parser.lexer_thread.lex(parser.parser_state):
        yield token
        kind = token.type
        if kind in ("_AND", "_THEN") and not is_repeated:
            if opened_at and "#" not in (clause := text[opened_at : token.start_pos].rstrip()):
                numbers[clause] = n_parsed
            n_parsed += 1
        if kind == "_AND" or (kind == "_IF" and previous == "COLON"):
            opened_at = token.end_pos
            run, stop = _known_run(text, token.end_pos, numbers)
            if is_repeated := bool(run):
                cursor.feed(text[opened_at:stop])
                yield Token("REPEATED", run)
        previous = kind
        # Lark would take as long over a single space as over a word.
        if text.startswith(" ", cursor.char_pos):
            cursor.feed(" ", test_newline=False)


def _known_run(text: str, start: int, numbers: dict[str, int]) -> tuple[list[int], int]:
    """The numbers of the known conditions that start here, and where the last one ends."""
    run, stop = [], start
    while (clause := _CLAUSE.match(text, start)) and (number := numbers.get(clause[1])) is not None:
        run.append(number)
        start, stop = clause.end(), clause.end(1)
        if clause[2].lower() == "then":
            break
    return run, stop


def _explain(error: UnexpectedInput, terminals: set[str], text: str, path: str) -> RuleFileError:
    at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    offset = len(text.rstrip()) if at_end else error.pos_in_stream or 0
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    word = re.compile(r'\w+|"[^"\n]*"|`[^`\n]*`|.?').match(text, offset)
    assert word is not None and isinstance(error, UnexpectedToken | UnexpectedCharacters)
    found = word.group()[:40]
    expected = sorted({_describe(terminal) for terminal in terminals})
    problem = f"expected {'a value' if 'TEXT' in terminals else ' or '.join(expected)} but "
    problem += "the text ends here" if at_end else f"found {_show(found)}"
    return RuleFileError(
        f"{path}:{line}:{column}: {problem}{_cause(text, offset, found, terminals)}"
    )


def _describe(terminal: str) -> str:
    return _DESCRIPTIONS.get(terminal) or repr(_spelling(terminal))


def _spelling(terminal: str) -> str:
    return str(_parser().get_terminal(terminal).pattern.value).removesuffix("\\b")


def _show(found: str) -> str:
    if len(found) == 1 and not found.isascii():
        return f"{found!r} ({unicodedata.name(found, 'an unnamed character').lower()})"
    return repr(found)


def _cause(text: str, offset: int, found: str, terminals: set[str]) -> str:
    if len(found) > 1 and found[0] in '"`':
        return "; a name goes in backticks" if "NAME" in terminals else ""
    for pattern, cause in _CAUSES:
        # The first character of a two-character operator has been read as a token already.
        starts = (offset, offset - 1) if len(pattern) > 1 and pattern[0] in "=<" else (offset,)
        if any(re.compile(pattern).match(text, max(start, 0)) for start in starts):
            return f"; {cause}"
    if found.isidentifier() and "TEXT" in terminals:
        return f'; write "{found}"'
    keywords = sorted(filter(str.isalpha, map(_spelling, terminals - _DESCRIPTIONS.keys())))
    if suggestion := found and did_you_mean(found, keywords):
        return suggestion
    if terminals & {"LESS", "GREATER", "EQUALS", "COLON"}:
        return "; a name that is not one word goes in backticks"
    if terminals == {"MISSING"}:
        return "; 'or' only adds 'missing', so write a second rule for any other alternative"
    return ""
