"""Learning to a volume, from a person's start, and to round thresholds."""

import random
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import reference

import treerules as tr
from treerules.model.conditions import Interval

SHARES = {"decline": 0.1, "refer": 0.05, "accept": None}
QUICK = {"cross_validate": False, "cv": 2}
FORMS = ["exclusive", "list"]
HEADER = """\
# Agreed with the committee.
treerules 2

target risk: "good", "bad"
{}
feature age: number
feature purpose: category {{"education"}}
feature duration: number, missing as 12
"""
ACTIONS = 'actions "block", "decline", "refer", "accept"\n'
STARTS = {
    "knock-outs": """in order:
        rule young: if age < 21.5 then {0}  # The law says so.
        rule study: if purpose = "education" then {1}
        otherwise: learn""",
    "first splits": """rule short: if duration <= 13 then learn
        rule long: if duration > 13 and (purpose != "education" or missing) then learn
        rule study: if duration > 13 and purpose = "education" then {0}""",
    "beside a rule": """rule young: if age < 21.5 then {0}
        otherwise others: learn""",
    "ordered": """in order:
        rule long: if duration > 20 then learn
        rule young: if age < 21.5 then {0}
        in any order:
        rule rest: always learn""",
}


@pytest.fixture(scope="module")
def table(data):
    return pd.read_csv(data / "credit.csv")


def rare_events(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(3), columns=list("abcd"))
    X["grade"], X["flag"] = rng.choice(list("ABCDE"), n_rows), rng.random(n_rows) < 0.3
    odds = X.a + X.b * (X.c > 0) + X.grade.map({"A": -1, "B": 0.3, "C": -0.2, "D": 0.5, "E": 1})
    X["y"] = (rng.random(n_rows) < 1 / (1 + np.exp(3.5 - odds - X.flag))).astype(int)
    X.loc[rng.random(n_rows) < 0.1, ["b", "grade"]] = None
    return X


def assert_counts_are_true(model, table, target):
    fired = [reference.the_rule(model.ruleset, row).name for row in table.to_dict("records")]
    counted = pd.crosstab(pd.Series(fired), table[target].to_numpy())
    counted = counted.reindex([rule.name for rule in model.ruleset.rules], fill_value=0)
    assert [list(r.counts) for r in model.ruleset.rules] == counted.reindex(
        columns=model.labels
    ).to_numpy().tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("max_rules", [None, 3, 8])
def test_the_riskiest_rules_get_each_action_within_its_share(table, form, max_rules):
    with pytest.warns(tr.Notice, match="took the rarer label, 'bad'"):
        model = tr.learn(
            table, target="risk", actions=SHARES, form=form, max_rules=max_rules, **QUICK
        )
    model = tr.parse(model.to_text())
    assert model.check().ok and model.n_rules <= (max_rules or 20)
    assert_counts_are_true(model, table, "risk")
    said = pd.Series(model.predict(table))
    for action in ("decline", "refer"):
        assert (said == action).mean() <= SHARES[action]
        assert max_rules == 3 or (said == action).mean() >= 0.85 * SHARES[action]
    rates = [
        [
            rule.counts[0] / sum(rule.counts)
            for rule in model.ruleset.rules
            if rule.outcome == action
        ]
        for action in SHARES
    ]
    in_order = [rate for own in rates for rate in sorted(own, reverse=True)]
    assert in_order == sorted(in_order, reverse=True)
    assert form == "exclusive" or model.ruleset.rules[-1].outcome == "accept"


def test_the_printed_catch_and_share_are_those_of_new_rows():
    options = {"event": 1, "actions": {"call": 0.1, "leave": None}, "max_rules": 8}
    model, fresh = tr.learn(rare_events(6000, 0), target="y", **options), rare_events(40_000, 1)
    is_called = model.predict(fresh) == "call"
    caught, flagged = model.training.validated.scores
    assert is_called.mean() == pytest.approx(0.1, abs=0.01) == flagged.value
    assert is_called[fresh.y == 1].mean() == pytest.approx(
        caught.value, abs=3 * caught.standard_error
    )
    assert caught.value > 2.5 * flagged.value
    assert f"{caught.value:.1%}" in model.summary()
    assert sum(model.feature_importances.values()) == pytest.approx(1)


def test_shares_are_of_the_weights_and_any_label_can_be_the_event(data):
    table = pd.read_csv(data / "penguins.csv")
    weights = np.where(table.island == "Dream", 5.0, 1.0)
    options = {"actions": {"tag": 0.2, "leave": None}, "sample_weight": weights, **QUICK}
    model = tr.learn(table, target="species", event="Chinstrap", **options)
    is_tagged = model.predict(table) == "tag"
    assert 0.17 <= np.average(is_tagged, weights=weights) <= 0.2
    assert (set(table.species[is_tagged]), len(model.labels)) == ({"Chinstrap"}, 3)
    with pytest.raises(tr.TreerulesError, match="which of the labels"):
        tr.learn(table, target="species", **options)


