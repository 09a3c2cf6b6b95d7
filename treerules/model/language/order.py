"""The headings `in order:` and `in any order:`."""

from collections.abc import Sequence

from treerules.model.language.members import Statement
from treerules.model.language.tokens import Mistake, require_format_2
from treerules.model.source import NOWHERE, Source


def read_order(
    body: Sequence[Statement], version: int
) -> tuple[list[Statement], int, tuple[Source, Source]]:
    """The rules, how many of them are ordered, and where the two headings stand."""
    rules: list[Statement] = []
    n_ordered, ordered, unordered = 0, NOWHERE, NOWHERE
    for node, source in body:
        keyword = node[1]
        if node[0] != "heading":
            rules.append((node, source))
            if ordered.line and not unordered.line and node[0] == "rule":
                n_ordered += 1
                if n_ordered < len(rules):
                    raise Mistake(
                        keyword, "ordered rules come before 'otherwise'; move this one up"
                    )
            continue
        require_format_2(keyword, version)
        if (seen := unordered if node[2] else ordered).line:
            raise Mistake(keyword, f"this heading already stands on line {seen.line}; remove one")
        if node[2]:
            unordered = source
        elif rules or unordered.line:
            raise Mistake(
                keyword,
                "ordered rules come before all others; move them to the top, and put "
                "'in any order:' above the rest",
            )
        else:
            ordered = source
    if not rules:
        raise Mistake(body[-1][0][1], "there are no rules under this heading; add some")
    return rules, n_ordered, (ordered, unordered)
