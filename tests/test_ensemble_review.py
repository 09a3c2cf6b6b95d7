"""Reviewing ensembles: contributions, policies, diffs and reports."""

import itertools
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from support import reference
from support.random_rules import either_ruleset

import treerules as tr
from treerules.model.features import Target
from treerules.model.links import Link, LinkKind
from treerules.model.policies import MonotonePolicy, OutcomePolicy, UnusedPolicy
from treerules.model.rule_model import Header, Member, RuleModel

NUMBERS = ["duration", "credit_amount", "age", "installment_commitment"]
LINKS = [
    (LinkKind.SUM, ()),
    (LinkKind.LOGISTIC, ("no", "yes")),
    (LinkKind.SOFTMAX, ("a", "b", "c")),
    (LinkKind.MEAN, ("a", "b", "c")),
]


def ensemble(seed, policies=()):
    (kind, labels), rng, members = LINKS[seed % 4], random.Random(seed), []
    target = Target("y", labels)
    own = kind.member_target(target)
    for at in range(3):
        options = {"features_seed": seed, "small": True, "labels": own.labels, "names": list("uvw")}
        ruleset = either_ruleset(seed + 7 * at + 1000 * (at == 1), **options)
        rules = [
            r if own.labels else replace(r, outcome=rng.randint(-4, 4) / 2) for r in ruleset.rules
        ]
        label = labels[at] if kind.members_name_a_label else None
        members.append(Member(replace(ruleset, target=own, rules=tuple(rules)), f"m{at}", label))
    link = Link(kind, (0.25,) * kind.n_totals(target))
    model = RuleModel(Header(target, ruleset.features, policies), tuple(members), link)
    return tr.parse(tr.Model(model).to_text())


def total(model, row, label):
    """On the scale of the contributions, by the naive evaluator."""
    content, found = model.content, 0.25
    for member in content.members:
        rule = reference.the_rule(member.ruleset, row)
        if member.ruleset.target.labels:
            found += reference.scores(rule, model.target)[model.labels.index(label)]
        elif member.label in (None, label):
            found += rule.outcome
    return found / 3 if content.link.kind is LinkKind.MEAN else -found if label == "no" else found


@pytest.fixture(scope="module")
def table(data):
    return pd.read_csv(data / "credit.csv")


@pytest.fixture(scope="module")
def booster(table):
    fitted = GradientBoostingClassifier(n_estimators=20, random_state=0).fit(
        table[NUMBERS], table.risk
    )
    return tr.from_model(fitted, target="risk")


@pytest.mark.parametrize("seed", range(8))
def test_contributions_are_shapley_values(seed):
    model, rng = ensemble(seed), random.Random(seed)
    every = [
        row
        for row in reference.every_row(*model.content.rulesets)
        if all(v == v for v in row.values())
    ]
    rows, background = rng.sample(every, 3), rng.sample(every, 4)
    label = rng.choice(model.labels or [None])
    result, names = model.contributions(rows, background, label=label, strict=False), list(rows[0])

    def worth(row, known):
        choices = [[row[n]] if n in known else [own[n] for own in background] for n in names]
        return np.mean(
            [
                total(model, dict(zip(names, v, strict=True)), label)
                for v in itertools.product(*choices)
            ]
        )

    for row, base, values in zip(rows, result.base, result.values, strict=True):
        assert base + values.sum() == pytest.approx(total(model, row, label))
        for name, value in zip(result.features, values, strict=True):
            before = [order[: order.index(name)] for order in itertools.permutations(names)]
            added = [worth(row, {*own, name}) - worth(row, own) for own in before]
            assert value == pytest.approx(np.mean(added), abs=1e-12)


@pytest.mark.parametrize("seed", range(24))
def test_a_policy_is_proved_only_if_true_and_broken_only_by_a_row(seed):
    plain, rng = ensemble(seed), random.Random(seed)
    rulesets, feature = plain.content.rulesets, rng.choice(plain.features)
    rows, label = reference.every_row(*rulesets), rng.choice(plain.labels or [None])
    scope = rng.choice([r.conditions for own in rulesets for r in own.rules if r.conditions])
    claimed, never = label or rng.choice([0.25, 1.25, 99.0]), rng.random() < 0.6
    rising = MonotonePolicy("rising", feature.name, label, rising=True)
    model = ensemble(
        seed,
        (
            OutcomePolicy("outcome", scope, claimed, never),
            rising,
            UnusedPolicy("unused", feature.name),
        ),
    )

    def levels(some):
        return (
            plain.predict_proba(some, strict=False)
            if label
            else plain.predict(some, strict=False)[:, None]
        )

    values = reference.domains(*rulesets)[feature.name]
    ranked = (
        [v for v in values if v is not None and v == v]
        if feature.is_ordered
        else feature.categories
    )
    column = plain.labels.index(label) if label else 0
    ladder = np.array(
        [levels([row | {feature.name: own} for row in rows])[:, column] for own in ranked]
    )
    swept = np.array([levels([row | {feature.name: own} for row in rows]) for own in values])
    inside = [row for row in rows if reference.meets(scope, rulesets[0], row)]
    holds = {
        "outcome": not inside or ((plain.predict(inside, strict=False) == claimed) != never).all(),
        "rising": (np.diff(ladder, axis=0) >= -1e-12).all(),
        "unused": np.ptp(swept, axis=0).max() < 1e-12,
    }
    result = model.check()
    broken = {own.message.split()[1]: own for own in result.findings if own.kind == "policy"}
    assert all(holds[name] for name in result.policies_proved)
    assert broken.keys() == {name for name in holds if not holds[name]}
    if found := broken.get("rising"):
        before, after = levels([found.row, found.other_row])[:, column]
        assert before > after
    if found := broken.get("outcome"):
        assert (plain.predict([found.row], strict=False)[0] == claimed) == never
    if len(result.policies_proved) < 3:
        with pytest.raises(tr.RuleFileError, match="policy"):
            model.to_sql()


