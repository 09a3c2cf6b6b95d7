"""Parses deeply nested SQL in shallow pieces, since sqlglot takes some twenty frames a level."""

from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

NESTING = {"CASE": 1, "L_PAREN": 1, "END": -1, "R_PAREN": -1}
MAX_LEVELS_AT_ONCE = 10
# What a whole expression may follow.
_LEADS = {"WHEN", "THEN", "ELSE", "AND", "OR", "NOT", "L_PAREN", "COMMA", "PLUS", "DASH"}
_STAND_IN = "\0nested "


def parse_in_pieces(grammar: Any, tokens: list[Token], text: str) -> list[Any]:
    """The statements. Each deep expression is parsed apart, and a name holds its place."""
    pieces: list[Any] = []

    def parse(own: list[Token]) -> list[Any]:
        parsed = list(grammar.parser().parse(own, text))
        for statement in filter(None, parsed if pieces else ()):
            for column in list(statement.find_all(exp.Column)):
                if column.name.startswith(_STAND_IN):
                    column.replace(pieces[int(column.name.removeprefix(_STAND_IN))])
        return parsed

    kept: list[Token] = []
    # Where each open group starts among the kept tokens, and how many levels it holds so far.
    starts, heights = list[int](), [0]
    for token in tokens:
        kept.append(token)
        step = NESTING.get(token.token_type.name)
        if step == 1:
            starts.append(len(kept) - 1)
            heights.append(0)
        elif step == -1 and starts:
            opening, height = starts.pop(), heights.pop() + 1
            if height >= MAX_LEVELS_AT_ONCE and (start := _expression_start(kept, opening)):
                pieces.append(parse(kept[start:])[0])
                name = f"{_STAND_IN}{len(pieces) - 1}"
                kept[start:] = [Token(TokenType.VAR, name, token.line, token.col)]
                height = 0
            heights[-1] = max(heights[-1], height)
    return parse(kept)


def _expression_start(tokens: list[Token], opening: int) -> int | None:
    """Of the CASE, the bracket or the call that opens here, if that is a whole expression."""
    *_, second_last, last = [
        "",
        "",
        *(t.token_type.name for t in tokens[max(0, opening - 2) : opening]),
    ]
    if last in _LEADS:
        return opening
    is_call = last == "VAR" and tokens[opening].token_type is TokenType.L_PAREN
    return opening - 1 if is_call and second_last in _LEADS else None