def test_rows_with_no_event_are_not_flagged_to_fill_a_share():
    table = {"x": range(1000), "y": [at >= 970 for at in range(1000)]}
    with pytest.warns(tr.Notice, match="takes 3.0% .* every event is caught already"):
        model = tr.learn(
            table, target="y", event=True, actions={"check": 0.2, "pass": None}, number=["x"]
        )
    assert (model.predict(table) == "check").tolist() == table["y"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--action decline=10 --action accept", "as 0.1 or 10% is"),
        ("--action decline=10%", "at least two actions"),
        ("--action decline --action accept", "only the last action has none"),
        ("--action a=60% --action b=50% --action c", "add up to 110%"),
        ("--action a=10% --action b=5%", "takes no share"),
        ("--action a=ten% --action b", "cannot read --action"),
        ("--action a=1% --action a=2% --action b", "twice"),
        ("--action a=1% --action b --class-weight balanced", "leave out class_weight"),
        ("--event bda", "did you mean 'bad'"),
        ("--step age=0", "above 0"),
        ("--step agee=5", "did you mean 'age'"),
        ("--step job=5", "only a number can have a step"),
        ("--monotone job=1", "--ordered"),
    ],
)
def test_a_wrong_request_is_named(cli, data, flags, message):
    done = cli("learn", data / "credit.csv", "--target", "risk", *flags.split())
    assert (done.code, done.out, message in done.err) == (2, "", True), done.err


@pytest.mark.parametrize("way", ["exclusive", "list", "actions", "actions in a list", "otherwise"])
@pytest.mark.parametrize("layout", STARTS)
def test_a_start_is_kept_on_every_row_and_the_rest_is_grown(table, layout, way):
    has_actions = way not in FORMS
    outcomes = ('"block" because "Too young"', '"decline"') if has_actions else ('"bad"', '"bad"')
    start = tr.parse(HEADER.format(ACTIONS * has_actions) + STARTS[layout].format(*outcomes))
    options = {"form": "list" if "list" in way else "exclusive", "otherwise": way == "otherwise"}
    options |= {"actions": SHARES} if has_actions else {}
    model = tr.parse(
        tr.learn(table, start=start, max_rules=9, steps={"age": 5}, **options, **QUICK).to_text()
    )
    assert not model.check().has_errors
    assert start.n_rules < model.n_rules <= 9
    assert model.labels == ("good", "bad") and model.to_text().startswith("# Agreed with")
    assert ("# The law" in model.to_text()) == (layout == "knock-outs")
    assert_counts_are_true(model, table, "risk")
    blank = dict.fromkeys(start.ruleset.feature_named)
    for row in reference.probe_rows(model.ruleset, random.Random(0), 20):
        old, new = (reference.the_rule(own.ruleset, blank | row) for own in (start, model))
        if old.is_to_learn:
            assert (
                new.name.startswith(old.name.replace("otherwise", "rest")) or new.name == old.name
            )
        else:
            assert (new.name, new.outcome, new.because) == (old.name, old.outcome, old.because)
    if has_actions:
        assert 0.085 <= (model.predict(table) == "decline").mean() <= 0.1


def test_a_budget_goes_to_the_rule_that_can_use_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"side": rng.random(2000) < 0.5, "x": rng.random(2000)})
    table["y"] = np.where(table.side, 10 * (table.x * 5).astype(int), table.x > 0.5) + 0.5
    start = tr.parse(
        "treerules 2 target y: number feature side: boolean, missing as false "
        "rule flat: if side = false then learn rule steep: if side = true then learn"
    )
    names = [
        [r.name for r in tr.learn(table, start=start, max_rules=n, **QUICK).ruleset.rules]
        for n in (6, 7)
    ]
    steep = [f"steep_{at}" for at in range(1, 6)]
    assert names == [["flat", *steep], ["flat_1", "flat_2", *steep]]


def test_one_rule_of_a_finished_model_is_regrown(cli, data, credit):
    Path("start.rules").write_text(
        credit.to_text().replace("treerules 1", "treerules 2").replace('"good" [85, 193]', "learn")
    )
    arguments = (
        "learn",
        data / "credit.csv",
        "--start",
        "start.rules",
        "--prune",
        "none",
        "--max-depth",
        2,
    )
    grown = tr.parse(cli(*arguments, "--objective", "scores").out)
    assert grown.n_rules > credit.n_rules
    changes = credit.diff(grown)
    assert {own.old_rule for own in changes.changes + changes.score_changes} == {"r2"}
    assert not grown.check().has_stale_counts
    assert "would be lost" in cli(*arguments, "-o", "start.rules").err
    assert "already has 6 rules" in cli(*arguments, "--max-rules", 5).err


