"""Follows a column back through the CTEs and subqueries that hand it on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from treerules.data.sql.dialects import Dialect
from treerules.data.sql.parsing import Expression
from treerules.importers.sql.constants import unsupported
from treerules.importers.sql.inputs import INPUT

# The names of the sources passed through, from the chosen output inwards. A CTE that is joined
# twice has two routes.
Route = tuple[str, ...]
_ORIGIN = "origin"


class Placed(NamedTuple):
    """An expression of the query, and the name of the output that it came from, if any."""

    node: Expression
    route: Route = ()
    name: str | None = None


class ColumnSource(NamedTuple):
    route: Route
    name: str


class Lineage:
    """`derived` gathers, in lower case, the bound columns that the query itself makes."""

    def __init__(self, statement: Expression | None, dialect: Dialect) -> None:
        self._dialect = dialect
        self._sources: dict[int, dict[str, Any]] = {}
        self.is_known = statement is not None
        self.derived: set[str] = set()
        with suppress(SqlglotError):
            for scope in (
                traverse_scope(statement) if statement and statement.find(exp.From) else ()
            ):
                selected = scope.selected_sources.items()
                self._sources[id(scope.expression)] = {n.lower(): own for n, (_, own) in selected}

    def resolved(self, placed: Placed) -> Placed:
        """Past brackets, and past columns to what defines them."""
        node, route, name = placed
        while isinstance(node, exp.Paren | exp.Column):
            if isinstance(node, exp.Paren):
                node = node.this
                continue
            defined, inner = self._traced(node, route)
            if defined is None:
                break
            node, route, name = defined, inner, name or node.name
        return Placed(node, route, name)

    def bound(self, placed: Placed) -> Expression:
        """A copy whose columns know their origins, for `name_columns`."""
        holder = exp.Paren(this=placed.node.copy())
        for column, copy in zip(_columns(placed.node), _columns(holder.this), strict=True):
            defined, route = self._traced(column, placed.route)
            name = column.name.lower()
            if defined and any(own.name.lower() == name for own in _columns(defined)):
                # As in `age * 12 AS age`: under that name, a table's own column would be read.
                copy.replace(self.bound(Placed(defined, route)))
                continue
            copy.meta[_ORIGIN] = ColumnSource(route, name)
            if defined:
                self.derived.add(name)
        return holder.this

    def _traced(self, column: Expression, route: Route) -> tuple[Expression | None, Route]:
        """The expression that first gives it its name, if the query has one, and the way there."""
        while True:
            defined, way = self._lookup(column.parent_select, column.table, column.name.lower())
            route += way
            if defined is None:
                return self._beside(column), route
            if not isinstance(defined, exp.Column) or defined.name.lower() != column.name.lower():
                return defined, route
            column = defined

    def _lookup(self, select: Expression, table: str, name: str) -> tuple[Expression | None, Route]:
        sources = self._sources.get(id(select), {})
        aliases = [table.lower()] if table else list(sources)
        found = [(alias, *self._output(sources.get(alias), name)) for alias in aliases]
        # A name that two sources had would be ambiguous, so one that has it is the only one.
        if len(certain := [own for own in found if own[1] is not None] or found) != 1:
            return None, ("",)
        alias, defined, way = certain[0]
        return defined, (alias, *way)

    def _output(self, source: Any, name: str) -> tuple[Expression | None, Route]:
        select = source.expression if isinstance(source, Scope) else None
        if not isinstance(select, exp.Select) or source.outer_columns:
            return None, ()
        for output in select.expressions:
            for own in [output, *(_star(output).args.get("replace") or ())]:
                if not own.is_star and own.alias_or_name.lower() == name:
                    return own.unalias(), ()
        handed_on = [
            self._lookup(select, output.text("table"), name)
            for output in select.expressions
            if output.is_star and not _is_withheld(name, _star(output))
        ]
        certain = [own for own in handed_on if own[0] is not None] or handed_on
        return certain[0] if len(certain) == 1 else (None, ())

    def _beside(self, column: Expression) -> Expression | None:
        """An earlier output of the same SELECT, which many engines let a later one use."""
        select = column.parent_select
        for output in select.expressions if select and not column.table else ():
            if output.alias.lower() == column.name.lower():
                is_own = any(own.name.lower() == column.name.lower() for own in _columns(output))
                if is_own and self._dialect.name == "clickhouse" and output.this != column:
                    raise unsupported(column, "another output computes it; rename that one")
                is_earlier = output.index < _output_with(column).index
                return output.this if is_earlier and not is_own else None
        return None


def _output_with(node: Expression) -> Expression:
    while not isinstance(node.parent, exp.Select):
        node = node.parent
    return node


def _star(output: Expression) -> Expression:
    return output.this if isinstance(output, exp.Column) else output


def _is_withheld(name: str, star: Expression) -> bool:
    listed = [*(star.args.get("except_") or ()), *(star.args.get("rename") or ())]
    return any(word.name.lower() == name for own in listed for word in own.find_all(exp.Identifier))


def _columns(node: Expression) -> list[Expression]:
    walk = node.dfs(prune=lambda own: isinstance(own, exp.Query))
    return [own for own in walk if isinstance(own, exp.Column) and not own.is_star]


def name_columns(bound: Iterable[Expression], known: Mapping[str, Any], dialect: Dialect) -> None:
    """Gives each column its feature's name, with its source if another has the same name."""
    columns = [column for node in bound for column in _columns(node)]
    routes = defaultdict[str, set[Route]](set)
    for column in columns:
        routes[column.meta[_ORIGIN].name].add(column.meta[_ORIGIN].route)
    spellings = {name.lower(): name for name in known} | {name: name for name in known}
    for column in columns:
        route, lower = column.meta[_ORIGIN]
        is_bare = isinstance(column.this, exp.Identifier) and not column.this.quoted
        name = lower if is_bare and dialect.folds_bare_names else column.name
        if name not in spellings:
            is_same = dialect.names_ignore_case or name in (lower, name.upper())
            spellings[name] = spellings.setdefault(lower, name) if is_same else name
        sources = route if _are_several(routes[lower]) else ()
        column.meta[INPUT] = ".".join([*filter(None, sources), spellings[name]])


def _are_several(routes: set[Route]) -> bool:
    """A column that is written both with its table and without is one."""
    qualified = {route[:-1] for route in routes if route[-1]}
    return sum(bool(route[-1]) or route[:-1] not in qualified for route in routes) > 1
