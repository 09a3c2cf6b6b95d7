"""`event`, `actions` and `because`, from the rule file to every target."""

import csv
import io
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import reference
from support.artefacts import ALL_ENGINES, engine_url, expected_answers, run_sql, table_of
from support.random_rules import as_strategy, both_forms, either_ruleset, model_of

import treerules as tr
from treerules.exporters.code.python_runner import run_python
from treerules.model.policies import MonotonePolicy

TEXT = (Path(__file__).parent / "formats" / "2-strategy.rules").read_text()
ROWS = [
    {"staff": False, "arrears": 2, "rate": 1},
    {"staff": True, "arrears": 2, "rate": 1},
    {"staff": None, "arrears": None, "rate": 19},
]
POLICY = "CASE WHEN duration > 36 THEN 'stop' WHEN age < 23 THEN 'ask' ELSE 'go' END"


def strategy(seed, **options):
    actions = [("stop", "it's", "go"), (3, 1, 2), (True, False)][seed % 3]
    return as_strategy(either_ruleset(seed, labels=actions, **options), seed)


def with_reasons(ruleset, rows):
    answers = expected_answers(ruleset, rows)
    reasons = (reference.the_rule(ruleset, row).because for row in rows)
    return [[*own[:2], reason, *own[2:]] for own, reason in zip(answers, reasons, strict=True)]


def test_a_minority_of_events_may_be_declined(cli):
    model = tr.parse(TEXT)
    assert (model.check().ok, model.check().policies_proved) == (True, ("loyal", "by_grade"))
    assert model.predict(ROWS).tolist() == ["decline", "accept", "refer"]
    assert model.reasons(ROWS).tolist() == ["An account is in arrears", None, None]
    assert model.predict_proba(ROWS)[0] == pytest.approx([61 / 301, 240 / 301])
    explained = model.explain(ROWS[0], to="accept")
    assert (explained.because, explained.change.outcome) == ("An account is in arrears", "accept")
    assert "0.2026" in model.to_sql(output="probability")
    assert model.to_frame()["event_rate"][1] == 61 / 301
    assert json.loads(model.to_json())["rules"][1]["reason"] == "An account is in arrears"
    Path("m.rules").write_text(TEXT)
    pd.DataFrame(ROWS).to_csv("rows.csv", index=False)
    first = next(
        csv.DictReader(io.StringIO(cli("predict", "m.rules", "rows.csv", "--reasons").out))
    )
    assert (first["prediction"], first["reason"]) == ("decline", "An account is in arrears")
    assert "arrears = 2" in first["facts"]


@pytest.mark.parametrize("seed", both_forms(6))
def test_a_strategy_survives_its_file_python_and_simplifying(seed):
    ruleset = strategy(seed)
    model, rows = (
        tr.parse(model_of(ruleset).to_text()),
        reference.probe_rows(ruleset, random.Random(seed), 5),
    )
    assert model.ruleset == ruleset
    found = run_python(model.to_python(), table_of(model.features, rows))
    answers = zip(
        found["predict"], found["rule"], found["reason"], found["predict_proba"], strict=True
    )
    assert [[*own, *scores.values()] for *own, scores in answers] == with_reasons(ruleset, rows)
    for keep, form in (("labels", "list"), ("scores", "exclusive"), ("labels", None)):
        simpler = model.simplify(keep, form=form)
        assert not (changes := model.diff(simpler)).changes + changes.reason_changes
        assert keep == "labels" or not changes.score_changes
        for row in rows:
            old, new = (reference.the_rule(own, row) for own in (ruleset, simpler.ruleset))
            assert (old.outcome, old.because) == (new.outcome, new.because)


@pytest.mark.parametrize("engine", ALL_ENGINES)
@pytest.mark.parametrize("seed", [0, 1, 1000, 1002])
def test_sql_gives_actions_reasons_and_null_for_no_score(engine, seed):
    ruleset = strategy(seed, names=list("abcdefgh"))
    model, rows = model_of(ruleset), reference.probe_rows(ruleset, random.Random(seed), 5)
    rows, found = run_sql(engine, model, rows, probabilities=True)
    assert found == with_reasons(ruleset, rows)
    assert model.verify(engine_url(engine)).ok