def test_the_policies_of_a_start_bind_what_is_learned(table):
    def learned(policy, rules="otherwise: learn", **options):
        start = tr.parse(HEADER.format("") + policy + "\n" + rules, "start.rules")
        return tr.learn(table, start=start, **options, **QUICK)

    model = learned("policy fair: feature Checking_Status is not used")
    assert "checking_status" not in model.ruleset.feature_named
    rising = 'policy long: score of "bad" never falls as duration rises'
    assert learned(rising, STARTS["first splits"].format('"bad"')).check().policies_proved == (
        "long",
    )
    with pytest.raises(
        tr.RuleFileError, match=r"(?s)start.rules:9:1: .*policy old is broken.*'in order:'"
    ):
        learned('policy old: if age > 60 then never "bad"')
    only = learned("", STARTS["knock-outs"].format('"bad"', '"bad"'), ignore=["age", "duration"])
    tested = {c.feature for rule in only.ruleset.rules[2:] for c in rule.conditions}
    assert tested and tested.isdisjoint({"age", "duration"})
    with pytest.raises(tr.TreerulesError, match="has nothing to learn"):
        learned("", 'otherwise: "good"')


def test_what_a_start_leaves_impossible_is_said(table):
    rules = """in order: rule young: if age < 30 then "decline"
        rule none: if age > 200 then learn otherwise: learn"""
    with pytest.warns(tr.Notice) as caught:
        model = tr.learn(
            table, start=tr.parse(HEADER.format(ACTIONS) + rules), actions=SHARES, **QUICK
        )
    said = " ".join(str(own.message) for own in caught)
    assert "no row reaches rule 'none'" in said and "the file's own rules take that many" in said
    assert ((model.predict(table) == "decline") == (table.age < 30)).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"form": "list"},
        {"algorithm": "c45"},
        {"actions": SHARES},
        {"algorithm": "cart", "prune": "rep"},
    ],
    ids=str,
)
def test_thresholds_are_multiples_of_their_steps(options):
    table, steps = rare_events(1500, 2), {"a": 0.1, "b": 0.25, "c": 2}
    table["y"] |= table.a > 1.23
    model = tr.learn(table, target="y", steps=steps, **options, **QUICK)
    ends = [
        (Decimal(repr(end.position)), Decimal(repr(steps[c.feature])))
        for c in model.ruleset.distinct_conditions
        for end in ((c.low, c.high) if isinstance(c, Interval) and c.feature in steps else ())
        if end
    ]
    assert ends and all(position % step == 0 for position, step in ends)
    if "prune" not in options:
        assert_counts_are_true(model, table, "y")


@pytest.mark.parametrize(
    "options",
    [{}, {"form": "list"}, {"actions": SHARES}, {"actions": SHARES, "form": "list"}],
    ids=str,
)
def test_scores_rise_with_an_ordered_category(options):
    table, order = rare_events(3000, 3), list("ABCDE")
    constraints = {"monotonic_cst": {"grade": 1, "a": 1, "flag": 1}, "ordered": {"grade": order}}
    model = tr.parse(tr.learn(table, target="y", **constraints, **options, **QUICK).to_text())
    assert len(model.check().policies_proved) == 3
    assert "grade" in {feature.name for feature in model.ruleset.used_features}
    ladder = np.array([model.predict_proba(table.assign(grade=own))[:, 1] for own in order])
    assert (np.diff(ladder, axis=0) >= 0).all() and np.ptp(ladder, axis=0).any()


@pytest.mark.parametrize("actions", [None, SHARES], ids=["labels", "actions"])
def test_a_monotone_sign_is_the_events_only_if_that_is_given(table, actions):
    options = {"target": "risk", "actions": actions, **QUICK}
    old = tr.learn(table, monotonic_cst={"duration": -1}, **options)
    new = tr.learn(table, monotonic_cst={"duration": 1}, event="bad", **options)
    assert 'score of "good" never rises as duration' in old.to_text()
    assert 'score of "bad" never falls as duration' in new.to_text()
    assert old.ruleset.rules == new.ruleset.rules and new.check().ok
    assert "duration" in {feature.name for feature in new.ruleset.used_features}


@pytest.mark.parametrize(
    "options", [{"prune": "rep"}, {"early_stopping": True}, {"max_depth": 3}, {"max_conditions": 3}]
)
def test_a_share_is_kept_and_nearly_filled_under_other_limits(data, options):
    shares = {"decline": 0.1, "accept": None}
    model = tr.learn(
        data / "credit.csv", target="risk", actions=shares, cross_validate=False, **options
    )
    assert 0.08 <= np.mean(model.predict(data / "credit.csv") == "decline") <= 0.1


def test_actions_out_of_the_file_s_order_are_refused(data):
    table, shares = data / "credit.csv", {"decline": 0.1, "refer": 0.1, "accept": None}
    start = tr.learn(table, target="risk", actions=shares, cross_validate=False)
    start = tr.parse(str(start).replace('then "accept"', "then learn #"))
    with pytest.raises(tr.TreerulesError, match="the file's order"):
        tr.learn(table, start=start, actions={"refer": 0.1, "decline": 0.1, "accept": None})
