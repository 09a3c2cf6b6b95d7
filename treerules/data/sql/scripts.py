"""A SQL file as tokens, of which any stretch can be parsed alone, so that a fault stays local."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from treerules.data.sql.dbt import UNCOMPILED, without_dbt
from treerules.data.sql.dialects import Dialect, dialect_named
from treerules.data.sql.parsing import (
    Expression,
    SqlError,
    declared_dialect,
    parse_tokens,
    require_short,
)

_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"\n]*"|--.*|/\*(?s:.*?)(?:\*/|\Z)""")
_PSQL = re.compile(r"(?m)^[ \t]*\\(?:q?echo|warn|prompt|copy|set|ir?|c|connect) [^\r\n]*")
_GO = re.compile(r"(?im)^[ \t]*go[ \t\r]*$")
# What DuckDB's grammar would misread, and the dialects that have it.
_SIGNS = (
    (r"`", ("bigquery", "mysql")),
    (r"(?<![\w\])])\[[^\W\d][\w ]*\]|@@|\w #\w|(?im:^go\s*$)", ("sqlserver",)),
    (r"(?m)^\s*#|\s#\s", ("mysql", "bigquery")),
    (r"(?m)^\s*//|\w:[^\W\d]", ("snowflake",)),
)


def likely_dialects(text: str, given: str | None) -> list[Dialect]:
    """The one that is given or declared; failing that, those to try in turn."""
    if name := given or declared_dialect(text):
        return [dialect_named(name)]
    code = _QUOTED_OR_COMMENT.sub(" ", re.sub(r"\{[{%#][^{}]*[}%#]\}", " ", text))
    signed = [name for sign, names in _SIGNS if re.search(sign, code) for name in names]
    escaping = ["snowflake", "mysql"] if "\\'" in text else []
    return [dialect_named(name) for name in dict.fromkeys([*signed, "duckdb", *escaping])]


@cache
def _tokenizer(grammar: str) -> Any:
    """One that does not pass over whatever follows EXECUTE and the like."""
    own = sqlglot.Dialect.get_or_raise(grammar).tokenizer_class
    return type(own.__name__, (own,), {"COMMANDS": set()})


class Script:
    """`unclosed` has the lines of the statements that a quote or a comment leaves unreadable."""

    def __init__(self, text: str, dialect: Dialect, path: str) -> None:
        require_short(text, path)
        self.dialect, self.path = dialect, path
        self.grammar = sqlglot.Dialect.get_or_raise(dialect.grammar)
        self.text = without_dbt(_PSQL.sub(";", text.removeprefix("\ufeff")), self.grammar)
        self.unclosed: list[int] = []
        # What some texts parse as, since many CASEs repeat the same ones.
        self.parsed: dict[str, Expression | None] = {}
        self.tokens = self._tokens(0, len(self.text))

    def _tokens(self, start: int, stop: int, may_divide: bool = True) -> list[Token]:
        text = self.text[start:stop]
        try:
            tokenizer = _tokenizer(self.dialect.grammar)(dialect=self.grammar)
            tokens: list[Token] = tokenizer.tokenize(text)
        except TokenError:
            if not may_divide:
                self.unclosed.append(self.line_at(stop - len(text.lstrip())))
                return [_semicolon(start)]
            ends = [start + end.end() for end in re.finditer(r"(?m);[ \t\r]*$", text)]
            parts = pairwise([start, *ends, stop])
            return [token for part in parts for token in self._tokens(*part, may_divide=False)]
        for token in tokens if start else ():
            token.start, token.end = token.start + start, token.end + start
            token.line = self.line_at(token.start)
        if "$" in text or _GO.search(text):
            return [own for token in tokens for own in self._opened(token)]
        return tokens

    def _opened(self, token: Token) -> list[Token]:
        """The body of a function, which is quoted with dollars, as statements; GO as their end."""
        if token.text.upper() == "GO" and self._is_go(token):
            return [_semicolon(token.start)]
        if self.text[token.start] != "$" or not re.search(r"(?i)\bwhen\s", token.text):
            return [token]
        start = self.text.index("$", token.start + 1) + 1
        body = self._tokens(start, start + len(token.text))
        return [_semicolon(token.start), *body, _semicolon(token.end)]

    def _is_go(self, token: Token) -> bool:
        line = self._line_starts[self.line_at(token.start) - 1]
        return self.dialect.name == "sqlserver" and bool(_GO.match(self.text, line))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_of(self, token: int) -> int:
        return self.line_at(self.tokens[token].start)

    @cached_property
    def _uncompiled(self) -> list[int]:
        return [at for at, token in enumerate(self.tokens) if UNCOMPILED in token.text]

    def first_jinja(self, span: range) -> int | None:
        """The first of those tokens that only dbt can work out."""
        after = bisect_right(self._uncompiled, span.start - 1)
        return next((at for at in self._uncompiled[after : after + 1] if at in span), None)

    def statements(self) -> Iterator[range]:
        ends = [at for at, own in enumerate(self.tokens) if own.token_type is TokenType.SEMICOLON]
        spans = (range(one + 1, other) for one, other in pairwise([-1, *ends, len(self.tokens)]))
        return filter(None, spans)

    def statement(self, span: range) -> Expression:
        tokens = self.tokens[span.start : span.stop]
        return parse_tokens(tokens, self.text, self.dialect, self.path)[0]

    def expression(self, span: range) -> Expression | None:
        """None unless those tokens are one expression."""
        # In brackets, a column named like a statement's first word stays a column.
        opening, closing = Token(TokenType.L_PAREN, "("), Token(TokenType.R_PAREN, ")")
        tokens = [opening, *self.tokens[span.start : span.stop], closing]
        try:
            parsed = parse_tokens(tokens, self.text, self.dialect, self.path)[0]
        except SqlError:
            return None
        is_one = isinstance(parsed, exp.Paren) and not isinstance(parsed.this, exp.Alias)
        return parsed.this if is_one else None

    def written(self, span: range) -> str:
        """As it stands in the file, but on one line and without comments."""
        words, end = [], None
        for token in self.tokens[span.start : span.stop]:
            words.append(" " * (end is not None and token.start > end))
            words.append(self.text[max(token.start, end or 0) : token.end + 1])
            end = token.end + 1
        return "".join(words)


def _semicolon(offset: int) -> Token:
    return Token(TokenType.SEMICOLON, ";", start=offset, end=offset)
