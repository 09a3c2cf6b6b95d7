"""Tables as they come: junk columns, slips, heavy tails, leaks and too few rows."""

import itertools
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import r2_score

import treerules as tr

ALGORITHMS = ["auto", "id3", "c45", "cart"]


def learn(*arguments, **options):
    """The model, and its notices as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = tr.learn(*arguments, **options)
    assert {notice.category for notice in caught} <= {tr.Notice}
    return model, "\n".join(str(notice.message) for notice in caught)


def used(model):
    return {feature.name for feature in model.ruleset.used_features}


def words(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def with_junk(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "side": rng.choice(["north", "south"], n),
            "ref": words("K", rng.integers(0, n // 3, n)),
            "surname": words("S", rng.zipf(1.3, n) % n),
            "branch": words("B", rng.integers(0, 50, n)),
        }
    )
    return table, (table.side == "north").to_numpy() ^ (rng.random(n) < 0.2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(3))
def test_junk_text_is_left_out(algorithm, seed):
    model, notices = learn(*with_junk(600, seed), algorithm=algorithm, cross_validate=True)
    assert (used(model), model.n_rules) == ({"side"}, 2)
    assert model.training.score.value == pytest.approx(0.8, abs=0.04)
    assert "'ref': its many values do not help" in notices


def test_junk_text_does_not_inflate_the_score_of_a_number():
    table, y = with_junk(900, 0)
    model = tr.learn(table.drop(columns="side"), y + np.random.default_rng(1).normal(size=900))
    assert model.n_rules == 1 and model.training.score.value < 0.01


def test_screening_can_be_turned_off_and_on():
    table, y = with_junk(600, 0)
    assert "ref" in used(tr.learn(table, y, algorithm="id3", many_valued="keep"))
    assert "ref" in used(tr.learn(table, y, algorithm="id3", prune="none"))
    assert used(tr.learn(table, y, algorithm="id3", prune="none", many_valued="screen")) == {"side"}


def postcodes(n, seed, codes):
    rng = np.random.default_rng(seed)
    code, x = codes(rng, n), rng.normal(size=n)
    effect = np.random.default_rng(99).choice([-1.0, 1.0], 10**5)[code]
    table = pd.DataFrame({"postcode": words("P", code), "x": x})
    return table, effect, rng.normal(size=n)


@pytest.mark.parametrize("algorithm", ["auto", "c45", "cart"])
@pytest.mark.parametrize("n_codes", [60, 500])
def test_a_postcode_that_predicts_is_used(algorithm, n_codes):
    def sample(seed):
        table, effect, noise = postcodes(3000, seed, lambda rng, n: rng.integers(0, n_codes, n))
        return table, effect + 0.3 * table.x + 0.7 * noise > 0

    model = tr.learn(*sample(0), algorithm=algorithm, cross_validate=True)
    held_out = model.evaluate(*sample(1))["accuracy"]
    assert "postcode" in used(model) and held_out > 0.85
    assert model.training.score.value == pytest.approx(held_out, abs=0.035)


def test_a_postcode_that_matters_only_deeper_down_is_used():
    def sample(seed):
        table, effect, noise = postcodes(4000, seed, lambda rng, n: rng.integers(0, 40, n))
        return table, np.where(table.x > 0, 3 + effect, -effect) + noise

    model = tr.learn(*sample(0))
    assert model.evaluate(*sample(1))["r2"] > 0.73


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rare_values_are_pooled_and_every_form_agrees(algorithm):
    table, effect, noise = postcodes(3000, 0, lambda rng, n: rng.zipf(1.2, n) % 2000)
    table.loc[::40, "postcode"] = None
    y = effect + 0.5 * noise > 0
    model = tr.learn(table, y, algorithm=algorithm)
    postcode = model.ruleset.feature_named["postcode"]
    assert (
        postcode.keeps_other and table.postcode.value_counts()[list(postcode.categories)].min() > 1
    )
    parsed = tr.parse(model.to_text())
    assert parsed.recount(table, y).ruleset == model.ruleset
    assert parsed.check().ok and parsed.verify(table=table).ok


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("customer_id", [None, *range(1000, 1199)], True),
        ("customer_id", np.repeat(np.arange(40), 5), True),
        ("Customer", words("C", np.repeat(np.arange(25), 8)), True),
        ("order_id", words("A", np.repeat(np.arange(50), 4)), True),
        ("claim_no", np.arange(200) * 3 // 4, True),
        ("n", np.cumsum(np.resize([1, 1, 3, 1, 2], 200)), True),
        ("branch_id", np.arange(200) % 7, False),
        ("uv_index", np.arange(200) % 25, False),
        ("income", np.arange(200) ** 2, False),
    ],
)
def test_identifiers_are_recognised_despite_gaps_and_repeats(tmp_path, name, values, is_identifier):
    x = np.random.default_rng(0).normal(size=200)
    pd.DataFrame({name: values, "x": x, "y": x > 0}).to_csv(tmp_path / "t.csv", index=False)
    left_out = tr.learn(tmp_path / "t.csv", target="y").training.left_out
    assert left_out == ({name: "it looks like an identifier"} if is_identifier else {})


def strengths(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, 5))
    return X, 15 + 30 * X[:, 0] + 25 * (X[:, 1] > 0.5) * X[:, 2] + 3 * rng.normal(size=n)


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
@pytest.mark.slow
def test_a_slipped_decimal_point_is_named_and_does_no_harm(algorithm):
    (X, y), fresh = strengths(600, 0), strengths(3000, 1)
    clean, notices = learn(X, y, algorithm=algorithm)
    assert notices == ""
    for row in range(0, 600, 100):
        slipped = np.where(np.arange(600) == row, 10 * y, y)
        model, notices = learn(X, slipped, algorithm=algorithm)
        is_named = notices.startswith(f"row {row}, column 'target': left out this row")
        assert is_named or slipped[row] < 2 * y.max()
        assert model.evaluate(*fresh)["r2"] > clean.evaluate(*fresh)["r2"] - 0.03
    assert tr.learn(X, slipped, algorithm=algorithm, outliers="keep").training.n_rows == 600


@pytest.mark.slow
def test_a_slip_is_told_from_the_tail_of_a_skewed_target():
    X, n_dropped = np.zeros((500, 1)), 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        n_dropped += 500 - tr.learn(X, np.exp(1.5 * rng.normal(size=500))).training.n_rows
        prices = np.exp(12 + 0.35 * rng.normal(size=500)).round(-3)
        prices[7] = 10 * np.median(prices)
        assert "row 7, column 'target': left out" in learn(X, prices)[1]
    assert n_dropped <= 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"monotonic_cst": {"x0": 1, "x1": 1}}], ids=str)
@pytest.mark.slow
def test_a_heavy_tail_gets_rules_on_the_signal_with_true_means(seed, options):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5000, 6))
    y = np.exp((X[:, 0] > 0) + 0.5 * X[:, 1] + 2 * rng.normal(size=5000))
    model = tr.learn(X, y, **options)
    assert {"x0", "x1"} <= used(model) and model.n_rules < 20
    assert model.training.n_rows == 5000 and model.check().ok
    means = pd.Series(y).groupby(model.apply(X)).mean()
    assert {rule.name: rule.outcome for rule in model.ruleset.rules} == pytest.approx(
        means.to_dict(), rel=0.01
    )


def test_a_heavy_tail_that_can_be_predicted_is():
    X = np.random.default_rng(0).normal(size=(8000, 3))
    y = np.where(X[:, 0] > 2.5, 1000.0, 0.0) + X[:, 1]
    assert tr.learn(X[:4000], y[:4000]).evaluate(X[4000:], y[4000:])["r2"] > 0.9


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_a_tiny_table_gets_rules_and_a_caution(data, algorithm):
    table = pd.DataFrame(itertools.product("xyz", "fg", "mn"), columns=["one", "two", "three"])
    y = np.where(table.one == "y", table.three == "m", (table.one == "x") == (table.two == "f"))
    model, notices = learn(table, y, algorithm=algorithm)
    assert model.predict(table).tolist() == y.tolist()
    assert notices.startswith("12 distinct rows are too few to validate rules")
    for name in ("bank", "loan", "purchase", "shopping", "weather"):
        table = pd.read_csv(data / f"{name}.csv")
        model, notices = learn(table, target=table.columns[-1], algorithm=algorithm)
        assert model.n_rules > 1 and "too few to validate" in notices and "rare" not in notices
    assert 1 < tr.learn(*strengths(20, 0), algorithm=algorithm).n_rules < 8


@pytest.mark.parametrize(
    "options", [{"algorithm": name} for name in ALGORITHMS] + [{"max_rules": 4}], ids=str
)
@pytest.mark.slow
def test_the_order_of_columns_does_not_change_the_model(data, options):
    table = pd.read_csv(data / "credit.csv")
    shuffled = (table.sample(frac=1, axis=1, random_state=seed) for seed in range(3))
    models = [tr.learn(own, target="risk", **options) for own in (table, *shuffled)]
    assert len({(model.fingerprint, model.training.score) for model in models}) == 1
    declared = [feature.name for feature in models[0].features]
    assert declared == [name for name in table.columns if name in declared]


def test_nor_does_that_of_an_array():
    (X, y), fresh = strengths(300, 0), strengths(300, 1)[0]
    assert (tr.learn(X[:, ::-1], y).predict(fresh[:, ::-1]) == tr.learn(X, y).predict(fresh)).all()


def test_a_column_that_gives_the_target_away_is_named():
    X, y = strengths(400, 0)
    table, band = pd.DataFrame(X).add_prefix("x"), np.digitize(y, [25, 35, 45])
    leaks = [
        (table.assign(gone=np.where(y > 35, "yes", "no")), y > 35),
        (table.assign(gone=np.where(y > 35, X[:, 4], np.nan)), y > 35),
        (table.assign(gone=words("band ", band)), band),
        (table.assign(gone=1.2 * y), y),
    ]
    for leaky, target in leaks:
        assert re.findall(r"'(\w+)' alone gives", learn(leaky, target)[1]) == ["gone"]
        assert learn(table, target)[1] == ""
    twice = learn(table.assign(a=y, b=-y), y)[1]
    assert sorted(re.findall(r"'(\w+)' alone gives", twice)) == ["a", "b"]


@pytest.mark.parametrize("is_number", [False, True])
def test_a_constraint_against_the_data_is_reported(is_number):
    X, y = strengths(500, 0)
    y = y if is_number else y > 35
    assert "constraint on 'x0' goes against" in learn(X, y, monotonic_cst={"x0": -1})[1]
    assert learn(X, y, monotonic_cst={"x0": 1, "x4": -1})[1] == ""


def test_monotone_predictions_are_rounded_too():
    model = tr.learn(*strengths(500, 0), monotonic_cst={"x0": 1})
    assert all(rule.outcome == round(rule.outcome, 4) for rule in model.ruleset.rules)
    assert model.check().policies_proved == ("monotone_x0",)


def rare_events(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    is_bad = rng.random(n) < 1 / (1 + np.exp(3.4 - 0.8 * X[:, 0] - 0.6 * X[:, 1]))
    return X, np.where(is_bad, "bad", "good")


@pytest.mark.slow
def test_costs_do_not_collapse_the_ranking_of_a_rare_event():
    fresh = rare_events(20_000, 1)
    plain = tr.learn(*rare_events(6000, 0)).evaluate(*fresh)["auc"]
    assert plain > 0.69
    for cost in range(3, 9):
        model = tr.learn(*rare_events(6000, 0), costs={"bad": {"good": cost}})
        assert model.evaluate(*fresh)["auc"] > plain - 0.02 and model.check().ok


def test_distilling_a_model_of_a_rare_event_imitates_its_scores():
    X, y = rare_events(20_000, 0)
    teacher = HistGradientBoostingClassifier(max_depth=2, max_iter=30).fit(X, y)
    fresh = rare_events(20_000, 1)[0]
    for source in (teacher, tr.from_model(teacher)):
        with pytest.warns(tr.Notice, match="R² of the scores"):
            model = tr.distill(source, X, max_rules=12)
        true = r2_score(teacher.predict_proba(fresh)[:, 0], model.predict_proba(fresh)[:, 0])
        assert 6 < model.n_rules <= 12 and true > 0.75
        assert model.agreement == pytest.approx(true, abs=0.05)
        assert tr.parse(model.to_text()).check().ok


X200 = np.random.default_rng(0).normal(size=(200, 2))
SIGN, NOISE = X200[:, 0] > 0, np.random.default_rng(1).random(200) < 0.5
THIRDS = {"k": np.resize(list("abc"), 200)}


@pytest.mark.parametrize(
    ("table", "y", "options", "cause"),
    [
        (X200, NOISE, {}, "no split did better than that rule on held-out rows$"),
        (X200, X200[:, 0] * 0 + 2.5, {}, "every row has the target 2.5"),
        (X200[:, :1], X200[:, 1], {}, "no split did better"),
        (X200, np.arange(200) < 3, {}, "all but 3 of the rows are False"),
        ({"a": [1] * 200, "id": range(200)}, SIGN, {}, "no column is left"),
        (X200, SIGN, {"max_rules": 1}, "max_rules is 1"),
        (X200, SIGN, {"max_depth": 0}, "max_depth is 0"),
        (X200, SIGN, {"min_samples_leaf": 150}, "allowed by min_samples_leaf=150"),
        (X200[:, :1], SIGN, {"monotonic_cst": {"x0": -1}}, "allowed by monotonic_cst"),
        (X200, SIGN, {"ccp_alpha": 5}, "pruning with ccp_alpha=5 removed"),
        (THIRDS, NOISE, {"algorithm": "id3", "prune": "pep"}, "pruning with 'pep' removed"),
        (THIRDS, THIRDS["k"], {"algorithm": "id3", "max_rules": 2}, "no split fits in 2 rules"),
        (
            THIRDS,
            np.arange(200) % 9 == 0,
            {"algorithm": "id3", "objective": "labels"},
            "same label",
        ),
    ],
)
def test_one_rule_comes_with_its_true_cause(table, y, options, cause):
    model, notices = learn(table, y, **options)
    assert model.n_rules == 1
    assert re.search(cause, notices), notices


def test_distilling_from_a_file_skips_its_blank_rows(credit, data, tmp_path):
    lines = (data / "credit.csv").read_text().splitlines()
    (tmp_path / "t.csv").write_text("\n".join([*lines[:9], "," * lines[0].count(","), *lines[9:]]))
    models = [tr.distill(credit, path) for path in (tmp_path / "t.csv", data / "credit.csv")]
    assert models[0].fingerprint == models[1].fingerprint
