"""The printed score belongs to the rules written, whatever the weights, copies and groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold

import treerules as tr
from treerules.learning import validation
from treerules.learning.metrics import auc_terms


def seven_classes(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, 4))
    return X, np.clip(7 * X[:, 0] + 0.2 * rng.normal(size=n), 0, 6).astype(int)


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart"])
@pytest.mark.parametrize("budget", [{"max_rules": 3}, {"max_conditions": 1}, {}], ids=str)
def test_the_score_is_that_of_learning_again_on_each_fold(algorithm, budget):
    (X, y), cv = seven_classes(300), KFold(3)
    options = {"algorithm": algorithm, "cv": cv, **budget}
    right = [
        tr.learn(X[kept], y[kept], cross_validate=False, **options).predict(X[held]) == y[held]
        for kept, held in cv.split(X)
    ]
    model = tr.learn(X, y, cross_validate=True, **options)
    assert model.training.score.value == pytest.approx(np.mean(right))
    assert model.fingerprint == tr.learn(X, y, cross_validate=False, **options).fingerprint


def test_folds_that_cannot_be_nested_still_give_a_score():
    X, y = seven_classes(300)
    by_group = tr.learn(X, y, groups=np.arange(300) % 3, cv=GroupKFold(3))
    once = tr.learn(X, y, cv=[(range(200), range(200, 300))])
    assert by_group.training.score.value > 0.75 < once.training.score.value
    assert "on 100 held-out rows" in once.summary()


def test_a_budget_lowers_the_printed_score():
    model = tr.learn(*seven_classes(1400), algorithm="c45", max_rules=2, cross_validate=True)
    assert model.training.score.value == pytest.approx(2 / 7, abs=0.03)


def test_a_large_table_is_scored_on_one_hold_out(monkeypatch):
    monkeypatch.setattr(validation, "ROWS_ENOUGH", 200)
    model = tr.learn(*seven_classes(1000))
    assert "on 200 held-out rows, accuracy 0.8" in model.summary()


@pytest.mark.parametrize("options", [{}, {"algorithm": "id3"}, {"objective": "scores"}], ids=str)
def test_validation_rows_score_any_model_and_do_not_change_it(options):
    (X, y), held = seven_classes(500), seven_classes(300, 1)
    model = tr.learn(X, y, validation=held, **options)
    assert model.fingerprint == tr.learn(X, y, **options).fingerprint
    for metric, value, _ in model.training.given.scores:
        assert value == pytest.approx(model.evaluate(*held)[metric.lower()])
    assert "on 300 validation rows, " in model.summary() and "pruned" not in model.summary()
    assert "also pruned" in tr.learn(X, y, validation=held, prune="rep").summary()


def test_the_area_is_scikit_learns():
    rng = np.random.default_rng(0)
    truth, scores, weights = rng.integers(0, 2, 99), rng.integers(0, 6, 99), rng.random(99)
    terms = auc_terms(np.column_stack([-scores, scores]), truth, weights)
    assert np.average(terms, weights=weights) == pytest.approx(
        roc_auc_score(truth, scores, sample_weight=weights)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_weights_and_copies_do_not_turn_noise_into_rules(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.integers(0, 5, (1000, 8)), rng.random(1000) < 0.5, rng.integers(1, 50, 1000)
    for model in (
        tr.learn(X, y, sample_weight=weights),
        tr.learn(X, y, sample_weight=weights, weights_as="counts"),
        tr.learn(np.tile(X, (10, 1)), np.tile(y, 10)),
    ):
        assert model.n_rules == 1
        assert model.training.score.value == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("weights_as", ["importance", "counts"])
@pytest.mark.parametrize("least", [5, 6])
def test_the_meaning_of_weights_does_not_hang_on_their_size(weights_as, least):
    table = {"seg": list("aabb"), "y": ["no", "yes"] * 2, "n": [900, least, 100, 800]}
    model = tr.learn(table, target="y", sample_weight="n", weights_as=weights_as)
    assert [rule.counts for rule in model.ruleset.rules] == [(900, least), (100, 800)]
    if weights_as == "counts":
        assert model.training.score.value == pytest.approx(1700 / (1800 + least))


def test_weights_that_look_like_counts_are_pointed_out():
    table = {"seg": list("aabb"), "y": ["no", "yes"] * 2}
    with pytest.warns(tr.Notice, match="look like numbers of rows"):
        tr.learn(table, target="y", sample_weight=[9, 1, 1, 8])
    with pytest.raises(tr.DataError, match=r"a weight is 0\.5"):
        tr.learn(table, target="y", sample_weight=[9, 0.5, 1, 8], weights_as="counts")
    with pytest.raises(tr.LimitError, match="add up to 4,000,000,000"):
        tr.learn(table, target="y", sample_weight=[1e9] * 4, weights_as="counts")


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart"])
@pytest.mark.slow
def test_scaling_the_weights_changes_no_rule(data, algorithm):
    table = pd.read_csv(data / "credit.csv")
    weights = np.random.default_rng(0).integers(1, 9, len(table))
    first, *others = (
        tr.learn(table, target="risk", algorithm=algorithm, sample_weight=weights * factor)
        for factor in (1, 7, 1e-4)
    )
    for other in others:
        assert other.apply(table).tolist() == first.apply(table).tolist()


def test_rows_that_repeat_by_chance_are_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (6000, 3))
    rates = rng.choice([0.3, 0.7], (3, 3, 3))[tuple(X.T)]
    # One-hot columns make far fewer distinct rows than independent ones would.
    for table in (X, pd.get_dummies(pd.DataFrame(X).astype(str))):
        model = tr.learn(table, rng.random(6000) < rates)
        assert (model.predict(table) == (rates > 0.5)).all()
        assert model.training.score.value == pytest.approx(0.7, abs=0.02)


def customers(name, is_number=False):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(400), 5)
    table = pd.DataFrame(rng.normal(size=(400, 4))[who]).add_prefix("f")
    table["spent"] = rng.normal(size=2000)
    y = rng.normal(size=400)[who]
    return table.assign(**{name: who, "y": y if is_number else y > 0})


@pytest.mark.parametrize("is_number", [False, True])
def test_a_customers_rows_stay_in_one_fold(is_number):
    table = customers("who", is_number)
    model = tr.learn(table, target="y", groups="who")
    assert model.n_rules == 1 and "same 'who' stayed in one fold" in model.summary()
    assert model.training.score.value < (0.01 if is_number else 0.56)
    y, who = table.pop("y"), table.pop("who").astype(str)
    assert tr.learn(table, y, groups=who, cv=GroupKFold(4)).n_rules == 1
    estimator = tr.TreeRegressor() if is_number else tr.TreeClassifier()
    assert estimator.fit(table, y, groups=who).model_.n_rules == 1


@pytest.mark.parametrize("options", [{}, {"ignore": ["customer_id"]}], ids=str)
def test_repeated_customers_are_grouped_if_their_column_says_so(options):
    with pytest.warns(tr.Notice, match="same 'customer_id' have like targets"):
        model = tr.learn(customers("customer_id"), target="y", **options)
    assert model.n_rules == 1 and model.training.score.value < 0.56


def test_and_are_pointed_out_if_it_does_not(cli):
    customers("who").iloc[:, ::-1].to_csv("t.csv", index=False)
    assert "give groups='who'" in cli("learn", "t.csv", "--target", "y").err
    done = cli("learn", "t.csv", "--target", "y", "--groups", "who")
    assert "always" in done.out and "give groups" not in done.err


def test_one_group_is_refused_and_rows_without_one_stand_alone():
    X, y = seven_classes(200)
    with pytest.raises(tr.DataError, match="same in every row"):
        tr.learn(X, y, groups=["a"] * 200)
    assert tr.learn(X, y, groups=["a", "b", *[None] * 198]).training.score.value > 0.75
