import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treerules as tr
from treerules.learning import sizing


def noisy(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6)).astype(np.float32)
    return X, X[:, 0] + X[:, 1] * X[:, 2] + 0.6 * rng.normal(size=n)


@pytest.mark.parametrize("is_number", [False, True])
def test_the_pruning_path_is_scikit_learns(is_number):
    X, y = noisy(1500)
    y, weights = y if is_number else y > 0, np.random.default_rng(1).uniform(0.5, 2, 1500)
    peer = (DecisionTreeRegressor if is_number else DecisionTreeClassifier)(min_samples_leaf=15)
    theirs = peer.cost_complexity_pruning_path(X, y, sample_weight=weights)
    same = {"algorithm": "cart", "min_samples_leaf": 15, "sample_weight": weights}
    path = tr.learn(X, y, prune="none", ccp_cost="impurity", **same).pruning_path
    # It splits pure nodes whose weights round to an impurity near 1e-17, and lists those too.
    real = theirs.ccp_alphas > 1e-15
    assert [step.alpha for step in path[1:]] == pytest.approx(theirs.ccp_alphas[real], rel=1e-6)
    assert [step.training_loss for step in path[1:]] == pytest.approx(
        theirs.impurities[real], rel=1e-6
    )
    alpha = theirs.ccp_alphas[-8] * 1.01
    pruned = peer.set_params(ccp_alpha=alpha).fit(X, y, sample_weight=weights)
    assert tr.learn(X, y, ccp_alpha=alpha, **same).predict(X) == pytest.approx(pruned.predict(X))


@pytest.mark.parametrize(
    ("algorithm", "criterion", "prune"),
    list(
        itertools.product(
            ["id3", "c45", "cart"], ["gini", "entropy", "gain_ratio"], ["rep", "pep", "ebp", "ccp"]
        )
    ),
)
def test_any_pruning_shrinks_any_tree_and_leaves_true_counts(data, algorithm, criterion, prune):
    options = {"target": "risk", "algorithm": algorithm, "criterion": criterion}
    model = tr.learn(data / "credit.csv", prune=prune, **options)
    assert (
        model.tree.n_leaves
        < tr.learn(data / "credit.csv", prune="none", simplify=False, **options).tree.n_leaves
    )
    assert model.check().ok
    if prune != "rep":
        assert model.recount(data / "credit.csv").ruleset == model.ruleset


@pytest.mark.slow
def test_pure_noise_is_one_rule():
    for seed, is_number in itertools.product(range(4), (False, True)):
        X, y = noisy(1500, seed)[0], np.random.default_rng(100 + seed).normal(size=1500)
        assert tr.learn(X, y if is_number else y > 0.3 * seed).n_rules == 1


def test_a_rare_class_gets_rules_that_rank_risk():
    def sample(seed):
        X = noisy(30_000, seed)[0]
        risk = np.where((X[:, 0] > 1) & (X[:, 1] > 0), 0.08, 0.004)
        return X, np.random.default_rng(seed + 9).random(30_000) < risk

    with pytest.warns(tr.Notice, match="every rule says False.*class_weight"):
        model = tr.learn(*sample(0))
    assert 2 < model.n_rules < 8
    assert model.evaluate(*sample(1))["auc"] > 0.75
    weighted = tr.learn(*sample(0), class_weight="balanced")
    assert weighted.predict(np.array([[2.0] * 6, [-1.0] * 6])).tolist() == [True, False]
    assert "class weights [" in weighted.to_text()
    assert tr.parse(weighted.to_text()).check().ok


def test_costs_move_labels_and_are_judged_by_check():
    table, y = {"x": ["a"] * 100 + ["b"] * 100}, ["bad"] * 30 + ["good"] * 168 + ["bad"] * 2
    model = tr.learn(table, y, costs={"bad": {"good": 5}})
    assert model.predict({"x": ["a", "b"]}).tolist() == ["bad", "good"]
    assert model.check().ok
    assert not tr.parse(model.to_text().replace("costs [0, 5], [1, 0]", "")).check().ok


def test_heavily_repeated_rows_are_still_learned():
    X = np.random.default_rng(0).integers(0, 2, (1000, 3))
    y = X[:, 0] ^ X[:, 1]
    model = tr.learn(X, y)
    assert (model.n_rules, model.training.score.value) == (4, 1.0)


def test_copied_rows_do_not_vouch_for_each_other():
    X, y = noisy(300)[0], np.random.default_rng(5).random(300) < 0.5
    assert tr.learn(np.repeat(X, 4, axis=0), np.repeat(y, 4)).training.score.value < 0.6


@pytest.mark.slow
def test_wide_many_valued_and_many_class_tables():
    rng, n = np.random.default_rng(0), 6000
    x = rng.normal(size=n)
    zips = pd.DataFrame({"x": x, "zip": [f"z{code}" for code in rng.integers(0, 2500, n)]})
    assert list(tr.learn(zips, (x > 0) ^ (rng.random(n) < 0.15)).ruleset.feature_named) == ["x"]
    X = rng.normal(size=(400, 2000))
    assert list(tr.learn(X, (X[:, 1234] > 0) ^ (rng.random(400) < 0.1)).ruleset.feature_named) == [
        "x1234"
    ]
    X = rng.uniform(0, 10, (n, 3))
    model = tr.learn(X, 10 * X[:, 0].astype(int) + X[:, 1].astype(int))
    assert (len(model.labels), model.n_rules) == (100, 100)


