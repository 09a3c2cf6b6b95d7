"""What JavaScript and Java share: a model as constants and functions that are small enough.

Both pass the cleaned row around as `values`. Sizes are upper bounds on bytes of JVM bytecode.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from treerules.exporters.code.branches import Branch, BranchSyntax, branches_of
from treerules.exporters.code.checks import Among, Presence, check_of, date_literal, reader_of
from treerules.exporters.code.identifiers import Namespace, camel_case, constant_case
from treerules.model.features import Category, Feature
from treerules.model.language.writer import fingerprint
from treerules.model.links import MAX_EXPONENT, Formula
from treerules.model.runtime.chains import Test
from treerules.model.runtime.program import BLOCK, LoweredMember, Program

# HotSpot compiles no method over 8,000 bytes. V8 optimises no function over 61,440 bytes of its
# own bytecode, which is about three times as long.
MAX_SIZE = 7500
COMPARISON_SIZE, LOOKUP_SIZE, CALL_SIZE, STATEMENT_SIZE = 11, 16, 8, 16
# Past these, the values of a test go in a set.
MAX_COMPARED, MAX_COMPARED_LENGTH = 3, 200
_PUBLIC = ("TARGET", "LABELS", "EVENT", "ACTIONS", "FEATURES", "DECIMAL", "ISO_TIME")


class Snippet(NamedTuple):
    text: str
    size: int


class Constant(NamedTuple):
    name: str
    type: str
    value: str


class Function(NamedTuple):
    """Templates know the type of each parameter, and what each kind of result is called."""

    name: str
    result: str
    parameters: tuple[str, ...]
    body: list[str]


def size_of(snippets: Iterable[Snippet]) -> int:
    return sum(snippet.size for snippet in snippets)


def _batches(snippets: Iterable[Snippet], most: int) -> Iterator[list[Snippet]]:
    batch, size = list[Snippet](), 0
    for snippet in snippets:
        if batch and size + snippet.size > most:
            yield batch
            batch, size = [], 0
        batch.append(snippet)
        size += snippet.size
    yield batch


class BracedWriter(ABC):
    """Writes one program once. A subclass has its language's syntax."""

    indent: str
    # What is left of a line inside a function.
    width: int
    equal: str
    unequal: str

    def __init__(self, program: Program, reserved: Collection[str] = ()) -> None:
        self.program = program
        self.constant_names = Namespace({*_PUBLIC, *reserved})
        self._sets: dict[tuple[Category, ...], str] = {}
        self._n_functions = Counter[str]()
        self._syntax = BranchSyntax(self.indent, self._if, lambda text, _: f"return {text};", "}")

    @abstractmethod
    def literal(self, value: object) -> str: ...

    @abstractmethod
    def value_of(self, feature: Feature) -> str:
        """Its cleaned value."""

    @abstractmethod
    def is_nan(self, value: str) -> str: ...

    @abstractmethod
    def equals(self, value: str, category: Category, negated: bool) -> str: ...

    @abstractmethod
    def contains(self, set_name: str, value: str) -> str: ...

    @abstractmethod
    def new_set(self, name: str, categories: Sequence[Category]) -> str:
        """Defines a constant. This and the next two give the way to refer to what they define."""

    @abstractmethod
    def new_decision(self, name: str, fields: Sequence[object], scores: Sequence[float]) -> str: ...

    @abstractmethod
    def new_function(self, function: Function, size: int) -> str: ...

    @abstractmethod
    def array(self, numbers: Sequence[float]) -> Snippet: ...

    def context(self) -> dict[str, Any]:
        """What both languages' templates need. Call it once, since it defines what is called."""
        program = self.program
        return {
            "body": self._totals() if program.groups else self._decide(),
            "fingerprint": fingerprint(program.model),
            "program": program,
            "target": program.target,
            "features": program.features,
            "readers": set(map(reader_of, program.features)),
            "writer": self,
            "block": BLOCK,
            "max_exponent": MAX_EXPONENT,
            "Formula": Formula,
        }

    # Expressions

    def reader(self, feature: Feature) -> str:
        return camel_case(f"read {reader_of(feature)}", "")

    def position(self, feature: Feature, position: float) -> str:
        value = feature.value_at(position)
        if isinstance(value, datetime):
            return f"{self.literal(int(position))} /* {value} */"
        return date_literal(value) if isinstance(value, date) else self.literal(value)

    def listed(self, opening: str, items: Sequence[str], closing: str, margin: int = 0) -> str:
        """One line if it fits beside `margin` other characters, else as few as will do."""
        line = opening + ", ".join(items) + closing
        if not items or len(line) + margin <= self.width:
            return line
        rows = [items[0]]
        for item in items[1:]:
            if len(self.indent + rows[-1] + item) + 3 > self.width:
                rows.append(item)
            else:
                rows[-1] += f", {item}"
        inside = ",\n".join(rows).replace("\n", f"\n{self.indent}")
        return f"{opening}\n{self.indent}{inside}\n{closing}"

    def among(self, feature: Feature, value: str, check: Among) -> list[Snippet]:
        """Terms of which one must hold, or if the check is negated, all."""
        categories = tuple(own for own in check.values if own is not None)
        if len(categories) > MAX_COMPARED or len(str(categories)) > MAX_COMPARED_LENGTH:
            if categories not in self._sets:
                name = self.constant_names.claim(f"{constant_case(feature.name, 'feature')}_SET")
                self._sets[categories] = self.new_set(name, categories)
            terms = ["!" * check.negated + self.contains(self._sets[categories], value)]
        else:
            terms = [self.equals(value, own, check.negated) for own in categories]
        if None in check.values:
            terms.append(f"{value} {self.unequal if check.negated else self.equal} null")
        return [Snippet(term, LOOKUP_SIZE) for term in terms]

    def _conditions(self, test: Test) -> list[Snippet]:
        """All must hold. Only alternatives start with a bracket."""
        feature, value, check = test.feature, self.value_of(test.feature), check_of(test)
        if isinstance(check, Presence):
            if feature.is_ordered:
                return [Snippet("!" * check.is_present + self.is_nan(value), COMPARISON_SIZE)]
            check = Among((None,), check.is_present)
        if isinstance(check, Among):
            terms = self.among(feature, value, check)
            return terms if check.negated or len(terms) == 1 else [_any_of(terms)]
        terms = [
            Snippet(f"{value} {operator} {self.position(feature, position)}", COMPARISON_SIZE)
            for operator, position in check.comparisons
        ]
        return [_any_of(terms, "!")] if check.negated else terms

    def _joined(self, opening: str, terms: Sequence[str], operator: str, depth: int) -> str:
        line = opening + f" {operator} ".join(terms)
        if len(self.indent * depth + line) + len(") {") <= self.width:
            return line
        return opening + f"\n{self.indent * (depth + 2)}{operator} ".join(terms)

    def _if(self, conditions: Sequence[Snippet], depth: int) -> str:
        texts = [condition.text for condition in conditions]
        if len(texts) == 1 and texts[0].startswith("("):
            texts = [texts[0][1:-1]]
        lines = self._joined("if (", texts, "&&", depth).split("\n")
        lines[0] = self.indent * depth + lines[0]
        broken = f"\n{self.indent * (depth + 2 + (len(texts) > 1))}|| "
        laid_out = (
            line.replace(_OR, " || " if len(line) + len(") {") <= self.width else broken)
            for line in lines
        )
        return "\n".join(laid_out).lstrip() + ") {"

    # Statements

    def if_statement(self, terms: Sequence[Snippet], statement: str) -> Snippet:
        """For where any of the terms holds."""
        text = f"{self._if([_any_of(terms)], 0)}\n{self.indent}{statement}\n}}"
        return Snippet(text, size_of(terms) + STATEMENT_SIZE)

    def missing_of(self, feature: Feature) -> str:
        return self.literal(math.nan if feature.is_ordered else None)

    def word_terms(self, feature: Feature, raw: str) -> list[Snippet]:
        """If one holds, the raw value is a word for missing that its reader would refuse."""
        words = () if reader_of(feature) == "text" else tuple(feature.missing_words)
        return self.among(feature, raw, Among(words, False))

    def clearing_codes(self, feature: Feature) -> list[Snippet]:
        """Statements that turn a cleaned value's codes for missing into missing."""
        value, codes = self.value_of(feature), feature.missing_values
        if feature.is_ordered:
            texts = (f"{value} {self.equal} {self.position(feature, code)}" for code in codes)
            terms = [Snippet(text, COMPARISON_SIZE) for text in texts]
        else:
            terms = self.among(feature, value, Among(tuple(codes), False))
        clearing = f"{value} = {self.missing_of(feature)};"
        return [self.if_statement(own, clearing) for own in _batches(terms, MAX_SIZE // 4) if own]

    def steps(
        self, stem: str, parameters: tuple[str, ...], steps: Sequence[Snippet], room: int = MAX_SIZE
    ) -> list[str]:
        """The statements, or if they are too many for the `room`, calls that do the same."""
        while size_of(steps) > room:
            calls = [
                self._call(self._part_of(stem), "void", parameters, _texts(own), size_of(own))
                for own in _batches(steps, MAX_SIZE)
            ]
            steps = [Snippet(f"{call};", CALL_SIZE) for call in calls]
        return _texts(steps)

    # Functions

    def _part_of(self, stem: str) -> str:
        self._n_functions[stem] += 1
        return f"{stem}Part{self._n_functions[stem]}"

    def _call(
        self, name: str, result: str, parameters: tuple[str, ...], body: list[str], size: int
    ) -> str:
        reference = self.new_function(Function(name, result, parameters, body), size)
        return f"{reference}({', '.join(parameters)})"

    def _decide(self) -> list[str]:
        (lowered,), answers = self.program.members, []
        unknown = (math.nan,) * len(lowered.target.labels)
        for rule in lowered.member.ruleset.rules:
            name = self.constant_names.claim(constant_case(rule.name, "rule"))
            fields = [rule.name, rule.outcome, *([rule.because] if self.program.reasons else [])]
            decision = self.new_decision(name, fields, rule.scores(lowered.target) or unknown)
            answers.append(Snippet(decision, CALL_SIZE))
        return self._search(lowered, answers, "decide", "decision")[0]

    def _totals(self) -> list[str]:
        """Statements that add each block of members to `totals`."""
        program, steps = self.program, list[Snippet]()
        number_of = {member: number for number, member in enumerate(program.members, 1)}
        result = "numbers" if program.members[0].target.labels else "number"
        for at, group in enumerate(program.groups):
            for block in group.blocks():
                calls = [self._member(own, f"member{number_of[own]}", result) for own in block]
                if result == "numbers":
                    total, step = self.listed("return sumOf(", calls, ")"), "add(totals, {});"
                else:
                    total, step = self._joined("return ", calls, "+", 0), f"totals[{at}] += {{}};"
                name, size = f"block{len(steps) + 1}", STATEMENT_SIZE * len(calls)
                call = self._call(name, result, ("values",), [f"{total};"], size)
                steps.append(Snippet(step.format(call), STATEMENT_SIZE))
        # The same function also starts the totals.
        return self.steps("add", ("values", "totals"), steps, MAX_SIZE // 2)

    def _member(self, lowered: LoweredMember, name: str, result: str) -> str:
        if result == "numbers":
            answers = list(map(self.array, lowered.scores.tolist()))
        else:
            answers = [Snippet(self.literal(own), 4) for own in lowered.outcomes.tolist()]
        return self._call(name, result, ("values",), *self._search(lowered, answers, name, result))

    def _search(
        self, lowered: LoweredMember, answers: Sequence[Snippet], stem: str, result: str
    ) -> tuple[list[str], int]:
        """The statements that return a member's answer, and their size."""
        sizes = dict(answers)

        def moved_out(chain: list[Branch[Snippet]], size: int) -> tuple[list[Branch[Snippet]], int]:
            body = list(self._syntax.statements(chain, 0))
            call = self._call(self._part_of(stem), result, ("values",), body, size)
            return [Branch((), call)], CALL_SIZE

        def fitted(chain: list[Branch[Test]]) -> tuple[list[Branch[Snippet]], int]:
            """From the end, since a function can hand on only all that is left to do."""
            rest, rest_size = list[Branch[Snippet]](), 0
            for tests, then in reversed(chain):
                # Rules leave no gap, so a row that gets to the last branch takes it.
                conditions = self._all_of(tests, stem) if rest else []
                if isinstance(then, str):
                    under, under_size = [Branch[Snippet]((), then)], sizes[then]
                else:
                    under, under_size = fitted(then)
                while (size := size_of(conditions) + under_size + rest_size) > MAX_SIZE:
                    if under_size > rest_size:
                        under, under_size = moved_out(under, under_size)
                    else:
                        rest, rest_size = moved_out(rest, rest_size)
                rest.insert(0, Branch(conditions, under))
                rest_size = size
            return rest, rest_size

        chain, size = fitted(branches_of(lowered.chains.lines(_texts(answers))))
        return list(self._syntax.statements(chain, 0)), size

    def _all_of(self, tests: Sequence[Test], stem: str) -> list[Snippet]:
        """Conditions that leave room for the rest of a function."""
        conditions = [own for test in tests for own in self._conditions(test)]
        while size_of(conditions) > MAX_SIZE // 2:
            batches, conditions = list(_batches(conditions, MAX_SIZE // 2)), []
            for batch in batches:
                body = self._joined("return ", _texts(batch), "&&", 0).replace(_OR, " || ") + ";"
                name, size = self._part_of(stem), size_of(batch) + CALL_SIZE
                call = self._call(name, "boolean", ("values",), [body], size)
                conditions.append(Snippet(call, CALL_SIZE))
        return conditions


# Stands for ` || `, at its width, until it is known whether the line must break there.
_OR = "\0" * 4


def _any_of(terms: Sequence[Snippet], prefix: str = "") -> Snippet:
    return Snippet(f"{prefix}({_OR.join(_texts(terms))})", size_of(terms))


def _texts(snippets: Iterable[Snippet]) -> list[str]:
    return [snippet.text for snippet in snippets]