def test_verify_and_diff_see_a_changed_reason(tmp_path):
    model, edited = tr.parse(TEXT), tr.parse(TEXT.replace("An account", "A loan"))
    assert model.fingerprint != edited.fingerprint
    (change,) = (result := model.diff(edited)).reason_changes
    assert (result.equivalent, change.new_rule, change.new) == (
        True,
        "in_arrears",
        "A loan is in arrears",
    )
    assert "The reason changes" in str(result)
    for name, code in (("m.sql", edited.to_sql(table="t")), ("m.py", edited.to_python())):
        (tmp_path / name).write_text(code)
        assert model.verify(against=tmp_path / name).runs[0].mismatches[0].output == "reason"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("treerules 2", "treerules 1", "4:1: this needs format 2"),
        ('event "bad"', 'event "bda"', "4:7: unknown label .*did you mean 'bad'"),
        ('event "bad"', 'event "bad" event "good"', "given twice"),
        ('then "refer"', 'then "bad"', 'unknown action "bad"; the header declares "decline"'),
        ('never "decline"', 'never "bad"', "unknown action"),
        ('"refer", "accept"', '"refer", "refer"', "listed twice"),
        ('"bad", "good"', "number", "a number target has no event"),
        ('"An account is in arrears"', '" "', "the reason is empty"),
        ('then "decline" because', "then learn because", "has no reason"),
        ('then "refer"', "then learn", "20:1: rule 'dear' says 'learn'.*learn --start"),
        ('"refer" [80, 520]', '"refer"', "by_grade is undecided.*dear has no counts"),
        ('true then "accept"', 'true then "decline"', "policy loyal is broken"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(tr.RuleFileError, match=message):
        tr.parse(TEXT.replace(old, new)).to_sql()


def test_a_file_with_rules_to_learn_is_checked_and_formatted_but_proves_nothing():
    text = TEXT.replace('"refer" [80, 520]', "learn").replace('"accept" [3, 410]', "learn")
    result = tr.parse(text).check()
    assert (result.ok, result.to_learn, result.policies_proved) == (True, ("own_staff", "dear"), ())
    assert tr.parse(text).to_text() == text
    assert tr.parse(text.replace("rate > 18", "rate > 17")).check().has_errors


@pytest.mark.parametrize("seed", both_forms(25))
def test_a_monotone_policy_on_categories_is_checked_as_brute_force_would(seed):
    ruleset = either_ruleset(seed, small=True, labels=())
    for feature in (own for own in ruleset.features if not own.is_ordered):
        policy = MonotonePolicy("rising", feature.name, None, rising=True)
        ladders = (
            [
                reference.the_rule(ruleset, row | {feature.name: own}).outcome
                for own in feature.categories
            ]
            for row in reference.every_row(ruleset)
        )
        result = tr.parse(model_of(replace(ruleset, policies=(policy,))).to_text()).check()
        assert bool(result.policies_proved) == all(own == sorted(own) for own in ladders)
        for found in (own for own in result.findings if own.kind == "policy"):
            low, high = (reference.the_rule(ruleset, own) for own in (found.row, found.other_row))
            assert low.outcome > high.outcome


def test_a_handwritten_policy_is_given_actions_and_measured(data, cli):
    table = pd.read_csv(data / "credit.csv")
    Path("policy.sql").write_text(POLICY)
    model = tr.parse(cli("import", "policy.sql", "--observed", "risk=bad,good").out)
    assert model.target.actions == ("stop", "ask", "go")
    assert np.isnan(model.predict_proba(table)).all()
    result, stopped = model.evaluate(table), table.risk[table.duration > 36]
    assert (result.event, result.is_event_assumed) == ("bad", True)
    assert (result.decisions[0].n_rows, result.decisions[0].observed) == (
        len(stopped),
        (stopped == "bad").mean(),
    )
    assert "accuracy" not in result.metrics
    counted = model.recount(table, refit=True)
    assert counted.check().ok and counted.diff(model).equivalent
    assert counted.diff(tr.from_sql(counted.to_sql(), like=counted)).notes == ()
    with pytest.raises(tr.DataError, match="declare them as 'actions'"):
        tr.from_sql(POLICY).evaluate(table, "risk")
    with pytest.raises(tr.TreerulesError, match="two or more labels"):
        tr.from_sql(POLICY, observed={"risk": "bad"})