@pytest.mark.parametrize("budget", [1, 2, 5, 12])
@pytest.mark.slow
def test_a_budget_of_rules_is_met_and_used(budget):
    X, y = noisy(4000)
    model = tr.learn(X, y, max_rules=budget)
    assert model.n_rules == budget
    if budget > 1:
        greedy = DecisionTreeRegressor(max_leaf_nodes=budget).fit(X, y)
        assert model.evaluate(X, y)["r2"] >= greedy.score(X, y) - 1e-6


@pytest.mark.parametrize("budget", [1, 2, 4])
def test_a_budget_of_conditions_is_met(budget):
    rules = tr.learn(*noisy(4000), max_conditions=budget).ruleset.rules
    assert max(rule.n_conditions for rule in rules) == budget


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "cart", "prune": "none", "max_depth": 7}], ids=str
)
def test_monotone_constraints_hold_and_are_proved(is_number, options):
    X, y = noisy(3000)
    y -= X[:, 1]
    X[::9, 0] = np.nan
    model = tr.learn(X, y if is_number else y > 0, monotonic_cst={"x0": 1, "x1": -1}, **options)
    assert {"x0", "x1"} <= set(model.ruleset.feature_named) and model.n_rules > 2
    assert tr.parse(model.to_text()).check().policies_proved == ("monotone_x0", "monotone_x1")
    answer = model.predict if is_number else lambda rows: model.predict_proba(rows)[:, 1]
    assert not (answer(X + np.float32([0.4, -0.4, 0, 0, 0, 0])) < answer(X)).any()


def test_stopping_rules(data):
    def n_leaves(**options):
        return tr.learn(
            data / "credit.csv", target="risk", algorithm="cart", prune="none", **options
        ).tree.n_leaves

    assert n_leaves(min_impurity=0.43) == n_leaves(min_gain=0.05) == 1
    assert 1 < n_leaves(min_impurity=0.3) < n_leaves()
    assert 1 < n_leaves(min_gain=0.03) < n_leaves()
    assert n_leaves(early_stopping=True) < 20


def test_id3_takes_bin_edges():
    model = tr.learn(
        {"x": [1, 2, 3, 4, 5, 6, None]}, list("aabbccd"), algorithm="id3", bins={"x": [2.5, 4]}
    )
    assert model.tree_text() == (
        'x <= 2.5: "a" [2, 0, 0, 0]\n2.5 < x <= 4: "b" [0, 2, 0, 0]\nx > 4: "c" [0, 0, 2, '
        '0]\nx is missing: "d" [0, 0, 0, 1]\n'
    )
    assert model.predict({"x": [2.5, 4, 4.1, None]}).tolist() == list("abcd")


def test_the_frontier_runs_from_the_full_tree_to_the_baseline(credit):
    path = credit.pruning_path
    assert path[0].leaves > 50
    assert (path[-1].leaves, path[-1].score) == (1, pytest.approx(0.7))
    assert "cross-validated accuracy" in credit.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "c4.5"}, "did you mean 'c45'"),
        ({"max_dept": 3}, "did you mean 'max_depth'"),
        ({"max_depth": -1}, "max_depth is -1"),
        ({"algorithm": "cart", "bins": 3}, "bins need"),
        ({"class_weight": {"c": 2}}, "not a label"),
        ({"costs": [[1]]}, "2 rows of 2 numbers"),
        ({"sample_weight": [1, -1, 1, 1]}, "row 1.*the weight is -1"),
        ({"sample_weight": [0, 0, 0, 0]}, "zero"),
        ({"monotonic_cst": {"z": 1}}, "not a feature"),
        ({"task": "regression"}, "'a' is not a number"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(tr.TreerulesError, match=message):
        tr.learn({"x": [1, 2, 3, 4]}, list("aabb"), **options)


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart"])
@pytest.mark.parametrize(
    ("table", "y"),
    [
        ({"x": [1]}, ["a"]),
        ({"x": [1, 2]}, ["a", "a"]),
        ({"x": [None, None], "z": [3, 3]}, ["a", "b"]),
    ],
)
def test_a_table_with_nothing_to_learn_gives_one_rule(algorithm, table, y):
    model = tr.parse(tr.learn(table, y, algorithm=algorithm).to_text())
    assert model.predict({"q": [0, 1]}).tolist() == ["a", "a"]
    assert model.verify("sqlite").ok


def test_saving_memory_on_a_huge_table_changes_nothing(monkeypatch):
    X, y = noisy(2000)
    expected = tr.learn(X, y).to_text()
    monkeypatch.setattr(sizing, "MAX_CELLS_COPIED", 0)
    assert tr.learn(X, y).to_text() == expected
