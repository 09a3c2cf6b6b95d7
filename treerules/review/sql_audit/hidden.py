"""Finds the branches that can never fire, and those that lose rows to an earlier one."""

from collections.abc import Iterator
from itertools import islice

from sqlglot import exp

from treerules.common.wording import and_more
from treerules.importers.sql.logic import Comparison, Formula
from treerules.importers.sql.regions import product
from treerules.model.algebra.axes import CategoryAxis, atoms_in
from treerules.model.algebra.boxes import Box, Row, intersection
from treerules.model.language.spelling import spell_name
from treerules.review.sql_audit.choices import When
from treerules.review.sql_audit.findings import SqlFinding
from treerules.review.sql_audit.ground import Ground

MAX_NAMED = 8
_REVERSED = (
    "BETWEEN has its higher end first, so it is never true; swap the ends, or for a range that "
    "wraps round write >= … OR <= …"
)
# Of the earlier boxes that meet one, how many are looked at for a note.
MAX_COMPARED = 50


def never_fires(ground: Ground, when: When, within: list[Box], avoid: int) -> SqlFinding | None:
    if not ground.boxes[when]:
        problem, row = next(_flaws(ground, ground.formulas[when]), _contradiction(ground, when))
        return SqlFinding("never_fires", problem, when.line, row)
    if not (boxes := product(within, ground.boxes[when])):
        problem = "no row that meets it also meets the WHEN around this CASE; correct or remove it"
        return SqlFinding("never_fires", problem, when.line, ground.example(ground.boxes[when][0]))
    hiding: set[When] = set()
    for box in boxes:
        if (cover := ground.search.cover(box, avoid)) is None:
            return None
        hiding.update(ground.owners[at] for at in cover)
    lines = sorted({other.line for other in hiding})
    where = f"line{'s' * (len(lines) > 1)} {and_more(list(map(str, lines)), MAX_NAMED)}"
    cause = f"the WHEN on {where} takes" if len(hiding) == 1 else f"the WHENs on {where} take"
    problem = f"{cause} all its rows first; move it up, or remove it"
    return SqlFinding("never_fires", problem, when.line, ground.example(boxes[0]), tuple(lines))


def _contradiction(ground: Ground, when: When) -> tuple[str, Row | None]:
    if condition := ground.regions.contradiction(ground.formulas[when]):
        name = spell_name(condition.feature)
        return f"no value of {name} meets all that it asks; see whether an AND should be OR", None
    return "its condition is never true; correct or remove it", None


def _flaws(ground: Ground, formula: Formula) -> Iterator[tuple[str, Row | None]]:
    """Its comparisons that no row meets, each with a row that was probably meant to."""
    if isinstance(formula, Comparison):
        if not ground.regions.boxes(formula) and not formula.values:
            yield _null_flaw(formula)
        return
    ends = [own for own in formula.parts if isinstance(own, Comparison) and own.values]
    is_between = len(ends) == 2 and ends[0].node is ends[1].node
    if is_between and not ground.regions.boxes(formula):
        row = {ends[0].operand.name: ends[0].values[0]}
        yield _REVERSED, row
    for part in formula.parts:
        yield from _flaws(ground, part)


def _null_flaw(comparison: Comparison) -> tuple[str, Row | None]:
    row: Row = {comparison.operand.name: None}
    if isinstance(comparison.node, exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ):
        return "COALESCE with a constant is never NULL; test the column itself", row
    if isinstance(comparison.node, exp.In):
        return "the NULL in its list makes this never true; test IS NULL apart", None
    problem = "a comparison with NULL is never true; write IS NULL or IS NOT NULL"
    return problem, row if isinstance(comparison.node, exp.EQ) else None


def partly_hidden(ground: Ground, when: When, within: list[Box], before: int) -> SqlFinding | None:
    """`before` are the boxes of the earlier WHENs of its own CASE."""
    for problem, row in _flaws(ground, ground.formulas[when]):
        return SqlFinding("partly_hidden", f"in one part of it, {problem}", when.line, row)
    for box in ground.boxes[when]:
        for at in islice(atoms_in(ground.search.meeting(box) & before), MAX_COMPARED):
            earlier, other = ground.search.boxes[at], ground.owners[at]
            if other.result == when.result or earlier.keys() != box.keys():
                continue
            shared = intersection(box, earlier)
            if not _is_exception(ground, shared, earlier, box) and product(within, [shared]):
                problem = f"the WHEN on line {other.line} takes {ground.spelled(shared)} first"
                row = ground.example(shared)
                return SqlFinding("partly_hidden", problem, when.line, row, (other.line,))
    return None


def _is_exception(ground: Ground, shared: Box, earlier: Box, later: Box) -> bool:
    """Whether the earlier is a special case of the later, as in `x < 10` and then `x < 20`."""
    axes = ground.space.axes
    is_inside = all(not (mask ^ shared[at]) & axes[at].present for at, mask in earlier.items())
    first = axes[next(iter(later))] if len(later) == 1 else None
    lists_values = isinstance(first, CategoryAxis) and not sum(later.values()) & first.other
    return is_inside and shared != later and not lists_values
