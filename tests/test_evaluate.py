import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import treerules as tr


@pytest.mark.parametrize(("name", "target"), [("credit", "risk"), ("penguins", "species")])
def test_metrics_for_labels_are_scikit_learns(data, name, target):
    table = pd.read_csv(data / f"{name}.csv")
    model = tr.learn(table[::2], target=target)
    result, scores, truth = model.evaluate(table), model.predict_proba(table), table[target]
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, model.predict(table)))
    assert result["log_loss"] == pytest.approx(metrics.log_loss(truth, scores))
    assert result["auc"] == pytest.approx(
        metrics.roc_auc_score(
            truth, scores[:, 1] if name == "credit" else scores, multi_class="ovr"
        )
    )
    assert result.confusion == metrics.confusion_matrix(truth, model.predict(table)).tolist()
    for rule in result.rules:
        hits = truth[model.apply(table) == rule.rule] == rule.outcome
        assert (rule.low, rule.high) == pytest.approx(
            binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
        )
        assert rule.lift == pytest.approx(hits.mean() / (truth == rule.outcome).mean())


def test_metrics_for_numbers_are_scikit_learns(data):
    table = pd.read_csv(data / "penguins.csv").dropna(subset="body_mass_g")
    model, weights = tr.learn(table, target="body_mass_g"), np.arange(len(table))
    pair = table.body_mass_g, model.predict(table)
    peers = (metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error)
    result = model.evaluate(table, sample_weight=weights)
    assert list(result.metrics.values()) == pytest.approx(
        [peer(*pair, sample_weight=weights) for peer in peers]
    )
    assert "rmse" in str(result)


def test_drift_and_unseen_values_are_reported(data, credit):
    table = pd.read_csv(data / "credit.csv")
    assert not any(rule.drifted for rule in credit.evaluate(table).rules)
    fired = credit.apply(table)
    table.loc[fired == "r2", "risk"] = np.where(table.risk[fired == "r2"] == "good", "bad", "good")
    table.loc[:2, "checking_status"] = ["new", None, None]
    result = credit.evaluate(table)
    assert [rule.rule for rule in result.rules if rule.drifted] == ["r2"]
    assert (result.features[0].n_missing, result.features[0].n_unseen) == (2, 1)


def test_rules_as_tables_keep_text_as_text(churn):
    model = tr.parse(
        'treerules 1 target y: "=cmd()", "<b>|" feature x: number rule `@a`: if -5 < x <= 1 '
        'then "=cmd()" otherwise: "<b>|"'
    )
    assert list(csv.reader(io.StringIO(model.to_csv())))[1][:3] == [
        "'@a",
        "'-5 < x <= 1",
        "'=cmd()",
    ]
    assert "| otherwise | otherwise | \\<b>\\| |" in model.to_markdown()
    assert json.loads(model.to_json())["rules"][0]["conditions"][0]["low"] == {
        "value": -5,
        "closed": False,
    }
    for library in ("pandas", "polars"):
        assert list(churn.to_frame(library)["n_yes"]) == [212, 95, 310]
