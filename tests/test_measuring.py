"""Gains, groups, swap sets and monitoring, against independent calculations."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import treerules as tr

SHARES = {"decline": 0.1, "refer": 0.1, "accept": None}


@pytest.fixture(scope="module")
def table(data):
    return pd.read_csv(data / "credit.csv")


@pytest.fixture(scope="module")
def strategy(table):
    options = {"actions": SHARES, "event": "bad", "cross_validate": False}
    return tr.parse(tr.learn(table[:600], target="risk", **options).to_text())


def psi(old, new):
    shares = pd.concat([pd.Series(own).value_counts(normalize=True) for own in (old, new)], axis=1)
    old, new = shares.fillna(0).clip(lower=1e-4).to_numpy().T
    return ((new - old) * np.log(new / old)).sum()


@pytest.mark.parametrize("kind", ["strategy", "credit"])
def test_the_gains_table_ks_and_gini(request, table, kind):
    model, new = request.getfixturevalue(kind), table[600:]
    result = model.evaluate(new, sums=["credit_amount"])
    is_bad, scores = (new.risk == "bad").to_numpy(), model.predict_proba(new)[:, 0]
    assert result["ks"] == pytest.approx(stats.ks_2samp(scores[is_bad], scores[~is_bad]).statistic)
    assert result["gini"] == pytest.approx(2 * roc_auc_score(is_bad, scores) - 1)
    rows = pd.DataFrame(
        {"rule": model.apply(new), "bad": is_bad, "score": scores, "lent": new.credit_amount}
    )
    wanted = (
        rows.assign(lost=rows.lent * rows.bad)
        .groupby("rule")
        .agg(
            n=("bad", "size"),
            events=("bad", "sum"),
            stored=("score", "first"),
            lent=("lent", "sum"),
            lost=("lost", "sum"),
        )
    )
    wanted = wanted.assign(rate=wanted.events / wanted.n).sort_values(
        ["stored", "rate"], ascending=False
    )
    found = result.to_frame().set_index("rule")
    assert found.index.tolist() == wanted.index.tolist()
    for column, values in {
        "n_rows": wanted.n,
        "observed": wanted.rate,
        "stored": wanted.stored,
        "lift": wanted.rate / is_bad.mean(),
        "cumulative_share": wanted.n.cumsum() / len(new),
        "cumulative_event_share": wanted.events.cumsum() / is_bad.sum(),
        "sums credit_amount": wanted.lent,
        "event_sums credit_amount": wanted.lost,
    }.items():
        assert found[column].tolist() == pytest.approx(values.tolist()), column
    assert ("the rarer label" in str(result)) == (kind == "credit")
    assert json.loads(json.dumps(result.to_dict()))["gains"][0]["rule"] == wanted.index[0]


def test_weights_count_as_rows_do(table, strategy):
    weights = np.arange(len(table)) % 3
    options = {"by": "housing", "sums": "age"}
    weighted = strategy.evaluate(table, sample_weight=weights, **options)
    repeated = strategy.evaluate(table.loc[table.index.repeat(weights)], **options)
    for one, other in zip(weighted.gains, repeated.gains, strict=True):
        # A row that counts twice tells no more than once, so its interval is the wider.
        assert one.high - one.low > other.high - other.low
        assert replace(one, low=other.low, high=other.high) == other
    assert weighted.groups == repeated.groups
    assert weighted.metrics == pytest.approx(repeated.metrics)


def test_groups_have_action_rates_and_an_impact_ratio(table, strategy):
    table = table.assign(
        housing=table.housing.mask(table.index < 30), risk=table.risk.mask(table.index % 7 == 0)
    )
    result, known = strategy.evaluate(table, by="housing"), table.dropna(subset="risk")
    rates = pd.crosstab(
        table.housing.fillna("-").to_numpy(), strategy.predict(table), normalize="index"
    )
    assert [own.group for own in result.groups] == ["for free", "own", "rent", None]
    for own in result.groups:
        assert own.rates == pytest.approx(rates.loc[own.group or "-"].to_dict())
        assert own.impact_ratio == pytest.approx(own.rates["accept"] / rates.accept.drop("-").max())
    assert result.groups[1].observed == pytest.approx(
        (known.risk[known.housing == "own"] == "bad").mean()
    )
    with pytest.raises(tr.LimitError, match="bands"):
        strategy.evaluate(pd.concat([table] * 2).assign(id=range(2000)), by="id")


def test_each_rule_of_a_regression_has_quantiles(table):
    model = tr.learn(table, target="credit_amount", max_rules=4, cross_validate=False)
    result = model.evaluate(table, by="job", sums=["age"])
    for rule in result.rules:
        own = table[model.apply(table) == rule.rule]
        assert rule.quantiles == pytest.approx(
            own.credit_amount.quantile(list(rule.quantiles)).to_dict()
        )
        assert rule.sums == {"age": own.age.sum()}
    assert [own.observed for own in result.groups] == pytest.approx(
        table.groupby("job").credit_amount.mean().tolist()
    )
    assert "90%" in str(result) and "90%" in model.report(table)


def test_swap_sets_have_the_event_rates_of_the_rows_with_an_outcome(table, strategy):
    new = tr.learn(
        table, target="risk", actions=SHARES, event="bad", form="list", cross_validate=False
    )
    table = table.assign(risk=table.risk.mask(table.index % 5 == 0))
    result, bad = strategy.diff(new, table), table.risk.map({"bad": 1, "good": 0})
    wanted = bad.groupby([strategy.predict(table), new.predict(table)]).agg(
        ["size", "count", "mean"]
    )
    found = {
        (m.old, m.new): [m.n_rows, m.n_known, m.observed] for m in result.moves + result.unmoved
    }
    assert found.keys() == set(wanted.index) and all(m.old != m.new for m in result.moves)
    for pair, figures in found.items():
        assert figures == pytest.approx(wanted.loc[pair].tolist())
    assert f'of which {result.moves[0].observed:.1%} are "bad"' in str(result)
    assert strategy.diff(new, table.drop(columns="risk")).moves[0].observed is None
    with pytest.warns(tr.Notice, match="outcomes are not compared"):
        assert (
            strategy.diff(new, table.assign(risk="pending")).moves[0].n_rows
            == result.moves[0].n_rows
        )


def test_psi_by_rule_and_by_action(cli, table, strategy):
    old, later = table[:600], table[600:].drop(columns="risk")
    later = later.assign(duration=later.duration * 2, checking_status="<0")
    result = strategy.monitor(later)
    assert result.psi == pytest.approx(psi(strategy.apply(old), strategy.apply(later)))
    assert result.decision_psi == pytest.approx(psi(strategy.predict(old), strategy.predict(later)))
    assert result.is_unstable and result.decisions[0].drifted
    assert strategy.monitor(later, baseline=old) == result
    strategy.save("m.rules")
    later.to_csv("later.csv", index=False)
    table[600:].to_csv("same.csv", index=False)
    assert [cli("monitor", "m.rules", name).code for name in ("same.csv", "later.csv")] == [0, 1]
    assert json.loads(cli("monitor", "m.rules", "later.csv", "--json").out)["psi"] == result.psi
    assert "Drifted" in cli("report", "m.rules", "--data", "later.csv").out
    Path("m.rules").write_text(strategy.to_text().replace("missing as 18", "missing as 19"))
    assert "stale" in cli("monitor", "m.rules", "later.csv").err


@pytest.mark.parametrize("n_rows", [30, 300, 3000])
def test_samples_of_one_population_seldom_raise_an_alarm(table, credit, n_rows):
    samples = (table.sample(n_rows, replace=True, random_state=seed) for seed in range(100))
    assert sum(not credit.monitor(own).ok for own in samples) <= 3


def test_the_file_keeps_the_rates_of_missing_and_unlisted_values(table):
    def with_gaps(every):
        return table.assign(duration=table.duration.mask(table.index % every == 0))

    model = tr.parse(
        tr.learn(with_gaps(10), target="risk", features=["duration", "checking_status"]).to_text()
    )
    assert "feature duration: number  # 10% missing\n" in model.to_text()
    assert model.monitor(with_gaps(11)).ok
    unseen = table.checking_status.mask(table.index < 40, "closed")
    duration, status = model.monitor(with_gaps(4).assign(checking_status=unseen)).features
    assert (status.unseen, status.stored_unseen, status.drifted) == (0.04, 0, True)
    assert (duration.missing, duration.stored_missing, duration.drifted) == (0.25, 0.1, True)
    noted = tr.parse(model.to_text().replace("10% missing", "10% missing; in months"))
    assert "# 25% missing; in months\n" in noted.recount(with_gaps(4)).to_text()
    assert "number  # in months\n" in noted.recount(table).to_text()
    assert noted.fingerprint == model.fingerprint


def test_the_report_leads_with_what_is_done_and_caught(data, table, strategy, credit):
    html, declined = (
        strategy.report(data / "credit.csv", by="job"),
        strategy.predict(table) == "decline",
    )
    caught = declined[table.risk == "bad"].mean()
    assert (
        f"{declined.mean():.1%} get &#34;decline&#34;</strong>, and they hold {caught:.1%}" in html
    )
    assert "Data: <strong>credit.csv</strong>" in html and "Accuracy" not in html
    marks = [
        "What it does",
        "Gains chart",
        "Impact ratio",
        "Stability chart",
        "<h2>Checks",
        "Signature",
    ]
    assert [html.index(mark) for mark in marks] == sorted(map(html.index, marks))
    assert "counted in the rule file" in strategy.report()
    assert "the rarer label" in credit.report(table, name="March")


def test_the_scale_of_weights_changes_no_interval_and_no_alarm(table, strategy):
    plain, stable = strategy.evaluate(table[600:]), strategy.monitor(table[600:])
    for scale in (0.001, 1000):
        weights = np.full(400, scale)
        found = strategy.evaluate(table[600:], sample_weight=weights)
        assert [own.low for own in found.gains] == pytest.approx([own.low for own in plain.gains])
        assert strategy.monitor(table[600:], sample_weight=weights).ok == stable.ok


def test_declined_rows_have_no_outcome_but_keep_their_share(table, strategy):
    is_declined = strategy.predict(table) == "decline"
    found = strategy.evaluate(table.assign(risk=table.risk.mask(is_declined))).to_dict()[
        "decisions"
    ][0]
    assert (found["outcome"], found["observed"]) == ("decline", None)
    assert found["share"] == pytest.approx(is_declined.mean())
    rates = {own.group: own.rates for own in strategy.monitor(table, by="housing").groups}
    assert rates["rent"]["decline"] == pytest.approx(is_declined[table.housing == "rent"].mean())
