"""An ensemble's totals, and what its link makes of them, as SQL."""

from collections.abc import Sequence

from treerules.core.ensemble import Ensemble, Link, in_blocks
from treerules.sql.cases import TEMPLATES, PlanCases
from treerules.sql.dialects import Dialect
from treerules.sql.literals import result_literal
from treerules.sql.predicates import Predicates


def totals(ensemble: Ensemble, predicates: Predicates) -> list[str]:
    dialect, sums = predicates.dialect, []
    cases = {m.name: PlanCases(m.program.quickest.plan, predicates) for m in ensemble.members}
    for index, base in enumerate(ensemble.base):
        terms = []
        for member in ensemble.members_of(index):
            answers = member.program.quickest
            values = answers.scores[:, index] if ensemble.adds_scores else answers.outcomes
            terms.append(
                cases[member.name].case([result_literal(v, dialect) for v in values.tolist()])
            )
        text = TEMPLATES.render(
            "sql/total.sql.j2",
            base=result_literal(base, dialect),
            blocks=list(in_blocks(terms)),
            divisor=len(terms) if ensemble.link is Link.MEAN else None,
        )
        sums.append(text.rstrip("\n"))
    return sums


def prediction(ensemble: Ensemble, sums: Sequence[str], dialect: Dialect) -> str:
    if ensemble.target.is_number:
        return _exp(sums[0], dialect) if ensemble.link is Link.EXP else sums[0]
    labels = [result_literal(label, dialect) for label in ensemble.target.labels]
    if len(labels) == 1:
        return labels[0]
    if ensemble.link is Link.LOGISTIC:
        operator = ">=" if ensemble.second_wins_ties else ">"
        return f"CASE WHEN {sums[0]} {operator} 0 THEN {labels[1]} ELSE {labels[0]} END"
    if len(labels) == 2:
        return f"CASE WHEN {sums[1]} > {sums[0]} THEN {labels[1]} ELSE {labels[0]} END"
    branches = "".join(
        f"\n  WHEN {s} THEN {label}" for s, label in zip(sums[:-1], labels, strict=False)
    )
    return f"CASE {dialect.greatest}({', '.join(sums)}){branches}\n  ELSE {labels[-1]}\nEND"


def scores(ensemble: Ensemble, sums: Sequence[str], dialect: Dialect) -> list[str]:
    """`sums` should be names of columns, because each is used several times."""
    if ensemble.link is Link.MEAN:
        return list(sums)
    if ensemble.link is Link.LOGISTIC:
        return [f"1 / (1 + {_exp(sign + sums[0], dialect)})" for sign in ("", "-")]
    odds = (
        ["1" if other == own else _exp(f"{other} - {own}", dialect) for other in sums]
        for own in sums
    )
    return [f"1 / ({' + '.join(terms)})" for terms in odds]


def _exp(power: str, dialect: Dialect) -> str:
    """Held within `MAX_EXPONENT`, where a score is 0 or 1 already."""
    floor = -Ensemble.MAX_EXPONENT
    return f"exp(-{dialect.greatest}(-{dialect.greatest}({power}, {floor}), {floor}))"
