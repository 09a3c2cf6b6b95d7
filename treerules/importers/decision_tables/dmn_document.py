"""Finds a decision table in DMN's XML. Versions 1.1 to 1.5 differ in little but namespaces."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.common.files import read_bytes
from treerules.common.wording import first_few
from treerules.exporters.decision_tables.feel_names import is_feel_name
from treerules.exporters.decision_tables.table import MAX_TABLE_BYTES, require_few_cells
from treerules.importers.decision_tables.cell_syntax import excerpt
from treerules.importers.decision_tables.safe_xml import local, require_few_tags, scan_xml


class DmnClause(NamedTuple):
    """An input or an output. `listed` is the values that the table allows, and `typed` those
    that its type does. These and `default` are FEEL, or empty.
    """

    name: str
    type: str
    listed: str
    typed: str
    default: str = ""
    is_computed: bool = False


class DmnRule(NamedTuple):
    tests: list[str]
    results: list[str]
    note: str


class DmnTable(NamedTuple):
    """`record` is the rule file that one of our exports carries."""

    name: str
    hit_policy: str
    inputs: list[DmnClause]
    outputs: list[DmnClause]
    rules: list[DmnRule]
    record: str


def read_table(path: str, decision: str | None) -> DmnTable:
    content, builder = read_bytes(path, MAX_TABLE_BYTES), TreeBuilder()
    require_few_tags(content.count(b"<"), path)
    scan_xml(
        content, path, lambda tag, own: builder.start(local(tag), own), builder.end, builder.data
    )
    if (root := builder.close()).tag != "definitions":
        raise TreerulesError(
            f"{path} is not DMN, which starts with <definitions>; give a .dmn file"
        )
    owner, table = _chosen(root, decision, path)
    inputs, outputs, rules = (table.findall(tag) for tag in ("input", "output", "rule"))
    require_few_cells(len(rules), len(inputs) + len(outputs), path)
    if not outputs:
        raise TreerulesError(f"{path}: the table has no output; add one")
    types, name = _Types(root, owner), _name(owner)
    language = root.get("expressionLanguage", "feel")
    rows = [
        _rule(own, len(inputs), len(outputs), language, f"{path}, rule {at}")
        for at, own in enumerate(rules, 1)
    ]
    tested = {at for row in rows for at, text in enumerate(row.tests) if text not in ("", "-")}
    fallbacks = [name] if len(outputs) == 1 else [f"output {at + 1}" for at in range(len(outputs))]
    return DmnTable(
        name,
        table.get("hitPolicy", "UNIQUE"),
        [
            _input(own, at in tested, types, f"{path}, input {at + 1}")
            for at, own in enumerate(inputs)
        ],
        [_output(own, types, fallback) for own, fallback in zip(outputs, fallbacks, strict=True)],
        rows,
        owner.findtext("extensionElements/exported", ""),
    )


def _name(element: Element) -> str:
    return element.get("name") or element.get("id") or "decision"


def _text(element: Element, child: str = "") -> str:
    return element.findtext(f"{child}/text" if child else "text", "").strip()


def _chosen(root: Element, wanted: str | None, path: str) -> tuple[Element, Element]:
    """A table that is all the logic of a decision or of a business knowledge model."""
    found = [
        (owner, table)
        for owner in root
        for table in (
            *owner.findall("decisionTable"),
            *owner.findall("encapsulatedLogic/decisionTable"),
        )
    ]
    if not found:
        raise TreerulesError(
            f"{path} has no decision whose logic is a decision table; literal expressions, "
            "contexts and the tables inside them are not read"
        )
    names = [_name(owner) for owner, _ in found]
    chosen = [own for own in found if wanted in (None, _name(own[0]), own[0].get("id"))]
    if len(chosen) == 1:
        return chosen[0]
    if len(set(names)) < len(names):
        names = [owner.get("id", "") for owner, _ in found]
    problem = "several decision tables" if chosen else f"no decision table {wanted!r}"
    remedy = f"; choose with --decision among {first_few(list(map(repr, names)), 20)}"
    raise TreerulesError(
        f"{path} has {problem}{(not chosen and did_you_mean(wanted, names)) or remedy}"
    )


class _Types:
    """The file's item definitions, and the variables that an expression may name."""

    def __init__(self, root: Element, owner: Element) -> None:
        self._items = {_name(item): item for item in root.findall("itemDefinition")}
        variables = (*root.findall("*/variable"), *owner.findall("*/formalParameter"))
        self.variables = {_name(own): "" for own in root.findall("inputData")}
        self.variables |= {_name(own): own.get("typeRef", "") for own in variables}

    def _chain(self, item: Element | None) -> list[Element]:
        """An item, and those that it is defined by in turn."""
        chain: list[Element] = []
        while item is not None and len(chain) < 50:
            chain.append(item)
            item = self._item(item.findtext("typeRef", ""))
        return chain

    def _item(self, reference: str) -> Element | None:
        return self._items.get(reference.strip(), self._items.get(_unprefixed(reference)))

    def of(self, reference: str, expression: str = "") -> tuple[str, str]:
        """A built-in type, and the values that are allowed."""
        head, *steps = [expression] if expression in self.variables else expression.split(".")
        along = self._chain(self._item(self.variables.get(head, "")))
        for step in steps:
            parts = (part for own in along for part in own.findall("itemComponent"))
            along = self._chain(next((own for own in parts if own.get("name") == step), None))
        chain = [*along, *self._chain(self._item(reference))]
        if any(own.get("isCollection") == "true" for own in chain):
            return "list", ""
        limits = (_text(own, tag) for own in chain for tag in ("allowedValues", "typeConstraint"))
        base = chain[-1].findtext("typeRef", "") if chain else reference
        return _unprefixed(base), next(filter(None, limits), "")


