"""One output column of a DMN table to a target, and to what each rule gives."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.common.names import numbered_names
from treerules.common.wording import first_few
from treerules.exporters.decision_tables.cells import spell_literal
from treerules.importers.decision_tables.cell_syntax import (
    CellMistake,
    CellTests,
    Constant,
    excerpt,
    in_cell,
    parse_cell,
    parse_constant,
)
from treerules.importers.decision_tables.conditions import both, inferred_feature, pieces_of
from treerules.importers.decision_tables.dmn_document import DmnClause, DmnTable
from treerules.importers.decision_tables.rows import (
    inferred_target,
    noted,
    outcome_of,
)
from treerules.model.features import Label, Target
from treerules.model.rules import Rule


def _is_ours(table: DmnTable) -> bool:
    """Whether the outputs are those of an export, whose `rule` and `reason` belong to the rules."""
    return [output.name for output in table.outputs[:2]] == ["prediction", "rule"]


def chosen_output(table: DmnTable, wanted: str | None, path: str) -> DmnClause:
    names = [output.name for output in table.outputs]
    if wanted is None and (len(names) == 1 or _is_ours(table)):
        return table.outputs[0]
    if wanted in names:
        return table.outputs[names.index(wanted)]
    remedy = f"; choose with --column among {first_few(list(map(repr, names)), 20)}"
    if wanted is None:
        raise TreerulesError(f"{path} has several outputs{remedy}")
    raise TreerulesError(f"{path} has no output {wanted!r}{did_you_mean(wanted, names) or remedy}")


def _constants(table: DmnTable, output: DmnClause, path: str) -> list[tuple[Constant, str]]:
    """What each rule gives and then the default, with their places."""
    at, read, found = table.outputs.index(output), cache(partial(parse_constant, is_feel=True)), []
    for number, text in enumerate([*(rule.results[at] for rule in table.rules), output.default]):
        row = f"rule {number + 1}" if number < len(table.rules) else "default"
        with in_cell(place := f"{path}, {row}, output {output.name!r}"):
            found.append((read(text), place))
    return found


def read_outcomes(
    table: DmnTable,
    output: DmnClause,
    otherwise: Label | float | None,
    old: Target | None,
    path: str,
) -> tuple[Target, list[Rule | None]]:
    """Each rule without its conditions, and then the default. None stands for null."""
    given = _constants(table, output, path)
    listed = _allowed_values(output, given, path)
    if given[-1][0] is None and otherwise is not None:
        is_text = any(isinstance(own, str) for own, _ in given)
        with in_cell(place := "--otherwise"):
            text = otherwise if isinstance(otherwise, str) else spell_literal(otherwise)
            given[-1] = text if is_text else parse_constant(text, is_feel=False), place
    target = _target(output.name, listed, [own for own, _ in given if own is not None], old)
    # A gap says null only where nothing else would step in.
    has_gaps = table.hit_policy == "UNIQUE" and given[-1][0] is None
    names, reasons = (
        _names(_words(table, output, "rule", path)),
        _words(table, output, "reason", path),
    )
    notes, rules = [*(rule.note for rule in table.rules), ""], list[Rule | None]()
    for at, (constant, place) in enumerate(given):
        is_default = at == len(table.rules)
        if constant is None and (has_gaps or is_default):
            rules.append(None)
            continue
        with in_cell(place):
            if constant is None:
                raise CellMistake("the rule gives null, which is no outcome; give it a value")
            rule = Rule(names[at], (), outcome_of(constant, target), is_otherwise=is_default)
        rules.append(replace(rule, source=noted(notes[at]), because=reasons[at]))
    return target, rules


def _target(name: str, listed: list[Constant], given: list[Constant], old: Target | None) -> Target:
    """The exported one, if it has every outcome."""
    if old is not None:
        with suppress(CellMistake):
            for constant in given:
                outcome_of(constant, old)
            return old
    return inferred_target(old.name if old else name, [*listed, *given])


def _names(given: Sequence[str | None]) -> list[str]:
    """A row that was copied in a DMN editor has the name of its original, and needs its own."""
    taken, names = {own.casefold() for own in given if own}, dict[str, None]()
    for number, own in enumerate(given, 1):
        name = own or ("otherwise" if number == len(given) else f"r{number}")
        is_free = name not in names and (own or name not in taken)
        names[name if is_free else next(numbered_names(name, taken))] = None
    return list(names)


def _allowed_values(
    output: DmnClause, given: Sequence[tuple[Constant, str]], path: str
) -> list[Constant]:
    """Refuses an output that its own column forbids, since engines differ on that."""
    if not (text := output.listed or output.typed):
        return []
    each = {CellTests(((("=", own),),)): place for own, place in given[::-1] if own is not None}
    with in_cell(f"{path}, allowed values, output {output.name!r}"):
        tests = parse_cell(text, is_feel=True)
        feature = inferred_feature(output.name, [tests, *each])
        allowed = pieces_of(tests, feature)
    for own, place in each.items():
        with in_cell(place):
            if both(pieces_of(own, feature), allowed) == ():
                raise CellMistake(f"{excerpt(own.constants[0])} is not an allowed value; list it")
    return [] if tests.is_negated else tests.constants


def _words(table: DmnTable, chosen: DmnClause, name: str, path: str) -> list[str | None]:
    """The texts of an export's `rule` or `reason`, for each rule and then the default."""
    output = next((own for own in table.outputs if own.name == name), None)
    if output is None or not _is_ours(table) or chosen is not table.outputs[0]:
        return [None] * (len(table.rules) + 1)
    constants = (own for own, _ in _constants(table, output, path))
    return [own if isinstance(own, str) and own.strip() else None for own in constants]
