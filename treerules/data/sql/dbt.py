"""Takes the Jinja out of a dbt model without running any of it. Lines keep their numbers."""

import re
from collections import Counter
from typing import Any

from sqlglot.errors import TokenError

# Stands where the text depends on Jinja that only dbt can work out.
UNCOMPILED = "treerules_uncompiled_jinja"
COMPILE_FIRST = "run `dbt compile`, and give the file that it writes in target/compiled"

_OPENER = re.compile(r"\{[{%]")
# A string in a tag may hold what would otherwise close it.
_INSIDE = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|.)*?"""
_TAG = re.compile(
    rf"\{{#.*?(?:#\}}|\Z)|\{{\{{[-+]?(?P<value>{_INSIDE})(?:-?\}}\}}(?!\}})|\Z)"
    rf"|\{{%[-+]?(?P<order>{_INSIDE})(?:[-+]?%\}}|\Z)",
    re.DOTALL,
)
_SETTING = re.compile(r"""set\s+(\w+)\s*=\s*(?:(-?\d+(?:\.\d+)?)|'([^'\\\n]*)'|"([^"\\\n]*)")""")
_TABLE = re.compile(r"(?:ref|source)\s*\([^()]*\)|this")


def without_dbt(text: str, grammar: Any) -> str:
    """`ref` and `source` become a table, and a name that is `set` once to a constant its value."""
    if not _has_jinja(text, grammar):
        return text
    orders = [tag["order"].strip() for tag in _TAG.finditer(text) if tag["order"]]
    # A name that a loop, a macro or another `set` also binds may have other values.
    binders = (re.split(r"\sin\s|(?<=^set)([^=]*)=.*", own, maxsplit=1) for own in orders)
    bindings = Counter(
        name
        for words in (" ".join(filter(None, own[:2])) for own in binders)
        if words.startswith(("set", "for", "macro", "with", "call", "import", "from"))
        for name in re.findall(r"\w+", words)
    )
    values = {'"{"': "{"} | {
        found[1]: found[found.lastindex or 0]
        for found in map(_SETTING.fullmatch, orders)
        if found and bindings[found[1]] == 1
    }
    return _TAG.sub(lambda tag: _stand_in(tag, values) + "\n" * tag[0].count("\n"), text)


def _has_jinja(text: str, grammar: Any) -> bool:
    """Braces in strings alone, as in an array's literal, are not Jinja."""
    if not _OPENER.search(text):
        return False
    try:
        return any(_OPENER.match(text, token.start) for token in grammar.tokenize(text))
    except TokenError:
        return True


def _stand_in(tag: re.Match[str], values: dict[str, str]) -> str:
    if (order := tag["order"]) is not None:
        return "" if re.match(r"\s*set\s[\w\s,]+=", order) else f" {UNCOMPILED} "
    if tag["value"] is None or re.match(r"\s*config\s*\(", tag["value"]):
        return ""
    value = tag["value"].strip()
    if _TABLE.fullmatch(value):
        return "_".join(["dbt", *re.findall(r"\w+", value)])
    return values.get(value, UNCOMPILED)
