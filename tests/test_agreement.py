"""What you read is what runs: every form of a random ruleset against the naive reference."""

import random

import pytest
from support import reference
from support.artefacts import ALL_ENGINES, expected_answers, python_answers, run_sql, table_of
from support.random_rules import both_forms, either_ruleset, ladder, model_of

import treerules as tr


def case(seed):
    ruleset = either_ruleset(seed)
    return ruleset, model_of(ruleset), reference.probe_rows(ruleset, random.Random(seed), 8)


@pytest.mark.parametrize("seed", both_forms(60))
def test_predict_and_the_reparsed_file_agree_with_the_reference(seed):
    ruleset, model, rows = case(seed)
    reparsed = tr.parse(model.to_text())
    assert reparsed.ruleset == ruleset
    assert reparsed.to_text() == model.to_text()
    table, expected = table_of(ruleset.features, rows), expected_answers(ruleset, rows)
    labels = reparsed.predict(table, strict=False).tolist()
    assert [(label, type(label)) for label in labels] == [(e[0], type(e[0])) for e in expected]
    assert reparsed.apply(table, strict=False).tolist() == [e[1] for e in expected]
    if ruleset.target.labels:
        assert reparsed.predict_proba(table, strict=False).tolist() == [e[2:] for e in expected]


@pytest.mark.parametrize("seed", both_forms(40))
def test_python_agrees_with_the_reference(seed):
    ruleset, model, rows = case(seed)
    assert python_answers(model, rows) == expected_answers(ruleset, rows)


@pytest.mark.parametrize("style", ["fast", pytest.param("review", marks=pytest.mark.slow)])
@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_sql_agrees_with_the_reference(engine, style):
    for seed in both_forms(15 if engine == "spark" else 40):
        ruleset, model, rows = case(seed)
        rows, found = run_sql(engine, model, rows, style=style, probabilities=bool(model.labels))
        assert rows
        assert found == expected_answers(ruleset, rows), seed


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_a_model_500_deep_runs(engine):
    model = model_of(ladder(501))
    rows = [{f"x{at}": float(at == first) for at in range(500)} for first in (0, 1, 250, 499, 500)]
    if engine == "trino":
        with pytest.raises(tr.LimitError, match="trino can compile"):
            model.to_sql(engine)
    else:
        assert [row[0] for row in run_sql(engine, model, rows)[1]] == [0, 1, 250, 499, 500]
    assert [row[0] for row in python_answers(model, rows)] == [0, 1, 250, 499, 500]
