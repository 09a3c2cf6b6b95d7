"""A model as a Python module that imports nothing."""

from collections.abc import Iterator
from functools import partial

from treerules.common.templates import Templates
from treerules.exporters.code.branches import BranchSyntax, branches_of
from treerules.exporters.code.checks import reader_of
from treerules.exporters.code.python_literals import (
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
from treerules.model.runtime.chains import Test
from treerules.model.runtime.program import BLOCK, LoweredMember, Program

# Separates the parts of a tuple until its indent, and so its layout, is known.
_PART = "\0"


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


def _body(lowered: LoweredMember, program: Program, names: dict[str, str]) -> Iterator[str]:
    """The statements that find a member's leaf, and return all that is wanted of it."""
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
    syntax = BranchSyntax[Test]("    ", partial(if_statement, names), _return)
    return syntax.statements(branches_of(lowered.chains.lines(texts)), 1)


_TEMPLATES = Templates(
    {
        "literal": literal,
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
        readers={_reader(feature) for feature in features},
        body=partial(_body, program=program, names=names),
        number_of={member: number for number, member in enumerate(program.members, 1)},
        block=BLOCK,
        max_exponent=MAX_EXPONENT,
        Formula=Formula,
    )


def _verifier() -> Verifier:
    from treerules.exporters.code.python_runner import run_python

    return code_verifier("python", [".py"], write_python, run_python, is_default=True)


PYTHON = Exporter(lambda program, _: write_python(program), verifier=_verifier)
