"""A model as a Python module that imports nothing."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from treerules.common.templates import Templates
from treerules.exporters.exporter import Exporter, Output, RunResults, Verifier
from treerules.exporters.python_literals import (
    bracketed,
    if_statement,
    literal,
    position_literal,
    variable_names,
)
from treerules.model.features import Feature, Kind
from treerules.model.language.writer import fingerprint
from treerules.model.links import MAX_EXPONENT, Formula
from treerules.model.runtime.chains import Line
from treerules.model.runtime.program import BLOCK, LoweredMember, Program

# Separates the parts of a tuple until its indent, and so its layout, is known.
_PART = "\0"


def _reader(feature: Feature) -> str:
    """The generated function that cleans a value."""
    if feature.kind is Kind.CATEGORY:
        return "_integer" if isinstance(feature.unseen_value, int) else "_text"
    return "_utc_timestamp" if feature.utc else f"_{feature.kind}"


def _codes(feature: Feature) -> list[str]:
    """Its codes for missing, as its values are once cleaned."""
    if feature.is_ordered:
        return [position_literal(feature, code) for code in feature.missing_values]
    return list(map(literal, feature.missing_values))


def _statements(lines: Iterable[Line], names: dict[str, str]) -> Iterator[str]:
    for line in lines:
        depth = line.depth + 1
        if line.tests:
            yield "    " * depth + if_statement(line.tests, names, depth)
            depth += 1
        if line.answer is not None:
            yield "    " * depth + _return(line.answer, depth)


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
    return _statements(lowered.chains.lines(texts), names)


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


def _run(program: Program, engine: str, probes: Any, code: str | None, _: object) -> RunResults:
    from treerules.exporters.python_runner import run_python

    results = run_python(write_python(program) if code is None else code, probes)
    outputs: dict[Output, Sequence[Any]] = {"prediction": results["predict"]}
    outputs |= {name: results[name] for name in ("rule", "reason") if name in results}
    if "predict_proba" in results:
        for at, label in enumerate(program.target.labels):
            scores = results["predict_proba"]
            outputs[at] = [own.get(label) if isinstance(own, dict) else own for own in scores]
    return RunResults(engine, range(probes.num_rows), outputs)


PYTHON = Exporter(
    lambda program, _: write_python(program),
    verifier=lambda: Verifier(".py", ("python",), ("python",), lambda _: "python", _run),
)
