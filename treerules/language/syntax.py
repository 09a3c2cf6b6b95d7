"""Text to syntax nodes, with Lark. Turns Lark's errors into ones that name the likely cause."""

import re
import threading
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.lexer import PatternRE

from treerules.core.errors import RuleFileError, did_you_mean

# The name of a grammar rule, then its tokens and nodes. Tuples cost far less than Lark's trees.
Node = tuple[Any, ...]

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

# From one `and` to the next that is outside quotes.
_CLAUSE = re.compile(
    r'(?i)and((?:[^"`a]++|"(?:[^"\\]|\\.)*+"|`(?:[^`\\]|\\.)*+`|(?!(?<=\s)and\s)a)*+)'
)

_reading = threading.local()


class _Nodes(Transformer[Token, Node]):
    def __getattr__(self, rule: str) -> Any:
        if rule.isupper() or rule.startswith("_"):
            raise AttributeError(rule)
        kind = str(rule)
        return lambda children: (kind, *children)


def grammar() -> str:
    return files(__package__).joinpath("grammar.lark").read_text("utf-8")


def _switch_off_body(terminal: Any) -> None:
    if terminal.name == "BODY":
        terminal.pattern = PatternRE("(?!).")


@cache
def _parser(quickly: bool = False) -> Lark:
    return Lark(
        grammar(),
        parser="lalr",
        start=["file", "conditions"],
        transformer=_Nodes(),
        lexer_callbacks={"COMMENT": _keep_comment},
        edit_terminals=None if quickly else _switch_off_body,
    )


def _keep_comment(comment: Token) -> Token:
    _reading.comments.append(comment)
    return comment


def parse_syntax(
    text: str, path: str, start: str = "file", quickly: bool = False
) -> tuple[Node, list[Token]]:
    """The top node, and every comment. Done `quickly`, tokens in conditions lose their places."""
    comments: list[Token] = []
    _reading.comments = comments
    parser = _parser(quickly)

    @cache
    def condition(clause: str) -> Node:
        tests: Any = parser.parse(clause, start="conditions")
        return tuple(tests[1:])

    def opened(statement: Node) -> Node:
        if statement[0] != "rule" or not isinstance(body := statement[3], Token):
            return statement
        clauses = _CLAUSE.findall(f"and{body[2:-4]}")
        tests = [test for clause in clauses for test in condition(clause.strip())]
        return (*statement[:3], ("conditions", *tests), *statement[4:])

    try:
        node: Any = parser.parse(text, start=start)
        return (node[0], *map(opened, node[1:])), comments
    except UnexpectedInput as error:
        raise (RuleFileError(path) if quickly else _explain(error, text, path)) from None


def _explain(error: UnexpectedInput, text: str, path: str) -> RuleFileError:
    at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    offset = len(text.rstrip()) if at_end else error.pos_in_stream or 0
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    word = re.compile(r'\w+|"[^"\n]*"|`[^`\n]*`|.?').match(text, offset)
    assert word is not None and isinstance(error, UnexpectedToken | UnexpectedCharacters)
    found = word.group()[:40]
    state: Any = error.interactive_parser
    terminals = state.accepts()
    expected = sorted({_describe(terminal) for terminal in terminals - {"BODY"}})
    problem = f"expected {'a value' if 'TEXT' in terminals else ' or '.join(expected)} but "
    problem += "the text ends here" if at_end else f"found {_show(found)}"
    return RuleFileError(
        f"{path}:{line}:{column}: {problem}{_cause(text, offset, found, expected)}"
    )


def _describe(terminal: str) -> str:
    if terminal in _DESCRIPTIONS:
        return _DESCRIPTIONS[terminal]
    return repr(_parser().get_terminal(terminal).pattern.value.removesuffix("\\b"))


def _show(found: str) -> str:
    if len(found) == 1 and not found.isascii():
        return f"{found!r} ({unicodedata.name(found, 'an unnamed character').lower()})"
    return repr(found)


def _cause(text: str, offset: int, found: str, expected: list[str]) -> str:
    if len(found) > 1 and found[0] in '"`':
        return "; a name goes in backticks" if "a name" in expected else ""
    for pattern, cause in _CAUSES:
        # The first character of a two-character operator has been read as a token already.
        starts = (offset, offset - 1) if len(pattern) > 1 and pattern[0] in "=<" else (offset,)
        if any(re.compile(pattern).match(text, max(start, 0)) for start in starts):
            return f"; {cause}"
    if found.isidentifier() and _DESCRIPTIONS["TEXT"] in expected:
        return f'; write "{found}"'
    keywords = [word.strip("'") for word in expected if word.strip("'").isalpha()]
    if suggestion := found and did_you_mean(found, keywords):
        return suggestion
    if "a comparison" in expected or "':'" in expected:
        return "; a name that is not one word goes in backticks"
    if "'missing'" in expected and len(expected) == 1:
        return "; 'or' only adds 'missing', so write a second rule for any other alternative"
    return ""
