"""Chooses, among all that a script computes, the expression to import."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from sqlglot import exp

from treerules.common.errors import did_you_mean
from treerules.common.wording import and_more
from treerules.data.sql.dbt import COMPILE_FIRST
from treerules.data.sql.parsing import Expression, SqlError, SqlSyntaxError, unclosed_error
from treerules.data.sql.scripts import Script
from treerules.importers.sql.lineage import Lineage, Placed
from treerules.importers.sql.sums import holds_rules
from treerules.importers.sql.written import WrittenCase, needs_jinja, written_cases

MAX_LISTED = 12
_BEFORE_OUTPUTS = ("SELECT", "DISTINCT", "COMMA")


class Output(NamedTuple):
    """One without a name has its position, as in `#2`. `is_final` in a statement's own SELECT."""

    name: str
    line: int
    node: Expression
    lineage: Lineage
    is_final: bool = True

    @property
    def holds_rules(self) -> bool:
        return holds_rules(Placed(self.node), self.lineage)

    @property
    def is_from_table(self) -> bool:
        source = self.lineage.resolved(Placed(self.node)).node
        return isinstance(source, exp.Column) and source.name.lower() == self.name.lower()


def chosen_output(script: Script, column: str | None) -> Output:
    """`column` is NAME, NAME:LINE, or :LINE for the CASE that starts there."""
    if column and re.fullmatch(r":\d+", column):
        return _on_line(script, int(column[1:]))
    outputs, errors = _outputs(script)
    if column is None:
        if errors:
            raise errors[0]
        evident = _only(_evident(outputs), script, None)
        if evident.name.startswith("#") or evident.is_final:
            return evident
        # A later SELECT may cap it, or round it, under the same name.
        column = evident.name
    named = _named(outputs, column)
    if not named and (place := re.fullmatch(r"(.+):(\d+)", column)):
        named = [own for own in _named(outputs, place[1]) if own.line == int(place[2])]
    if not named:
        names = [own.name for own in outputs if own.holds_rules]
        hint = did_you_mean(column, names) or (names and f"; it has {and_more(names, MAX_LISTED)}")
        raise next(iter(errors), SqlError(f"{script.path} has no output {column!r}{hint or ''}"))
    return _only([own for own in named if not own.is_from_table] or named[:1], script, column)


def _named(outputs: list[Output], name: str) -> list[Output]:
    exact = [own for own in outputs if own.name == name]
    return exact or [own for own in outputs if own.name.lower() == name.lower()]


def _evident(outputs: list[Output]) -> list[Output]:
    final = [own for own in outputs if own.is_final]
    ours = _named(final, "prediction_2") or _named(final, "prediction")
    ruled = [own for own in outputs if own.holds_rules]
    if ours and (not ruled or ours[0].holds_rules):
        return ours
    is_one_statement = len({id(own.lineage) for own in ruled}) == 1
    last = [own for own in ruled if own.is_final and is_one_statement]
    return last if len(last) == 1 else ruled or (final if len(outputs) == 1 else [])


def _only(outputs: list[Output], script: Script, column: str | None) -> Output:
    """A column that is merely handed on is the same output."""
    distinct: dict[int, Output] = {}
    for own in sorted(outputs, key=lambda own: isinstance(own.node, exp.Column)):
        distinct.setdefault(id(own.lineage.resolved(Placed(own.node)).node), own)
    found = sorted(distinct.values(), key=lambda own: own.line)
    if len(found) == 1:
        return found[0]
    if not found:
        lines = [f":{script.line_of(case.span.start)}" for case in written_cases(script)]
        remedy = f"; choose a CASE by its line, with --column {and_more(lines, MAX_LISTED)}"
        raise SqlError(f"{script.path} has no output that is a CASE{remedy if lines else ''}")
    names = [own.name for own in found]
    choices = [f"{own.name}:{own.line}" if names.count(own.name) > 1 else own.name for own in found]
    remedy = f"choose one with --column: {and_more(choices, MAX_LISTED)}"
    if len(set(choices)) < len(choices):
        remedy = "put each on a line of its own, and choose one with --column NAME:LINE"
    what = f"outputs named {column!r}" if column else "CASE outputs"
    raise SqlError(f"{script.path} has {len(found)} {what}; {remedy}")


