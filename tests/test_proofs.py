"""What people sign: policies, diffs, and the evidence printed beside rules."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import treerules as tr
from treerules.model.language import writer

BY_SEX = """treerules 1
target y: "no", "yes"
feature sex: category {"f", "m"}, missing as "f", other as missing
POLICY
rule a: if sex = "f" then "no" [9, 1]
rule b: if sex = "m" then "yes" [45, 55]
"""


def with_policy(policy):
    return tr.parse(BY_SEX.replace("POLICY", policy), "m.rules")


@pytest.mark.parametrize(
    ("name", "kind"),
    [("Sex", "policy"), ("` SEX `", "policy"), ("sexe", "near_miss"), ("sxe", "near_miss")],
)
def test_a_policy_is_not_proved_by_misspelling_its_feature(name, kind):
    result = with_policy(f"policy fair: feature {name} is not used").check()
    assert ([finding.kind for finding in result.findings], result.policies_proved) == ([kind], ())


def test_a_feature_that_is_really_absent_is_proved_unused():
    for policy in ("", "feature sect: number "):
        name = "sect" if policy else "race"
        result = with_policy(f"{policy}policy fair: feature {name} is not used").check()
        assert result.ok and result.policies_proved == ("fair",)


@pytest.mark.parametrize("policy", ['if sex = "m" then never "yes"', "feature Sex is not used"])
def test_a_file_that_breaks_its_policy_does_not_run(cli, policy):
    Path("m.rules").write_text(with_policy(f"policy fair: {policy}").to_text())
    Path("t.csv").write_text("sex,y\nm,no\n")
    for line in ("predict m.rules t.csv", "verify m.rules", "export m.rules --to sql"):
        done = cli(*line.split())
        assert (done.code, done.out) == (2, "") and "policy fair is broken" in done.err
    with pytest.raises(tr.RuleFileError, match="is broken"):
        tr.load("m.rules").to_python()
    report = cli("report", "m.rules", "--data", "t.csv").out
    assert "is broken" in report and "CASE" not in report
    assert (cli("check", "m.rules").code, cli("diff", "m.rules", "m.rules").code) == (1, 0)


@pytest.mark.parametrize("deleted", [r" \[45, 55\]", r" \[\d+, \d+\]"])
def test_deleting_counts_is_a_change_of_scores(deleted):
    model = with_policy("")
    changes = model.diff(tr.parse(re.sub(deleted, "", model.to_text()))).score_changes
    assert ({"no": 0.45, "yes": 0.55}, {"yes": 1}) in [(c.old, c.new) for c in changes]
    assert not model.diff(tr.parse(tr.from_sql(model.to_sql()).to_text())).score_changes


def test_counts_are_marked_stale_once_a_condition_moves(cli, credit, data):
    def marks(text):
        Path("m.rules").write_text(text)
        exports = [f"export m.rules --to {form}" for form in ("csv", "markdown")]
        shown = [cli(*line.split()).out for line in ("report m.rules", "check m.rules", *exports)]
        shown.append(cli("predict", "m.rules", data / "credit.csv").err)
        document = json.loads(cli("export", "m.rules", "--to", "json").out)
        return {*("stale" in text for text in shown), document["stale_counts"]}

    text = credit.to_text()
    moved = re.sub(r"(duration [<>]=?) \d+", r"\1 7", text)
    assert marks(text) == marks(text.replace("rule r1:", "rule first:")) == {False}
    assert marks(tr.parse(text).simplify("labels", otherwise=True).to_text()) == {False}
    assert marks(tr.parse(moved).simplify().to_text()) == marks(moved) == {True}
    cli("evaluate", "m.rules", data / "credit.csv", "--update")
    assert marks(Path("m.rules").read_text()) == {False}


def test_update_prints_the_metrics_of_the_file_it_wrote(cli):
    Path("m.rules").write_text(with_policy("").to_text())
    Path("t.csv").write_text("sex,y\nm,no\nm,no\nm,yes\nf,yes\nf,yes\nf,no\n")
    for options, accuracy in ((["--update"], 1 / 3), (["--update", "--refit"], 2 / 3)):
        printed = json.loads(cli("evaluate", "m.rules", "t.csv", "--json", *options).out)
        assert printed["metrics"] == tr.load("m.rules").evaluate("t.csv").metrics
        assert printed["metrics"]["accuracy"] == pytest.approx(accuracy)


def test_refitting_gives_means_but_never_breaks_a_policy():
    text = "treerules 1 target y: number feature x: number, missing as 0\n"
    text += "rule a: if x <= 1 then 1 rule b: if 1 < x <= 5 then 2 rule c: if x > 5 then 30\n"
    table = {"x": [0, 1, 2], "y": [10, 13, 7.5]}
    assert [r.outcome for r in tr.parse(text).recount(table, refit=True).ruleset.rules] == [
        11.5,
        7.5,
        30,
    ]
    with pytest.raises(tr.RuleFileError, match="policy up is broken"):
        tr.parse(text + "policy up: prediction never falls as x rises").recount(table, refit=True)


def test_weighted_scores_say_so_beside_the_observed_rate(cli, data):
    model = tr.learn(data / "credit.csv", target="risk", class_weight="balanced", max_rules=2)
    model.save("m.rules")
    rate = model.ruleset.rules[0].counts[0] / sum(model.ruleset.rules[0].counts)
    row = next(csv.DictReader(io.StringIO(model.to_csv())))
    assert float(row["rate_bad"]) == rate < float(row["p_bad"]) and "weighted" in row["note"]
    done = cli("predict", "m.rules", data / "credit.csv", "--probabilities")
    scored = pd.read_csv(io.StringIO(done.out))
    assert "class-weighted" in done.err and scored.rate_bad.mean() == pytest.approx(0.3)
    for text in (model.report(), model.to_python(), model.to_sql(table="t", probabilities=True)):
        assert "class-weighted" in text
    assert model.verify().ok


def test_whatever_save_writes_load_opens(tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = tr.from_model(RandomForestRegressor(2, random_state=0).fit(X, X[:, 0]))
    for limit, least in (("MAX_FILE_BYTES", len(model.to_text())), ("MAX_RULES", model.n_rules)):
        monkeypatch.setattr(writer, limit, least - 1)
        with pytest.raises(tr.LimitError, match="distill"):
            model.save(tmp_path / "m.rules")
        assert not list(tmp_path.iterdir())
        monkeypatch.undo()


def test_escape_codes_in_a_comment_do_not_reach_the_terminal():
    text = with_policy("# a\x1b[2J\tb\u202e").to_text()
    assert "# a\\u001b[2J\tb\\u202e\n" in text and tr.parse(text).to_text() == text


def test_long_integers_in_sql_are_exact_or_refused():
    case = "CASE WHEN id {} THEN 'a' ELSE 'b' END"
    model = tr.from_sql(case.format("IN (1234567890123456789, 5)"))
    ids = [1234567890123456789, 1234567890123456788, 5]
    assert tr.parse(model.to_text()).predict({"id": ids}).tolist() == list("aba")
    assert model.verify().ok
    for test in (
        "> 1234567890123456789",
        "= 123456789012345678901234",
        "IN (9007199254740993, 0.5)",
    ):
        with pytest.raises(tr.TreerulesError, match="from its neighbours"):
            tr.from_sql(case.format(test))
