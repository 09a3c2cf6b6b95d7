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
from treerules.importers.sql.inputs import INPUT
from treerules.importers.sql.quoting import Unsupported

# The names of the sources passed through, from the chosen output inwards. A CTE that is joined
# twice has two routes.
Route = tuple[str, ...]
_ORIGIN = "origin"
# Defines a column that the query may have changed on its way, by a UNION or a list of new names.
_UNTRACED = exp.Var(this="untraced")


class Placed(NamedTuple):
    """An expression of the query, and the name of the output that it came from, if any."""

    node: Expression
    route: Route = ()
    name: str | None = None


class ColumnSource(NamedTuple):
    """`shadows` if a table may well have another column of that name, as in `age * 12 AS age`."""

    route: Route
    name: str
    shadows: bool


class Lineage:
    """`derived` gathers, in lower case, the bound columns that the query itself makes."""

    def __init__(self, statement: Expression | None, dialect: Dialect) -> None:
        self.dialect = dialect
        self._sources: dict[int, dict[str, Any]] = {}
        aliases = statement.find_all(exp.TableAlias) if statement else ()
        self._listed = {own.name.lower() for alias in aliases for own in alias.columns}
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
            if defined is None or defined is _UNTRACED:
                break
            node, route, name = defined, inner, name or node.name
        return Placed(node, route, name)

    def bound(self, placed: Placed) -> Expression:
        """A copy whose columns know their origins, for `name_columns`."""
        whole = placed.node.copy()
        for column, copy in zip(_columns(placed.node), _columns(whole), strict=True):
            defined, route = self._traced(column, placed.route)
            name = column.name.lower()
            copy.meta[_ORIGIN] = ColumnSource(route, name, _may_shadow(defined, column))
            if defined:
                self.derived.add(name)
        return whole

    def _traced(self, column: Expression, route: Route) -> tuple[Expression | None, Route]:
        """The expression that first gives it its name, if the query has one, and the way there."""
        passed = set()
        while id(column) not in passed:
            passed.add(id(column))
            defined, way = self._lookup(column.parent_select, column.table, column.name.lower())
            route += way
            if defined is None:
                return self._beside(column), route
            if not isinstance(defined, exp.Column) or defined.name.lower() != column.name.lower():
                return defined, route
            column = defined
        # In a recursive CTE.
        return _UNTRACED, route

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
        if not isinstance(source, Scope):
            return None, ()
        # A CTE can be given new names where it is defined, and again where it is used.
        if name in self._listed:
            return _UNTRACED, ()
        return self._selected(source.expression.unnest(), name)

    def _selected(self, select: Expression, name: str) -> tuple[Expression | None, Route]:
        if isinstance(select, exp.SetOperation):
            arms = [own.unnest() for own in (select.this, select.expression)]
            is_alike = arms[0].named_selects == arms[1].named_selects
            found = (self._selected(arm, name)[0] for arm in arms)
            is_plain = is_alike and all(own is None or self._is_plain(own, name) for own in found)
            return None if is_plain else _UNTRACED, ()
        for output in select.expressions:
            if any(own.alias.lower() == name for own in _star(output).args.get("rename") or ()):
                return _UNTRACED, ()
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

    def _is_plain(self, node: Expression, name: str) -> bool:
        is_column = isinstance(node, exp.Column) and node.name.lower() == name
        return is_column and self._traced(node, ())[0] is None

    def _beside(self, column: Expression) -> Expression | None:
        """An earlier output of the same SELECT, which many engines let a later one use."""
        select = column.parent_select
        for output in select.expressions if select and not column.table else ():
            if output.alias.lower() == column.name.lower():
                is_own = any(own.name.lower() == column.name.lower() for own in _columns(output))
                if is_own and self.dialect.name == "clickhouse" and output.this != column:
                    raise Unsupported(column, "another output computes it; rename that one")
                is_earlier = output.index < _output_with(column).index
                return output.this if is_earlier and not is_own else None
        return None


def _may_shadow(defined: Expression | None, used: Expression) -> bool:
    if defined is None or defined is _UNTRACED:
        return defined is _UNTRACED
    select, name = defined.parent_select, used.name.lower()
    outputs = () if select is used.parent_select else select.expressions
    return any(column.name.lower() == name for own in outputs for column in _columns(own))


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
    """Gives each column its feature's name, with its source if it could be taken for another."""
    columns = [column for node in bound for column in _columns(node)]
    routes = defaultdict[str, set[Route]](set)
    for column in columns:
        routes[column.meta[_ORIGIN].name].add(column.meta[_ORIGIN].route)
    spellings = {name.lower(): name for name in known} | {name: name for name in known}
    for column in columns:
        route, lower, shadows = column.meta[_ORIGIN]
        is_bare = isinstance(column.this, exp.Identifier) and not column.this.quoted
        name = lower if is_bare and dialect.folds_bare_names else column.name
        if name not in spellings:
            is_same = dialect.names_ignore_case or name in (lower, name.upper())
            spellings[name] = spellings.setdefault(lower, name) if is_same else name
        sources = route if shadows or _are_several(routes[lower]) else ()
        column.meta[INPUT] = ".".join([*filter(None, sources), spellings[name]])


def _are_several(routes: set[Route]) -> bool:
    """A column that is written both with its table and without is one."""
    qualified = {route[:-1] for route in routes if route[-1]}
    return sum(bool(route[-1]) or route[:-1] not in qualified for route in routes) > 1