def _on_line(script: Script, line: int) -> Output:
    for case in written_cases(script):
        if script.line_of(case.span.start) == line:
            return _alone(script, case)
    raise SqlError(f"{script.path}:{line}: no CASE starts on this line")


def _alone(script: Script, case: WrittenCase) -> Output:
    """Under its name, if it is the whole of an output."""
    line = script.line_of(case.span.start)
    if needs_jinja(script, case):
        raise _jinja_error(script, line)
    before = script.tokens[max(0, case.span.start - 1)].token_type.name
    after = script.tokens[case.span.stop : case.span.stop + 2]
    is_named = before in _BEFORE_OUTPUTS and len(after) == 2 and after[0].token_type.name == "ALIAS"
    node = script.statement(case.span)
    return Output(after[1].text if is_named else "#1", line, node, Lineage(None, script.dialect))


def _jinja_error(script: Script, line: int) -> SqlError:
    return SqlError(f"{script.path}:{line}: this depends on Jinja; {COMPILE_FIRST}")


def _outputs(script: Script) -> tuple[list[Output], list[SqlError]]:
    """And the faults that may hide others."""
    outputs: list[Output] = []
    errors: list[SqlError] = [
        unclosed_error(f"{script.path}:{line}", script.dialect) for line in script.unclosed
    ]
    spans, cases = list(script.statements()), cache(partial(written_cases, script))
    for span in spans:
        words = (script.tokens[at].text.upper() for at in span)
        if len(spans) > 1 and {"CASE", "IF", "IIF", "IFF"}.isdisjoint(words):
            continue
        try:
            outputs += _outputs_of(_statement(script, span), script, script.line_of(span.start))
        except SqlError as error:
            # Procedures are often past sqlglot, yet their CASEs can be read one by one.
            errors.append(error)
            for case in (case for case in cases() if case.span.start in span):
                with suppress(SqlError):
                    outputs += [own for own in [_alone(script, case)] if own.name != "#1"]
    return outputs, errors


def _statement(script: Script, span: range) -> Expression:
    if (at := script.first_jinja(span)) is not None:
        raise _jinja_error(script, script.line_of(at))
    if isinstance(statement := script.statement(span), exp.Command):
        raise SqlSyntaxError(
            f"{script.path}:{script.line_of(span.start)}: cannot read this statement as a whole; "
            "choose a CASE in it with --column NAME or --column :LINE"
        )
    return statement


def _names(query: Expression) -> list[str]:
    """Empty where an output has none. Those of a UNION are the first arm's."""
    while isinstance(query.parent, exp.SetOperation | exp.Subquery):
        query = query.parent
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    listed = (own for own in query.expressions if not own.is_star)
    return [own.alias or (own.name if isinstance(own, exp.Column) else "") for own in listed]


def _outputs_of(statement: Expression, script: Script, first_line: int) -> Iterator[Output]:
    lineage = Lineage(statement, script.dialect)

    def output(name: str, node: Expression, whole: Expression, is_final: bool = True) -> Output:
        marks = (own.meta["start"] for own in whole.dfs() if "start" in own.meta)
        line = script.line_at(start) if (start := next(marks, None)) is not None else first_line
        return Output(name, line, node, lineage, is_final)

    if isinstance(statement, exp.Condition | exp.Alias | exp.Paren):
        yield output(statement.alias or "#1", statement.unalias(), statement)
        return
    for query in statement.find_all(exp.Select, exp.Update):
        is_final = not query.find_ancestor(exp.Select, exp.CTE)
        listed, names = [own for own in query.expressions if not own.is_star], _names(query)
        for at, own in enumerate(listed, 1):
            if isinstance(query, exp.Update):
                if isinstance(own, exp.EQ):
                    yield output(own.this.name, own.expression, own)
            else:
                name = (len(names) == len(listed) and names[at - 1]) or f"#{at}"
                yield output(name, own.unalias(), own.args.get("alias") or own, is_final)