def _unprefixed(reference: str) -> str:
    return re.split("[:}]", reference.strip())[-1]


def _input(clause: Element, is_tested: bool, types: _Types, place: str) -> DmnClause:
    # Camunda's editor leaves the expression empty until one is typed, and once wrote ${name}.
    expression = re.sub(r"^\$\{(\w+)\}$", r"\1", _text(clause, "inputExpression"))
    name = expression or clause.get("camunda:inputVariable") or clause.get("label", "")
    reference = next((own.get("typeRef", "") for own in clause.findall("inputExpression")), "")
    kind, typed = types.of(reference, name)
    listed = _text(clause, "inputValues")
    if not name and (is_tested or listed):
        raise TreerulesError(f"{place} has no expression; give it the name of a column")
    is_name = is_feel_name(name) and not re.search(r"[-/]| (and|or|in) ", name)
    is_computed = is_tested and bool(expression) and not (is_name or name in types.variables)
    return DmnClause(name, kind, listed, typed, is_computed=is_computed)


def _output(clause: Element, types: _Types, fallback: str) -> DmnClause:
    kind, typed = types.of(clause.get("typeRef", ""))
    name = clause.get("name") or clause.get("label") or fallback
    default = _text(clause, "defaultOutputEntry")
    return DmnClause(name, kind, _text(clause, "outputValues"), typed, default)


def _rule(rule: Element, n_inputs: int, n_outputs: int, language: str, place: str) -> DmnRule:
    tests, results = rule.findall("inputEntry"), rule.findall("outputEntry")
    if (len(tests), len(results)) != (n_inputs, n_outputs):
        raise TreerulesError(
            f"{place} needs one entry for each input and output; add or remove some"
        )
    for own in {entry.get("expressionLanguage") or language for entry in tests}:
        if "feel" not in own.lower():
            raise TreerulesError(f"{place} is written in {excerpt(own)}; rewrite it in FEEL")
    notes = [rule.findtext("description", ""), *map(_text, rule.findall("annotationEntry"))]
    return DmnRule([*map(_text, tests)], [*map(_text, results)], " ".join(notes))
