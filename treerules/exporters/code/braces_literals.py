"""Numbers and text as both JavaScript and Java spell them."""


def plain_number(value: float) -> str:
    return repr(value).replace("e+", "e").replace("inf", "Infinity").replace("nan", "NaN")


def quoted(text: str, *, only_ascii: bool) -> str:
    """A string literal for either language, which is also safe in a comment or a web page."""
    body = "".join(
        _ESCAPES.get(c) or (c if c.isprintable() and (c.isascii() or not only_ascii) else _units(c))
        for c in text
    )
    for risky in ("*/", "</", "<!"):
        body = body.replace(risky, risky[0] + _units(risky[1]))
    return f'"{body}"'


# Java reads \u escapes before anything else, so a quote or a line break cannot be one.
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def _units(character: str) -> str:
    digits = character.encode("utf-16-be", "surrogatepass").hex()
    return "".join(f"\\u{digits[at : at + 4]}" for at in range(0, len(digits), 4))
