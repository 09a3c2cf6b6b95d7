"""A model as one Java class that needs only the JDK."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import PurePath
from typing import Any

from treerules.common.errors import LimitError
from treerules.common.options import settled
from treerules.common.templates import Templates
from treerules.exporters.code.braces import (
    CALL_SIZE,
    MAX_SIZE,
    STATEMENT_SIZE,
    BracedWriter,
    Constant,
    Function,
    Snippet,
    size_of,
)
from treerules.exporters.code.braces_literals import plain_number, quoted
from treerules.exporters.code.checks import reader_of
from treerules.exporters.code.java_names import field_names, imports_for, require_valid
from treerules.exporters.code.options import JavaOptions
from treerules.exporters.code.running import code_verifier
from treerules.exporters.exporter import Exporter, Verifier
from treerules.model.features import Category, Feature
from treerules.model.runtime.program import Program

# A class has 65,535 slots for constants. A byte of code fills at most about one, and a field or a
# nested class three.
MAX_CLASS_SIZE, MAX_FEATURES, MAX_CLASSES = 30_000, 20_000, 5_000
# A string constant has at most 65,535 bytes, and a character takes up to six.
MAX_TEXT_LENGTH, TEXT_PER_LINE = 10_000, 80
# A longer list is written as one text, since each item takes code.
MAX_LISTED, ITEM_SIZE = 100, 12
_NOT_FINITE = {
    "NaN": "Double.NaN",
    "Infinity": "Double.POSITIVE_INFINITY",
    "-Infinity": "Double.NEGATIVE_INFINITY",
}
_TYPES = {str: "String", bool: "Boolean", int: "Long"}


@dataclass
class JavaClass:
    """The public class, which has no `name` here, or one nested in it."""

    name: str
    size: int = 0
    initialiser_size: int = 0
    constants: list[Constant] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)

    def reference_to(self, member: str) -> str:
        return f"{self.name}.{member}" if self.name else member


class JavaWriter(BracedWriter):
    """`values` is an object, since a method can take only 127 doubles."""

    indent, width = "    ", 92
    equal, unequal = "==", "!="

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.fields = field_names(program.features)
        # Room is kept for FEATURES, LABELS and ACTIONS.
        self.classes = [JavaClass("", initialiser_size=3 * MAX_LISTED * ITEM_SIZE)]
        self._arrays: dict[str, str] = {}

    def literal(self, value: object) -> str:
        if isinstance(value, str):
            is_short = len(value) <= MAX_TEXT_LENGTH
            return quoted(value, only_ascii=True) if is_short else self._long_text(value)
        if isinstance(value, float):
            return _NOT_FINITE.get(text := plain_number(value), text)
        if isinstance(value, bool) or value is None:
            return "null" if value is None else str(value).lower()
        return f"{value}L"

    def _long_text(self, text: str) -> str:
        constants = (
            "\n+ ".join(quoted(line, only_ascii=True) for line in _pieces(own, TEXT_PER_LINE))
            for own in _pieces(text, MAX_TEXT_LENGTH)
        )
        return self.listed('String.join("", ', list(constants), ")").replace(" \n", "\n", 1)

    def _items(self, values: Sequence[Any]) -> list[str]:
        """The arguments for a method that takes any number: literals, or one array."""
        length = sum(len(own) for own in values if isinstance(own, str))
        if len(values) <= MAX_LISTED and length <= MAX_TEXT_LENGTH:
            return list(map(self.literal, values))
        is_number = isinstance(values[0], float)
        texts = list(map(plain_number if is_number else str, values))
        used = set("".join(texts))
        separator = next(c for c in chain(",;~", map(chr, count(0xE000))) if c not in used)
        array = f"{self._long_text(separator.join(texts))}.split({self.literal(separator)}, -1)"
        if is_number:
            return [f"Arrays.stream({array}).mapToDouble(Double::parseDouble).toArray()"]
        if isinstance(values[0], int):
            return [f"Arrays.stream({array}).map(Long::valueOf).toArray(Long[]::new)"]
        return [array]

    def list_of(self, values: Sequence[Category]) -> str:
        """For the line after a declaration."""
        opening = "Collections.unmodifiableList(Arrays.asList("
        return self.listed(opening, self._items(values), "))", len(self.indent) + 1)

    def value_of(self, feature: Feature) -> str:
        return f"values.{self.fields[feature.name]}"

    def is_nan(self, value: str) -> str:
        return f"Double.isNaN({value})"

    def equals(self, value: str, category: Category, negated: bool) -> str:
        if isinstance(category, bool):
            return "!" * negated + f"Boolean.{str(category).upper()}.equals({value})"
        if isinstance(category, int):
            return "!" * negated + f"Objects.equals({value}, {self.literal(category)})"
        return "!" * negated + f"{self.literal(category)}.equals({value})"

    def contains(self, set_name: str, value: str) -> str:
        return f"{set_name}.contains({value})"

    def new_set(self, name: str, categories: Sequence[Category]) -> str:
        kind, items = f"Set<{self.type_of(categories)}>", self._items(categories)
        return self._new_constant(name, kind, "new HashSet<>(Arrays.asList(", items, "))")

    def new_decision(self, name: str, fields: Sequence[object], scores: Sequence[float]) -> str:
        items = [*map(self.literal, fields), *self._items(scores)]
        return self._new_constant(name, "Decision", "new Decision(", items, ")")

    def new_function(self, function: Function, size: int) -> str:
        # Its name and descriptor take slots too.
        home = self._class_with_room(size + STATEMENT_SIZE, 0)
        home.functions.append(function)
        return home.reference_to(function.name)

    def array(self, numbers: Sequence[float]) -> Snippet:
        items = self._items(numbers)
        if len(numbers) <= MAX_LISTED:
            return Snippet(f"new double[] {{{', '.join(items)}}}", CALL_SIZE * (len(items) + 1))
        if items[0] not in self._arrays:
            name = self.constant_names.claim("NUMBERS")
            self._arrays[items[0]] = self._new_constant(name, "double[]", "", items, "")
        return Snippet(self._arrays[items[0]], CALL_SIZE)

    def new_array(self, numbers: Sequence[float]) -> str:
        """One that may be changed."""
        return self.array(numbers).text + (".clone()" if len(numbers) > MAX_LISTED else "")

    def _new_constant(
        self, name: str, kind: str, opening: str, items: Sequence[str], closing: str
    ) -> str:
        value = f" {opening}{', '.join(items)}{closing}"
        if len(f"private static final {kind} {name} ={value};") > self.width + len(self.indent):
            wrapped = (
                self.listed(opening, items, closing, len(self.indent) + 1) if opening else items[0]
            )
            value = f"\n{wrapped}".replace("\n", f"\n{self.indent * 2}")
        size = 3 * STATEMENT_SIZE + ITEM_SIZE * len(items) + _joining_size(value)
        if size > MAX_SIZE:
            raise LimitError(f"the text of {name} is too long for a Java method; shorten it")
        home = self._class_with_room(size, size)
        home.constants.append(Constant(name, kind, value))
        return home.reference_to(name)

    def _class_with_room(self, size: int, initialiser_size: int) -> JavaClass:
        home = self.classes[-1]
        if home.size + size > MAX_CLASS_SIZE or home.initialiser_size + initialiser_size > MAX_SIZE:
            if len(self.classes) == MAX_CLASSES:
                raise LimitError(
                    f"the model needs more than the {MAX_CLASSES:,} nested classes that one Java "
                    "class can hold; simplify it, or export it to another target"
                )
            self.classes.append(home := JavaClass(f"Part{len(self.classes)}"))
        home.size += size
        home.initialiser_size += initialiser_size
        return home

    def reading(self) -> list[str]:
        """Statements that fill `values` from `row`."""
        steps = []
        for feature in self.program.features:
            name = self.literal(feature.name)
            cleaned = f"{self.reader(feature)}(row, {name})"
            if words := self.word_terms(feature, f"row.get({name})"):
                is_word = " || ".join(word.text for word in words)
                cleaned = f"{is_word}\n{self.indent * 2}? {self.missing_of(feature)} : {cleaned}"
            text = f"{self.value_of(feature)} = {cleaned};"
            steps.append(Snippet(text, STATEMENT_SIZE + 2 * size_of(words) + _joining_size(text)))
            steps += self.clearing_codes(feature)
        return self.steps("read", ("row", "values"), steps)

    def clearing(self) -> list[str]:
        """Calls that set `values` to NaN, if there are too many fields to do it where they are."""
        ordered = (feature for feature in self.program.features if feature.is_ordered)
        steps = [Snippet(f"{self.value_of(own)} = Double.NaN;", CALL_SIZE) for own in ordered]
        return self.steps("clear", ("values",), steps) if size_of(steps) > MAX_SIZE else []

    def type_of(self, labels: Sequence[Category]) -> str:
        """Of labels, actions or categories; with none, of a predicted number."""
        return _TYPES[type(labels[0])] if labels else "Double"


def _pieces(text: str, length: int) -> list[str]:
    return [text[at : at + length] for at in range(0, len(text), length)]


def _joining_size(code: str) -> int:
    """Of the code that puts its long texts together."""
    return len(code) * 3 * CALL_SIZE // MAX_TEXT_LENGTH


_TEMPLATES = Templates({"reader": reader_of, "imports": imports_for})


def write_java(program: Program, options: JavaOptions) -> str:
    require_valid(options["class_name"], options["package"])
    if len(program.features) > MAX_FEATURES:
        raise LimitError(
            f"the model uses {len(program.features):,} features, but a Java class can hold "
            f"{MAX_FEATURES:,}; use fewer, or export it to another target"
        )
    writer = JavaWriter(program)
    return _TEMPLATES.render(
        "java/totals.java.j2" if program.groups else "java/decide.java.j2",
        **writer.context(),
        **options,
        base=writer.new_array(program.model.link.base),
        reading=writer.reading(),
        clearing=writer.clearing(),
    )


def _named_after(path: PurePath) -> dict[str, Any]:
    """javac wants a public class in a file of its name."""
    return {"class_name": path.stem} if path.suffix == ".java" else {}


def _verifier() -> Verifier:
    from treerules.exporters.code.runtimes import run_java

    options = settled(JavaOptions, {})
    return code_verifier(
        "java", [".java"], lambda own: write_java(own, options), lambda *job: run_java([job])[0]
    )


JAVA = Exporter(write_java, JavaOptions, verifier=_verifier, options_from_path=_named_after)
