"""A member's chains as nested `if` statements, in any language."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from treerules.model.runtime.chains import Line, Test

Condition = TypeVar("Condition")


class Branch(NamedTuple, Generic[Condition]):
    """Where all the conditions hold, an answer to return or more branches."""

    conditions: Sequence[Condition]
    then: "str | list[Branch[Condition]]"


def branches_of(lines: Iterable[Line]) -> list[Branch[Test]]:
    chains: list[list[Branch[Test]]] = [[]]
    for line in lines:
        del chains[line.depth + 1 :]
        if line.answer is None:
            chains.append([])
        then = chains[-1] if line.answer is None else line.answer
        chains[line.depth].append(Branch(line.tests, then))
    return chains[0]


@dataclass(frozen=True)
class BranchSyntax(Generic[Condition]):
    """`opening` and `returning` are also given the depth, so that they can wrap long lines."""

    indent: str
    opening: Callable[[Sequence[Condition], int], str]
    returning: Callable[[str, int], str]
    closing: str = ""

    def statements(self, branches: Iterable[Branch[Condition]], depth: int) -> Iterator[str]:
        for conditions, then in branches:
            inner = depth + bool(conditions)
            if conditions:
                yield self.indent * depth + self.opening(conditions, depth)
            if isinstance(then, str):
                yield self.indent * inner + self.returning(then, inner)
            else:
                yield from self.statements(then, inner)
            if conditions and self.closing:
                yield self.indent * depth + self.closing
