"""A model as a Python module that imports nothing."""

from collections.abc import Iterator
from functools import partial

from treerules.common.templates import Templates
from treerules.exporters.code.branches import Branch, BranchSyntax, branches_of
from treerules.exporters.code.checks import reader_of
from treerules.exporters.code.python_literals import (
    assigned,
    bracketed,
    if_statement,
    literal,
    position_literal,
    variable_names,
)
from treerules.exporters.code.running import code_verifier
from treerules.exporters.exporter import Exporter, Verifier
from treerules.model.features import Feature
from treerules.model.language.writer import fingerprint
from treerules.model.links import MAX_EXPONENT, Formula
from treerules.model.runtime.chains import Line, Test
from treerules.model.runtime.program import BLOCK, LoweredMember, Program

# Separates the parts of a tuple until its indent, and so its layout, is known.
_PART = "\0"
# Python's compiler recurses on each `elif`, so a longer member is a function of its own.
MAX_INLINE_LINES = 128


def _reader(feature: Feature) -> str:
    """The generated function that cleans a value."""
    return f"_{reader_of(feature)}"


def _codes(feature: Feature) -> list[str]:
    """Its codes for missing, as its values are once cleaned."""
    if feature.is_ordered:
        return [position_literal(feature, code) for code in feature.missing_values]
    return list(map(literal, feature.missing_values))


def _return(answer: str, depth: int) -> str:
    if _PART not in answer:
        return f"return {answer}"
    first, second, *scores = answer.split(_PART)
    if not first:
        return bracketed([second, *scores], "return (", ")", depth)
    parts = [first, second, bracketed(scores, "(", ")", depth + 1)] if scores else [first, second]
    return bracketed(parts, "return (", ")", depth)


def _lines(lowered: LoweredMember, program: Program) -> list[Line]:
    """They find a member's leaf, and answer with all that is wanted of it."""
    if program.rule_names:
        unknown = (None,) * len(lowered.target.labels)
        answers = (
            (rule.name, rule.outcome, *(rule.scores(lowered.target) or unknown))
            for rule in lowered.member.ruleset.rules
        )
        texts = [_PART.join(map(literal, answer)) for answer in answers]
    elif lowered.target.labels:
        texts = [_PART.join(["", *map(literal, row)]) for row in lowered.scores.tolist()]
    else:
        texts = list(map(literal, lowered.outcomes.tolist()))
    return lowered.chains.lines(texts)


def _returning(lines: list[Line], names: dict[str, str]) -> Iterator[str]:
    syntax = BranchSyntax[Test]("    ", partial(if_statement, names), _return)
    return syntax.statements(branches_of(lines), 1)


def _adding(chain: list[Branch[Test]], names: dict[str, str], depth: int = 1) -> Iterator[str]:
    """Statements that add the answer to `_total`, which is faster than a call that returns it."""
    indent, inner = "    " * depth, depth + (len(chain) > 1)
    for at, (tests, then) in enumerate(chain):
        if at < len(chain) - 1:
            yield indent + if_statement(names, tests, depth, "elif" if at else "if")
        elif at:
            # Rules leave no gap, so a row that gets to the last branch takes it.
            yield f"{indent}else:"
        if isinstance(then, str):
            yield f"{'    ' * inner}_total += {then}"
        else:
            yield from _adding(then, names, inner)


_TEMPLATES = Templates(
    {
        "literal": literal,
        "assigned": assigned,
        "bracketed": bracketed,
        "reader": _reader,
        "codes": _codes,
    }
)


def write_python(program: Program) -> str:
    features, names = program.features, variable_names(program.features)
    return _TEMPLATES.render(
        "python/totals.py.j2" if program.groups else "python/decide.py.j2",
        fingerprint=fingerprint(program.model),
        program=program,
        target=program.target,
        features=features,
        names=names,
        cells=[f"row[{literal(feature.name)}]" for feature in features],
        readers={_reader(feature) for feature in features},
        lines={member: _lines(member, program) for member in program.members},
        returning=partial(_returning, names=names),
        adding=lambda lines: _adding(branches_of(lines), names),
        max_inline_lines=MAX_INLINE_LINES,
        number_of={member: number for number, member in enumerate(program.members, 1)},
        blocks=[(at, own) for at, group in enumerate(program.groups) for own in group.blocks()],
        block=BLOCK,
        max_exponent=MAX_EXPONENT,
        Formula=Formula,
    )


def _verifier() -> Verifier:
    from treerules.exporters.code.python_runner import run_python

    return code_verifier("python", [".py"], write_python, run_python, is_default=True)


PYTHON = Exporter(lambda program, _: write_python(program), verifier=_verifier)
