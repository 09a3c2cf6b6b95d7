"""What SQL conditions are about: columns, and expressions that stand as inputs of their own."""

import re
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from treerules.data.sql.parsing import Expression
from treerules.data.sql.scripts import Script
from treerules.importers.sql.constants import function_name
from treerules.importers.sql.quoting import as_written
from treerules.model.features import Value

# The key, in a column's `meta`, of the name of the input that it reads.
INPUT = "input"
_VOLATILE = re.compile(r"RAND|UUID|NEWID|NEXT_?VAL|CLOCK|^UNIFORM$|^NORMAL$|^SEQ\d$")


class Operand(NamedTuple):
    """`hint` is the type that the wrappers imply. A missing value is read as `fallback`."""

    name: str
    hint: str | None = None
    is_negated: bool = False
    fallback: Value = None
    empty_is_null: bool = False


def is_volatile(node: Expression) -> bool:
    """Whether it may have another value each time that it is written."""
    return any(
        (isinstance(part, exp.Placeholder) and not part.this)
        or (isinstance(part, exp.PropertyEQ) and not isinstance(part.this, exp.Identifier))
        or _VOLATILE.search(part.name.upper() if _is_package(part) else function_name(part))
        for part in node.walk()
    )


def _is_package(node: Expression) -> bool:
    return isinstance(node, exp.Identifier) and node.name.upper() in ("DBMS_RANDOM", "NEXTVAL")


class Inputs:
    """Gives one name to each thing that is tested.

    A reading that `is_wary` assumes nothing of a column's type, so it sees through no cast.
    `recast` are the columns whose casts proved to matter, and `misfits` the inputs whose
    comparisons fit no one type, so that each stands alone.
    """

    def __init__(self, script: Script, is_wary: bool = False) -> None:
        self.script, self.dialect, self.is_wary = script, script.dialect, is_wary
        # The same text, such as COUNT(*), is another value in another SELECT.
        self.scope: object = None
        self.nodes: dict[str, Expression] = {}
        self.recast: set[str] = set()
        self.misfits: set[str] = set()
        self._names: dict[object, str] = {}

    def column(self, node: Expression) -> Operand:
        if any(map(_is_package, node.iter_expressions())):
            return self.computed(node)
        name = node.meta.get(INPUT, node.name)
        return self._known(name) or self._added(name, name, node)

    def computed(self, node: Expression) -> Operand:
        """Named by its text. Spacing, and the case of keywords, make no difference."""
        # A row can be neither NULL nor NOT NULL.
        is_unique = is_volatile(node) or isinstance(node, exp.Tuple)
        key = id(node) if is_unique else (self.scope, node.transform(_as_input))
        return self._known(key) or self._added(key, as_written(node, self.script), node)

    def is_computed(self, name: str) -> bool:
        return self._names.get(name) != name

    def _known(self, key: object) -> Operand | None:
        return Operand(self._names[key]) if key in self._names else None

    def _added(self, key: object, text: str, node: Expression) -> Operand:
        names = (text if n == 1 else f"{text} ({n})" for n in count(1))
        name = self._names[key] = next(name for name in names if name not in self.nodes)
        self.nodes[name] = node
        return Operand(name)


def _as_input(node: Expression) -> Expression:
    is_named = isinstance(node, exp.Column) and INPUT in node.meta
    return exp.column(node.meta[INPUT], quoted=True) if is_named else node