def test_members_that_cancel_leave_a_policy_undecided_and_those_that_agree_prove_it():
    text = """treerules 2 target y: number feature x: number, missing as 0
        policy up: prediction never falls as x rises policy low: if x > 0 then never 9
        ensemble: sum
        member one: rule a: if x <= 0 then 0 rule b: if x > 0 then 2
        member two: rule a: if x <= 0 then 0 rule b: if x > 0 then {}"""
    proved, undecided, broken = (tr.parse(text.format(value)).check() for value in (1, -1, -3))
    assert (proved.ok, proved.policies_proved) == (True, ("up", "low"))
    assert [own.kind for own in undecided.findings + broken.findings] == ["unproved", "policy"]


def test_a_search_breaks_a_policy_of_a_real_booster(booster):
    policy = 'policy up: score of "bad" never falls as age rises\nensemble:'
    text = booster.to_text().replace("treerules 1", "treerules 2").replace("ensemble:", policy)
    (found,) = tr.parse(text).check().findings
    before, after = booster.predict_proba([found.row, found.other_row])[:, 0]
    assert before > after and found.row["age"] < found.other_row["age"]


def test_a_diff_on_data_finds_where_two_ensembles_part(table, booster):
    member = "\nmember extra:\nrule a: if age <= 25 and duration > 12 then -1.5\notherwise: 0\n"
    other = tr.parse(booster.to_text() + member)
    result, flips = booster.diff(other, table), booster.predict(table) != other.predict(table)
    shifts = (other.predict_proba(table) - booster.predict_proba(table))[:, 0]
    assert (result.equivalent, result.scored) == (False, "bad")
    assert (result.mean_shift, result.largest_shift) == pytest.approx((shifts.mean(), shifts.max()))
    (move,) = result.moves
    assert (move.n_rows, move.observed) == (flips.sum(), (table.risk[flips] == "bad").mean())
    assert "age <= 25" in result.disagreements[0].conditions
    assert sum(own.n_flipped for own in result.disagreements) > 0.8 * flips.sum()
    assert "They disagree most" in str(result)
    assert "Where they disagree most" in other.report(table, against=booster)
    assert booster.diff(booster, table).equivalent
    assert booster.diff(other, table[table.age > 25]).equivalent is None
    with pytest.raises(tr.TreerulesError, match="give a table"):
        booster.diff(other)


def test_an_ensemble_has_gains_by_tenths_importances_and_a_monitor(table, booster, credit):
    result, scores = booster.evaluate(table), booster.predict_proba(table)[:, 0]
    is_bad = (table.risk == "bad").to_numpy()
    assert result["ks"] == pytest.approx(stats.ks_2samp(scores[is_bad], scores[~is_bad]).statistic)
    top = scores > np.quantile(scores, 0.9, method="inverted_cdf")
    assert (result.gains[0].n_rows, result.gains[0].n_events) == (top.sum(), is_bad[top].sum())
    sizes = booster.contributions(table).to_frame().drop(columns=["base", "label"]).abs().mean()
    assert booster.importances(table).shares == pytest.approx((sizes / sizes.sum()).to_dict())
    assert booster.monitor(table[500:], baseline=table[:500]).ok
    assert booster.monitor(table.assign(duration=48), baseline=table).is_unstable
    assert booster.diff(credit, table).moves
    assert all(part in booster.report(table) for part in ("Gains chart", "What it depends on"))
    own = credit.contributions(table, label="bad")
    assert own.base + own.values.sum(axis=1) == pytest.approx(credit.predict_proba(table)[:, 0])


def test_the_commands_take_an_ensemble_for_a_number(cli, data, table):
    for name, size in (("old", 5), ("new", 10)):
        fitted = GradientBoostingRegressor(n_estimators=size).fit(
            table[NUMBERS[1:]], table.duration
        )
        tr.from_model(fitted, target="duration").save(f"{name}.rules")
    rows = data / "credit.csv"
    assert "credit_amount" in cli("explain", "new.rules", rows, "--row", 2).out.splitlines()[4]
    assert cli("importances", "new.rules", rows).out.splitlines()[2].startswith("credit_amount")
    assert "The prediction shifts by" in cli("diff", "old.rules", "new.rules", "--data", rows).out
    assert "above" in cli("evaluate", "new.rules", rows).out
    assert cli("report", "new.rules", "--data", rows, "--against", "old.rules").code == 0
    assert "--baseline" in cli("monitor", "new.rules", rows).err
    cli("predict", "new.rules", rows, "--contributions", rows, "-o", "out.csv")
    out = pd.read_csv(Path("out.csv"))
    assert math.isclose(
        (out.base + out.filter(like="from_").sum(axis=1) - out.prediction).abs().max(),
        0,
        abs_tol=1e-9,
    )
