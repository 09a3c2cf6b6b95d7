"""A model as a Python module that imports nothing."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from treerules.core.ensemble import BLOCK, Ensemble, Member
from treerules.core.features import Feature, Kind
from treerules.core.memory import bulk_allocation
from treerules.core.program import Program
from treerules.core.templates import Templates
from treerules.emit.chains import Layout, Line
from treerules.emit.python_literals import (
    bracketed,
    if_statement,
    literal,
    position_literal,
    variable_names,
)
from treerules.language.writer import fingerprint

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


def _member_body(member: Member, names: dict[str, str]) -> Iterator[str]:
    answers = member.program.quickest
    if member.program.target.labels:
        texts = [_PART.join(["", *map(literal, row)]) for row in answers.scores.tolist()]
    else:
        texts = list(map(literal, answers.outcomes.tolist()))
    return _statements(Layout(answers.plan).lines(texts), names)


_TEMPLATES = Templates(
    {
        "literal": literal,
        "bracketed": bracketed,
        "reader": _reader,
        "codes": _codes,
    }
)


@bulk_allocation()
def write_python(model: Program | Ensemble) -> str:
    source = model if isinstance(model, Ensemble) else model.ruleset
    features: Sequence[Feature] = source.used_features
    names = variable_names(features)
    render = partial(
        _TEMPLATES.render,
        fingerprint=fingerprint(source),
        model=source,
        features=features,
        names=names,
        readers={_reader(feature) for feature in features},
    )
    if isinstance(model, Ensemble):
        return render("python/ensemble.py.j2", block=BLOCK, body=partial(_member_body, names=names))
    texts = [
        _PART.join(map(literal, (rule.name, rule.outcome, *rule.scores(model.target))))
        for rule in model.ruleset.rules
    ]
    lines = Layout(model.by_rule.plan).lines(texts)
    return render("python/ruleset.py.j2", body=_statements(lines, names))
