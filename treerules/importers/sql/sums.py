"""Reads arithmetic around CASEs as an ensemble's members, base and link."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from sqlglot import exp

from treerules.common.errors import LimitError
from treerules.data.sql.parsing import Expression
from treerules.importers.sql.constants import (
    cast,
    constant_of,
    is_constant,
    is_double,
)
from treerules.importers.sql.lineage import Lineage, Placed
from treerules.importers.sql.quoting import Unsupported
from treerules.model.features import Value
from treerules.model.links import MAX_EXPONENT, LinkKind

MAX_PARTS = 100_000
_ARITHMETIC: dict[Any, Callable[..., Any]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Neg: operator.neg,
    exp.Ln: math.log,
}
# Older versions of sqlglot read SQLite's max of two values as the aggregate.
GREATEST = (exp.Greatest, exp.Max)
_ADDABLE = "rules give constants, and an ensemble adds up CASEs that do"


class Term(NamedTuple):
    """A CASE, and what the expression around it does to each result, in order."""

    case: Placed
    steps: tuple[Callable[[Any], Value], ...] = ()

    def then(self, step: Callable[[Any], Value]) -> "Term":
        return self._replace(steps=(*self.steps, step))

    def outcome(self, result: Value) -> Value:
        for step in self.steps:
            try:
                result = step(result)
            except (ValueError, TypeError, ArithmeticError, KeyError):
                why = f"the expression around it changes {result!r} in a way that rules cannot"
                raise Unsupported(self.case.node, why) from None
        return result


class Sum(NamedTuple):
    """With a logistic link, `labels` are what a total below and above zero gives, if it says."""

    terms: list[Term]
    base: float = 0
    link: LinkKind = LinkKind.SUM
    labels: tuple[Value, ...] = ()
    second_wins_ties: bool = False

    def times(self, factor: float) -> "Sum":
        def scaled(result: Any) -> Value:
            return None if result is None else as_number(result) * factor

        return self._replace(
            terms=[own.then(scaled) for own in self.terms], base=self.base * factor
        )


def as_number(result: Any) -> Any:
    if type(result) not in (int, float):
        raise TypeError
    return result


def holds_rules(placed: Placed, lineage: Lineage) -> bool:
    """Whether it is a CASE, or arithmetic on one."""
    kinds = (*_ARITHMETIC, exp.Coalesce, exp.Cast, exp.Exp, *GREATEST, exp.Bracket)
    pending, seen = [placed], set()
    while pending:
        node = lineage.resolved(pending.pop()).node
        if isinstance(node, exp.Case | exp.If):
            return True
        is_aggregate = isinstance(node, exp.Max) and not node.expressions
        if isinstance(node, kinds) and not is_aggregate and id(node) not in seen:
            seen.add(id(node))
            pending += map(Placed, node.iter_expressions())
    return False


class SumReader:
    def __init__(self, lineage: Lineage) -> None:
        self._lineage, self._n_parts = lineage, 0

    def read(self, placed: Placed, signs_are_labels: bool) -> Sum:
        """`signs_are_labels` if a test of a total's sign is known to be a logistic model's."""
        placed = self._lineage.resolved(placed)
        if is_constant(placed.node):
            return Sum([Term(placed)])
        signed = self._signed(placed) if signs_are_labels else None
        linked = signed or self._logistic(placed) or self._exponential(placed) or self._mean(placed)
        return linked or self._sum(placed)

    def _sides(self, placed: Placed, kind: Any) -> list[Placed]:
        """The arguments, if it is an expression of that kind."""
        parts = placed.node.iter_expressions() if isinstance(placed.node, kind) else ()
        return [self._lineage.resolved(Placed(part, placed.route)) for part in parts]

    def _beside_number(self, placed: Placed, kind: Any) -> tuple[Placed, float | None]:
        """Of two arguments in either order, the one that varies, and the number."""
        sides = self._sides(placed, kind)
        for one, other in (sides, sides[::-1]) if len(sides) == 2 else ():
            if (number := _number(other.node)) is not None:
                return one, number
        return placed, None

    def _signed(self, placed: Placed) -> Sum | None:
        arms = placed.node.args.get("ifs") or []
        if len(arms) != 1 or placed.node.this:
            return None
        sides = self._sides(Placed(arms[0].this, placed.route), exp.GT | exp.GTE)
        results = [placed.node.args.get("default"), arms[0].args.get("true")]
        if not sides or _number(sides[1].node) != 0 or not holds_rules(sides[0], self._lineage):
            return None
        if not all(result and is_constant(result) for result in results):
            return None
        return self._sum(sides[0])._replace(
            link=LinkKind.LOGISTIC,
            labels=tuple(map(constant_of, results)),
            second_wins_ties=isinstance(arms[0].this, exp.GTE),
        )

    def _logistic(self, placed: Placed) -> Sum | None:
        """1 / (1 + EXP(-total)), or one minus that."""
        sides = self._sides(placed, exp.Sub | exp.Div)
        if not sides or _number(sides[0].node) != 1:
            return None
        if isinstance(placed.node, exp.Sub):
            opposite = self._logistic(sides[1])
        else:
            power, one = self._beside_number(sides[1], exp.Add)
            opposite = self._exponential(power) if one == 1 else None
        return opposite.times(-1)._replace(link=LinkKind.LOGISTIC) if opposite else None

    def _exponential(self, placed: Placed) -> Sum | None:
        power, factor = self._beside_number(placed, exp.Mul)
        if not (inside := self._sides(power, exp.Exp)) or (factor is not None and factor <= 0):
            return None
        total = self._sum(inside[0], is_exponent=True)
        return total._replace(base=total.base + math.log(factor or 1), link=LinkKind.EXP)

    def _mean(self, placed: Placed) -> Sum | None:
        if not (sides := self._sides(placed, exp.Div)):
            return None
        total = self._sum(sides[0])
        is_mean = not total.base and 1 < len(total.terms) == self._divisor(placed, total)
        return total._replace(link=LinkKind.MEAN) if is_mean else None

    def _divisor(self, placed: Placed, total: Sum) -> Any:
        if not (divisor := _number(self._sides(placed, exp.Div)[1].node)):
            raise Unsupported(placed.node, _ADDABLE)
        is_whole = type(divisor) is type(total.base) is int and all(map(_gives_whole, total.terms))
        if is_whole and placed.node.args.get("typed"):
            raise Unsupported(placed.node, f"the engine drops the remainder; write {divisor}.0")
        return divisor

    def _sum(self, top: Placed, is_exponent: bool = False) -> Sum:
        terms: list[Term] = []
        base: float = 0
        # A thousand terms in a row nest a thousand deep.
        pending = [(top, 1)]
        while pending:
            placed, sign = pending.pop()
            if sides := self._sides(placed, exp.Add | exp.Sub):
                second = -sign if isinstance(placed.node, exp.Sub) else sign
                pending += [(sides[1], second), (sides[0], sign)]
                continue
            part = self._part(placed, is_exponent)
            part = part if sign == 1 else part.times(-1)
            terms += part.terms
            base += part.base
            self._n_parts += 1
            if self._n_parts > MAX_PARTS:
                raise LimitError(f"the sum has over {MAX_PARTS:,} parts; import them one by one")
        return Sum(terms, base)

    def _part(self, placed: Placed, is_exponent: bool) -> Sum:
        node = placed.node
        if isinstance(node, exp.Case | exp.If):
            return Sum([Term(placed)])
        if (number := _number(node)) is not None:
            return Sum([], number)
        if (sides := self._sides(placed, exp.Bracket)) and isinstance(sides[0].node, exp.Array):
            return self._looked_up(placed, *sides)
        if sides := self._sides(placed, exp.Neg):
            return self._sum(sides[0], is_exponent).times(-1)
        if sides := self._sides(placed, exp.Div):
            total = self._sum(sides[0])
            return total.times(1 / self._divisor(placed, total))
        inner, number = self._beside_number(placed, (exp.Mul, *GREATEST))
        if isinstance(node, exp.Mul) and number is not None:
            return self._sum(inner).times(number)
        if is_exponent and number == -MAX_EXPONENT:
            # The link holds its total within this too.
            return self._sum(inner, is_exponent)
        if sides := self._sides(placed, exp.Cast | exp.Coalesce):
            return self._wrapped(
                placed, self._sum(sides[0]._replace(name=sides[0].name or placed.name))
            )
        raise Unsupported(node, _ADDABLE)

    def _looked_up(self, placed: Placed, listed: Placed, *indices: Placed) -> Sum:
        """A CASE that gives a place, from 1, in a list of constants."""
        values, is_from_one = listed.node.expressions, self._lineage.dialect.looks_up
        is_case = len(indices) == 1 and isinstance(indices[0].node, exp.Case)
        if not (is_case and is_from_one and all(map(is_constant, values))):
            raise Unsupported(placed.node, _ADDABLE)
        at = dict(enumerate(map(constant_of, values), 1)) | {None: None}
        return Sum([Term(indices[0]._replace(name=placed.name), (at.__getitem__,))])

    def _wrapped(self, placed: Placed, total: Sum) -> Sum:
        node = placed.node
        if isinstance(node, exp.Cast) and is_double(node):
            return total.times(1.0)
        if len(total.terms) == 1 and not total.base:
            if isinstance(node, exp.Cast):
                return Sum([total.terms[0].then(lambda result: cast(result, node))])
            if len(node.expressions) == 1 and is_constant(node.expressions[0]):
                fallback = constant_of(node.expressions[0])
                return Sum([total.terms[0].then(lambda own: fallback if own is None else own)])
        raise Unsupported(node, _ADDABLE)


def _gives_whole(term: Term) -> bool:
    """Whether it may give an integer."""
    node = term.case.node
    results = [arm.args.get("true") for arm in node.args.get("ifs") or [node]]
    results.append(node.args.get("default") or node.args.get("false"))
    return any(
        not is_constant(own) or type(term.outcome(constant_of(own))) is int
        for own in filter(None, results)
    )


def _number(node: Expression) -> Any:
    """A constant number, worked out where every engine would agree on it; else None."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    with suppress(TypeError, ValueError, ArithmeticError):
        if is_constant(node):
            return as_number(constant_of(node))
        if type(node) in _ARITHMETIC and not node.find(exp.Case, exp.If, exp.Column):
            sides = [_number(part) for part in node.iter_expressions()]
            drops_remainder = isinstance(node, exp.Div) and float not in map(type, sides)
            return None if drops_remainder else _ARITHMETIC[type(node)](*sides)
    return None
