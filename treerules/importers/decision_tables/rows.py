"""The rows of a decision table to rules."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import product
from math import prod
from typing import NamedTuple

from treerules.common.errors import LimitError, TreerulesError, did_you_mean, notify
from treerules.common.names import numbered_names
from treerules.common.wording import and_more, first_few
from treerules.importers.decision_tables.cell_syntax import CellMistake, Constant, excerpt
from treerules.importers.decision_tables.conditions import Pieces, category_of, float_of
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.witnesses import Undecided
from treerules.model.features import Label, Target
from treerules.model.language.spelling import spell_value
from treerules.model.rules import Rule, Ruleset
from treerules.model.source import Source

MAX_SPLIT_RULES = 100_000


class TableRow(NamedTuple):
    """`rule` has all but the conditions. `place` names the row in messages."""

    place: str
    rule: Rule
    cells: Sequence[Pieces]


def inferred_target(name: str, outcomes: Sequence[Constant]) -> Target:
    """Of the type of the first outcome."""
    first = next((own for own in outcomes if own is not None), Decimal())
    if isinstance(first, bool):
        return Target(name, (False, True))
    texts = (str(own) for own in outcomes if isinstance(own, str) and isinstance(first, str))
    return Target(name, tuple(dict.fromkeys(texts)))


def outcome_of(constant: Constant, target: Target) -> Label | float:
    if target.is_number:
        if not isinstance(constant, Decimal) or constant.is_infinite():
            raise CellMistake(
                f"{excerpt(constant)} is not a number; the outcomes of a table are all numbers, "
                "all text, or all true and false"
            )
        return float_of(constant)
    label = category_of(constant)
    # The types must agree as well, because 1 == True.
    if (
        label is None
        or type(label) is not type(target.decisions[0])
        or label not in target.decisions
    ):
        listed = first_few(list(map(spell_value, target.decisions)), 12)
        remedy = did_you_mean(constant, target.decisions) or f"; write one of {listed}"
        raise CellMistake(f"{excerpt(constant)} is not an outcome of {target.name!r}{remedy}")
    return label


def rules_of(rows: Sequence[TableRow], path: str) -> list[tuple[Rule, TableRow]]:
    """A condition is one range, so a row becomes a rule for each choice among its cells' ranges."""
    taken, n_added = {row.rule.name.casefold() for row in rows}, 0
    tested = [[pieces for pieces in row.cells if pieces is not None] for row in rows]
    for row, cells in zip(rows, tested, strict=True):
        if (n_added := n_added + max(prod(map(len, cells)) - 1, 0)) > MAX_SPLIT_RULES:
            raise LimitError(
                f"{path}, {row.place}: each choice among separate ranges takes a rule, and the "
                f"limit is {MAX_SPLIT_RULES:,} of those; put fewer in a cell"
            )
    rules = []
    for row, cells in zip(rows, tested, strict=True):
        names = numbered_names(row.rule.name, taken)
        for at, conditions in enumerate(product(*cells)):
            name = next(names) if at else row.rule.name
            rules.append((replace(row.rule, name=name, conditions=conditions), row))
    if not rules:
        raise TreerulesError(f"{path}: the table has no rule that gives an answer; add one")
    return rules


def notify_of(path: str, what: str, places: Iterable[str]) -> None:
    if listed := list(dict.fromkeys(places)):
        notify(f"{path}: {what}: {and_more(listed, 8)}")


def notify_if_unsound(ruleset: Ruleset, places: Sequence[str], remedy: str) -> None:
    """`places` are those of the rules. `check` says in full what this leaves undecided."""
    with suppress(Undecided, LimitError):
        coverage = Coverage.of(ruleset)
        if pair := next(iter(coverage.overlaps()), None):
            notify(
                f"{ruleset.path}: {places[pair[0]]} and {places[pair[1]]} overlap, so the rules "
                "will not run; `treerules check` shows where"
            )
        if coverage.gaps:
            notify(
                f"{ruleset.path} has no answer for some rows, so the rules will not run; "
                f"`treerules check` shows these gaps, and {remedy} fills them"
            )


def noted(note: str, line: int = 0) -> Source:
    words = " ".join(note.split())
    return Source(line, min(line, 1), (f"# {words}",) if words else ())
