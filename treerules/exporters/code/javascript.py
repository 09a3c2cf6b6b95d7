"""A model as an ES module that imports nothing."""

import re
from collections.abc import Sequence

from treerules.common.templates import Templates
from treerules.exporters.code.braces import BracedWriter, Constant, Function, Snippet
from treerules.exporters.code.braces_literals import plain_number, quoted
from treerules.exporters.code.checks import reader_of
from treerules.exporters.code.identifiers import constant_case
from treerules.exporters.code.running import code_verifier
from treerules.exporters.exporter import Exporter, Verifier
from treerules.model.features import Category, Feature
from treerules.model.runtime.program import Program

MAX_SAFE_INTEGER = 2**53 - 1
# Every object has these, whether or not the row gives them.
_INHERITED = re.compile(
    r"constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf|__.*__"
)
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class JavaScriptWriter(BracedWriter):
    """`values` is an array, which V8 passes on without boxing each number as it does arguments."""

    indent, width = "  ", 98
    equal, unequal = "===", "!=="

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.constants: list[Constant] = []
        self.functions: list[Function] = []
        self.places = {
            feature.name: self.constant_names.claim(constant_case(feature.name, f"feature{at}"))
            for at, feature in enumerate(program.features, 1)
        }

    def literal(self, value: object) -> str:
        if isinstance(value, str):
            return quoted(value, only_ascii=False)
        if isinstance(value, float):
            return plain_number(value).removesuffix(".0")
        if isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER:
            return f"{value}n"
        return "null" if value is None else str(value).lower()

    def value_of(self, feature: Feature) -> str:
        return f"values[{self.places[feature.name]}]"

    def is_nan(self, value: str) -> str:
        return f"Number.isNaN({value})"

    def equals(self, value: str, category: Category, negated: bool) -> str:
        return f"{value} {self.unequal if negated else self.equal} {self.literal(category)}"

    def contains(self, set_name: str, value: str) -> str:
        return f"{set_name}.has({value})"

    def new_set(self, name: str, categories: Sequence[Category]) -> str:
        items = list(map(self.literal, categories))
        self.constants.append(
            Constant(name, "", self.listed("setOf([", items, "])", len(name) + 8))
        )
        return name

    def new_decision(self, name: str, fields: Sequence[object], scores: Sequence[float]) -> str:
        items = [*map(self.literal, fields), *([self.array(scores).text] if scores else [])]
        value = self.listed("decision(", items, ")", len(name) + 8)
        self.constants.append(Constant(name, "Decision", value))
        return name

    def new_function(self, function: Function, size: int) -> str:
        self.functions.append(function)
        return function.name

    def array(self, numbers: Sequence[float]) -> Snippet:
        # However long, it is one instruction that copies a constant.
        return Snippet(f"[{', '.join(map(self.literal, numbers))}]", 4)

    def key(self, feature: Feature) -> str:
        return feature.name if _PLAIN_KEY.fullmatch(feature.name) else self.literal(feature.name)

    def reading(self, feature: Feature) -> str:
        """The expression for a cleaned value, from `row`."""
        name = self.literal(feature.name)
        raw = f"row.{feature.name}" if self.key(feature) == feature.name else f"row[{name}]"
        if _INHERITED.fullmatch(feature.name):
            raw = f"Object.getOwnPropertyDescriptor(row, {name})?.value"
        cleaned = f"{self.reader(feature)}({raw}, {name})"
        if words := " || ".join(term.text for term in self.word_terms(feature, raw)):
            return f"{words} ? {self.missing_of(feature)} : {cleaned}"
        return cleaned

    def type_of(self, labels: Sequence[Category]) -> str:
        """Of labels or actions; with none, of a predicted number."""
        if labels and isinstance(labels[0], str | bool):
            return "string" if isinstance(labels[0], str) else "boolean"
        is_safe = all(abs(int(label)) <= MAX_SAFE_INTEGER for label in labels)
        return "number" if is_safe else "number | bigint"


_TEMPLATES = Templates({"reader": reader_of, "literal": lambda own, writer: writer.literal(own)})


def write_javascript(program: Program) -> str:
    writer = JavaScriptWriter(program)
    return _TEMPLATES.render(
        "javascript/totals.js.j2" if program.groups else "javascript/decide.js.j2",
        **writer.context(),
        has_ordered_rules=any(
            not member.is_tree and member.ruleset.n_ordered for member in program.model.members
        ),
        readings=list(map(writer.reading, program.features)),
        clearings=[own.text for f in program.features for own in writer.clearing_codes(f)],
    )


def _verifier() -> Verifier:
    from treerules.exporters.code.runtimes import run_javascript

    return code_verifier(
        "node", [".js", ".mjs"], write_javascript, lambda *job: run_javascript([job])[0]
    )


JAVASCRIPT = Exporter(lambda program, _: write_javascript(program), verifier=_verifier)
