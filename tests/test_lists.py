"""Learning ordered rules."""

import itertools

import numpy as np
import pandas as pd
import pytest
from support import reference

import treerules as tr


@pytest.fixture(scope="module")
def table(data):
    return pd.read_csv(data / "credit.csv")


def planted(n_rows, seed=0, noise=0.03):
    """Any of three overlapping causes, for which a tree must repeat itself."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(0, 100, (n_rows, 6)).round(2), columns=list("abcdef"))
    X["k"] = rng.choice(list("pqrs"), n_rows)
    X.loc[rng.random(n_rows) < 0.1, "e"] = np.nan
    event = (X.a > 71.3) & (X.b < 60) | (X.c < 22.6) & (X.d > 40) | X.e.isna() & (X.k != "q")
    return X, event ^ (rng.random(n_rows) < noise)


def test_the_search_finds_the_planted_list_with_exact_thresholds():
    (X, y), (fresh, truth) = planted(5000), planted(5000, 1, noise=0)
    tree, model = (
        tr.learn(X, y, form=form, cross_validate=False) for form in ("exclusive", "list")
    )
    assert (model.n_rules, model.n_conditions) == (4, 6) and tree.n_conditions > 20
    assert (model.predict(fresh) == truth).mean() > 0.995
    (end,) = (c.low for r in model.ruleset.rules for c in r.conditions if c.feature == "a")
    assert end.position == pytest.approx(71.3, abs=0.15)
    assert model.check().ok and model.verify().ok
    importances = model.feature_importances
    assert (
        sum(importances.values()) == pytest.approx(1) and importances["f"] == 0 < importances["k"]
    )


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart"])
@pytest.mark.parametrize("simplify", [True, False])
def test_a_classic_algorithm_gives_its_own_decisions_in_order(data, algorithm, simplify):
    options = {"target": "species", "algorithm": algorithm, "simplify": simplify}
    tree, model = (
        tr.learn(data / "penguins.csv", form=f, **options) for f in ("exclusive", "list")
    )
    assert tree.diff(model).equivalent and model.n_conditions < tree.n_conditions
    assert model.ruleset.n_ordered == model.n_rules - 1
    assert model.recount(data / "penguins.csv").ruleset == model.ruleset


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"objective": "scores"},
        {"class_weight": "balanced"},
        {"costs": {"bad": {"good": 5}}},
        {"sample_weight": "installment_commitment"},
        {"target": "credit_amount"},
        {"target": "purpose"},
        {"ordered": {"checking_status": ["<0", "0<=X<200", ">=200", "no checking"]}},
    ],
)
def test_counts_and_answers_are_true_of_the_list_whatever_the_order(table, options):
    options = {"target": "risk", "form": "list", "cross_validate": False} | options
    model = tr.learn(table, **options)
    ruleset, target = model.ruleset, options["target"]
    assert model.check().ok and ruleset.n_ordered
    names = np.array([reference.the_rule(ruleset, row).name for row in table.to_dict("records")])
    weights = table.get(options.get("sample_weight"), pd.Series(1.0, table.index))
    for rule in ruleset.rules:
        own = names == rule.name
        counts = [weights[own & (table[target] == label)].sum() for label in model.labels]
        assert list(rule.counts) == pytest.approx(counts or [own.sum()])
        if not model.labels:
            assert rule.outcome == pytest.approx(table[target][own].mean(), rel=1e-3)
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert tr.learn(shuffled, n_jobs=1, **options).fingerprint == model.fingerprint


def test_costs_move_a_lists_decisions(table):
    plain, wary = (
        tr.learn(table, target="risk", form="list", cross_validate=False, costs=costs)
        for costs in (None, {"bad": {"good": 5}})
    )
    assert (wary.predict(table) == "bad").mean() > 1.5 * (plain.predict(table) == "bad").mean()


@pytest.mark.parametrize(("max_rules", "max_conditions"), [(2, None), (3, 2), (None, 1), (1, None)])
def test_budgets_hold(max_rules, max_conditions):
    X, y = planted(1500)
    budgets = {"max_rules": max_rules, "max_conditions": max_conditions, "min_samples_leaf": 30}
    model = tr.learn(X, y, form="list", cross_validate=False, **budgets)
    assert model.n_rules <= (max_rules or 99)
    assert max(rule.n_conditions for rule in model.ruleset.rules) <= (max_conditions or 99)
    assert min(sum(rule.counts) for rule in model.ruleset.rules) >= 30


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_monotone_constraints_hold(is_number, seed):
    X, y = planted(800, seed, noise=0.15)
    y = y + X.f / 300 - (X.a > 90) if is_number else y & (X.a < 93)
    model = tr.learn(X, y, form="list", monotonic_cst={"a": 1, "c": -1}, cross_validate=False)
    assert len(model.check().policies_proved) == 2 and model.ruleset.n_ordered
    answer = model.predict if is_number else lambda rows: model.predict_proba(rows)[:, 1]
    for low, high in itertools.pairwise(answer(X.assign(a=a)) for a in range(0, 101, 4)):
        assert (low <= high).all()


def test_the_printed_score_is_that_of_the_list():
    X, y = planted(600, noise=0.1)
    model = tr.learn(X, y, form="list", validation=planted(500, 5))
    fresh, truth = planted(500, 5)
    assert model.training.given.scores[0].value == (model.predict(fresh) == truth).mean()
    assert "a list of" in model.summary() and "order matters" in model.to_text()
    _, printed, error = model.training.score
    many, answers = planted(20_000, 6, noise=0.1)
    assert printed == pytest.approx((model.predict(many) == answers).mean(), abs=3 * error)


def test_noise_and_tiny_tables_give_no_false_list(data):
    rng = np.random.default_rng(0)
    assert tr.learn(rng.random((500, 5)), rng.random(500) < 0.5, form="list").n_rules == 1
    tiny = tr.learn(data / "loan.csv", target="approved", form="list")
    assert tiny.diff(tr.learn(data / "loan.csv", target="approved")).equivalent


def test_the_estimators_and_the_commands_take_the_form(cli, data):
    X, y = planted(600)
    assert tr.TreeClassifier(form="list").fit(X, y).model_.ruleset.n_ordered
    assert tr.TreeRegressor(form="list").fit(X, y + 0.5).model_.ruleset.n_ordered
    learned = cli(
        "learn", data / "penguins.csv", "--target", "species", "--form", "list", "-o", "a"
    )
    assert learned.code == cli("simplify", "a", "--form", "exclusive", "-o", "b").code == 0
    assert cli("diff", "a", "b").code == 0
    assert "order" not in tr.load("b").to_text().replace("target's order", "")


def test_short_rules_can_still_be_many():
    X, _ = planted(1500)
    y = (X.a > 85) | (X.b > 85) | (X.c < 15)
    model = tr.learn(X, y, form="list", max_conditions=1, cross_validate=False)
    assert model.n_conditions == 3 and (model.predict(X) == y).all()
