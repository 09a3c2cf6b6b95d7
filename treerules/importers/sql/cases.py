"""A CASE expression as nested branches of formulas."""

from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import Any, NamedTuple

from sqlglot import exp

from treerules.data.sql.literals import GUARD
from treerules.data.sql.parsing import Expression
from treerules.importers.sql.constants import constant_of, is_constant
from treerules.importers.sql.inputs import Inputs
from treerules.importers.sql.logic import Formula, formula_of
from treerules.importers.sql.quoting import Unsupported
from treerules.model.features import Value


class Case(NamedTuple):
    """Each result is another case, or a constant."""

    branches: list[tuple[Formula, Any]]
    otherwise: Any


def case_of(node: Expression, inputs: Inputs, outcome: Callable[[Value], Value]) -> Any:
    """`outcome` says what the expression around the CASE makes of each result."""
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
            result = case_of(arm.args.get("true") or exp.Null(), inputs, outcome)
            branches.append((formula_of(test, inputs), result))
        node = node.args.get("default" if is_case else "false") or exp.Null()
    if not is_constant(node):
        raise Unsupported(node, "a rule gives a constant; `treerules check` can still audit it")
    otherwise = outcome(constant_of(node))
    return Case(branches, otherwise) if branches else otherwise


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
