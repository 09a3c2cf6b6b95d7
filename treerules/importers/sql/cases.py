"""A CASE expression as nested branches of formulas."""

from collections.abc import Iterator
from itertools import chain, filterfalse
from typing import Any, NamedTuple

from sqlglot import exp

from treerules.data.sql.literals import GUARD
from treerules.data.sql.parsing import Expression
from treerules.importers.sql.logic import Comparison, Formula, formula_of
from treerules.importers.sql.terms import constant_of, is_constant, unsupported


class Case(NamedTuple):
    """Each result is another case, or a constant."""

    branches: list[tuple[Formula, Any]]
    otherwise: Any


def case_of(node: Expression) -> Any:
    # A chain of ELSE CASE, the commonest deep shape, is read without recursion.
    branches: list[tuple[Formula, Any]] = []
    while isinstance(node := node.unnest(), exp.Case | exp.If):
        is_case = isinstance(node, exp.Case)
        for arm in filterfalse(_is_guard, node.args["ifs"]) if is_case else [node]:
            test = (
                exp.EQ(this=node.this.copy(), expression=arm.this.copy())
                if is_case and node.this
                else arm.this
            )
            branches.append((formula_of(test), case_of(arm.args.get("true") or exp.Null())))
        node = node.args.get("default" if is_case else "false") or exp.Null()
    if not is_constant(node):
        raise unsupported(node, "a rule gives a constant")
    return Case(branches, constant_of(node)) if branches else constant_of(node)


def _is_guard(arm: Expression) -> bool:
    """One of ours, which is never taken: it stops the query, or tunes the engine."""
    texts = (own.name for own in arm.this.find_all(exp.Literal))
    return isinstance(arm.args.get("true"), exp.Null) and any(
        own.startswith(GUARD) for own in texts
    )


def cases_in(top: Any) -> Iterator[Case]:
    pending = [top]
    while pending:
        if isinstance(case := pending.pop(), Case):
            yield case
            pending += [result for _, result in reversed(case.branches)]


def comparisons_in(formula: Formula) -> Iterator[Comparison]:
    if isinstance(formula, Comparison):
        yield formula
    else:
        yield from chain(*map(comparisons_in, formula.parts))
